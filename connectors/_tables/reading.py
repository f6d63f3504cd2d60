"""Reads tables of links and of nodes: delimited text, Parquet and data frames."""

from __future__ import annotations

import io
import itertools
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO

from kg_lnn._base.delimited import SAMPLE_ROWS, DelimitedText, NumberedRow
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._tables.blocks import Blocks
from kg_lnn._tables.facts import Row, TableFacts
from kg_lnn._tables.frames import frame_columns, frame_rows, frame_values
from kg_lnn._tables.layout import Layout, column_named, find_layout, marks_ends, names_ends
from kg_lnn._tables.options import TableOptions
from kg_lnn._tables.screening import cell_at
from .checks import refuse_unmatched_ends, warn_of_node_rows
from .lines import Lines
from .nodes import MARKED_ID, NodeColumns, id_column
from .text import (
    delimited_text,
    ends_with_dots,
    quoted_columns,
    unquoted,
    warn_of_strings,
    without_comments,
    without_dot,
)

_ADMIN_COLUMN = re.compile(r".*:(START_|END_)?ID(\(.*\))?(:\w+)?(\{.*\})?")
_APOC_COLUMN = re.compile(r"_(id|start)(:\w+)?", re.IGNORECASE)
_MOST_TITLE_ROWS = 20
_ROWS_AT_ONCE = 1 << 20


class TableReader:
    """Yields the links of any number of tables, and adds their nodes to the builder. Call `finish` after the last.

    If it reads `in_blocks`, plain stretches of links go straight to the builder too, and are not yielded.
    """

    def __init__(self, builder: GraphBuilder, options: TableOptions, *, in_blocks: bool = False) -> None:
        self.builder, self._options, self._in_blocks = builder, options, in_blocks
        self.has_tables = self._has_id_spaces = False
        self.guessed: list[str] = []  # the tables whose columns nothing named
        self._header: tuple[list[str], str] | None = None  # from a file of its own, with its delimiter
        self.unused_header = ""
        self.has_relation = options.as_relation is not None
        self.roles: dict[str, list[tuple[str, str]]] = {}  # by file, each column and what it is read as
        self.listed: dict[str, array[int]] = {}  # by file, the builder's ids of the nodes that it lists

    def text(self, file: IO[str], name: str) -> Iterator[Row]:
        lines = Lines(file, name)
        with delimited_text(
            lines, name, self._options.for_file(name), self._header and self._header[1]
        ) as text:
            rows = iter(text)
            sample = list(itertools.islice(rows, SAMPLE_ROWS))
            marked = [
                i
                for i, row in enumerate(sample[:_MOST_TITLE_ROWS])
                if any(map(_ADMIN_COLUMN.fullmatch, row[1]))
            ]
            # Arrow splits at one byte, and not at a run of spaces.
            is_plain = text.delimiter.isascii() and text.delimiter != " " and not text.is_own
            if marked:
                sample = sample[marked[0] :]
                self._header = (sample[0][1], text.delimiter) if len(sample) == 1 else None
                self.unused_header = name * (len(sample) == 1)
            elif sample and self._header and not names_ends(sample[0][1]):
                sample, self.unused_header = [(0, self._header[0]), *sample], ""
            elif sample and ends_with_dots(sample):
                sample, rows = list(map(without_dot, sample)), map(without_dot, rows)
                is_plain = False
            if self._options.quoting and not text.is_own and (quoted := quoted_columns(sample)):
                sample, rows = [unquoted(quoted, row) for row in sample], map(partial(unquoted, quoted), rows)
                is_plain = False

            def feed(blocks: Blocks) -> None:
                take = partial(blocks.take_text, delimiter=text.delimiter)
                text.shortcut = partial(lines.offer, take, self._options.quoting)

            yield from self.rows(itertools.chain(sample, rows), name, text, feed if is_plain else None)

    def parquet(self, file: IO[bytes], name: str) -> Iterator[Row]:
        import pyarrow
        from pyarrow import parquet

        def parts() -> Iterator[object]:
            try:
                # Parquet keeps its index at the end, which a stream cannot seek to.
                source = parquet.ParquetFile(file if file.seekable() else io.BytesIO(file.read()))
                if not source.metadata.num_rows:
                    yield source.read()
                for batch in source.iter_batches(_ROWS_AT_ONCE):
                    yield pyarrow.table(batch)
            except (pyarrow.ArrowException, OSError) as error:
                raise KgLnnError(f"{name} is damaged or not Parquet: {str(error).splitlines()[0]}") from error

        tables = parts()
        yield from self.frame(next(tables), name, tables)
        pyarrow.default_memory_pool().release_unused()

    def frame(self, frame: object, name: str, rest: Iterable[object] = ()) -> Iterator[Row]:
        """The `rest` has further rows of the same table."""
        frames = itertools.chain([frame], rest)
        header = list(frame_columns(frame))
        if self._holds_nodes(header, name):
            self._add_nodes(
                header, itertools.islice(frame_values(frames), self._options.skip_rows, None), name, True
            )
            return iter(())
        fed: list[Blocks] = []
        rows = frame_rows(frames, name, lambda batch: bool(fed) and fed[0].take_batch(batch))
        kept = itertools.chain([next(rows)], itertools.islice(rows, self._options.skip_rows, None))
        return self.rows(kept, name, feed=fed.append)

    def rows(
        self,
        rows: Iterator[NumberedRow],
        name: str,
        text: DelimitedText | None = None,
        feed: Callable[[Blocks], None] | None = None,
    ) -> Iterator[Row]:
        """A row with the number 0 is surely the header. `feed` makes the source offer the later rows in blocks."""
        self.has_tables, options = True, self._options.for_file(name)
        sample = list(itertools.islice(rows, SAMPLE_ROWS))
        plain = [row for row in sample if not (text and row[0] in text.maybe_comments)]
        if not plain or not plain[0][1]:
            return
        widest = max(len(cells) for _, cells in plain)
        # A title may stand above a header, and has fewer cells.
        top = next(i for i, (line, cells) in enumerate(plain) if len(cells) > 1 or widest == 1 or not line)
        if self._holds_nodes(plain[top][1], name):
            self._add_nodes(plain[top][1], itertools.chain(plain[top + 1 :], rows), name)
            return
        layout = find_layout(plain, options, name, has_header=not plain[0][0])
        above = plain[layout.start - 1][0] if layout.start else -1
        links: Iterator[NumberedRow] = itertools.chain((row for row in sample if row[0] > above), rows)
        if text:
            links = without_comments(links, text, layout, name)
            if self._options.quoting:
                warn_of_strings(text, layout, name)
        if sum(bool(_APOC_COLUMN.fullmatch(cell)) for cell in layout.header) == 2:
            links, feed = self._without_nodes(links, layout, name), None
        if not options.columns and len(layout.columns) == 3 and not names_ends(list(layout.header)):
            self.guessed.append(name)
            warn_of_node_rows([cells for _, cells in plain[layout.start :]], name)
        facts = TableFacts(layout, plain, options, name)
        facts.gives_classes = self._in_blocks
        facts.spaces_by_class &= not self.listed  # Those have said which nodes there are.
        self._has_id_spaces |= any(layout.id_spaces) or facts.spaces_by_class
        roles = enumerate(layout.roles(widest))
        self.describe(name, [(title, facts.screen.roles.get(i, role)) for i, (title, role) in roles])
        blocks = Blocks(facts, self.builder)
        if feed and self._in_blocks and blocks.are_possible:
            feed(blocks)
        yield from self._facts(facts, links)
        blocks.flush()

    def describe(self, name: str, roles: list[tuple[str, str]]) -> None:
        self.roles[name] = list(dict.fromkeys([*self.roles.get(name, ()), *roles]))

    def list_node(self, name: str, entity: int | None) -> None:
        self.listed.setdefault(name, array("i")).extend([] if entity is None else [entity])

    def names_columns(self, name: str, header: Iterable[str]) -> bool:
        """Whether the user's columns are all among these."""
        wanted = {str(column).casefold() for column in self._options.for_file(name).columns or ()}
        return len(wanted) > 1 and wanted <= set(map(str.casefold, header))

    def finish(self) -> None:
        refuse_unmatched_ends(self.builder, self.listed)
        if self._has_id_spaces:
            self.builder.drop_needless_id_spaces()
        if self.unused_header and self.guessed:
            raise KgLnnError(
                f"{self.unused_header} is only a header; give it just before the files that it is for"
            )

    def _holds_nodes(self, header: list[str], name: str) -> bool:
        """A marked id decides, whatever the other columns are called. Columns for all files are those of the links."""
        columns = self._options.for_file(name).columns or ()
        if len(columns) == 1 or (any(map(MARKED_ID.fullmatch, header)) and not marks_ends(header)):
            return len(columns) == 1 or not (header[0].startswith("_") and names_ends(header))
        names = {str(column).casefold() for column in columns}
        is_named = any(name.isdecimal() or name in map(str.casefold, header) for name in names)
        return not names_ends(header) and not is_named and id_column(header) is not None

    def _add_nodes(
        self, header: list[str], rows: Iterator[NumberedRow], name: str, is_typed: bool = False
    ) -> None:
        self.has_tables, sample = True, list(itertools.islice(rows, SAMPLE_ROWS))
        columns = self._options.for_file(name).columns or ()
        key = column_named(columns[0], header, name) if len(columns) == 1 else None
        if (key or 0) >= len(header):
            raise KgLnnError(f"{name} has no column {columns[0]}")
        nodes = NodeColumns(
            header,
            [cells for _, cells in sample],
            name,
            key,
            is_typed=is_typed,
            lenient=self._options.lenient,
        )
        self.describe(name, nodes.roles)
        for line, cells in itertools.chain(sample, rows):
            self.list_node(name, nodes.add(self.builder, line, cells))

    def _without_nodes(self, rows: Iterator[NumberedRow], layout: Layout, name: str) -> Iterator[NumberedRow]:
        """APOC puts both kinds of row into one table."""
        nodes = NodeColumns(list(layout.header), [], name, lenient=self._options.lenient)
        for line, cells in rows:
            if any(cell_at(cells, column) for column in layout.columns):
                yield line, cells
            else:
                self.list_node(name, nodes.add(self.builder, line, cells))
        roles = zip(nodes.roles, layout.roles(0), strict=True)
        self.roles[name] = [
            of_nodes if of_links[1] == "not used" else of_links for of_nodes, of_links in roles
        ]

    def _facts(self, facts: TableFacts, rows: Iterator[NumberedRow]) -> Iterator[Row]:
        yield from facts.of(rows)
        heads, relations, tails = facts.labels
        self.builder.left_out.update(facts.left_out)
        self.builder.labels.update((name, label) for name, label in relations.items() if label != name)
        for node, label in (*heads.items(), *tails.items()):
            self.builder.display_names.offer(node, "name", label)
