"""Reads one line of a rule file: in the rule language, or as AnyBURL or AMIE write it."""

import json
import re
from collections.abc import Callable
from functools import lru_cache

from kg_lnn._base.errors import KgLnnError
from .formulas import atoms_in
from .parser import CLAUSE_VARIABLE, parse
from .tree import (
    ANYTHING,
    HEAD,
    TAIL,
    Atom,
    Body,
    Constants,
    Definition,
    Edges,
    Not,
    Step,
    chain_of,
    conjunction,
    steps_of,
)

_LONGEST_RULE = 20_000
_FIGURES = re.compile(r"(?:[\d.eE+-]++\t)++")
# The columns before a rule in the table of `kg-lnn rules`.
_TABLE_FIGURES = re.compile(r"(?:[~+-]?\d[\d.,]*+%?\s++){2,}+")
# AnyBURL quotes nothing, and a constant may hold brackets and commas, so arguments end where the next atom begins.
_NAME = r'"(?:[^"\\]|\\.)*+"|<[^<>\s]*+>|[^\s(),"][^()]*+'
_ATOM = re.compile(rf"\s*+({_NAME})\s*+\((.*?)\)\s*+(?:$|,|(?i:and)\s|(?=<-|<=|:-))")
_ADJUSTMENT = re.compile(r"(.*?\(X, ?Y\)) scores (higher|lower) if (.*)")
_ARROW = re.compile(r"<-|<=|:-")


class UnusableRuleError(Exception):
    """The message is the kind of rule, in the plural."""


@lru_cache(maxsize=4096)
def parse_line(line: str) -> Definition:
    """The rule, with its names as typed and its constants as JSON strings."""
    if len(line) > _LONGEST_RULE:
        raise UnusableRuleError("unreadable")
    if "=>" in line and any(word.startswith("?") for word in line.split(maxsplit=3)[:3:2]):
        return _amie_rule(line)
    if figures := _FIGURES.match(line):
        return _anyburl_rule(line[figures.end() :])
    if figures := _TABLE_FIGURES.match(line):
        line = line[figures.end() :]
    if adjustment := _ADJUSTMENT.fullmatch(line):
        negation = "not " * (adjustment[2] == "lower")
        line = f"{adjustment[1]} <- {negation}({adjustment[3]})"
    try:
        (rule,) = parse(line, "rule", clause=True).definitions
    except (KgLnnError, ValueError):
        return _anyburl_rule(line)
    return rule


def body_of(rule: Definition, meaning: Callable[[str, int], str]) -> Body:
    """The path or condition that the rule has or negates. `meaning` gives the predicate for a name and its arity."""
    ends, body = rule.head.variables, rule.body.operand if isinstance(rule.body, Not) else rule.body
    if not all(CLAUSE_VARIABLE.fullmatch(v) for atom in (rule.head, *atoms_in(body)) for v in atom.variables):
        raise UnusableRuleError("with a constant")
    if len(ends) != 2 or ends[0] == ends[1]:
        raise UnusableRuleError("that are no path from X to Y")
    if isinstance(body, Atom) and len(set(body.variables) & set(ends)) == 1 and len(body.variables) <= 2:
        variables = tuple({ends[0]: HEAD, ends[1]: TAIL}.get(v, ANYTHING) for v in body.variables)
        if body.predicate == "edges" and len(variables) == 1:
            return Edges(variables[0])
        if body.predicate == "constants" and len(variables) == 1:
            return Constants(variables[0])
        return Atom(meaning(body.predicate, len(variables)), variables)
    try:
        steps = steps_of(body, ends)
    except ValueError:
        raise UnusableRuleError("that are no path from X to Y") from None
    return chain_of([Step(meaning(name, 2), backwards) for name, backwards in steps])


def _anyburl_rule(text: str) -> Definition:
    """`r(X,Y) <= s(X,A), t(A,Y)`"""
    text = text.strip().removesuffix(".")
    found = _ATOM.match(text)
    arrow = found and _ARROW.match(text, found.end())
    if not found or not arrow:
        raise UnusableRuleError("unreadable")
    atoms, position = [_atom(found)], arrow.end()
    while position < len(text):
        if (found := _ATOM.match(text, position)) is None:
            raise UnusableRuleError("unreadable")
        atoms.append(_atom(found))
        position = found.end()
    return _rule(*atoms)


def _atom(found: re.Match[str]) -> Atom:
    try:
        name = json.loads(found[1]) if found[1].startswith('"') else found[1].strip()
    except ValueError:
        raise UnusableRuleError("unreadable") from None
    arguments = [argument.strip() for argument in found[2].split(",")]
    # A constant may hold commas. It is then all that stands beside the one variable.
    if len(arguments) > 2:
        first_is_variable = CLAUSE_VARIABLE.fullmatch(arguments[0])
        arguments = [
            one.strip() for one in (found[2].split if first_is_variable else found[2].rsplit)(",", 1)
        ]
    # AnyBURL's word for a self-loop.
    if "me_myself_i" in arguments:
        arguments = [arguments[arguments[0] == "me_myself_i"]] * 2
    return Atom(name, tuple(map(_argument, arguments)))


def _argument(text: str) -> str:
    return text if CLAUSE_VARIABLE.fullmatch(text) else json.dumps(text)


def _amie_rule(text: str) -> Definition:
    """`?a  s  ?f  ?f  t  ?b   => ?a  r  ?b`, with spaces or tabs between the words, and any figures after a tab."""
    before, after = (part.strip() for part in text.split("=>", 1))
    if "\t" in before:
        body, head = ([word.strip() for word in part.split("\t") if word.strip()] for part in (before, after))
    else:
        body, head = before.split(), after.partition("\t")[0].split()
    head = head[:3] if "\t" in before else head
    if len(body) % 3 or len(head) != 3:
        raise UnusableRuleError("unreadable")
    words = [*head, *body]
    ends = [word if word.startswith("?") else json.dumps(word) for word in words]
    return _rule(*(Atom(words[i + 1], (ends[i], ends[i + 2])) for i in range(0, len(words), 3)))


def _rule(head: Atom, *body: Atom) -> Definition:
    return Definition(head, body[0] if len(body) == 1 else conjunction(body))
