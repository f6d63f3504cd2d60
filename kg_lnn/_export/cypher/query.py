"""One Cypher query that returns or writes the inferred facts of any number of relations."""

import itertools
import math
from dataclasses import replace

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._export.layout import block, joined
from kg_lnn._export.targets import ExportedRule
from kg_lnn._graph.marks import EXPORT_OWNER, FORMAT, OWNER, RUN, TYPE_PREFIX, VERSION
from kg_lnn._graph.names import TYPE_RELATION
from kg_lnn._rules.model import TIE, ConfidenceMap, Learned
from kg_lnn._rules.tree import Branch, ClassHead, RelationHead, Step, ValueHead
from . import text as cypher
from .compiler import compile_rule
from .constraints import allowed_by_stored, without_rivals
from .graph import CypherGraph
from .values import property_of

_NOTHING = {
    "select": "UNWIND [] AS head RETURN head, null AS relation, null AS tail, null AS confidence, null AS score",
    "update": "UNWIND [] AS relation RETURN relation, 0 AS written",
}


def export_cypher(learned: Learned, targets: list[ExportedRule], form: str, from_node: bool) -> str:
    graph = CypherGraph(learned.origin, learned.settings.exclude, from_node, learned.undirected)
    lines = joined("\nUNION ALL\n", (_query(graph, target, form) for target in targets)) or [_NOTHING[form]]
    given = [
        f"// The parameter $head is the {'key' if learned.origin.keys else 'element id'} of the start node."
    ]
    return "\n".join(["// Rules learned by kg-lnn.", *given * from_node, *lines]) + ";\n"


def _query(graph: CypherGraph, target: ExportedRule, form: str) -> list[str]:
    name, asked = target.head.name, target.restrictions
    needs_all_heads = graph.from_node and asked.has_other_heads
    lines = compile_rule(replace(graph, from_node=False) if needs_all_heads else graph, target)
    relation = cypher.string(name)
    if isinstance(target.head, ClassHead):
        lines.append(f"WITH x, {relation} AS y, score")
        relation, known = cypher.string(TYPE_RELATION), f"x:{cypher.name(name)}"
    elif isinstance(target.head, ValueHead):
        lines += [
            "// The value that scores highest, unless another ties with it.",
            "WITH x, collect([y, score]) AS rivals, max(score) AS score",
            f"WITH x, score, [rival IN rivals WHERE rival[1] >= score - {cypher.number(TIE)} | rival[0]] AS best",
            "WHERE size(best) = 1",
            "WITH x, best[0] AS y, score",
        ]
        known = f"({property_of('x', name)} IS NOT NULL)"
    else:
        # A branch computes with weak facts too, so for it they are not absent.
        match = graph.match("x", Step(name, False), "y", any_truth=bool(target.rules.weights(Branch)))
        known = f"EXISTS {{ {match} }}"
    passes = [f"score >= {cypher.number(target.cutoff)}"] if target.cutoff > -math.inf else []
    is_new = cypher.where([*passes, f"NOT {known}"])
    lines.append(is_new.strip())
    if allowed := allowed_by_stored(graph, name, asked):
        lines += ["  // The constraints", *(f"  AND {test}" for test in allowed)]
    lines += without_rivals(graph, name, asked)
    if needs_all_heads:
        lines += [*graph.heads("start"), "WITH x, y, score WHERE x = start"]
    lines += (
        _confidence_steps(target.confidence, target.cutoff)
        if target.confidence.is_stepwise
        else _confidence(target.confidence)
    )
    if form == "select":
        return [*lines, f"RETURN x AS head, {relation} AS relation, y AS tail, confidence, score"]
    if not isinstance(target.head, RelationHead):
        raise KgLnnError(
            f"{name!r} would be written as a label or a property, which only enrich can mark as inferred; "
            f"export it with {option('form', 'select')}, or choose others with {option('targets')}"
        )
    return [
        *lines,
        f"MERGE (x)-[new:{cypher.name(TYPE_PREFIX + name)} {{{OWNER}: '{EXPORT_OWNER}'}}]->(y)",
        f"ON CREATE SET new.{RUN} = toString(datetime.statement()), new.{FORMAT} = {VERSION}",
        "SET new.confidence = confidence, new.score = score",
        f"RETURN {relation} AS relation, count(*) AS written",
    ]


def _confidence_steps(curve: ConfidenceMap, cutoff: float) -> list[str]:
    """For a map that is flat around each score that the weights can add up to."""
    points = list(zip(curve.scores, curve.confidences, strict=True))
    levels = [point for before, point in itertools.pairwise(points) if point[1] > before[1]]
    lowest = levels.pop(0)[1] if levels and cutoff > -math.inf else points[0][1]
    cases = [
        f"WHEN score >= {cypher.number(score)} THEN {cypher.number(share)}" for score, share in levels[::-1]
    ]
    if not cases:
        return [f"WITH x, y, score, {cypher.number(lowest)} AS confidence"]
    rows = (" ".join(cases[i : i + 3]) for i in range(0, len(cases), 3))
    return block("WITH x, y, score, CASE", rows, f"  ELSE {cypher.number(lowest)} END AS confidence")


def _confidence(curve: ConfidenceMap) -> list[str]:
    return [
        "// The confidence is linear in the score between these points.",
        *block(
            "CALL (score) {",
            [
                f"WITH {cypher.numbers(curve.scores)} AS s,",
                f"  {cypher.numbers(curve.confidences)} AS c",
                "WITH s, c, size([point IN s WHERE point <= score]) AS i",
                "RETURN CASE i WHEN 0 THEN c[0] WHEN size(s) THEN c[-1]",
                "  ELSE c[i - 1] + (c[i] - c[i - 1]) * (score - s[i - 1]) / (s[i] - s[i - 1]) END AS confidence",
            ],
        ),
    ]
