"""The rules that speak for a fact, without their weights, for formats that have no place for any."""

from collections.abc import Iterator
from typing import NamedTuple

from .._errors import KgLnnError
from .._learned import Learned, PathRules, Rules, Statistics
from .._printing import listed_bodies, listed_branches
from .._templates.forms import branches
from .._templates.text import plain
from .._tree import HEAD, TAIL, And, Atom, Chain, Formula


class PlainRule(NamedTuple):
    head: Atom
    body: Formula
    counts: Statistics
    self_loops: bool

    @property
    def confidence(self) -> float:
        return self.counts.support / max(1, self.counts.support + self.counts.absent)


def plain_rules(learned: Learned, relations: list[str], number: int | None) -> list[PlainRule]:
    """`number` picks one rule of the one relation, counting from 1 in the order of `Model.rules`."""
    listed = [rule for name in relations for rule in _listed(name, learned.relations[name])]
    if number is not None and not (1 <= number <= len(listed) and listed[number - 1]):
        raise KgLnnError(f"{relations[0]!r} has no rule number {number} that gives facts on its own")
    return [rule for rule in (listed if number is None else listed[number - 1 : number]) if rule]


def _listed(name: str, rules: Rules) -> Iterator[PlainRule | None]:
    if isinstance(rules, PathRules):
        for body, weight in listed_bodies(rules):
            if isinstance(body, Chain) and weight > 0:
                yield PlainRule(
                    Atom(name, (HEAD, TAIL)),
                    And("", 1.0, (), body.atoms),
                    rules.bodies[body],
                    rules.self_loops,
                )
            else:
                yield None
        return
    for i in listed_branches(rules):
        formula = plain(branches(rules.formula)[i][1])
        yield (
            None
            if isinstance(formula, bool)
            else PlainRule(rules.definitions[-1].head, formula, rules.branches[i], rules.self_loops)
        )
