"""What the theories of relations, classes and properties share once they are bound to a graph."""

from collections.abc import Mapping, Sequence

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._grounding.queries import Queries, pairs_in_view
from kg_lnn._rules.clauses import literals_of, size_of
from kg_lnn._rules.model import MinedRules, Task
from kg_lnn._rules.printer import clause_text
from kg_lnn._rules.tree import Theory
from .predictor import STRONG_SHARE, Breakdown, Reason
from .results import Contribution

STARTS_AT_ONCE = 8192
_MOST_COUNTED = 10_000


class ClauseSums:
    """A pair's score is 1 − β plus the weights of the clauses that hold for it."""

    def __init__(self, graph: IndexedGraph, target: str, rules: MinedRules, shown: Mapping[str, str]) -> None:
        theory = rules.theory or Theory(1.0, (), ())
        clauses = [literals_of(clause) for clause in theory.clauses]
        self._graph = graph
        self._clauses = [GroundedClause(graph, literals) for literals in clauses]
        self._texts = [clause_text(target, literals, shown) for literals in clauses]
        self._bias, self._weights = 1 - theory.beta, theory.weights
        self._confidences = np.array([counts.confidence for counts in rules.clauses])
        self._simplest_first = np.lexsort((-self._confidences, np.array(list(map(size_of, clauses)))))

    def scores(self, heads: Ints, tails: Ints, mirrors: Sequence[int] = ()) -> Floats:
        return self._summed(self._holding(self._hiding(heads, tails, mirrors)))

    def answer_scores(self, start: int, answers: Ints, *, from_tail: bool) -> Floats:
        starts = np.full_like(answers, start)
        return self.scores(answers, starts) if from_tail else self.scores(starts, answers)

    def breakdown(self, head: int, tail: int, most_paths: int, traced: int | None = None) -> Breakdown:
        query = self._hiding(np.array([head]), np.array([tail]))
        holding = self._holding(query)
        reason = self._best_clauses(holding)[0]
        contributions = [
            Contribution(
                self._texts[i],
                self._weights[i],
                int(self._clauses[i].groundings(query, _MOST_COUNTED)[0]),
                tuple(self._clauses[i].witnesses(query, most_paths)[0]),
            )
            for i in sorted(np.flatnonzero(holding).tolist(), key=lambda i: (i != reason, -self._weights[i]))
        ]
        unmet = [text for text, holds in zip(self._texts, holding[:, 0], strict=True) if not holds]
        return Breakdown(self._bias, contributions, unmet)

    def reasons(self, heads: Ints, tails: Ints, task: Task = "fact") -> list[Reason | None]:
        queries, reasons = self._hiding(heads, tails), dict[int, Reason | None]()
        best = self._best_clauses(self._holding(queries))
        for i in np.unique(best).tolist():
            pairs = np.flatnonzero(best == i)
            found = (
                self._other_reasons(heads[pairs], tails[pairs], task)
                if i < 0
                else [
                    (self._texts[i], facts) for (facts,) in self._clauses[i].witnesses(queries.take(pairs), 1)
                ]
            )
            reasons.update(zip(pairs.tolist(), found, strict=True))
        return [reasons[pair] for pair in range(len(heads))]

    def pairs_by_rule(self, heads: Ints, tails: Ints) -> dict[str, Ints]:
        return dict(
            zip(self._texts, map(np.flatnonzero, self._holding(self._hiding(heads, tails))), strict=True)
        )

    def premises(self, heads: Ints, tails: Ints) -> list[list[Triple]]:
        """[pair]: facts that make all its clauses hold."""
        queries, premises = self._hiding(heads, tails), [list[Triple]() for _ in heads]
        for clause, holds in zip(self._clauses, self._holding(queries), strict=True):
            for pair, facts in zip(np.flatnonzero(holds), clause.premises(queries.take(holds)), strict=True):
                premises[pair] += facts
        return premises

    def _best_clauses(self, holding: Bools) -> Ints:
        """[pair]: the simplest of the clauses that hold and are nearly as confident as any that does, or -1."""
        confidences = holding * self._confidences[:, None]
        strong = holding & (confidences >= STRONG_SHARE * confidences.max(axis=0, initial=0))
        best = np.full(holding.shape[1], -1)
        for i in self._simplest_first[::-1]:
            best[strong[i]] = i
        return best

    def _holding(self, queries: Queries) -> Bools:
        """[clause, query]"""
        rows = [clause.holds(queries) for clause in self._clauses]
        return np.array(rows, np.bool_).reshape(len(rows), len(queries.start))

    def _summed(self, holding: Bools) -> Floats:
        """Added up in the clauses' order, so that a pair has the same score to the last bit in any batch."""
        scores = np.full(holding.shape[1], self._bias)
        for weight, holds in zip(self._weights, holding, strict=True):
            scores += weight * holds
        return scores

    def _hiding(self, heads: Ints, tails: Ints, mirrors: Sequence[int] = ()) -> Queries:
        return pairs_in_view(heads, tails)

    def _other_reasons(self, heads: Ints, tails: Ints, task: Task) -> list[Reason | None]:
        """For pairs that no clause holds for."""
        return [None] * len(heads)
