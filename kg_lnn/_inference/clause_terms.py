"""Evaluates clauses, whose literals are 0 or 1."""

from functools import cache, cached_property

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple
from kg_lnn._grounding.clauses import GroundedClause, covered_pairs
from kg_lnn._grounding.queries import Queries
from kg_lnn._rules.clauses import turned
from kg_lnn._rules.model import Rules, Task
from kg_lnn._rules.tree import Clause, ValueHead
from .terms import Held, Scored, Terms, Witness

_MOST_COUNTED = 10_000


class ClauseTerms(Terms):
    def __init__(self, graph: IndexedGraph, rules: Rules) -> None:
        self.graph, self._rules, self._clauses = graph, rules, list(rules.weights(Clause))
        self.bodies, self._grounded = (
            self._clauses,
            [GroundedClause(graph, one.literals) for one in self._clauses],
        )
        self._width = graph.width if rules.kind is ValueHead else len(graph.entities)
        self._weights = cache(self._weights_in)

    def held(self, queries: Queries) -> Held:
        holding = np.array([one.holds(queries) for one in self._grounded], np.bool_)
        return Held.of(holding.reshape(len(self.bodies), len(queries.start)), self._weights("fact"))

    def add_rows(self, task: Task, starts: Ints, scores: Floats) -> None:
        start, answer, sums = self._covered(self._turned if task == "head" else self._grounded, starts, task)
        scores[np.searchsorted(starts, start), answer] += sums

    def reach(self, starts: Ints, least: float) -> Scored:
        return self._covered(self._grounded, starts, "fact")

    def witnesses(self, body: int, queries: Queries, most: int, *, simple: bool) -> list[list[Witness]]:
        return self._grounded[body].witnesses(queries, most)

    def counts(self, query: Queries) -> dict[int, int]:
        return {
            i: int(self._grounded[i].groundings(query, _MOST_COUNTED)[0])
            for i in self.held(query).body.tolist()
        }

    def premises(self, body: int, queries: Queries) -> list[list[Triple]]:
        return self._grounded[body].premises(queries)

    def _covered(self, clauses: list[GroundedClause], starts: Ints, task: Task) -> Scored:
        start, answer, holding = covered_pairs(clauses, starts, self._width)
        sums = np.zeros(len(start))
        for weight, holds in zip(self._weights(task), holding, strict=True):
            sums += weight * holds
        return start, answer, sums

    def _weights_in(self, task: Task) -> Floats:
        weights = self._rules.weights(Clause, task)
        return np.array([weights.get(one, 0.0) for one in self._clauses])

    @cached_property
    def _turned(self) -> list[GroundedClause]:
        return [GroundedClause(self.graph, turned(one.literals)) for one in self._clauses]
