"""Adds inferred facts to a PyG `HeteroData`."""

from collections.abc import Iterable, Mapping, Set

import torch
from torch_geometric.data import HeteroData

from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.names import Node
from kg_lnn._inference.results import Fact
from kg_lnn._inference.stream import FactStream
from kg_lnn._rules.tree import RelationHead, head_of


def add_inferred(data: HeteroData, facts: Iterable[Fact]) -> int:
    """Adds an edge type `inferred_R` for each relation R, with each edge's `confidence`, `score` and `probability`.

    They replace those of an earlier write: of the same targets if the facts come straight from `infer`, or else all.
    """
    places = {
        name: (store, i)
        for store, nodes in data.node_items()
        if "name" in nodes and "types" in nodes
        for i, name in enumerate(nodes["name"])
    }
    edge_names = {
        edges["relation"]: key[1]
        for key, edges in data.edge_items()
        if isinstance(edges.get("relation"), str)
    }
    stores = {*data.node_types, *(store for key in data.edge_types for store in key[::2])}
    found: dict[tuple[str, str, str], list[tuple[int, int, float, float, float]]] = {}
    for fact in facts:
        if not isinstance(head_of((fact.head, fact.relation, fact.tail)), RelationHead):
            raise KgLnnError(f"a HeteroData takes only links, not the class or value {fact.tail!r}")
        (source, head), (target, tail) = (_place(node, places, stores) for node in (fact.head, fact.tail))
        key = source, f"inferred_{edge_names.get(fact.relation, fact.relation)}", target
        found.setdefault(key, []).append(
            (
                head,
                tail,
                fact.confidence,
                fact.score,
                torch.nan if fact.probability is None else fact.probability,
            )
        )
    renewed = (
        {f"inferred_{edge_names.get(name, name)}" for name in facts._targets}
        if isinstance(facts, FactStream)
        else None
    )
    for key, edges in list(data.edge_items()):
        if edges.get("inferred") is True and (renewed is None or key[1] in renewed):
            del data[key]
    for key, rows in found.items():
        heads, tails, confidences, scores, probabilities = zip(*rows, strict=True)
        data[key].update(
            {
                "edge_index": torch.tensor([heads, tails]),
                "confidence": torch.tensor(confidences),
                "score": torch.tensor(scores),
                "probability": torch.tensor(probabilities),
                "inferred": True,
            }
        )
    return sum(map(len, found.values()))


def _place(node: Node, places: Mapping[Node, tuple[str, int]], stores: Set[str]) -> tuple[str, int]:
    match places.get(node, node):
        case (str(store), int(index)) if store in stores:
            return store, index
    raise KgLnnError(f"the HeteroData has no node {node!r}")
