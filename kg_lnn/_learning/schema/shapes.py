"""Proposes shapes for each set of like nodes, and keeps those that next to none of them breaks."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from kg_lnn._base.arrays import Ints, is_among
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import is_backward, relation_of
from kg_lnn._graph.values import BOOLEAN, NUMBER, TEXT
from kg_lnn._grounding.claims import TOLERANCE
from kg_lnn._grounding.shapes import Shapes
from kg_lnn._learning.constraints.chance import are_ordinary
from kg_lnn._rules.model import LEARNED, Evidence
from kg_lnn._rules.schema import Shape
from kg_lnn._rules.tree import DOMAIN, RANGE, Constraint
from .patterns import patterns_for
from .ranges import bounds_of

_LEAST_CASES, _MOST_SCOPES, _MOST_CLASSES, _TEXTS_READ = 20, 200, 4, 2000
# A class at the other end of fewer links than this is one of several, and may be required by itself.
_NEARLY_ALL = 0.9
_AS_MANY_AGAIN, _YEARS_AROUND = 5, 10


def most_exceptions(cases: int) -> int:
    """One is always allowed, or a single error would hide the shape of a small class."""
    return 1 + int(TOLERANCE * cases)


def find_shapes(
    graph: IndexedGraph, constraints: Collection[Constraint], undirected: Collection[str]
) -> dict[Shape, Evidence]:
    """A shape is left out if it repeats one of the `constraints`, or one of a wider scope."""
    shapes, found = graph.derived(Shapes), dict[Shape, Evidence]()
    known_ends = {
        (one.predicates[0], one.kind == DOMAIN) for one in constraints if one.kind in (DOMAIN, RANGE)
    }
    earlier: list[tuple[Ints, set[Shape]]] = []
    for scope in _scopes(graph):
        members = shapes.members(scope.scope, scope.scope_kind)
        wider = [own for nodes, own in earlier if is_among(members, nodes).all()]
        said, own = set().union(*wider), set()
        for choices in _proposals(graph, scope, members, undirected):
            for shape in choices:
                if shape.kind == "class" and (shape.predicate, shape.end == "head") in known_ends:
                    continue
                cases, rows = shapes.broken(shape)
                broken = len(np.unique(rows[:, 0]) if shape.kind == "single" else rows)
                # A few members of a wider class look more alike than they are, and so do a few that share a predicate.
                is_narrow = (
                    bool(wider) if shape.kind in ("pattern", "range") else shape.scope_kind == "relation"
                )
                least = _LEAST_CASES * (_AS_MANY_AGAIN if is_narrow else 1)
                is_ordinary = shape.kind == "single" and are_ordinary(cases, broken)
                if cases >= least and broken <= most_exceptions(cases) and not is_ordinary:
                    own.add(unscoped := replace(shape, scope="", scope_kind="class"))
                    if unscoped not in said:
                        found[shape] = Evidence(LEARNED, cases, broken)
                    break
        earlier.append((members, own))
    return found


def _scopes(graph: IndexedGraph) -> Iterator[Shape]:
    """The classes, the largest first. Then each predicate that mostly the nodes left over have.

    Such a node is in two scopes, so that it is missed if it lacks the predicate of one.
    """
    shapes, room = graph.derived(Shapes), np.full(len(graph.entities), 2)
    sizes = Counter({name: len(shapes.members(name)) for name in graph.types})
    room[graph.members] = 0
    yield from (
        Shape("required", name, "") for name, size in sizes.most_common(_MOST_SCOPES) if size >= _LEAST_CASES
    )
    scopes = [Shape("required", name, "", "relation") for name in graph.relations]
    scopes += [Shape("required", name, "", "property") for name in graph.values.properties]
    holders = {one: shapes.members(one.scope, one.scope_kind) for one in scopes}
    for scope in sorted(scopes, key=lambda one: -len(holders[one]))[:_MOST_SCOPES]:
        if np.sum(room[holders[scope]] > 0) >= max(_LEAST_CASES, len(holders[scope]) / 2):
            room[holders[scope]] -= 1
            yield scope


def _proposals(
    graph: IndexedGraph, scope: Shape, members: Ints, undirected: Collection[str]
) -> Iterator[Iterator[Shape] | list[Shape]]:
    """Each is some shapes, of which the first that holds is kept."""
    steps, valued = graph.conditions.first_type, graph.derived(Shapes).valued
    holders = np.append(graph.conditions.totals(members)[:steps], valued[members].sum(axis=0))
    for trait in np.flatnonzero(holders >= _LEAST_CASES - 1).tolist():
        is_common = len(members) - holders[trait] <= most_exceptions(len(members))
        if trait >= steps:
            shape = replace(scope, predicate=graph.values.properties[trait - steps])
            yield [shape] * int(is_common and shape.predicate != scope.scope)
            # In RDF a predicate may have both values and links.
            links = (
                len(graph.pairs(graph.relation_ids[shape.predicate]))
                if shape.predicate in graph.relation_ids
                else 0
            )
            yield from _on_values(graph, shape) if links <= most_exceptions(holders[trait]) else ()
        elif not (is_backward(trait) and graph.relations[relation_of(trait)] in undirected):
            shape = replace(
                scope,
                predicate=graph.relations[relation_of(trait)],
                end="head" if is_backward(trait) else "tail",
            )
            yield from _on_links(
                graph, shape, is_common and (shape.predicate, shape.end) != (scope.scope, "tail")
            )


def _on_links(graph: IndexedGraph, shape: Shape, is_required: bool) -> Iterator[list[Shape]]:
    if not graph.types:
        yield [shape] * int(is_required)
        return
    others = graph.derived(Shapes).rows(shape)[:, 1]
    linked = graph.conditions.type_totals(others)
    sizes = np.diff(graph.type_start)
    # Of classes that are linked equally often, the smallest says most.
    order = np.lexsort((sizes, -linked))
    classes = {(linked[i], sizes[i]): graph.types[i] for i in order[linked[order] > 0][:_MOST_CLASSES]}
    if shape.predicate not in graph.values.property_ids:
        yield [replace(shape, kind="class", other=name) for name in classes.values()]
    if is_required:
        yield [shape]
        for (count, _), name in classes.items():
            yield [replace(shape, other=name)] * int(count <= _NEARLY_ALL * len(others))


def _on_values(graph: IndexedGraph, shape: Shape) -> Iterator[Iterator[Shape] | list[Shape]]:
    shapes = graph.derived(Shapes)
    values = shapes.rows(shape)[:, 1]
    (kind, count), most = Counter(shapes.kinds[values]).most_common(1)[0], most_exceptions(len(values))
    yield [replace(shape, kind="single")] * (shape.predicate not in graph.values.unread)
    if len(values) - count > most:
        return
    yield [
        replace(
            shape,
            kind="datatype",
            datatype=kind,
            tag=graph.values.tag_of(shape.predicate) * (kind == TEXT),
        )
    ]
    if kind == TEXT:
        texts = graph.values.texts.take(values[:: 1 + len(values) // _TEXTS_READ]).to_pylist()
        yield (replace(shape, kind="pattern", pattern=one) for one in patterns_for(texts))
    quantities = shapes.quantities(values, kind)
    numbers = quantities[np.isfinite(quantities)]
    if kind != BOOLEAN and len(values) - len(numbers) <= most:
        bounds = bounds_of(numbers, most)
        if not bounds and kind not in (NUMBER, TEXT):  # All are of one year.
            bounds = float(np.median(numbers)) - _YEARS_AROUND, float(np.median(numbers)) + _YEARS_AROUND
        yield [replace(shape, kind="range", datatype=kind, low=bounds[0], high=bounds[1])] if bounds else []
