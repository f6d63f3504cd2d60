"""Kernels for rows of weighted tokens: the overlap of two rows, and the rows that share a row's rarest tokens."""

from typing import Any, NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import kernel


class Rows(NamedTuple):
    start: Ints
    columns: Ints  # sorted in each row

    @classmethod
    def of(cls, matrix: Any) -> "Rows":
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False))


@kernel
def shared_weights(
    first: Rows, second: Rows, weights: Floats, heads: Ints, tails: Ints, shared: Floats
) -> None:
    """[pair]: the weight of the tokens that its head has in `first` and its tail in `second`."""
    for pair in range(len(heads)):
        i, j, total = first.start[heads[pair]], second.start[tails[pair]], 0.0
        last_i, last_j = first.start[heads[pair] + 1], second.start[tails[pair] + 1]
        while i < last_i and j < last_j:
            one, other = first.columns[i], second.columns[j]
            if one == other:
                total += weights[one]
            i += one <= other
            j += other <= one
        shared[pair] = total


@kernel
def shortlist(
    tokens: Rows,
    holders: Rows,
    weights: Floats,
    scales: Floats,
    kinds: tuple[Ints, Ints],
    starts: Ints,
    budget: int,
    scratch: tuple[Floats, Ints],
    found: tuple[Ints, Floats],
) -> None:
    """For each start, the nodes with which it shares most, by its tokens in order until `budget` holders are visited.

    A node's sum is multiplied by its scale. `kinds` has each node's side, of which a pair must not share one above 0,
    and its types as bits, of which one's must include the other's. `found` is [start, place], and begins as zeros.
    """
    (sums, touched), (sides, types), (nodes, best) = scratch, kinds, found
    for query, start in enumerate(starts):
        size, left = 0, budget
        for token in tokens.columns[tokens.start[start] : tokens.start[start + 1]]:
            left -= holders.start[token + 1] - holders.start[token]
            if left < 0:
                break
            for node in holders.columns[holders.start[token] : holders.start[token + 1]]:
                touched[size] = node
                size += sums[node] == 0
                sums[node] += weights[token]
        for node in touched[:size]:
            value, place = sums[node] * scales[node], nodes.shape[1] - 1
            sums[node] = 0
            if value <= best[query, place] or node == start or 0 < sides[node] == sides[start]:
                continue
            both = types[node] | types[start]
            if both != types[node] and both != types[start]:
                continue
            while place and best[query, place - 1] < value:
                nodes[query, place], best[query, place] = nodes[query, place - 1], best[query, place - 1]
                place -= 1
            nodes[query, place], best[query, place] = node, value
