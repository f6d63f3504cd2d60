"""Names and queries as text that means the same to DuckDB and to Spark."""

import re
from collections.abc import Iterable, Sequence

from kg_lnn._export.layout import block, listing

# Spark reads a backslash as an escape and substitutes ${...}, and not every release reads '' as a quote.
_RISKY = re.compile(r"([\x00-\x1f'\\$])")
_LONGEST_INLINE = 100


def string(text: str) -> str:
    pieces = filter(None, _RISKY.split(text))
    parts = [f"chr({ord(piece)})" if _RISKY.match(piece) else f"'{piece}'" for piece in pieces]
    return parts[0] if len(parts) == 1 else f"concat({', '.join(parts)})"


def among(column: str, names: Iterable[str]) -> str:
    listed = list(map(string, names))
    return f"{column} = {listed[0]}" if len(listed) == 1 else f"{column} IN ({', '.join(listed)})"


def comment(text: str) -> str:
    """One line. Spark substitutes ${...} in a comment too, and continues one that ends in a backslash."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text)
    return "-- " + shown.rstrip("\\").replace("${", "\\u0024{")


def select(columns: str, source: str, *joins: str, where: Sequence[str] = (), group_by: str = "") -> str:
    lines = [f"SELECT {columns}", f"FROM {source}", *joins]
    lines += [f"WHERE {' AND '.join(where)}"] * bool(where) + [f"GROUP BY {group_by}"] * bool(group_by)
    inline = " ".join(lines)
    return inline if len(inline) <= _LONGEST_INLINE and "\n" not in inline else "\n".join(lines)


def nested(query: str) -> str:
    return "\n".join(block("(", [query], ")")) if "\n" in query else f"({query})"


def union_all(queries: Iterable[str]) -> str:
    return "\nUNION ALL\n".join(queries)


def join(kind: str, query: str, columns: Iterable[str]) -> str:
    """A join on the columns of these names, or with none a product."""
    shared = ", ".join(columns)
    return f"{kind} JOIN {nested(query)} USING ({shared})" if shared else f"CROSS JOIN {nested(query)}"


def constants(columns: str, rows: Iterable[Iterable[object]]) -> str:
    listed = listing("(VALUES", (f"({', '.join(map(str, row))})" for row in rows), f") AS listed({columns})")
    return select("*", "\n".join(listed))


def with_tables(tables: dict[str, str], query: str) -> str:
    named = ",\n".join(f"{name} AS {nested(own)}" for name, own in tables.items())
    return f"WITH {named}\n{query}" if tables else query
