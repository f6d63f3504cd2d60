"""The values of properties: RDF's literals, and the properties of Neo4j's nodes."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

# A longer text is prose, which no test of a clause has a use for.
LONGEST_TEXT = 200
TEXT, NUMBER, BOOLEAN, DATE, INSTANT, LOCAL_TIME = (
    "text",
    "number",
    "boolean",
    "date",
    "instant",
    "local time",
)
KINDS = (TEXT, NUMBER, BOOLEAN, DATE, INSTANT, LOCAL_TIME)
# Why a value is not read.
LONG_TEXTS, LISTS, OTHERS = "long_texts", "lists", "others"
XSD = "http://www.w3.org/2001/XMLSchema#"
_INTEGER = re.compile(r"[+-]?[0-9]+")
_NUMBER = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|INF)")
_DATE = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:Z|[+-][0-9]{2}:[0-9]{2})?")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class Value(NamedTuple):
    """Only values of one kind compare. The datum of a date or time is ISO text of fixed width, which sorts rightly."""

    kind: str
    datum: Any

    @property
    def text(self) -> str:
        if self.kind == BOOLEAN:
            return str(self.datum).lower()
        if self.kind == NUMBER:
            return str(self.datum).replace("e+", "e").replace("inf", "INF")
        return str(self.datum if self.kind == TEXT else self.datum.replace(".000000", ""))

    def native(self) -> Any:
        """The Python object that `value_of` takes."""
        if self.kind in (DATE, INSTANT, LOCAL_TIME):
            return (date if self.kind == DATE else datetime).fromisoformat(self.datum)
        return self.datum


class ValueName(str):
    """A value in the place of a fact's tail. It is the value's text, and keeps the `value` for whoever writes it.

    `tag` is how RDF spells the property's texts: "@" and a language, a datatype's IRI, or nothing.
    """

    __slots__ = ("tag", "value")
    value: Value
    tag: str

    def __new__(cls, value: Value, tag: str = "") -> ValueName:
        name = super().__new__(cls, value.text)
        name.value, name.tag = value, tag * (value.kind == TEXT)
        return name

    def __reduce__(self) -> tuple[type[ValueName], tuple[Value, str]]:
        return ValueName, (self.value, self.tag)


def value_of(thing: object) -> Value | None:
    """None for what is not read: an empty or long text, a NaN, or an object of another type."""
    if isinstance(thing, str):
        return Value(TEXT, thing) if 0 < len(thing) <= LONGEST_TEXT else None
    if isinstance(thing, int):
        return Value(BOOLEAN if isinstance(thing, bool) else NUMBER, thing)
    if isinstance(thing, float):
        is_whole = thing.is_integer() and abs(thing) < 2**63
        return None if math.isnan(thing) else Value(NUMBER, int(thing) if is_whole else thing)
    if isinstance(thing, datetime):
        if thing.tzinfo is None:
            return Value(LOCAL_TIME, thing.isoformat(timespec="microseconds"))
        return Value(INSTANT, thing.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z"))
    return Value(DATE, thing.isoformat()) if isinstance(thing, date) else None


def literal_value(text: str, datatype: str) -> Value | None:
    """The value of an RDF literal. One of an unknown datatype is its text, and so is one that is ill-formed."""
    reader = _READERS.get(datatype)
    if reader is None or len(text) > LONGEST_TEXT:
        return value_of(text)
    try:
        return value_of(reader(text))
    except (ValueError, LookupError, OverflowError):
        return value_of(text)


def typed_value(text: str) -> Value | None:
    """The number, boolean, date or time that a person typed without quotes, if it is one."""
    if text.lower() in ("true", "false"):
        return Value(BOOLEAN, text.lower() == "true")
    for reader in (_number, _date, _time):
        with suppress(ValueError, OverflowError):
            if not isinstance(thing := reader(text), str):
                return value_of(thing)
    return None


def _number(text: str) -> int | float | str:
    return int(text) if _INTEGER.fullmatch(text) else float(text) if _NUMBER.fullmatch(text) else text


def _date(text: str) -> date:
    day = _DATE.fullmatch(text)
    return date.fromisoformat(day[1] if day else "")


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text if text[10:11] == "T" else "")


INTEGER_TYPES = (
    *(
        "integer",
        "long",
        "int",
        "short",
        "byte",
        "unsignedLong",
        "unsignedInt",
        "unsignedShort",
        "unsignedByte",
    ),
    *("positiveInteger", "negativeInteger", "nonPositiveInteger", "nonNegativeInteger"),
)
_READERS: dict[str, Callable[[str], object]] = {
    **{XSD + name: _number for name in (*INTEGER_TYPES, "decimal")},
    **{XSD + name: lambda text: math.nan if text == "NaN" else _number(text) for name in ("double", "float")},
    XSD + "boolean": _BOOLEANS.__getitem__,
    XSD + "date": _date,
    XSD + "dateTime": _time,
}
