"""Parses the rule language into rule trees. Names are checked against a graph later."""

import itertools
import json
import re
from dataclasses import dataclass, field, replace
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.values import LONGEST_TEXT, Value, typed_value, value_of
from .formulas import MOST_DEPTH, children, comparison_problem
from .tree import (
    ANYTHING,
    HEAD,
    LIKE,
    OPERATORS,
    TAIL,
    And,
    Atom,
    Compare,
    Definition,
    Formula,
    Match,
    Not,
    Or,
    Same,
    Slot,
)

MOST_CHARACTERS = 200_000

_GRAMMAR = r"""
start: (_END | rule | domain | universe | setting)*
rule: name arguments [EQUALS name] ("<-" | ":-" | AT_MOST) any
constraint: NAME ("<-" | ":-" | AT_MOST) any | NAME any
domain: SLOT "in"i "{" choice ("," choice)* "}"
universe: NAME "in"i name
setting: NAME EQUALS NAME
choice: NOT? name INVERSE?
?any: all ("or"i all)*
?all: unit (("and"i | ",") unit)*
?unit: NOT unit -> negation
    | AT_LEAST unit -> counted
    | "(" any ")"
    | (name | SLOT) arguments -> leaf
    | NAME EQUALS NAME -> same
    | NAME LIKE NAME -> alike
    | name arguments operator name arguments? ANY_CASE? -> comparison
    | name arguments MINUS name arguments operator name -> comparison
?operator: EQUALS | AT_MOST | ORDER | STARTS_WITH | LIKE
arguments: "(" name ("," name)* ")"
?name: NAME | QUOTED | IRI
NOT: "not"i
AT_LEAST.2: /at\s+least\s+[1-9][0-9]{0,5}\b/i
INVERSE: "^-1"
EQUALS: "="
LIKE: "~"
AT_MOST: "<="
ORDER: />=|>|<(?![=-]|[A-Za-z][^\s<>]*>)/
STARTS_WITH.2: /starts\s+with\b/i
ANY_CASE.2: /ignoring\s+case\b/i
MINUS.2: /[-−](?=\s)/
SLOT: /\?\w+/
NAME: /(?!:-)[\w\/:.@-]+/
QUOTED: /"(?:[^"\\\n]|\\.)*"/
IRI: /<[A-Za-z][^\s<>]*>/
_END: ";" | "."
%ignore /\s+/
%ignore /#[^\n]*/
"""
_VARIABLE = re.compile(r"[A-Z][A-Za-z0-9]*")
# In a clause any other argument is a constant.
CLAUSE_VARIABLE = re.compile(r"[A-Z]\d?|_\d*|\?.*")
_OPERATOR_TOKENS = ("EQUALS", "AT_MOST", "ORDER", "STARTS_WITH", "ANY_CASE", "LIKE")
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


def parse(text: str, origin: str, *, clause: bool = False) -> Parsed:
    """Reads a template, or else a `clause`. That may have counts, and constants, which keep or get quotes."""
    reader = _Reader(Parsed(origin), clause)
    for statement in _syntax(text, origin, "start").children:
        assert isinstance(statement, Tree)
        getattr(reader, statement.data)(*statement.children)
    if not reader.parsed.definitions:
        raise KgLnnError(f"{origin}: the template has no rule")
    return reader.parsed


def parse_constraint(text: str, origin: str) -> tuple[str, Formula]:
    """Its first word, such as `false`, and its body. Whatever is counted is a `Match` of its atoms."""
    word, *_, body = _syntax(text, origin, "constraint").children
    assert isinstance(body, Tree)
    return str(word).lower(), _Reader(Parsed(origin), True, counted=(And, Or)).formula(body, 1)


def _syntax(text: str, origin: str, start: str) -> Tree[Token]:
    if len(text) > MOST_CHARACTERS:
        raise KgLnnError(f"{origin}: a template is limited to {MOST_CHARACTERS:,} characters")
    try:
        return _parser(start).parse(text)
    except UnexpectedInput as error:
        raise KgLnnError(
            f"{origin}:{max(1, error.line)}:{max(1, error.column)}: {_complaint(error, text, start)}"
        ) from None


@cache
def _parser(start: str) -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", propagate_positions=True, start=start)


def _complaint(error: UnexpectedInput, text: str, start: str) -> str:
    if not isinstance(error, UnexpectedToken):
        return (
            f"unexpected {text[error.pos_in_stream or 0]!r}; put a name with such characters in double quotes"
        )
    words = {
        _TOKEN_WORDS.get(name) or repr(_parser(start).get_terminal(name).pattern.value)
        for name in error.accepts or error.expected
        if name not in ("_END", "AT_LEAST", "ORDER", "STARTS_WITH", "ANY_CASE", "MINUS", "LIKE")
    }
    found = repr(error.token.value[:40]) if error.token else "the end"
    return f"expected {' or '.join(sorted(words))}, found {found}"


class _Reader:
    def __init__(self, parsed: Parsed, clause: bool, counted: tuple[type[And | Or], ...] = (And,)) -> None:
        self.parsed, self._clause, self._counted = parsed, clause, counted
        self._numbers = itertools.count(1)

    def rule(
        self, name: Token, arguments: Tree[Token], _: Token | None, value: Token | None, *rest: Tree[Token]
    ) -> None:
        head = Atom(self._name(name), self._variables(arguments))
        repeats = len(set(head.variables)) < len(head.variables) and not self._clause
        if repeats or any(v.startswith(ANYTHING) for v in head.variables):
            raise self._error(name, "a head needs named variables that differ")
        if any(other.head.predicate == head.predicate for other in self.parsed.definitions):
            raise self._error(name, f"{head.predicate!r} has two rules; join their bodies with 'or'")
        self.parsed.places["head", head.predicate] = _place(name)
        self.parsed.definitions.append(
            Definition(head, self.formula(rest[-1], 1), value=value and self._value(value))
        )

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

    def setting(self, name: Token, _: Token, value: Token) -> None:
        if name not in _SETTINGS:
            raise self._error(name, f"unknown setting {name!s:.40}; there are {' and '.join(_SETTINGS)}")
        if not re.fullmatch(r"\d{1,9}\.?\d*|\.\d+", value, re.ASCII):
            raise self._error(value, f"{name} must be a number such as 0.9")
        self.parsed.places["setting", str(name)] = _place(name)
        self.parsed.settings[str(name)] = float(value)

    def formula(self, tree: Tree[Token], depth: int) -> Formula:
        if depth > MOST_DEPTH:
            raise self._error(tree, f"a template is limited to {MOST_DEPTH} levels")
        parts = [child for child in tree.children if isinstance(child, Tree)]
        if tree.data == "negation":
            return Not(self.formula(parts[0], depth + 1))
        if tree.data == "counted":
            inner = self.formula(parts[0], depth + 1)
            atoms = tuple(one for one in children(inner) or (inner,) if isinstance(one, Atom | Compare))
            if (
                not self._clause
                or not isinstance(inner, (*self._counted, Atom, Compare))
                or len(atoms) < len(children(inner))
            ):
                raise self._error(tree, "'at least' counts the matches of atoms, and only in a clause")
            return Match(atoms, int(str(tree.children[0]).split()[-1]))
        if tree.data == "same":
            if tree.children[::2] != [HEAD, TAIL]:
                raise self._error(tree, f"of nodes, only {HEAD} = {TAIL} can be compared")
            return Same()
        if tree.data == "alike":
            return Compare(
                (), tuple(self._argument(one) for one in tree.children[::2] if isinstance(one, Token)), LIKE
            )
        if tree.data == "comparison":
            return self._comparison(tree, parts)
        if tree.data != "leaf":
            name = f"{'and' if tree.data == 'all' else 'or'} {next(self._numbers)}"
            self.parsed.places[name] = _place(tree)
            operands = tuple(self.formula(part, depth + 1) for part in parts)
            return (And if tree.data == "all" else Or)(name, 1.0, (), operands)
        token, variables = tree.children[0], self._variables(parts[0])
        assert isinstance(token, Token)
        name = self._name(token)
        self.parsed.places.setdefault((name, variables), _place(token))
        return Slot(name[1:], variables, 1.0, (), ()) if token.type == "SLOT" else Atom(name, variables)

    def _comparison(self, tree: Tree[Token], arguments: list[Tree[Token]]) -> Compare:
        tokens = [child for child in tree.children if isinstance(child, Token)]
        names = [token for token in tokens if token.type in ("NAME", "QUOTED", "IRI")]
        operator = " ".join(" ".join(one for one in tokens if one.type in _OPERATOR_TOKENS).lower().split())
        if operator not in OPERATORS:
            raise self._error(tree, "'ignoring case' goes only with =")
        if any(len(one.children) > 1 for one in arguments):
            raise self._error(tree, "a property takes one variable")
        test = Compare(
            tuple(map(self._name, names[: len(arguments)])),
            tuple(self._variables(one)[0] for one in arguments),
            operator,
        )
        for other in map(self._value, names[len(arguments) :]):
            test = (
                replace(test, variables=(*test.variables, other))
                if isinstance(other, str)
                else replace(test, constant=other)
            )
        if problem := comparison_problem(test):
            raise self._error(tree, problem)
        return test

    def _value(self, token: Token) -> Value | str:
        """A constant, or the name of a variable. Whatever is quoted is a text."""
        text = self._name(token)
        if token.type == "NAME":
            text = text.removesuffix(".")
            if CLAUSE_VARIABLE.fullmatch(text):
                return text
        if value := (token.type == "NAME" and typed_value(text)) or value_of(text):
            return value
        raise self._error(token, f"a text must have 1 to {LONGEST_TEXT} characters")

    def _variables(self, arguments: Tree[Token]) -> tuple[str, ...]:
        if len(arguments.children) > 2:
            raise self._error(arguments, "a predicate takes one or two variables")
        return tuple(self._argument(token) for token in arguments.children if isinstance(token, Token))

    def _argument(self, token: Token) -> str:
        if token == ANYTHING:
            return f"_{next(self._numbers)}"
        if (CLAUSE_VARIABLE if self._clause else _VARIABLE).fullmatch(token):
            return str(token)
        if self._clause:
            return json.dumps(self._name(token))
        raise self._error(
            token, f"{token!s:.40} is no variable, which is a capital and then letters or digits"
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
