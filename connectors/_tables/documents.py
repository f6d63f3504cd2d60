"""Finds the nodes and links in JSON: one record after another, or lists of them inside any wrapping."""

import json
import logging
import re
from collections.abc import Iterator
from functools import cache
from typing import IO, Any

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._tables.facts import Row
from kg_lnn._tables.frames import cell_text
from kg_lnn._tables.layout import end_columns, names_relation
from .cells import with_dates
from .reading import TableReader
from .records import add_nodes, link_rows, list_rows

_log = logging.getLogger("kg_lnn")
_NODE_LISTS = ("nodes", "vertices", "entities")
_LINK_LISTS = ("edges", "links", "rels", "relationships", "relations", "triples")
_SPACE = re.compile(r"\s*")


def read_json(file: IO[str], name: str, tables: TableReader) -> Iterator[Row]:
    found = _Found(name, tables)
    try:
        for document in _documents(file.read()):
            found.take(document)
    except json.JSONDecodeError as error:
        raise KgLnnError(f"{name}:{error.lineno}: not valid JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise KgLnnError(f"{name}: the JSON is nested too deeply, or has too long a number") from error
    for key in found.unread:
        _log.warning(
            "%s: %r was not read; lists of nodes are under 'nodes', and links under 'edges'", name, key
        )
    add_nodes(tables, found.nodes, name)
    for is_directed, links in found.links.items():
        yield from link_rows(links, name, tables, is_directed=is_directed) if links else ()
        yield from list_rows(found.lists[is_directed], name, tables, is_directed=is_directed)


def _documents(text: str) -> Iterator[object]:
    decoder, position = json.JSONDecoder(), 0
    while (gap := _SPACE.match(text, position)) and gap.end() < len(text):
        document, position = decoder.raw_decode(text, gap.end())
        yield document


class _Found:
    def __init__(self, name: str, tables: TableReader) -> None:
        self._name, self._tables, self._ends = name, tables, cache(end_columns)
        self._is_link = cache(self._names_link)
        self.nodes: list[tuple[object, dict[str, Any]]] = []
        self.links: dict[bool, list[dict[str, Any]]] = {True: [], False: []}  # by whether they are directed
        self.lists: dict[bool, list[list[object]]] = {True: [], False: []}  # rows that no keys explain
        self.unread: dict[str, None] = {}  # the keys of records that were passed over

    def take(self, thing: Any, is_directed: bool = True) -> None:
        if _is_row(thing):
            self.lists[is_directed].append(thing)
        elif isinstance(thing, list) and all(map(_is_nested, thing)):
            for one in thing:
                self.take(one, is_directed)
        elif not isinstance(thing, dict):
            raise self._refusal(thing)
        elif _is_graph(thing):
            self._graph(thing, is_directed and thing.get("directed") is not False)
        elif self._is_link(tuple(thing)) and thing.get("type") != "node":
            self._link(thing, is_directed)
        elif "id" in thing:
            self._node(thing["id"], thing)
        elif inner := [_keyed(one, thing) for one in thing.values() if _holds_records(one) or _is_graph(one)]:
            self.take(inner, is_directed and thing.get("directed") is not False)
        elif any(map(_is_nested, thing.values())):
            raise self._refusal(thing)
        else:
            self._link(thing, is_directed)

    def _graph(self, graph: Any, is_directed: bool) -> None:
        first_node, first_link = len(self.nodes), len(self.links[is_directed])
        for key, part in graph.items():
            if key in _NODE_LISTS and _is_nested(part):
                for i, one in enumerate(part) if isinstance(part, list) else part.items():
                    own = _unwrapped(one) if isinstance(one, dict) else {"id": one}
                    self._node(own.get("id", i if isinstance(part, dict) else own.get("name", i)), own)
            elif key in _LINK_LISTS and _is_nested(part):
                # A list of texts names the relations.
                for one in filter(_is_nested, part if isinstance(part, list) else part.values()):
                    if isinstance(one, dict):
                        self._link(_unwrapped(one), is_directed)
                    elif _is_row(one) and len(one) == 3:
                        self._link(dict(zip(("head", "relation", "tail"), one, strict=True)), is_directed)
                    else:
                        self.take(one, is_directed)
            elif _holds_records(part):
                self.unread[key] = None
        self._resolve_positions(
            [key for key, _ in self.nodes[first_node:]], self.links[is_directed][first_link:]
        )

    def _resolve_positions(self, ids: list[object], links: list[dict[str, Any]]) -> None:
        """D3 and older networkx give a link's ends as places in the list of nodes."""
        if not links or any(type(links[0][key]) is not int for key in self._ends(tuple(links[0]))):
            return
        ends = [(link, key) for link in links for key in self._ends(tuple(link))]
        are_places = all(type(link[key]) is int and 0 <= link[key] < len(ids) for link, key in ends)
        if are_places and set(map(cell_text, ids)).isdisjoint(str(link[key]) for link, key in ends):
            for link, key in ends:
                link[key] = ids[link[key]]

    def _names_link(self, keys: tuple[str, ...]) -> bool:
        """A record with an id, a start and an end may be a node, such as a meeting."""
        has_ends = bool(self._ends(keys)) and (
            "id" not in keys or names_relation(keys) or self._tables.has_relation
        )
        return has_ends or self._tables.names_columns(self._name, keys)

    def _node(self, key: object, fields: dict[str, Any]) -> None:
        own: dict[str, Any] = {
            title: with_dates(thing)
            for title, thing in fields.items()
            if title != "id" and (title, thing) != ("type", "node")
        }
        if isinstance(own.get("properties"), dict):
            own["properties"] = {title: with_dates(thing) for title, thing in own["properties"].items()}
        self.nodes.append((key, own))

    def _link(self, record: dict[str, Any], is_directed: bool) -> None:
        """An end may be given as its node, and the properties may stand apart."""
        if dict not in map(type, record.values()) and "start" not in record:
            self.links[is_directed].append(record)
            return
        for key in (key for key in self._ends(tuple(record)) if isinstance(record[key], dict)):
            if "id" not in record[key]:
                raise self._refusal(record)
            self._node(record[key]["id"], record[key])
            record[key] = record[key]["id"]
        if record.get("type") == "relationship" and {"start", "end", "label"} <= record.keys():  # APOC's
            record = {
                ":START_ID": record["start"],
                ":END_ID": record["end"],
                ":TYPE": record["label"],
                "properties": record.get("properties"),
            }
        if isinstance(record.get("properties"), dict):
            record = record.pop("properties") | record
        self.links[is_directed].append(record)

    def _refusal(self, thing: object) -> KgLnnError:
        return KgLnnError(
            f"{self._name}: found {json.dumps(thing)[:80]}, which is no node or link. Give each link as "
            '["head", "relation", "tail"], or as an object with those keys or with others that '
            f"{option('columns')} names"
        )


def _is_nested(thing: object) -> bool:
    return type(thing) in (list, dict)


def _is_row(thing: object) -> bool:
    return isinstance(thing, list) and bool(thing) and not any(map(_is_nested, thing))


def _keyed(part: Any, wrapping: dict[str, Any]) -> Any:
    """Rows become records if a list of as many texts stands beside them, as pandas puts their titles."""
    for titles in filter(_is_row, wrapping.values()):
        are_titles = all(type(title) is str for title in titles) and len(set(titles)) == len(titles)
        if are_titles and all(_is_row(row) and len(row) == len(titles) for row in part):
            return [dict(zip(titles, row, strict=True)) for row in part]
    return part


def _holds_records(thing: object) -> bool:
    return isinstance(thing, list) and bool(thing) and all(map(_is_nested, thing))


def _is_graph(thing: object) -> bool:
    """A node too may have an id and a list called links."""
    if not isinstance(thing, dict):
        return False
    has = [any(_is_nested(thing.get(key)) for key in keys) for keys in (_NODE_LISTS, _LINK_LISTS)]
    return all(has) or (any(has) and "id" not in thing)


def _unwrapped(record: dict[str, Any]) -> dict[str, Any]:
    """Cytoscape keeps an element's fields under `data`."""
    return dict(record["data"]) if isinstance(record.get("data"), dict) and "id" not in record else record
