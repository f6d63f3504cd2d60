"""Sends each kind of source to its reader."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .._builder import GraphBuilder
from .._errors import KgLnnError
from .._files import PathLike
from .._graph import Graph
from .._names import Triple, as_triple
from ._rdf import RDF_TYPE, SYNTAXES, RdfReader
from ._streams import display_name, format_suffix, opened
from ._tables import TableOptions, read_table

if TYPE_CHECKING:
    from typing import TypeAlias

    Source: TypeAlias = PathLike | Iterable[PathLike] | Iterable[Triple]

_TABLE_FORMATS = ("tsv", "csv")
_TYPE_RELATIONS = frozenset({RDF_TYPE, "rdf:type"})
_SPREADSHEETS = frozenset({"xlsx", "xls", "ods", "parquet", "zip"})


def read(
    *sources: Source,
    format: str | None = None,
    columns: Sequence[str | int] | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
) -> Graph:
    """Reads one graph from all the sources together.

    Args:
        sources: Paths of triple tables or RDF files, "-" for standard input, rdflib graphs, or
            iterables of paths or of (head, relation, tail).
        format: The suffix that the files should be read as, such as "tsv" or "ttl". By default their own.
        columns: A table's head, relation and tail columns, by name or by number from 1.
        delimiter: What separates a table's columns. By default it is worked out from the first rows.
        encoding: A table's encoding, by default UTF-8.

    Raises:
        KgLnnError: A file is missing or malformed (the message gives file and line), or there is no fact.
    """
    options = TableOptions(columns, delimiter, encoding)
    builder = GraphBuilder()
    rdf, names = RdfReader(builder), []
    for source in sources:
        if type(source).__module__.startswith("rdflib."):
            _add_rdflib(builder, rdf, source)
            continue
        if not isinstance(source, str | os.PathLike | Iterable) or hasattr(source, "columns"):
            raise KgLnnError(f"cannot read a {type(source).__name__}: give paths, an rdflib graph or triples")
        for item in [source] if isinstance(source, str | os.PathLike) else source:
            if not isinstance(item, str | os.PathLike):
                _add(builder, [as_triple(item)])
                continue
            names.append(display_name(item))
            syntax = SYNTAXES.get(_format_of(item, format))
            with opened(item) as file:
                if syntax is None:
                    _add(builder, read_table(file, names[-1], options))
                else:
                    rdf.read(file, names[-1], syntax)
    return Graph(builder.build(", ".join(names) or "the source"))


def read_facts(path: PathLike, options: TableOptions, format: str | None = None) -> Iterator[Triple]:
    """A file's facts. A table's keep their order and repeats."""
    if _format_of(path, format) in SYNTAXES:
        yield from read(path, format=format)
        return
    with opened(path) as file:
        yield from (
            fact for fact in read_table(file, display_name(path), options) if fact[1] not in _TYPE_RELATIONS
        )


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


def _add(builder: GraphBuilder, triples: Iterable[Triple]) -> None:
    for head, relation, tail in triples:
        if relation in _TYPE_RELATIONS and isinstance(tail, str):
            builder.add_type(head, tail)
        else:
            builder.add_fact(head, relation, tail)


def _add_rdflib(builder: GraphBuilder, rdf: RdfReader, graph: Any) -> None:
    """By way of N-Quads, so that literals, types and labels are treated exactly as in a file."""
    text = graph.serialize(format="nquads" if graph.context_aware else "nt", encoding="utf-8")
    rdf.read(io.BufferedReader(io.BytesIO(text)), "the rdflib graph", SYNTAXES["nq"])
    for prefix, iri in graph.namespaces():
        builder.prefixes.setdefault(prefix, str(iri))
