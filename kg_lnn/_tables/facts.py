"""Turns a table's rows into facts. Every cell stays text."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import TypeAlias

from kg_lnn._base.delimited import NumberedRow
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import LONGEST_LINE
from kg_lnn._base.wording import option
from kg_lnn._graph.indexed import LEAST_TRUTH
from kg_lnn._graph.names import LONGEST_NAME, TYPE_RELATION, Node, Triple
from .layout import Layout
from .options import TableOptions
from .screening import Screen, cell_at

Row: TypeAlias = Triple | tuple[Node, str, Node, float]

FACT_COLUMNS = ["head", "relation", "tail", "confidence", "score"]
DUPLICATE_COLUMNS = ["head", "relation", "tail", "probability", "cluster"]

_log = logging.getLogger("kg_lnn")
_ROLES = ("head", "relation", "tail")
_TRUTHS = {"": 1.0, "true": 1.0, "false": 0.0}


class TableFacts:
    """`labels` and `left_out` are complete once the facts have been read."""

    def __init__(self, layout: Layout, sample: list[NumberedRow], options: TableOptions, name: str) -> None:
        self.layout, self.options, self._name = layout, options, name
        self.screen = Screen(layout, sample[layout.start :], options, name)
        self.gives_classes = False  # whether the ends' classes are yielded too, as facts
        self.labels: list[dict[Node, str]] = [{}, {}, {}]  # of heads, relations and tails
        self.left_out: Counter[str] = Counter()
        rows = [cells for _, cells in sample[layout.start :]]
        self._has_whole_rows = any(all(cell_at(cells, i) for i in layout.columns) for cells in rows)
        # Numbers that begin anew for each class name a node only together with it.
        ends = (cell_at(cells, i) for cells in rows for i in (layout.columns[0], layout.columns[-1]))
        self.spaces_by_class = bool(layout.end_types) and all(
            end.removesuffix(".0").isdecimal() for end in ends if end
        )

    def of(self, rows: Iterable[NumberedRow]) -> Iterator[Row]:
        layout, screen, header = self.layout, self.screen, list(self.layout.header)
        least, most, truth = max(layout.columns) + 1, layout.width or LONGEST_LINE, layout.truth
        pick, relation = (
            itemgetter(*layout.columns),
            self.options.as_relation if len(layout.columns) == 2 else None,
        )
        roles = zip((0, 2) if relation else (0, 1, 2), map(layout.label_of, layout.columns), strict=True)
        labelled = [(role, column) for role, column in roles if column is not None]
        (head_space, tail_space), is_own = layout.id_spaces, is_own_header(header)
        end_types = layout.end_types
        for line, cells in rows:
            if cells == header:  # Files that were joined end to end repeat it.
                continue
            if screen.is_needed and not screen.keeps(cells):
                self.left_out["filtered"] += 1
                continue
            if len(cells) > most or (len(cells) < least and not self.options.lenient):
                raise self._wrong_width(line, cells, least if len(cells) < least else most)
            names = pick(cells if len(cells) >= least else cells + [""] * least)
            fact = (names[0], relation, names[1]) if relation else names
            if not all(fact):
                self._skip(line, _ROLES[fact.index("")])
                continue
            joined = "".join(fact)
            if not is_own and ("\n" in joined or "\r" in joined):
                raise KgLnnError(
                    f"{self._name}:{line}: a name runs over several lines; is a closing quote missing?"
                )
            if len(joined) > LONGEST_NAME and max(map(len, fact)) > LONGEST_NAME:
                raise KgLnnError(f"{self._name}:{line}: a name is longer than {LONGEST_NAME:,} characters")
            classes = [cell_at(cells, column) for column in end_types] if end_types else []
            if self.spaces_by_class:
                head_space, tail_space = classes
            if head_space or tail_space:
                fact = in_space(head_space, fact[0]), fact[1], in_space(tail_space, fact[2])
            for role, column in labelled:
                if label := cell_at(cells, column):
                    self.labels[role][fact[role]] = min(label, self.labels[role].get(fact[role], label))
            if classes and self.gives_classes:
                yield from (
                    (end, TYPE_RELATION, name) for end, name in zip(fact[::2], classes, strict=True) if name
                )
            row: Row = fact
            if screen.is_needed and screen.negates(cells):
                row = fact[0], fact[1], fact[2], 0.0
            elif truth is not None:
                row = fact[0], fact[1], fact[2], truth_of(cell_at(cells, truth), f"{self._name}:{line}")
            yield row
            if layout.direction is not None and cell_at(cells, layout.direction).casefold() != "directed":
                yield turned(row)
        screen.report()
        if self.left_out["bad"]:
            _log.warning(
                "%s: skipped %d rows with an empty head, relation or tail", self._name, self.left_out["bad"]
            )

    def _skip(self, line: int, role: str) -> None:
        if not self.options.lenient:
            raise KgLnnError(f"{self._name}:{line}: the {role} is empty{self._way_on('such rows')}")
        self.left_out["bad"] += 1

    def _way_on(self, skipped: str) -> str:
        """Skipping helps only if some row would be left."""
        if self._has_whole_rows:
            return f" ({option('lenient', True)} skips {skipped})"
        return (
            f", and no row is whole; check {option('columns')}, {option('delimiter')} and {option('format')}"
        )

    def _wrong_width(self, line: int, cells: list[str], expected: int) -> KgLnnError:
        hint = ""
        if len(cells) < expected:
            is_title = line == 1 + self.options.skip_rows and not self.layout.header
            hint = (
                f" ({option('skip_rows', line)} skips it)"
                if is_title and self._has_whole_rows
                else self._way_on("it")
            )
        found = f"found {len(cells)}: {', '.join(map(repr, cells))[:200]}"
        return KgLnnError(f"{self._name}:{line}: expected {expected} columns, {found}{hint}")


def is_own_header(cells: Iterable[str]) -> bool:
    """Whether kg-lnn wrote the table."""
    return list(cells)[:5] in (FACT_COLUMNS, DUPLICATE_COLUMNS)


def turned(row: Row) -> Row:
    return row[2], row[1], row[0], row[3] if len(row) == 4 else 1.0


def in_space(space: str | None, key: str) -> Node:
    return (space, key) if space else key


def true_facts(rows: Iterable[Row], name: str, *, keep_false: bool = False) -> list[Triple]:
    """Leaves out the rows that are less than half true, unless they are ones to `keep_false` facts from."""
    listed = list(rows)
    true = [row[:3] for row in listed if keep_false or min(row[3:], default=1) >= LEAST_TRUTH]
    if len(true) < len(listed):
        _log.warning("%s: left out %d rows with a truth below %g", name, len(listed) - len(true), LEAST_TRUTH)
    return true


def truth_of(cell: str, place: str = "") -> float:
    """An empty cell is true. A decimal comma is as good as a point."""
    try:
        truth = float(cell.replace(",", "."))
    except ValueError:
        truth = _TRUTHS.get(cell.casefold(), math.nan)
    if not 0 <= truth <= 1:
        raise KgLnnError(f"{place}: the truth must be a number between 0 and 1, not {cell[:40]!r}")
    return truth
