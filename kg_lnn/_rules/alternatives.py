"""The plain conjunctions that a rule with `or` stands for, by which a rule is found inside a wider one."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from .formulas import atoms_in, comparisons_in, nodes_in, plain
from .printer import branch_texts, rule_text
from .rule_lines import UnusableRuleError, parse_line
from .tree import And, Atom, Definition, Formula, Or

Alternative: TypeAlias = frozenset[str]  # rules with one head, whose bodies all hold
_MOST = 1000


def alternatives(texts: Iterable[str]) -> set[Alternative]:
    found = set[Alternative]()
    for text in texts:
        with suppress(UnusableRuleError):
            rule = parse_line(text)
            if not any(isinstance(node, Or) for node in nodes_in(rule.body)):
                found.add(frozenset([text]))
                continue
            names = [rule.head.predicate, *(atom.predicate for atom in atoms_in(rule.body))]
            names += [name for test in comparisons_in(rule.body) for name in test.properties]
            found.update(_conjunctions(rule.head, plain(rule.body), dict(zip(names, names, strict=True))))
    return found


def text_of(one: Alternative) -> str:
    first, *others = sorted(one)
    return ", ".join([first, *(text.partition(" <- ")[2] for text in others)])


def branch_alternatives(definitions: Sequence[Definition], shown: Mapping[str, str]) -> set[Alternative]:
    return alternatives(branch_texts(definitions, shown))


def _conjunctions(head: Atom, body: Formula | bool, shown: Mapping[str, str]) -> list[Alternative]:
    if not isinstance(body, And | Or):
        return [frozenset([rule_text(head, body, shown)])]
    parts = [_conjunctions(head, operand, shown) for operand in body.operands]
    if isinstance(body, Or):
        return [one for part in parts for one in part]
    return [frozenset[str]().union(*chosen) for chosen in itertools.islice(itertools.product(*parts), _MOST)]
