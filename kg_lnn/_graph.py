"""The graph as callers see it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ._builder import why_empty
from ._errors import KgLnnError
from ._indexed import IndexedGraph
from ._names import Node, Triple, node_text

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData


class Graph:
    """An immutable set of (head, relation, tail) facts, with node types and display labels.

    Get one from `kg_lnn.connectors.read` or `Graph.from_hetero_data`. Iterating yields the facts.
    """

    def __init__(self, _indexed: IndexedGraph) -> None:
        self._indexed = _indexed

    @classmethod
    def from_hetero_data(cls, data: HeteroData | Data) -> Graph:
        """The graph of a PyG `HeteroData`, or of a `Data` with `edge_type`.

        Unless `to_hetero_data` made it, a node is (node type, index).

        Raises:
            KgLnnError: There is no edge, or an edge points at a node that does not exist.
        """
        from ._hetero import from_hetero_data

        return cls(from_hetero_data(data))

    def to_hetero_data(self) -> HeteroData:
        """A PyG `HeteroData` from which `from_hetero_data` gives this graph back."""
        from ._hetero import to_hetero_data

        return to_hetero_data(self._indexed)

    @property
    def entities(self) -> tuple[Node, ...]:
        return self._indexed.entities

    @property
    def relations(self) -> tuple[str, ...]:
        return self._indexed.relations

    @property
    def prefixes(self) -> dict[str, str]:
        """The IRI prefixes that the source declared."""
        return dict(self._indexed.vocabulary.prefixes)

    def label(self, name: Node) -> str:
        """The display label of an entity, relation or type, or its name if it has none."""
        return self._indexed.vocabulary.labels.get(name) or node_text(name)

    def stats(self) -> dict[str, Any]:
        """Counts of what the graph holds, and of what reading left out, by reason.

        For RDF, `triples` read = `used` + `types` + all that is under `left_out`.
        """
        graph = self._indexed
        by_type = np.bincount(graph.typed[:, 0], minlength=len(graph.types))
        accounts = {"used": len(graph.edges), "types": len(graph.typed)}
        triples = sum(accounts.values()) + sum(graph.left_out.values())
        return {
            "entities": len(graph.entities),
            "relations": len(graph.relations),
            "facts": len(graph.edges),
            **({"triples": triples, **accounts} if graph.origin.kind == "rdf" else {}),
            "by_relation": dict(zip(graph.relations, np.diff(graph.relation_start).tolist(), strict=True)),
            "by_type": dict(zip(graph.types, by_type.tolist(), strict=True)),
            "left_out": dict(graph.left_out),
        }

    def __len__(self) -> int:
        return len(self._indexed.edges)

    def __iter__(self) -> Iterator[Triple]:
        return self._indexed.triples()

    def __repr__(self) -> str:
        return f"<Graph: {len(self):,} facts, {len(self.entities):,} entities, {len(self.relations):,} relations>"


def indexed(graph: Graph | HeteroData | Data) -> IndexedGraph:
    """The arrays behind whatever a caller passed as a graph."""
    if isinstance(graph, Graph):
        if not graph.relations:
            raise KgLnnError(why_empty(graph._indexed.left_out))
        return graph._indexed
    if not hasattr(graph, "edge_types") and not hasattr(graph, "edge_index"):
        raise KgLnnError(
            f"expected a Graph or a HeteroData, not {type(graph).__name__}; kg_lnn.connectors.read makes a Graph"
        )
    return Graph.from_hetero_data(graph)._indexed
