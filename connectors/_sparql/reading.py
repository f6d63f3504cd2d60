"""Reads an endpoint's triples, one predicate at a time."""

import logging
from collections import Counter
from collections.abc import Sequence

from ..._builder import GraphBuilder
from ..._errors import KgLnnError
from ..._export import sparql_text as sparql
from ..._origin import DEFAULT_GRAPH
from ..._progress import track
from .._rdf import RdfReader
from .._rdf_parsing import checked_iri
from .client import Client
from .paging import all_rows, distinct, totals

_log = logging.getLogger("kg_lnn")
_LINK = "isIRI(?s) && isIRI(?o)"
_BLANK_LINK = "(isBlank(?s) && isIRI(?o)) || isBlank(?o)"


def read_endpoint(client: Client, builder: GraphBuilder, graphs: Sequence[str], *, lenient: bool) -> None:
    """A triple that several graphs hold is read once, and literals other than labels are only counted."""
    reader = RdfReader(builder, graphs)
    _find_graphs(client, reader, graphs)
    everything = _stated("?s ?p ?o", graphs)
    predicates, counts = all_rows(client, ["p"], everything), Counter[str]()
    with track(f"Reading {client.name}", len(predicates)) as advance:
        for (predicate,) in sorted(predicates):
            triples = (
                _stated(f"?s {sparql.iri(predicate)} ?o", graphs)
                if sparql.is_iri(predicate)
                else f"{everything} FILTER(STR(?p) = {sparql.string(predicate)})"
            )
            counts.update(_read_predicate(client, reader, predicate, triples))
            advance(1)
    builder.left_out.update(
        literals=counts["literals"],
        filtered=counts["all"] - counts["links"] - counts["blank"] - counts["literals"],
    )
    if counts["blank"] and not _read_blank_links(client, reader, everything, counts["blank"]):
        problem = (
            f"{client.name} will not send its {counts['blank']:,} triples with blank nodes in one answer, "
            "and blank nodes cannot be matched across pages"
        )
        if not lenient:
            raise KgLnnError(f"{problem} (--lenient leaves them out)")
        _log.warning("%s; skipped", problem)
        builder.left_out["bad"] += counts["blank"]
    reader.finish()


def _stated(triple: str, graphs: Sequence[str]) -> str:
    return "\n".join(sparql.stated(triple, graphs))


def _find_graphs(client: Client, reader: RdfReader, graphs: Sequence[str]) -> None:
    """A server answers a mistyped graph with no rows, so each is checked here."""
    for graph in graphs:
        if graph != DEFAULT_GRAPH:
            checked_iri(graph, "a graph other than 'default'")
        if not client.select(f"SELECT ?p WHERE {{ {_stated('?s ?p ?o', [graph])} }} LIMIT 1"):
            raise KgLnnError(f"{client.name} has no triple in the graph {graph!r}")
        reader.admits(graph)
    if not graphs:
        for row in client.select(f"SELECT ?graph WHERE {{ {sparql.in_named_graphs('?s ?p ?o')} }} LIMIT 1"):
            reader.admits(row["graph"]["value"])


def _read_predicate(client: Client, reader: RdfReader, predicate: str, triples: str) -> dict[str, int]:
    counts = totals(
        client, distinct(["s", "o"], triples), links=_LINK, blank=_BLANK_LINK, literals="isLiteral(?o)"
    )
    for subject, value in all_rows(client, ["s", "o"], f"{triples} FILTER({_LINK})", counts["links"]):
        reader.add_link(subject, predicate, value)
    if predicate in sparql.LABEL_RANKS:
        labels = f"{triples} FILTER(isIRI(?s) && isLiteral(?o)) BIND(LANG(?o) AS ?tag) BIND(STR(?o) AS ?text)"
        for subject, language, text in all_rows(client, ["s", "tag", "text"], labels):
            reader.offer_label(subject, predicate, text, language)
    return counts


def _read_blank_links(client: Client, reader: RdfReader, everything: str, expected: int) -> bool:
    """A blank node's name holds within one answer only. Returns whether that had them all."""
    rows = client.select(f"SELECT DISTINCT ?s ?p ?o WHERE {{ {everything} FILTER({_BLANK_LINK}) }}")
    if len(rows) < expected:
        return False
    names = (["_:" * (row[v]["type"] == "bnode") + row[v]["value"] for v in "spo"] for row in rows)
    reader.add_unordered([(subject, predicate, value) for subject, predicate, value in names])
    return True
