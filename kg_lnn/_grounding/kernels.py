"""Counts walks on the graph's device. With `Matcher` and the solver's loss, this is all that differs by device."""

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.indexed import IndexedGraph
from .cpu import counting
from .cpu.counting import WalkCounts
from .queries import Queries
from .trie import Trie


def count_walks(
    graph: IndexedGraph, trie: Trie, queries: Queries, ends: Ints, threads: int = 1
) -> WalkCounts:
    """Counts each path's walks from `queries.start[q]` to each of `ends[q]`.

    `ends` has the shape [queries, width], and -1 pads its rows.
    """
    if graph.device == "cpu":
        return counting.count_walks(graph.adjacency, trie, queries, ends, threads)
    from .tensor.edges import edges_of
    from .tensor.walks import walks_between

    pair, path, walks = (one.cpu().numpy() for one in walks_between(edges_of(graph), trie, queries, ends))
    return WalkCounts(pair.astype(np.int32), path.astype(np.int32), walks[:, 0], walks[:, -1] * trie.damped)
