"""Where facts break a constraint.

Under most constraints each fact makes a *claim*, and only so many facts with the same claim can hold. If a relation has
a limit on its tails, its facts claim their heads. If relations exclude each other, their facts claim their pairs. The
other constraints forbid a fact by itself.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Ints, first_of_runs, is_among, stretches
from kg_lnn._graph.adjacency import count_links, fans
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple
from kg_lnn._graph.steps import step_of
from kg_lnn._rules.tree import (
    ASYMMETRIC,
    DISJOINT,
    DOMAIN,
    EXCLUSIVE,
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
_EDGES_AT_ONCE = 2_000_000


def usual_limit(fans: Ints, tolerance: float = TOLERANCE) -> int:
    """The commonest of these nodes' numbers of facts, if next to none has more. Otherwise 0."""
    most = int(np.bincount(fans, minlength=1).argmax())
    return most if most <= _HIGHEST_LIMIT and np.sum(fans > most) <= tolerance * len(fans) else 0


def head_ranges(graph: IndexedGraph) -> list[tuple[int, int]]:
    """Ranges of nodes whose facts are few enough to sort at once."""
    return stretches(np.append(0, graph.adjacency.degree.cumsum()), _EDGES_AT_ONCE)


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
        graph, most = self._graph, self.constraint.most
        if self._kind == DISJOINT or (self._kind in LIMITS and self.constraint.predicates[1:]):
            stored = self._stored.claims
            return most - np.searchsorted(stored, claims, "right") + np.searchsorted(stored, claims)
        # The adjacency has the others, so that a large graph's facts are not held once more for each constraint.
        steps = [
            step_of(graph.relation_ids[name])
            for name in self.constraint.predicates
            if name in graph.relation_ids
        ]
        if self._kind in LIMITS:
            taken = [fans(graph.adjacency, claims, step + (self._kind == ONE_HEAD)) for step in steps]
            return most - sum(taken, np.zeros(len(claims), np.int64))
        heads, tails = np.divmod(claims, len(graph.entities))
        room = most - count_links(graph.adjacency, heads, tails, steps)
        if self._kind == ASYMMETRIC:
            room -= count_links(graph.adjacency, tails, heads, steps) * (heads != tails)
        return room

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
        facts = self._facts(self._stored, slice(*np.searchsorted(self._stored.claims, [claim, claim + 1])))
        own = head.fact(*map(self._graph.node, pair.tolist()))
        others = [fact for fact in facts if fact != own]
        return others if len(others) >= self.constraint.most and self.covers(*pair[:, None])[0] else None

    def counts(self) -> tuple[int, int]:
        """How many nodes or pairs could break it, and how many do."""
        cases, broken = np.sum(
            [(len(first), is_broken.sum()) for _, first, _, is_broken in self._cases()], axis=0
        )
        return int(cases), int(broken)

    def violations(self) -> list[list[Triple]]:
        """For each node or pair that breaks it, the facts that do."""
        return [
            self._facts(stored, slice(*span))
            for stored, first, last, is_broken in self._cases()
            for span in zip(first[is_broken], last[is_broken], strict=True)
        ]

    def _cases(self) -> Iterator[tuple[_Stored, Ints, Ints, Bools]]:
        """In parts: the facts, where each claim's begin and end, and whether they break the constraint."""
        for heads in (
            head_ranges(self._graph) if self._kind == EXCLUSIVE else [(0, len(self._graph.entities))]
        ):
            stored = self._stored_from(*heads)
            first = np.flatnonzero(first_of_runs(stored.claims))
            last = np.append(first[1:], len(stored.claims))[: len(first)]
            is_broken = (
                last - first > self.constraint.most if self.has_rivals else self.bars(*stored.pairs[first].T)
            )
            yield stored, first, last, is_broken

    @cached_property
    def _stored(self) -> _Stored:
        return self._stored_from(0, len(self._graph.entities))

    def _stored_from(self, low: int, high: int) -> _Stored:
        """Of the links, only those whose heads lie in this range."""
        graph = self._graph
        parts = [
            known_pairs(graph, head)
            if isinstance(head, ClassHead)
            else graph.pairs_from(graph.relation_ids[head.name], low, high)
            if head.name in graph.relation_ids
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

    def _facts(self, stored: _Stored, rows: slice) -> list[Triple]:
        heads, node = self.constraint.heads, self._graph.node
        listed = zip(stored.head[rows].tolist(), stored.pairs[rows].tolist(), strict=True)
        return [heads[i].fact(node(head), node(tail)) for i, (head, tail) in listed]
