"""Counts the conditions at each node: its edges of each step, its types and its degree."""

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Ints
from .adjacency import Adjacency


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
        self.sizes = np.diff(self.by_node.indptr)
        self.by_condition = self.by_node.tocsc()

    def steps_at(self, node: int) -> list[int]:
        return [one for one in self._at(node) if one < self.first_type]

    def types_at(self, node: int) -> list[int]:
        return [one - self.first_type for one in self._at(node) if self.first_type <= one < self.degree]

    def _at(self, node: int) -> list[int]:
        return list(self.by_node.indices[slice(*self.by_node.indptr[node : node + 2])].tolist())
