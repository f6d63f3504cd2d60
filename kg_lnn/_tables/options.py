"""What a user may say about a table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option

Columns: TypeAlias = Sequence[str | int]
FILTER = re.compile(r"\s*(.+?)\s*(!?=)\s*(.*?)\s*")


@dataclass(frozen=True)
class TableOptions:
    columns: Columns | None = None
    delimiter: str | None = None
    encoding: str | None = None
    as_relation: str | None = None
    skip_rows: int = 0
    quoting: bool = True
    where: Sequence[str] = ()
    lenient: bool = False
    columns_by_file: Mapping[str, Columns] = field(default_factory=dict)

    def __post_init__(self) -> None:
        columns = self.columns
        if columns is not None and (
            len({*map(str, columns)}) != len(columns)
            or len(columns) not in (1, self.least_columns, self.least_columns + 1)
            or "0" in map(str, columns)
        ):
            raise KgLnnError(
                "columns must be different names, or numbers from 1: the head, the relation, the tail and any truth. "
                f"With {option('as_relation')}, leave out the relation. For nodes, give only the id"
            )
        for path, own in self.columns_by_file.items():
            if not Path(path).exists():
                raise KgLnnError(f"{option('columns')} names the file {path}, which does not exist")
            replace(self, columns=own, columns_by_file={})
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise KgLnnError(
                f"the delimiter must be one character other than a quote, not {self.delimiter!r}"
            )
        if self.as_relation == "" or self.skip_rows < 0:
            raise KgLnnError(
                f"{option('as_relation')} needs a name, and {option('skip_rows')} a number from 0"
            )
        for text in self.where:
            if not FILTER.fullmatch(text):
                raise KgLnnError(f"{option('where')} takes COLUMN=VALUE or COLUMN!=VALUE, not {text!r}")

    @property
    def least_columns(self) -> int:
        return 3 if self.as_relation is None else 2

    def for_file(self, name: str) -> "TableOptions":
        own = (
            own for path, own in self.columns_by_file.items() if Path(path).resolve() == Path(name).resolve()
        )
        return replace(self, columns=next(own, self.columns), columns_by_file={})

    def check_use(self, *, has_tables: bool) -> None:
        """An option that nothing heeds would pass for one that worked."""
        if (self.where or self.skip_rows or self.as_relation) and not has_tables:
            raise KgLnnError(
                f"{option('as_relation')}, {option('skip_rows')} and {option('where')} are for tables only"
            )
