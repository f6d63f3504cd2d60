"""SPARQL that withholds the facts which break a constraint."""

import itertools

from kg_lnn._export.layout import block
from kg_lnn._export.restrictions import Restrictions
from kg_lnn._rules.model import TIE
from kg_lnn._rules.tree import HEAD, TAIL
from . import text as sparql
from .graph import SparqlGraph, deferred, select
from .theory import stored

_NODES = {HEAD: "?head", TAIL: "?tail"}


def allowed_by_stored(graph: SparqlGraph, relation: str, asked: Restrictions) -> list[str]:
    """Lines to follow a pattern that binds ?head and ?tail."""
    lines = ["FILTER(!sameTerm(?head, ?tail))"] * asked.irreflexive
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


def without_rivals(own: list[str], everyone: list[str], asked: Restrictions) -> list[str]:
    """The rows of `own` that none of `everyone` beats. All bind ?head, ?tail and ?score.

    rdflib lets outer bindings leak into a subquery, so the ends go by other names meanwhile. It also neither joins on
    an alias nor shows outer variables to a filter in an OPTIONAL, so the rivals are counted after it.
    """
    as_good = f"?rival >= ?own - {sparql.number(TIE)}"
    # Which of the fact's ends a rival's are, and what else makes it one.
    turned, rivals = {"?head": "?to", "?tail": "?from"}, list[tuple[dict[str, str], str]]()
    if asked.asymmetric:
        rivals.append((turned, f"!sameTerm(?from, ?to) && {as_good}"))
    if asked.undirected:
        is_first = "COALESCE(STR(?to) < STR(?from), false)"
        rivals.append((turned, f"(?rival > ?own + {sparql.number(TIE)} || {as_good} && {is_first})"))
    for end, is_turned in itertools.product(asked.single, (False, True)[: 1 + asked.undirected]):
        shared, other = ("?from", "?to")[:: 1 if end == HEAD else -1]
        its_shared, its_other = ("?head", "?tail")[:: -1 if (end == TAIL) != is_turned else 1]
        rivals.append(({its_shared: shared}, f"!sameTerm({its_other}OfRival, {other}) && {as_good}"))
    if not rivals:
        return own
    lines = select("(?head AS ?from) (?tail AS ?to) (?score AS ?own)", own)
    for ends, test in rivals:
        joining = " ".join(f"({its} AS {end})" for its, end in ends.items())
        rival = select(
            f"{joining} (?head AS ?headOfRival) (?tail AS ?tailOfRival) (?score AS ?rival)", everyone
        )
        beats = " && ".join(
            ["BOUND(?rival)", *(f"sameTerm({its}OfRival, {end})" for its, end in ends.items()), test]
        )
        lines = block(
            "{ SELECT ?from ?to ?own WHERE {",
            [*lines, *block("OPTIONAL {", deferred(rival)), f"BIND(IF({beats}, 1, 0) AS ?lost)"],
            "} GROUP BY ?from ?to ?own HAVING(COUNT(*) > 0 && SUM(?lost) = 0) OFFSET 0 }",
        )
    return [
        "# Of facts that cannot hold together the best wins, and a tie gives neither."
        + " A pair is given once." * asked.undirected,
        *select("(?from AS ?head) (?to AS ?tail) (?own AS ?score)", lines),
    ]


def _has_class(graph: SparqlGraph, node: str, classes: tuple[str, ...]) -> list[str]:
    return [*stored(graph, f"{node} a ?class"), f"FILTER(?class IN ({', '.join(map(graph.term, classes))}))"]
