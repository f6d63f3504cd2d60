"""Lists the violations of a model's constraints and shapes."""

from collections.abc import Iterator

import numpy as np

from kg_lnn._base.arrays import first_of_runs
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.adjacency import neighbours
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import TYPE_RELATION, Node, Triple
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.claims import Claims
from kg_lnn._grounding.shapes import Shapes
from kg_lnn._inference.engine import Engine
from kg_lnn._rules.model import Evidence
from kg_lnn._rules.printer import constraint_text
from kg_lnn._rules.schema import Shape, shape_text, shape_words
from kg_lnn._rules.tree import DOMAIN, LIMITS, ONE_HEAD, RANGE
from kg_lnn._rules.words import constraint_words
from .classes import typings
from .suspicion import Suspicion
from .violations import Law, Violation

# A node that breaks a shape may be of the wrong class, but more often the shape's own fact is at fault.
_CLASS_SHARE = 0.1


def constraint_violations(engine: Engine, suspicion: Suspicion) -> Iterator[Violation]:
    graph, shown = engine.graph, engine.learned.shown
    for claims in engine.claims:
        one, evidence = claims.constraint, engine.learned.constraints[claims.constraint]
        law = Law("contradiction", constraint_text(one, shown), constraint_words(one, shown), evidence)
        listed = claims.violations()
        if evidence.has_true_exceptions:
            listed = [
                facts for facts, is_true in zip(listed, suspicion.vouched(listed), strict=True) if not is_true
            ]
        for facts in listed:
            node = facts[0][2 if one.kind in (ONE_HEAD, RANGE) else 0]
            if one.kind not in (DOMAIN, RANGE):
                yield Violation(law, node, tuple(facts), _counted_classes(claims, facts))
            elif not _has_class(graph, node, one.predicates[1:]):
                yield _wrong_end(graph, law, node, node, facts)


def _counted_classes(claims: Claims, facts: list[Triple]) -> dict[Triple, float]:
    kind, classes = claims.constraint.kind, claims.constraint.predicates[1:]
    others = (fact[0 if kind == ONE_HEAD else 2] for fact in facts if kind in LIMITS)
    return {(other, TYPE_RELATION, name): _CLASS_SHARE for other in others for name in classes}


def _has_class(graph: IndexedGraph, node: Node, classes: tuple[str, ...]) -> bool:
    own = {fact[2] for fact in typings(graph, node)}
    return any(own & graph.derived(Shapes).subclasses(name) for name in classes)


def _wrong_end(graph: IndexedGraph, law: Law, focus: Node, end: Node, links: list[Triple]) -> Violation:
    """Either the end's class is wrong, or all of its links are."""
    own = typings(graph, end)
    return Violation(
        law,
        focus,
        tuple(links),
        dict.fromkeys(own, len(links) ** 2 / 2),
        lacks=TYPE_RELATION * (not own and focus == end),
    )


def shape_violations(engine: Engine) -> Iterator[Violation]:
    """Refuses a graph without any of the classes, which would pass whatever it holds."""
    classes = sorted({one.scope for one in engine.learned.shapes if one.scope_kind == "class"})
    if classes and not any(len(engine.graph.derived(Shapes).members(name)) for name in classes):
        raise KgLnnError(
            f"the graph has none of the classes to check, such as {classes[0]!r}; are its nodes among the sources?"
        )
    for shape, evidence in engine.learned.shapes.items():
        yield from _of_shape(engine, shape, evidence)


def _of_shape(engine: Engine, shape: Shape, evidence: Evidence) -> Iterator[Violation]:
    graph, shown, name = engine.graph, engine.learned.shown, shape.predicate
    rows = graph.derived(Shapes).broken(shape)[1]
    kind = {"required": "missing", "class": "contradiction", "single": "contradiction"}.get(
        shape.kind, "value"
    )
    law = Law(kind, shape_text(shape, shown), shape_words(shape, shown), evidence)
    runs = (
        np.split(rows, np.flatnonzero(first_of_runs(rows[:, 0]))[1:])
        if shape.kind == "single"
        else rows[:, None]
    )
    # A placeholder that many nodes have is one kind of exception, and does not make the others ordinary.
    repeats = max(1, evidence.violations / max(1, len(np.unique(rows[:, 1])))) if kind == "value" else 1.0
    for run in filter(len, runs):
        node, others = graph.node(run[0, 0]), run[:, 1].tolist()
        classes = {one: _CLASS_SHARE for one in typings(graph, node) if one[2] == shape.scope}
        if shape.kind == "required":
            if (
                shape.other and name in graph.relation_ids
            ):  # It may have the link, to a node of the wrong class.
                linked = neighbours(
                    graph.adjacency, run[0, 0], step_of(graph.relation_ids[name], shape.end == "head")
                )
                classes |= {
                    one: _CLASS_SHARE / len(linked) for i in linked for one in typings(graph, graph.node(i))
                }
            yield Violation(law, node, (), classes, lacks=name)
        elif shape.kind == "class":
            link = node, name, graph.node(others[0])
            yield _wrong_end(graph, law, node, link[2], [link if shape.end == "tail" else link[::-1]])
        else:
            facts = tuple((node, name, graph.node(len(graph.entities) + i, name)) for i in others)
            yield Violation(law, node, facts, classes, oddness=repeats * _distance(graph, shape, others[0]))


def _distance(graph: IndexedGraph, shape: Shape, value: int) -> float:
    """From 1 at a range's bounds to 10 far beyond them. What is no number is first of all of the wrong datatype."""
    if shape.kind != "range":
        return 1.0
    number = graph.derived(Shapes).quantities(np.array([value]), shape.datatype)[0]
    beyond = max(number - shape.high, shape.low - number) / (shape.high - shape.low)
    return 0.5 if np.isnan(beyond) else float(min(10, 1 + 20 * beyond))
