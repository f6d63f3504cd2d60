"""Counts the conditions that hold at a node when some of its edges are hidden."""

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import kernel
from kg_lnn._graph.adjacency import Adjacency, edge_range
from kg_lnn._graph.conditions import ConditionTable
from kg_lnn._grounding.queries import Queries, hidden_target


def conditions_at_start(table: ConditionTable, queries: Queries) -> sparse.csr_array:
    """[query, condition]: how often each condition holds at each query's start, without its hidden edges."""
    start, ids, counts = listed_conditions(table, queries)
    return sparse.csr_array((counts, ids, start), shape=(len(start) - 1, table.degree + 1))


def listed_conditions(table: ConditionTable, queries: Queries) -> tuple[Ints, Ints, Floats]:
    """The same as plain arrays: where each query's entries begin, their conditions and their counts."""
    nodes, types, by_step = queries.start, table.types, table.adjacency.node_start
    room = len(nodes) + sum(int((own[nodes + 1] - own[nodes]).sum()) for own in (by_step, types.indptr))
    start = np.zeros(len(nodes) + 1, dtype=np.int32)
    ids, counts = np.empty(room, np.int32), np.empty(room)
    _visible(table.adjacency, types.indptr, types.indices, table.degree, queries, start, ids, counts)
    return start, ids[: start[-1]], counts[: start[-1]]


@kernel
def _visible(
    adjacency: Adjacency,
    type_start: Ints,
    types: Ints,
    degree: int,
    queries: Queries,
    start: Ints,
    ids: Ints,
    counts: Floats,
) -> None:
    size = 0
    for query, node in enumerate(queries.start):
        edges = 0
        for entry in range(adjacency.node_start[node], adjacency.node_start[node + 1]):
            step = adjacency.node_steps[entry]
            low, high = edge_range(adjacency, node, step)
            count = high - low - (hidden_target(queries, query, node, step) >= 0)
            ids[size], counts[size] = step, count
            size += count > 0
            edges += count
        for entry in range(type_start[node], type_start[node + 1]):
            ids[size], counts[size] = len(adjacency.directory) + types[entry], 1
            size += 1
        ids[size], counts[size] = degree, edges
        size += edges > 0
        start[query + 1] = size
