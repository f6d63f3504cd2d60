"""One SELECT for the inferred facts of any number of targets."""

import itertools
import math

from kg_lnn._export.layout import block, double
from kg_lnn._export.path_tables import PathTables
from kg_lnn._export.targets import ExportedRule
from kg_lnn._graph.names import TYPE_RELATION
from kg_lnn._rules.formulas import comparisons_in
from kg_lnn._rules.model import ConfidenceMap, Learned, Rules
from kg_lnn._rules.tree import HEAD, TAIL, Branch, ClassHead, Clause, ValueHead
from .clauses import clause_pairs
from .constraints import entrants, turning, winners
from .graph import SqlGraph
from .path_sums import path_scores
from .text import comment, nested, select, string, union_all, with_tables

_NOTHING = "SELECT '' AS head, '' AS relation, '' AS tail, 0e0 AS score, 0e0 AS confidence WHERE false"


def export_sql(learned: Learned, targets: list[ExportedRule], form: str) -> str:
    lines, query = ["-- Rules learned by kg-lnn, for DuckDB and Spark."], _NOTHING
    if targets:
        graph = SqlGraph(learned)
        proposed = union_all(_proposed(graph, target, i) for i, target in enumerate(targets))
        comments, tables = graph.tables(form)
        lines += comments
        query = with_tables(tables, winners(learned, [target.head for target in targets], proposed))
    return "\n".join([*lines, query]) + "\n"


def beyond_sql(rules: Rules) -> str | None:
    """What these rules have that the export cannot express, if anything."""
    found = {
        "a template": rules.weights(Branch),
        "the inference of a value": rules.kind is ValueHead,
        "tests on values": [test for clause in rules.weights(Clause) for test in comparisons_in(clause)],
        "clusters of duplicates": rules.matches,
    }
    return next((cause for cause, parts in found.items() if parts), None)


def _proposed(graph: SqlGraph, target: ExportedRule, number: int) -> str:
    head, scored, tail = turning(HEAD, TAIL), _scores(graph, target), turning(TAIL, HEAD)
    if target.cutoff > -math.inf:
        scored = select("*", nested(scored), where=[f"score >= {double(target.cutoff)}"])
    relation = string(target.head.name)
    if not target.restrictions.undirected:
        head, tail = HEAD, TAIL
    if isinstance(target.head, ClassHead):
        relation, tail = string(TYPE_RELATION), relation
    columns = f"{number} AS target, {head} AS head, {relation} AS relation, {tail} AS tail, X, Y, score, turned, wins"
    rows = entrants(graph, target.head, scored, target.restrictions)
    return select(f"{columns}, {_confidence(target.confidence)} AS confidence", nested(rows))


def _scores(graph: SqlGraph, target: ExportedRule) -> str:
    """X, Y and `score`: the bias plus what each body adds."""
    rules, output = target.rules, target.rules.outputs["fact"]
    parts = [
        f"{comment(target.comments[one])}\n"
        + select(f"X, Y, {double(weight)} AS weight", nested(clause_pairs(graph, one.literals)))
        for one, weight in rules.weights(Clause).items()
    ]
    if not parts:
        return path_scores(graph, PathTables(output, rules.self_loops))
    columns = f"X, Y, {double(output.intercept)} + sum(weight) AS score"
    return select(columns, nested(union_all(parts)), group_by="X, Y")


def _confidence(curve: ConfidenceMap) -> str:
    """Linear in the score between the curve's points, and flat beyond them."""
    points = list(zip(curve.scores, curve.confidences, strict=True))
    cases = [f"WHEN score < {double(curve.scores[0])} THEN {double(curve.confidences[0])}"]
    for (left, low), (right, high) in itertools.pairwise(points):
        if left < right:
            rise = f" + {double((high - low) / (right - left))} * (score - {double(left)})" * (low < high)
            cases.append(f"WHEN score < {double(right)} THEN {double(low)}{rise}")
    return "\n".join(block("CASE", cases, f"ELSE {double(curve.confidences[-1])} END"))
