"""Tests on values as SPARQL. Engines differ on literals of unlike types, so each test asks for the kind first.

The kind is told from the literal's text, and only IF guards a cast: some engines fail a whole query on one bad value.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence

from kg_lnn._graph.values import (
    BOOLEAN,
    DATE,
    INSTANT,
    KINDS,
    LOCAL_TIME,
    LONGEST_TEXT,
    NUMBER,
    TEXT,
    XSD,
    Value,
    ValueName,
)
from kg_lnn._rules.tree import EQUALS, EQUALS_IN_ANY_CASE, ORDERS, STARTS_WITH, Compare
from . import text as sparql

# Only such a text can also be how a literal of another kind is written.
_AMBIGUOUS = re.compile(r"[-+.0-9]|(INF|NaN|true|false)$")
_DAYS = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_LEAP_DAY = "[0-9]{2,}(0[48]|[2468][048]|[13579][26])-02-29|([02468][048]|[13579][26])00-02-29"
_CLOCK, _ZONE = (
    "T(([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]|24:00:00)([.][0-9]+)?",
    "(Z|[+-][0-9]{2}:[0-9]{2})",
)
_DATED = f"^-?([0-9]{{4,}}-({_DAYS})|{_LEAP_DAY})({_CLOCK})?{_ZONE}?$"


class ValueTests:
    """`term` writes an IRI. The methods take the query's variables for values."""

    def __init__(self, term: Callable[[str], str]) -> None:
        self._term = term

    def passes(self, test: Compare, values: Sequence[str]) -> list[str]:
        """Lines that keep the rows where the test holds."""
        name, constant, first, second = test.operator, test.constant, values[0], values[-1]
        if constant and constant.kind == TEXT and name == EQUALS and not _AMBIGUOUS.match(constant.text):
            return [f"FILTER(isLiteral({first}) && STR({first}) = {sparql.string(constant.text)})"]
        guards = [f'{first}Kind != ""' if first == second else f"{first}Kind = {second}Kind"]
        if test.gives_value:
            holds = "true"
        elif constant:
            guards.append(f'{first}Kind = "{constant.kind}"')
            own = " - ".join(self._as(constant.kind, value) for value in values)
            holds = _compared(name, own, self._constant(constant))
            if (
                first != second
            ):  # Two equal infinities have no difference, and Jena puts that NaN above all numbers.
                guards.append(f"!({_is_infinite(first)} && STR({first}) = STR({second}))")
        else:
            others = [NUMBER, DATE, INSTANT, LOCAL_TIME, *[BOOLEAN] * (name == EQUALS)]
            kinds = [TEXT, *others * (name in (EQUALS, *ORDERS))]
            tests = {kind: _compared(name, self._as(kind, first), self._as(kind, second)) for kind in kinds}
            holds = _by_kind(first, tests, "false")
        return [*map(self._kind, values), f"FILTER(IF({' && '.join(guards)},\n  {holds}, false))"]

    def keyed(self, value: str, key: str, *, has_kind: bool = True) -> list[str]:
        """Lines that bind `key` to one text for all spellings of a value."""
        read = _by_kind(value, {kind: self._as(kind, value) for kind in KINDS}, '""')
        # Without the sums, Jena keeps spellings such as "01".
        whole, double = f"{self._type('integer')}(?read)", f"{self._type('double')}(STR(?read))"
        same = {NUMBER: f"IF(ABS(?read) < 1e18, IF(?read = {whole}, {whole} + 0, {double} + 0), ?read + 0)"}
        for kind, zone in ((INSTANT, "Z"), (LOCAL_TIME, "")):
            # Not every engine subtracts times, and Jena does so only to the millisecond.
            since = f'?read - "2000-01-01T00:00:00{zone}"^^{self._type("dateTime")}'
            same[kind] = f"CONCAT(STR({since}), STR(SECONDS(?read) + 0))"
        return [
            *[self._kind(value)] * (not has_kind),
            f"BIND({read} AS ?read)",
            f"BIND({_by_kind(value, same, '?read')} AS ?same)",
            f"BIND(CONCAT({value}Kind, STR(?same)) AS {key})",
        ]

    def spelled(self, name: ValueName) -> str:
        """SPARQL 1.1 cannot give a text a direction."""
        if name.tag.startswith("@"):
            return f"STRLANG({sparql.string(name)}, {sparql.string(name.tag[1:].partition('--')[0])})"
        return sparql.string(name.lexical_form) + (name.tag and f"^^{self._term(name.tag)}")

    def _kind(self, value: str) -> str:
        """Binds the kind that it is read as, or "" if it is not read. An ill-formed literal is a text."""
        text, datatype = f"STR({value})", f"DATATYPE({value})"
        boolean, integer, date, time, stamp = map(
            self._type, ("boolean", "integer", "date", "dateTime", "dateTimeStamp")
        )
        # To Oxigraph an integer past 64 bits is not numeric, and to rdflib an ill-formed number is.
        is_other = f'isNumeric({value}) && REGEX({text}, "^[-+.0-9]|^inf", "i")'
        is_number = f'IF({datatype} = {integer}, REGEX({text}, "^[+-]?[0-9]+$"), {is_other})'
        is_dated = f'IF(CONTAINS({text}, "T"), {datatype} IN ({time}, {stamp}), {datatype} = {date})'
        times = f'IF(REGEX({text}, "{_ZONE}$"), "{INSTANT}", "{LOCAL_TIME}")'
        dated = f'IF(SUBSTR({text}, 5, 1) != "-" || {text} < "0001", "", IF({datatype} = {date}, "{DATE}", {times}))'
        cases = {
            f"!isLiteral({value}) || STRLEN({text}) = 0 || STRLEN({text}) > {LONGEST_TEXT}": '""',
            f"{datatype} = {boolean}": f'IF({text} IN ("true", "false", "1", "0"), "{BOOLEAN}", "{TEXT}")',
            is_number: f'"{NUMBER}"',
            f'isNumeric({value}) && LCASE({text}) = "nan"': '""',
            f'{is_dated}\n    && REGEX({text}, "{_DATED}")': f"\n    {dated}",
        }
        return f"BIND({_first_of(cases, sparql.string(TEXT))} AS {value}Kind)"

    def _as(self, kind: str, value: str) -> str:
        """What is compared of a value of that kind."""
        text, decimal = f"STR({value})", self._type("decimal") if kind == NUMBER else ""
        if (
            kind == NUMBER
        ):  # A decimal where one can hold it, so that nothing is rounded and a float is what it says.
            cast = f"IF({decimal}({value}) = {value}, {decimal}({value}), {value})"
            exact = f"COALESCE({decimal}({text}), {cast}, {self._type('double')}({text}))"
            return f"IF({_is_infinite(value)}, {value}, {exact})"
        if kind in (INSTANT, LOCAL_TIME):
            return f'{self._type("dateTime")}(REPLACE({text}, "([.][0-9]{{6}})[0-9]+", "$1"))'
        return {BOOLEAN: f'IF({text} IN ("true", "1"), "true", "false")', DATE: f"SUBSTR({text}, 1, 10)"}.get(
            kind, text
        )

    def _constant(self, value: Value) -> str:
        """What `_as` gives for it."""
        if value.kind in (TEXT, BOOLEAN, DATE):
            return sparql.string(value.text)
        if value.kind != NUMBER or abs(value.datum) == math.inf:
            return self.spelled(ValueName(value))
        if isinstance(value.datum, int) and abs(value.datum) >= 2**63:
            return f"COALESCE({self._type('decimal')}({sparql.string(value.text)}), {value.text}e0)"
        return value.text

    def _type(self, name: str) -> str:
        return self._term(XSD + name)


def _first_of(cases: Mapping[str, str], otherwise: str) -> str:
    """?none is never bound. Nested IFs would be too deep for rdflib's parser."""
    return (
        "COALESCE("
        + "".join(f"\n  IF({test}, {then}, ?none)," for test, then in cases.items())
        + f" {otherwise})"
    )


def _by_kind(value: str, cases: Mapping[str, str], otherwise: str) -> str:
    return _first_of({f'{value}Kind = "{kind}"': then for kind, then in cases.items()}, otherwise)


def _compared(name: str, first: str, second: str) -> str:
    if name == STARTS_WITH:
        return f"STRSTARTS({first}, {second})"
    return f"LCASE({first}) = LCASE({second})" if name == EQUALS_IN_ANY_CASE else f"{first} {name} {second}"


def _is_infinite(value: str) -> str:
    return f'CONTAINS(LCASE(STR({value})), "inf")'
