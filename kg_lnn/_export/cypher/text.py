"""Names and values as Cypher, and the conditions under which a node or relationship is read."""

import re
from collections.abc import Iterable, Sequence

from kg_lnn._graph.marks import OWNER
from kg_lnn._graph.origin import Origin
from kg_lnn._graph.values import DATE, INSTANT, LOCAL_TIME, LONGEST_TEXT, TEXT, Value

# Cypher decodes \uXXXX anywhere in a query, so a backslash is safe only in that form itself.
_UNSAFE = re.compile(r"[\\\x00-\x1f]")


TEMPORAL_TYPES = ("DATE", "ZONED DATETIME", "LOCAL DATETIME")
_TEMPORAL_FUNCTIONS = {DATE: "date", INSTANT: "datetime", LOCAL_TIME: "localdatetime"}


def name(text: str) -> str:
    return f"`{_decoded_once(text).replace('`', '``')}`"


def bare_name(text: str) -> str:
    """For a label, a type or a property, where a keyword needs no backticks."""
    return text if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", text) else name(text)


def string(text: str) -> str:
    escaped = re.sub(r"['\\]", r"\\\g<0>", text)
    return "'" + re.sub(r"[\x00-\x1f]", _as_code, escaped) + "'"


def _decoded_once(text: str) -> str:
    return _UNSAFE.sub(_as_code, text)


def _as_code(character: re.Match[str]) -> str:
    return f"\\u{ord(character[0]):04X}"


def number(value: float) -> str:
    return repr(float(value)).replace("e+", "e")


def numbers(values: Iterable[float]) -> str:
    return f"[{', '.join(map(number, values))}]"


def value(constant: Value) -> str:
    if constant.kind in _TEMPORAL_FUNCTIONS:
        return f"{_TEMPORAL_FUNCTIONS[constant.kind]}({string(constant.text)})"
    if isinstance(constant.datum, int) and not -(2**63) <= constant.datum < 2**63:
        return f"{constant.text}.0"  # As an integer it would fail the query.
    return string(constant.text) if constant.kind == TEXT else constant.text.replace("INF", "Infinity")


def is_read(expression: str, *, booleans: bool = True) -> str:
    """Whether a property holds a value that is read. It is never null."""
    return (
        f"CASE WHEN {expression} IS :: STRING! THEN 0 < size({expression}) <= {LONGEST_TEXT}"
        f" WHEN {expression} IS :: INTEGER!|FLOAT!{'|BOOLEAN!' * booleans} THEN toString({expression}) <> 'NaN'"
        f" WHEN {expression} IS :: {'!|'.join(TEMPORAL_TYPES)}! THEN 1 <= {expression}.year <= 9999 ELSE false END"
    )


def is_short_text(expression: str) -> str:
    return (
        f"CASE WHEN {expression} IS :: STRING! THEN 0 < size({expression}) <= {LONGEST_TEXT} ELSE false END"
    )


def any_of(names: Iterable[str]) -> str:
    """What follows a variable that may have any of these labels or types, or any at all if there are none."""
    listed = "|".join(map(name, names))
    return listed and f":{listed}"


def where(conditions: Sequence[str]) -> str:
    return f" WHERE {' AND '.join(conditions)}" if conditions else ""


def node_conditions(node: str, origin: Origin) -> list[str]:
    wanted = [node + any_of(origin.labels)] if origin.labels else []
    return wanted + ([f"NOT {node}{any_of(origin.ignored_labels)}"] if origin.ignored_labels else [])


def stated(edge: str) -> str:
    """Leaves out what any job inferred."""
    return f"{edge}.{OWNER} IS NULL"


def edge_conditions(edge: str, far_end: str, origin: Origin) -> list[str]:
    return [stated(edge), *node_conditions(far_end, origin)]


def truth(edge: str, origin: Origin) -> str:
    return f"coalesce({edge}.{name(origin.truth_property)}, 1.0)" if origin.truth_property else "1.0"
