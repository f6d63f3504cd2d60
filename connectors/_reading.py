"""Sends each kind of source to its reader."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from typing import IO, TYPE_CHECKING, Any

from .._builder import GraphBuilder
from .._errors import KgLnnError
from .._files import PathLike
from .._graph import Graph
from .._indexed import LEAST_TRUTH
from .._names import TYPE_RELATIONS, Node, Triple, as_triple
from .._origin import DEFAULT_TIMEOUT
from ._rdf import RdfReader
from ._rdf_parsing import SYNTAXES, syntax_of_opening
from ._stores import Keys, Names, StoreOptions, is_store, open_store, store_options
from ._streams import display_name, format_suffix, is_rdflib, opened
from ._tables import TableOptions, read_table

if TYPE_CHECKING:
    from typing import TypeAlias

    from neo4j import Driver
    from rdflib import Graph as RdflibGraph

    Row: TypeAlias = Triple | tuple[Node, str, Node, float]
    Source: TypeAlias = PathLike | Driver | RdflibGraph | Iterable[PathLike] | Iterable[Row]

_TABLE_FORMATS = ("tsv", "csv", "parquet")
_SPREADSHEETS = frozenset({"xlsx", "xls", "ods", "zip"})


def read(
    *sources: Source,
    format: str | None = None,
    columns: Sequence[str | int] | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    graphs: Names = (),
    base: str | None = None,
    lenient: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    database: str | None = None,
    keys: Keys = (),
    types: Names = (),
    labels: Names = (),
    truth_property: str | None = None,
) -> Graph:
    """Reads one graph from all the sources together. What `enrich` wrote to a database is left out.

    Args:
        sources: Paths of triple tables or RDF files, "-" for standard input, data frames, rdflib graphs, or
            iterables of paths or of (head, relation, tail) with an optional truth. Or one database: a Neo4j URI or
            driver, or the URL of a SPARQL endpoint.
        format: The suffix that the files should be read as, such as "tsv" or "ttl". By default their own.
        columns: A table's head, relation and tail columns, and any truth column, by name or by number from 1.
        delimiter: What separates a table's columns. By default it is worked out from the first rows.
        encoding: A table's encoding, by default UTF-8.
        graphs: The RDF graphs to read, as IRIs or "default". By default, all.
        base: What an RDF file's relative IRIs are relative to.
        lenient: Skip and count bad RDF statements.
        timeout: The seconds to wait for each answer of an endpoint.
        database: The Neo4j database. By default NEO4J_DATABASE, or else the user's home database.
        keys: The property that identifies Neo4j nodes: "name" for all, or {"Person": "id"} by label.
            By default, those of the uniqueness constraints.
        types: The Neo4j relationship types to read. By default, all.
        labels: Read only the Neo4j nodes that have one of these.
        truth_property: The Neo4j relationship property that holds a truth between 0 and 1.

    Raises:
        KgLnnError: A file is missing or malformed (the message gives file and line), a database fails,
            or a source other than RDF has no fact.
    """
    options = store_options(
        keys,
        types,
        labels,
        graphs,
        database=database,
        truth_property=truth_property,
        lenient=lenient,
        timeout=timeout,
    )
    return read_sources(sources, format, TableOptions(columns, delimiter, encoding), options, base)


def read_sources(
    sources: Sequence[Any], format: str | None, tables: TableOptions, options: StoreOptions, base: str | None
) -> Graph:
    options.check_use(sources)
    builder = GraphBuilder()
    if any(map(is_store, sources)):
        if len(sources) > 1:
            raise KgLnnError("a database must be the only source")
        with open_store(sources[0], options) as store:
            store.read(builder)
        return Graph(builder.build(store.name))
    rdf, names, is_rdf = RdfReader(builder, options.graphs, base, options.lenient), [], False
    for source in sources:
        if is_rdflib(source):
            rdf.read_rdflib(source)
            is_rdf = True
            continue
        if hasattr(source, "columns"):
            from ._frames import read_frame

            _add(builder, read_frame(source, tables))
            continue
        if not isinstance(source, str | os.PathLike | Iterable):
            raise KgLnnError(
                f"cannot read a {type(source).__name__}: give paths, a data frame, an rdflib graph or triples"
            )
        for item in [source] if isinstance(source, str | os.PathLike) else source:
            if not isinstance(item, str | os.PathLike):
                _add(builder, [_as_row(item)])
                continue
            names.append(display_name(item))
            suffix = _format_of(item, format)
            with opened(item) as file:
                syntax = SYNTAXES.get(suffix) if suffix else syntax_of_opening(file.peek())
                if syntax is None:
                    _add(builder, _table_rows(file, names[-1], suffix, tables))
                else:
                    rdf.read(file, names[-1], syntax)
                    is_rdf = True
    if is_rdf:
        rdf.finish()
    elif options.graphs or options.lenient:
        raise KgLnnError("options about named graphs or bad statements are for RDF only")
    return Graph(builder.build(", ".join(names) or "the source"))


def read_facts(
    path: PathLike, options: TableOptions, format: str | None = None, base: str | None = None
) -> Iterator[Triple]:
    """A file's facts, with each type as `x rdf:type T`. A table's keep their order and repeats."""
    name, suffix = display_name(path), _format_of(path, format)
    with opened(path) as file:
        syntax = SYNTAXES.get(suffix) if suffix else syntax_of_opening(file.peek())
        if syntax is None:
            yield from (fact[:3] for fact in _table_rows(file, name, suffix, options))
            return
        builder = GraphBuilder()
        RdfReader(builder, base=base).read(file, name, syntax)
    yield from builder.statements()


def _table_rows(file: IO[bytes], name: str, suffix: str, options: TableOptions) -> Iterable[Row]:
    if suffix != "parquet":
        return read_table(file, name, options)
    from ._frames import read_parquet

    return read_parquet(file, name, options)


def _format_of(path: PathLike, given: str | None) -> str:
    if given is None:
        if format_suffix(path) in _SPREADSHEETS:
            raise KgLnnError(
                f"{display_name(path)}: .{format_suffix(path)} files cannot be read; save it as CSV"
            )
        return format_suffix(path)
    if given.lower() not in (*_TABLE_FORMATS, *SYNTAXES):
        raise KgLnnError(f"format must be one of {', '.join([*_TABLE_FORMATS, *SYNTAXES])}, not {given!r}")
    return given.lower()


def _as_row(item: Any) -> Row:
    if not isinstance(item, Sequence) or len(item) != 4:
        return as_triple(item)
    if not isinstance(item[3], Real) or not 0 <= float(item[3]) <= 1:
        raise KgLnnError(f"a truth must be a number between 0 and 1, not {item[3]!r} as in {item!r}")
    return *as_triple(item[:3]), float(item[3])


def _add(builder: GraphBuilder, rows: Iterable[Row]) -> None:
    for row in rows:
        if row[1] not in TYPE_RELATIONS or not isinstance(row[2], str):
            builder.add_fact(*row)
        elif len(row) == 3 or row[3] >= LEAST_TRUTH:
            builder.add_type(row[0], row[2])
