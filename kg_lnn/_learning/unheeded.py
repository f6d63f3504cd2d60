"""Warns of the parts of a request that learning cannot heed."""

import logging
from collections.abc import Mapping

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._rules.formulas import atoms_in
from kg_lnn._rules.rule_lines import UnusableRuleError, parse_line
from kg_lnn._rules.schema import is_shape
from kg_lnn._rules.typed_clauses import PROPERTY
from kg_lnn._rules.typed_constraints import constraint_of, is_constraint
from .budget import plan_budget
from .given_rules import GraphNames
from .job import LearningJob

_log = logging.getLogger("kg_lnn")


def warn_of_options(job: LearningJob, max_length: int | None) -> None:
    """`max_length` is as it was given."""
    settings, longest = job.settings, plan_budget(job.graph, job.settings).max_length
    given = {"effort": settings.effort != "normal", "max_rules": settings.max_rules, "max_length": max_length}
    if job.templates and any(given.values()):
        idle = ", ".join(option(name) for name, is_given in given.items() if is_given)
        _log.warning("a template states its own rules, so this has no effect: %s", idle)
    elif (max_length or job.chains) and longest < settings.max_length:
        relations = len(job.graph.relations)
        _log.warning(
            "among %d relations, paths have at most %d steps and not %d",
            relations,
            longest,
            settings.max_length,
        )
    elif job.chains and max_length and max_length > settings.max_length:
        _log.warning(
            "the chain has %d slots, so %s has no effect",
            settings.max_length,
            option("max_length", max_length),
        )


def warn_of_mistyped_rules(job: LearningJob, source: IndexedGraph, places: Mapping[str, str]) -> None:
    """`places` has the file and line of each rule that is off, or "" for one to pass over."""
    own = {"edges", *(one.head.predicate for definitions in job.templates.values() for one in definitions)}
    for text, place in places.items():
        names = GraphNames(source)
        try:
            if is_shape(text):
                continue
            if is_constraint(text):
                constraint_of(text, "rule", names.predicate)
                continue
            rule = parse_line(text)
            for atom in (atom for atom in (rule.head, *atoms_in(rule.body)) if atom.predicate not in own):
                is_value = atom is rule.head and rule.value is not None
                names.predicate(atom.predicate, PROPERTY if is_value else len(atom.variables))
        except (UnusableRuleError, KgLnnError):
            if place:
                _log.warning(
                    "%s: %s switches nothing off: %s", place, text, names.first_unknown or "it is no rule"
                )
