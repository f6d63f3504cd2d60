"""Bodies about one end of a fact: its edges of one kind, its types and its number of edges."""

import numpy as np
from scipy import sparse

from .._arrays import Floats, Ints
from .adjacency import Adjacency
from .jit import inner
from .queries import Queries, hidden_target


class ConditionTable:
    """How often each condition holds at each node.

    A condition's id is a step, or `first_type` plus a type, or `degree` for all of a node's edges.
    """

    def __init__(self, adjacency: Adjacency, typed: Ints, type_count: int) -> None:
        self.first_type = len(adjacency.directory)
        self.degree = self.first_type + type_count
        linked = np.flatnonzero(adjacency.degree)
        nodes = np.concatenate([adjacency.group_node, typed[:, 1], linked])
        ids = np.concatenate(
            [adjacency.group_step, self.first_type + typed[:, 0], np.full_like(linked, self.degree)]
        )
        counts = np.concatenate(
            [np.diff(adjacency.group_start), np.ones(len(typed)), adjacency.degree[linked]]
        )
        shape = (len(adjacency.degree), self.degree + 1)
        self.by_node = sparse.csr_array((counts, (nodes.astype(np.int32), ids.astype(np.int32))), shape=shape)
        self.by_node.sort_indices()
        self._sizes = np.diff(self.by_node.indptr)
        self.by_condition = self.by_node.tocsc()

    def at_start(self, queries: Queries) -> sparse.csr_array:
        """[query, condition]: the counts at each query's start, without its hidden edges."""
        table, sizes = self.by_node, self._sizes[queries.start]
        start = np.zeros(len(sizes) + 1, dtype=np.int32)
        ids, counts = np.empty(sizes.sum(), np.int32), np.empty(sizes.sum())
        _visible(
            table.indptr, table.indices, table.data, self.first_type, self.degree, queries, start, ids, counts
        )
        return sparse.csr_array(
            (counts[: start[-1]], ids[: start[-1]], start), shape=(len(sizes), self.degree + 1)
        )


@inner
def _visible(
    node_start: Ints,
    node_ids: Ints,
    node_counts: Floats,
    first_type: int,
    degree: int,
    queries: Queries,
    start: Ints,
    ids: Ints,
    counts: Floats,
) -> None:
    """A node's conditions are sorted, so its steps come before the count of all its edges."""
    size = 0
    for query, node in enumerate(queries.start):
        lost = 0
        for entry in range(node_start[node], node_start[node + 1]):
            ids[size], counts[size] = node_ids[entry], node_counts[entry]
            if ids[size] < first_type and hidden_target(queries, query, node, ids[size]) >= 0:
                counts[size] -= 1
                lost += 1
            if ids[size] == degree:
                counts[size] -= lost
            size += counts[size] > 0
        start[query + 1] = size
