"""A sparse matrix of ones, multiplied with several models at once on any torch device."""

import torch
from torch import Tensor

from .simd import gather_rows, scatter_rows


class BinaryMatrix:
    """On a CPU our own kernels do the products. Elsewhere `embedding_bag` does, which is deterministic."""

    def __init__(self, row: Tensor, column: Tensor, rows: int, columns: int) -> None:
        """`row` must be sorted."""
        self._shape = rows, columns
        self._by_row = column.int(), _offsets(row.int(), rows)
        self._on_cpu = row.device.type == "cpu"
        if not self._on_cpu:
            in_order, order = column.int().sort(stable=True)
            self._by_column = row.int()[order], _offsets(in_order, columns)

    def times(self, values: Tensor, *, into: Tensor | None = None) -> Tensor:
        """[columns, models] → [rows, models], added to `into` if that is given."""
        into = values.new_zeros((self._shape[0], values.shape[1])) if into is None else into
        if not self._on_cpu:
            return into.add_(_sums(values, *self._by_row))
        gather_rows(
            values.contiguous().numpy(), into.numpy(), self._by_row[0].numpy(), self._by_row[1].numpy()
        )
        return into

    def transposed_times(self, values: Tensor, *, into: Tensor | None = None) -> Tensor:
        """[rows, models] → [columns, models], added to `into` if that is given."""
        into = values.new_zeros((self._shape[1], values.shape[1])) if into is None else into
        if not self._on_cpu:
            return into.add_(_sums(values, *self._by_column))
        scatter_rows(
            into.numpy(), values.contiguous().numpy(), self._by_row[0].numpy(), self._by_row[1].numpy()
        )
        return into


def _offsets(sorted_keys: Tensor, size: int) -> Tensor:
    keys = torch.arange(size + 1, dtype=torch.int32, device=sorted_keys.device)
    return torch.searchsorted(sorted_keys, keys, out_int32=True)


def _sums(values: Tensor, members: Tensor, start: Tensor) -> Tensor:
    return torch.nn.functional.embedding_bag(members, values, start, mode="sum", include_last_offset=True)
