"""The graph as callers see it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.builder import why_empty
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Node, Triple
from kg_lnn._inference.given import without_blank_nodes
from kg_lnn._inference.results import Fact
from kg_lnn._tables.facts import true_facts
from kg_lnn._tables.frames import FRAME, frame_facts, is_frame

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData


class Graph:
    """An immutable set of (head, relation, tail) facts, with node types, values and display names.

    Get one from `kg_lnn.connectors.read` or `Graph.from_hetero_data`. Iterating yields the facts.
    """

    def __init__(self, _indexed: IndexedGraph, _files: Iterable[dict[str, Any]] = ()) -> None:
        self._indexed, self._files = _indexed, list(_files)

    @classmethod
    def from_hetero_data(cls, data: HeteroData | Data) -> Graph:
        """The graph of a PyG `HeteroData`, or of a `Data`, whose `edge_type` numbers its relations.

        Unless `to_hetero_data` made it, a node is (node type, index).

        Raises:
            KgLnnError: There is no edge, or an edge points at a node that does not exist.
        """
        from kg_lnn._graph.pyg import from_hetero_data

        return cls(from_hetero_data(data))

    def to_hetero_data(self) -> HeteroData:
        """A PyG `HeteroData` from which `from_hetero_data` gives this graph back."""
        from kg_lnn._graph.pyg import to_hetero_data

        return to_hetero_data(self._indexed)

    @property
    def entities(self) -> tuple[Node, ...]:
        return tuple(self._indexed.entities)

    @property
    def relations(self) -> tuple[str, ...]:
        return self._indexed.relations

    @property
    def prefixes(self) -> dict[str, str]:
        """The IRI prefixes that the source declared."""
        return dict(self._indexed.vocabulary.prefixes)

    def label(self, name: Node) -> str:
        """The name that people know an entity, relation or type by, or else its own."""
        return self._indexed.vocabulary.shown(name)

    def stats(self) -> dict[str, Any]:
        """Counts of what the graph holds, and of what reading left out, by reason.

        For RDF, `triples` read = `used` + `types` + all that is under `left_out`. `facts` and `left_out` are about
        links, so a literal counts as left out even if it is one of the `values`.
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
            "values": len(graph.values.rows),
            "by_property": dict(
                zip(graph.values.properties, np.diff(graph.values.start).tolist(), strict=True)
            ),
            "values_left_out": dict(graph.values.left_out),
            "credentials": list(graph.values.credentials),
        }

    def files(self) -> list[dict[str, Any]]:
        """How each file was read: its `name` and `format`, its `columns` with their roles, and three `facts`."""
        return list(self._files)

    def __len__(self) -> int:
        return len(self._indexed.edges)

    def __iter__(self) -> Iterator[Triple]:
        return self._indexed.triples()

    def __repr__(self) -> str:
        entities = len(self._indexed.entities)
        return f"<Graph: {len(self):,} facts, {entities:,} entities, {len(self.relations):,} relations>"


def indexed(graph: Graph | HeteroData | Data) -> IndexedGraph:
    """The arrays behind whatever a caller passed as a graph."""
    if isinstance(graph, Graph):
        if not graph.relations and not graph._indexed.values.properties:
            raise KgLnnError(why_empty(graph._indexed.left_out))
        return graph._indexed
    if not hasattr(graph, "edge_types") and not hasattr(graph, "edge_index"):
        raise KgLnnError(
            f"expected a Graph or a HeteroData, not {type(graph).__name__}; kg_lnn.connectors.read makes a Graph"
        )
    return Graph.from_hetero_data(graph)._indexed


def given_facts(
    facts: Iterable[Triple | Fact], graph: object, *, keep_false: bool = False
) -> Iterable[Triple | Fact]:
    """Facts about `graph`, which may be a graph themselves, or a data frame."""
    if is_frame(facts):
        return true_facts(frame_facts(facts), FRAME, keep_false=keep_false)
    if isinstance(facts, Graph) and facts is not graph and facts._indexed.origin.kind == "rdf":
        return without_blank_nodes(facts, "the given facts")
    return facts
