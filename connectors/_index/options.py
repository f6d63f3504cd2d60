"""The options that an index was read with. It cannot heed others, so those are refused."""

from pathlib import Path

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._base.wording import option
from kg_lnn._graph.display import local_name
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._tables.options import TableOptions
from kg_lnn.connectors._stores import StoreOptions
from .folder import Options, read_manifest

_FOR_TABLES = ("columns", "delimiter", "encoding", "as_relation", "skip_rows", "quoting", "where")
_FOR_STORES = ("database", "keys", "types", "labels", "truth_property", "graphs", "values")


def given_options(format: str | None, tables: TableOptions, store: StoreOptions, base: str | None) -> Options:
    """Those that decide which graph a source gives. The names that a model remembers for nodes are not insisted on."""
    given = [
        (name, _texts(getattr(own, name)))
        for own, names in ((tables, _FOR_TABLES), (store, _FOR_STORES + ("display",) * store.needs_display))
        for name in names
        if _texts(getattr(own, name)) != _texts(getattr(type(own), name))
    ]
    given += [(name, (text,)) for name, text in (("format", format), ("base", base)) if text]
    by_file = tables.columns_by_file.items()
    return given + [("columns", _texts([Path(path).resolve(), *own])) for path, own in by_file]


def _texts(value: object) -> tuple[str, ...]:
    return tuple(map(str, value if isinstance(value, list | tuple) else [value]))


def check_as_indexed(folder: PathLike, graph: IndexedGraph, given: Options, include: tuple[str, ...]) -> None:
    indexed = read_manifest(folder).options
    for name, texts in given:
        if (name, texts) not in indexed:
            flag = option(name, False if name in ("values", "quoting") else None)
            raise KgLnnError(f"{folder} was indexed without that {flag}; index its source again with it")
    for name in sorted({*map(local_name, include)} & {*map(local_name, graph.values.credentials)}):
        raise KgLnnError(
            f"{folder} was indexed without the property {name}, which is named like a credential; "
            f"index its source again with {option('include', name)}"
        )
