"""Finds nodes that may be one thing: they share a name, or a value that is otherwise unique in their class."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from kg_lnn._base.arrays import Ints, is_among, unique_rows
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple, name_text
from kg_lnn._graph.values import TEXT, Value
from .results import Finding

# A near-key has this many values in a class, of which this share differ. Most members have one.
_LEAST_VALUES, _LEAST_DISTINCT, _LEAST_HELD = 20, 0.97, 0.5
# A value that more nodes share, such as "unknown", is a placeholder.
_MOST_SHARING = 3
# Serial numbers fill their range.
_MOST_SPREAD, _MOST_NAME_PARTS = 3, 6
_OPAQUE = re.compile(r"[a-z][a-z0-9+.-]*://|urn:|_:", re.IGNORECASE)


def find_duplicates(graph: IndexedGraph) -> list[Finding]:
    """Each set of nodes once, with its strongest evidence."""
    found: dict[object, Finding] = {}
    for finding in sorted([*_by_values(graph), *_by_names(graph)], key=lambda one: -one.severity):
        found.setdefault(finding.nodes, finding)
    return list(found.values())


def _by_values(graph: IndexedGraph) -> Iterator[Finding]:
    """A key is one property, or two parts of a name, such as givenName and familyName."""
    table = graph.values
    shown = graph.vocabulary.short_names([*graph.types, *table.properties])
    classes = {f" in {name_text(shown[name])}": graph.members_of(name) for name in graph.types}
    classes[""] = np.setdiff1d(np.arange(len(graph.entities)), graph.members)
    parts = [name for name in table.properties if shown[name].lower().endswith("name")][:_MOST_NAME_PARTS]
    for names in [*zip(table.properties), *itertools.combinations(parts, 2)]:
        rows = _rows(graph, names)
        for where, members in classes.items():
            least = max(_LEAST_VALUES, _LEAST_HELD * len(members) * bool(where))
            own = rows[is_among(rows[:, 0], members)] if len(rows) >= least else rows
            if len(own) >= least and (share := len(unique_rows(own[:, 1:])) / len(own)) >= _LEAST_DISTINCT:
                rule = f"{' with '.join(name_text(shown[name]) for name in names)} is otherwise unique{where}"
                for facts in _sharing(graph, names, own):
                    nodes = tuple(dict.fromkeys(fact[0] for fact in facts))
                    yield Finding("duplicate", round(share, 3), rule, facts, None, nodes)


def _rows(graph: IndexedGraph, names: Sequence[str]) -> Ints:
    """A node, and a value of each property. Of two properties, each node's first values are taken."""
    first, *rest = map(graph.values.of, names)
    for second in rest:
        _, these, those = np.intersect1d(first[:, 0], second[:, 0], return_indices=True)
        first = np.column_stack([first[these], second[those, 1]])
    return first


def _sharing(graph: IndexedGraph, names: Sequence[str], rows: Ints) -> Iterator[tuple[Triple, ...]]:
    table, nodes = graph.values, rows[:, 0]
    values = [[table.distinct[i] for i in ids] for ids in rows[:, 1:].tolist()]
    numbers = table.numbers[rows[:, 1]]
    is_serial = bool(np.ptp(numbers) <= _MOST_SPREAD * len(numbers))
    keys = (tuple(_key(value, is_serial) for value in own) for own in values)
    for group in _alike(nodes, [None if None in key else key for key in keys]):
        yield tuple(
            (graph.entities[nodes[i]], name, table.name(name, value))
            for i in group
            for name, value in zip(names, values[i], strict=True)
        )


def _by_names(graph: IndexedGraph) -> Iterator[Finding]:
    """A table's names. An IRI may differ from another in letter case by design."""
    names = graph.entities
    keys = [_folded(name) if isinstance(name, str) and not _OPAQUE.match(name) else None for name in names]
    for group in _alike(np.arange(len(names)), keys):
        yield Finding(
            "duplicate",
            _LEAST_DISTINCT,
            "the names differ only in case, accents or spacing",
            (),
            None,
            tuple(names[i] for i in group),
        )


def _alike(nodes: Ints, keys: Sequence[object]) -> Iterator[list[int]]:
    """The positions that have the same key, other than None, if they are of a few different nodes."""
    groups: dict[object, list[int]] = {}
    for i, key in enumerate(keys):
        groups.setdefault(key, []).append(i)
    groups.pop(None, None)
    return (own for own in groups.values() if own[1:] and 1 < len(set(nodes[own].tolist())) <= _MOST_SHARING)


def _key(value: Value, is_serial: bool) -> object:
    """Measurements and dates coincide by chance. Only a text, or a serial or long whole number, identifies a node."""
    if value.kind == TEXT:
        return None if re.match(r"-?\d+\.\d+$|\d{4}-\d\d-\d\d", value.datum) else _folded(value.datum)
    return value.datum if type(value.datum) is int and (is_serial or abs(value.datum) >= 10**6) else None


def _folded(text: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(plain.casefold().split())
