"""Reads graphs that are lists of records: JSON, JSON lines, GraphML and networkx's own."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, TypeAlias
from xml.etree.ElementTree import ParseError

from kg_lnn._base.errors import KgLnnError
from kg_lnn._tables.facts import Row
from kg_lnn._tables.frames import cell_text
from kg_lnn._tables.layout import names_ends
from .nodes import LABELS, add_node, split_labels
from .reading import TableReader

Record: TypeAlias = Mapping[str, Any]

_LISTS = ("nodes", "edges", "links", "rels", "relationships", "triples")
_SPACE = re.compile(r"\s*")
_MOST_KEYS = 1000


def read_json(file: IO[str], name: str, tables: TableReader) -> Iterator[Row]:
    """Errors in a record count the links from 1."""
    nodes, links, is_link = list[Record](), list[Record](), dict[tuple[str, ...], bool]()
    for record in (
        record for document in _documents(file.read(), name) for record in _records(document, name)
    ):
        keys = tuple(record)
        if keys not in is_link:
            is_link[keys] = "id" not in keys or names_ends(list(keys)) or tables.names_columns(keys)
        (links if is_link[keys] else nodes).append(record)
    for record in nodes:
        _add(tables, record["id"], {key: record[key] for key in record if key != "id"}, name)
    yield from _links([_flat_link(record, tables, name) for record in links], name, tables)


def read_graphml(file: IO[bytes], name: str, tables: TableReader) -> Iterator[Row]:
    import networkx

    try:
        graph = networkx.read_graphml(file, force_multigraph=True)
    except (ParseError, networkx.NetworkXError, KeyError, ValueError) as error:
        raise KgLnnError(f"{name} is not valid GraphML: {error}") from error
    return read_networkx(graph, name, tables, keys_are_ids=True)


def read_networkx(graph: Any, name: str, tables: TableReader, *, keys_are_ids: bool = False) -> Iterator[Row]:
    """An undirected edge is a link each way. A multigraph's key names the relation if nothing else does."""
    for node, attributes in graph.nodes(data=True):
        _add(tables, node, attributes, name)
    edges = graph.edges(keys=True, data=True) if graph.is_multigraph() else graph.edges(data=True)
    links = []
    for head, tail, *key, attributes in edges:
        named = {"edge": key[0]} if key and isinstance(key[0], str) and not keys_are_ids else {}
        own = {**graph.graph.get("edge_default", {}), **attributes}
        if any(str(title).casefold() in ("relation", "label", "type", "predicate") for title in own):
            named = {}
        for ends in [(head, tail), *[(tail, head)] * (not graph.is_directed())]:
            links.append({":START_ID": ends[0], ":END_ID": ends[1], **named, **own})
    return _links(links, name, tables)


def _documents(text: str, name: str) -> Iterator[object]:
    decoder, position = json.JSONDecoder(), 0
    try:
        while (gap := _SPACE.match(text, position)) and gap.end() < len(text):
            document, position = decoder.raw_decode(text, gap.end())
            yield document
    except json.JSONDecodeError as error:
        raise KgLnnError(f"{name}:{error.lineno}: not valid JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise KgLnnError(f"{name}: the JSON is nested too deeply, or has too long a number") from error


def _records(document: object, name: str) -> Iterator[Record]:
    """A document is a record, a list of them, or an object that holds such lists."""
    parts: list[Any] = [document]
    if isinstance(document, dict) and "id" not in document:
        parts = [document[key] for key in _LISTS if isinstance(document.get(key), list | dict)]
        parts = [list(part.values()) if isinstance(part, dict) else part for part in parts] or [document]
    for part in parts:
        is_list = isinstance(part, list) and all(isinstance(one, list | dict) for one in part)
        for record in part if is_list else [part]:
            if isinstance(record, list) and len(record) == 3:
                yield dict(zip(("head", "relation", "tail"), record, strict=True))
            elif isinstance(record, dict):
                yield record
            else:
                raise KgLnnError(
                    f"{name}: expected an object for a node or a link, found {json.dumps(record)[:80]}"
                )


def _add(tables: TableReader, key: object, fields: Record, name: str) -> None:
    if not (node := cell_text(key).strip()):
        raise KgLnnError(f"{name}: a node has an empty id")
    labels, properties = list[str](), dict[str, Any]()
    for title, thing in fields.items():
        if LABELS.fullmatch(str(title)) and isinstance(thing, str | list):
            labels += split_labels(thing) if isinstance(thing, str) else map(cell_text, thing)
        elif title == "properties" and isinstance(thing, dict):
            properties |= thing
        elif (title, thing) != ("type", "node"):
            properties[str(title)] = thing
    add_node(tables.builder, node, filter(None, labels), properties)


def _flat_link(record: Record, tables: TableReader, name: str) -> Record:
    """APOC's links hold their ends as nodes, and their properties apart."""
    if record.get("type") != "relationship" or not {"start", "end", "label"} <= record.keys():
        return record
    ends = [record[end] if isinstance(record[end], dict) else {"id": record[end]} for end in ("start", "end")]
    for end in ends:
        _add(tables, end.get("id"), {key: end[key] for key in end if key != "id"}, name)
    properties = record["properties"] if isinstance(record.get("properties"), dict) else {}
    return {**properties, ":START_ID": ends[0]["id"], ":END_ID": ends[1]["id"], ":TYPE": record["label"]}


def _links(records: Sequence[Record], name: str, tables: TableReader) -> Iterator[Row]:
    keys = list(dict.fromkeys(key for record in records for key in record))
    if len(keys) > _MOST_KEYS:
        raise KgLnnError(
            f"{name}: the links have {len(keys):,} different fields, past the limit of {_MOST_KEYS:,}"
        )

    def cell(thing: object) -> str:
        """An end may be given as its node."""
        return cell_text(
            thing.get("id") if isinstance(thing, dict) else None if isinstance(thing, list) else thing
        ).strip()

    def rows() -> Iterator[tuple[int, list[str]]]:
        yield 0, list(map(str, keys))
        for number, record in enumerate(records, 1):
            yield number, [cell(record.get(key)) for key in keys]

    return tables.rows(rows(), name)
