"""One Cypher query that returns or writes the inferred facts of any number of relations."""

import math

from .._errors import KgLnnError
from .._learned import ConfidenceMap, Learned
from .._marks import EXPORT_OWNER, FORMAT, OWNER, RUN, TYPE_PREFIX, VERSION
from .._names import TYPE_RELATION
from . import cypher_text as cypher
from .cypher_graph import CypherGraph
from .cypher_paths import score_paths, score_single_path
from .cypher_templates import score_template
from .formulas import Template
from .layout import block, joined
from .targets import Target

_NOTHING = {
    "select": "UNWIND [] AS head RETURN head, null AS relation, null AS tail, null AS confidence, null AS score",
    "update": "UNWIND [] AS relation RETURN relation, 0 AS written",
}


def export_cypher(learned: Learned, targets: list[Target], form: str, from_node: bool) -> str:
    graph = CypherGraph(learned.origin, learned.settings.exclude, from_node)
    lines = joined("\nUNION ALL\n", (_query(graph, target, form) for target in targets)) or [_NOTHING[form]]
    given = [
        f"// The parameter $head is the {'key' if learned.origin.keys else 'element id'} of the start node."
    ]
    return "\n".join(["// Rules learned by kg-lnn.", *given * from_node, *lines]) + ";\n"


def _query(graph: CypherGraph, target: Target, form: str) -> list[str]:
    relation, rules = cypher.string(target.relation), target.rules
    if isinstance(rules, Template):
        lines = score_template(graph, rules)
    elif target.single:
        lines = score_single_path(graph, rules, target.single)
    else:
        lines = score_paths(graph, rules, target.cutoff)
    if target.is_type:
        lines.append(f"WITH x, {relation} AS y, score")
        relation, known = cypher.string(TYPE_RELATION), f"x:{cypher.name(target.relation)}"
    else:
        match = graph.match("x", (target.relation, False), "y", any_truth=isinstance(rules, Template))
        known = f"EXISTS {{ {match} }}"
    passes = [f"score >= {cypher.number(target.cutoff)}"] if target.cutoff > -math.inf else []
    lines += [f"WITH x, y, score{cypher.where([*passes, f'NOT {known}'])}", *_confidence(target.confidence)]
    if form == "select":
        return [*lines, f"RETURN x AS head, {relation} AS relation, y AS tail, confidence, score"]
    if target.is_type:
        raise KgLnnError(
            f"{target.relation!r} would be written as a label, which cannot be marked as inferred; "
            "export it with --form select, or choose others with --target"
        )
    return [
        *lines,
        f"MERGE (x)-[new:{cypher.name(TYPE_PREFIX + target.relation)} {{{OWNER}: '{EXPORT_OWNER}'}}]->(y)",
        f"ON CREATE SET new.{RUN} = toString(datetime.statement()), new.{FORMAT} = {VERSION}",
        "SET new.confidence = confidence, new.score = score",
        f"RETURN {relation} AS relation, count(*) AS written",
    ]


def _confidence(curve: ConfidenceMap) -> list[str]:
    if len(curve.scores) == 1:
        return [f"WITH x, y, score, {cypher.number(curve.confidences[0])} AS confidence"]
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
