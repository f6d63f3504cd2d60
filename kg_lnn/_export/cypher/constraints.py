"""Cypher that withholds the facts which break a constraint. Rows have `x`, `y` and `score`."""

from kg_lnn._export.restrictions import Restrictions
from kg_lnn._rules.model import TIE
from kg_lnn._rules.tree import HEAD, TAIL, Step
from . import text as cypher
from .graph import CypherGraph

_NODES = {HEAD: "x", TAIL: "y"}
_PAIR = "CASE WHEN elementId(x) < elementId(y) THEN [x, y] ELSE [y, x] END"
_UNPACKED = "WITH fact[0] AS x, fact[1] AS y, fact[2] AS score"


def allowed_by_stored(graph: CypherGraph, relation: str, asked: Restrictions) -> list[str]:
    """Conditions on a row."""
    absent = [graph.match(_NODES[end], Step(relation, end == TAIL), "other") for end in asked.single]
    for start, end in dict.fromkeys(link[::2] for link in asked.absent_links):
        names = [name for first, name, _ in asked.absent_links if first == start]
        absent.append(graph.match_any(_NODES[start], "r", names, False, _NODES[end], False))
    return [
        *["x <> y"] * asked.irreflexive,
        *(_NODES[end] + cypher.any_of(classes) for end, classes in asked.end_classes),
        *[f"NOT x{cypher.any_of(asked.absent_classes)}"] * bool(asked.absent_classes),
        *(f"NOT EXISTS {{ {match} }}" for match in absent),
    ]


def without_rivals(graph: CypherGraph, asked: Restrictions) -> list[str]:
    lines = []
    if asked.undirected:
        first, second = (_sort_key(graph, node) for node in "xy")
        is_first = f"coalesce({first} < {second}, elementId(x) < elementId(y))"
        lines += [
            "// An undirected pair is given once: by its higher score, or else in the order of the keys.",
            f"WITH x, y, score ORDER BY score + CASE WHEN {is_first} THEN {cypher.number(TIE)} ELSE 0 END DESC",
            f"WITH {_PAIR} AS pair, collect([x, y, score])[0] AS fact",
            _UNPACKED,
        ]
    claims = [_NODES[end] if asked.undirected else f"['{end}', {_NODES[end]}]" for end in asked.single]
    claims += [_PAIR] * asked.asymmetric
    if claims:
        needed = "CASE WHEN fact[0] = fact[1] THEN 1 ELSE 2 END" if asked.undirected else len(claims)
        lines += [
            "// Of facts that cannot hold together the best wins, and a tie gives neither.",
            f"UNWIND [{', '.join(claims)}] AS claim",
            "WITH claim, collect(DISTINCT [x, y, score]) AS rivals, max(score) AS highest",
            f"WITH [rival IN rivals WHERE rival[2] >= highest - {cypher.number(TIE)}] AS best WHERE size(best) = 1",
            f"WITH best[0] AS fact, count(*) AS won WHERE won = {needed}",
            _UNPACKED,
        ]
    return lines


def _sort_key(graph: CypherGraph, node: str) -> str:
    """A model that was not learned from Neo4j knows no keys, and goes by `name`."""
    cases = [
        f"WHEN {node}:{cypher.name(label) if label else '!%'} AND {node}.{cypher.name(key)} IS NOT NULL "
        f"THEN [{cypher.string(label)}, {node}.{cypher.name(key)}]"
        for label, key in graph.origin.keys
    ]
    return f"CASE {' '.join(cases)} END" if cases else f"{node}.name"
