"""Decides which of a table's rows count: by the user's filters, and by columns that negate a row."""

import logging
import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools
from kg_lnn._base.delimited import NumberedRow
from kg_lnn._base.wording import option
from kg_lnn._graph.builder import Coded
from kg_lnn._graph.marks import OWNER
from .layout import Layout, column_named, plain_word
from .options import FILTER, TableOptions

_log = logging.getLogger("kg_lnn")
_NOT, _TRUE, _FALSE = r"not(\|.*)?", r"true|t|yes|y|x|1(\.0)?", r"false|f|no|n|0(\.0)?|-1(\.0)?"


class _Flag(NamedTuple):
    name: str  # a pattern for the column's
    cell: re.Pattern[str]  # what it holds in a false row
    is_sure: bool


_FLAGS = (
    _Flag(
        r"(is)?(not|negated|negation)(boolean)?", re.compile(f"{_NOT}|{_TRUE}|negated", re.IGNORECASE), True
    ),
    _Flag(r".*(modifier|qualifier)", re.compile(_NOT, re.IGNORECASE), True),
    _Flag(r"(is)?(negative|false|deleted|wrong)", re.compile(_TRUE, re.IGNORECASE), False),
    _Flag(
        r"(is)?(label|true|valid|correct|positive|exists|holds|y)", re.compile(_FALSE, re.IGNORECASE), False
    ),
    _Flag(r"polarity|decision", re.compile(f"{_FALSE}|neg(ative)?|reject(ed)?", re.IGNORECASE), False),
)
_UNNAMED_FLAG = _Flag("", re.compile(f"{_NOT}|{_FALSE}", re.IGNORECASE), False)


class Screen:
    def __init__(self, layout: Layout, sample: list[NumberedRow], options: TableOptions, name: str) -> None:
        self._name, self._header = name, layout.header
        self._filters: dict[tuple[int, bool], set[str]] = {}
        for found in filter(None, map(FILTER.fullmatch, options.where)):
            key = column_named(found[1], layout.header, name), found[2] == "="
            self._filters.setdefault(key, set()).add(found[3].casefold())
        used = {*layout.columns, layout.truth, *(column for column, _ in self._filters)}
        self._flags = {column: flag for column, flag in _flags(layout, sample).items() if column not in used}
        # An export of a database also holds what kg-lnn wrote there.
        for column, cell in enumerate(layout.header):
            if cell.partition(":")[0] == OWNER:
                self._filters[column, True] = {""}
        self._flagged, self._examples = Counter[int](), dict[int, str]()
        self.columns = {*self._flags, *(column for column, _ in self._filters)}
        self.is_needed = bool(self.columns)

    @property
    def roles(self) -> dict[int, str]:
        return dict.fromkeys(self.columns, "filter") | dict.fromkeys(self._flags, "may mark false rows")

    def keeps(self, cells: list[str]) -> bool:
        return all(
            (cell_at(cells, column).casefold() in values) == is_wanted
            for (column, is_wanted), values in self._filters.items()
        )

    def keeps_in_block(self, columns: dict[int, Coded], size: int) -> Bools:
        kept = np.ones(size, np.bool_)
        for (column, is_wanted), values in self._filters.items():
            names, codes = columns[column]
            kept &= np.array([(name.casefold() in values) == is_wanted for name in names])[codes]
        return kept

    def flags_in_block(self, columns: dict[int, Coded]) -> bool:
        return any(any(map(flag.cell.fullmatch, columns[i].names)) for i, flag in self._flags.items())

    def negates(self, cells: list[str]) -> bool:
        flagged = [
            column for column, flag in self._flags.items() if flag.cell.fullmatch(cell_at(cells, column))
        ]
        self._flagged.update(flagged)
        self._examples.update((column, cells[column]) for column in flagged)
        return any(self._flags[column].is_sure for column in flagged)

    def report(self) -> None:
        for column, count in self._flagged.items():
            title, value = self._header[column] if self._header else column + 1, self._examples[column]
            found = f"{self._name}: the column {title!r} has {value!r} in {count:,} rows"
            if self._flags[column].is_sure:
                _log.warning("%s, so those count as false", found)
            else:
                _log.warning(
                    "%s, which were read as true; if they are not, give %s",
                    found,
                    option("where", f"{title}!={value}"),
                )


def cell_at(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _flags(layout: Layout, sample: list[NumberedRow]) -> dict[int, _Flag]:
    """The columns that may mark false rows, by their names or else by what they hold."""
    if layout.header:
        words = enumerate(map(plain_word, layout.header))
        return {i: flag for i, word in words for flag in _FLAGS if re.fullmatch(flag.name, word)}
    marks = re.compile(f"|{_NOT}|{_TRUE}|{_FALSE}", re.IGNORECASE)
    columns = range(max((len(cells) for _, cells in sample), default=0))
    return {
        i: _UNNAMED_FLAG for i in columns if all(marks.fullmatch(cell_at(cells, i)) for _, cells in sample)
    }
