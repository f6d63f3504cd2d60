"""Parses the template language. Names are checked against a graph later."""

import itertools
import json
import re
from dataclasses import dataclass, field
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from .._errors import KgLnnError
from .._tree import ANYTHING, And, Atom, Definition, Formula, Not, Or, Slot
from .forms import MOST_DEPTH

MOST_CHARACTERS = 200_000

_GRAMMAR = r"""
start: (_END | rule | domain | universe | setting)*
rule: name arguments ("<-" | ":-" | "<=") any
domain: SLOT "in"i "{" choice ("," choice)* "}"
universe: NAME "in"i name
setting: NAME "=" NAME
choice: NOT? name INVERSE?
?any: all ("or"i all)*
?all: unit (("and"i | ",") unit)*
?unit: NOT unit -> negation
    | "(" any ")"
    | (name | SLOT) arguments -> leaf
arguments: "(" NAME ("," NAME)* ")"
?name: NAME | QUOTED | IRI
NOT: "not"i
INVERSE: "^-1"
SLOT: /\?\w+/
NAME: /(?!:-)[\w\/:.@-]+/
QUOTED: /"(?:[^"\\\n]|\\.)*"/
IRI: /<[A-Za-z][^\s<>]*>/
_END: ";" | "."
%ignore /\s+/
%ignore /#[^\n]*/
"""
_VARIABLE = re.compile(r"[A-Z][A-Za-z0-9]*")
_SETTINGS = ("alpha", "max_weight")
_TOKEN_WORDS = {"NAME": "a name", "SLOT": "a ?slot", "QUOTED": "a name", "IRI": "a name", "$END": "the end"}


@dataclass(frozen=True)
class Choice:
    predicate: str
    inverse: bool = False
    negated: bool = False


@dataclass
class Parsed:
    """Slots have no operands yet, operators have no weights, and an intermediate predicate is an `Atom`."""

    origin: str
    definitions: list[Definition] = field(default_factory=list)
    domains: dict[str, list[Choice]] = field(default_factory=dict)
    universes: dict[str, str] = field(default_factory=dict)
    settings: dict[str, float] = field(default_factory=dict)
    # Line and column, by name, and by name with variables. An operator's name is its kind and a number.
    places: dict[object, tuple[int, int]] = field(default_factory=dict)

    def error(self, message: str, *near: object) -> KgLnnError:
        """Points at the first of `near` that has a place."""
        place = next((self.places[key] for key in near if key in self.places), None)
        return KgLnnError(f"{self.origin}{':{}:{}'.format(*place) if place else ''}: {message}")


def parse(text: str, origin: str) -> Parsed:
    if len(text) > MOST_CHARACTERS:
        raise KgLnnError(f"{origin}: a template is limited to {MOST_CHARACTERS:,} characters")
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        raise KgLnnError(
            f"{origin}:{max(1, error.line)}:{max(1, error.column)}: {_complaint(error, text)}"
        ) from None
    reader = _Reader(Parsed(origin))
    for statement in tree.children:
        assert isinstance(statement, Tree)
        getattr(reader, statement.data)(*statement.children)
    if not reader.parsed.definitions:
        raise KgLnnError(f"{origin}: the template has no rule")
    return reader.parsed


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", propagate_positions=True)


def _complaint(error: UnexpectedInput, text: str) -> str:
    if not isinstance(error, UnexpectedToken):
        return (
            f"unexpected {text[error.pos_in_stream or 0]!r}; put a name with such characters in double quotes"
        )
    words = {
        _TOKEN_WORDS.get(name) or repr(_parser().get_terminal(name).pattern.value)
        for name in error.accepts or error.expected
        if name != "_END"
    }
    found = repr(error.token.value[:40]) if error.token else "the end"
    return f"expected {' or '.join(sorted(words))}, found {found}"


class _Reader:
    def __init__(self, parsed: Parsed) -> None:
        self.parsed = parsed
        self._numbers = itertools.count(1)

    def rule(self, name: Token, arguments: Tree[Token], body: Tree[Token]) -> None:
        head = Atom(self._name(name), self._variables(arguments))
        if len(set(head.variables)) < len(head.variables) or any(
            v.startswith(ANYTHING) for v in head.variables
        ):
            raise self._error(name, "a head needs named variables that differ")
        if any(other.head.predicate == head.predicate for other in self.parsed.definitions):
            raise self._error(name, f"{head.predicate!r} has two rules; join their bodies with 'or'")
        self.parsed.places["head", head.predicate] = _place(name)
        self.parsed.definitions.append(Definition(head, self._formula(body, 1)))

    def domain(self, slot: Token, *listed: Tree[Token]) -> None:
        if slot[1:] in self.parsed.domains:
            raise self._error(slot, f"{slot} has two domains")
        self.parsed.places["domain", slot[1:]] = _place(slot)
        self.parsed.domains[slot[1:]] = []
        for choice in listed:
            tokens = {token.type: token for token in choice.children if isinstance(token, Token)}
            inverse, negated = (tokens.pop(kind, None) is not None for kind in ("INVERSE", "NOT"))
            self.parsed.domains[slot[1:]].append(Choice(self._name(*tokens.values()), inverse, negated))

    def universe(self, variable: Token, name: Token) -> None:
        if variable in self.parsed.universes:
            raise self._error(variable, f"{variable} has two universes")
        self.parsed.places["universe", str(variable)] = _place(variable)
        self.parsed.universes[str(variable)] = self._name(name)

    def setting(self, name: Token, value: Token) -> None:
        if name not in _SETTINGS:
            raise self._error(name, f"unknown setting {name!s:.40}; there are {' and '.join(_SETTINGS)}")
        if not re.fullmatch(r"\d{1,9}\.?\d*|\.\d+", value, re.ASCII):
            raise self._error(value, f"{name} must be a number such as 0.9")
        self.parsed.places["setting", str(name)] = _place(name)
        self.parsed.settings[str(name)] = float(value)

    def _formula(self, tree: Tree[Token], depth: int) -> Formula:
        if depth > MOST_DEPTH:
            raise self._error(tree, f"a template is limited to {MOST_DEPTH} levels")
        parts = [child for child in tree.children if isinstance(child, Tree)]
        if tree.data == "negation":
            return Not(self._formula(parts[0], depth + 1))
        if tree.data != "leaf":
            name = f"{'and' if tree.data == 'all' else 'or'} {next(self._numbers)}"
            self.parsed.places[name] = _place(tree)
            operands = tuple(self._formula(part, depth + 1) for part in parts)
            return (And if tree.data == "all" else Or)(name, 1.0, (), operands)
        token, variables = tree.children[0], self._variables(parts[0])
        assert isinstance(token, Token)
        name = self._name(token)
        self.parsed.places.setdefault((name, variables), _place(token))
        return Slot(name[1:], variables, 1.0, (), ()) if token.type == "SLOT" else Atom(name, variables)

    def _variables(self, arguments: Tree[Token]) -> tuple[str, ...]:
        if len(arguments.children) > 2:
            raise self._error(arguments, "a predicate takes one or two variables")
        for token in arguments.children:
            if token != ANYTHING and not _VARIABLE.fullmatch(str(token)):
                raise self._error(
                    token, f"{token!s:.40} is no variable, which is a capital and then letters or digits"
                )
        return tuple(
            f"_{next(self._numbers)}" if token == ANYTHING else str(token) for token in arguments.children
        )

    def _name(self, token: Token) -> str:
        try:
            name = (
                json.loads(token) if token.type == "QUOTED" else token[1:-1] if token.type == "IRI" else token
            )
        except ValueError:
            raise self._error(token, "a quoted name has a bad escape") from None
        self.parsed.places.setdefault(str(name), _place(token))
        return str(name)

    def _error(self, at: Token | Tree[Token], message: str) -> KgLnnError:
        return KgLnnError("{}:{}:{}: {}".format(self.parsed.origin, *_place(at), message))


def _place(at: Token | Tree[Token]) -> tuple[int, int]:
    where = at if isinstance(at, Token) else at.meta
    return where.line or 1, where.column or 1
