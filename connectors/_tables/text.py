"""Opens delimited text as rows, and warns of quotes that may mean something else."""

import itertools
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from kg_lnn._base.delimited import DelimitedText, NumberedRow, UnclosedQuoteError
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._tables.facts import is_own_header
from kg_lnn._tables.layout import Layout
from kg_lnn._tables.options import TableOptions
from .lines import Lines

_log = logging.getLogger("kg_lnn")
# What follows or precedes neo4j-admin's id column, whose rows may hold lists with another separator.
_BESIDE_ID = re.compile(r""":ID(?:\(.*?\))?"?([\t,;|])|([\t,;|])"?\w*:ID(?:\(.*?\))?"?\s*$""")
_NEEDLESS_QUOTES = re.compile(r'[^"\t]*[^"\t\d][^"\t]*\t(?:[^"\t]*\t)*"[^"\t\s#\'][^"\t]*"(?<!\s")\s*')


@contextmanager
def delimited_text(
    source: Lines, name: str, options: TableOptions, delimiter: str | None
) -> Iterator[DelimitedText]:
    """`delimiter` is that of a separate header."""
    hint, doubts = (
        f"; if quotes are only characters in this file, give {option('quoting', False)}",
        list[str](),
    )
    lines = itertools.islice(source, options.skip_rows, None)
    first = next(lines, "")
    beside_id = _BESIDE_ID.search(first)
    try:
        text = DelimitedText(
            itertools.chain([first], lines),
            name,
            is_own_header,
            doubts.append,
            options.delimiter or ("".join(beside_id.groups("")) if beside_id else delimiter),
            quoting=options.quoting,
            least_cells=options.least_columns,
            lines_before=options.skip_rows,
            guards_tabs=False,
        )
        yield text
    except UnclosedQuoteError as error:
        raise KgLnnError(f"{error}{hint}") from error
    except KgLnnError as error:
        raise KgLnnError(f"{doubts[0]}{hint}") if doubts else error from None
    if doubts:
        _log.warning("%s (%d such cells)%s", doubts[0], len(doubts), hint)


def warn_of_strings(text: DelimitedText, layout: Layout, name: str) -> None:
    """In KGTK's files and others, "Orla" is a text and Orla a node. A table's quotes would make them one."""
    lines = [line for line in text.first_lines[layout.start :] if line.strip()]
    quoted = [line.strip().rpartition("\t")[2] for line in lines if _NEEDLESS_QUOTES.fullmatch(line)]
    is_tail = layout.columns[-1] + 1 == layout.width
    if quoted and is_tail and not text.is_own and not all('"' in line for line in lines):
        _log.warning(
            "%s: %s was read as the node of that name; if quotes mark texts in this file, give %s",
            name,
            quoted[0][:60],
            option("quoting", False),
        )


def without_comments(
    rows: Iterator[NumberedRow], text: DelimitedText, layout: Layout, name: str
) -> Iterator[NumberedRow]:
    """A line that begins with "# " and has a row's cells is a row below a header, and otherwise a comment."""
    doubted = []
    for line, cells in rows:
        if line in text.maybe_comments:
            is_like_row = max(layout.columns) < len(cells) <= (layout.width or len(cells))
            doubted += [line] * is_like_row
            if not (is_like_row and layout.header):
                continue
        yield line, cells
    if doubted:
        taken = (
            "a fact; delete it if it is a comment"
            if layout.header
            else "a comment; quote its name if it is a fact"
        )
        _log.warning(
            "%s:%d begins with '# ' and was read as %s (%d such lines)", name, doubted[0], taken, len(doubted)
        )


def quoted_columns(sample: list[NumberedRow]) -> list[int]:
    """Those with every cell in apostrophes, or both ends in quotes again, as when a file was quoted twice."""
    columns = itertools.zip_longest(*(cells for _, cells in sample[1:]), fillvalue="")
    quotes = {i: {_quote_of(cell) for cell in cells if cell} for i, cells in enumerate(columns)}
    twice = [i for i in quotes if quotes[i] == {'"'}]
    return [i for i in quotes if quotes[i] == {"'"}] + twice * (len(twice) > 1)


def unquoted(columns: list[int], row: NumberedRow) -> NumberedRow:
    line, cells = row[0], list(row[1])
    for i in columns:
        if i < len(cells) and (quote := _quote_of(cells[i])):
            cells[i] = cells[i][1:-1].replace(2 * quote, quote)
    return line, cells


def _quote_of(cell: str) -> str:
    return cell[0] if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"" else ""


def ends_with_dots(sample: list[NumberedRow]) -> bool:
    """Whether each row is closed by a dot, as in AMIE's input, that is no part of a name such as "Acme Inc."."""
    lasts, firsts = [cells[-1] for _, cells in sample], {cells[0] for _, cells in sample}
    return all(last.endswith(".") for last in lasts) and any(
        last == "." or last.endswith((">.", " .")) or last[:-1] in firsts for last in lasts
    )


def without_dot(row: NumberedRow) -> NumberedRow:
    line, (*cells, last) = row
    return line, [*cells, *filter(None, [last.removesuffix(".").rstrip()])]
