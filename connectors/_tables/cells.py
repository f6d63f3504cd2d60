"""Reads a node table's cell as the value that its column declares, or else as what it looks like."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from kg_lnn._graph.values import NUMBER, TEXT, typed_value

# A number or a date as only some countries or spreadsheets write it.
LOCAL_FORM = re.compile(
    r"-?\d[\d.]*,\d[\d,.]*|[$€£¥] ?\d[\d,.]*|\d[\d,.]* ?[$€£%]|[\uff10-\uff19][\uff0e\uff10-\uff19]*"
    r"|\d\d?[./]\d\d?[./]\d{4}|\d{4}/\d\d?/\d\d?|(\d\d?[ -][A-Z][a-z]+[ -]|[A-Z][a-z]+ \d\d?, )\d{4}"
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _number(cell: str) -> object:
    value = typed_value(cell.replace("Infinity", "INF"))
    if cell != "NaN" and (value is None or value.kind != NUMBER):
        raise ValueError
    return value and value.datum


def _whole(cell: str) -> object:
    if not isinstance(number := _number(cell), int):
        raise ValueError
    return number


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
    if cell[:1] + cell[-1:] == "[]":
        return [cell]
    value = None if re.match(r"[+0]\d", cell) else typed_value(re.sub(r"(?<=\d)\[[\w/+-]+\]$", "", cell))
    return value.native() if value and value.kind != TEXT else cell


def with_dates(thing: object) -> object:
    """JSON and GraphML have no type for a date, so a text that is one in ISO's form stands for it."""
    return by_look(thing) if isinstance(thing, str) and _ISO_DATE.match(thing) else thing
