"""Applies a relation's theory to a graph. Its rankings are wide sums, to which the clauses add."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.threads import map_in_threads
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.clauses import GroundedClause, absent_pairs, covered_pairs
from kg_lnn._grounding.queries import Queries, hiding
from kg_lnn._rules.clauses import literals_of, turned
from kg_lnn._rules.formulas import atoms_in, comparisons_in
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE, RESTATING_SHARE, MinedRules, Task, clauses_in
from kg_lnn._rules.tree import Formula
from .clause_sums import STARTS_AT_ONCE, ClauseSums
from .predictor import Reason
from .wide import PathPredictor

# What a clause adds to a ranking for each unit of its weight, where the paths cannot see what it sees.
_UNSEEN_SCALE = 100


class TheoryPredictor(ClauseSums):
    def __init__(
        self, graph: IndexedGraph, relation: str, rules: MinedRules, shown: Mapping[str, str]
    ) -> None:
        super().__init__(graph, relation, rules, shown)
        self._relation = graph.relation_ids[relation]
        self._wide = PathPredictor(graph, relation, rules, shown)
        ranked = set(map(_predicates, rules.bodies))
        self._literals = [literals_of(clause) for clause in clauses_in(rules)]
        # The wide sums see no test on values and no restating path.
        is_unseen = [
            (any(comparisons_in(clause)) and confidence >= DEFAULT_MIN_CONFIDENCE)
            or (
                len(clause.operands) == 1
                and confidence >= RESTATING_SHARE
                and _predicates(clause) not in ranked
            )
            for clause, confidence in zip(clauses_in(rules), self._confidences, strict=True)
        ]
        scales = np.where(is_unseen, _UNSEEN_SCALE, [counts.ranking for counts in rules.clauses])
        self._ranking_weights = scales * self._weights

    def rankings(self, starts: Ints, *, from_tail: bool) -> Floats:
        """The wide sum's scores, and the clauses' on top."""
        scores, clauses = (
            self._wide.rankings(starts, from_tail=from_tail),
            self._turned if from_tail else self._clauses,
        )
        start, answer, holding = covered_pairs(clauses, starts, len(self._graph.entities))
        # Adding in the clauses' order gives equal scores to the pairs that the same clauses hold for.
        scores[np.searchsorted(starts, start), answer] += (self._ranking_weights[:, None] * holding).sum(
            axis=0
        )
        return scores

    def tie_breaks(self, heads: Ints, tails: Ints) -> Floats:
        return self._wide.tie_breaks(heads, tails)

    def new_pairs(self, cutoff: float, threads: int) -> Iterator[tuple[Ints, Ints, Floats]]:
        nodes = len(self._graph.entities)

        def search(first: int) -> tuple[Ints, Ints, Floats]:
            starts = np.arange(first, min(nodes, first + STARTS_AT_ONCE))
            heads, tails, holding = absent_pairs(self._graph, self._relation, self._clauses, starts)
            scores = self._summed(holding)
            new = np.flatnonzero(scores >= cutoff)
            new = new[np.lexsort((tails[new], -scores[new], heads[new]))]
            return heads[new], tails[new], scores[new]

        return map_in_threads(search, range(0, nodes, STARTS_AT_ONCE), threads)

    @cached_property
    def _turned(self) -> list[GroundedClause]:
        return [GroundedClause(self._graph, turned(literals)) for literals in self._literals]

    def _hiding(self, heads: Ints, tails: Ints, mirrors: Sequence[int] = ()) -> Queries:
        return hiding(self._graph.adjacency, heads, tails, [step_of(self._relation), *mirrors])

    def _other_reasons(self, heads: Ints, tails: Ints, task: Task) -> list[Reason | None]:
        return self._wide.reasons(heads, tails, task)


def _predicates(body: Formula) -> tuple[str, ...]:
    return tuple(atom.predicate for atom in atoms_in(body))
