"""The values of properties: RDF's literals, and the properties of Neo4j's nodes."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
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
_DATATYPES = {BOOLEAN: "boolean", DATE: "date", INSTANT: "dateTime", LOCAL_TIME: "dateTime"}
_INTEGER = re.compile(r"[+-]?[0-9]+")
_NUMBER = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|INF)")
_DAY, _ZONE = r"(-?[0-9]{4,}-[0-9]{2}-[0-9]{2})", r"(?:Z|[+-][0-9]{2}:[0-9]{2})?"
_DATE = re.compile(_DAY + _ZONE)
_TIME = re.compile(_DAY + r"T([0-9]{2}):[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?" + _ZONE)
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

    @property
    def usual_tag(self) -> str:
        """The datatype that Turtle would give its text."""
        if self.kind != NUMBER:
            return "" if self.kind == TEXT else XSD + _DATATYPES[self.kind]
        is_whole, is_double = isinstance(self.datum, int), self.text.strip("-.0123456789")
        return XSD + ("integer" if is_whole else "double" if is_double else "decimal")

    def native(self) -> Any:
        """The Python object that `value_of` takes."""
        if self.kind in (DATE, INSTANT, LOCAL_TIME):
            return (date if self.kind == DATE else datetime).fromisoformat(self.datum)
        return self.datum


class ValueName(str):
    """A value in the place of a fact's tail. It is the value's text, and keeps the `value` for whoever writes it.

    `tag` is how RDF spells it: "@" and a language, a datatype's IRI, or nothing for a plain text.
    """

    __slots__ = ("tag", "value")
    value: Value
    tag: str

    def __new__(cls, value: Value, tag: str = "") -> ValueName:
        name = super().__new__(cls, value.text)
        name.value, name.tag = value, tag or value.usual_tag
        return name

    @property
    def lexical_form(self) -> str:
        """Its text in RDF, where only a double or a float may have an exponent."""
        is_decimal = self.value.kind == NUMBER and _READERS.get(self.tag) is not _double
        return f"{Decimal(self):f}" if is_decimal else str(self)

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
            return Value(LOCAL_TIME, thing.isoformat("T", "microseconds"))
        return Value(INSTANT, thing.astimezone(UTC).isoformat("T", "microseconds")[:-6] + "Z")
    return Value(DATE, thing.isoformat()) if isinstance(thing, date) else None


def literal_value(text: str, datatype: str) -> Value | None:
    """The value of an RDF literal. One of an unknown datatype is its text, and so is one that is ill-formed."""
    reader = _READERS.get(datatype)
    if reader is None or len(text) > LONGEST_TEXT:
        return value_of(text)
    try:
        return value_of(reader(text))
    except (ValueError, LookupError):
        return value_of(text)
    except OverflowError:  # It is valid, but outside the years 1 to 9999.
        return None


def typed_value(text: str) -> Value | None:
    """The number, boolean, date or time that a person typed without quotes, if it is one."""
    if text.lower() in ("true", "false"):
        return Value(BOOLEAN, text.lower() == "true")
    for reader in (_number, _date, _typed_time):
        with suppress(ValueError, OverflowError):
            if not isinstance(thing := reader(text), str):
                return value_of(thing)
    return None


def _number(text: str) -> int | float | str:
    if _INTEGER.fullmatch(whole := text.removesuffix(".0")):
        return int(whole)
    return float(text) if _NUMBER.fullmatch(text) else text


def _double(text: str) -> float | str:
    return float(text) if text == "NaN" or _NUMBER.fullmatch(text) else text


def _date(text: str) -> date:
    return date.fromisoformat(_parts(_DATE, text)[1])


def _time(text: str) -> datetime:
    if _parts(_TIME, text)[2] == "24":
        return datetime.fromisoformat(text.replace("T24:00:00", "T00:00:00")) + timedelta(days=1)
    return datetime.fromisoformat(text)


def _parts(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    if not (parts := pattern.fullmatch(text)):
        raise ValueError(text)
    if text[4] != "-" or text.startswith("0000"):
        date.fromisoformat("2000" + parts[1][-6:])  # 0000-00-00 is ill-formed in any year.
        raise OverflowError(text)
    return parts


def _typed_time(text: str) -> datetime:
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
    **{XSD + name: lambda text: int(text) if _INTEGER.fullmatch(text) else text for name in INTEGER_TYPES},
    XSD + "decimal": lambda text: text if text.strip("+-.0123456789") else _number(text),
    **{XSD + name: _double for name in ("double", "float")},
    XSD + "boolean": _BOOLEANS.__getitem__,
    XSD + "date": _date,
    XSD + "dateTime": _time,
    XSD + "dateTimeStamp": _time,
}
