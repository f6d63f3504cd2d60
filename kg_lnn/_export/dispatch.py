"""Checks a request to export, and hands it to its format."""

import logging
import math
from dataclasses import replace

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import command, option
from kg_lnn._rules.model import ALL_PASSES, Learned
from kg_lnn._rules.printer import clause_text
from kg_lnn._rules.tree import UNDIRECTED, Clause
from . import FORMATS
from .anyburl import export_anyburl
from .cypher.query import export_cypher
from .cypher.violations import export_violations
from .datalog import export_datalog
from .owl import export_owl
from .restrictions import restrictions_on
from .shacl import export_shacl
from .shapes import export_shapes
from .sparql.query import export_sparql
from .sql.query import beyond_sql, export_sql
from .targets import ExportedRule, single_rule, whole_relation

_log = logging.getLogger("kg_lnn")
_PAIRS_IN_A_MINUTE = {"cypher": 20_000_000, "sparql": 2_000_000}  # roughly, in Neo4j and in Fuseki


def export(
    learned: Learned,
    format: str,
    named: list[str] | None,
    form: str | None,
    min_confidence: float,
    rule: int | None,
    from_node: bool,
    passes: int,
) -> str:
    if format not in FORMATS:
        raise KgLnnError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    if form is not None and form not in FORMATS[format]:
        forms = " and ".join(FORMATS[format])
        raise KgLnnError(f"{format} has no form {form!r}" + (f", only {forms}" if forms else ""))
    if from_node and format not in ("cypher", "sparql"):
        raise KgLnnError("only a Cypher or SPARQL query can start from a given node")
    targets = list(learned.relations) if named is None else named
    if rule is not None and len(targets) != 1:
        raise KgLnnError("a single rule needs exactly one target")
    if passes != 1 and (format, passes) != ("datalog", ALL_PASSES):
        raise KgLnnError("an export makes one pass; only Datalog can make all")
    if format in ("shapes", "owl") or form == "violations":
        if rule is not None or from_node:
            raise KgLnnError("a schema has no single rule and no start node")
        return _schema(learned if named is None else _about(learned, set(named)), format)
    targets = _expressible(learned, targets, format)
    if format == "shacl":
        return export_shacl(learned, targets, min_confidence, rule)
    if format == "datalog":
        return export_datalog(learned, targets, min_confidence, rule, recursive=passes > 1)
    if format == "anyburl":
        return export_anyburl(learned, targets, rule)
    queried = _queried(learned, targets, min_confidence, rule)
    if format == "sql":
        return export_sql(learned, queried, form or "triples")
    if not from_node:
        _warn_if_heavy(queried, format)
    if format == "cypher":
        return export_cypher(learned, queried, form or "select", from_node)
    return export_sparql(learned, queried, form or "select", from_node, name_relation=len(targets) > 1)


def _about(learned: Learned, names: set[str]) -> Learned:
    return replace(
        learned,
        constraints={
            one: its
            for one, its in learned.constraints.items()
            if names & {*one.predicates} or one.kind == UNDIRECTED
        },
        shapes={one: its for one, its in learned.shapes.items() if names & {*one.predicates}},
        axioms=tuple(one for one in learned.axioms if names & {one.relation, *one.others}),
    )


def _schema(learned: Learned, format: str) -> str:
    if not (learned.axioms if format == "owl" else learned.shapes):
        _log.warning(
            "the model has no %s: its graph had none, or it was learned with %s or by an earlier release",
            "axiom" if format == "owl" else "shape",
            option("constraints", False),
        )
    if format == "shapes" and learned.origin.kind == "neo4j":
        _log.warning("to test these in Neo4j, export cypher with %s", option("form", "violations"))
    return {"shapes": export_shapes, "owl": export_owl, "cypher": export_violations}[format](learned)


def _expressible(learned: Learned, targets: list[str], format: str) -> list[str]:
    """The targets that the format can express."""
    causes = {name: cause for name in targets if (cause := _beyond(learned, name, format))}
    for cause in causes.values():
        problem = f"{format} cannot express {cause}"
        if list(causes) == targets:
            raise KgLnnError(f"{problem}; apply it with {command('infer')} or {command('enrich')}")
        _log.warning("%s, so that relation is left out", problem)
    return [name for name in targets if name not in causes]


def _beyond(learned: Learned, name: str, format: str) -> str | None:
    """No format has a graded literal, whose measures need the rarity of every token in the graph."""
    rules = learned.relations[name]
    if clause := next((one for one in rules.weights(Clause) if one.gates), None):
        return f"~, as in {clause_text(name, clause.literals, learned.shown)}"
    cause = beyond_sql(rules) if format == "sql" else None
    return cause and f"{cause}, as in the rules for {learned.shown[name]!r}"


def _warn_if_heavy(targets: list[ExportedRule], format: str) -> None:
    pairs = sum(target.pairs for target in targets)
    if pairs > _PAIRS_IN_A_MINUTE[format]:
        _log.warning(
            "on the graph that they were learned from, these rules join about %s pairs, which may be too much "
            "for a database; give %s or %s, or learn with %s or a lower %s",
            f"{pairs:,}",
            option("from_node", True),
            option("targets"),
            option("rule_set", "short"),
            option("max_length"),
        )


def _queried(
    learned: Learned, relations: list[str], min_confidence: float, rule: int | None
) -> list[ExportedRule]:
    if rule is not None:
        return [single_rule(learned, relations[0], rule)]
    targets = (
        replace(
            whole_relation(learned, name, min_confidence),
            restrictions=restrictions_on(learned, learned.heads[name]),
        )
        for name in relations
    )
    able = [target for target in targets if target.cutoff < math.inf]
    if not able:
        _log.warning("no rule reaches a confidence of %s, so the query finds nothing", min_confidence)
    return able
