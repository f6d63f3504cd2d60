"""The rules that speak for a fact, without their weights, for formats that have no place for any."""

from collections.abc import Iterator
from typing import NamedTuple

from kg_lnn._base.errors import KgLnnError
from kg_lnn._rules.clauses import literals_of
from kg_lnn._rules.formulas import branches, plain
from kg_lnn._rules.listing import listed_bodies, listed_branches
from kg_lnn._rules.model import Learned, MinedRules, Rules, Statistics
from kg_lnn._rules.tree import HEAD, TAIL, And, Atom, ClassHead, Formula, Literals


class PlainRule(NamedTuple):
    head: Atom
    body: Formula | Literals
    counts: Statistics
    self_loops: bool


def plain_rules(learned: Learned, relations: list[str], number: int | None) -> list[PlainRule]:
    """`number` picks one rule of the one relation, counting from 1 in the order of `Model.rules`."""
    listed = [rule for name in relations for rule in _listed(name, learned.relations[name])]
    if number is not None and not (1 <= number <= len(listed) and listed[number - 1]):
        raise KgLnnError(f"{relations[0]!r} has no rule number {number} that gives facts on its own")
    return [rule for rule in (listed if number is None else listed[number - 1 : number]) if rule]


def _listed(name: str, rules: Rules) -> Iterator[PlainRule | None]:
    if isinstance(rules, MinedRules) and rules.theory:
        for clause, counts in zip(rules.theory.clauses, rules.clauses, strict=True):
            yield PlainRule(
                Atom(name, (HEAD,) if rules.kind is ClassHead else (HEAD, TAIL)),
                literals_of(clause),
                counts,
                False,
            )
        return
    if isinstance(rules, MinedRules):
        for body, weight in listed_bodies(rules):
            rule = PlainRule(Atom(name, (HEAD, TAIL)), body, rules.bodies[body], rules.self_loops)
            yield rule if isinstance(body, And) and weight > 0 else None
        return
    for i in listed_branches(rules):
        formula = plain(branches(rules.formula)[i][1])
        yield (
            None
            if isinstance(formula, bool)
            else PlainRule(rules.definitions[-1].head, formula, rules.branches[i], rules.self_loops)
        )
