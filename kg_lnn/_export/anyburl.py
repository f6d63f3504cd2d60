"""Path rules in the rule file format of AnyBURL and PyClause."""

import itertools
import logging
import re

from .._learned import Learned
from .._reviewing.rule_text import UnusableRuleError, path_between
from .._tree import And, Atom, Chain, Formula, Or, chain_of
from .plain_rules import plain_rules

_log = logging.getLogger("kg_lnn")
_UNWRITABLE = re.compile(r"[\s(),]")
_MOST_CONJUNCTIONS = 10_000


def export_anyburl(learned: Learned, relations: list[str], rule: int | None) -> str:
    """The format has no comments, so what is lost is logged."""
    lines, skipped = {}, 0
    for one in plain_rules(learned, relations, rule):
        for atoms in _conjunctions(one.body) or [[]]:
            try:
                chain = chain_of(path_between(one.head.variables, atoms))
            except UnusableRuleError:
                skipped += 1
                continue
            assert isinstance(chain, Chain)
            if any(_UNWRITABLE.search(atom.predicate) for atom in (one.head, *atoms)):
                skipped += 1
                continue
            body = ", ".join(f"{atom.predicate}({','.join(atom.variables)})" for atom in chain.atoms)
            figures = f"{one.counts.support + one.counts.absent}\t{one.counts.support}\t{one.confidence}"
            lines[f"{one.head.predicate}(X,Y) <= {body}"] = figures
    _log.warning(
        "Weights, walk counts, negated rules and conditions on one end are lost: each path has only its counted "
        "confidence. AnyBURL also requires a rule's nodes to differ, which these counts do not."
    )
    if skipped:
        _log.warning(
            "left out %d rules that are no paths, or have a name with a space, comma or bracket", skipped
        )
    return "".join(f"{figures}\t{text}\n" for text, figures in lines.items())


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
