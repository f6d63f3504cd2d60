"""Gets every solution of a pattern, also from a server that caps its results without saying so."""

from collections.abc import Sequence

from ..._errors import KgLnnError
from ..._export import sparql_text as sparql
from .client import Client, Row

PAGE = 100_000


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
    # Sorting costs the server most, and a cap shows here, so the first attempt goes without it.
    first = client.select(f"SELECT * WHERE {{ {solutions} }} LIMIT {PAGE}")
    rows = _values(client, first, variables)
    if 0 < len(rows) < expected:
        rows = _by_pages(client, variables, solutions, len(rows), expected)
    if len(rows) != expected or len(set(rows)) != expected:
        raise KgLnnError(
            f"{client.name} counted {expected:,} rows but sent {len(set(rows)):,}: "
            "it cut its answer short, or the data changed during the read"
        )
    return rows


def _by_pages(
    client: Client, variables: Sequence[str], solutions: str, size: int, expected: int
) -> list[tuple[str, ...]]:
    """Each page starts after the last key seen. A hash sorts alike on every server, whatever its collation."""
    key = ', " ", '.join(f"STR(?{name})" for name in variables)
    rows: list[tuple[str, ...]] = []
    last = ""
    while len(rows) < expected:
        page = client.select(
            f"SELECT * WHERE {{ {solutions} BIND(MD5(CONCAT({key})) AS ?key) FILTER(?key > {sparql.string(last)}) }} "
            f"ORDER BY ?key LIMIT {size}"
        )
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
