"""Writes scored facts as a table or as RDF."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING

from pyoxigraph import RdfFormat

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike, replacing
from kg_lnn._graph.names import Node
from kg_lnn._inference.results import Fact
from ._rdf.parsing import SYNTAXES, checked_iri
from ._rdf.writing import RdfOutput
from ._stores import is_store
from ._streams import STANDARD_STREAM, compressed_as_named, format_suffix, is_rdflib
from ._tables.writing import write_table

if TYPE_CHECKING:
    import rdflib
    from torch_geometric.data import HeteroData

_TABLE_SUFFIXES = ("tsv", "csv", "txt", "")


def write(
    facts: Iterable[Fact],
    destination: PathLike | rdflib.Graph | HeteroData,
    *,
    format: str | None = None,
    prefixes: Mapping[str, str] | None = None,
    graph: str | None = None,
    provenance: bool = False,
    labels: Mapping[Node, str] | None = None,
) -> int:
    """Streams facts to a file, or adds them to a graph in memory, and returns how many it wrote.

    If writing fails, an earlier file stays as it was. RDF leaves out facts about blank nodes.

    Args:
        destination: A path, "-" for standard output, an rdflib graph or dataset, or a `HeteroData`, which
            gets an edge type `inferred_R` for each relation R.
        format: A suffix such as "tsv" or "ttl". By default the file's own, or TSV.
        prefixes: For RDF, usually the source's `Graph.prefixes`.
        graph: For RDF, the IRI of a named graph to put everything in.
        provenance: For RDF, also describe each fact: its figures, its rule and its PROV-O activity.
        labels: For a table, the display names of nodes, which go in the columns `head_label` and `tail_label`.

    Raises:
        KgLnnError: The suffix is unknown, the file cannot be written, or RDF needs an IRI that a name is not.
    """
    if hasattr(destination, "edge_types"):
        from ._pyg import add_inferred

        return add_inferred(destination, facts)
    rdf = RdfOutput(facts, graph, provenance)
    if is_rdflib(destination):
        rdf.to_rdflib(destination, prefixes or {})
        return rdf.counts["written"]
    if is_store(destination) or not isinstance(destination, str | os.PathLike):
        raise KgLnnError("write takes a path, an rdflib graph or a HeteroData; enrich writes to a database")
    syntax = output_syntax(destination, format, graph, provenance)
    with (
        nullcontext(sys.stdout.buffer) if destination == STANDARD_STREAM else replacing(destination) as raw,
        compressed_as_named(raw, destination, "wb") as file,
    ):
        if syntax is None:
            return write_table(
                facts,
                file,
                for_spreadsheet=(format or format_suffix(destination)).lower() == "csv",
                labels=labels,
            )
        rdf.to_file(file, syntax, prefixes or {})
        file.flush()
        return rdf.counts["written"]


def output_syntax(
    path: PathLike, format: str | None, graph: str | None, provenance: bool
) -> RdfFormat | None:
    """None for a table. Raises KgLnnError if the options do not go together."""
    suffix = format_suffix(path) if format is None else format.lower()
    # Plain JSON is not what someone who names a file .json expects JSON-LD to look like.
    syntax = None if suffix == "json" else SYNTAXES.get(suffix)
    if syntax is None and suffix not in _TABLE_SUFFIXES:
        raise KgLnnError(
            f"cannot write {format or os.fspath(path)}: use .tsv, .csv or an RDF suffix such as .ttl"
        )
    if syntax is None and (graph is not None or provenance):
        raise KgLnnError("a named graph and provenance need RDF output, such as .trig")
    if syntax is not None and graph is not None:
        checked_iri(graph, "the output graph")
        if not syntax.supports_datasets:
            raise KgLnnError(f"{syntax.name} has no named graphs; write TriG, N-Quads or JSON-LD")
    return syntax
