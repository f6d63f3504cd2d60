"""What a judged random sample shows about the precision of the facts above each confidence."""

import numpy as np
from scipy.special import bdtr, betaincinv

from kg_lnn._base.arrays import Bools, Floats, Ints

RISK = 0.05
# A run of tests may start after each of these shares of the sample, with an equal part of the risk.
_STARTS = (0, 0.5, 0.75, 1)
_MOST_JUDGEMENTS = 100_000


def lowest_cutoff(cutoffs: Floats, confidences: Floats, is_right: Bools, precision: float) -> float | None:
    """The lowest of the `cutoffs` above which the facts have `precision`, wrong in at most 5% of samples.

    Cut-offs are tested from the highest down, each by the exact binomial tail of the sampled facts above it. One that
    passes hands its risk on to the next, and one that fails loses it (Wiens's fallback procedure). With a single start,
    one early mistake would end the search, however good the rest of the sample.
    """
    cutoffs = np.unique(cutoffs)[::-1]
    drawn, wrong = _counts_above(cutoffs, confidences, is_right)
    share, given = RISK / len(_STARTS), np.zeros(len(cutoffs))
    for start in _STARTS:
        can_pass = (drawn >= start * len(confidences)) & (precision**drawn <= share)
        given[can_pass.argmax() if can_pass.any() else -1] += share
    lowest, risk = None, 0.0
    for cutoff, added, tail in zip(cutoffs.tolist(), given, bdtr(wrong, drawn, 1 - precision), strict=True):
        risk += added
        if risk and tail <= risk:
            lowest = cutoff
        else:
            risk = 0.0
    return lowest


def supported_precision(cutoffs: Floats, confidences: Floats, is_right: Bools) -> float:
    """The highest precision, in hundredths, that `lowest_cutoff` grants."""
    granted = (
        hundredths / 100
        for hundredths in range(99, 0, -1)
        if lowest_cutoff(cutoffs, confidences, is_right, hundredths / 100) is not None
    )
    return next(granted, 0.0)


def lower_bound(right: int, drawn: int) -> float:
    """Clopper and Pearson's, one-sided."""
    return float(betaincinv(right, drawn - right + 1, RISK)) if right else 0.0


def size_needed(confidences: Floats, is_right: Bools, precision: float) -> int | None:
    """The size of a sample that would pass if its facts were right as often as these, or None if none would."""
    drawn, wrong = _counts_above(np.unique(confidences), confidences, is_right)
    size = len(confidences)
    while size < _MOST_JUDGEMENTS:
        size += max(1, size // 20)
        larger, more_wrong = (counts * size / len(confidences) for counts in (drawn, wrong))
        tails = bdtr(np.minimum(np.ceil(more_wrong), larger.astype(int)), larger.astype(int), 1 - precision)
        if tails[0] <= RISK * (not wrong[0]) or tails.min() <= RISK / len(_STARTS):
            return size
    return None


def _counts_above(cutoffs: Floats, confidences: Floats, is_right: Bools) -> tuple[Ints, Ints]:
    """[cut-off]: the sampled facts that reach it, and the wrong ones among them."""
    drawn, wrong = (
        len(own) - np.searchsorted(np.sort(own), cutoffs) for own in (confidences, confidences[~is_right])
    )
    return drawn, wrong
