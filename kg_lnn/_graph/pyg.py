"""To and from PyG's `HeteroData`.

PyG's layers trip over type names that are not identifiers, and it allows a node one type. So stores
get generated names, and the real names, full type sets, values and labels travel as attributes.
"""

import itertools
import json
import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from kg_lnn._base.arrays import first_of_runs
from kg_lnn._base.errors import KgLnnError
from .builder import GraphBuilder
from .indexed import IndexedGraph
from .names import Node, identifiers
from .origin import Origin
from .values import OTHERS, value_of

_UNTYPED = "entity"
_OWN_ATTRIBUTES = ("display_labels", "display_names", "prefixes", "origin", "value_tags")

_log = logging.getLogger("kg_lnn")


def to_hetero_data(graph: IndexedGraph) -> HeteroData:
    types_of: list[list[str]] = [[] for _ in graph.entities]
    store_of = np.zeros(len(graph.entities), dtype=np.int64)
    for type_id, entity in graph.typed.tolist():
        types_of[entity].append(graph.types[type_id])
        store_of[entity] = store_of[entity] or type_id + 1
    stores = _identifiers([_UNTYPED, *graph.vocabulary.short_names(graph.types).values()])
    edge_names = _identifiers(graph.vocabulary.short_names(graph.relations).values())

    table = graph.values
    values_of: list[dict[str, list[object]]] = [{} for _ in graph.entities]
    tags_of: list[dict[str, list[str]]] = [{} for _ in graph.entities]
    for name, entity, value, tag in table.tagged_rows.tolist():
        values_of[entity].setdefault(table.properties[name], []).append(table.distinct[value].native())
        if any(table.tags):
            tags_of[entity].setdefault(table.properties[name], []).append(table.tags[tag])
    for name, entities in table.unread.items():
        for entity in entities.tolist():
            values_of[entity].setdefault(name, [])

    data = HeteroData()
    position = np.empty(len(graph.entities), dtype=np.int64)
    for store in np.unique(store_of):
        members = np.flatnonzero(store_of == store)
        position[members] = np.arange(len(members))
        nodes = data[stores[store]]
        nodes.num_nodes = len(members)
        nodes.name = [graph.entities[i] for i in members.tolist()]
        nodes.types = [tuple(types_of[i]) for i in members]
        if table.properties:
            nodes.properties = [values_of[i] for i in members]
        if any(table.tags):
            nodes.tags = [tags_of[i] for i in members]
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
    return data


def from_hetero_data(data: HeteroData | Data, *, graded: bool = True) -> IndexedGraph:
    """Unless it is `graded`, every edge is wholly true."""
    data = data if isinstance(data, HeteroData) else _split_by_edge_type(data)
    origin = _origin(getattr(data, "origin", None))
    builder = GraphBuilder(include=origin.include)
    builder.origin = origin
    builder.labels.update(getattr(data, "display_labels", {}))
    builder.prefixes.update(getattr(data, "prefixes", {}))
    names, stores = node_names(data), edge_stores(data)
    for store, own in names.items():
        _add_nodes(builder, data, store, own)
    for (source, _, target), name, edges in stores:
        truths = truths_of(edges, name).tolist() if graded else itertools.repeat(1.0)
        for (head, tail), truth in zip(edges.edge_index.T.tolist(), truths, strict=False):
            builder.add_fact(names[source][head], name, names[target][tail], truth)
    graph, reversals = builder.build("HeteroData"), {(b, f"rev_{r}", a) for (a, r, b), _, _ in stores}
    return replace(
        graph,
        vocabulary=replace(graph.vocabulary, display_names=getattr(data, "display_names", {})),
        reversed_copies=tuple(key[1] for key, name, edges in stores if key in reversals and name == key[1]),
    )


def edge_stores(data: HeteroData) -> list[tuple[tuple[str, str, str], str, Any]]:
    """The edge types that are read, each with the name of its relation and its store."""
    return [
        (key, edges["relation"] if isinstance(edges.get("relation"), str) else key[1], edges)
        for key, edges in data.edge_items()
        if "edge_index" in edges and edges.get("inferred") is not True
    ]


def truths_of(edges: Any, relation: str) -> torch.Tensor:
    truths: torch.Tensor = (
        edges["truth"] if "truth" in edges else edges.edge_index.new_ones(edges.edge_index.shape[1])
    )
    if truths.shape != edges.edge_index.shape[1:] or not ((truths >= 0) & (truths <= 1)).all():
        raise KgLnnError(f"HeteroData: each {relation!r} edge needs one truth between 0 and 1")
    return truths


def node_names(data: HeteroData) -> dict[str, list[Node]]:
    """By node type: the names that `to_hetero_data` stored, or else (node type, index)."""
    # Indexing `data` with a node type that only its edges mention would add that type to the caller's object.
    stores = dict(data.node_items())
    counts = {store: (nodes.num_nodes or 0) if len(nodes) else 0 for store, nodes in stores.items()}
    for key, _, edges in edge_stores(data):
        for store, ends in zip(key[::2], edges.edge_index, strict=True):
            needed = int(ends.max()) + 1 if len(ends) else 0
            stated = stores[store].to_dict().get("num_nodes") if store in stores else None
            if len(ends) and (ends.min() < 0 or (stated is not None and needed > stated)):
                raise KgLnnError(f"HeteroData: an edge points at a {store!r} node that does not exist")
            counts[store] = max(counts.get(store, 0), needed)
    return {
        store: list(stores[store]["name"])
        if _is_ours(stores.get(store, {}))
        else [(store, i) for i in range(count)]
        for store, count in counts.items()
    }


def _is_ours(nodes: Any) -> bool:
    return "name" in nodes and "types" in nodes


def _origin(stored: object) -> Origin:
    """It is JSON text, or an `Origin` in data that release 0.1 made. Anything else is the user's own attribute."""
    try:
        return stored if isinstance(stored, Origin) else Origin.from_json(json.loads(str(stored)))
    except (ValueError, TypeError, AttributeError):
        return Origin()


def _split_by_edge_type(data: Data) -> HeteroData:
    """Relations and classes are named by their numbers, a lone relation "0", and a node ("entity", index)."""
    if data.edge_index is None:
        raise KgLnnError("Data: it has no edge_index")
    numbered = [key for key in data.edge_attrs() if key != "edge_index" and re.search("type|rel|label", key)]
    if numbered and not {"edge_type", "edge_reltype"}.intersection(numbered):
        _log.warning(
            "Data: all edges were read as one relation; if %s numbers them, name it edge_type", numbered[0]
        )
    kinds = next(
        (
            data[key].squeeze(-1) if data[key].dim() > 1 else data[key]
            for key in ("edge_type", "edge_reltype")
            if key in data
        ),
        None,
    )
    kinds = data.edge_index.new_zeros(data.edge_index.shape[1]) if kinds is None else kinds
    if kinds.shape != data.edge_index.shape[1:]:
        raise KgLnnError("Data: edge_type needs one number for each edge of edge_index")
    split = HeteroData()
    split[_UNTYPED].num_nodes = data.num_nodes
    if isinstance(classes := data.get("node_type"), torch.Tensor):
        if classes.numel() != data.num_nodes:
            raise KgLnnError("Data: node_type needs one number for each node")
        split[_UNTYPED].name = [(_UNTYPED, i) for i in range(data.num_nodes)]
        split[_UNTYPED].types = [(_UNTYPED, str(number)) for number in classes.flatten().tolist()]
    for relation in kinds.unique().tolist():
        split[_UNTYPED, str(relation), _UNTYPED].edge_index = data.edge_index[:, kinds == relation]
    return split


def _add_nodes(builder: GraphBuilder, data: HeteroData, store: str, names: list[Node]) -> None:
    nodes = dict(data.node_items()).get(store, {})
    valued = nodes.get("properties", ()) if _is_ours(nodes) else ()
    for name, properties, tags in zip(names, valued, nodes.get("tags", itertools.repeat({})), strict=False):
        _add_values(builder, name, properties, tags, getattr(data, "value_tags", {}))
    for name, types in zip(
        names, nodes["types"] if _is_ours(nodes) else [(store,)] * len(names), strict=True
    ):
        builder.add_entity(name)
        for type_name in types:
            builder.add_type(name, type_name)


def _add_values(
    builder: GraphBuilder,
    node: Node,
    properties: Mapping[str, list[object]],
    tags: Mapping[str, list[str]],
    of_texts: Mapping[str, str],
) -> None:
    """An empty list stands for a value that was not read. Earlier releases stored one tag `of_texts` for a property."""
    for name, things in properties.items():
        builder.leave_out_values(name, OTHERS, not things, [node])
        for thing, tag in itertools.zip_longest(things, tags.get(name, ())):
            if value := value_of(thing):
                builder.add_value(node, name, value, tag or of_texts.get(name, "") * isinstance(thing, str))


def _identifiers(names: Iterable[str]) -> list[str]:
    return identifiers(names, lambda name: hasattr(HeteroData, name) or name in _OWN_ATTRIBUTES)
