"""The CPU kernel that gives the loss and its derivatives in one pass over the pairs. Arrays are [row, lane]."""

import math

import numpy as np

from kg_lnn._base.arrays import Floats
from kg_lnn._base.jit import helper, kernel
from kg_lnn._base.lanes import Lanes, aligned_zeros, exp2, larger, load, log, smaller, spread, store
from .problem import GRADES, Labels, Matrix

_GRADES = len(GRADES)
_LOG2_E = 1 / math.log(2)


class CompiledLoss:
    def __init__(self, matrix: Matrix, labels: Labels) -> None:
        self._matrix, self._labels = matrix, labels
        values, sums = aligned_zeros(2, len(matrix.term) + matrix.shared)
        slopes, scores = (
            aligned_zeros(1, n)[0] for n in (np.diff(labels.start).max(initial=1), len(labels.known))
        )
        self._scratch = values, sums, slopes, scores

    def scores(self) -> Floats:
        """[pair, lane], at the last point."""
        return np.asarray(self._scratch[-1])

    def evaluate(self, point: Floats, curved: bool, totals: Floats, figures: Floats) -> None:
        """Fills `totals` with the gradient or, if `curved`, the curvature.

        `figures` begins with the fold that each lane leaves out, and then gets the loss on the others and on that one.
        """
        _evaluate(self._matrix, self._labels, figures, point, curved, totals, self._scratch)


@kernel
def _evaluate(
    matrix: Matrix,
    labels: Labels,
    figures: Floats,
    point: Floats,
    curved: bool,
    totals: Floats,
    scratch: tuple[Floats, Floats, Floats, Floats],
) -> None:
    (values, sums, slopes, scores), left_out = scratch, load(figures, 0)
    start, members, columns, zero = matrix.start, matrix.members, len(matrix.term), spread(0)
    for column in range(columns):
        value = zero
        for grade in range(_GRADES):
            value += matrix.truths[column, grade] * load(point, _GRADES * matrix.term[column] + grade)
        store(values, column, value)
        store(sums, column, zero)
    for row in range(matrix.shared):
        value = zero
        for entry in range(start[row], start[row + 1]):
            value += load(values, members[np.uint32(entry)])
        store(values, columns + row, value)
        store(sums, columns + row, zero)

    intercept, of_intercept, fitted, rounded_off, held = load(point, len(point) - 1), zero, zero, zero, zero
    for query in range(len(labels.start) - 1):
        first, last = labels.start[query], labels.start[query + 1]
        for pair in range(first, last):
            value = intercept
            for entry in range(start[matrix.shared + pair], start[matrix.shared + pair + 1]):
                value += load(values, members[np.uint32(entry)])
            store(scores, pair, value)
        if labels.ranking:
            own, other = _ranking_loss(labels, first, last, left_out, scores, slopes)
        else:
            own, other = _fact_loss(labels, first, last, left_out, scores, slopes)
        # Kahan's sum, since late steps are judged by the loss's last digits.
        own -= rounded_off
        rounded_off = (fitted + own - fitted) - own
        fitted += own
        held += other
        for pair in range(first, last):
            slope = load(slopes, pair - first)
            slope = 0.5 * abs(slope) if curved else slope
            of_intercept += slope
            for entry in range(start[matrix.shared + pair], start[matrix.shared + pair + 1]):
                member = members[np.uint32(entry)]
                store(sums, member, load(sums, member) + slope)

    for row in range(matrix.shared):
        slope = load(sums, columns + row)
        for entry in range(start[row], start[row + 1]):
            member = members[np.uint32(entry)]
            store(sums, member, load(sums, member) + slope)
    for parameter in range(len(totals)):
        store(totals, parameter, zero)
    for column in range(columns):
        for grade in range(_GRADES):
            parameter, truth = _GRADES * matrix.term[column] + grade, matrix.truths[column, grade]
            added = (truth * truth if curved else truth) * load(sums, column)
            store(totals, parameter, load(totals, parameter) + added)
    store(totals, len(totals) - 1, of_intercept)
    store(figures, 1, fitted)
    store(figures, 2, held)


@helper
def _ranking_loss(
    labels: Labels, first: int, last: int, left_out: Lanes, scores: Floats, slopes: Floats
) -> tuple[Lanes, Lanes]:
    answer, total, is_held = load(scores, first), spread(0), left_out == labels.fold[first]
    for pair in range(first, last):
        lead = larger(-60, smaller(90, (load(scores, pair) - answer) * _LOG2_E))
        mass = labels.weight[pair] * exp2(lead)
        store(slopes, pair - first, mass)
        total += mass
    share = (1 - is_held) / total
    for i in range(last - first):
        store(slopes, i, load(slopes, i) * share)
    store(slopes, 0, load(slopes, 0) - (1 - is_held))
    loss = log(total)
    return loss * (1 - is_held), loss * is_held


@helper
def _fact_loss(
    labels: Labels, first: int, last: int, left_out: Lanes, scores: Floats, slopes: Floats
) -> tuple[Lanes, Lanes]:
    fitted = held = spread(0)
    for pair in range(first, last):
        sign, is_held = -1 if labels.known[pair] else 1, left_out == labels.fold[pair]
        margin = larger(-40, smaller(40, sign * load(scores, pair)))
        small = exp2(abs(margin) * -_LOG2_E)
        # log(1 + small) is 2 atanh(z), whose series is short for z ≤ 1/3.
        z = small / (2 + small)
        series = 1 / 7 + z * z * (1 / 9 + z * z / 11)
        series = 1 + z * z * (1 / 3 + z * z * (1 / 5 + z * z * series))
        loss = labels.weight[pair] * (larger(margin, 0) + 2 * z * series)
        wrong = larger(small, margin > 0) / (1 + small)
        store(slopes, pair - first, sign * labels.weight[pair] * wrong * (1 - is_held))
        fitted += loss * (1 - is_held)
        held += loss * is_held
    return fitted, held
