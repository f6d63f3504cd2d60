"""Cypher that withholds the facts which break a constraint. Rows have `x`, `y` and `score`."""

from kg_lnn._export.restrictions import Limit, Restrictions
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
        *(f"{_room(graph, relation, limit)} > 0" for limit in asked.limits),
    ]


def _room(graph: CypherGraph, relation: str, limit: Limit) -> str:
    """How many more facts like the row's the stored ones allow."""
    match = graph.match(_NODES[limit.end], Step(relation, limit.end == TAIL), "other")
    counted = f" WITH other WHERE other{cypher.any_of(limit.classes)}" if limit.classes else ""
    return _if_counted(limit, f"{limit.most} - COUNT {{ {match}{counted} RETURN DISTINCT other }}", "1")


def _if_counted(limit: Limit, then: str, otherwise: str) -> str:
    if not limit.classes:
        return then
    other = _NODES[TAIL if limit.end == HEAD else HEAD]
    return f"CASE WHEN {other}{cypher.any_of(limit.classes)} THEN {then} ELSE {otherwise} END"


def without_rivals(graph: CypherGraph, relation: str, asked: Restrictions) -> list[str]:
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
    claims = [f"[1, {claim}]" for claim in (*claims, *[_PAIR] * asked.asymmetric)]
    claims += [
        f"[{_room(graph, relation, limit)}, {i}, {_if_counted(limit, _NODES[limit.end], '[x, y]')}]"
        for i, limit in enumerate(asked.limits)
    ]
    if claims:
        needed = "CASE WHEN fact[0] = fact[1] THEN 1 ELSE 2 END" if asked.undirected else len(claims)
        lines += [
            "// Of facts that cannot hold together the best win, and a tie gives neither.",
            "// A claim begins with the room that the stored facts leave.",
            f"UNWIND [{', '.join(claims)}] AS claim",
            "WITH claim, x, y, score ORDER BY score DESC",
            "WITH claim, claim[0] AS room, collect(DISTINCT [x, y, score]) AS rivals",
            "UNWIND [rival IN rivals[..room] WHERE size(rivals) <= room",
            f"  OR rivals[room][2] < rival[2] - {cypher.number(TIE)}] AS fact",
            f"WITH fact, count(*) AS won WHERE won = {needed}",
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
