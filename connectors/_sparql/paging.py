"""Gets every solution of a pattern, also from a server that caps its results without saying so."""

import math
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote

from kg_lnn._base.errors import KgLnnError
from kg_lnn._export.sparql import text as sparql
from .client import Client, RefusedError, Row

PAGE = 100_000
_MOST_PACKS = 4096


def distinct(variables: Sequence[str], where: str) -> str:
    return f"{{ SELECT DISTINCT {' '.join(f'?{name}' for name in variables)} WHERE {{ {where} }} }}"


def totals(client: Client, where: str, **conditions: str) -> dict[str, int]:
    """How many solutions there are, under "all", and how many meet each condition. No cap cuts one row."""
    sums = "".join(f" (SUM(IF({test}, 1, 0)) AS ?{name})" for name, test in conditions.items())
    rows = client.select(f"SELECT (COUNT(*) AS ?all){sums} WHERE {{ {where} }}")
    try:
        counts = {"all": int(rows[0]["all"]["value"])}
        return counts | {name: counts["all"] and int(rows[0][name]["value"]) for name in conditions}
    except (LookupError, ValueError) as error:
        raise KgLnnError(f"{client.name} did not answer a COUNT query with a number") from error


def all_rows(
    client: Client, variables: Sequence[str], where: str, expected: int | None = None
) -> list[tuple[str, ...]]:
    """The distinct values of the variables, none of which may be unbound or a blank node.

    Raises:
        KgLnnError: Their number is not that of a separate count, or `expected` if that is known already.
    """
    solutions = distinct(variables, where)
    expected = totals(client, solutions)["all"] if expected is None else expected
    if not expected:
        return []
    rows = _values(client, client.select(f"SELECT * WHERE {{ {solutions} }} LIMIT {PAGE}"), variables)
    if 0 < len(rows) < expected:
        first, rows = rows, []
        with suppress(RefusedError):
            rows = _packed(client, variables, solutions, len(first), expected)
        # A server may cut or garble long texts, which the rows that it sent plainly would show.
        if len(rows) != expected or not set(rows).issuperset(first):
            rows = _by_pages(client, variables, solutions, len(first), expected)
    if len(rows) != expected or len(set(rows)) != expected:
        raise KgLnnError(
            f"{client.name} counted {expected:,} rows but sent {len(set(rows)):,}: "
            "it cut its answer short, or the data changed during the read"
        )
    return rows


def _as_text(variables: Sequence[str]) -> str:
    """An expression for a solution in ASCII, with a space after each value."""
    return "CONCAT({})".format(", ".join(f'ENCODE_FOR_URI(STR(?{name})), " "' for name in variables))


def _packed(
    client: Client, variables: Sequence[str], solutions: str, cap: int, expected: int
) -> list[tuple[str, ...]]:
    """Joins many solutions into each row. Every page would cost the server a whole scan, and this takes 16 at most."""
    digits, parts = (min(cap, _MOST_PACKS).bit_length() - 1) // 4, min(16, math.ceil(expected / (4 * PAGE)))
    rows: list[tuple[str, ...]] = []
    for part in range(parts):
        starts = ", ".join(f'"{digit:x}"' for digit in range(part, 16, parts))
        packs = client.select(
            f"""SELECT (GROUP_CONCAT(?packed; SEPARATOR=",") AS ?pack) WHERE {{ {solutions}
              BIND({_as_text(variables)} AS ?packed) BIND(MD5(?packed) AS ?key) FILTER(SUBSTR(?key, 1, 1) IN ({starts}))
              BIND(CONCAT("#", SUBSTR(?key, 2, {digits})) AS ?group) }} GROUP BY ?group"""
        )
        for pack in packs:
            whole = (row.split(" ") for row in pack.get("pack", {}).get("value", "").split(","))
            rows += (tuple(map(unquote, row[:-1])) for row in whole if row[len(variables) :] == [""])
    return rows


def _by_pages(
    client: Client, variables: Sequence[str], solutions: str, size: int, expected: int
) -> list[tuple[str, ...]]:
    """Each page starts after the last hash seen, which sorts alike on every server.

    A server may sort fewer rows than it would send.
    """
    rows: list[tuple[str, ...]] = []
    last = ""
    while len(rows) < expected:
        try:
            page = client.select(
                f"SELECT * WHERE {{ {solutions} BIND(MD5({_as_text(variables)}) AS ?key) "
                f"FILTER(?key > {sparql.string(last)}) }} ORDER BY ?key LIMIT {size}"
            )
        except RefusedError as refusal:
            if size == 1 or not refusal.is_too_large:
                raise
            size //= 2
            continue
        if not page:
            break
        rows += _values(client, page, variables)
        ((last,),) = _values(client, page[-1:], ["key"])
    return rows


def _values(client: Client, rows: list[Row], variables: Sequence[str]) -> list[tuple[str, ...]]:
    try:
        return [tuple([row[name]["value"] for name in variables]) for row in rows]
    except KeyError as error:
        raise KgLnnError(f"{client.name} sent a row without the variable {error}") from error
