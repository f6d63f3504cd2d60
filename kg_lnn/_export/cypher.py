"""One Cypher query that returns or writes the inferred facts of any number of relations."""

import math

from .._learned import ConfidenceMap, Learned
from .._marks import EXPORT_OWNER, FORMAT, OWNER, RUN, TYPE_PREFIX, VERSION
from . import cypher_text as cypher
from .cypher_graph import CypherGraph
from .cypher_paths import score_paths, score_single_path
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
    relation = cypher.string(target.relation)
    lines = score_single_path(graph, target) if target.single else score_paths(graph, target)
    known = f"EXISTS {{ {graph.match('x', (target.relation, False), 'y')} }}"
    passes = [f"score >= {cypher.number(target.cutoff)}"] if target.cutoff > -math.inf else []
    lines += [f"WITH x, y, score{cypher.where([*passes, f'NOT {known}'])}", *_confidence(target.confidence)]
    if form == "select":
        return [*lines, f"RETURN x AS head, {relation} AS relation, y AS tail, confidence, score"]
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
