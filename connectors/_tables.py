"""Reads triples from delimited text. Every cell stays text."""

import io
import itertools
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, TypeAlias

from .._delimited import from_spreadsheet, rows_of
from .._errors import KgLnnError
from .._files import LONGEST_LINE, limited_lines
from .._names import LONGEST_NAME
from ._table_layout import Layout, find_layout
from ._table_writing import FACT_COLUMNS

_log = logging.getLogger("kg_lnn")
_SAMPLE = 200
_ROLES = ("head", "relation", "tail")

Row: TypeAlias = tuple[str, str, str] | tuple[str, str, str, float]


@dataclass(frozen=True)
class TableOptions:
    columns: Sequence[str | int] | None = None
    delimiter: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        columns = self.columns
        if columns is not None and (
            len({*map(str, columns)}) != len(columns)
            or len(columns) not in (3, 4)
            or "0" in map(str, columns)
        ):
            raise KgLnnError(
                "columns must be three different names, or numbers from 1: head, relation and tail, "
                "and a fourth for any truth"
            )
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise KgLnnError(
                f"the delimiter must be one character other than a quote, not {self.delimiter!r}"
            )


def read_table(file: IO[bytes], name: str, options: TableOptions) -> Iterator[Row]:
    try:
        text = io.TextIOWrapper(file, options.encoding or "utf-8-sig")
    except LookupError as error:
        raise KgLnnError(f"unknown encoding {options.encoding!r}") from error
    try:
        rows = rows_of(limited_lines(text, name), options.delimiter, name)
        first_rows = list(itertools.islice(rows, _SAMPLE))
        if first_rows:
            layout = find_layout(first_rows, options.columns, name)
            if layout.header is None:
                _warn_of_unknown_header(first_rows, layout, name)
            start = 0 if layout.header is None else layout.header + 1
            header = None if layout.header is None else first_rows[layout.header][1]
            yield from facts_in(itertools.chain(first_rows[start:], rows), layout, header, name)
    except UnicodeError as error:
        raise KgLnnError(
            f"{name} is not {options.encoding or 'UTF-8'} text; if it is a table, give its encoding with "
            "--encoding (such as cp1252 or utf-16)"
        ) from error
    finally:
        text.detach()


def facts_in(
    rows: Iterable[tuple[int, list[str]]], layout: Layout, header: list[str] | None, name: str
) -> Iterator[Row]:
    head, relation, tail = layout.columns
    least, most, truth = max(layout.columns) + 1, layout.width or LONGEST_LINE, layout.truth
    # What `infer` wrote for a spreadsheet reads back as the names that it stands for.
    escaped = header is not None and tuple(header[:5]) == FACT_COLUMNS
    for line, cells in rows:
        if not least <= len(cells) <= most:
            found = f"found {len(cells)}: {', '.join(map(repr, cells))[:200]}"
            raise KgLnnError(
                f"{name}:{line}: expected {least if len(cells) < least else most} columns, {found}"
            )
        if escaped:
            cells = [from_spreadsheet(cell) for cell in cells]
        triple = cells[head], cells[relation], cells[tail]
        if not all(triple):
            raise KgLnnError(f"{name}:{line}: the {_ROLES[triple.index('')]} is empty")
        joined = "".join(triple)
        if "\n" in joined:
            raise KgLnnError(f"{name}:{line}: a name runs over several lines; is a closing quote missing?")
        if len(joined) > LONGEST_NAME and max(map(len, triple)) > LONGEST_NAME:
            raise KgLnnError(f"{name}:{line}: a name is longer than {LONGEST_NAME:,} characters")
        if cells == header:  # Files that were joined end to end repeat it.
            continue
        yield (
            triple
            if truth is None or truth >= len(cells)
            else (*triple, _truth(cells[truth], f"{name}:{line}"))
        )


def _truth(cell: str, place: str) -> float:
    """An empty cell is true. A decimal comma is as good as a point."""
    try:
        truth = float(cell.replace(",", ".") or 1)
    except ValueError:
        truth = math.nan
    if not 0 <= truth <= 1:
        raise KgLnnError(f"{place}: the truth must be a number between 0 and 1, not {cell[:40]!r}")
    return truth


def _warn_of_unknown_header(rows: list[tuple[int, list[str]]], layout: Layout, name: str) -> None:
    """A header in words of the user's own would pass for a fact. What gives it away is that nothing recurs."""
    (line, first), column = rows[0], layout.columns[1]
    relations = {cells[column] for _, cells in rows[1:] if len(cells) > column}
    if 0 < 10 * len(relations) <= len(rows) - 1 and not {
        cell for _, cells in rows[1:] for cell in cells
    }.intersection(first):
        _log.warning(
            "%s:%d was read as a fact; if it is a header, name its columns with --columns", name, line
        )
