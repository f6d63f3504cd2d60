"""Where facts break a constraint.

Under most constraints each fact makes a *claim*, and only so many facts with the same claim can hold. If a relation has
a limit on its tails, its facts claim their heads. If relations exclude each other, their facts claim their pairs. The
other constraints forbid a fact by itself.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Ints, first_of_runs, is_among
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple
from kg_lnn._rules.tree import (
    ASYMMETRIC,
    DOMAIN,
    IRREFLEXIVE,
    LIMITS,
    ONE_HEAD,
    ONE_TAIL,
    RANGE,
    ClassHead,
    Constraint,
    Head,
)
from .bodies import known_pairs

# The share of its cases that may break a constraint which the graph obeys.
TOLERANCE = 0.02
# A higher number that all nodes share, such as the size of their teams, is seldom a law.
_HIGHEST_LIMIT = 3


def usual_limit(fans: Ints, tolerance: float = TOLERANCE) -> int:
    """The commonest of these nodes' numbers of facts, if next to none has more. Otherwise 0."""
    most = int(np.bincount(fans, minlength=1).argmax())
    return most if most <= _HIGHEST_LIMIT and np.sum(fans > most) <= tolerance * len(fans) else 0


class _Stored(NamedTuple):
    """The graph's facts under one constraint, sorted by claim."""

    claims: Ints
    head: Ints  # a position among the constraint's heads
    pairs: Ints  # [fact, 2]


class Claims:
    """One constraint, bound to a graph. Facts are given as arrays of `heads` and `tails`."""

    def __init__(self, graph: IndexedGraph, constraint: Constraint) -> None:
        self._graph, self.constraint, self._kind = graph, constraint, constraint.kind
        self.has_rivals = self._kind not in (IRREFLEXIVE, DOMAIN, RANGE)

    def of(self, heads: Ints, tails: Ints) -> Ints:
        if self._kind in (ONE_TAIL, DOMAIN, ONE_HEAD, RANGE):
            return heads if self._kind in (ONE_TAIL, DOMAIN) else tails
        if self._kind == ASYMMETRIC:
            heads, tails = np.minimum(heads, tails), np.maximum(heads, tails)
        return heads.astype(np.int64) * len(self._graph.entities) + tails

    def covers(self, heads: Ints, tails: Ints) -> Bools:
        """[fact]: whether it makes a claim. Under a limit for one class, its other end must have that class."""
        if self._kind in LIMITS and self.constraint.predicates[1:]:
            members = self._graph.members_of(self.constraint.predicates[1])
            return is_among(tails if self._kind == ONE_TAIL else heads, members)
        return np.ones(len(heads), np.bool_)

    def room(self, claims: Ints) -> Ints:
        """[claim]: how many more facts may make it."""
        stored = self._stored.claims
        return (
            self.constraint.most - np.searchsorted(stored, claims, "right") + np.searchsorted(stored, claims)
        )

    def bars(self, heads: Ints, tails: Ints, *, are_known: bool = False) -> Bools:
        """[fact]: whether it breaks the constraint with the other stored facts. The graph holds all, or none."""
        if self.has_rivals:
            return self.covers(heads, tails) & (self.room(self.of(heads, tails)) + are_known <= 0)
        if self._kind == IRREFLEXIVE:
            return np.asarray(heads == tails)
        return np.asarray(~self._is_admitted[self.of(heads, tails)])

    def against(self, head: Head, pair: Ints) -> list[Triple] | None:
        """The other stored facts that one fact breaks the constraint with, or None if it does not."""
        if not self.has_rivals:
            return [] if self.bars(*pair[:, None])[0] else None
        claim = self.of(*pair[:, None])[0]
        facts = self._facts(slice(*np.searchsorted(self._stored.claims, [claim, claim + 1])))
        own = head.fact(*map(self._graph.node, pair.tolist()))
        others = [fact for fact in facts if fact != own]
        return others if len(others) >= self.constraint.most and self.covers(*pair[:, None])[0] else None

    def counts(self) -> tuple[int, int]:
        """How many nodes or pairs could break it, and how many do."""
        first, _, is_broken = self._cases
        return len(first), int(is_broken.sum())

    def violations(self) -> list[list[Triple]]:
        """For each node or pair that breaks it, the facts that do."""
        first, last, is_broken = self._cases
        return [self._facts(slice(*span)) for span in zip(first[is_broken], last[is_broken], strict=True)]

    @cached_property
    def _cases(self) -> tuple[Ints, Ints, Bools]:
        """Where each claim's facts begin and end, and whether they break the constraint."""
        first = np.flatnonzero(first_of_runs(self._stored.claims))
        last = np.append(first[1:], len(self._stored.claims))[: len(first)]
        if self.has_rivals:
            return first, last, last - first > self.constraint.most
        return first, last, self.bars(*self._stored.pairs[first].T)

    @cached_property
    def _stored(self) -> _Stored:
        graph = self._graph
        parts = [
            known_pairs(graph, head)
            if isinstance(head, ClassHead) or head.name in graph.relation_ids
            else graph.edges[:0, 1:]
            for head in self.constraint.heads
        ]
        pairs = np.concatenate(parts)
        claims = self.of(*pairs.T)
        order = np.argsort(claims, kind="stable")
        order = order[self.covers(*pairs[order].T)]
        return _Stored(
            claims[order], np.repeat(np.arange(len(parts)), list(map(len, parts)))[order], pairs[order]
        )

    @cached_property
    def _is_admitted(self) -> Bools:
        """[node]: whether it has one of the classes. A graph that was read without any classes says nothing."""
        is_admitted = np.full(len(self._graph.entities), not self._graph.types)
        for name in self.constraint.predicates[1:]:
            is_admitted[self._graph.members_of(name)] = True
        return is_admitted

    def _facts(self, rows: slice) -> list[Triple]:
        heads, node = self.constraint.heads, self._graph.node
        listed = zip(self._stored.head[rows].tolist(), self._stored.pairs[rows].tolist(), strict=True)
        return [heads[i].fact(node(head), node(tail)) for i, (head, tail) in listed]
