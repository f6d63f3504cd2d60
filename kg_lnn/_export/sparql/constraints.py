"""SPARQL that withholds the facts which break a constraint."""

import itertools
from typing import NamedTuple

from kg_lnn._export.layout import block
from kg_lnn._export.restrictions import Limit, Restrictions
from kg_lnn._rules.model import TIE
from kg_lnn._rules.tree import HEAD, TAIL
from . import text as sparql
from .clauses import stored
from .graph import SparqlGraph, deferred, distinct, select, union

_NODES = {HEAD: "?head", TAIL: "?tail"}
_AS_GOOD = f"?rival >= ?own - {sparql.number(TIE)}"
_SCORE_OF_STORED = 1e9


class _Rivals(NamedTuple):
    rows: list[str]  # they bind ?head, ?tail and ?score
    ends: dict[str, str]  # which of the fact's ends a rival's are
    test: str  # what else makes it one
    room: int = 1


def allowed_by_stored(graph: SparqlGraph, relation: str, asked: Restrictions) -> list[str]:
    """Lines to follow a pattern that binds ?head and ?tail."""
    lines = ["FILTER(?head != ?tail)"] * asked.irreflexive
    for end in asked.single:
        subject, value = ("?head", "?other") if end == HEAD else ("?other", "?tail")
        lines += block(
            "MINUS {",
            [*stored(graph, f"{subject} {graph.path(relation)} {value}"), "FILTER(!isLiteral(?other))"],
        )
    for start, end in dict.fromkeys(link[::2] for link in asked.absent_links):
        names = "|".join(graph.path(name) for first, name, _ in asked.absent_links if first == start)
        lines += block("MINUS {", stored(graph, f"{_NODES[start]} {names} {_NODES[end]}"))
    if asked.absent_classes:
        lines += block("MINUS {", _has_class(graph, "?head", asked.absent_classes))
    for end, classes in asked.end_classes:
        lines += block("FILTER EXISTS {", _has_class(graph, _NODES[end], classes))
    return ["# The constraints", *lines] if lines else []


def within_limits(graph: SparqlGraph, relation: str, rows: list[str], asked: Restrictions) -> list[str]:
    """The rows for which the stored facts leave room."""
    return _unbeaten(rows, [_under_limit(graph, relation, one, []) for one in asked.limits])


def without_rivals(
    graph: SparqlGraph, relation: str, own: list[str], everyone: list[str], asked: Restrictions
) -> list[str]:
    """The rows of `own` that those of `everyone` do not beat. All bind ?head, ?tail and ?score."""
    turned, rivals = {"?head": "?to", "?tail": "?from"}, list[_Rivals]()
    if asked.asymmetric:
        rivals.append(_Rivals(everyone, turned, f"?from != ?to && {_AS_GOOD}"))
    if asked.undirected:
        is_first = "COALESCE(STR(?to) < STR(?from), false)"
        rivals.append(
            _Rivals(everyone, turned, f"(?rival > ?own + {sparql.number(TIE)} || {_AS_GOOD} && {is_first})")
        )
    for end, is_turned in itertools.product(asked.single, (False, True)[: 1 + asked.undirected]):
        rivals.append(_at_end(everyone, end, is_turned))
    rivals += [_under_limit(graph, relation, one, everyone) for one in asked.limits]
    if not rivals:
        return own
    return [
        "# Of facts that cannot hold together the best win, and a tie gives neither."
        + " A pair is given once." * asked.undirected,
        *_unbeaten(own, rivals),
    ]


def _at_end(rows: list[str], end: str, is_turned: bool = False) -> _Rivals:
    shared, other = ("?from", "?to")[:: 1 if end == HEAD else -1]
    its_shared, its_other = ("?head", "?tail")[:: -1 if (end == TAIL) != is_turned else 1]
    return _Rivals(rows, {its_shared: shared}, f"{its_other}OfRival != {other} && {_AS_GOOD}")


def _under_limit(graph: SparqlGraph, relation: str, limit: Limit, proposed: list[str]) -> _Rivals:
    """The stored facts are rivals too, which nothing beats."""
    facts = [*stored(graph, f"?head {graph.path(relation)} ?tail"), "FILTER(!isLiteral(?tail))"]
    rows = [*distinct("?head ?tail", facts), f"BIND({sparql.number(_SCORE_OF_STORED)} AS ?score)"]
    rivals = _at_end(union([rows, proposed]) if proposed else rows, limit.end)._replace(room=limit.most)
    if not limit.classes:
        return rivals
    others = ("?to", "?tailOfRival") if limit.end == HEAD else ("?from", "?headOfRival")
    tests = (f"EXISTS {{ {' '.join(_has_class(graph, other, limit.classes))} }}" for other in others)
    return rivals._replace(test=" && ".join([rivals.test, *tests]))


def _unbeaten(own: list[str], rivals: list[_Rivals]) -> list[str]:
    """The rows that have fewer rivals of each kind than there is room for.

    rdflib lets outer bindings leak into a subquery, so the ends go by other names meanwhile. It also neither joins on
    an alias nor shows outer variables to a filter in an OPTIONAL, so the rivals are counted after it.
    """
    if not rivals:
        return own
    lines = select("(?head AS ?from) (?tail AS ?to) (?score AS ?own)", own)
    for rows, ends, test, room in rivals:
        joining = " ".join(f"({its} AS {end})" for its, end in ends.items())
        rival = select(f"{joining} (?head AS ?headOfRival) (?tail AS ?tailOfRival) (?score AS ?rival)", rows)
        beats = " && ".join(["BOUND(?rival)", *(f"{its}OfRival = {end}" for its, end in ends.items()), test])
        lines = block(
            "{ SELECT ?from ?to ?own WHERE {",
            [*lines, *block("OPTIONAL {", deferred(rival)), f"BIND(IF({beats}, 1, 0) AS ?lost)"],
            f"}} GROUP BY ?from ?to ?own HAVING(COUNT(*) > 0 && SUM(?lost) < {room}) OFFSET 0 }}",
        )
    return select("(?from AS ?head) (?to AS ?tail) (?own AS ?score)", lines)


def _has_class(graph: SparqlGraph, node: str, classes: tuple[str, ...]) -> list[str]:
    return [*stored(graph, f"{node} a ?class"), f"FILTER(?class IN ({', '.join(map(graph.term, classes))}))"]
