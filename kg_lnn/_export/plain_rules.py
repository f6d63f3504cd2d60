"""The rules that speak for a fact, without their weights, for formats that have no place for any."""

from collections.abc import Iterator
from typing import NamedTuple

from kg_lnn._base.errors import KgLnnError
from kg_lnn._rules.formulas import plain
from kg_lnn._rules.listing import listed_bodies
from kg_lnn._rules.model import Learned, Rules, Statistics
from kg_lnn._rules.tree import HEAD, TAIL, And, Atom, Branch, ClassHead, Clause, Formula, Literals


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
    head = Atom(name, (HEAD,) if rules.kind is ClassHead else (HEAD, TAIL))
    for body, weight in listed_bodies(rules):
        counts = rules.bodies[body]
        if isinstance(body, Clause):
            yield PlainRule(head, body.literals, counts, False)
        elif isinstance(body, Branch) and not isinstance(formula := plain(body.formula), bool):
            yield PlainRule(body.head, formula, counts, rules.self_loops)
        else:
            yield (
                PlainRule(head, body, counts, rules.self_loops)
                if isinstance(body, And) and weight > 0
                else None
            )
