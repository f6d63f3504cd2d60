"""Finds what a relation's ranking scores mean as log-odds, from how the pairs at some hidden facts' starts score."""

from collections.abc import Sequence

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import kernel
from kg_lnn._rules.model import Odds

_BIN = 0.25
_SCORES = np.arange(-30, 50, _BIN)
# A ranking that only fitted noise gets the least, which still keeps its order.
_SLOPES = np.arange(0.1, 1.25, 0.1)


def tally(row: Floats, answer: int, known: Ints) -> Floats:
    """[known or absent, bin]: one query's scores. Its absent pairs are shared among its start's `known` answers."""
    every, hidden, held = counts = np.zeros((3, len(_SCORES)))
    for own, scores in zip(counts, (row, row[[answer]], row[known]), strict=True):
        _count_bins(scores, own)
    return np.array([hidden, (every - held) / len(known)])


@kernel
def _count_bins(scores: Floats, counts: Floats) -> None:
    for score in scores:
        counts[np.uint32((min(max(score, _SCORES[0]), _SCORES[-1]) - _SCORES[0]) / _BIN + 0.5)] += 1


def fit_odds(tallies: Sequence[Sequence[Floats]]) -> Odds | None:
    """Logistic regression on each ranking's tallies, with one slope for all. None if a ranking has no tally."""
    if not all(tallies):
        return None
    offsets, likelihood = [], np.zeros(len(_SLOPES))
    for known, absent in (np.sum(own, axis=0) for own in tallies):
        # Half an absent pair among the known ones keeps the odds finite.
        total = absent + known * (1 + 0.5 / known.sum())
        scores, known, total = np.outer(_SLOPES, _SCORES[total > 0]), known[total > 0], total[total > 0]
        offset = np.zeros((len(_SLOPES), 1))
        for halving in range(14):  # Bisects for the offset that expects as many facts as there are.
            offset -= (
                64
                / 2**halving
                * np.sign(np.exp(-np.logaddexp(0, -scores - offset)) @ total - known.sum())[:, None]
            )
        likelihood += (scores + offset) @ known - np.logaddexp(0, scores + offset) @ total
        offsets.append(offset[:, 0])
    best = likelihood.argmax()
    return Odds(round(float(np.mean(offsets, axis=0)[best]), 2), round(float(_SLOPES[best]), 2))
