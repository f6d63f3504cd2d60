"""Sends each kind of source to its reader."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

from pyoxigraph import RdfFormat

from kg_lnn._api.graph import Graph
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._graph.builder import UNNEEDED, GraphBuilder
from kg_lnn._graph.indexed import LEAST_TRUTH
from kg_lnn._graph.merging import merged
from kg_lnn._graph.names import TYPE_RELATIONS, Triple, as_names, as_triple
from kg_lnn._graph.origin import DEFAULT_TIMEOUT
from kg_lnn._inference.given import without_blank_nodes
from kg_lnn._inference.results import Fact
from kg_lnn._review.decisions import is_review, read_review
from kg_lnn._tables.facts import Row, true_facts
from kg_lnn._tables.frames import FRAME, is_frame
from kg_lnn._tables.options import Columns, TableOptions
from ._changes import triple_of
from ._databases import open_store
from ._doubts import (
    credentials_note,
    warn_of_float_ids,
    warn_of_lookalikes,
    warn_of_nulls,
    warn_of_rdf,
    warn_of_rdf_terms,
    warn_of_swapped_columns,
)
from ._files import RESULTS, format_name, format_of, links_in, read_rdf
from ._index.contents import open_index
from ._index.folder import is_index
from ._index.options import check_as_indexed, given_options
from ._rdf.reading import RdfReader
from ._stores import Keys, Names, StoreOptions, is_store, public_address, store_options
from ._streams import display_name, is_from, is_rdflib, opened
from ._tables.reading import TableReader
from ._tables.records import read_networkx

if TYPE_CHECKING:
    from typing import TypeAlias

    from neo4j import Driver
    from rdflib import Graph as RdflibGraph
    from torch_geometric.data import Data, HeteroData

    Source: TypeAlias = (
        PathLike | Driver | RdflibGraph | Data | HeteroData | Iterable[PathLike] | Iterable[Row]
    )

_log = logging.getLogger("kg_lnn")
_FACTS_SHOWN, _FILES_SHOWN = 3, 30


def read(
    *sources: Source,
    format: str | None = None,
    columns: Columns | Mapping[PathLike, Columns] | None = None,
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
    values: bool = True,
    display: Names = (),
    as_relation: str | None = None,
    skip_rows: int = 0,
    quoting: bool = True,
    where: Names = (),
    include: Names = (),
    merge: PathLike | Iterable[Triple | Fact] = (),
    index: PathLike | None = None,
) -> Graph:
    """Reads one graph from all the sources together. What `enrich` wrote to a database is left out.

    Args:
        sources: Paths of files, "-" for standard input, data frames, graphs of rdflib or networkx, or iterables of
            paths or of (head, relation, tail) with an optional truth. Or one PyG graph, or one database: a Neo4j URI
            or driver, or the URL of a SPARQL endpoint. Or the folder of one index.
        format: The suffix that the files should be read as, such as "tsv" or "ttl". By default their own.
        columns: A table's head, relation and tail columns, and any truth column, by name or by number from 1. One
            column is the id of a table of nodes. A mapping gives them for each file.
        delimiter: What separates a table's columns. By default it is worked out from the first rows.
        encoding: A table's encoding, by default UTF-8.
        graphs: The RDF graphs to read, as IRIs or "default". By default, all.
        base: What an RDF file's relative IRIs are relative to.
        lenient: Skip and count bad RDF statements, and rows with an empty end.
        timeout: The seconds to wait for each answer of an endpoint.
        database: The Neo4j database. By default NEO4J_DATABASE, or else the user's home database.
        keys: The property that identifies Neo4j nodes: "name" for all, or {"Person": "id"} by label.
            By default, those of the uniqueness constraints.
        types: The Neo4j relationship types to read. By default, all.
        labels: Read only the Neo4j nodes that have one of these.
        truth_property: The Neo4j relationship property that holds a truth between 0 and 1.
        values: Whether to read RDF's literals and the properties of Neo4j's nodes.
        display: The properties that name nodes for people, each as "PROPERTY" or "LABEL=PROPERTY".
        as_relation: The relation of a table that has no column for it. `columns` then has none either.
        skip_rows: How many lines to pass over at the top of each table.
        quoting: If False, a quote in a table is a character like any other.
        where: Keep only the rows with "COLUMN=VALUE", or with "COLUMN!=VALUE".
        include: Properties to read although they are named like credentials, as "password" is.
        merge: Pairs of nodes or of relations to read as one: what `kg_lnn.resolve` returns, or a file of them.
        index: A folder to store the graph in, with its links kept on disk. Later, give that folder as the source.

    Raises:
        KgLnnError: A file is missing or malformed (the message gives file and line), a database fails,
            or a source other than RDF has no fact.
    """
    options = store_options(
        keys,
        types,
        labels,
        graphs,
        display,
        include,
        values=values,
        database=database,
        truth_property=truth_property,
        lenient=lenient,
        timeout=timeout,
        merge=pairs_to_merge(merge),
    )
    by_file = {os.fspath(path): own for path, own in columns.items()} if isinstance(columns, Mapping) else {}
    for_all = None if isinstance(columns, Mapping) else columns
    tables = TableOptions(
        for_all, delimiter, encoding, as_relation, skip_rows, quoting, as_names(where), lenient, by_file
    )
    graph = read_sources(sources, format, tables, options, base, index)
    if note := credentials_note(graph._indexed.values.credentials):
        _log.warning("%s", note)
    return graph


def read_sources(
    sources: Sequence[Any],
    format: str | None,
    tables: TableOptions,
    options: StoreOptions,
    base: str | None,
    index: PathLike | None = None,
) -> Graph:
    given = given_options(format, tables, options, base)
    if folder := next(filter(is_index, sources), None):
        graph = open_index(folder)
        if len(sources) > 1 or index is not None:
            raise KgLnnError(f"{folder} is an index, so it must be the only source, and needs no indexing")
        check_as_indexed(folder, graph._indexed, given, options.include)
        return Graph(merged(graph._indexed, options.merge), graph.files()) if options.merge else graph
    options.check_use(sources)
    fill = partial(_read_into, sources, format, tables, options, base)
    if index is None:
        return fill(options.new_builder())
    from ._index.writing import write_index

    store = next((public_address(one) for one in sources if isinstance(one, str) and is_store(one)), None)
    return write_index(index, options, given, fill, store)


def _read_into(
    sources: Sequence[Any],
    format: str | None,
    tables: TableOptions,
    options: StoreOptions,
    base: str | None,
    builder: GraphBuilder,
) -> Graph:
    is_pyg = any(is_from(source, "torch_geometric.data") for source in sources)
    if not is_pyg and not any(map(is_store, sources)):
        reader = _Reader(builder, format, tables, options, base)
        for source in sources:
            reader.read(source)
        return reader.graph()
    if len(sources) > 1:
        raise KgLnnError(f"{'a PyG graph' if is_pyg else 'a database'} must be the only source")
    tables.check_use(has_tables=False)
    if is_pyg:
        return Graph.from_hetero_data(sources[0])
    with open_store(sources[0], options) as store:
        store.read(builder, options)
    graph = builder.build(store.name)
    warn_of_rdf(graph, store.name)
    return Graph(graph)


class _Reader:
    """Adds files and objects in memory to one builder."""

    def __init__(
        self,
        builder: GraphBuilder,
        format: str | None,
        tables: TableOptions,
        options: StoreOptions,
        base: str | None,
    ) -> None:
        self._builder, self._format, self._table_options, self._options = builder, format, tables, options
        self._rdf, self._tables = (
            RdfReader(builder, options.graphs, base, options.lenient),
            TableReader(builder, tables, in_blocks=True),
        )
        self._empty, self._is_rdf = list[str](), False
        # Each file's name, its format and its first rows in the builder.
        self._files: list[tuple[str, str, list[slice]]] = []

    def read(self, source: Any) -> None:
        if is_rdflib(source):
            self._rdf.read_rdflib(source)
            self._is_rdf = True
        elif hasattr(source, "is_multigraph"):
            _add(self._builder, read_networkx(source, "the networkx graph", self._tables))
        elif is_frame(source):
            _add(self._builder, self._tables.frame(source, FRAME))
        elif isinstance(source, str | os.PathLike):
            self._read_file(source)
        elif not isinstance(source, Iterable):
            raise KgLnnError(
                f"cannot read a {type(source).__name__}: give paths, a data frame, a graph or triples"
            )
        else:
            for item in source:
                if isinstance(item, str | os.PathLike):
                    self._read_file(item)
                else:
                    _add(self._builder, [_as_row(item)])

    def graph(self) -> Graph:
        self._tables.finish()
        files = [
            {
                "name": name,
                "format": format,
                "columns": self._tables.roles.get(name, []),
                "facts": self._builder.statements(rows)[:_FACTS_SHOWN] if i < _FILES_SHOWN else [],
            }
            for i, (name, format, rows) in enumerate(self._files)
        ]
        if self._is_rdf:
            self._rdf.finish()
        elif self._options.graphs:
            raise KgLnnError("named graphs are for RDF only")
        self._table_options.check_use(has_tables=self._tables.has_tables)
        name = ", ".join(file for file, _, _ in self._files) or "the source"
        graph = self._builder.build(name)
        for empty in self._empty if graph.relations else ():
            _log.warning("%s gave no fact", empty)
        is_whole = UNNEEDED not in graph.left_out
        if self._tables.guessed and is_whole:
            warn_of_swapped_columns(graph, ", ".join(self._tables.guessed))
        if self._tables.has_tables:
            warn_of_float_ids(graph, name)
            warn_of_nulls(graph, name)
            warn_of_lookalikes(graph, name)
        if self._tables.has_tables and is_whole:
            warn_of_rdf_terms(graph, name)
        if self._is_rdf:
            warn_of_rdf(graph, name)
        return Graph(graph, files)

    def _read_file(self, path: PathLike) -> None:
        name, before, first = display_name(path), self._builder.size, self._builder.ends
        with opened(path) as file:
            syntax = format_of(path, self._format, file.peek())
            if isinstance(syntax, RdfFormat) or syntax in RESULTS:
                read_rdf(self._rdf, file, name, syntax, self._table_options)
                self._is_rdf = True
            else:
                _add(self._builder, links_in(file, name, syntax, self._tables, self._table_options.encoding))
        rows = [slice(a, min(b, a + _FACTS_SHOWN)) for a, b in zip(first, self._builder.ends, strict=True)]
        self._files.append((name, format_name(syntax), rows))
        if self._builder.size == before and name != self._tables.unused_header:
            self._empty.append(name)


def read_facts(
    path: PathLike, options: TableOptions, base: str | None = None, *, keep_false: bool = False
) -> list[Triple]:
    """A file's facts, with each type as `x rdf:type T`. A table's keep their order and repeats.

    Rows that are less than half true are left out, unless the file is one to `keep_false` facts from. So is RDF about
    blank nodes, which are no other file's nodes.
    """
    name, builder = display_name(path), GraphBuilder()
    with opened(path) as file:
        syntax = format_of(path, None, file.peek())
        if isinstance(syntax, RdfFormat) or syntax in RESULTS:
            read_rdf(RdfReader(builder, base=base), file, name, syntax, options)
            facts = without_blank_nodes(builder.statements(), name)
        else:
            rows = links_in(file, name, syntax, TableReader(builder, options), options.encoding)
            facts = true_facts(rows, name, keep_false=keep_false)
    if not facts:
        _log.warning("%s gave no fact", name)
    return facts


def pairs_to_merge(given: PathLike | Iterable[Triple | Fact]) -> tuple[Triple, ...]:
    """Of a review file, only the accepted pairs count."""
    if not isinstance(given, str | os.PathLike):
        return tuple(triple_of(one) if isinstance(one, Fact) else as_triple(one) for one in given)
    return read_review(given).accepted if is_review(given) else tuple(read_facts(given, TableOptions()))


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
