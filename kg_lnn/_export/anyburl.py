"""Paths, and rules with constants, in the rule file format of AnyBURL and PyClause."""

import itertools
import logging
import re
from collections.abc import Iterator

from kg_lnn._graph.names import node_text
from kg_lnn._rules.clauses import (
    ENDS,
    atoms_of,
    comparisons_of,
    constants_of,
    head_constants,
    kind_of,
    leading_match,
)
from kg_lnn._rules.formulas import atoms_in
from kg_lnn._rules.model import Learned
from kg_lnn._rules.parser import CLAUSE_VARIABLE
from kg_lnn._rules.tree import And, Atom, Formula, Literals, Or, RelationHead, chain_of, conjunction, steps_of
from .plain_rules import plain_rules

_log = logging.getLogger("kg_lnn")
_UNWRITABLE = re.compile(r"[\s(),]")
_MOST_CONJUNCTIONS = 10_000


def export_anyburl(learned: Learned, relations: list[str], rule: int | None) -> str:
    """The format has no comments, so what is lost is logged."""
    lines, skipped = {}, 0
    for one in plain_rules(learned, relations, rule):
        for atoms in (
            [_clause(one.head, one.body)] if isinstance(one.body, tuple) else _paths(one.head, one.body)
        ):
            if not atoms or any(
                _UNWRITABLE.search(name) for atom in atoms for name in (atom.predicate, *atom.variables)
            ):
                skipped += 1
                continue
            head, *body = (f"{atom.predicate}({','.join(atom.variables)})" for atom in atoms)
            figures = (
                f"{one.counts.support + one.counts.absent}\t{one.counts.support}\t{one.counts.confidence}"
            )
            lines[f"{head} <= {', '.join(body)}"] = figures
    _log.warning(
        "Weights are lost, and with a wide sum also its walk counts and adjustments: each rule has only its counted "
        "confidence. AnyBURL requires a rule's nodes to differ, which the counts of a wide sum or a template do not."
    )
    if skipped:
        _log.warning(
            "left out %d rules of a shape that AnyBURL lacks, or with a name that has a space, comma or bracket",
            skipped,
        )
    return "".join(f"{figures}\t{text}\n" for text, figures in lines.items())


def _paths(head: Atom, body: Formula) -> Iterator[list[Atom]]:
    """The head and atoms of each conjunction, or nothing for one that is no path."""
    for atoms in _conjunctions(body) or [[]]:
        try:
            yield [
                Atom(head.predicate, ENDS),
                *atoms_in(chain_of(steps_of(conjunction(atoms), head.variables))),
            ]
        except ValueError:
            yield []


def _clause(head: Atom, literals: Literals) -> list[Atom]:
    """The head and atoms of a clause that is one path, or one atom under a head with a constant."""
    fixed, match = head_constants(literals), leading_match(literals)
    if (
        len(literals) > 1 + len(fixed)
        or match.least > 1
        or comparisons_of(match)
        or kind_of(literals) is not RelationHead
    ):
        return []
    if not fixed:
        return next(_paths(head, conjunction(match.parts)))
    names = {v: node_text(one.node) for v, one in (constants_of(match) | fixed).items()}
    atoms = [head, *atoms_of(match)]
    if len(atoms) > 2 or len(atoms[1].variables) == 1 or any(map(CLAUSE_VARIABLE.fullmatch, names.values())):
        return []
    return [
        Atom(atom.predicate, tuple(names.get(v, v if v in ENDS else "A") for v in atom.variables))
        for atom in atoms
    ]


def _conjunctions(formula: Formula) -> list[list[Atom]]:
    """Those of the disjunctive normal form that have no negation."""
    if isinstance(formula, Or):
        return [atoms for operand in formula.operands for atoms in _conjunctions(operand)]
    if isinstance(formula, And):
        combined = itertools.islice(
            itertools.product(*map(_conjunctions, formula.operands)), _MOST_CONJUNCTIONS
        )
        return [[atom for atoms in parts for atom in atoms] for parts in combined]
    return [[formula]] if isinstance(formula, Atom) else []
