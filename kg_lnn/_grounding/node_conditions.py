"""All conditions that a single node may meet, as one sparse matrix."""

import weakref

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Bools, Ints, sorted_set
from kg_lnn._graph.adjacency import distinct_steps, steps_of_groups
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
        usable, sizes, by_step = (
            distinct_steps(adjacency),
            np.diff(adjacency.group_start),
            np.diff(adjacency.step_start),
        )
        is_kept = (sizes >= _LEAST_HOLDERS) & usable[inverse(np.arange(len(usable)))].repeat(by_step)
        named, ends = np.zeros(nodes, np.bool_), sorted_set(adjacency.group_node[is_kept])
        named[ends] = [can_name(graph, node) for node in ends.tolist()]
        is_kept &= named[adjacency.group_node]
        self._groups = np.flatnonzero(is_kept)
        self.first_value = self.first_constant + len(self._groups)
        is_plain = np.append(usable, [not name.startswith("_:") for name in graph.types]).astype(np.bool_)
        plain_sizes = graph.conditions.sizes[:-1]
        holders = (
            np.append(adjacency.group_node, graph.members)[is_plain.repeat(plain_sizes)],
            adjacency.targets[is_kept.repeat(sizes)],
            shared.nodes[np.argsort(shared.groups, kind="stable")],
        )
        self._sizes = np.concatenate([plain_sizes * is_plain, sizes[is_kept], shared.sizes])
        rows, start = np.concatenate(holders, dtype=np.int32), np.append(0, self._sizes.cumsum())
        parts = np.ones(len(rows), np.float32), rows, start.astype(np.int32)
        self.matrix = sparse.csc_array(parts, shape=(nodes, len(self._sizes))).tocsr()

    def condition(self, column: int, variable: str) -> Condition:
        if column >= self.first_value:
            return has_shared_value(self._graph, variable, column - self.first_value)
        if column >= self.first_constant:
            adjacency, group = self._graph.adjacency, self._groups[column - self.first_constant]
            return Condition(
                variable, int(inverse(steps_of_groups(adjacency, group))), int(adjacency.group_node[group])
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
        step[self.first_constant : self.first_value] = inverse(steps_of_groups(adjacency, self._groups))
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
