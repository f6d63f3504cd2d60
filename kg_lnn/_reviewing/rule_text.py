"""Parses one line of a path rule, as kg-lnn prints it or as AnyBURL or AMIE do."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from .._tree import ANYTHING, HEAD, TAIL, Atom, Body, Edges, Same, chain_of

_LONGEST_RULE = 20_000
_MOST_STEPS = 20

_NAME = r'"(?:[^"\\]|\\.)*+"|<[^<>\s]*+>|[^\s(),"][^()]*+'
# A constant may hold brackets and commas of its own, so the arguments end where the next atom begins.
_ATOM = re.compile(rf"\s*+({_NAME})\s*+\((.*?)\)\s*+(?:$|,|(?i:and)\s|(?=<-|<=|:-))")
_ARROW = re.compile(r"<-|<=|:-")
_NEGATED = re.compile(r"(?i:not)(?:\s*\((.*)\)|\s(.*))")
_FIGURES = re.compile(r"(?:[\d.eE+-]++\t)*+")
_VARIABLE = re.compile(r"[A-Z]\d?|_")


class UnusableRuleError(Exception):
    """The message is the kind of rule, in the plural."""


class Clause(NamedTuple):
    """Names are as typed. A body that is `None` stands for X = Y."""

    head: Atom
    atoms: list[Atom] | None
    negated: bool


def parse_clause(line: str) -> Clause:
    if len(line) > _LONGEST_RULE:
        raise UnusableRuleError("unreadable")
    if line.startswith("?") and "=>" in line:
        return _amie_clause(line.partition("\t")[0])
    text = _FIGURES.sub("", line, count=1).strip().removesuffix(".")
    first = _ATOM.match(text)
    arrow = first and _ARROW.match(text, first.end())
    if not first or not arrow:
        raise UnusableRuleError("unreadable")
    body = text[arrow.end() :].strip()
    if negated := _NEGATED.fullmatch(body):
        body = (negated[1] or negated[2] or "").strip()
    if re.fullmatch(r"X\s*=\s*Y", body):
        return Clause(_atom(first), None, bool(negated))
    atoms, position = [], 0
    while position < len(body):
        found = _ATOM.match(body, position)
        if found is None:
            raise UnusableRuleError("unreadable")
        atoms.append(_atom(found))
        position = found.end()
    return Clause(_atom(first), atoms, bool(negated))


def body_of(clause: Clause, meaning: Callable[[str, int], str]) -> Body:
    """`meaning` gives the predicate for a name and its number of variables."""
    ends, atoms = clause.head.variables, clause.atoms
    if not all(
        _VARIABLE.fullmatch(v) or v.startswith("?")
        for atom in (clause.head, *(atoms or ()))
        for v in atom.variables
    ):
        raise UnusableRuleError("with a constant")
    if len(ends) != 2 or ends[0] == ends[1]:
        raise UnusableRuleError("that are no path from X to Y")
    if atoms is None:
        return Same()
    if len(atoms) == 1 and len(set(atoms[0].variables) & set(ends)) == 1 and len(atoms[0].variables) <= 2:
        variables = tuple({ends[0]: HEAD, ends[1]: TAIL}.get(v, ANYTHING) for v in atoms[0].variables)
        if atoms[0].predicate == "edges" and len(variables) == 1:
            return Edges(variables[0])
        return Atom(meaning(atoms[0].predicate, len(variables)), variables)
    return chain_of([(meaning(name, 2), backwards) for name, backwards in path_between(ends, atoms)])


def path_between(ends: tuple[str, ...], atoms: list[Atom]) -> list[tuple[str, bool]]:
    """The (relation, walked backwards) steps that the atoms, in any order, take from one end to the other."""
    steps, here, left = list[tuple[str, bool]](), ends[0], list(atoms)
    while left and here not in (ends[-1], ANYTHING) and len(steps) < _MOST_STEPS:
        touching = [atom for atom in left if here in atom.variables]
        if len(touching) != 1 or not len(touching[0].variables) == len(set(touching[0].variables)) == 2:
            break
        left.remove(touching[0])
        backwards = touching[0].variables[1] == here
        steps.append((touching[0].predicate, backwards))
        here = touching[0].variables[not backwards]
    if left or not steps or here != ends[-1]:
        raise UnusableRuleError("that are no path from X to Y")
    return steps


def _atom(found: re.Match[str]) -> Atom:
    try:
        name = json.loads(found[1]) if found[1].startswith('"') else found[1].strip()
    except ValueError:
        raise UnusableRuleError("unreadable") from None
    return Atom(name, tuple(variable.strip() for variable in found[2].split(",")))


def _amie_clause(text: str) -> Clause:
    """`?a  s  ?f  ?f  t  ?b   => ?a  r  ?b`"""
    body, head = (part.split() for part in text.split("=>", 1))
    if len(body) % 3 or len(head) != 3:
        raise UnusableRuleError("unreadable")
    words = [*head, *body]
    if not all(word.startswith("?") for i, word in enumerate(words) if i % 3 != 1):
        raise UnusableRuleError("with a constant")
    atoms = [Atom(words[i + 1], (words[i], words[i + 2])) for i in range(0, len(words), 3)]
    return Clause(atoms[0], atoms[1:], False)
