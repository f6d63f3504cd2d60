"""Gathers the nodes that are one thing into clusters.

Two clusters join if the mean probability of all the pairs between them is high enough, the best first. So one strong
pair cannot chain two clusters that otherwise have nothing in common. That mean is the probability of each of the pairs.
"""

import heapq
import itertools
import re
from collections import defaultdict

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.adjacency import neighbours
from kg_lnn._graph.display import local_name
from kg_lnn._graph.merging import is_same_link
from kg_lnn._graph.steps import step_of
from kg_lnn._rules.tree import LIMITS, ONE_HEAD
from .contest import ACCEPTED, Proposals
from .engine import Engine

_LEAST_COUNTED, _TIED = 0.05, 0.02
# Any other link between two nodes says that they are two.
_MAY_JOIN_ALIASES = re.compile(r"same|alias|known_?as|aka$|duplicate|match|equivalent|redirect|synonym")


class Clusters:
    """A cluster goes by one of its nodes. The graph's own facts and the accepted pairs always hold."""

    def __init__(self, engine: Engine, target: str, accepted: Ints, rejected: Ints) -> None:
        self._engine, self._target, self._accepted, self._rejected = engine, target, accepted, rejected
        self._is_single = engine.learned.relations[target].matches == "one"
        self._members: dict[int, list[int]] = {}
        self._home: dict[int, int] = {}
        self._sizes: dict[int, int] = defaultdict(lambda: 1)  # the nodes that are known to be one count once
        # Between two clusters, the sum of their pairs' probabilities.
        self._sums: dict[int, dict[int, float]] = defaultdict(dict)
        self._direct: dict[int, dict[int, float]] = defaultdict(dict)  # the same between nodes
        limits = (one for one in engine.learned.constraints if one.kind in LIMITS and not one.is_counting)
        ids = engine.graph.relation_ids
        self._single_steps = [
            step_of(ids[name], one.kind == ONE_HEAD) for one in limits if (name := one.predicates[0]) in ids
        ]

    def proposals(self, least: float, threads: int) -> Proposals:
        """The pairs in each cluster that the graph's own facts do not join already."""
        self._add_pairs(threads)
        for head, tail in self._engine.graph.edges[is_same_link(self._engine.graph), 1:].tolist():
            self._join(head, tail, is_known=True)
        rows = [
            (*pair, 1.0)
            for head, tail in self._accepted.tolist()
            for pair in self._join(head, tail, is_known=True)
        ]
        waiting = [(-self._mean(a, b), a, b) for a, own in self._sums.items() for b in own if a < b]
        heapq.heapify(waiting)
        while waiting and round(-waiting[0][0], 2) >= max(least, _LEAST_COUNTED):
            mean, first, second = heapq.heappop(waiting)
            if (
                second in self._sums.get(first, ())
                and -mean == self._mean(first, second)
                and self._may_join(first, second)
            ):
                rows += [(*pair, -mean) for pair in self._join(first, second)]
                home = self._home[first]
                for other in self._sums[home]:
                    heapq.heappush(waiting, (-self._mean(home, other), home, other))
        refused = set(map(frozenset, self._rejected.tolist()))
        table = np.array([row for row in rows if not refused or frozenset(row[:2]) not in refused]).reshape(
            -1, 3
        )
        table = table[np.lexsort((table[:, 1], -table[:, 2], table[:, 0]))]
        heads, tails, probabilities = *table[:, :2].T.astype(np.int64), table[:, 2].round(2)
        scores = self._engine.predictor(self._target).scores(heads, tails)
        return Proposals(
            heads, tails, scores, probabilities, probabilities, np.where(table[:, 2] == 1, ACCEPTED, scores)
        )

    def _add_pairs(self, threads: int) -> None:
        engine, graph = self._engine, self._engine.graph
        cutoff = engine.learned.relations[self._target].confidence.cutoff(_LEAST_COUNTED)
        for heads, tails, scores in engine.new_pairs(self._target, cutoff, threads):
            # Of pairs that are equally probable, the one that scores higher goes first.
            probabilities = engine.confidences(self._target, scores) + 1e-6 * scores
            for head, tail, probability in zip(
                heads.tolist(), tails.tolist(), probabilities.tolist(), strict=True
            ):
                self._sums[head][tail] = self._sums[tail][head] = probability
        self._direct.update((node, own.copy()) for node, own in self._sums.items())
        parts = [not _MAY_JOIN_ALIASES.search(local_name(name)) for name in graph.relations]
        is_compared = np.isin(np.arange(len(graph.entities)), list(self._sums))
        linked = graph.edges[
            np.array(parts)[graph.edges[:, 0]] & is_compared[graph.edges[:, 1:]].all(axis=1), 1:
        ]
        for head, tail in np.concatenate([linked, self._rejected]).tolist():
            if head != tail:
                self._sums[head][tail] = self._sums[tail][head] = -np.inf

    def _nodes(self, home: int) -> list[int]:
        return self._members.get(home, [home])

    def _mean(self, first: int, second: int) -> float:
        return self._sums[first][second] / (self._sizes[first] * self._sizes[second])

    def _join(self, first: int, second: int, *, is_known: bool = False) -> list[tuple[int, int]]:
        """Joins the two nodes' clusters, and returns the pairs between them. Of known ones, the best pair counts."""
        gone, home = sorted(
            (self._home.get(one, one) for one in (first, second)), key=lambda one: len(self._nodes(one))
        )
        if gone == home:
            return []
        pairs = [(min(pair), max(pair)) for pair in itertools.product(self._nodes(gone), self._nodes(home))]
        self._home.update(dict.fromkeys([home, *self._nodes(gone)], home))
        self._members.setdefault(home, [home]).extend(self._members.pop(gone, [gone]))
        self._sizes[home] += self._sizes.pop(gone, 1) * (not is_known)
        for other, total in self._sums.pop(gone, {}).items():
            del self._sums[other][gone]
            if other != home:
                both = self._sums[home].get(other, 0), total
                self._sums[home][other] = self._sums[other][home] = (
                    max(both) if is_known and min(both) >= 0 else sum(both)
                )
        return pairs

    def _may_join(self, first: int, second: int) -> bool:
        """Not if the cluster would be too large, have types that no node has together, or break a limit of one."""
        sides, graph = (self._nodes(first), self._nodes(second)), self._engine.graph
        if self._is_single and len(sides[0]) + len(sides[1]) > 2:
            return False
        types = [set[int]().union(*map(graph.conditions.types_at, nodes)) for nodes in sides]
        if not (types[0] <= types[1] or types[1] <= types[0]):
            return False
        if not self._is_single and (self._is_torn(first, second) or self._is_torn(second, first)):
            return False
        for step in self._single_steps:
            ends = [
                {int(end) for node in nodes for end in neighbours(graph.adjacency, node, step)}
                for nodes in sides
            ]
            if all(ends) and not any(itertools.starmap(self._may_be_one, itertools.product(*ends))):
                return False
        return True

    def _is_torn(self, node: int, one: int) -> bool:
        """Whether a lone node is as like another, which is not `one`: Ann Lee may be Ann B. Lee or Ann C. Lee."""
        own = self._direct[node] if len(self._nodes(node)) == len(self._nodes(one)) == 1 else {}
        return any(
            other != one and abs(own[other] - own.get(one, 0)) < _TIED and other not in self._direct[one]
            for other in own
        )

    def _may_be_one(self, first: int, second: int) -> bool:
        """Two sources that share a person also have two nodes for her birthplace."""
        names = self._engine.graph.entities[first], self._engine.graph.entities[second]
        is_blank = any(isinstance(name, str) and name.startswith("_:") for name in names)
        return (
            is_blank
            or second in self._direct[first]
            or self._home.get(first, first) == self._home.get(second, second)
        )
