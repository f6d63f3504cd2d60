"""Measures how well a relation's rules find hidden facts again, beside a ranking that has no rules."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats
from kg_lnn._graph.adjacency import neighbours
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._grounding.queries import Queries, joined
from kg_lnn._inference.ranking import rank_among
from kg_lnn._inference.scorer import Scorer
from kg_lnn._inference.weights import PredWeights, weights_of
from kg_lnn._learning.target import Target, isolates_partner
from kg_lnn._rules.clauses import literals_of
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE, MinedRules, Quality

_MOST_QUERIES = 100
_LEAST_QUERIES = 12
_FACTS_FOR_QUERY = 30
_QUERIES_AT_ONCE = 20
_LEAST_CONFIDENCE = 0.5  # of a clause that may infer something, with others


class HeldOut(NamedTuple):
    facts: Queries  # from head to tail, each hidden with its mirrors
    reciprocal_ranks: Floats  # [fact, by the rules or by popularity]


def held_out_ranks(target: Target, direction: int, without_first_fold: PredWeights) -> HeldOut:
    """Ranks some of the first fold's facts among all entities."""
    graph = target.graph
    scorer = Scorer(graph, without_first_fold, from_tail=bool(direction), constants=target.constants)
    most = min(_MOST_QUERIES, max(_LEAST_QUERIES, target.size // _FACTS_FOR_QUERY))
    facts = target.facts.turned() if direction else target.facts
    held = np.flatnonzero((target.fold(direction) == 0) & ~isolates_partner(graph, facts))[:most]
    popularity = np.bincount(graph.pairs(target.relation)[:, 1 - direction], minlength=len(graph.entities))
    ranks = []
    for first in range(0, len(held), _QUERIES_AT_ONCE):
        queries = facts.take(held[first : first + _QUERIES_AT_ONCE])
        for row, start, answer in zip(
            scorer.rows(queries), queries.start.tolist(), queries.partner, strict=True
        ):
            known = neighbours(graph.adjacency, start, step_of(target.relation, direction))
            for scores, own in ((row, row[answer]), (1.0 * popularity, popularity[answer] - 1)):
                scores[[*known, *[start] * (not target.self_loops)]] = np.nan
                ranks.append(rank_among(scores, own))
    return HeldOut(target.facts.take(held), 1 / np.array(ranks).reshape(-1, 2))


def with_quality(rules: MinedRules, target: Target, tails: HeldOut, heads: HeldOut) -> MinedRules:
    """A hidden fact that `infer` would not give again counts as 0. Rules that infer nothing have no figure."""
    cutoff, ranks = rules.confidence.cutoff(DEFAULT_MIN_CONFIDENCE), np.vstack([tails[1], heads[1]])
    is_idle = rules.theory and not any(
        one.absent and one.confidence > _LEAST_CONFIDENCE for one in rules.clauses
    )
    if rules.no_rule or cutoff == np.inf or is_idle or not len(ranks) or target.size < target.folds:
        return rules
    ranks[_fact_scores(rules, target, joined(tails.facts, heads.facts)) < cutoff, 0] = 0
    mrr, baseline = ranks.mean(axis=0).round(4).tolist()
    # The mirror was hidden, so a low figure says nothing of the facts that it gives.
    return (
        rules
        if target.mirrors and mrr <= baseline
        else replace(rules, quality=Quality(len(ranks), mrr, baseline))
    )


def _fact_scores(rules: MinedRules, target: Target, facts: Queries) -> Floats:
    if not rules.theory:
        return Scorer(target.graph, weights_of(target.graph, rules.preds["fact"])).pairs(facts)
    holding = [
        GroundedClause(target.graph, literals_of(clause)).holds(facts) for clause in rules.theory.clauses
    ]
    return np.asarray(np.array(rules.theory.weights) @ holding + 1 - rules.theory.beta)
