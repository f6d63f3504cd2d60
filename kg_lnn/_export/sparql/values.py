"""Tests on values as SPARQL. Engines differ on literals of unlike types, so each test asks for the kind first."""

import math
from collections.abc import Callable, Sequence

from kg_lnn._graph.values import (
    BOOLEAN,
    DATE,
    INSTANT,
    LOCAL_TIME,
    LONGEST_TEXT,
    NUMBER,
    TEXT,
    XSD,
    Value,
    typed_value,
)
from kg_lnn._rules.tree import EQUALS, EQUALS_IN_ANY_CASE, STARTS_WITH, Compare
from . import text as sparql

_DATATYPES = {BOOLEAN: "boolean", DATE: "date", INSTANT: "dateTime", LOCAL_TIME: "dateTime"}


class ValueTests:
    """`term` writes an IRI. The methods take the query's variables for values, and return expressions."""

    def __init__(self, term: Callable[[str], str]) -> None:
        self._term = term

    def passes(self, test: Compare, values: Sequence[str]) -> str:
        if test.gives_value:
            return self.is_read(values[0])
        if test.constant and len(values) == 2:
            numbers = " && ".join(f"isNumeric({value})" for value in values)
            return f"IF({numbers}, {' - '.join(values)} {test.operator} {self.literal(test.constant)}, false)"
        if test.constant:
            return self._against(test.operator, values[0], test.constant)
        first, second = values
        as_texts = " && ".join(
            [
                _compared(test.operator, f"STR({first})", f"STR({second})"),
                _is_short(first),
                self._is_text(second),
                _is_short(second),
            ]
        )
        if test.operator in (STARTS_WITH, EQUALS_IN_ANY_CASE):
            return f"{self._is_text(first)} && {as_texts}"
        both = f"isNumeric({first}) && isNumeric({second}) || DATATYPE({first}) = DATATYPE({second})"
        both += f" && DATATYPE({first}) != {self._type('boolean')}" * (test.operator != EQUALS)
        zones = f'IF(DATATYPE({first}) = {self._type("dateTime")}, (TZ({first}) = "") = (TZ({second}) = ""), true)'
        as_others = f"({both})\n      && {zones} && {first} {test.operator} {second}"
        return f"IF({self._is_text(first)},\n    {as_texts},\n    {as_others})"

    def is_read(self, value: str) -> str:
        return f"isLiteral({value}) && {_is_short(value)}"

    def canonical(self, value: str) -> str:
        """One spelling for the texts that are equal, and likewise for the whole numbers."""
        # Without the sum, Jena keeps the spelling "01".
        whole = f"({self._type('integer')}(FLOOR({value})) + 0)"
        number = f"IF(isNumeric({value}) && COALESCE({value} = {whole}, false), {whole}, {value})"
        return f"IF({self._is_text(value)}, STR({value}), {number})"

    def tagged(self, value: str, tag: str) -> str:
        """A text in the property's own language or datatype."""
        if not tag:
            return value
        spelled = (
            f"STRLANG({value}, {sparql.string(tag[1:])})"
            if tag[0] == "@"
            else f"STRDT({value}, {self._term(tag)})"
        )
        return f"IF({self._is_text(value)}, {spelled}, {value})"

    def literal(self, value: Value) -> str:
        if value.kind == TEXT:
            return sparql.string(value.text)
        if isinstance(value.datum, float) and math.isinf(value.datum):
            return f'"{value.text}"^^{self._type("double")}'
        return (
            value.text
            if value.kind in (NUMBER, BOOLEAN)
            else f'"{value.text}"^^{self._type(_DATATYPES[value.kind])}'
        )

    def _against(self, name: str, value: str, constant: Value) -> str:
        literal = self.literal(constant)
        if constant.kind == TEXT and name == EQUALS and typed_value(constant.text) is None:
            return f"isLiteral({value}) && STR({value}) = {literal}"
        if constant.kind == TEXT:
            return (
                f"{self._is_text(value)} && {_is_short(value)} && {_compared(name, f'STR({value})', literal)}"
            )
        if constant.kind == NUMBER:
            return f"isNumeric({value}) && {value} {name} {literal}"
        zone = {INSTANT: f' && TZ({value}) != ""', LOCAL_TIME: f' && TZ({value}) = ""'}.get(constant.kind, "")
        return (
            f"DATATYPE({value}) = {self._type(_DATATYPES[constant.kind])}{zone} && {value} {name} {literal}"
        )

    def _is_text(self, value: str) -> str:
        others = ", ".join(map(self._type, dict.fromkeys(_DATATYPES.values())))
        return f"isLiteral({value}) && !isNumeric({value}) && DATATYPE({value}) NOT IN ({others})"

    def _type(self, name: str) -> str:
        return self._term(XSD + name)


def _compared(name: str, first: str, second: str) -> str:
    if name == STARTS_WITH:
        return f"STRSTARTS({first}, {second})"
    return f"LCASE({first}) = LCASE({second})" if name == EQUALS_IN_ANY_CASE else f"{first} {name} {second}"


def _is_short(value: str) -> str:
    return f"STRLEN(STR({value})) > 0 && STRLEN(STR({value})) <= {LONGEST_TEXT}"
