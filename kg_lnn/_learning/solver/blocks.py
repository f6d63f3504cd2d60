"""Several problems as one with a block-diagonal matrix, on a torch device. Arrays are [row, model].

It gives what losses.py gives on the CPU. Every sum runs in a fixed order within one block, so a run repeats.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, softplus

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.devices import to_device
from .problem import GRADES, Problem

# Of a pair's score over the known answer's, and of a fact's margin, as on the CPU.
_LEADS, _MARGIN = (-60 * math.log(2), 90 * math.log(2)), 40


class Runs:
    """Divides rows into runs of these lengths."""

    def __init__(self, lengths: Sequence[int] | Ints, device: torch.device) -> None:
        self.bounds = np.append(0, np.cumsum(lengths, dtype=np.int64))
        self.start = to_device(self.bounds, device)
        self.of_row = torch.repeat_interleave(self.start.diff(), output_size=int(self.bounds[-1]))

    def sums(self, values: Tensor) -> Tensor:
        return torch.segment_reduce(values, "sum", offsets=self.start, unsafe=True)

    def totals(self, values: Tensor) -> Tensor:
        """[row]: the sum of its run."""
        return self.sums(values)[self.of_row]


class _Block(NamedTuple):
    lengths: Ints  # [row]
    members: Ints
    columns: int


class _Diagonal:
    """A sparse matrix, by rows and by columns. Its entries are 1, unless a product is given their `values`."""

    def __init__(self, blocks: list[_Block], device: torch.device) -> None:
        first = np.cumsum([0, *(block.columns for block in blocks)])
        members = [block.members + shift for block, shift in zip(blocks, first, strict=False)]
        rows = Runs(np.concatenate([block.lengths for block in blocks]), device)
        column = to_device(np.concatenate(members, dtype=np.int64), device)
        by_column, self._order = column.sort(stable=True)
        start = torch.searchsorted(by_column, torch.arange(int(first[-1]) + 1, device=device))
        self._by_row, self._by_column = (column, rows.start), (rows.of_row[self._order], start)

    def times(self, right: Tensor, values: Tensor | None = None) -> Tensor:
        return _bag_sums(*self._by_row, right, values)

    def transposed_times(self, right: Tensor, values: Tensor | None = None) -> Tensor:
        return _bag_sums(*self._by_column, right, None if values is None else values[self._order])


class Blocks:
    """The rankings must come first. A problem with fewer models than another is padded with zeros."""

    def __init__(self, problems: Sequence[Problem], device: torch.device) -> None:
        self._device, self._models = device, max(len(one.left_out) for one in problems)
        labels = [one.labels for one in problems]
        self.parameters = Runs([one.first.shape[1] for one in problems], device)
        self.pairs = Runs([len(one.known) for one in labels], device)
        self._to_columns, self._to_shared, self._to_pairs = (
            _Diagonal(list(blocks), device) for blocks in zip(*map(_factors, problems), strict=True)
        )
        truths = np.concatenate([np.append(one.matrix.truths, 1) for one in problems], dtype=np.float32)
        self._truths = to_device(truths, device)
        known, weight, fold = (
            to_device(np.concatenate(parts, dtype=np.float32)[:, None], device)
            for parts in zip(*((one.known, one.weight, one.fold) for one in labels), strict=True)
        )
        left_out = self.put([one.left_out[:, None] for one in problems])
        self._is_fitted = (left_out[self.pairs.of_row] != fold).float()
        sizes = np.concatenate(
            [np.zeros(0, np.int64), *(np.diff(one.start) for one in labels if one.ranking)]
        )
        self._queries = Runs(sizes[sizes > 0], device)
        self._answer = self._queries.start[self._queries.of_row]
        self._ranked = ranked = int(sizes.sum())
        self._weight, self._known, self._sign = weight, known[:ranked], 1 - 2 * known[ranked:]

    def put(self, arrays: Sequence[Floats | Ints]) -> Tensor:
        """From each problem's [model, row]."""
        padded = [np.pad(one.T, ((0, 0), (0, self._models - len(one)))) for one in arrays]
        return to_device(np.concatenate(padded).astype(np.float32), self._device)

    def scores(self, weights: Tensor) -> Tensor:
        return self._to_pairs.times(self._to_shared.times(self._to_columns.times(weights, self._truths)))

    def losses(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """[pair]: its loss, and the slope of the loss on the folds that are fitted. A query's loss is at its answer."""
        parts = []
        if self._ranked:
            parts.append(self._ranking_losses(scores[: self._ranked]))
        if self._ranked < len(scores):
            parts.append(self._fact_losses(scores[self._ranked :]))
        losses, slopes = (
            parts[0] if len(parts) == 1 else map(torch.cat, zip(*parts or [(scores, scores)], strict=True))
        )
        return losses, slopes * self._is_fitted

    def fitted(self, losses: Tensor) -> Tensor:
        """[problem], in float64, since late steps are judged by the loss's last digits."""
        return self.pairs.sums((losses * self._is_fitted).double())

    def held(self, losses: Tensor) -> Tensor:
        return self.pairs.sums((losses * (1 - self._is_fitted)).double())

    def gradient(self, slopes: Tensor) -> Tensor:
        return self._to_columns.transposed_times(self._by_column(slopes), self._truths)

    def curvature(self, slopes: Tensor) -> Tensor:
        return self._to_columns.transposed_times(self._by_column(0.5 * slopes.abs()), self._truths.square())

    def _by_column(self, values: Tensor) -> Tensor:
        return self._to_shared.transposed_times(self._to_pairs.transposed_times(values))

    def _ranking_losses(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        mass = (scores - scores[self._answer]).clamp(*_LEADS).exp() * self._weight[: self._ranked]
        total = self._queries.totals(mass)
        return torch.xlogy(self._known, total), torch.addcdiv(-self._known, mass, total)

    def _fact_losses(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        margin, weight = (self._sign * scores).clamp(-_MARGIN, _MARGIN), self._weight[self._ranked :]
        return weight * softplus(margin), self._sign * weight * margin.sigmoid()


def _factors(problem: Problem) -> tuple[_Block, _Block, _Block]:
    """Three maps: from parameters to columns, from those to themselves and the shared rows, and from those to pairs.

    The intercept is a further column, which each map puts last and every pair has.
    """
    matrix, parameters = problem.matrix, problem.first.shape[1]
    columns, shared, lengths = len(matrix.term), matrix.shared, np.diff(matrix.start)
    of_shared, of_pairs = np.split(matrix.members[: matrix.start[-1]], [matrix.start[shared]])
    grades = len(GRADES) * matrix.term[:, None] + np.arange(len(GRADES))
    return (
        _Block(np.append(np.full(columns, len(GRADES)), 1), np.append(grades, parameters - 1), parameters),
        _Block(
            np.concatenate([np.ones(columns, np.int64), lengths[:shared], [1]]),
            np.concatenate([np.arange(columns), of_shared, [columns]]),
            columns + 1,
        ),
        _Block(
            lengths[shared:] + 1,
            np.insert(of_pairs, matrix.start[shared:-1] - len(of_shared), columns + shared),
            columns + shared + 1,
        ),
    )


def _bag_sums(members: Tensor, start: Tensor, rows: Tensor, values: Tensor | None) -> Tensor:
    return embedding_bag(
        members, rows, start, mode="sum", per_sample_weights=values, include_last_offset=True
    )
