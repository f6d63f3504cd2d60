"""Measures how well a relation's rules rank hidden facts, beside a ranking that has no rules."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.adjacency import neighbours
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._grounding.queries import Queries, joined
from kg_lnn._inference.odds import tally
from kg_lnn._inference.ranking import batches, rank_among
from kg_lnn._inference.scorer import Scorer
from kg_lnn._inference.weights import PredWeights
from kg_lnn._learning.target import Target, isolates_partner
from kg_lnn._rules.formulas import comparisons_in
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE, Quality, Rules
from kg_lnn._rules.tree import Clause

_LEAST_QUERIES = 12
_FACTS_FOR_QUERY, _MOST_SCORES = 30, 150_000_000
_LEAST_CONFIDENCE = 0.5  # of a clause that may infer something, with others


class HeldOut(NamedTuple):
    facts: Queries  # from head to tail, each hiding itself
    reciprocal_ranks: Floats  # [fact, by the rules or by popularity]
    tallies: list[Floats]


def held_out_ranks(target: Target, direction: int, without_first_fold: PredWeights, most: int) -> HeldOut:
    """Ranks some of the first fold's facts among all entities."""
    graph = target.graph
    scorer = Scorer(graph, without_first_fold, from_tail=bool(direction), constants=target.constants)
    most = min(
        most, max(_LEAST_QUERIES, min(target.size // _FACTS_FOR_QUERY, _MOST_SCORES // len(graph.entities)))
    )
    facts = target.facts_with_mirrors.turned() if direction else target.facts_with_mirrors
    held = np.flatnonzero((target.fold(direction) == 0) & ~isolates_partner(graph, facts))[:most]
    popularity = np.bincount(graph.pairs(target.relation)[:, 1 - direction], minlength=len(graph.entities))
    as_popular, ranks, tallies = np.bincount(popularity), [], []
    for part in batches(len(held), len(graph.entities)):
        queries = facts.take(held[part])
        for row, start, answer in zip(
            scorer.rows(queries), queries.start.tolist(), queries.partner, strict=True
        ):
            known = neighbours(graph.adjacency, start, step_of(target.relation, direction))
            barred, own = known if target.self_loops else np.append(known, start), row[answer]
            tallies.append(tally(row, answer, known))
            row[barred] = np.nan
            ranks += [rank_among(row, own), _rank_by_popularity(popularity, as_popular, answer, barred)]
    return HeldOut(target.facts_with_mirrors.take(held), 1 / np.array(ranks).reshape(-1, 2), tallies)


def _rank_by_popularity(popularity: Ints, as_popular: Ints, answer: int, barred: Ints) -> float:
    """`as_popular` counts the nodes of each popularity. The answer has lost the hidden fact, and is `barred`."""
    own = popularity[answer] - 1
    return float(
        1
        + as_popular[own + 1 :].sum()
        + as_popular[own] / 2
        - (rank_among(1.0 * popularity[barred], own) - 1)
    )


def with_quality(rules: Rules, target: Target, tails: HeldOut, heads: HeldOut) -> Rules:
    """Rules that infer nothing have no figure."""
    cutoff, ranks = rules.confidence.cutoff(DEFAULT_MIN_CONFIDENCE), np.vstack([tails[1], heads[1]])
    clauses = {one: rules.bodies[one] for one in rules.weights(Clause)}
    is_idle = clauses and not any(
        one.absent and one.confidence > _LEAST_CONFIDENCE for one in clauses.values()
    )
    if rules.no_rule or cutoff == np.inf or is_idle or not len(ranks) or target.size < target.folds:
        return rules
    facts = joined(tails.facts, heads.facts)
    for clause, counts in clauses.items():
        # The paths do not see a test on values, so a ranking puts the answers of such a clause first.
        if any(comparisons_in(clause)) and counts.confidence >= DEFAULT_MIN_CONFIDENCE:
            holds = GroundedClause(target.graph, clause.literals).holds(facts)
            ranks[holds, 0] = ranks[holds, 0].clip(counts.confidence)
    return replace(rules, quality=Quality(len(ranks), *ranks.mean(axis=0).round(4).tolist()))
