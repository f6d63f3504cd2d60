"""Reads graphs that are lists of records for nodes and links: networkx's own, GraphML, and what JSON holds."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, TypeAlias
from xml.etree import ElementTree

from kg_lnn._base.errors import KgLnnError
from kg_lnn._tables.facts import Row, turned
from kg_lnn._tables.frames import cell_text
from kg_lnn._tables.layout import names_relation
from .cells import by_look, with_dates
from .nodes import add_node, label_fields, split_labels
from .reading import TableReader

Record: TypeAlias = Mapping[str, Any]
_MOST_KEYS = 1000
_GRAPH, _UNTYPED_KEY = (
    re.compile(rb"<(?:\w+:)?graph[\s>]"),
    re.compile(rb"<(?:\w+:)?key\s(?![^>]*attr\.type)"),
)


def read_graphml(file: IO[bytes], name: str, tables: TableReader) -> Iterator[Row]:
    """networkx parses it, once nested graphs are made one. A key without a type is read by its look."""
    import networkx

    content, untyped = file.read(), set[str | None]()
    try:
        if len(_GRAPH.findall(content)) > 1 or _UNTYPED_KEY.search(content):
            content, untyped = _flat_and_typed(ElementTree.fromstring(content))
        graph = networkx.read_graphml(io.BytesIO(content), force_multigraph=True)
    except (ElementTree.ParseError, networkx.NetworkXError, KeyError, ValueError) as error:
        raise KgLnnError(f"{name} is not valid GraphML: {error}") from error
    for _, own in graph.nodes(data=True):
        for title, thing in (graph.graph.get("node_default", {}) | own).items():
            own[title] = by_look(thing) if title in untyped and isinstance(thing, str) else with_dates(thing)
    return read_networkx(graph, name, tables, keys_are_ids=True)


def _flat_and_typed(root: ElementTree.Element) -> tuple[bytes, set[str | None]]:
    """The document with one graph and a type for every key, and the keys that had none."""
    untyped = {key.get("attr.name") for key in root.findall("{*}key") if "attr.type" not in key.attrib}
    for key in root.findall("{*}key"):
        key.attrib.setdefault("attr.type", "string")
    top, *others = root.findall(".//{*}graph")
    nested = set(others)
    for parent in root.findall(".//{*}graph/.."):
        parent[:] = [child for child in parent if child not in nested]
        parent.attrib.pop("yfiles.foldertype", None)
    top.extend(child for graph in others for child in graph if not child.tag.endswith("data"))
    return ElementTree.tostring(root), untyped


def read_networkx(graph: Any, name: str, tables: TableReader, *, keys_are_ids: bool = False) -> Iterator[Row]:
    """An undirected edge is a link each way. A multigraph's key names the relation if nothing else does."""
    add_nodes(
        tables,
        [(node, {str(title): own[title] for title in own}) for node, own in graph.nodes(data=True)],
        name,
    )
    edges = graph.edges(keys=True, data=True) if graph.is_multigraph() else graph.edges(data=True)
    links = [
        {":START_ID": head, ":END_ID": tail, **graph.graph.get("edge_default", {}), **own}
        | ({"key": key[0]} if key and not keys_are_ids else {})
        for head, tail, *key, own in edges
    ]
    return link_rows(links, name, tables, is_directed=graph.is_directed())


def add_nodes(tables: TableReader, nodes: Sequence[tuple[object, Record]], name: str) -> None:
    """Each is an id and its other fields."""
    labelling = label_fields([fields for _, fields in nodes])
    for key, fields in nodes:
        if not (node := cell_text(key).strip()):
            raise KgLnnError(f"{name}: a node has an empty id")
        labels = [label for title in labelling for label in split_labels(fields.get(title))]
        properties = {title: thing for title, thing in fields.items() if title not in labelling}
        if isinstance(properties.get("properties"), dict):
            properties |= properties.pop("properties")
        tables.list_node(name, add_node(tables.builder, node, labels, properties))
    titles = dict.fromkeys(title for _, fields in nodes[:_MOST_KEYS] for title in fields)
    tables.describe(name, [(title, "class" if title in labelling else "property") for title in titles])


def link_rows(
    records: Sequence[Record], name: str, tables: TableReader, *, is_directed: bool = True
) -> Iterator[Row]:
    """The records are read as the rows of a table, which errors count from 1."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    if len(keys) > _MOST_KEYS:
        raise KgLnnError(
            f"{name}: the links have {len(keys):,} different fields, past the limit of {_MOST_KEYS:,}"
        )
    header = list(map(str, keys))
    if (
        "key" in keys
        and not names_relation(header)
        and all(isinstance(one.get("key"), str) for one in records)
    ):
        header[keys.index("key")] = "relation"

    def rows() -> Iterator[tuple[int, list[str]]]:
        yield 0, header
        for number, record in enumerate(records, 1):
            yield (
                number,
                [thing.strip() if type(thing) is str else _text(thing) for thing in map(record.get, keys)],
            )

    return _both_ways_unless(is_directed, tables.rows(rows(), name))


def list_rows(
    lists: Sequence[Sequence[object]], name: str, tables: TableReader, *, is_directed: bool = True
) -> Iterator[Row]:
    """The lists are read as the lines of a table, whose first may be a header."""
    rows = ((number, list(map(_text, cells))) for number, cells in enumerate(lists, 1))
    return _both_ways_unless(is_directed, tables.rows(rows, name))


def _both_ways_unless(is_directed: bool, rows: Iterator[Row]) -> Iterator[Row]:
    for row in rows:
        yield row
        if not is_directed and row[0] != row[2]:
            yield turned(row)


def _text(thing: object) -> str:
    return "" if isinstance(thing, list | dict) else cell_text(thing).strip()
