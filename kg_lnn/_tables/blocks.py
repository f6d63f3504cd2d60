"""Adds blocks of plain rows to a graph through Arrow, so that Python sees only their distinct cells."""

from typing import Any

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.builder import Coded, GraphBuilder
from kg_lnn._graph.names import LONGEST_NAME
from .facts import TableFacts, is_own_header, truth_of
from .screening import cell_at

# Blocks wait to be merged, since each repeats the names of the others. The more names, the more may wait.
_WAITING_BYTES, _BYTES_FOR_NAME, _MOST_WAITING = 1 << 23, 32, 1 << 26


class Blocks:
    """Takes a block only if `TableFacts.of` would have nothing to say of any row. Call `flush` after the last."""

    def __init__(self, facts: TableFacts, builder: GraphBuilder) -> None:
        self._facts, self._layout, self._builder = facts, facts.layout, builder
        self._waiting: list[tuple[list[Any], Floats, Bools]] = []
        self._room = _WAITING_BYTES

    @property
    def are_possible(self) -> bool:
        """Labels, classes, directions, kg-lnn's own tables and a given relation that is no name need each row."""
        layout, relation = self._layout, self._facts.options.as_relation or ""
        is_bad = len(relation) > LONGEST_NAME or "\n" in relation or "\r" in relation
        has_labels = any(layout.label_of(column) is not None for column in layout.columns)
        has_more = layout.end_types or layout.direction is not None
        return not (is_bad or has_labels or has_more or is_own_header(layout.header))

    def take_text(self, text: str, delimiter: str) -> bool:
        """The text is whole lines, in which only the delimiter has a meaning."""
        import pyarrow
        from pyarrow import csv

        width = text.lstrip("\r\n").partition("\n")[0].partition("\r")[0].count(delimiter) + 1
        if not (titles := list(map(str, self._wanted(width)))):
            return False
        kind = pyarrow.dictionary(pyarrow.int32(), pyarrow.large_string())
        try:
            # Arrow would drop a first character that looks like a byte-order mark.
            data = f"\n{text}".encode()
            table = csv.read_csv(
                pyarrow.py_buffer(data),
                csv.ReadOptions(
                    column_names=list(map(str, range(width))), use_threads=False, block_size=len(data) + 1
                ),
                csv.ParseOptions(delimiter=delimiter, quote_char=False),
                csv.ConvertOptions(include_columns=titles, column_types=dict.fromkeys(titles, kind)),
                _pool(),
            )
        except (pyarrow.ArrowInvalid, UnicodeError):  # The rows are ragged, or hold half a character.
            return False
        return table[0].num_chunks == 1 and self._take({int(i): table[i].chunk(0) for i in titles})

    def take_batch(self, batch: Any) -> bool:
        """Arrow's batch has text in every cell."""
        from pyarrow.compute import dictionary_encode

        wanted = self._wanted(batch.num_columns)
        return bool(wanted) and self._take(
            {i: dictionary_encode(batch[i], memory_pool=_pool()) for i in wanted}
        )

    def flush(self) -> None:
        if not self._waiting:
            return
        arrays, truths, kept = zip(*self._waiting, strict=True)
        roles = list(map(_merged, zip(*arrays, strict=True)))
        self._waiting, self._room = (
            [],
            min(_MOST_WAITING, _WAITING_BYTES + _BYTES_FOR_NAME * sum(len(one.names) for one in roles)),
        )
        del arrays
        _pool().release_unused()
        if len(roles) == 2:
            roles.insert(1, Coded([self._facts.options.as_relation], np.zeros_like(roles[0].codes)))
        heads, tails = (
            Coded([(space, key) for key in end.names], end.codes) if space else end
            for space, end in zip(self._layout.id_spaces, roles[::2], strict=True)
        )
        self._builder.add_block(heads, roles[1], tails, np.concatenate(truths), np.concatenate(kept))
        del heads, tails, roles
        _pool().release_unused()

    def _wanted(self, width: int) -> list[int]:
        """The columns to look at in rows that wide, or none if they are too narrow."""
        layout = self._layout
        used = {
            *layout.columns,
            *self._facts.screen.columns,
            *([] if layout.truth is None else [layout.truth]),
        }
        return sorted({*used, *range(layout.width or width, width)}) if max(used) < width else []

    def _take(self, columns: dict[int, Any]) -> bool:
        from pyarrow.compute import utf8_trim_whitespace

        layout, screen, roles = self._layout, self._facts.screen, [columns[i] for i in self._layout.columns]
        names = {i: utf8_trim_whitespace(columns[i].dictionary, memory_pool=_pool()) for i in layout.columns}
        screened, size = {i: _coded(columns[i]) for i in screen.columns}, len(roles[0])
        if (
            not all(map(_are_names, names.values()))
            or all(_holds(names[i], cell_at(list(layout.header), i)) for i in names)  # The header may recur.
            or any(any(_coded(columns[i]).names) for i in columns if layout.width and i >= layout.width)
            or screen.flags_in_block(screened)
        ):
            return False
        truths = np.broadcast_to(1.0, size)
        try:
            truths = truths if layout.truth is None else _coded(columns[layout.truth]).each(truth_of)
        except KgLnnError:
            return False
        kept = screen.keeps_in_block(screened, size)
        self._facts.left_out["filtered"] += size - int(kept.sum())
        self._waiting.append((roles, truths, kept))
        self._room -= sum(role.nbytes for role in roles)
        if self._room < 0:
            self.flush()
        return True


def _pool() -> Any:
    """Arrow's own pool keeps the memory that it has freed, which the graph needs next."""
    import pyarrow

    return pyarrow.system_memory_pool()


def _codes(array: Any) -> Ints:
    # `to_numpy` would import pandas.
    return np.frombuffer(array.indices.buffers()[1], np.int32, len(array), 4 * array.offset)


def _coded(array: Any) -> Coded:
    return Coded(list(map(str.strip, array.dictionary.to_pylist())), _codes(array))


def _merged(arrays: tuple[Any, ...]) -> Coded:
    """Arrow's own way to merge dictionaries does not keep to the pool that it is given."""
    from pyarrow import compute, concat_arrays

    cells = [array.dictionary for array in arrays]
    names, places = _coded(compute.dictionary_encode(concat_arrays(cells, _pool()), memory_pool=_pool()))
    parts = np.split(places, np.cumsum(list(map(len, cells[:-1])), dtype=int))
    return Coded(
        names, np.concatenate([part[_codes(array)] for part, array in zip(parts, arrays, strict=True)])
    )


def _are_names(cells: Any) -> bool:
    """Whether each is one line, and neither empty nor too long."""
    from pyarrow import compute

    lengths, text = compute.min_max(compute.binary_length(cells)).as_py(), cells.buffers()[2]
    return (
        0 < lengths["min"] <= lengths["max"] <= LONGEST_NAME
        and b"\n" not in (data := text.to_pybytes())
        and b"\r" not in data
    )


def _holds(cells: Any, text: str) -> bool:
    from pyarrow import compute

    return bool(text) and text in cells.filter(compute.starts_with(cells, text)).to_pylist()
