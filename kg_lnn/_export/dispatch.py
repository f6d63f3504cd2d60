"""Checks a request to export, and hands it to its format."""

import logging
import math
from dataclasses import replace

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import command, option
from kg_lnn._rules.model import ALL_PASSES, Learned
from kg_lnn._rules.printer import clause_text
from kg_lnn._rules.tree import Clause
from . import FORMATS
from .anyburl import export_anyburl
from .cypher.query import export_cypher
from .datalog import export_datalog
from .restrictions import restrictions_on
from .shacl import export_shacl
from .sparql.query import export_sparql
from .targets import ExportedRule, single_rule, whole_relation

_log = logging.getLogger("kg_lnn")
_PAIRS_IN_A_MINUTE = {"cypher": 20_000_000, "sparql": 2_000_000}  # roughly, in Neo4j and in Fuseki


def export(
    learned: Learned,
    format: str,
    targets: list[str],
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
    if from_node and not FORMATS[format]:
        raise KgLnnError("only a Cypher or SPARQL query can start from a given node")
    if rule is not None and len(targets) != 1:
        raise KgLnnError("a single rule needs exactly one target")
    if passes != 1 and (format, passes) != ("datalog", ALL_PASSES):
        raise KgLnnError("an export makes one pass; only Datalog can make all")
    targets = _expressible(learned, targets, format)
    if format == "shacl":
        return export_shacl(learned, targets, min_confidence, rule)
    if format == "datalog":
        return export_datalog(learned, targets, min_confidence, rule, recursive=passes > 1)
    if format == "anyburl":
        return export_anyburl(learned, targets, rule)
    queried = _queried(learned, targets, min_confidence, rule)
    if not from_node:
        _warn_if_heavy(queried, format)
    if format == "cypher":
        return export_cypher(learned, queried, form or "select", from_node)
    return export_sparql(learned, queried, form or "select", from_node, name_relation=len(targets) > 1)


def _expressible(learned: Learned, targets: list[str], format: str) -> list[str]:
    """The targets without a graded literal, whose measures need the rarity of every token in the graph."""
    graded = [name for name in targets if learned.relations[name].is_graded]
    for name in graded:
        clause = next(one for one in learned.relations[name].weights(Clause) if one.gates)
        problem = f"{format} cannot express ~, as in {clause_text(name, clause.literals, learned.shown)}"
        if graded == targets:
            raise KgLnnError(f"{problem}; apply it with {command('infer')} or {command('enrich')}")
        _log.warning("%s, so that relation is left out", problem)
    return [name for name in targets if name not in graded]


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
