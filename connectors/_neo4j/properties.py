"""Reads the properties of nodes. The server sends only a stand-in for a long text or a list."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from neo4j.time import Date, DateTime

from kg_lnn._base.arrays import Ints
from kg_lnn._export.cypher import text as cypher
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._graph.marks import OWN_PROPERTIES, OWNER
from kg_lnn._graph.names import Node
from kg_lnn._graph.values import LISTS, LONG_TEXTS, LONGEST_TEXT, OTHERS, Value, value_of

_LONG_TEXT, _LIST = [0], list[int]()
_PLAIN = frozenset({str, int, float, bool})


def property_columns(
    wanted: Sequence[str] | None, withheld: Sequence[str], has_slots: bool
) -> tuple[str, str]:
    """Expressions for the names of n's properties, all or the `wanted`, and for their values given those `names`.

    The values of the `withheld` are null.
    """
    value = (
        f"CASE WHEN NOT k IN [{', '.join(map(cypher.string, withheld))}] THEN n[k] END"
        if withheld
        else "n[k]"
    )
    tests = [f"NOT k STARTS WITH '{OWN_PROPERTIES}'", *[is_stated("k")] * has_slots]
    keys = (
        "keys(n)"
        if wanted is None
        else f"[k IN [{', '.join(map(cypher.string, wanted))}] WHERE n[k] IS NOT NULL]"
    )
    values = f"""[v IN [k IN names | {value}] | CASE
          WHEN v IS :: STRING THEN CASE WHEN size(v) <= {LONGEST_TEXT} THEN v ELSE {_LONG_TEXT} END
          WHEN v IS :: INTEGER|FLOAT|BOOLEAN THEN v
          WHEN v IS :: {"|".join(cypher.TEMPORAL_TYPES)} THEN CASE WHEN 1 <= v.year <= 9999 THEN v END
          WHEN v IS :: POINT|DURATION|ZONED TIME|LOCAL TIME THEN null
          ELSE {_LIST} END]"""
    return f"[k IN {keys}{cypher.where(tests)}]", values


def is_stated(slot: str) -> str:
    """Leaves out the labels and properties of n that any job inferred."""
    return f"n['{OWNER}_' + {slot}] IS NULL"


def add_properties(builder: GraphBuilder, rows: Iterable[tuple[Node, Sequence[str], Sequence[Any]]]) -> None:
    """A property at a time, so that each distinct value is converted once."""
    by_names: dict[Sequence[str], list[tuple[Node, Sequence[Any]]]] = {}
    for node, names, things in rows:
        by_names.setdefault(names, []).append((node, things))
    for names, alike in by_names.items():
        nodes = [node for node, _ in alike]
        entities = np.array(list(map(builder.add_entity, nodes)))
        for name, column in zip(names, zip(*(things for _, things in alike), strict=True), strict=True):
            values, chosen = _distinct_values(column)
            if builder.display_names.may_name(name):
                for node, i in zip(nodes, chosen.tolist(), strict=True):
                    if value := values[i]:
                        builder.display_names.offer(node, name, value.text)
            if builder.reads_values and not builder.withholds(name):
                builder.add_values(name, entities, values, chosen)
                unread = np.flatnonzero(np.array([value is None for value in values])[chosen])
                for i in unread:
                    reason = (
                        LONG_TEXTS if column[i] == _LONG_TEXT else LISTS if column[i] == _LIST else OTHERS
                    )
                    builder.leave_out_values(name, reason, nodes=[nodes[i]])


def _distinct_values(column: Sequence[Any]) -> tuple[list[Value | None], Ints]:
    """The values, and each cell's place among them. True equals 1, so a cell's type is part of its key."""
    places, values, chosen = dict[object, int](), list[Value | None](), []
    for thing in column:
        kind = type(thing)
        key = kind, thing if kind in _PLAIN else thing.to_ordinal() if kind is Date else id(thing)
        if key not in places:
            places[key] = len(values)
            values.append(value_of(thing) or property_value(thing))
        chosen.append(places[key])
    return values, np.array(chosen)


def property_value(thing: object) -> Value | None:
    with suppress(OverflowError):
        return value_of(thing.to_native() if isinstance(thing, Date | DateTime) else thing)
    return None
