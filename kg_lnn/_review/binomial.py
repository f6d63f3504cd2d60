"""What a judged random sample shows about the precision of the facts above each confidence.

page/sample.js takes the same steps in the browser.
"""

import numpy as np
from scipy.special import bdtr

from kg_lnn._base.arrays import Bools, Floats, Ints

RISK = 0.05
# A run of tests may start after each of these shares of the sample, with an equal part of the risk.
STARTS = (0, 0.5, 0.75, 1)
# The search for how many more judgements would do lengthens its steps by one after this many.
STRIDE = 50
_MOST_JUDGEMENTS = 5000


def lowest_cutoff(cutoffs: Floats, confidences: Floats, is_right: Bools, precision: float) -> float | None:
    """The lowest of the `cutoffs` above which the facts have `precision`, wrong in at most 5% of samples.

    Cut-offs are tested from the highest down, each by the exact binomial tail of the sampled facts above it. One that
    passes hands its risk on to the next, and one that fails loses it (Wiens's fallback procedure). With a single start,
    one early mistake would end the search, however good the rest of the sample.
    """
    cutoffs = np.unique(cutoffs)[::-1]
    drawn, wrong = _counts_above(cutoffs, confidences, is_right)
    share, given = RISK / len(STARTS), np.zeros(len(cutoffs))
    for start in STARTS:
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


def supported_precision(confidences: Floats, is_right: Bools, below: float) -> float:
    """The highest precision under `below`, in hundredths, that `lowest_cutoff` grants."""
    precisions = (hundredths / 100 for hundredths in range(99, 0, -1) if hundredths / 100 < below)
    return next(
        (one for one in precisions if lowest_cutoff(confidences, confidences, is_right, one) is not None), 0.0
    )


def judged_length(is_judged: Bools) -> int:
    """How many of the drawn facts make up the sample: it ends where the judged ones lead the others by most.

    So a fact that was passed over is in it, and a decision from elsewhere on one that is drawn much later is not.
    """
    return int(np.argmax(np.append(0, np.cumsum(2 * is_judged - 1))))


def more_needed(confidences: Floats, is_right: Bools, precision: float) -> int | None:
    """How many more judgements would pass, if all were right. `confidences` goes on with the facts drawn next."""
    more = 1
    while len(is_right) + more <= len(confidences) and more < _MOST_JUDGEMENTS:
        own, if_right = confidences[: len(is_right) + more], np.append(is_right, np.ones(more, np.bool_))
        if lowest_cutoff(own, own, if_right, precision) is not None:
            return more
        more += 1 + more // STRIDE
    return None


def _counts_above(cutoffs: Floats, confidences: Floats, is_right: Bools) -> tuple[Ints, Ints]:
    """[cut-off]: the sampled facts that reach it, and the wrong ones among them."""
    drawn, wrong = (
        len(own) - np.searchsorted(np.sort(own), cutoffs) for own in (confidences, confidences[~is_right])
    )
    return drawn, wrong
