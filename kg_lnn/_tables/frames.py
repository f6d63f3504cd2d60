"""Reads a data frame as rows of text, through Arrow."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from uuid import UUID

from kg_lnn._base.delimited import SAMPLE_ROWS, NumberedRow
from kg_lnn._base.errors import KgLnnError
from .facts import Row, TableFacts, is_own_header
from .layout import find_layout
from .options import TableOptions

FRAME = "the data frame"
_ROWS_AT_ONCE = 65_536
_EXACT_FLOATS = 2**53


def is_frame(source: object) -> bool:
    return hasattr(source, "columns")


def frame_facts(frame: Any) -> Iterator[Row]:
    rows = frame_rows([frame], FRAME)
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    layout = find_layout(sample, TableOptions(), FRAME, has_header=True)
    return TableFacts(layout, sample, TableOptions(), FRAME).of(itertools.chain(sample[1:], rows))


def frame_columns(frame: Any) -> dict[str, Any]:
    """A named index of pandas is a column too."""
    if any(
        name is not None and name not in frame.columns
        for name in getattr(getattr(frame, "index", None), "names", ())
    ):
        frame = frame.reset_index()
    titles = getattr(frame, "column_names", frame.columns)
    return {str(title): frame[title] for title in titles if not str(title).startswith("__index_level_")}


def frame_values(frames: Iterable[Any]) -> Iterator[tuple[int, list[Any]]]:
    """The rows with each cell as its own type, and None for a blank."""
    import pyarrow

    def values(column: Any) -> list[Any]:
        try:
            is_arrow = isinstance(column, pyarrow.ChunkedArray)
            return list((column if is_arrow else pyarrow.array(column, from_pandas=True)).to_pylist())
        except (
            pyarrow.ArrowException,
            TypeError,
            ValueError,
            OverflowError,
        ):  # Its cells are of several kinds.
            return list(column)

    parts = (zip(*map(values, frame_columns(frame).values()), strict=True) for frame in frames)
    return enumerate(map(list, itertools.chain.from_iterable(parts)), 1)


def frame_rows(
    frames: Iterable[Any], name: str, take: Callable[[Any], bool] | None = None
) -> Iterator[NumberedRow]:
    """Takes a table's parts, of pandas, Polars or Arrow. Its header is row 0. What `take` takes is left out."""
    first = 1
    for place, table in enumerate(_text_table(frame, name) for frame in frames):
        if not place:
            yield 0, table.column_names
        is_own = is_own_header(table.column_names)
        # The rows that show the layout are read one by one, so they are a batch of their own.
        for batch in (*table[:SAMPLE_ROWS].to_batches(), *table[SAMPLE_ROWS:].to_batches(_ROWS_AT_ONCE)):
            if len(batch) and not (take and take(batch)):
                rows = zip(*(one.to_pylist() for one in batch.columns), strict=True)
                for number, row in enumerate(rows, first):
                    if any(row):
                        yield number, list(row) if is_own else [cell.strip() for cell in row]
            first += len(batch)


def _text_table(frame: Any, name: str) -> Any:
    import pyarrow

    try:
        columns = {title: _as_text(column) for title, column in frame_columns(frame).items()}
        for column in columns.values():
            column.validate(full=True)  # Nothing else checks that a Parquet file's text is UTF-8.
    except (pyarrow.ArrowException, TypeError, ValueError, KeyError) as error:
        raise KgLnnError(f"cannot read {name}: {error}") from error
    return pyarrow.table(columns)


def cell_text(thing: object) -> str:
    """One blank makes a column of whole numbers a float column, and they must still name the same nodes."""
    match thing:
        case float() if math.isnan(thing):
            return ""
        case float() if thing.is_integer() and abs(thing) < _EXACT_FLOATS:
            return str(int(thing))
        case bool():
            return str(thing).lower()
        case bytes() if len(thing) == 16:
            return str(UUID(bytes=thing))
        case tuple((str(label), str(key) | int(key))):
            return f"{label}:{key}"
    return "" if thing is None else str(thing)


def _as_text(column: Any) -> Any:
    import pyarrow
    from pyarrow import types

    def one_by_one(things: Any) -> Any:
        return pyarrow.array(map(cell_text, things), pyarrow.large_string())

    try:
        array = (
            column if isinstance(column, pyarrow.ChunkedArray) else pyarrow.array(column, from_pandas=True)
        )
    except (pyarrow.ArrowException, TypeError, OverflowError):  # Its cells are of several kinds.
        return one_by_one(column)
    kind = getattr(array.type, "value_type", array.type) if types.is_dictionary(array.type) else array.type
    if types.is_nested(kind) and not isinstance(column, pyarrow.ChunkedArray):
        return one_by_one(column)
    if array.type in (pyarrow.float32(), pyarrow.float64()):
        coded = (
            pyarrow.chunked_array(getattr(array, "chunks", [array]), kind)
            .combine_chunks()
            .dictionary_encode()
        )
        return one_by_one(coded.dictionary.to_pylist()).take(coded.indices).fill_null("")
    is_uuid = isinstance(kind, pyarrow.BaseExtensionType) or kind == pyarrow.binary(16)
    if is_uuid or types.is_floating(kind) or types.is_nested(kind):
        return one_by_one(array.to_pylist())
    try:
        return array.cast(pyarrow.large_string()).fill_null("")
    except pyarrow.ArrowException:
        return one_by_one(array.to_pylist())
