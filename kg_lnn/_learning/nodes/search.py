"""Combines branches into clauses, and clauses into the theory that explains the examples most cheaply.

A theory's *worth* is the log-likelihood that it gains by giving the covered examples a rate of their own, less the
nats that it takes to state. Covering greedily by that measure would begin with a clause that is too general. So the
search starts from coverings of several precisions, and then replaces, prunes and adds clauses while the worth rises.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from kg_lnn._base.arrays import Floats
from kg_lnn._learning import priors
from kg_lnn._learning.conditions.likelihood import signed_gains
from kg_lnn._learning.target import LEAST_SUPPORT
from kg_lnn._learning.theories.bits import Bits, Sample
from kg_lnn._learning.theories.search import Candidate, ClauseSearch
from .branches import Branch

_MOST_BRANCHES, _BEAM = 4, 5
# Where each covering breaks even, between the examples' own rate and 1.
_PRECISIONS = (0.2, 0.45, 0.7, 0.88)
_MOST_ROUNDS = 4

# A branch's row, or -1 − row for its negation.
Clause: TypeAlias = frozenset[int]
_Value: TypeAlias = Callable[
    [Floats, Floats], Floats
]  # of the known and the absent that a clause newly covers


class TheoryFinder:
    def __init__(
        self,
        examples: Sample,
        branches: Sequence[Branch],
        most: int,
        is_allowed: Callable[[Clause], bool],
    ) -> None:
        self._examples, self._most, self._is_allowed = examples, most, is_allowed
        bits = np.array([branch.bits for branch in branches], np.int64).reshape(
            len(branches), len(examples.weight)
        )
        self._costs = np.array([branch.cost for branch in branches]) + np.array([[0], [priors.NEGATION_NATS]])
        self._search = ClauseSearch(examples, bits, self._costs, _MOST_BRANCHES, _BEAM, _BEAM)
        self._real, self._least_confidence = examples.real, 0.0
        self._totals = self._counts(self._real)

    def theory(self, least_confidence: float) -> list[Clause]:
        """Each clause is at least that confident among the examples that no other covers."""
        self._least_confidence, rate = least_confidence, self._totals[0] / self._totals.sum()
        starts = dict.fromkeys(tuple(self._cover(rate + (1 - rate) * share)) for share in _PRECISIONS)
        return max([[], *(self._improved(list(start)) for start in starts)], key=self.worth)

    def worth(self, theory: Sequence[Clause]) -> float:
        return float(signed_gains(*self._counts(self._covered(theory)), *self._totals)) - sum(
            map(self._cost, theory)
        )

    def _cover(self, precision: float) -> list[Clause]:
        def value(known: Floats, absent: Floats) -> Floats:
            return priors.EXAMPLE_NATS * (known - absent * precision / (1 - precision))

        theory: list[Clause] = []
        while len(theory) < self._most and (
            clause := self._best_clause(self._real & ~self._covered(theory), value)
        ):
            theory.append(clause)
        return theory

    def _improved(self, theory: list[Clause]) -> list[Clause]:
        for _ in range(_MOST_ROUNDS):
            before = self.worth(theory)
            for clause in [*theory[::-1], *[Clause()] * (len(theory) < self._most)]:
                others = [one for one in theory if one != clause]
                theory = max([theory, others, self._completed(others, clause)], key=self.worth)
            if self.worth(theory) <= before:
                break
        return theory

    def _completed(self, others: list[Clause], near: Clause) -> list[Clause]:
        """With the best further clause, if one pays. The search also starts from `near`, less any one branch."""
        covered = self._covered(others)
        known_before, absent_before = self._counts(covered)
        base = signed_gains(known_before, absent_before, *self._totals)

        def value(known: Floats, absent: Floats) -> Floats:
            return np.asarray(
                signed_gains(known_before + known, absent_before + absent, *self._totals) - base
            )

        clause = self._best_clause(
            self._real & ~covered, value, [near, *(near - {one} for one in sorted(near))]
        )
        return [*others, clause] if clause else others

    def _best_clause(self, left: Bits, value: _Value, starts: Sequence[Clause] = ()) -> Clause | None:
        """A beam keeps the clauses of the highest value, and those that best split the examples `left`."""
        totals = self._counts(left)

        def admitted(known: Floats, absent: Floats) -> Floats:
            is_confident = known / (known + absent + self._examples.weight[0]) > self._least_confidence
            return np.where(
                is_confident & (known >= LEAST_SUPPORT * self._examples.weight[0]),
                value(known, absent),
                -np.inf,
            )

        def start(clause: Clause) -> Candidate:
            covered, cost = left & self._search.holding(clause), self._cost(clause)
            known, absent = self._counts(covered)
            return Candidate(
                0, tuple(clause), covered, known, absent, cost, float(admitted(known, absent)) - cost
            )

        def judge(gains: _Value, parent: Candidate, known: Floats, absent: Floats, costs: Floats) -> Floats:
            """A further branch must rule out some absent example."""
            return np.where(
                (absent < parent.absent - 1e-9) | (not parent.added), gains(known, absent) - costs, -np.inf
            )

        first = list(map(start, dict.fromkeys([Clause(), *starts])))
        judges = partial(judge, admitted), partial(judge, lambda *counts: signed_gains(*counts, *totals))
        found = sorted([*first[1:], *self._search.refinements(first, judges)], key=lambda one: -one.value)
        return next(filter(self._is_allowed, (Clause(one.added) for one in found if one.value > 0)), None)

    def _covered(self, theory: Sequence[Clause]) -> Bits:
        return np.asarray(
            np.bitwise_or.reduce([np.zeros_like(self._real), *map(self._search.holding, theory)])
        )

    def _counts(self, bits: Bits) -> Floats:
        return self._examples.counts(bits[None], self._real)[:, 0]

    def _cost(self, clause: Clause) -> float:
        return priors.CLAUSE_NATS + sum(
            float(self._costs[int(one < 0), max(one, -1 - one)]) for one in sorted(clause)
        )
