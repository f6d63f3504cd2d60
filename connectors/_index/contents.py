"""Turns a graph into an index's arrays, and back."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kg_lnn._api.graph import Graph
from kg_lnn._base.files import PathLike
from kg_lnn._graph.adjacency import Adjacency
from kg_lnn._graph.indexed import IndexedGraph, Uncertain
from kg_lnn._graph.names import Vocabulary
from kg_lnn._graph.origin import Origin
from kg_lnn._graph.stored_names import StoredNames
from kg_lnn._graph.value_table import ValueTable
from kg_lnn._graph.values import Value
from .folder import damaged, open_arrays

_BY_NAME = ("labels", "display_names", "merged")


def node_arrays(graph: IndexedGraph, files: list[dict[str, Any]], new_id: Any) -> dict[str, Any]:
    """All but the links and the entities' names. `new_id` has the index's id for each of the graph's entities."""
    table, typed, rows = graph.values, graph.typed.copy(), graph.values.rows.copy()
    typed[:, 1], rows[:, 1] = new_id[typed[:, 1]], new_id[rows[:, 1]]
    about = {
        **{name: getattr(graph, name) for name in ("relations", "types", "reversed_copies", "left_out")},
        **{name: list(getattr(graph.vocabulary, name).items()) for name in _BY_NAME},
        "prefixes": graph.vocabulary.prefixes,
        "origin": graph.origin.to_json(),
        "files": files,
        "values": {name: getattr(table, name) for name in ("properties", "tags", "credentials", "naming")},
        "distinct_values": table.distinct,
        "values_left_out": table.left_out,
        "unread": {name: new_id[own].tolist() for name, own in table.unread.items()},
    }
    text = np.frombuffer(json.dumps(about).encode(), np.uint8)
    return {"about": text, "typed": typed, "value_rows": rows, "value_tags": table.tag_ids}


def open_index(path: PathLike, only: str | None = None) -> Graph:
    arrays, folder = open_arrays(path, only)
    try:
        about = json.loads(arrays["about"].tobytes())
        labels, names, merged = ({_node(a): _node(b) for a, b in about[name]} for name in _BY_NAME)
        graph = IndexedGraph(
            entities=StoredNames(arrays["names"], arrays["name_start"]),
            relations=tuple(about["relations"]),
            types=tuple(about["types"]),
            edges=arrays["edges"],
            uncertain=Uncertain(arrays["uncertain"], arrays["truths"]),
            typed=arrays["typed"],
            vocabulary=Vocabulary(labels, about["prefixes"], names, merged),
            left_out=about["left_out"],
            origin=Origin.from_json(about["origin"]),
            values=ValueTable(
                distinct=tuple(map(Value._make, about["distinct_values"])),
                rows=arrays["value_rows"],
                tag_ids=arrays["value_tags"],
                left_out=about["values_left_out"],
                unread={name: np.array(own, np.int32) for name, own in about["unread"].items()},
                **{name: tuple(own) for name, own in about["values"].items()},
            ),
            reversed_copies=tuple(about["reversed_copies"]),
        )
        adjacency = Adjacency._make(arrays[name] for name in Adjacency._fields)
    except KeyError as error:
        raise damaged(os.fspath(path), error) from error
    graph.mark_stored(adjacency, partial(_reopened, Path(path).resolve(), folder))
    lists = ("columns", "facts")
    files = (
        one | {key: [tuple(map(_node, row)) for row in one[key]] for key in lists} for one in about["files"]
    )
    return Graph(graph, files)


def _reopened(path: Path, folder: str, device: str) -> IndexedGraph:
    return open_index(path, folder)._indexed.on(device)


def _node(stored: Any) -> Any:
    return tuple(stored) if isinstance(stored, list) else stored
