"""Reads a node table's cell as the value that its column declares, or else as what it looks like."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from kg_lnn._graph.values import typed_value

# A number or a date as only some countries or spreadsheets write it.
LOCAL_FORM = re.compile(
    r"-?\d[\d.]*,\d[\d,.]*|[$€£¥] ?\d[\d,.]*|\d[\d,.]* ?[$€£%]|[\uff10-\uff19][\uff0e\uff10-\uff19]*"
    r"|\d\d?[./]\d\d?[./]\d{4}|\d{4}/\d\d?/\d\d?|(\d\d?[ -][A-Z][a-z]+[ -]|[A-Z][a-z]+ \d\d?, )\d{4}"
)
_NUMBER = re.compile(r"[+-]?(([0-9]{1,400}\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|Infinity|INF)|NaN")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?")
_MAY_BE_TYPED = re.compile(r"(?![+0]\d)[-+.\d]|INF$|(?i:true|false)$")
_ZONE_NAME = re.compile(r"(?<=\d)\[[\w/+-]+\]$")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _number(cell: str) -> float:
    """Python's own would also take "1_000", "inf" and other scripts' digits."""
    if not _NUMBER.fullmatch(cell):
        raise ValueError
    return int(cell) if cell.lstrip("+-").isdecimal() else float(cell)


def _whole(cell: str) -> int:
    if (number := _number(cell)) != int(number):
        raise ValueError
    return int(number)


def _zone(name: str) -> tzinfo:
    if offset := re.fullmatch(r"([+-])(\d\d):?(\d\d)?", name):
        return timezone(timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)) * int(f"{offset[1]}1"))
    return UTC if name in ("", "Z") else ZoneInfo(name)


def instant(cell: str, zone: str = "") -> datetime:
    """Neo4j may add a zone's name in brackets. Without one, it takes the header's, or else UTC."""
    text, _, named = cell.removesuffix("]").partition("[")
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=_zone(named or zone))


def _day(cell: str) -> date:
    """Neptune's dates may have a time."""
    return instant(cell) if "T" in cell else date.fromisoformat(cell)


# Each raises ValueError or LookupError for a cell that is none, and has an example of one that is.
DECLARED: dict[str, tuple[Callable[[str], object], str]] = {
    **dict.fromkeys(("int", "integer", "long", "short", "byte"), (_whole, "1950")),
    **dict.fromkeys(("float", "double"), (_number, "4.5")),
    **dict.fromkeys(("boolean", "bool"), (lambda cell: {"true": True, "false": False}[cell.lower()], "true")),
    **dict.fromkeys(("string", "char", "uuid"), (str, "")),
    **dict.fromkeys(("point", "duration", "time", "localtime", "vector"), (lambda _: object(), "")),
    "date": (_day, "2001-01-30"),
    "datetime": (instant, "2001-01-30T10:30:00Z"),
    "localdatetime": (datetime.fromisoformat, "2001-01-30T10:30:00"),
}


def by_look(cell: str) -> object:
    """A code such as 007 is no number."""
    if _PLAIN_NUMBER.fullmatch(cell):
        return float(cell) if "." in cell else int(cell)
    if not _MAY_BE_TYPED.match(cell):
        return [cell] if cell[:1] + cell[-1:] == "[]" else cell
    value = typed_value(_ZONE_NAME.sub("", cell))
    return value.native() if value else cell


def with_dates(thing: object) -> object:
    """JSON and GraphML have no type for a date, so a text that is one in ISO's form stands for it."""
    return by_look(thing) if isinstance(thing, str) and _ISO_DATE.match(thing) else thing
