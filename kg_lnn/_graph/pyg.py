"""To and from PyG's `HeteroData`.

PyG's layers trip over type names that are not identifiers, and it allows a node one type. So stores
get generated names, and the real names, full type sets, values and labels travel as attributes.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from kg_lnn._base.arrays import first_of_runs
from kg_lnn._base.errors import KgLnnError
from .builder import GraphBuilder
from .indexed import IndexedGraph
from .names import Node, identifiers
from .origin import Origin
from .values import value_of

_UNTYPED = "entity"
_OWN_ATTRIBUTES = ("display_labels", "display_names", "prefixes", "origin", "value_tags")


def to_hetero_data(graph: IndexedGraph) -> HeteroData:
    types_of: list[list[str]] = [[] for _ in graph.entities]
    store_of = np.zeros(len(graph.entities), dtype=np.int64)
    for type_id, entity in graph.typed.tolist():
        types_of[entity].append(graph.types[type_id])
        store_of[entity] = store_of[entity] or type_id + 1
    stores = _identifiers([_UNTYPED, *graph.vocabulary.short_names(graph.types).values()])
    edge_names = _identifiers(graph.vocabulary.short_names(graph.relations).values())

    values_of: list[dict[str, list[object]]] = [{} for _ in graph.entities]
    for name, entity, value in graph.values.rows.tolist():
        values_of[entity].setdefault(graph.values.properties[name], []).append(
            graph.values.distinct[value].native()
        )

    data = HeteroData()
    position = np.empty(len(graph.entities), dtype=np.int64)
    for store in np.unique(store_of):
        members = np.flatnonzero(store_of == store)
        position[members] = np.arange(len(members))
        nodes = data[stores[store]]
        nodes.num_nodes = len(members)
        nodes.name = [graph.entities[i] for i in members]
        nodes.types = [tuple(types_of[i]) for i in members]
        if graph.values.properties:
            nodes.properties = [values_of[i] for i in members]
    rows, truths = graph.graded_edges()
    relation, head, tail = rows.T
    order = np.lexsort((store_of[tail], store_of[head], relation))
    relation, head, tail, truths = relation[order], head[order], tail[order], truths[order]
    firsts = np.flatnonzero(first_of_runs(relation, store_of[head], store_of[tail]))
    for first, part in zip(firsts, np.split(np.arange(len(order)), firsts[1:]), strict=True):
        edges = data[
            stores[store_of[head[first]]], edge_names[relation[first]], stores[store_of[tail[first]]]
        ]
        edges.edge_index = torch.from_numpy(np.stack([position[head[part]], position[tail[part]]]))
        edges.relation = graph.relations[relation[first]]
        if len(graph.uncertain.rows):
            edges.truth = torch.from_numpy(truths[part])
    data.origin = json.dumps(graph.origin.to_json())
    data.display_labels = dict(graph.vocabulary.labels)
    data.prefixes = dict(graph.vocabulary.prefixes)
    data.display_names = dict(graph.vocabulary.display_names)
    data.value_tags = dict(graph.values.tags)
    return data


def from_hetero_data(data: HeteroData | Data) -> IndexedGraph:
    data = data if isinstance(data, HeteroData) else _split_by_edge_type(data)
    origin = _origin(getattr(data, "origin", None))
    builder = GraphBuilder(include=origin.include)
    builder.origin = origin
    builder.labels.update(getattr(data, "display_labels", {}))
    builder.prefixes.update(getattr(data, "prefixes", {}))
    sizes = {store: nodes.to_dict().get("num_nodes") for store, nodes in data.node_items()}
    edge_items = [
        (key, edges)
        for key, edges in data.edge_items()
        if "edge_index" in edges and edges.get("inferred") is not True
    ]
    for (source, _, target), edges in edge_items:
        for store, ends in zip((source, target), edges.edge_index, strict=True):
            sizes.setdefault(store, None)
            if len(ends) and (ends.min() < 0 or (sizes[store] is not None and ends.max() >= sizes[store])):
                raise KgLnnError(f"HeteroData: an edge points at a {store!r} node that does not exist")
    names = {store: _add_nodes(builder, data, store) for store in sizes}
    for (source, relation, target), edges in edge_items:
        name = edges["relation"] if isinstance(edges.get("relation"), str) else relation
        truths = edges["truth"] if "truth" in edges else torch.ones(edges.edge_index.shape[1])
        if truths.shape != edges.edge_index.shape[1:] or not ((truths >= 0) & (truths <= 1)).all():
            raise KgLnnError(f"HeteroData: each {relation!r} edge needs one truth between 0 and 1")
        for (head, tail), truth in zip(edges.edge_index.T.tolist(), truths.tolist(), strict=True):
            builder.add_fact(names[source][head], name, names[target][tail], truth)
    graph = builder.build("HeteroData")
    return replace(
        graph, vocabulary=replace(graph.vocabulary, display_names=getattr(data, "display_names", {}))
    )


def _origin(stored: object) -> Origin:
    """It is JSON text, or an `Origin` in data that release 0.1 made. Anything else is the user's own attribute."""
    try:
        return stored if isinstance(stored, Origin) else Origin.from_json(json.loads(str(stored)))
    except (ValueError, TypeError, AttributeError):
        return Origin()


def _split_by_edge_type(data: Data) -> HeteroData:
    """Relations are named by their numbers, or "0" if there are none, and a node is ("entity", index)."""
    if data.edge_index is None:
        raise KgLnnError("Data: it has no edge_index")
    kinds = data.edge_type if "edge_type" in data else data.edge_index.new_zeros(data.edge_index.shape[1])
    if kinds.shape != data.edge_index.shape[1:]:
        raise KgLnnError("Data: edge_type needs one number for each edge of edge_index")
    split = HeteroData()
    split[_UNTYPED].num_nodes = data.num_nodes
    for relation in kinds.unique().tolist():
        split[_UNTYPED, str(relation), _UNTYPED].edge_index = data.edge_index[:, kinds == relation]
    return split


def _add_nodes(builder: GraphBuilder, data: HeteroData, store: str) -> list[Node]:
    # Indexing `data` with a node type that only its edges mention would add that type to the caller's object.
    nodes = dict(data.node_items()).get(store, {})
    if "name" in nodes and "types" in nodes:
        names, types = list(nodes["name"]), nodes["types"]
        for name, properties in zip(names, nodes.get("properties", ()), strict=False):
            _add_values(builder, name, properties, getattr(data, "value_tags", {}))
    else:
        last = [
            int(edges.edge_index[end].max())
            for key, edges in data.edge_items()
            for end in (0, 1)
            if key[2 * end] == store and "edge_index" in edges and edges.edge_index.numel()
        ]
        count = max((nodes.num_nodes or 0) if len(nodes) else 0, max(last, default=-1) + 1)
        names, types = [(store, i) for i in range(count)], [(store,)] * count
    for name, its_types in zip(names, types, strict=True):
        builder.add_entity(name)
        for type_name in its_types:
            builder.add_type(name, type_name)
    return names


def _add_values(
    builder: GraphBuilder, node: Node, properties: Mapping[str, list[object]], tags: Mapping[str, str]
) -> None:
    for name, things in properties.items():
        for value in filter(None, map(value_of, things)):
            builder.add_value(node, name, value, tags.get(name, ""))


def _identifiers(names: Iterable[str]) -> list[str]:
    return identifiers(names, lambda name: hasattr(HeteroData, name) or name in _OWN_ATTRIBUTES)
