"""Checks a wide sum's high confidences against the graph, since they decide what is inferred."""

from dataclasses import replace

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._grounding.queries import hiding_nothing, joined
from kg_lnn._inference.wide import PathPredictor
from kg_lnn._learning.calibration import fit_confidence
from kg_lnn._learning.context import Context
from kg_lnn._learning.degrees import LEAST_LIFT, expected_links, other_facts, outside_blocks
from kg_lnn._learning.examples import FALSE_WEIGHT
from kg_lnn._learning.target import Target
from kg_lnn._rules.model import ConfidenceMap, MinedRules
from .wide import Wide

_COUNTED_FROM, _CONFIDENT = 0.3, 0.5
_MOST_COUNTED = 200_000
_LEAST_NATS = 3.0


def backed_rules(context: Context, target: Target, rules: MinedRules, wide: Wide) -> MinedRules:
    """The rules with their confidences fitted again, on all absent pairs that score high in place of a sample.

    Where a sampled pair stands for hundreds, the highest scores may have met none by luck. And no score stays confident
    unless the pairs that reach one are facts more often than their nodes' degrees explain.
    """
    examples, held_out = wide.examples, wide.fitted.held_out
    least = rules.confidence.cutoff(_COUNTED_FROM)
    if rules.no_rule or least == np.inf:
        return rules
    query, column = examples.pairs
    kept = np.where(column == 0, ~np.isnan(held_out), held_out < least)
    query, column = query[kept], column[kept]
    heads, tails, scores, weight = _high_absent_pairs(context, target, rules, least)
    scores = np.append(held_out[kept], scores)
    is_known = np.append(column == 0, np.zeros(len(heads), np.bool_))
    held_share = target.sampled / target.size * target.held_folds / target.folds
    weight = np.append(examples.weight[query, column], weight * held_share)
    curve = fit_confidence(scores, 1.0 * is_known, weight, imagined_weight=1.0)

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


def _high_absent_pairs(
    context: Context, target: Target, rules: MinedRules, least: float
) -> tuple[Ints, Ints, Floats, Floats]:
    """Their heads, tails, scores and weights. If there are very many, those of the first heads stand for all."""
    graph, nodes, share, count = target.graph, len(target.graph.entities), 1.0, 0
    batches: list[tuple[Ints, Ints, Floats]] = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))]
    for batch in PathPredictor(graph, target.name, rules, {}).new_pairs(least, 1):
        context.check_stop()
        batches.append(batch)
        if (count := count + len(batch[0])) > _MOST_COUNTED:
            share = (1 + batch[0].max()) / nodes
            break
    heads, tails, scores = map(np.concatenate, zip(*batches, strict=True))
    is_false = np.isin(
        heads * np.int64(nodes) + tails, context.false_pairs(target.name) @ np.array([nodes, 1])
    )
    return heads.astype(np.int32), tails.astype(np.int32), scores, (1 + FALSE_WEIGHT * is_false) / share


def _beats(chance: float, known: int, total: float) -> bool:
    share = known / (total + 1)
    if share < LEAST_LIFT * chance:
        return False
    return bool(
        known * np.log(share / chance) + (total - known) * np.log((1 - share) / (1 - chance)) > _LEAST_NATS
    )


def _below(curve: ConfidenceMap, most: float) -> ConfidenceMap:
    points = [point for point in zip(curve.scores, curve.confidences, strict=True) if point[1] < most]
    return ConfidenceMap(*zip(*points, strict=True))
