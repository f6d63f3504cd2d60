"""Turns scores for facts into confidences: the share of known facts among the pairs that score alike."""

from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from kg_lnn._base.arrays import Floats, Ints, first_of_runs
from kg_lnn._graph.indexed import LEAST_TRUTH, IndexedGraph
from kg_lnn._inference.predictor import Predictor
from kg_lnn._rules.formulas import crisp
from kg_lnn._rules.model import TIE, ConfidenceMap, Rules
from kg_lnn._rules.tree import Branch, Grade, Pred

_MOST_COUNTED = 200_000


def calibrate(scores: Floats, known: Floats, absent: Floats, pseudo_count: float = 1.0) -> ConfidenceMap:
    """Fits P(known fact | score) by isotonic regression, from the weight of known and absent pairs at each score.

    The highest score gets `pseudo_count` more absent pairs, so that a few lucky facts never make it certain.
    """
    distinct, rank = np.unique(scores.astype(np.float64).round(4), return_inverse=True)
    if not len(distinct):
        return ConfidenceMap()
    total = np.bincount(rank, known + absent) + pseudo_count * (distinct == distinct[-1])
    shares = isotonic_regression(np.bincount(rank, known) / total, weights=total).x.round(2).clip(max=0.99)
    first = first_of_runs(shares)
    return steps_through(distinct[first].tolist(), shares[first].tolist())


def steps_through(scores: list[float], shares: list[float]) -> ConfidenceMap:
    """A map that rises from 0 just below each score, since a database may add the weights up in another order."""
    points = [(min(0.0, scores[0] - 1e-4), 0.0)]
    for score, share in zip(scores, shares, strict=True):
        points += [(round(score - 4e-5, 5), points[-1][1]), (round(score - 2e-5, 5), share)]
    return ConfidenceMap(*zip(*points, strict=True))


def recalibrated(graph: IndexedGraph, target: str, rules: Rules) -> Rules:
    """A relation's rules whose weights have moved, with confidences and branches' figures from this graph."""
    relation, bodies = graph.relation_ids[target], dict(rules.bodies)
    known = graph.pairs(relation)

    def counted(own: Rules, least: float) -> tuple[Floats, Ints, Floats, float]:
        """The scores of known facts, and the heads, scores and weight of absent pairs, from `least` on."""
        scores = Predictor(graph, target, own, {}).scores(*known.T)
        heads, _, absent, weight = absent_pairs_from(graph, target, own, least)
        return scores[scores >= least], heads, absent, weight

    for branch in rules.weights(Branch):
        plain = replace(branch, formula=crisp(branch.formula), is_whole=False)
        held, heads, _, weight = counted(
            replace(rules, outputs={"fact": Pred(1.0, (1.0,), (Grade(plain),))}), LEAST_TRUTH
        )
        absent, with_fact = round(weight * len(heads)), round(weight * np.isin(heads, known[:, 0]).sum())
        bodies[branch] = replace(
            bodies[branch], support=len(held), absent=absent, absent_pca=with_fact, estimated=weight > 1
        )
    held, _, absent_scores, weight = counted(rules, rules.outputs["fact"].intercept + TIE)
    is_known = np.arange(len(held) + len(absent_scores)) < len(held)
    confidence = calibrate(np.append(held, absent_scores), 1.0 * is_known, weight * ~is_known)
    no_rule = rules.no_rule or (None if rules.infers else "training left its rules no weight")
    return replace(
        rules, facts=len(known), bodies=bodies, confidence=confidence, quality=None, no_rule=no_rule
    )


def absent_pairs_from(
    graph: IndexedGraph, target: str, rules: Rules, least: float
) -> tuple[Ints, Ints, Floats, float]:
    """The heads, tails and scores of the absent pairs that score at least `least`, and how many each stands for.

    If there are very many, those of the first heads stand for all.
    """
    weight, count = 1.0, 0
    batches: list[tuple[Ints, Ints, Floats]] = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))]
    for batch in Predictor(graph, target, rules, {}).new_pairs(least, 1):
        batches.append(batch)
        if (count := count + len(batch[0])) > _MOST_COUNTED:
            weight = len(graph.entities) / (1 + batch[0].max())
            break
    heads, tails, scores = map(np.concatenate, zip(*batches, strict=True))
    return heads.astype(np.int32), tails.astype(np.int32), scores, weight
