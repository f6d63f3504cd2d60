"""Reads nodes with their labels and properties, as neo4j-admin, APOC, Gremlin and others list them."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._graph.marks import JOB_LABEL, OWN_PROPERTIES, OWNER
from kg_lnn._graph.names import Node
from kg_lnn._graph.values import LISTS, LONG_TEXTS, OTHERS, value_of
from kg_lnn._tables.facts import in_space
from kg_lnn._tables.frames import cell_text
from .cells import DECLARED, LOCAL_FORM, by_look, instant

_log = logging.getLogger("kg_lnn")
MARKED_ID = re.compile(
    r"(?!_(?:id|start|end):)(.*):ID(?:\((.*?)\))?(?::\w+)?(?:\{.*\})?|_id(?::\w+)?|~id", re.IGNORECASE
)
_LABELS = re.compile(r".*:LABEL|_labels(?::\w+)?|~label|labelV", re.IGNORECASE)
_PLAIN_LABELS, _MAYBE_LABELS = ("labels", "category"), ("label", "type", "class", "node_type")
_NEARLY_ALL, _FEW = 0.9, 4
_NAME = re.compile(r"(\w+[ _])?name|title", re.IGNORECASE)
# NAME:TYPE, with Neptune's cardinality, a list's brackets, and neo4j-admin's options.
_DECLARATION = re.compile(r"([^{]*):(\w+)(?:\(\w+\))?(\[\])?(?:\{(.*)\})?")
_TOTAL = re.compile(r"(grand |sub ?)?totals?:?|sum|summe|gesamt", re.IGNORECASE)


def id_column(header: list[str]) -> int | None:
    """An unmarked one: `id` if it is the first, and beside a name or a title also elsewhere or as in `customer_id`."""
    titles, has_name = [cell.casefold() for cell in header], any(map(_NAME.fullmatch, header))
    first = int(titles[:1] == [""])  # pandas and R write their row numbers under no title.
    if "id" in titles[: None if has_name else first + 1]:
        return titles.index("id")
    suffixed = [i for i, title in enumerate(titles) if re.search(r"[ _]id$", title)]
    return first if has_name and suffixed == [first] else None


def label_fields(nodes: Sequence[Mapping[str, object]]) -> list[str]:
    """The fields that hold classes. `label` or `type` does if no other does, and its few words recur."""
    titles = list(dict.fromkeys(title for node in nodes for title in node))
    if sure := [title for title in titles if _LABELS.fullmatch(title) or title.casefold() in _PLAIN_LABELS]:
        return sure
    for title in sorted((one for one in titles if one.casefold() in _MAYBE_LABELS), key=str.casefold):
        things = [node[title] for node in nodes if node.get(title)]
        is_name = title.casefold() == "label" and not any(map(_NAME.fullmatch, titles))
        are_words = len(things) > _NEARLY_ALL * len(nodes) and all(
            isinstance(one, str) and by_look(one) == one for one in things
        )
        if are_words and len(set(things)) <= max(len(things) * 2 / 3, _FEW * (not is_name)):
            return [title]
    return []


class _Property(NamedTuple):
    name: str
    kind: str  # as declared, or empty
    options: dict[str, str]


class NodeColumns:
    """A header is NAME or NAME:TYPE. With no type, a cell is what it looks like, but for neo4j-admin text.

    The cells of a frame, which `is_typed`, are values already. `key` is the column that the user named as the id.
    """

    def __init__(
        self,
        header: list[str],
        sample: list[list[Any]],
        name: str,
        key: int | None = None,
        *,
        is_typed: bool = False,
        lenient: bool = False,
    ) -> None:
        marks = {i: mark for i, cell in enumerate(header) if (mark := MARKED_ID.fullmatch(cell))}
        if key is None and len(marks) > 1:
            raise KgLnnError(
                f"{name}: a node's id must be one column; choose it with {option('columns', f'{name}=COLUMN')}"
            )
        self._name, self._header, self._lenient, self._doubted = name, header, lenient, set[str]()
        self._id = next(iter(marks), id_column(header) or 0) if key is None else key
        mark = marks.get(self._id)
        self._space, is_text = mark[2] if mark else None, is_typed or bool(mark and mark[1] is not None)
        self._label = _declared(header[self._id]).options.get("label")
        labels = (
            list(filter(_LABELS.fullmatch, header))
            if marks
            else label_fields([dict(zip(header, row, strict=False)) for row in sample])
        )
        self._labels = [i for i, cell in enumerate(header) if cell in labels and i != self._id]
        # neo4j-admin keeps a named id as a property too.
        self._properties = {i: _Property(mark[1], "string", {}) for i, mark in marks.items() if mark[1]}
        for i, (title, kind, options) in enumerate(map(_declared, header)):
            if title and i not in (self._id, *marks, *self._labels) and kind != "ignore":
                self._properties[i] = _Property(title, kind or "as it is" * is_text, options)

    @property
    def roles(self) -> list[tuple[str, str]]:
        roles = {
            i: f"property ({one.kind})" if one.kind in DECLARED else "property"
            for i, one in self._properties.items()
        }
        roles |= dict.fromkeys(self._labels, "class") | {self._id: "id"}
        return [(title, roles.get(i, "not used")) for i, title in enumerate(self._header)]

    def add(self, builder: GraphBuilder, line: int, cells: list[Any]) -> int | None:
        """Returns the node's id in the builder, unless the row is none."""
        place, cells = f"{self._name}:{line}", cells + [""] * (len(self._header) - len(cells))
        if cells == self._header:  # Files that were joined end to end repeat it.
            return None
        if not (key := cell_text(cells[self._id]).strip()) or any(cells[len(self._header) :]):
            raise KgLnnError(f"{place}: a node needs an id, and no more cells than the header has")
        others = (cell for i, cell in enumerate(cells) if i != self._id and cell not in (None, ""))
        if _TOTAL.fullmatch(key) and all(re.fullmatch(r"[-\d.,\s]+", cell_text(cell)) for cell in others):
            _log.warning("%s: the row %r was taken for a total, and left out", place, key)
            return None
        labels = [
            *filter(None, [self._label]),
            *(label for i in self._labels for label in split_labels(cells[i])),
        ]
        properties = {one.name: self._value(cells[i], one, place) for i, one in self._properties.items()}
        return add_node(builder, in_space(self._space, key), labels, properties)

    def _value(self, cell: Any, column: _Property, place: str) -> object:
        name, kind, options = column
        if not isinstance(cell, str) or not cell or kind == "as it is":
            return float(cell) if isinstance(cell, Decimal) else cell
        if kind in ("", "list"):
            thing = [cell] if kind else by_look(cell)
            if thing is cell and name not in self._doubted and LOCAL_FORM.fullmatch(cell):
                self._doubted.add(name)
                advice = f"write numbers as 4.5 and dates as 2001-01-30, or head the column {name}:string"
                _log.warning("%s: %r in the column %r was read as text; %s", place, cell, name, advice)
            return thing
        try:
            return (
                instant(cell, options.get("timezone", "")) if kind == "datetime" else DECLARED[kind][0](cell)
            )
        except (ValueError, LookupError, OverflowError, OSError):
            if self._lenient:
                return object()
            raise KgLnnError(
                f"{place}: {cell[:60]!r} in the column {name!r} is no {kind}; write it like {DECLARED[kind][1]}, "
                f"or declare the column a string ({option('lenient', True)} leaves such values out)"
            ) from None


def _declared(cell: str) -> _Property:
    """What follows a colon and is no type, as in dc:title, is part of the name."""
    found = _DECLARATION.fullmatch(cell)
    options = dict(re.findall(r"""([\w-]+)\s*:\s*['"]?([^,'"}]*)""", cell.partition("{")[2]))
    if not found or not (found[3] or found[2].lower() in (*DECLARED, "ignore")):
        return _Property(cell, "", options)
    return _Property(found[1], "list" if found[3] else found[2].lower(), options)


def split_labels(thing: object) -> list[str]:
    """APOC writes ":A:B", neo4j-admin "A;B" and KGX "A|B". Other formats have lists."""
    if isinstance(thing, list | tuple | set):
        return list(filter(None, map(cell_text, thing)))
    text = cell_text(thing)
    parts = text.split(":") if text.startswith(":") else text.replace(";", "|").split("|")
    return list(filter(None, map(str.strip, parts)))


def add_node(
    builder: GraphBuilder, node: Node, labels: Iterable[str], properties: Mapping[str, Any]
) -> int | None:
    """Returns its id in the builder. What kg-lnn itself wrote to the database that was exported is left out."""
    labels = list(labels)
    if JOB_LABEL in labels:
        return None
    entity = builder.add_entity(node)
    if marks := [name for name in properties if name.startswith(OWN_PROPERTIES)]:
        own = {
            *marks,
            *(name.removeprefix(f"{OWNER}_") for name in marks if properties[name] not in (None, "")),
        }
        labels = [label for label in labels if label not in own]
        properties = {name: thing for name, thing in properties.items() if name not in own}
    for label in labels:
        builder.add_type(node, label)
    for name, thing in properties.items():
        value = value_of(thing)
        if value and builder.display_names.may_name(name):
            builder.display_names.offer(node, name, value.text)
        if value and builder.reads_values:
            builder.add_value(node, name, value)
        elif builder.reads_values and cell_text(
            thing
        ):  # pandas and igraph write NaN for a number that a node lacks.
            reason = LONG_TEXTS if isinstance(thing, str) else LISTS if isinstance(thing, list) else OTHERS
            builder.leave_out_values(name, reason, nodes=[node])
    return entity
