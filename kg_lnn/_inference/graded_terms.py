"""Evaluates clauses of which some literals are graded."""

from functools import cache

import numpy as np

from kg_lnn._base.arrays import Floats, Ints, sorted_set
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._grounding.likeness.candidates import Search, nearest
from kg_lnn._grounding.likeness.literals import GradedLiteral, search_for
from kg_lnn._grounding.queries import Queries, pairs_in_view
from kg_lnn._rules.clauses import turned
from kg_lnn._rules.model import Rules, Task
from kg_lnn._rules.tree import Clause, ClauseLiteral
from .terms import Held, Scored, Terms, Witness


class GradedTerms(Terms):
    """Any pair can be scored, but only the candidates from an index are proposed or ranked."""

    def __init__(self, graph: IndexedGraph, rules: Rules) -> None:
        self.graph, self._rules, self._clauses = graph, rules, list(rules.weights(Clause))
        self.bodies, self._weights = self._clauses, np.array(list(rules.weights(Clause).values()))
        self._searches = {
            one: search_for(one.literals, is_identity=bool(rules.matches))
            for one in self._clauses
            if one.gates
        }
        self._crisp = {one: GroundedClause(graph, one.literals) for one in self._clauses if not one.gates}
        self._literal = cache(self._bind)
        for search in self._searches.values():
            nearest(graph, search)  # Now, so that threads share one.

    def held(self, queries: Queries) -> Held:
        return Held.of(np.array([self._truths(one, queries) for one in self._clauses]), self._weights)

    def add_rows(self, task: Task, starts: Ints, scores: Floats) -> None:
        start, answer = self._candidates(starts, from_tail=task == "head")
        queries = pairs_in_view(*(start, answer)[:: -1 if task == "head" else 1])
        for clause, weight in self._rules.weights(Clause, task).items():
            scores[np.searchsorted(starts, start), answer] += weight * self._truths(clause, queries)

    def reach(self, starts: Ints, least: float) -> Scored:
        heads, tails = self._candidates(starts, from_tail=False)
        sums = self.sums(pairs_in_view(heads, tails))
        return heads[sums > 0], tails[sums > 0], sums[sums > 0]

    def witnesses(self, body: int, queries: Queries, most: int, *, simple: bool) -> list[list[Witness]]:
        clause = self._clauses[body]
        if clause in self._crisp:
            return self._crisp[clause].witnesses(queries, most)
        by_literal = (
            self._literal(one, self._searches[clause]).witnesses(queries) for one in clause.literals
        )
        return [
            [tuple(dict.fromkeys(fact for facts in own for fact in facts))]
            for own in zip(*by_literal, strict=True)
        ]

    def _bind(self, literal: ClauseLiteral, search: Search) -> GradedLiteral:
        return GradedLiteral(self.graph, literal, search)

    def _truths(self, clause: Clause, queries: Queries) -> Floats:
        """A pair drops out as soon as its literals fall short by enough to make the clause false."""
        if clause in self._crisp:
            return 1.0 * self._crisp[clause].holds(queries)
        truths: Floats = clause.beta * (queries.start != queries.partner)
        for literal, weight, gate in zip(clause.literals, clause.weights, clause.gates, strict=True):
            alive, bound = np.flatnonzero(truths > 0), self._literal(literal, self._searches[clause])
            if gate is None:
                truths[alive] *= bound.holds(queries.take(alive))
            else:
                gated = (bound.measures(gate.measures, queries.take(alive)) * gate.weights).sum(axis=1)
                truths[alive] -= weight * (gate.beta - gated).clip(0, 1)
        return truths.clip(0, 1)

    def _candidates(self, starts: Ints, *, from_tail: bool) -> tuple[Ints, Ints]:
        size, keys = len(self.graph.entities), [np.zeros(0, np.int64)]
        for clause, grounded in self._crisp.items():
            keys.append(
                (GroundedClause(self.graph, turned(clause.literals)) if from_tail else grounded).pairs(starts)
            )
        for search in set(self._searches.values()):
            found = nearest(
                self.graph, search._replace(properties=search.properties[:: -1 if from_tail else 1])
            )
            heads, tails = found.pairs_from(starts)
            keys.append(heads.astype(np.int64) * size + tails)
        heads, tails = np.divmod(sorted_set(np.concatenate(keys)), size)
        return heads, tails
