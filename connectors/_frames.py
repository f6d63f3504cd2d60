"""Reads triples from Parquet files and data frames, through Arrow. Every value becomes text."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from .._errors import KgLnnError
from ._table_layout import find_layout
from ._tables import Row, TableOptions, facts_in


def read_parquet(file: IO[bytes], name: str, options: TableOptions) -> Iterator[Row]:
    try:
        # Parquet keeps its index at the end, which a stream cannot seek to.
        table = pyarrow.parquet.read_table(io.BytesIO(file.read()))
    except (pyarrow.ArrowException, OSError) as error:
        raise KgLnnError(f"{name} is damaged or not Parquet: {str(error).splitlines()[0]}") from error
    return read_frame(table, options, name)


def read_frame(frame: Any, options: TableOptions, name: str = "the data frame") -> Iterator[Row]:
    """Takes whatever Arrow does, such as a pandas or Polars frame. Errors count rows from 1."""
    try:
        table = pyarrow.table(frame)
        header = [column for column in table.column_names if not column.startswith("__index_level_")]
        layout = find_layout([(0, header)], options.columns, name)
        columns = [i for i in (*layout.columns, layout.truth) if i is not None]
        if max(columns) >= len(header):
            raise KgLnnError(f"{name} has only {len(header)} columns: {', '.join(header)}")
        table = pyarrow.table(
            [table[header[i]].cast(pyarrow.string()).fill_null("") for i in columns], list(map(str, columns))
        )
    except (pyarrow.ArrowException, TypeError, ValueError, KeyError) as error:
        raise KgLnnError(f"cannot read {name}: {error}") from error
    rows = (
        row
        for batch in table.to_batches(65536)
        for row in zip(*(c.to_pylist() for c in batch.columns), strict=True)
    )
    numbered = ((number, [cell.strip() for cell in row]) for number, row in enumerate(rows, 1) if any(row))
    return facts_in(numbered, replace(layout, columns=(0, 1, 2), width=None, truth=3), None, name)
