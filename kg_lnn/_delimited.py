"""Rows of delimited text, as people save them, and cells that a spreadsheet leaves as text."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from ._errors import KgLnnError

_DELIMITERS = "\t,;|"
_SAMPLE = 200
# A spreadsheet would run a cell that begins so as a formula.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def for_spreadsheet(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def from_spreadsheet(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def rows_of(lines: Iterator[str], delimiter: str | None, name: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is neither empty nor a comment, with its line number and no empty cells at its end."""
    first_lines = list(itertools.islice(lines, _SAMPLE))
    delimiter, lines = delimiter or _find_delimiter(first_lines, name), itertools.chain(first_lines, lines)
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


def _find_delimiter(lines: list[str], name: str) -> str:
    """The separator that splits most of the lines into the same number of cells, three or more."""
    fits = {delimiter: _fit(lines, delimiter) for delimiter in _DELIMITERS}
    best = [delimiter for delimiter, fit in fits.items() if fit == max(fits.values())]
    if not fits[best[0]]:
        present = (delimiter for delimiter in _DELIMITERS if any(delimiter in line for line in lines))
        return next(present, " " if _fit(lines, " ") else "\t")
    if len(best) > 1 and best[0] != "\t":
        raise KgLnnError(
            f"{name}: both {best[0]!r} and {best[1]!r} could separate the columns; choose with --delimiter"
        )
    return best[0]


def _fit(lines: list[str], delimiter: str) -> int:
    try:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return 0
    return max((count for width, count in widths.items() if width >= 3), default=0)
