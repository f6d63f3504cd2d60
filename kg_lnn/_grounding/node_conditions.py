"""All conditions that a single node may meet, as one sparse matrix."""

import weakref

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Bools, Ints, sorted_set, spans
from kg_lnn._graph.adjacency import distinct_steps
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import inverse
from kg_lnn._rules.tree import HEAD, ClassHead, Head
from .condition import Condition, can_name, has_shared_value

_LEAST_HOLDERS = 3
# A domain holds this share of the examples.
_NEARLY_ALL = 0.98


class NodeConditions:
    """`matrix` is [node, condition]: each step, then each type, each step to a constant, and each shared value."""

    def __init__(self, graph: IndexedGraph) -> None:
        # The graph keeps this index, and a cycle would keep both in memory after their use.
        self._graph: IndexedGraph = weakref.proxy(graph)
        adjacency, nodes, shared = graph.adjacency, len(graph.entities), graph.values.shared
        self.first_type, self.first_constant = graph.conditions.first_type, graph.conditions.degree
        usable, sizes = distinct_steps(adjacency), np.diff(adjacency.group_start)
        groups = np.flatnonzero((sizes >= _LEAST_HOLDERS) & usable[inverse(adjacency.group_step)])
        named, ends = np.zeros(nodes, np.bool_), sorted_set(adjacency.group_node[groups])
        named[ends] = [can_name(graph, node) for node in ends.tolist()]
        self._groups = groups[named[adjacency.group_node[groups]]]
        column, edge = spans(adjacency.group_start[self._groups], adjacency.group_start[self._groups + 1])
        self.first_value = self.first_constant + len(self._groups)
        plain = graph.conditions.by_condition[:, : self.first_constant].tocoo()
        is_plain = np.append(usable, [not name.startswith("_:") for name in graph.types]).astype(np.bool_)[
            plain.col
        ]
        rows = np.concatenate([plain.row[is_plain], adjacency.targets[edge], shared.nodes], dtype=np.int32)
        columns = np.concatenate(
            [plain.col[is_plain], self.first_constant + column, self.first_value + shared.groups],
            dtype=np.int32,
        )
        shape = nodes, self.first_value + len(shared.sizes)
        self.matrix = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
        self._sizes = np.bincount(columns, minlength=shape[1])

    def condition(self, column: int, variable: str) -> Condition:
        if column >= self.first_value:
            return has_shared_value(self._graph, variable, column - self.first_value)
        if column >= self.first_constant:
            adjacency, group = self._graph.adjacency, self._groups[column - self.first_constant]
            return Condition(
                variable, int(inverse(adjacency.group_step[group])), int(adjacency.group_node[group])
            )
        return (
            Condition(variable, kind=column - self.first_type)
            if column >= self.first_type
            else Condition(variable, column)
        )

    def edges(self) -> tuple[Ints, Ints]:
        """[condition]: the step that it asks for and the node that it must lead to, each -1 if there is none."""
        (step, node), adjacency = np.full((2, len(self._sizes)), -1, np.int32), self._graph.adjacency
        step[: self.first_type] = np.arange(self.first_type)
        step[self.first_constant : self.first_value] = inverse(adjacency.group_step[self._groups])
        node[self.first_constant : self.first_value] = adjacency.group_node[self._groups]
        return step, node

    def of_target(self, head: Head) -> Bools:
        """[condition]: whether it states the class or the property itself."""
        own, graph = np.zeros(len(self._sizes), np.bool_), self._graph
        if isinstance(head, ClassHead):
            own[self.first_type + graph.type_ids[head.name]] = True
        else:
            own[self.first_value :] = graph.values.shared.properties == graph.values.property_ids[head.name]
        return own

    def domain(self, head: Head, examples: Ints) -> Condition | None:
        """The narrowest type, or else step, that nearly all the examples have. Other nodes are not their kind."""
        held = (self.matrix[examples].sum(axis=0) >= _NEARLY_ALL * len(examples)) & ~self.of_target(head)
        for first, last in ((self.first_type, self.first_constant), (0, self.first_type)):
            if len(columns := first + np.flatnonzero(held[first:last])):
                narrowest = int(columns[self._sizes[columns].argmin()])
                is_narrow = self._sizes[narrowest] < len(self._graph.entities)
                if is_narrow or not first or not held[: self.first_type].any():
                    return self.condition(narrowest, HEAD)
        return None
