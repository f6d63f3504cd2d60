"""The conditions at each node: its edges of each step, its types and its degree."""

from functools import cached_property

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Floats, Ints, offsets
from kg_lnn._base.jit import kernel
from .adjacency import Adjacency, step_fans, step_sources


class ConditionTable:
    """How often each condition holds at each node. It reads the edges from the adjacency, and holds no copy of them.

    A condition's id is a step, or `first_type` plus a type, or `degree` for all of a node's edges.
    """

    def __init__(self, adjacency: Adjacency, typed: Ints, type_count: int) -> None:
        self.adjacency, self.first_type = adjacency, len(adjacency.directory)
        self.degree = self.first_type + type_count
        self._members, self._type_start = typed[:, 1], offsets(typed[:, 0], type_count)
        kinds, members = typed.T.astype(np.int32)
        # [node, type]
        self.types = sparse.csr_array(
            (np.ones(len(typed)), (members, kinds)), shape=(len(adjacency.degree), type_count)
        )
        # [condition]: how many nodes meet it
        self.sizes = np.concatenate(
            [np.diff(adjacency.step_start), np.diff(self._type_start), [np.count_nonzero(adjacency.degree)]]
        )

    @cached_property
    def steps(self) -> sparse.csr_array:
        """[node, step]: 1 if the node has it."""
        steps, start = self.adjacency.node_steps, self.adjacency.node_start
        return sparse.csr_array((np.ones(len(steps)), steps, start), shape=(len(start) - 1, self.first_type))

    def holders(self, condition: int) -> tuple[Ints, Ints]:
        """The nodes that meet it, and how often each does."""
        if condition < self.first_type:
            return step_sources(self.adjacency, condition), step_fans(self.adjacency, condition)
        if condition == self.degree:
            linked = np.flatnonzero(self.adjacency.degree)
            return linked, self.adjacency.degree[linked]
        members = self._members[slice(*self._type_start[condition - self.first_type :][:2])]
        return members, np.ones_like(members)

    def totals(self, nodes: Ints, weights: Ints | None = None) -> Floats:
        """[condition]: how many of these nodes meet it, or the sum of their weights."""
        totals, own = np.zeros(self.degree + 1), np.ones(len(nodes)) if weights is None else 1.0 * weights
        nodes, adjacency = nodes.astype(np.int32), self.adjacency
        _add_rows(adjacency.node_start, adjacency.node_steps, nodes, own, totals)
        _add_rows(self.types.indptr, self.types.indices, nodes, own, totals[self.first_type :])
        totals[-1] = own[adjacency.degree[nodes] > 0].sum()
        return totals

    def type_totals(self, nodes: Ints) -> Floats:
        """[type]: how many of these nodes have it."""
        return np.asarray(self.types[nodes].sum(axis=0))

    def steps_at(self, node: int) -> list[int]:
        return list(self.adjacency.node_steps[slice(*self.adjacency.node_start[node : node + 2])].tolist())

    def types_at(self, node: int) -> list[int]:
        return list(self.types.indices[slice(*self.types.indptr[node : node + 2])].tolist())


@kernel
def _add_rows(start: Ints, columns: Ints, rows: Ints, weights: Floats, totals: Floats) -> None:
    for i in range(len(rows)):
        for entry in range(start[rows[i]], start[rows[i] + 1]):
            totals[columns[entry]] += weights[i]
