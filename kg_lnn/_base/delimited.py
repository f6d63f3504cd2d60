"""Rows of delimited text, as people save them, and cells that a spreadsheet leaves as text."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeAlias

from .errors import KgLnnError
from .files import LONGEST_LINE
from .wording import option

NumberedRow: TypeAlias = tuple[int, list[str]]

SAMPLE_ROWS = 200
_DELIMITERS = "\t,;|"
# A spreadsheet would run a cell that begins so as a formula.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEEDS_QUOTES = re.compile(r'^[\s#]|["\r\n]|\s$')

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


def row_text(cells: Iterable[str], delimiter: str) -> str:
    """Quotes whatever a reader might trim, split, or take for a comment or, between tabs, for a guarded formula."""

    def needs_quotes(cell: str) -> object:
        is_like_guard = delimiter == "\t" and cell[:1] == "'" and _FORMULA.match(cell)
        return delimiter in cell or is_like_guard or _NEEDS_QUOTES.search(cell)

    return delimiter.join(_quoted(cell) if needs_quotes(cell) else cell for cell in cells)


def for_spreadsheet(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


class DelimitedText:
    """Iterates over the rows that are not empty, each with its line number and no empty cells at its end.

    A line that begins with "# " is a comment. Below the first row, one that has several cells may be a row too, so it
    is passed on and noted in `maybe_comments`. Between rows, any `shortcut` may take further lines from the source,
    and returns how many.

    Args:
        lines: With their own line endings.
        is_own_header: Whether a row shows that kg-lnn wrote the file. Below it, quoted cells are not trimmed and the
            guards against formulas are taken off.
        on_doubt: Is told if a quoted cell seems to swallow rows.
        guards_tabs: If False, a quoted cell between tabs is taken as it stands.
    """

    def __init__(
        self,
        lines: Iterator[str],
        name: str,
        is_own_header: Callable[[list[str]], bool],
        on_doubt: Callable[[str], None],
        delimiter: str | None = None,
        *,
        quoting: bool = True,
        least_cells: int = 3,
        lines_before: int = 0,
        guards_tabs: bool = True,
    ) -> None:
        self.first_lines = list(itertools.islice(lines, SAMPLE_ROWS))
        under_header = (
            one
            for one in _DELIMITERS
            for line in self.first_lines
            if is_own_header([cell.strip(' "\r\n') for cell in line.split(one)])
        )
        self.delimiter = (
            delimiter
            or next(under_header, None)
            or _find_delimiter(self.first_lines, name, least_cells, quoting)
        )
        self.maybe_comments: set[int] = set()
        self.shortcut: Callable[[], int] | None = None
        self.is_own, self._guards_quoted = False, guards_tabs or self.delimiter != "\t"
        self._lines, self._name, self._quoting = itertools.chain(self.first_lines, lines), name, quoting
        self._is_own_header, self._on_doubt, self._lines_before = is_own_header, on_doubt, lines_before

    def __iter__(self) -> Iterator[NumberedRow]:
        number, rows, delimiter = self._lines_before, 0, self.delimiter
        for line in self._lines:
            number += 1
            taken, is_hashed = (
                [line],
                line.startswith("#") and (line.startswith("# ") or delimiter not in line),
            )
            is_fence = line.startswith("```") and delimiter not in line  # as Markdown puts around a table
            if is_fence or (is_hashed and (not rows or delimiter not in line or delimiter == " ")):
                continue
            if is_hashed:
                self.maybe_comments.add(number)
                cells = self._loosely_quoted(line)
            elif self._quoting and '"' in line:
                cells = self._quoted_row(taken, number)
            else:
                cells = line.split() if delimiter == " " else line.split(delimiter)
            cells = (
                self._as_written(cells, "".join(taken)) if self.is_own else [cell.strip() for cell in cells]
            )
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows += 1
                if rows <= SAMPLE_ROWS and not self.is_own:
                    self.is_own = self._is_own_header(cells)
                yield number, cells
            number += len(taken) - 1 + (self.shortcut() if self.shortcut else 0)

    def _quoted_row(self, taken: list[str], number: int) -> list[str]:
        """Adds to `taken` any further lines that the row runs over."""

        def lines() -> Iterator[str]:
            yield taken[0]
            for line in self._lines:
                taken.append(line)
                yield line

        try:
            cells = next(csv.reader(lines(), delimiter=self.delimiter, skipinitialspace=True, strict=True))
        except csv.Error as error:
            if len(taken) > 1 or not (cells := self._loosely_quoted(taken[0])):
                raise UnclosedQuoteError(
                    f"{self._name}:{number}: a quoted cell is not closed properly ({error})"
                ) from error
        if len(taken) > 1 and self._are_rows(taken, len(cells)):
            last = number + len(taken) - 1
            self._on_doubt(
                f"{self._name}:{number}: a quoted cell runs on to line {last}, over what look like rows"
            )
        return cells

    def _are_rows(self, lines: list[str], cells: int) -> bool:
        """Prose has a space after its commas, so those count only in a table that has one too."""
        spaced = f"{self.delimiter} "
        is_tight = spaced not in lines[0].partition('"')[0]
        first, *others = (line.count(self.delimiter) - is_tight * line.count(spaced) + 1 for line in lines)
        return cells > 1 and first >= cells <= max(others)

    def _loosely_quoted(self, line: str) -> list[str]:
        """Allows spaces after a closing quote, and between tabs a name that only begins with a quotation."""
        tidied = re.sub(f'" +(?={re.escape(self.delimiter)}|[\r\n]|$)', '"', line)
        with suppress(csv.Error):
            return next(csv.reader([tidied], delimiter=self.delimiter, skipinitialspace=True, strict=True))
        return line.split("\t") if self.delimiter == "\t" else []

    def _as_written(self, cells: list[str], text: str) -> list[str]:
        exact = []
        for cell in cells:
            is_quoted = _quoted(cell) in text
            name = cell if is_quoted else cell.strip()
            is_guarded = _FORMULA.match(name) and (self._guards_quoted or not is_quoted)
            exact.append(name.removeprefix("'") if is_guarded else name)
        return exact


class UnclosedQuoteError(KgLnnError):
    """A quote opens a cell and nothing closes it."""


def _find_delimiter(lines: list[str], name: str, least_cells: int, quoting: bool) -> str:
    """The separator that splits most of the lines into the same number of cells, `least_cells` or more."""

    def fit(delimiter: str) -> int:
        text = lines if quoting else [line.replace('"', "") for line in lines]
        try:
            widths = Counter(map(len, csv.reader(text, delimiter=delimiter, skipinitialspace=True)))
        except csv.Error:
            return 0
        return max((count for width, count in widths.items() if width >= least_cells), default=0)

    fits = {delimiter: fit(delimiter) for delimiter in _DELIMITERS}
    best = [delimiter for delimiter, count in fits.items() if count == max(fits.values())]
    if not fits[best[0]]:
        present = (delimiter for delimiter in _DELIMITERS if any(delimiter in line for line in lines))
        return next(present, " " if any(" " in line.strip() for line in lines) else "\t")
    if len(best) > 1 and best[0] != "\t":
        raise KgLnnError(
            f"{name}: both {best[0]!r} and {best[1]!r} could separate the columns; choose with {option('delimiter')}"
        )
    return best[0]
