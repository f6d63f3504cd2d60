"""Where a graph's nodes break a shape."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from kg_lnn._base.arrays import Bools, Floats, Ints, is_among, sorted_set
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import node_text
from kg_lnn._graph.values import NUMBER
from kg_lnn._rules.schema import QUANTITY, Shape

_Name = TypeVar("_Name")
_SUBCLASS = "http://www.w3.org/2000/01/rdf-schema#subClassOf"


def reachable(first: _Name, following: Mapping[_Name, set[_Name]]) -> set[_Name]:
    """With the first itself."""
    reached, last = {first}, {first}
    while last := {one for before in last for one in following.get(before, ())} - reached:
        reached |= last
    return reached


class Shapes:
    """What the shapes of one graph share. Get it by `graph.derived(Shapes)`."""

    def __init__(self, graph: IndexedGraph) -> None:
        self._graph, self._below = graph, dict[str, set[str]]()
        for narrower, broader in self._links(_SUBCLASS).tolist():
            self._below.setdefault(node_text(graph.node(broader)), set()).add(node_text(graph.node(narrower)))

    def subclasses(self, name: str) -> set[str]:
        """With the class itself."""
        return reachable(name, self._below)

    def members(self, name: str, kind: str = "class") -> Ints:
        if kind == "class":
            return sorted_set(np.concatenate(list(map(self._graph.members_of, self.subclasses(name)))))
        return sorted_set((self._links if kind == "relation" else self._graph.values.of)(name)[:, 0])

    def rows(self, shape: Shape) -> Ints:
        """[fact, 2]: a node of the scope, and the id of its value in the table, or of the link's other end."""
        own = (self._graph.values.of if shape.end == "value" else self._links)(shape.predicate)
        own = own[:, :: -1 if shape.end == "head" else 1]
        return own[is_among(own[:, 0], self.members(shape.scope, shape.scope_kind))]

    def broken(self, shape: Shape) -> tuple[int, Ints]:
        """How many nodes or facts could break it, and the rows that do. What a node lacks has the id -1."""
        nodes, others = (rows := self.rows(shape)).T
        if shape.kind == "required":
            return self._lacking(shape, rows)
        if shape.kind == "class":
            return len(rows), rows[~is_among(others, self.members(shape.other))]
        if shape.kind == "single":
            holders, counts = np.unique(nodes, return_counts=True)
            return len(holders), rows[is_among(nodes, holders[counts > 1])]
        if shape.kind == "datatype":
            return len(rows), rows[self.kinds[others] != shape.datatype]
        if shape.kind == "pattern":
            return len(rows), rows[~self.matches(others, shape.pattern)]
        quantities = self.quantities(others, shape.datatype)
        is_out = (quantities < shape.low) | (quantities > shape.high)
        return len(rows), rows[is_out | (np.isnan(quantities) & (shape.datatype == NUMBER))]

    def _lacking(self, shape: Shape, rows: Ints) -> tuple[int, Ints]:
        """A value that was not read, such as a long text, may be at any node."""
        table, members = self._graph.values, self.members(shape.scope, shape.scope_kind)
        if shape.end == "value" and (shape.predicate in table.unread or self._graph.origin.no_values):
            return 0, rows[:0]
        if shape.other:
            rows = rows[is_among(rows[:, 1], self.members(shape.other))]
        lacking = np.setdiff1d(members, rows[:, 0])
        return len(members), np.column_stack([lacking, np.full_like(lacking, -1)])

    def matches(self, values: Ints, pattern: str) -> Bools:
        """Arrow's expressions take linear time, whatever a model file holds."""
        try:
            return np.asarray(
                pc.match_substring_regex(self._graph.values.texts.take(values), pattern).to_numpy(False)
            )
        except pa.ArrowInvalid as error:
            raise KgLnnError(f"the model has a pattern that cannot be used: {error}") from error

    def quantities(self, values: Ints, datatype: str) -> Floats:
        """NaN for a value that is none."""
        if datatype == NUMBER:
            return self._graph.values.numbers[values]
        texts = pc.if_else(self.matches(values, QUANTITY), self._graph.values.texts.take(values), None)
        return np.asarray(
            pc.replace_substring_regex(texts, QUANTITY, r"\1").cast(pa.float64()).to_numpy(False)
        )

    @cached_property
    def kinds(self) -> Any:
        return np.array([value.kind for value in self._graph.values.distinct], object)

    @cached_property
    def valued(self) -> Any:
        """[node, property]: 1 if the node has it."""
        graph, rows = self._graph, self._graph.values.rows
        shape = len(graph.entities), len(graph.values.properties)
        return sparse.csr_array((np.ones(len(rows)), (rows[:, 1], rows[:, 0])), shape=shape).sign()

    def _links(self, name: str) -> Ints:
        graph = self._graph
        return graph.pairs(graph.relation_ids[name]) if name in graph.relation_ids else graph.edges[:0, 1:]
