"""How well each node fits its classes, by which links and properties it has: naive Bayes, with the node left out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import TYPE_RELATION, Node, Triple
from kg_lnn._grounding.shapes import Shapes
from kg_lnn._rules.model import LEARNED, Evidence, Learned
from kg_lnn._rules.words import with_article
from .violations import Law, Violation

_MOST_GROUPS, _LEAST_MEMBERS, _NODES_AT_ONCE, _MEMBERS_COMPARED = 100, 20, 50_000, 200
# A node is typical of a group if it fits about as well as this share of its members, or better.
_TYPICAL_SHARE, _SLACK = 0.05, 3.0
# In nats. Traits go together, so naive Bayes overstates a difference.
_CLEAR_MARGIN = 15.0
_MOST_CHOICES = 12


class ClassFit:
    """A *group* is the nodes that have the same classes. Only the largest are compared, and `group` is -1 elsewhere."""

    def __init__(self, graph: IndexedGraph) -> None:
        self._graph, self._traits = (
            graph,
            sparse.hstack(
                [graph.conditions.steps, graph.derived(Shapes).valued, _choices(graph)], format="csr"
            ),
        )
        self.group, self._sizes, self._classes = _groups(graph)
        nodes, members = np.flatnonzero(self.group >= 0), self._sizes[:, None]
        shape = len(self._sizes), len(self.group)
        having = (
            sparse.csr_array((np.ones(len(nodes)), (self.group[nodes], nodes)), shape) @ self._traits
        ).toarray()
        usual = (self._traits.sum(axis=0) / len(self.group)).clip(0.001, 0.5)
        # [for a stranger or for a member, group, trait]: the log-chance of having it, and of lacking it.
        has = np.log([(having + usual) / (members + 1), ((having - 1).clip(0) + usual) / members])
        lacks = np.log1p(
            [-(having + usual) / (members + 1), -(np.minimum(having, members - 1) + usual) / members]
        )
        self._weights, self._bias = has - lacks, lacks.sum(axis=2)
        self._typical = np.full(len(self._sizes), np.inf)
        for group in np.flatnonzero(self._sizes > 1).tolist():
            own = np.flatnonzero(self.group == group)[:: 1 + self._sizes[group] // _MEMBERS_COMPARED]
            self._typical[group] = np.quantile(self._fits(own)[:, group], _TYPICAL_SHARE) - _SLACK

    def against(self, node: Node, name: str) -> tuple[float, set[str]]:
        """By how many nats a group without the class fits the node better than any with it, and that group's classes.

        Only a group that the node is typical of speaks against a class.
        """
        fits = self._fits(np.array([self._graph.entity_ids[node]]))[0]
        is_with = np.array([name in own for own in self._classes], np.bool_)
        is_typical = (fits >= self._typical) | (
            is_with & (fits == fits.max(initial=-np.inf)) & np.isfinite(fits)
        )
        if not is_typical.any():
            return 0.0, set()
        best = int(np.argmax(np.where(is_typical, fits, -np.inf)))
        rival = fits[is_with != is_with[best]].max(initial=fits[best] - _CLEAR_MARGIN)
        return max(0.0, float(fits[best] - rival)) * (-1 if is_with[best] else 1), self._classes[best]

    def violations(self, learned: Learned) -> Iterator[Violation]:
        """The nodes that are typical of a large group with none of their classes, and fit their own far worse."""
        graph, typed = self._graph, np.flatnonzero(self.group >= 0)
        is_apart = np.array([[a.isdisjoint(b) for b in self._classes] for a in self._classes], np.bool_)
        misfits: dict[int, list[int]] = {}
        for first in range(0, len(typed), _NODES_AT_ONCE):
            fits = self._fits(nodes := typed[first : first + _NODES_AT_ONCE])
            own = np.take_along_axis(fits, self.group[nodes, None], axis=1)
            is_rival = is_apart[self.group[nodes]] & (self._sizes >= _LEAST_MEMBERS) & (fits >= self._typical)
            is_rival &= np.isfinite(own) & (fits > own + _CLEAR_MARGIN)
            for i in np.flatnonzero(is_rival.any(axis=1)):
                misfits.setdefault(int(np.argmax(np.where(is_rival[i], fits[i], -np.inf))), []).append(
                    nodes[i]
                )
        for group, listed in misfits.items():
            name = min(self._classes[group])
            name = learned.shown.get(name) or graph.vocabulary.spellings(name)[0]
            words = f"A node with just the links and properties of {with_article(name)} is one."
            evidence = Evidence(LEARNED, int(self._sizes[group]) + len(listed), len(listed))
            law = Law("class", f"like {name}(X)", words, evidence)
            for node in map(graph.node, listed):
                yield Violation(law, node, tuple(typings(graph, node)), is_guess=True)

    def _fits(self, nodes: Ints) -> Floats:
        """[node, group]: the log-likelihood of its traits. A group of the node alone says nothing."""
        others, own = (self._traits[nodes] @ self._weights[i].T + self._bias[i] for i in (0, 1))
        is_own = self.group[nodes, None] == np.arange(len(self._sizes))
        return np.where(is_own, np.where(self._sizes > 1, own, -np.inf), others)


def typings(graph: IndexedGraph, node: Node) -> list[Triple]:
    return [(node, TYPE_RELATION, graph.types[i]) for i in graph.conditions.types_at(graph.entity_ids[node])]


def _choices(graph: IndexedGraph) -> Any:
    """[node, value]: 1 if it has this value of a property that has only a few, such as a status."""
    shared = graph.values.shared
    held = sparse.csr_array(
        (np.ones(len(shared.nodes)), (shared.nodes, shared.groups)), (len(graph.entities), len(shared.sizes))
    )
    return held[:, np.flatnonzero(np.bincount(shared.properties)[shared.properties] <= _MOST_CHOICES)]


def _groups(graph: IndexedGraph) -> tuple[Ints, Ints, list[set[str]]]:
    """Each node's group, and each group's size and classes. A sum of random numbers stands for a set of classes."""
    keys = np.zeros(len(graph.entities), np.uint64)
    numbers = np.random.default_rng(0).integers(1, 2**63, len(graph.types), np.uint64)
    np.add.at(keys, graph.members, numbers[graph.typed[:, 0]])
    distinct, first, group, sizes = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    kept = np.lexsort((first, -sizes, distinct == 0))[: min(_MOST_GROUPS, np.count_nonzero(distinct))]
    number = np.full(len(distinct), -1)
    number[kept] = np.arange(len(kept))
    classes = [{graph.types[i] for i in graph.conditions.types_at(node)} for node in first[kept].tolist()]
    return number[group], sizes[kept], classes
