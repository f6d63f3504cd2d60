"""Path rules in Cypher. Each function's lines end with `x`, `y` and `score` bound.

The rules are a table that a few hops work through. A subquery for each of hundreds of rules would
take the server far longer to plan than to run.
"""

import math
from collections.abc import Iterable, Mapping

from kg_lnn._export.layout import block, listing
from kg_lnn._export.path_tables import Conditions, PathTables, Prefix
from kg_lnn._rules.tree import HEAD, TAIL
from . import text as cypher
from .graph import CypherGraph, step_key


def score_paths(graph: CypherGraph, tables: PathTables, cutoff: float) -> list[str]:
    on_head, on_tail = tables.conditions[HEAD], tables.conditions[TAIL]
    paths = [prefix for prefix in tables.prefixes if prefix.weights]
    if (
        len(paths) == 1
        and paths[0].supports
        and on_head == on_tail == Conditions()
        and abs(tables.intercept) < 1e-8
    ):
        return _score_single_path(graph, tables, paths[0])
    hops = range(1, tables.depth + 1)
    kept = ["supported", *["y <> x"] * (not tables.self_loops)]
    walking = [
        "WITH [{path: 0, node: x, walks: 1.0}] AS hop0",
        *(line for number in hops for line in _hop(graph, tables, number)),
        f"UNWIND {' + '.join(f'hop{number}' for number in (0, *hops))} AS end",
        "WITH end.node AS y, paths[end.path].weights AS w, end.walks AS n WHERE w IS NOT NULL",
        f"WITH y, sum({_graded(tables)}) AS fromPaths, max(any(weight IN w WHERE weight > 0)) AS supported",
        f"WHERE {' AND '.join(kept)}",
        "RETURN y, fromPaths",
    ]
    hopeful = [f"partial >= {cypher.number(cutoff - on_tail.most - 1e-9)}"] * (cutoff > -math.inf)
    return [
        "// Paths from x, numbered from 0: > follows a relationship and < goes against it.",
        f"// A path with n walks from x to y adds {_graded(tables)} to the score, w being its weights.",
        *listing("WITH [", map(_row, tables.prefixes), "] AS paths"),
        *graph.heads(),
        *_conditions(graph, tables, on_head, "x", "fromHead"),
        *block("CALL (x, paths) {", walking),
        f"WITH x, y, {cypher.number(tables.intercept)} + fromHead + fromPaths AS partial{cypher.where(hopeful)}",
        "WITH y, collect({x: x, partial: partial}) AS pairs",
        *_conditions(graph, tables, on_tail, "y", "fromTail"),
        "UNWIND pairs AS pair",
        "WITH pair.x AS x, y, pair.partial + fromTail AS score",
    ]


def _score_single_path(graph: CypherGraph, tables: PathTables, path: Prefix) -> list[str]:
    lines, here = [*graph.heads(), "WITH x, x AS a0, 1.0 AS n"], "a0"
    for number, step in enumerate(path.steps, 1):
        there = f"a{number}"
        lines += [
            graph.match(here, step, there),
            f"WITH DISTINCT x, {here}, n, {there}",
            f"WITH x, {there}, sum(n) AS n",
        ]
        here = there
    return [
        *lines,
        f"WITH x, {here} AS y, n, {cypher.numbers(path.weights or ())} AS w"
        + cypher.where(["y <> x"] * (not tables.self_loops)),
        f"WITH x, y, {_graded(tables)} AS score",
    ]


def _graded(tables: PathTables) -> str:
    return " + ".join(["w[0]", *(f"w[{i}] * (n - 1.0) / (n + {g})" for i, g in enumerate(tables.grades, 1))])


def _map(entries: Mapping[str, str]) -> Iterable[str]:
    return (f"{cypher.name(key)}: {value}" for key, value in entries.items())


def _row(prefix: Prefix) -> str:
    parts = [f"path: {cypher.string(' '.join(map(step_key, prefix.steps)))}"]
    if prefix.weights:
        parts.append(f"weights: {cypher.numbers(prefix.weights)}")
    if prefix.next:
        parts.append(
            f"next: {{{', '.join(_map({step_key(step): str(i) for step, i in prefix.next.items()}))}}}"
        )
    return f"{{{', '.join(parts)}}}"


def _hop(graph: CypherGraph, tables: PathTables, number: int) -> list[str]:
    """A node's relationships are read once, however many paths have reached it."""
    steps = [step for _, step, _ in tables.hop(number)]
    lines = [
        f"UNWIND hop{number - 1} AS end",
        "WITH end, paths[end.path].next AS next WHERE next IS NOT NULL",
        "WITH end.node AS a, collect({next: next, walks: end.walks}) AS ends",
        *block("CALL (a) {", [*graph.neighbours("a", steps), "RETURN step, collect(b) AS reached"]),
        "UNWIND ends AS end",
        "WITH end.next[step] AS path, end.walks AS walks, reached WHERE path IS NOT NULL",
        "UNWIND reached AS node",
        "WITH path, node, sum(walks) AS walks",
        f"RETURN collect({{path: path, node: node, walks: walks}}) AS hop{number}",
    ]
    return block(f"CALL (paths, hop{number - 1}) {{", lines)


def _conditions(graph: CypherGraph, tables: PathTables, end: Conditions, node: str, result: str) -> list[str]:
    """What the node's labels add, and its n relationships of each kind or, under *, of all kinds."""
    by_count = {step_key(step): weights for step, weights in end.steps.items()} | (
        {"*": end.edges} if end.edges else {}
    )
    labels = "".join(
        f"\n    + CASE WHEN {node}:{cypher.name(label)} THEN {cypher.number(weight)} ELSE 0.0 END"
        for label, weight in end.types.items()
    )
    if not by_count:
        return block(f"CALL ({node}) {{", [f"RETURN 0.0{labels} AS {result}"])
    lines = [
        *graph.neighbours(node, None if end.edges else list(end.steps)),
        "UNWIND [step, '*'] AS kind",
        "WITH kind, count(*) AS n",
        *listing(
            "WITH n, {", _map({kind: cypher.numbers(w) for kind, w in by_count.items()}), "}[kind] AS w"
        ),
        f"WITH sum({_graded(tables)}) AS fromEdges",
        f"RETURN fromEdges{labels} AS {result}",
    ]
    return [
        f"// Conditions on {node} alone: n counts its relationships of one kind, or under * of all.",
        *block(f"CALL ({node}) {{", lines),
    ]
