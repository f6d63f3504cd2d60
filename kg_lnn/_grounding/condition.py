"""A condition on one node."""

from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.adjacency import neighbours, step_sources
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import node_text
from kg_lnn._graph.steps import inverse, is_backward, relation_of
from kg_lnn._grounding.bodies import constant
from kg_lnn._grounding.comparisons import passing_nodes
from kg_lnn._rules.tree import EQUALS, Atom, Compare, Match


class Condition(NamedTuple):
    """On one variable: it has an edge of `step`, to `node` if that is given; or it has the type `kind`; or its values
    pass `test`; or it is `node`.
    """

    end: str
    step: int = -1
    node: int = -1
    kind: int = -1
    test: Compare | None = None

    def members(self, graph: IndexedGraph) -> Ints:
        if self.test:
            return passing_nodes(graph, self.test)
        if self.kind >= 0:
            return graph.members_of(graph.types[self.kind])
        if self.step < 0:
            return np.array([self.node])
        if self.node < 0:
            return step_sources(graph.adjacency, self.step)
        return neighbours(graph.adjacency, self.node, inverse(self.step))

    def match(self, graph: IndexedGraph, other: str = "_1") -> Match:
        if self.test:
            return Match((self.test,))
        if self.kind >= 0:
            return Match((Atom(graph.types[self.kind], (self.end,)),))
        if self.step < 0:
            return Match((constant(graph, self.end, self.node),))
        atom = step_atom(graph, self.end, self.step, other)
        return Match((atom, constant(graph, other, self.node)) if self.node >= 0 else (atom,))


def step_atom(graph: IndexedGraph, start: str, step: int, end: str) -> Atom:
    return Atom(graph.relations[relation_of(step)], (start, end)[:: -1 if is_backward(step) else 1])


def has_shared_value(graph: IndexedGraph, end: str, group: int) -> Condition:
    table = graph.values
    name, value = table.properties[table.shared.properties[group]], table.distinct[table.shared.values[group]]
    return Condition(end, test=Compare((name,), (end,), EQUALS, value))


def can_name(graph: IndexedGraph, node: int) -> bool:
    """A blank node has another name in the next read."""
    return node < 0 or not node_text(graph.entities[node]).startswith("_:")
