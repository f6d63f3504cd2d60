"""The bounds beyond which a number is too far from all the others to be one of them."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._rules.schema import LARGEST_BOUND

# In an exponential tail, the gap before the next value is this many times its scale about once in 400.
_SCALES = 6
_FEWEST_COMPARED, _MOST_COMPARED = 10, 50
# So many negative numbers among positive ones, or marks past a scale's end, are slips, however near they are.
_STRAYS, _HIGHEST_MARK = 2, 10


def bounds_of(numbers: Floats, most_outside: int) -> tuple[float, float] | None:
    """Up to `most_outside` of the finite numbers may lie beyond each bound."""
    distinct, counts = np.unique(numbers, return_counts=True)
    if len(numbers) - counts.max(initial=0) <= most_outside:
        return None
    low, lowest = (-one for one in _upper_bound(-distinct, counts, most_outside))
    high, highest = _upper_bound(distinct[::-1], counts[::-1], most_outside)
    if not lowest < highest:
        return None
    is_negative = (lowest <= distinct) & (distinct < 0)
    if is_negative.sum() <= _STRAYS and counts[distinct < 0].sum() <= most_outside:
        low = max(low, 0)
    mark = distinct[counts > len(numbers) / _HIGHEST_MARK].max(initial=-np.inf)
    if 0 < mark <= _HIGHEST_MARK and counts[distinct > mark].sum() <= _STRAYS and not (distinct % 1).any():
        high = mark  # A scale of marks ends at one that many have.
    elif len(distinct) == len(numbers) and not (distinct % 1).any():  # Serial numbers keep growing.
        high = max(high, 2 * highest - lowest)
    if not (max(high, -low) < LARGEST_BOUND / 2 and highest - lowest > 1 / LARGEST_BOUND):
        return None
    # Round bounds read better, and tell no node's value.
    digits = 1 - math.floor(math.log10(highest - lowest))
    return (
        round(math.floor(low * 10.0**digits) / 10.0**digits, digits) + 0.0,
        round(math.ceil(high * 10.0**digits) / 10.0**digits, digits) + 0.0,
    )


def _upper_bound(falling: Floats, counts: Ints, most_outside: int) -> tuple[float, float]:
    """The bound and the last value within it. As many values are left outside as a gap sets apart from the rest.

    Each candidate for that last value gets a tail from the ones below it: exponential or Pareto, whichever is likelier.
    """
    # Those at the far end may be outside too, and tell nothing of this tail.
    falling = falling[: max(2, np.sum(np.cumsum(counts[::-1]) > most_outside))]
    candidates = min(int(np.sum(np.cumsum(counts) <= most_outside)) + 1, len(falling) - 1)
    width = min(int(np.clip(most_outside, _FEWEST_COMPARED, _MOST_COMPARED)), len(falling) - candidates)
    tails = sliding_window_view(falling[: candidates + width], width + 1)
    top, base = tails[:, 0], tails[:, -1:]
    with np.errstate(all="ignore"):
        scale, power = (tails[:, :-1] - base).mean(axis=1), np.log(tails[:, :-1] / base).mean(axis=1)
        is_pareto = (
            (width >= _FEWEST_COMPARED)
            & (base[:, 0] > 0)
            & (np.log(power * base[:, 0]) + power < np.log(scale))
        )
        bounds = np.where(is_pareto, top * np.exp(_SCALES * power), top + _SCALES * scale)
    last = np.flatnonzero(np.append(True, top[:-1] > bounds[1:]))[-1]
    return float(bounds[last]), float(top[last])
