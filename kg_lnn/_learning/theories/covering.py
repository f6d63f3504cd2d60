"""Sequential covering: finds the best clause for the facts that no earlier clause covers, until none pays."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats
from kg_lnn._graph.adjacency import step_sources
from kg_lnn._graph.steps import inverse, step_of
from kg_lnn._learning.conditions.likelihood import log_likelihood
from kg_lnn._learning.degrees import LEAST_LIFT, outside_blocks
from kg_lnn._learning.target import LEAST_SUPPORT
from kg_lnn._rules.clauses import clause_problem, constants_of, head_constants, match_of
from kg_lnn._rules.formulas import atoms_in, comparisons_in
from kg_lnn._rules.tree import Literals, Match, Not
from .bits import Bits, unpacked
from .literals import Table

_NATS_FOR_ATOM = 1.5
# Of two clauses that do nearly as well, the shorter wins.
_DISCOUNT_FOR_ATOM = 0.9
_NEGATION_COST = 0.5  # in atoms
_MOST_ADDED = 2
_SEEDS_REFINED = 4
_PRIOR_ABSENT = 1.0
# A true rule also holds for the missing facts. Rewarding more confidence than this favours clauses that miss them.
_FULL_CONFIDENCE = 0.85
_MOST_BASE_RATE = 0.1
# A clause must add this share of the relation's facts.
_LEAST_SHARE = 0.01
_ODDS_AGAINST_CHANCE = 10
_AS_CONFIDENT = 0.05


class Found(NamedTuple):
    literals: Literals
    confidence: float  # among the pairs that no earlier clause covers


class _Candidate(NamedTuple):
    value: float
    seed: int
    added: tuple[tuple[bool, int], ...]  # whether each is negated, and its row
    covered: Bits
    cost: float
    known: float
    absent: float


def cover(
    table: Table, most: int, least_confidence: float, is_allowed: Callable[[Literals], bool]
) -> list[Found]:
    """Up to `most` clauses, each the best for the pairs that the earlier ones leave."""
    clauses, left = dict[Found, Bits](), table.pairs.real
    while len(clauses) < most and table.seeds:
        for candidate in sorted(
            _Search(table, left, least_confidence).candidates(is_allowed), key=lambda one: -one.value
        ):
            literals, confidence = _literals(table, candidate), _confidence(candidate.known, candidate.absent)
            if (
                clause_problem(literals) is None
                and is_allowed(literals)
                and _pays(table, candidate, literals)
            ):
                clauses[Found(literals, confidence)] = _holding(table, candidate) & table.pairs.real
                left = left & ~candidate.covered
                break
        else:
            break
    return [found for found in clauses if not _is_shortcut(table, found, clauses)]


def _is_shortcut(table: Table, clause: Found, holding: dict[Found, Bits]) -> bool:
    """Whether a later clause on values holds for the same facts, and is about as confident.

    The search may reach a clause with several tests on values only once a shortcut's facts are out of its way.
    """
    own = holding[clause]
    for later in list(holding)[list(holding).index(clause) + 1 :]:
        if any(test for literal in later.literals for test in comparisons_in(literal)):
            missed = table.pairs.counts(own[None], ~holding[later])[0, 0]
            if (
                missed < _LEAST_SHARE * table.pairs.target.sampled
                and later.confidence > clause.confidence - _AS_CONFIDENT
            ):
                return True
    return False


def _holding(table: Table, candidate: _Candidate) -> Bits:
    """All its pairs, also those that earlier clauses cover."""
    bits: Bits = table.seed_bits[candidate.seed]
    for negated, row in candidate.added:
        bits = bits & (~table.bits[row] if negated else table.bits[row])
    return bits


class _Search:
    """For the next clause, among the pairs that are `left`."""

    def __init__(self, table: Table, left: Bits, least_confidence: float) -> None:
        self._table, self._left, self._least_confidence = table, left, least_confidence
        target = table.pairs.target
        step = step_of(target.relation)
        heads, tails = (len(step_sources(target.graph.adjacency, one)) for one in (step, inverse(step)))
        self._base_rate = min(_MOST_BASE_RATE, target.size / heads / tails)
        self._added_cost = table.cost + np.array([[0], [_NEGATION_COST]])

    def candidates(self, is_allowed: Callable[[Literals], bool]) -> Iterator[_Candidate]:
        """Those that are confident enough, of the best seeds and their refinements."""
        table = self._table
        known, absent = table.pairs.counts(table.seed_bits, self._left)
        cost = table.seed_cost
        values, gains = (
            self._values(known, absent, cost),
            self._gains(known, absent) * _DISCOUNT_FOR_ATOM**cost,
        )
        confident = values * (_confidence(known, absent) > self._least_confidence)

        def may_grow(seed: int) -> bool:
            return is_allowed(tuple(literal for row in table.seeds[seed] for literal in table.literals(row)))

        ranked = (
            filter(may_grow, np.argsort(-by, kind="stable").tolist()) for by in (values, gains, confident)
        )
        best = (itertools.islice(seeds, _SEEDS_REFINED) for seeds in ranked)
        for seed in dict.fromkeys(itertools.chain(*best)):
            candidate: _Candidate | None = _Candidate(
                values[seed],
                seed,
                (),
                table.seed_bits[seed] & self._left,
                cost[seed],
                known[seed],
                absent[seed],
            )
            while candidate and candidate.known >= LEAST_SUPPORT:
                if (
                    candidate.value > 0
                    and _confidence(candidate.known, candidate.absent) > self._least_confidence
                ):
                    yield candidate
                if len(candidate.added) == _MOST_ADDED:
                    break
                candidate = self._refined(candidate)

    def _refined(self, clause: _Candidate) -> _Candidate | None:
        """With the literal that raises its value most, of those whose split of its pairs is beyond chance."""
        table = self._table
        inside = table.pairs.counts(table.bits, clause.covered)
        parts = np.stack([inside, np.maximum(0, np.array([[clause.known], [clause.absent]]) - inside)])
        negations, rows = np.nonzero(table.usable & (parts[:, 0] >= LEAST_SUPPORT))
        (known, absent), costs = parts[negations, :, rows].T, clause.cost + self._added_cost[negations, rows]
        values = self._values(known, absent, costs)
        better = np.flatnonzero(values > clause.value)
        if not len(better):
            return None
        split = log_likelihood(*parts[:, :, rows[better]].swapaxes(0, 1)).sum(axis=0)
        split -= log_likelihood(clause.known, clause.absent)
        better = better[split >= np.maximum(np.log(2 * len(table.bits)), table.least_gain[rows[better]])]
        if not len(better):
            return None
        best = better[values[better].argmax()]
        negated, row = bool(negations[best]), int(rows[best])
        return _Candidate(
            values[best],
            clause.seed,
            (*clause.added, (negated, row)),
            clause.covered & (~table.bits[row] if negated else table.bits[row]),
            costs[best],
            known[best],
            absent[best],
        )

    def _gains(self, known: Floats, absent: Floats) -> Floats:
        """The rise in log-likelihood if the covered pairs get their own rate in place of the base rate."""
        absent = np.maximum(absent, known * (1 / _FULL_CONFIDENCE - 1))
        confidence = np.maximum(_confidence(known, absent), self._base_rate)
        gains: Floats = known * np.log(confidence / self._base_rate) + absent * np.log(
            (1 - confidence) / (1 - self._base_rate)
        )
        return gains

    def _values(self, known: Floats, absent: Floats, cost: Floats | float) -> Floats:
        values: Floats = (
            (self._gains(known, absent) - _NATS_FOR_ATOM * cost).clip(0)
            * np.minimum(_FULL_CONFIDENCE, _confidence(known, absent)) ** 2
            * _DISCOUNT_FOR_ATOM**cost
        )
        return values


def _pays(table: Table, candidate: _Candidate, literals: Literals) -> bool:
    """Whether its log-likelihood ratio against chance outweighs its atoms and the number of clauses that were tried."""
    known, absent = candidate.known, candidate.absent
    confidence, chance = (
        _confidence(known, absent),
        table.pairs.chance(candidate.covered, head_constants(literals)),
    )
    known_pairs = table.pairs.queries.take(
        np.flatnonzero(unpacked(candidate.covered[: table.pairs.known_words]))
    )
    chance = outside_blocks(chance, confidence, table.pairs.target, known_pairs, table.pairs.target.sampled)
    if confidence <= LEAST_LIFT * chance or known < _LEAST_SHARE * table.pairs.target.sampled:
        return False
    evidence = known * np.log(confidence / chance) + absent * np.log((1 - confidence) / (1 - chance))
    # Any fact would have suggested some constant, so each constant uses up one fact.
    evidence *= 1 - sum(len(constants_of(match_of(one))) for one in literals) / known
    # The facts of one cycle within the relation all vouch for each other, and are one piece of evidence.
    names = [atom.predicate for atom in atoms_in(literals[0])]
    if set(names) == {table.pairs.target.name} and not head_constants(literals):
        evidence /= 1 + len(names)
    tried = np.log(max(1, table.tried[candidate.seed])) + len(candidate.added) * np.log(2 * len(table.bits))
    return bool(evidence > max(_NATS_FOR_ATOM * candidate.cost, tried + np.log(_ODDS_AGAINST_CHANCE)))


def _literals(table: Table, candidate: _Candidate) -> Literals:
    literals = [literal for row in table.seeds[candidate.seed] for literal in table.literals(row)]
    for negated, row in candidate.added:
        (literal,) = table.literals(row)
        assert isinstance(literal, Match)
        # A higher count of the same path takes the lower one's place.
        literals = [one for one in literals if not (isinstance(one, Match) and one.parts == literal.parts)]
        literals.append(Not(literal) if negated else literal)
    return tuple(literals)


def _confidence(known: Any, absent: Any) -> Any:
    return known / (known + absent + _PRIOR_ABSENT)
