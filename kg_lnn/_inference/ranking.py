"""Filtered ranks of test facts."""

from collections.abc import Callable

import numpy as np

from kg_lnn._base.arrays import Floats, Ints

_SCORES_AT_ONCE, _SCORES_AT_ONCE_ON_GPU = 500_000, 8_000_000


def filtered_ranks(
    rankings: Callable[[Ints], Floats],
    nodes: int,
    asked: Ints,
    known: Ints,
    *,
    self_loops: bool,
    on_gpu: bool = False,
) -> Floats:
    """[asked]: the rank of each (start, answer) row among all nodes, leaving out the other `known` answers.

    `rankings` maps starts to [start, node] scores. `known` includes `asked`.
    """
    ranks = np.empty(len(asked))
    starts, start_of = np.unique(asked[:, 0], return_inverse=True)
    known = known[np.isin(known[:, 0], starts)]
    answers, filtered = (
        _by_start(start_of, len(starts)),
        _by_start(np.searchsorted(starts, known[:, 0]), len(starts)),
    )
    batch = max(1, (_SCORES_AT_ONCE_ON_GPU if on_gpu else _SCORES_AT_ONCE) // nodes)
    for first in range(0, len(starts), batch):
        for i, row in enumerate(rankings(starts[first : first + batch]), first):
            if not self_loops:
                row[starts[i]] = -np.inf
            own = row[asked[answers[i], 1]]
            row[known[filtered[i], 1]] = np.nan
            for query, score in zip(answers[i], own, strict=True):
                ranks[query] = rank_among(row, score)
    return ranks


def rank_among(others: Floats, score: float) -> float:
    """A tie takes the mean of its best and worst rank. A NaN is no competitor."""
    return float(1 + np.count_nonzero(others > score) + np.count_nonzero(others == score) / 2)


def _by_start(start: Ints, count: int) -> list[Ints]:
    return np.split(np.argsort(start, kind="stable"), np.cumsum(np.bincount(start, minlength=count))[:-1])


def batches(queries: int, nodes: int) -> list[slice]:
    """Parts of the queries whose scores for all nodes fit in the cache, or nearly."""
    size = max(1, _SCORES_AT_ONCE // nodes)
    return [slice(first, first + size) for first in range(0, queries, size)]
