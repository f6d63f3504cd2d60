"""Turns scores into confidences."""

import numpy as np
from scipy.optimize import isotonic_regression

from kg_lnn._base.arrays import Floats
from kg_lnn._rules.model import ConfidenceMap
from .examples import Examples

# Absent pairs imagined at the very top, so that one or two lucky facts never make a confident score.
_PRIOR_ABSENT = 1.5


def confidence_map(examples: Examples, held_out: Floats) -> ConfidenceMap:
    """A first map, from sampled pairs alone."""
    query, column = examples.pairs
    used = ~np.isnan(held_out)
    truth, weight = 1.0 * (column[used] == 0), examples.weight[query, column][used]
    return fit_confidence(held_out[used], truth, weight, imagined_weight=1.0)


def fit_confidence(
    pair_scores: Floats, truth: Floats, weight: Floats, imagined_weight: float | None = None
) -> ConfidenceMap:
    """Fits P(known fact | score) by weighted isotonic regression. All three arrays are [pair].

    The map joins the weighted mean scores of the regression's constant blocks by straight lines. An absent pair
    that is imagined at the top weighs as much as the lightest sampled one, unless `imagined_weight` is given.
    """
    scores, rank = np.unique(pair_scores.astype(np.float64).round(4), return_inverse=True)
    if not len(scores):
        return ConfidenceMap()
    total, known = np.bincount(rank, weight), np.bincount(rank, weight * truth)
    mass = total * scores
    imagined = _PRIOR_ABSENT * (imagined_weight or max(1.0, min(weight[truth == 0], default=1.0)))
    total[-1] += imagined
    mass[-1] += imagined * scores[-1]
    blocks = isotonic_regression(known / total, weights=total)
    first = blocks.blocks[:-1]
    middle = np.add.reduceat(mass, first) / blocks.weights
    if blocks.x[0] == 0:
        middle[0] = scores[blocks.blocks[1] - 1]
    return ConfidenceMap(tuple(middle.round(4).tolist()), tuple(blocks.x[first].round(4).tolist()))
