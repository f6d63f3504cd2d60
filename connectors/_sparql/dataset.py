"""Where in an endpoint the user's own triples are."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from kg_lnn._base.errors import KgLnnError
from kg_lnn._export.sparql import text as sparql
from kg_lnn._graph.origin import DEFAULT_GRAPH
from kg_lnn._graph.values import XSD
from kg_lnn.connectors._rdf.parsing import checked_iri
from .client import Client, RefusedError

_VIRTUOSO = "http://www.openlinksw.com/schemas/virtrdf#"
_VIRTUOSOS_GRAPHS = (
    r"^(http://www[.]openlinksw[.]com/schemas/|urn:(activitystreams-owl:map|core:services:sparql)$"
    r"|http://www[.]w3[.]org/(ns/ldp|2002/07/owl)#$|https?://[^/]*/(DAV/?|sparql)$)"
)


class Dataset:
    """`graphs` are those to read, if not all."""

    def __init__(self, client: Client, graphs: Sequence[str]) -> None:
        self._client, self.graphs = client, graphs
        try:
            self._is_virtuoso, self.has_graphs = self._holds(f"GRAPH <{_VIRTUOSO}> {{ ?s ?p ?o }}"), True
        except RefusedError as refusal:
            # Blazegraph's stores of triples take the very word GRAPH for a bad request.
            if refusal.status != 400:
                raise
            self._holds("?s ?p ?o")
            self._is_virtuoso = self.has_graphs = False

    def stated(self, triple: str, graphs: Sequence[str] | None = None) -> str:
        """A pattern for the triples that neither kg-lnn nor the server itself put there."""
        graphs = self.graphs if graphs is None else graphs
        if not self.has_graphs:
            return f"{{ {triple} }}"
        # Virtuoso's default graph is only the union of the others.
        if self._is_virtuoso and (not graphs or DEFAULT_GRAPH in graphs):
            return (
                f'{{ {sparql.in_named_graphs(triple)} FILTER(!REGEX(STR(?graph), "{_VIRTUOSOS_GRAPHS}")) }}'
            )
        return "\n".join(sparql.stated(triple, graphs))

    def as_loaded(self, text: str, datatype: str) -> str:
        """A literal's text before the server respelled it, or none if that is lost.

        Virtuoso widens a float to a double. Of a duration it keeps one number, which may be months or seconds.
        """
        if self._is_virtuoso and datatype == f"{XSD}float" and text[-1:].isdigit():
            with suppress(ValueError):
                return str(np.float32(text))
        is_duration = datatype.startswith(XSD) and datatype.lower().endswith("duration")
        return "" if self._is_virtuoso and is_duration and "P" not in text else text

    def graphs_read(self) -> list[str]:
        """The chosen graphs, or else any one that is named. A server answers a mistyped graph with no rows."""
        for graph in self.graphs:
            if graph != DEFAULT_GRAPH:
                checked_iri(graph, "a graph other than 'default'")
                self.require_graphs()
            if not self._holds(self.stated("?s ?p ?o", [graph])):
                raise KgLnnError(f"{self._client.name} has no triple in the graph {graph!r}")
        if self.graphs or not self.has_graphs:
            return list(self.graphs)
        rows = self._client.select(f"SELECT ?graph WHERE {{ {sparql.in_named_graphs('?s ?p ?o')} }} LIMIT 1")
        return [row["graph"]["value"] for row in rows]

    def require_graphs(self) -> None:
        if not self.has_graphs:
            raise KgLnnError(
                f"{self._client.name} refuses queries about named graphs, so it can only be read as a whole; "
                "infer into a file, and load that"
            )

    def _holds(self, pattern: str) -> bool:
        return bool(self._client.select(f"SELECT ?p WHERE {{ {pattern} }} LIMIT 1"))
