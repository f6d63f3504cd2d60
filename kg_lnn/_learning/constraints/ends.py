"""Constraints on the nodes at one end of a relation: that each has one fact, and which classes they have."""

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.adjacency import step_fans, step_sources
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import is_backward, relation_of
from kg_lnn._grounding.cpu.conditions import listed_conditions
from kg_lnn._grounding.queries import hiding_nothing
from kg_lnn._rules.model import LEARNED, Evidence
from kg_lnn._rules.tree import DOMAIN, ONE_HEAD, ONE_TAIL, RANGE, Constraint
from .chance import TOLERANCE, is_obeyed

_NEARLY_ALL = 0.9
_MOST_CLASSES, _LEAST_MEMBERS = 4, 3


def one_valued(graph: IndexedGraph, step: int) -> dict[Constraint, Evidence]:
    """By chance, the facts would fall at random on the smallest kind of node that nearly all their ends are of."""
    nodes, fans = step_sources(graph.adjacency, step), step_fans(graph.adjacency, step)
    violations = int(np.sum(fans > 1))
    if not len(nodes) or violations > TOLERANCE * len(nodes):
        return {}
    table = graph.conditions
    shares = np.bincount(
        listed_conditions(table, hiding_nothing(nodes))[1], minlength=table.degree + 1
    ) / len(nodes)
    shares[step] = 0
    is_kind = shares >= _NEARLY_ALL
    population = np.min(np.diff(table.by_condition.indptr)[is_kind] / shares[is_kind])
    rate = fans.sum() / population
    expected = population * (1 - np.exp(-rate) * (1 + rate))
    if not is_obeyed(len(nodes), violations, expected, table.first_type):
        return {}
    constraint = Constraint(
        ONE_HEAD if is_backward(step) else ONE_TAIL, (graph.relations[relation_of(step)],)
    )
    return {constraint: Evidence(LEARNED, len(nodes), violations, round(float(expected), 1))}


def end_classes(graph: IndexedGraph, step: int) -> dict[Constraint, Evidence]:
    """The few broadest classes that cover the nodes. A class that nearly every node has says nothing."""
    nodes, table = step_sources(graph.adjacency, step), graph.conditions
    sizes = np.diff(graph.type_start)
    is_telling = sizes <= _NEARLY_ALL * len(graph.entities)
    left: Ints = nodes
    classes: list[str] = []
    while len(left) and len(classes) < _MOST_CLASSES and is_telling.any():
        held = np.bincount(table.by_node[left].indices, minlength=table.degree)[
            table.first_type : table.degree
        ]
        best = np.lexsort((sizes, held * is_telling))[-1]
        # A few nodes of one other class are rare, and no error.
        if held[best] * is_telling[best] < min(_LEAST_MEMBERS, max(1, TOLERANCE * len(nodes))):
            break
        classes.append(graph.types[best])
        left = np.setdiff1d(left, graph.members_of(classes[-1]))
    admitted = np.unique(np.concatenate([nodes[:0], *map(graph.members_of, classes)]))
    expected = len(nodes) * (1 - len(admitted) / len(graph.entities))
    if not classes or not is_obeyed(len(nodes), len(left), expected, table.first_type * len(graph.types)):
        return {}
    names = graph.relations[relation_of(step)], *sorted(classes)
    return {
        Constraint(RANGE if is_backward(step) else DOMAIN, names): Evidence(
            LEARNED, len(nodes), len(left), round(expected, 1)
        )
    }
