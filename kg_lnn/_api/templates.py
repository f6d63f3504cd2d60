"""Templates as callers write them, in text or with Python operators."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike, read_text
from kg_lnn._graph.names import Node, name_text
from kg_lnn._rules.parser import MOST_CHARACTERS, parse

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

    from .graph import Graph


@dataclass(frozen=True)
class _Formula:
    """Combined with `&`, `|` and `~`. `head << body` is a rule."""

    text: str
    operator: str = ""
    domains: frozenset[str] = frozenset()

    def __and__(self, other: _Formula) -> _Formula:
        return self._joined("and", other)

    def __or__(self, other: _Formula) -> _Formula:
        return self._joined("or", other)

    def __invert__(self) -> _Formula:
        return _Formula(f"not {self._inside('not')}", "", self.domains)

    def __lshift__(self, body: _Formula) -> _Formula:
        return _Formula(f"{self.text} <- {body.text}", "<-", body.domains)

    def _joined(self, operator: str, other: _Formula) -> _Formula:
        if self.operator == "<-":
            raise KgLnnError("put a rule's body in parentheses, since << binds more tightly than & and |")
        text = f"{self._inside(operator)} {operator} {other._inside(operator)}"
        return _Formula(text, operator, self.domains | other.domains)

    def _inside(self, operator: str) -> str:
        return self.text if self.operator in ("", operator) else f"({self.text})"


@dataclass(frozen=True)
class Predicate:
    """A relation, a type or an intermediate predicate. Call it with variables to get an atom.

    Among a slot's choices, `p.inverse` is the relation backwards and `~p` its negation.
    """

    name: str
    _prefix: str = ""
    _suffix: str = ""

    def __call__(self, *variables: str) -> _Formula:
        return _Formula(
            f"{self._prefix}{name_text(self.name)}{_arguments(variables[:: -1 if self._suffix else 1])}"
        )

    def __invert__(self) -> Predicate:
        return replace(self, _prefix="" if self._prefix else "not ")

    @property
    def inverse(self) -> Predicate:
        return replace(self, _suffix="" if self._suffix else "^-1")


class Slot:
    """A predicate that learning chooses among `choices`, or among all. Call it with variables to get an atom."""

    def __init__(self, name: str, choices: Iterable[str | Predicate] | None = None) -> None:
        if not re.fullmatch(r"\w+", name):
            raise KgLnnError(f"a slot's name must be letters, digits or _, not {name!r}")
        self._name, self._domains = name, frozenset[str]()
        if choices is not None:
            given = [choices] if isinstance(choices, str) else choices
            listed = (Predicate(one) if isinstance(one, str) else one for one in given)
            texts = ", ".join(f"{one._prefix}{name_text(one.name)}{one._suffix}" for one in listed)
            self._domains = frozenset({f"?{name} in {{{texts}}}"})

    def __call__(self, *variables: str) -> _Formula:
        return _Formula(f"?{self._name}{_arguments(variables)}", "", self._domains)


class Template:
    """Rules with slots, for `kg_lnn.learn(graph, template=...)`. `str()` gives its text.

    Args:
        rules: Text in the template language, or rules built with `<<`.
        universes: For a variable, the type that it ranges over.
        alpha: The truth from which AND and OR take an input for true. By default 0.95.
        max_weight: A cap on the weights of AND and OR. It needs the extra `cdd`.

    Raises:
        KgLnnError: The syntax is wrong. The message gives line and column.
    """

    def __init__(
        self,
        *rules: str | _Formula,
        universes: Mapping[str, str] | None = None,
        alpha: float | None = None,
        max_weight: float | None = None,
    ) -> None:
        lines = [rule if isinstance(rule, str) else rule.text for rule in rules]
        lines += sorted({domain for rule in rules if not isinstance(rule, str) for domain in rule.domains})
        lines += [f"{variable} in {name_text(name)}" for variable, name in (universes or {}).items()]
        lines += [
            f"{key} = {value:f}"
            for key, value in (("alpha", alpha), ("max_weight", max_weight))
            if value is not None
        ]
        self._text = "\n".join(lines)
        self._parsed = parse(self._text, "template")

    @classmethod
    def from_file(cls, path: PathLike) -> Template:
        template = cls.__new__(cls)
        template._text = read_text(path, MOST_CHARACTERS)
        template._parsed = parse(template._text, os.fspath(path))
        return template

    def ground(self, graph: Graph | HeteroData) -> dict[str, set[tuple[Node, ...]]]:
        """The tuples that each part of the template generates, by the part's text, for seeing what it matches.

        A tuple has the part's variables in the order of their first use. A part that cannot bind its own
        variables, such as a negation, is left out.
        """
        from kg_lnn._learning.templates.inspection import tuples_by_part
        from .graph import indexed

        return tuples_by_part(self._parsed, indexed(graph))

    def __str__(self) -> str:
        return self._text


def _arguments(variables: tuple[str, ...]) -> str:
    if not all(re.fullmatch(r"\w+", variable) for variable in variables):
        raise KgLnnError(f"a variable must be a capital and then letters or digits, not one of {variables!r}")
    return f"({', '.join(variables)})"
