"""Checks a wide sum's high confidences against the graph, since they decide what is inferred."""

from dataclasses import replace

import numpy as np

from kg_lnn._base.arrays import are_listed
from kg_lnn._grounding.queries import hiding_nothing, joined
from kg_lnn._learning import priors
from kg_lnn._learning.calibration import absent_pairs_from, calibrate
from kg_lnn._learning.context import Context
from kg_lnn._learning.degrees import expected_links, other_facts, outside_blocks
from kg_lnn._learning.target import Target
from kg_lnn._rules.model import ConfidenceMap, Rules
from .wide import Rankings, Wide, wide_rules

_COUNTED_FROM, _CONFIDENT = 0.3, 0.5
_LEAST_NATS = 3.0


def backed_rules(context: Context, target: Target, rankings: Rankings, wide: Wide, no_rule: str) -> Rules:
    """The rules with the wide sum for facts, calibrated on all absent pairs that score high in place of a sample.

    Where a sampled pair stands for hundreds, the highest scores may have met none by luck. And no score stays confident
    unless the pairs that reach one are facts more often than their nodes' degrees explain.
    """
    rules = wide_rules(target, rankings, wide, no_rule)
    examples, held_out = wide.examples, wide.fitted.held_out
    least = rules.confidence.cutoff(_COUNTED_FROM)
    if rules.no_rule or least == np.inf:
        return rules
    query, column = examples.pairs
    kept = np.where(column == 0, ~np.isnan(held_out), held_out < least)
    query, column = query[kept], column[kept]
    heads, tails, scores, stands_for = absent_pairs_from(target.graph, target.name, rules, least)
    weight = stands_for * (
        1 + priors.FALSE_WEIGHT * are_listed(heads, tails, context.false_pairs(target.name))
    )
    scores = np.append(held_out[kept], scores)
    is_known = np.append(column == 0, np.zeros(len(heads), np.bool_))
    held_share = target.sampled / target.size * target.held_folds / target.folds
    weight = np.append(examples.weight[query, column], weight * held_share)
    curve = calibrate(scores, weight * is_known, weight * ~is_known)

    confident = scores >= curve.cutoff(_CONFIDENT)
    if confident.any():
        pairs = joined(
            examples.queries.take(query)._replace(partner=examples.ends[query, column]),
            hiding_nothing(heads, examples.queries.hidden.shape[1])._replace(partner=tails),
        ).take(confident)
        adjacency = target.graph.adjacency
        expected = expected_links(adjacency, target.relation, other_facts(adjacency, target.relation, pairs))
        known, total = int(np.sum(is_known & confident)), weight[confident].sum()
        chance = np.average(-np.expm1(-expected), weights=weight[confident])
        chance = outside_blocks(
            chance, known / total, target, pairs.take(is_known[confident]), is_known.sum()
        )
        if not _beats(chance, known, total):
            curve = _below(curve, _CONFIDENT)
    return replace(rules, confidence=curve)


def _beats(chance: float, known: int, total: float) -> bool:
    share = known / (total + 1)
    if share < (1 + priors.LEAST_LIFT) * chance:
        return False
    return bool(
        known * np.log(share / chance) + (total - known) * np.log((1 - share) / (1 - chance)) > _LEAST_NATS
    )


def _below(curve: ConfidenceMap, most: float) -> ConfidenceMap:
    points = [point for point in zip(curve.scores, curve.confidences, strict=True) if point[1] < most]
    return ConfidenceMap(*zip(*points, strict=True))
