"""A Cypher query that lists where the graph breaks each constraint and shape."""

from kg_lnn._export.integer_patterns import range_pattern
from kg_lnn._export.layout import joined
from kg_lnn._export.turtle import evidence_text, testable
from kg_lnn._graph.values import BOOLEAN, DATE, INSTANT, LOCAL_TIME, NUMBER, TEXT
from kg_lnn._rules.model import Learned
from kg_lnn._rules.schema import QUANTITY, Shape
from kg_lnn._rules.tree import (
    ASYMMETRIC,
    DISJOINT,
    DOMAIN,
    EXCLUSIVE,
    IRREFLEXIVE,
    LIMITS,
    ONE_HEAD,
    RANGE,
    Constraint,
    Step,
)
from . import text as cypher
from .graph import CypherGraph
from .values import property_of

_TYPES = {TEXT: "STRING", NUMBER: "INTEGER|FLOAT", BOOLEAN: "BOOLEAN"}
_TYPES |= dict(zip((DATE, INSTANT, LOCAL_TIME), cypher.TEMPORAL_TYPES, strict=True))


def export_violations(learned: Learned) -> str:
    """Each row has the constraint's text, the `node` that breaks it, and what was `found` there."""
    graph, queries = CypherGraph(learned.origin, learned.settings.exclude, False, learned.undirected), []
    for one, listed in testable(learned):
        # Neo4j's property has one value anyway.
        if not isinstance(one, Shape) or one.kind != "single":
            lines, found = _of_shape(graph, one) if isinstance(one, Shape) else _of_constraint(graph, one)
            result = f"RETURN {cypher.string(listed.text)} AS constraint, x AS node, {found} AS found"
            queries.append([f"// {evidence_text(listed)}", *lines, result])
    nothing = [["UNWIND [] AS x", "RETURN x AS constraint, x AS node, x AS found"]]
    return (
        "\n".join(["// Constraints and shapes learned by kg-lnn.", *joined("UNION ALL", queries or nothing)])
        + ";\n"
    )


def _of_constraint(graph: CypherGraph, constraint: Constraint) -> tuple[list[str], str]:
    kind, (first, *rest) = constraint.kind, constraint.predicates
    nodes, link = graph.heads(), graph.match("x", Step(first, kind in (ONE_HEAD, RANGE)), "y")
    if kind == DISJOINT:
        among = (
            f"[label IN labels(x) WHERE label IN [{', '.join(map(cypher.string, constraint.predicates))}]]"
        )
        return [*nodes, f"WITH x, {among} AS classes WHERE size(classes) > 1"], "classes"
    if kind == EXCLUSIVE:
        links = graph.match_any("x", "r", constraint.predicates, False, "y", False)
        return [*nodes, links, "WITH x, y, count(DISTINCT type(r)) AS relations WHERE relations > 1"], "y"
    if kind in LIMITS:
        counted = [f"WITH x, y WHERE y{cypher.any_of(rest)}"] * bool(rest)
        return [
            *nodes,
            link,
            *counted,
            f"WITH x, collect(DISTINCT y) AS ys WHERE size(ys) > {constraint.most}",
        ], "ys"
    if kind in (DOMAIN, RANGE):
        return [*nodes, f"WITH x WHERE NOT x{cypher.any_of(rest)} AND EXISTS {{ {link} }}"], "labels(x)"
    reverse = graph.match("y", Step(first, False), "x", edge="back")
    broken = {IRREFLEXIVE: "x = y", ASYMMETRIC: f"elementId(x) < elementId(y) AND EXISTS {{ {reverse} }}"}[
        kind
    ]
    return [*nodes, link, f"WITH DISTINCT x, y WHERE {broken}"], "y"


def _of_shape(graph: CypherGraph, shape: Shape) -> tuple[list[str], str]:
    is_member = {
        "class": f"x{cypher.any_of([shape.scope])}",
        "relation": f"EXISTS {{ {graph.match('x', Step(shape.scope, False), 'y')} }}",
        "property": cypher.is_read(property_of("x", shape.scope)),
    }[shape.scope_kind]
    nodes, value = (
        [f"MATCH (x){cypher.where([is_member, *cypher.node_conditions('x', graph.origin)])}"],
        property_of("x", shape.predicate),
    )
    if shape.end != "value":
        link, has_class = (
            graph.match("x", Step(shape.predicate, shape.end == "head"), "y"),
            f"y{cypher.any_of([shape.other])}",
        )
        if shape.kind == "class":
            return [*nodes, link, f"WITH DISTINCT x, y WHERE NOT {has_class}"], "y"
        return [
            *nodes,
            f"WITH x WHERE NOT EXISTS {{ {link}{f' AND {has_class}' * bool(shape.other)} }}",
        ], "null"
    if shape.kind == "required":
        return [*nodes, f"WITH x WHERE coalesce({value}, '') = ''"], "null"
    if shape.kind == "datatype":
        is_right = f"value IS :: {_TYPES[shape.datatype]}"
    elif shape.kind == "pattern":
        is_right = _is_found(shape.pattern)
    elif shape.datatype == NUMBER:
        is_right = f"coalesce({cypher.number(shape.low)} <= value <= {cypher.number(shape.high)}, false)"
    else:
        is_right = f"{_is_found(range_pattern(*shape.whole_bounds))} OR NOT {_is_found(QUANTITY)}"
    return [*nodes, f"WITH x, {value} AS value WHERE {cypher.is_read('value')} AND NOT ({is_right})"], "value"


def _is_found(pattern: str) -> str:
    return f"toStringOrNull(value) =~ {cypher.string(f'(?s).*({pattern}).*')}"
