"""Turns scores into confidences."""

import numpy as np
from scipy.optimize import isotonic_regression

from .._arrays import Floats
from .._learned import ConfidenceMap
from .examples import Examples

# Absent pairs imagined at the very top, so that one or two lucky facts never make a confident score.
_DOUBT = 1.5


def confidence_map(examples: Examples, held_out: Floats) -> ConfidenceMap:
    query, column = examples.pairs
    used = ~np.isnan(held_out)
    return fit_confidence(held_out[used], 1.0 * (column[used] == 0), examples.weight[query, column][used])


def fit_confidence(pair_scores: Floats, truth: Floats, weight: Floats) -> ConfidenceMap:
    """Isotonic regression of being a known fact on the score, joined up through each block's middle."""
    scores, rank = np.unique(pair_scores.astype(np.float64).round(4), return_inverse=True)
    if not len(scores):
        return ConfidenceMap()
    total, known = np.bincount(rank, weight), np.bincount(rank, weight * truth)
    mass = total * scores
    total[-1] += _DOUBT
    mass[-1] += _DOUBT * scores[-1]
    blocks = isotonic_regression(known / total, weights=total)
    first = blocks.blocks[:-1]
    middle = np.add.reduceat(mass, first) / blocks.weights
    if blocks.x[0] == 0:
        middle[0] = scores[blocks.blocks[1] - 1]
    return ConfidenceMap(tuple(middle.round(4).tolist()), tuple(blocks.x[first].round(4).tolist()))
