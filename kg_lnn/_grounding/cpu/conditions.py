"""Counts the conditions that hold at a node when some of its edges are hidden."""

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import kernel
from kg_lnn._graph.conditions import ConditionTable
from kg_lnn._grounding.queries import Queries, hidden_target


def conditions_at_start(table: ConditionTable, queries: Queries) -> sparse.csr_array:
    """[query, condition]: how often each condition holds at each query's start, without its hidden edges."""
    start, ids, counts = listed_conditions(table, queries)
    return sparse.csr_array((counts, ids, start), shape=(len(start) - 1, table.degree + 1))


def listed_conditions(table: ConditionTable, queries: Queries) -> tuple[Ints, Ints, Floats]:
    """The same as plain arrays: where each query's entries begin, their conditions and their counts."""
    by_node, room = table.by_node, table.sizes[queries.start].sum()
    start = np.zeros(len(queries.start) + 1, dtype=np.int32)
    ids, counts = np.empty(room, np.int32), np.empty(room)
    _visible(
        by_node.indptr,
        by_node.indices,
        by_node.data,
        table.first_type,
        table.degree,
        queries,
        start,
        ids,
        counts,
    )
    return start, ids[: start[-1]], counts[: start[-1]]


@kernel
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
        lost, hides = 0, False
        for i in range(queries.hidden.shape[1]):
            hides |= queries.hidden[query, i] >= 0
        for entry in range(node_start[node], node_start[node + 1]):
            condition, count = node_ids[np.uint32(entry)], node_counts[np.uint32(entry)]
            if hides and condition < first_type and hidden_target(queries, query, node, condition) >= 0:
                count -= 1
                lost += 1
            count -= lost * (condition == degree)
            ids[np.uint32(size)], counts[np.uint32(size)] = condition, count
            size += count > 0
        start[query + 1] = size
