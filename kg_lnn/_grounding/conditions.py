"""Bodies about one end of a fact: its edges of one kind, its types and its number of edges."""

import numpy as np
from scipy import sparse

from .._arrays import Ints
from .adjacency import Adjacency
from .queries import Queries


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
        self.by_node = sparse.csr_array((counts, (nodes, ids)), shape=shape)
        self.by_condition = self.by_node.tocsc()

    def at_start(self, queries: Queries) -> sparse.csr_array:
        """[query, condition]: the counts at each query's start, without its hidden edges."""
        query, column = np.nonzero(queries.hidden >= 0)
        step = queries.hidden[query, column]
        loop = (queries.start == queries.partner)[query]
        query, step = np.concatenate([query, query[loop]]), np.concatenate([step, step[loop] ^ 1])
        # A self-loop may be listed under both of its steps, and is still one edge.
        query, step = np.divmod(np.unique(query * self.first_type + step), self.first_type)
        lost = sparse.csr_array(
            (
                np.ones(2 * len(query)),
                (np.tile(query, 2), np.concatenate([step, np.full_like(step, self.degree)])),
            ),
            shape=(len(queries.start), self.degree + 1),
        )
        return self.by_node[queries.start] - lost
