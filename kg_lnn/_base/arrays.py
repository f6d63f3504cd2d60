"""Array types and the few array idioms that several modules share."""

from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Complexes: TypeAlias = NDArray[np.complex128]
Bools: TypeAlias = NDArray[np.bool_]


def offsets(sorted_keys: Ints, size: int) -> Ints:
    """Where each of the keys 0..size-1 begins, followed by the end of the last."""
    return np.searchsorted(sorted_keys, np.arange(size + 1, dtype=sorted_keys.dtype)).astype(np.int64)


def sorted_set(values: Ints) -> Ints:
    """As `np.unique`, whose hash table is several times slower than a sort."""
    values = np.sort(values)
    return values[first_of_runs(values)]


def is_among(values: Ints, known: Ints) -> Bools:
    """As `np.isin`, for `known` that are sorted."""
    among: Bools = np.searchsorted(known, values, "right") > np.searchsorted(known, values)
    return among


def are_listed(heads: Ints, tails: Ints, pairs: Ints) -> Bools:
    """[pair]: whether it is one of these rows of (head, tail)."""
    return np.isin(heads.astype(np.int64) << 32 | tails, pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1])


def unique_rows(rows: Ints) -> Ints:
    """The distinct rows, sorted by the first column, then the second, and so on."""
    rows = rows[np.lexsort(rows.T[::-1])]
    return rows[first_of_runs(*rows.T)]


def first_of_runs(*columns: NDArray[Any]) -> Bools:
    """Marks each position at which any of the columns differs from the position before."""
    first = np.zeros(len(columns[0]), dtype=np.bool_)
    first[:1] = True
    for column in columns:
        first[1:] |= column[1:] != column[:-1]
    return first


def stretches(start: Ints, size: int) -> list[tuple[int, int]]:
    """Cuts the rows that begin at `start` into ranges of about `size` entries. The last of `start` is the end."""
    cuts = sorted_set(np.searchsorted(start, np.arange(size, start[-1], size, dtype=start.dtype)))
    return list(pairwise([0, *cuts.tolist(), len(start) - 1]))


def spans(first: Ints, last: Ints) -> tuple[Ints, Ints]:
    """Lists the ranges `first[i] : last[i]` end to end, as the range i and the value."""
    lengths = last - first
    owner = np.repeat(np.arange(len(first)), lengths)
    return owner, np.arange(len(owner)) + (first - np.cumsum(lengths) + lengths)[owner]
