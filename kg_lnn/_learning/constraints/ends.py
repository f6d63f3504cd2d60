"""Constraints on the nodes at one end of a relation: how many facts each may have, and which classes they have."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import bdtrc, pdtrc

from kg_lnn._base.arrays import Ints, is_among
from kg_lnn._graph.adjacency import step_fans, step_sources
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import is_backward, relation_of
from kg_lnn._grounding.claims import TOLERANCE, usual_limit
from kg_lnn._rules.model import LEARNED, Evidence
from kg_lnn._rules.tree import DOMAIN, ONE_HEAD, ONE_TAIL, RANGE, Constraint
from .chance import is_obeyed

_NEARLY_ALL = 0.9
_MOST_CLASSES, _LEAST_MEMBERS = 4, 3


def limits(graph: IndexedGraph, step: int, *, is_undirected: bool) -> dict[Constraint, Evidence]:
    """The limit on all of a node's facts, and the tighter ones on those with some class at the other end."""
    nodes, others = graph.pairs(relation_of(step)).T[:: -1 if is_backward(step) else 1]
    kind, name = ONE_HEAD if is_backward(step) else ONE_TAIL, graph.relations[relation_of(step)]
    found, ceiling = {}, 1 if is_undirected else len(nodes)
    if limit := _limit(graph, nodes, ceiling, partial(_over_by_chance, graph, step)):
        found[Constraint(kind, (name,), limit[0])], ceiling = limit[1], limit[0] - 1
    if not ceiling or is_undirected or not graph.types:
        return found
    linked = graph.conditions.type_totals(others)
    linked[linked > _NEARLY_ALL * len(nodes)] = 0
    for i in np.argsort(-linked, kind="stable")[: min(_MOST_CLASSES, np.count_nonzero(linked))]:
        own = nodes[is_among(others, graph.members_of(graph.types[i]))]
        # By chance, each fact would have the class at its other end as often as any.
        by_chance = partial(_over_in_class, step_fans(graph.adjacency, step), len(own) / len(nodes))
        if limit := _limit(graph, own, ceiling, by_chance, _MOST_CLASSES):
            found[Constraint(kind, (name, graph.types[i]), limit[0])] = limit[1]
    return found


def _limit(
    graph: IndexedGraph, ends: Ints, highest: int, by_chance: Callable[[int], float], tried: int = 1
) -> tuple[int, Evidence] | None:
    """The usual limit, if far fewer nodes are over it than would be `by_chance`. `ends` has a node for each fact."""
    fans = np.unique(ends, return_counts=True)[1]
    most = usual_limit(fans)
    if not 0 < most <= highest:
        return None
    violations, expected = int(np.sum(fans > most)), by_chance(most)
    if not is_obeyed(len(fans), violations, expected, graph.conditions.first_type * tried):
        return None
    return most, Evidence(LEARNED, len(fans), violations, round(expected, 1))


def _over_by_chance(graph: IndexedGraph, step: int, most: int) -> float:
    """If the facts fell at random on the smallest kind of node that nearly all their ends are of."""
    nodes, table = step_sources(graph.adjacency, step), graph.conditions
    shares = table.totals(nodes) / len(nodes)
    shares[step] = 0
    is_kind = shares >= _NEARLY_ALL
    population = np.min(table.sizes[is_kind] / shares[is_kind])
    return float(population * pdtrc(most, len(graph.pairs(relation_of(step))) / population))


def _over_in_class(fans: Ints, share: float, most: int) -> float:
    return float(bdtrc(most, fans[fans > most], share).sum())


def end_classes(graph: IndexedGraph, step: int) -> dict[Constraint, Evidence]:
    """The few broadest classes that cover the nodes. A class that nearly every node has says nothing."""
    nodes, table = step_sources(graph.adjacency, step), graph.conditions
    sizes = np.diff(graph.type_start)
    is_telling = sizes <= _NEARLY_ALL * len(graph.entities)
    left: Ints = nodes
    classes: list[str] = []
    while len(left) and len(classes) < _MOST_CLASSES and is_telling.any():
        held = table.type_totals(left)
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
