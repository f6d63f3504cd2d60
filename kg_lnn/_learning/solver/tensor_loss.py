"""The loss and its derivatives on a torch device, as compiled_loss.py has them for the CPU. Arrays are [row, lane].

Every sum runs in a fixed order, so a run repeats.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, softplus

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._base.devices import must_fit, sums_in_order, to_device
from .problem import GRADES, Labels, Matrix

# Of a pair's score over the known answer's, and of a fact's margin, as on the CPU.
_LEADS, _MARGIN = (-60 * math.log(2), 90 * math.log(2)), 40


class TensorLoss:
    def __init__(self, matrix: Matrix, labels: Labels, parameters: int, device: str) -> None:
        self._device, self._is_ranking = torch.device(device), labels.ranking
        columns, shared, lengths = len(matrix.term), matrix.shared, np.diff(matrix.start)
        of_shared, of_pairs = np.split(matrix.members[: matrix.start[-1]], [matrix.start[shared]])
        grades = len(GRADES) * matrix.term[:, None] + np.arange(len(GRADES))
        with must_fit("the fit of one relation"):
            self._to_columns = _Sparse(
                np.full(columns, len(GRADES)), grades.ravel(), parameters, self._device
            )
            self._to_shared = _Sparse(lengths[:shared], of_shared, columns, self._device)
            self._to_pairs = _Sparse(lengths[shared:], of_pairs, columns + shared, self._device)
            self._truths, self._lengths = (
                self._put(matrix.truths.ravel()),
                to_device(np.diff(labels.start), self._device),
            )
            self._known, self._weight, self._fold = (self._put(one[:, None]) for one in labels[2:])
            self._query = torch.repeat_interleave(self._lengths, output_size=len(labels.known))
            self._answer = to_device(labels.start, self._device)[self._query]

    def scores(self) -> Floats:
        return np.asarray(self._scores.cpu().numpy())

    def evaluate(self, point: Floats, curved: bool, totals: Floats, figures: Floats) -> None:
        with must_fit("the fit of one relation"):
            weights, is_fitted = self._put(point), (self._put(figures[0]) != self._fold).float()
            values = self._to_columns.times(weights, self._truths)
            self._scores = weights[-1] + self._to_pairs.times(
                torch.cat([values, self._to_shared.times(values)])
            )
            losses, slopes = (self._ranking_losses if self._is_ranking else self._fact_losses)(self._scores)
            slopes = is_fitted * (0.5 * slopes.abs() if curved else slopes)
            direct = self._to_pairs.transposed_times(slopes)
            by_column = direct[: len(values)] + self._to_shared.transposed_times(direct[len(values) :])
            found = self._to_columns.transposed_times(by_column, self._truths ** (1 + curved))
            # Late steps are judged by the loss's last digits.
            sums = torch.stack([slopes, losses * is_fitted, losses * (1 - is_fitted)]).double().sum(1).float()
            totals[:], figures[1:3] = np.split(torch.cat([found[:-1], sums]).cpu().numpy(), [-2])

    def _ranking_losses(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """[pair]: its loss and the slope of the loss. A query's loss is at its answer."""
        mass = (scores - scores[self._answer]).clamp(*_LEADS).exp() * self._weight
        total = sums_in_order(mass, self._lengths)[self._query]
        return torch.xlogy(self._known, total), mass / total - self._known

    def _fact_losses(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        sign = 1 - 2 * self._known
        margin = (sign * scores).clamp(-_MARGIN, _MARGIN)
        return self._weight * softplus(margin), sign * self._weight * margin.sigmoid()

    def _put(self, array: Floats | Ints | Bools) -> Tensor:
        return to_device(array.astype(np.float32), self._device)


class _Sparse:
    """A matrix whose rows have `lengths` entries, in the columns `members`. They are 1, unless `values` are given."""

    def __init__(self, lengths: Ints, members: Ints, columns: int, device: torch.device) -> None:
        start, column = (
            to_device(one.astype(np.int64), device) for one in (np.append(0, lengths.cumsum()), members)
        )
        by_column, self._order = column.sort(stable=True)
        row = torch.repeat_interleave(start.diff(), output_size=len(column))
        self._by_row = column, start
        self._by_column = (
            row[self._order],
            torch.searchsorted(by_column, torch.arange(columns + 1, device=device)),
        )

    def times(self, right: Tensor, values: Tensor | None = None) -> Tensor:
        return _bag_sums(*self._by_row, right, values)

    def transposed_times(self, right: Tensor, values: Tensor | None = None) -> Tensor:
        return _bag_sums(*self._by_column, right, None if values is None else values[self._order])


def _bag_sums(members: Tensor, start: Tensor, rows: Tensor, values: Tensor | None) -> Tensor:
    return embedding_bag(
        members, rows, start, mode="sum", per_sample_weights=values, include_last_offset=True
    )
