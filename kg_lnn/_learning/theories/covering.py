"""Sequential covering: finds the best clause for the facts that no earlier clause covers, until none pays."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats
from kg_lnn._graph.adjacency import step_sources
from kg_lnn._graph.steps import inverse, step_of
from kg_lnn._learning import priors
from kg_lnn._learning.conditions.likelihood import log_likelihood
from kg_lnn._learning.degrees import outside_blocks
from kg_lnn._learning.target import LEAST_SUPPORT
from kg_lnn._rules.clauses import clause_problem, constants_of, head_constants, match_of
from kg_lnn._rules.formulas import atoms_in, comparisons_in
from kg_lnn._rules.tree import Literals, Match, Not
from .bits import Bits, unpacked
from .literals import Table
from .search import Candidate, ClauseSearch

_MOST_ADDED = 2
_SEEDS_REFINED = 4
_AS_CONFIDENT = 0.05


class Found(NamedTuple):
    literals: Literals
    confidence: float  # among the pairs that no earlier clause covers


def cover(
    table: Table, most: int, least_confidence: float, is_allowed: Callable[[Literals], bool]
) -> list[Found]:
    """Up to `most` clauses, each the best for the pairs that the earlier ones leave."""
    clauses, left, costs = (
        dict[Found, Bits](),
        table.pairs.real,
        table.cost + np.array([[0], [priors.NEGATION_ATOMS]]),
    )
    search = ClauseSearch(table.pairs, table.bits, costs, _MOST_ADDED, 1, 3 * _SEEDS_REFINED)
    judge = _Judge(table)
    while len(clauses) < most and table.seeds:
        seeds = judge.best_seeds(left, least_confidence, is_allowed)
        found = [
            one
            for one in (*seeds, *search.refinements(seeds, [judge]))
            if one.value > 0 and one.known >= LEAST_SUPPORT
        ]
        for candidate in sorted(found, key=lambda one: -one.value):
            literals, confidence = _literals(table, candidate), _confidence(candidate.known, candidate.absent)
            if (
                confidence > least_confidence
                and clause_problem(literals) is None
                and is_allowed(literals)
                and _pays(table, candidate, literals)
            ):
                clauses[Found(literals, confidence)] = table.seed_bits[candidate.seed] & search.holding(
                    candidate.added
                )
                left = left & ~candidate.covered
                break
        else:
            break
    return [found for found in clauses if not _is_shortcut(table, found, clauses)]


def _is_shortcut(table: Table, clause: Found, holding: dict[Found, Bits]) -> bool:
    """Whether a later clause with tests on values makes this one redundant: it has the same facts, and is as confident.

    Covering can find a clause with several such tests only after a cheaper, looser clause has been taken.
    """
    own = holding[clause]
    for later in list(holding)[list(holding).index(clause) + 1 :]:
        if any(test for literal in later.literals for test in comparisons_in(literal)):
            missed = table.pairs.counts(own[None], ~holding[later])[0, 0]
            if (
                missed < priors.LEAST_NEW_SHARE * table.pairs.target.sampled
                and later.confidence > clause.confidence - _AS_CONFIDENT
            ):
                return True
    return False


class _Judge:
    """Values a clause by its gain in log-likelihood, less its atoms, and more if it is confident."""

    def __init__(self, table: Table) -> None:
        self._table = table
        target = table.pairs.target
        step = step_of(target.relation)
        heads, tails = (len(step_sources(target.graph.adjacency, one)) for one in (step, inverse(step)))
        self._base_rate = min(priors.MOST_BASE_RATE, target.size / heads / tails)

    def best_seeds(
        self, left: Bits, least_confidence: float, is_allowed: Callable[[Literals], bool]
    ) -> list[Candidate]:
        """Among the pairs that are `left`: the most valuable, those that gain most, and the best confident ones."""
        table = self._table
        known, absent = table.pairs.counts(table.seed_bits, left)
        cost = table.seed_cost
        values, gains = (
            self._values(known, absent, cost),
            self._gains(known, absent) * (1 - priors.ATOM_DISCOUNT) ** cost,
        )
        confident = values * (_confidence(known, absent) > least_confidence)

        def may_grow(seed: int) -> bool:
            return is_allowed(tuple(literal for row in table.seeds[seed] for literal in table.literals(row)))

        ranked = (
            filter(may_grow, np.argsort(-by, kind="stable").tolist()) for by in (values, gains, confident)
        )
        best = (itertools.islice(seeds, _SEEDS_REFINED) for seeds in ranked)
        return [
            Candidate(
                seed, (), table.seed_bits[seed] & left, known[seed], absent[seed], cost[seed], values[seed]
            )
            for seed in dict.fromkeys(itertools.chain(*best))
        ]

    def __call__(self, clause: Candidate, known: Floats, absent: Floats, costs: Floats) -> Floats:
        """A literal must raise the clause's value, and split its pairs beyond chance."""
        table, judged = self._table, np.full(known.shape, -np.inf)
        own = table.usable & (known >= LEAST_SUPPORT)
        judged[own] = self._values(known[own], absent[own], costs[own])
        rows = np.flatnonzero((judged > clause.value).any(axis=0))
        split = log_likelihood(known[:, rows], absent[:, rows]).sum(axis=0) - log_likelihood(
            clause.known, clause.absent
        )
        judged[:, rows[split < np.maximum(np.log(2 * len(table.bits)), table.least_gain[rows])]] = -np.inf
        return np.where(judged > clause.value, judged, -np.inf)

    def _gains(self, known: Floats, absent: Floats) -> Floats:
        """The rise in log-likelihood if the covered pairs get their own rate in place of the base rate."""
        absent = np.maximum(absent, known * (1 / (1 - priors.LEAST_ABSENT_SHARE) - 1))
        confidence = np.maximum(_confidence(known, absent), self._base_rate)
        gains: Floats = known * np.log(confidence / self._base_rate) + absent * np.log(
            (1 - confidence) / (1 - self._base_rate)
        )
        return gains

    def _values(self, known: Floats, absent: Floats, cost: Floats | float) -> Floats:
        values: Floats = (
            (self._gains(known, absent) - priors.ATOM_NATS * cost).clip(0)
            * np.minimum((1 - priors.LEAST_ABSENT_SHARE), _confidence(known, absent)) ** 2
            * (1 - priors.ATOM_DISCOUNT) ** cost
        )
        return values


def _pays(table: Table, candidate: Candidate, literals: Literals) -> bool:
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
    if (
        confidence <= (1 + priors.LEAST_LIFT) * chance
        or known < priors.LEAST_NEW_SHARE * table.pairs.target.sampled
    ):
        return False
    evidence = known * np.log(confidence / chance) + absent * np.log((1 - confidence) / (1 - chance))
    # Any fact would have suggested some constant, so each constant uses up one fact.
    evidence *= 1 - sum(len(constants_of(match_of(one))) for one in literals) / known
    # The facts of one cycle within the relation all vouch for each other, and are one piece of evidence.
    names = [atom.predicate for atom in atoms_in(literals[0])]
    if set(names) == {table.pairs.target.name} and not head_constants(literals):
        evidence /= 1 + len(names)
    tried = np.log(max(1, table.tried[candidate.seed])) + len(candidate.added) * np.log(2 * len(table.bits))
    return bool(evidence > max(priors.ATOM_NATS * candidate.cost, tried + np.log(priors.ODDS_AGAINST_CHANCE)))


def _literals(table: Table, candidate: Candidate) -> Literals:
    literals = [literal for row in table.seeds[candidate.seed] for literal in table.literals(row)]
    for row in candidate.added:
        (literal,) = table.literals(max(row, -1 - row))
        assert isinstance(literal, Match)
        # A higher count of the same path takes the lower one's place.
        literals = [one for one in literals if not (isinstance(one, Match) and one.parts == literal.parts)]
        literals.append(Not(literal) if row < 0 else literal)
    return tuple(literals)


def _confidence(known: Any, absent: Any) -> Any:
    return known / (known + absent + priors.SEARCH_ABSENT)
