"""Reads nodes with their labels and properties, as neo4j-admin, APOC, Gremlin and others list them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._graph.marks import JOB_LABEL, OWN_PROPERTIES, OWNER
from kg_lnn._graph.names import Node
from kg_lnn._graph.values import LISTS, LONG_TEXTS, OTHERS, typed_value, value_of
from kg_lnn._tables.facts import in_space
from kg_lnn._tables.screening import cell_at

MARKED_ID = re.compile(r"(.*):ID(?:\((.*)\))?(?:\{.*\})?|_id(?::\w+)?|~id", re.IGNORECASE)
LABELS = re.compile(r".*:LABEL|_?labels(?::\w+)?|~label|category", re.IGNORECASE)
_TEXT_TYPES = ("string", "char")
_UNREAD_TYPES = ("point", "duration", "time", "localtime")


def id_column(header: list[str]) -> int | None:
    """An unmarked one: `id` if it is the first, and beside a name or a title also elsewhere or as in `customer_id`."""
    titles = [cell.casefold() for cell in header]
    has_name = any(re.fullmatch(r"(\w+[ _])?name|title", title) for title in titles)
    if "id" in titles[: None if has_name else 1]:
        return titles.index("id")
    return (
        0
        if has_name and [i for i, title in enumerate(titles) if re.search(r"[ _]id$", title)] == [0]
        else None
    )


class NodeColumns:
    """A header is NAME or NAME:TYPE. With no type, a cell is what it looks like, but for neo4j-admin text."""

    def __init__(self, header: list[str], name: str) -> None:
        marks = {i: mark for i, cell in enumerate(header) if (mark := MARKED_ID.fullmatch(cell))}
        self._name, self._width, self._ids = name, len(header), list(marks) or [id_column(header) or 0]
        mark = marks.get(self._ids[0])
        self._space, is_admin = mark[2] if mark else None, bool(mark and mark[1] is not None)
        self._labels = [
            i for i, cell in enumerate(header) if LABELS.fullmatch(cell) and not (marks and cell.isalpha())
        ]
        # neo4j-admin keeps a named id as a property too.
        self._properties = {i: (mark[1], "string") for i, mark in marks.items() if mark[1]}
        for i, cell in enumerate(header):
            title, kind = cell.rsplit(":", 1) if ":" in cell else (cell, "string" * is_admin)
            if title and i not in (*self._ids, *self._labels) and kind.lower() != "ignore":
                self._properties[i] = title, kind.lower().partition("{")[0]

    def add(self, builder: GraphBuilder, line: int, cells: list[str]) -> None:
        if len(self._ids) > 1:
            raise KgLnnError(f"{self._name}: a node's id must be one column, and not several")
        if not (key := cell_at(cells, self._ids[0])) or any(cells[self._width :]):
            raise KgLnnError(
                f"{self._name}:{line}: a node needs an id, and no more cells than the header has"
            )
        labels = [label for i in self._labels for label in split_labels(cell_at(cells, i))]
        properties = {
            title: _property(cells[i], kind)
            for i, (title, kind) in self._properties.items()
            if cell_at(cells, i)
        }
        add_node(builder, in_space(self._space, key), labels, properties)


def split_labels(text: str) -> list[str]:
    """APOC writes ":A:B", neo4j-admin "A;B" and KGX "A|B"."""
    parts = text.split(":") if text.startswith(":") else re.split("[;|]", text)
    return list(filter(None, map(str.strip, parts)))


def add_node(builder: GraphBuilder, node: Node, labels: Iterable[str], properties: Mapping[str, Any]) -> None:
    """What kg-lnn itself wrote to the database that was exported is left out."""

    def is_stated(name: str) -> bool:
        return not name.startswith(OWN_PROPERTIES) and f"{OWNER}_{name}" not in properties

    if JOB_LABEL in (labels := list(labels)):
        return
    builder.add_entity(node)
    for label in filter(is_stated, labels):
        builder.add_type(node, label)
    for name in filter(is_stated, properties):
        thing = properties[name]
        value = value_of(thing)
        if value and builder.display_names.may_name(name):
            builder.display_names.offer(node, name, value.text)
        if value and builder.reads_values:
            builder.add_value(node, name, value)
        elif builder.reads_values and thing not in (None, ""):
            reason = LONG_TEXTS if isinstance(thing, str) else LISTS if isinstance(thing, list) else OTHERS
            builder.leave_out_values(name, reason)


def _property(cell: str, kind: str) -> object:
    if kind.endswith("[]") or (not kind and cell[0] + cell[-1] == "[]"):
        return [cell]
    if kind in _UNREAD_TYPES:
        return object()
    # A code such as 007 is no number.
    is_text = kind in _TEXT_TYPES or (not kind and re.match(r"[+0]\d", cell))
    value = None if is_text else typed_value(cell)
    return value.native() if value else cell
