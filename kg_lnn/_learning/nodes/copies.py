"""Finds the clauses that copy a node's missing value from a nearby node, or from another of its own properties."""

import numpy as np

from kg_lnn._base.arrays import Bools, Ints, sorted_set
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._learning.context import Context
from kg_lnn._rules.clauses import Part, canonical
from kg_lnn._rules.tree import EQUALS, TAIL, Atom, Compare, Literals, Match, ValueHead
from .branches import first_values
from .shapes import VARIABLES, Shape, ShapeFinder

_LEAST_COUNTS = (1, 2, 3, 5, 8)
_MOST_SOURCES, _MOST_TYPES, _MOST_CLAUSES = 3, 4, 24
_LEAST_RIGHT = 3


def copy_clauses(context: Context, head: ValueHead, nodes: Ints) -> list[Literals]:
    """The most promising, judged on these nodes, which all have the property."""
    graph, found = context.graph, dict[Match, float]()
    truth = first_values(graph.values, head.name, nodes)
    is_taken = np.zeros(len(graph.values.distinct), np.bool_)
    is_taken[graph.values.of(head.name)[:, 1]] = True
    sources = [name for name in graph.values.properties if is_taken[graph.values.of(name)[:, 1]].any()]
    for shape in ShapeFinder(context, head, nodes, np.ones(len(nodes), np.bool_)).shapes():
        if shape.is_chain and len(shape.links) <= 2:
            given = {
                name: first_values(graph.values, name, shape.nodes[-1])
                for name in sources
                if shape.links or name != head.name
            }
            right = {name: np.count_nonzero(values == truth[shape.example]) for name, values in given.items()}
            for name in sorted(right, key=lambda name: -right[name])[:_MOST_SOURCES]:
                if right[name] >= _LEAST_RIGHT:
                    found |= _variants(graph, shape, name, given[name], truth)
    return [(match,) for match in sorted(found, key=lambda match: -found[match])[:_MOST_CLAUSES]]


def merit(right: float, wrong: float, size: int) -> float:
    """What a clause's answers are worth. It is 0 where 60% are right, and of two that do as well the shorter wins."""
    return (right - 1.5 * wrong) * (right / max(1e-9, right + wrong)) ** 2 * 0.97**size


def _variants(graph: IndexedGraph, shape: Shape, source: str, given: Ints, truth: Ints) -> dict[Match, float]:
    """With a type at one variable or none, and at each least count. `given` is [row]: the value that it would copy."""
    last, width = len(shape.nodes) - 1, len(graph.values.distinct)
    parts: list[Part] = [
        *(link.part(graph) for link in shape.links),
        Compare((source,), (VARIABLES[last], TAIL), EQUALS),
    ]
    tests: list[tuple[list[Part], Bools]] = [([], given >= 0)]
    for variable in range(1, last + 1) if graph.types else ():
        typed = graph.conditions.type_totals(shape.nodes[variable][given == truth[shape.example]])
        for kind in np.argsort(-typed, kind="stable")[: min(_MOST_TYPES, np.count_nonzero(typed))]:
            rows = (given >= 0) & np.isin(shape.nodes[variable], graph.members_of(graph.types[kind]))
            if rows.sum() < tests[0][1].sum():
                tests.append(([Atom(graph.types[kind], (VARIABLES[variable],))], rows))
    merits = {}
    for test, rows in tests:
        keys, counts = np.unique(shape.example[rows] * width + given[rows], return_counts=True)
        for least in _LEAST_COUNTS:
            example, value = np.divmod(keys[counts >= least], width)
            right = float(np.sum((value == truth[example]) / np.bincount(example)[example]))
            worth = merit(right, len(sorted_set(example)) - right, len(parts) + len(test) + (least > 1))
            if worth > 0:
                merits[canonical([*parts, *test], least)] = worth
    return merits
