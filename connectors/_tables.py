"""Reads triples from delimited text. Every cell stays text."""

import csv
import io
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from .._errors import KgLnnError
from ._table_layout import Layout, find_delimiter, find_layout

_log = logging.getLogger("kg_lnn")
_LONGEST_LINE = 1_000_000
_SAMPLE = 200
_ROLES = ("head", "relation", "tail")


@dataclass(frozen=True)
class TableOptions:
    columns: Sequence[str | int] | None = None
    delimiter: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        columns = self.columns
        if columns is not None and (
            len({*map(str, columns)}) != 3 or len(columns) != 3 or "0" in map(str, columns)
        ):
            raise KgLnnError(
                "columns must be three different names, or numbers from 1: head, relation and tail"
            )
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise KgLnnError(
                f"the delimiter must be one character other than a quote, not {self.delimiter!r}"
            )


def read_table(file: IO[bytes], name: str, options: TableOptions) -> Iterator[tuple[str, str, str]]:
    try:
        text = io.TextIOWrapper(file, options.encoding or "utf-8-sig")
    except LookupError as error:
        raise KgLnnError(f"unknown encoding {options.encoding!r}") from error
    try:
        lines = _lines(text, name)
        first_lines = list(itertools.islice(lines, _SAMPLE))
        rows = _rows(
            itertools.chain(first_lines, lines), options.delimiter or find_delimiter(first_lines, name), name
        )
        first_rows = list(itertools.islice(rows, _SAMPLE))
        if first_rows:
            layout = find_layout(first_rows, options.columns, name)
            if layout.header is None:
                _warn_of_unknown_header(first_rows, layout, name)
            start = 0 if layout.header is None else layout.header + 1
            header = None if layout.header is None else first_rows[layout.header][1]
            yield from _triples(itertools.chain(first_rows[start:], rows), layout, header, name)
    except UnicodeError as error:
        raise KgLnnError(
            f"{name} is not {options.encoding or 'UTF-8'} text; if it is a table, give its encoding with "
            "--encoding (such as cp1252 or utf-16)"
        ) from error
    finally:
        text.detach()


def _lines(text: IO[str], name: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE + 1), ""), 1):
        if "\0" in line:
            raise UnicodeError
        if len(line) > _LONGEST_LINE:
            raise KgLnnError(f"{name}:{number}: the line is longer than {_LONGEST_LINE:,} characters")
        yield line


def _rows(lines: Iterator[str], delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is neither empty nor a comment, with its line number and no empty cells at its end."""
    number = 0
    for line in lines:
        number += 1
        first_line = number
        if line.startswith("#") and (line.startswith("# ") or delimiter not in line):
            continue
        if '"' in line:
            reader = csv.reader(
                itertools.chain([line], lines), delimiter=delimiter, skipinitialspace=True, strict=True
            )
            try:
                cells = next(reader)
            except csv.Error as error:
                cells = _loosely_quoted(line, delimiter)
                if reader.line_num > 1 or not cells:
                    raise KgLnnError(
                        f"{name}:{first_line}: a quoted cell is not closed properly ({error})"
                    ) from error
            number += reader.line_num - 1
        else:
            cells = line.split() if delimiter == " " else line.split(delimiter)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield first_line, cells


def _loosely_quoted(line: str, delimiter: str) -> list[str]:
    """Allows spaces after a closing quote, and between tabs a name that only begins with a quotation."""
    tidied = re.sub(f'" +(?={re.escape(delimiter)}|$)', '"', line)
    try:
        return next(csv.reader([tidied], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return line.split("\t") if delimiter == "\t" else []


def _triples(
    rows: Iterable[tuple[int, list[str]]], layout: Layout, header: list[str] | None, name: str
) -> Iterator[tuple[str, str, str]]:
    head, relation, tail = layout.columns
    least, most = max(layout.columns) + 1, layout.width or _LONGEST_LINE
    for line, cells in rows:
        if not least <= len(cells) <= most:
            found = f"found {len(cells)}: {', '.join(map(repr, cells))[:200]}"
            raise KgLnnError(
                f"{name}:{line}: expected {least if len(cells) < least else most} columns, {found}"
            )
        triple = cells[head], cells[relation], cells[tail]
        if not all(triple):
            raise KgLnnError(f"{name}:{line}: the {_ROLES[triple.index('')]} is empty")
        if "\n" in "".join(triple):
            raise KgLnnError(f"{name}:{line}: a name runs over several lines; is a closing quote missing?")
        if cells != header:  # Files that were joined end to end repeat it.
            yield triple


def _warn_of_unknown_header(rows: list[tuple[int, list[str]]], layout: Layout, name: str) -> None:
    """A header in words of the user's own would pass for a fact. What gives it away is that nothing recurs."""
    (line, first), column = rows[0], layout.columns[1]
    relations = {cells[column] for _, cells in rows[1:] if len(cells) > column}
    if 10 * len(relations) <= len(rows) - 1 and not {
        cell for _, cells in rows[1:] for cell in cells
    }.intersection(first):
        _log.warning(
            "%s:%d was read as a fact; if it is a header, name its columns with --columns", name, line
        )
