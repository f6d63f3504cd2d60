"""Streams a database's nodes and relationships into a builder."""

import logging
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
from neo4j import ManagedTransaction

from kg_lnn._base.arrays import Floats
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.progress import track
from kg_lnn._base.wording import option
from kg_lnn._export.cypher import text as cypher
from kg_lnn._graph.builder import GraphBuilder, numbering
from kg_lnn._graph.credentials import is_withheld
from kg_lnn._graph.marks import JOB_LABEL, TYPE_PREFIX
from kg_lnn._graph.names import Directory, Node, Vocabulary
from kg_lnn._graph.origin import Needs, Origin
from kg_lnn.connectors._stores import StoreOptions
from .keys import DUPLICATE, MISSING, Identities, NodeRow, Schema, choose_keys, identify, key_properties
from .properties import add_properties, is_stated, property_columns
from .slots import marked_slots

_log = logging.getLogger("kg_lnn")
# Where neosemantics keeps its own settings.
_HOUSEKEEPING = ("_GraphConfig", "_MapDef", "_MapNs", "_NsPrefDef")


@dataclass
class Snapshot:
    """Nodes are numbered here, since an element id means nothing once its transaction has ended."""

    numbers: dict[str, int] = field(default_factory=numbering)
    nodes: dict[int, NodeRow] = field(default_factory=dict)
    types: dict[str, int] = field(default_factory=numbering)
    heads: "array[int]" = field(default_factory=lambda: array("i"))
    edge_types: "array[int]" = field(default_factory=lambda: array("i"))
    tails: "array[int]" = field(default_factory=lambda: array("i"))
    truths: list[Any] = field(default_factory=list)
    properties: dict[int, NodeRow] = field(default_factory=dict)  # their names and values


def choose_origin(options: StoreOptions, schema: Schema) -> Origin:
    """The server answers a mistyped name with no rows, so names are checked here."""
    for kind, given, known in (
        ("relationship type", options.types, schema.types),
        ("label", [*options.labels, *(label for label, _ in options.keys if label)], schema.labels),
    ):
        for name in given:
            if name not in known:
                raise KgLnnError(Directory(kind, known, Vocabulary()).unknown(name))
    if options.truth_property and options.truth_property not in schema.properties:
        raise KgLnnError(f"no relationship has the property {options.truth_property!r}")
    if "CONSTRAINTS" in schema.hidden and not (options.keys or options.learned_keys):
        raise KgLnnError(
            f"this user may not SHOW CONSTRAINTS, which name the nodes' keys; give {option('keys')}"
        )
    return Origin(
        kind="neo4j",
        keys=choose_keys(options.keys or options.learned_keys, schema, options.hides),
        types=options.types,
        labels=options.labels,
        ignored_labels=tuple(name for name in _HOUSEKEEPING if name in schema.labels),
        truth_property=options.truth_property or "",
        include=options.include,
    )


def needed_types(transaction: ManagedTransaction, types: Sequence[str], needs: Needs) -> tuple[str, ...]:
    """The user's own relationships of an inferred type are needed too, since they take a fact's place."""
    needed = {name for name in types if name in needs.names or name.startswith(TYPE_PREFIX)}
    targets, others = (cypher.any_of(own) for own in (needed.intersection(needs.mirrored), {*types} - needed))
    if targets and others:
        query = f"MATCH (a)-[{targets}]->(b) MATCH (a)-[r{others}]-(b) RETURN DISTINCT type(r)"
        needed.update(transaction.run(query).value())
    return tuple(sorted(needed)) or (TYPE_PREFIX,)  # No type at all would mean any.


def take_snapshot(
    transaction: ManagedTransaction,
    origin: Origin,
    schema: Schema,
    wanted: Sequence[str] | None,
) -> Snapshot:
    """`wanted` are the properties to fetch, if not all."""
    found = Snapshot()
    number_of, type_of = found.numbers.__getitem__, found.types.__getitem__
    with track("Reading Neo4j", None) as advance:
        rows = transaction.run(graph_query(origin, wanted, schema.properties))
        for element, labels, values, names, things, edge_types, tails, *truths in rows:
            head = number_of(element)
            found.properties[head] = tuple(names), tuple(things)
            found.nodes[head] = tuple(labels), tuple(values)
            found.heads.fromlist([head] * len(tails))
            found.edge_types.fromlist(list(map(type_of, edge_types)))
            found.tails.fromlist(list(map(number_of, tails)))
            found.truths.extend(truths[0] if truths else ())
            advance(len(tails))
    return found


def graph_query(origin: Origin, wanted: Sequence[str] | None = None, properties: Sequence[str] = ()) -> str:
    """One row for each node: the driver spends far longer on a row than on an item of a list.

    `properties` are all that the database has.
    """
    has_slots = bool(marked_slots(properties))
    values = ", ".join(f"n.{cypher.name(key)}" for key in key_properties(origin.keys))
    columns = {"types": "type(r)", "tails": "elementId(m)"}
    if origin.truth_property:
        columns["truths"] = cypher.truth("r", origin)
    names, things = property_columns(
        wanted, [name for name in properties if is_withheld(name, origin.include)], has_slots
    )
    labels = f"[label IN labels(n) WHERE {is_stated('label')}]" if has_slots else "labels(n)"
    return f"""MATCH (n){cypher.where([*cypher.node_conditions("n", origin), f"NOT '{JOB_LABEL}' IN labels(n)"])}
        CALL (n) {{
          MATCH (n)-[r{cypher.any_of(origin.types)}]->(m){cypher.where(cypher.edge_conditions("r", "m", origin))}
          RETURN {", ".join(f"collect({value}) AS {column}" for column, value in columns.items())}
        }}
        WITH *, {names} AS names
        RETURN elementId(n), {labels}, [{values}], names, {things}, {", ".join(columns)}"""


def fill(
    builder: GraphBuilder, snapshot: Snapshot, origin: Origin, hides: Callable[[str], bool]
) -> tuple[Identities, dict[int, Node]]:
    """Also returns the node behind each of the snapshot's numbers."""
    builder.origin = origin
    identities = identify(list(snapshot.nodes.values()), origin.keys, hides)
    nodes = dict(zip(snapshot.nodes, identities.nodes, strict=True))
    ids = np.full(len(snapshot.numbers), -1)
    ids[list(nodes)] = [builder.add_entity(node) for node in identities.nodes]
    for node, (labels, _) in zip(identities.nodes, snapshot.nodes.values(), strict=True):
        for label in labels:
            builder.add_type(node, label)
    add_properties(builder, ((nodes[number], *row) for number, row in snapshot.properties.items()))
    rows = np.column_stack([snapshot.edge_types, ids[snapshot.heads], ids[snapshot.tails]])
    whole = rows[:, 2] >= 0  # Reads have no snapshot isolation.
    builder.add_facts(list(snapshot.types), rows[whole], _checked_truths(snapshot, origin)[whole])
    builder.left_out["changed"] += int((~whole).sum())
    if identities.concealed:
        _log.warning(
            "nodes go by a digest, since their key is excluded or a credential: %d (%s); %s names them by another",
            len(identities.concealed),
            _listed(sorted({".".join(identities.key_of[node]) for node in identities.concealed})),
            option("keys"),
        )
    if identities.flaws:
        shown = [not hides(key) for key in key_properties(origin.keys)]
        linked = sorted({*snapshot.heads, *snapshot.tails}.intersection(nodes))
        for flaw in (MISSING, DUPLICATE):
            _report(
                flaw, [snapshot.nodes[n] for n in linked if identities.flaws.get(nodes[n]) == flaw], shown
            )
    return identities, nodes


def _checked_truths(snapshot: Snapshot, origin: Origin) -> Floats:
    for kind, truth in zip(snapshot.edge_types, snapshot.truths, strict=False):
        if not isinstance(truth, int | float) or not 0 <= truth <= 1:
            raise KgLnnError(
                f"a {list(snapshot.types)[kind]!r} relationship has {origin.truth_property} = {truth!r:.60}, "
                "and a truth must be between 0 and 1"
            )
    return np.array(snapshot.truths, float) if snapshot.truths else np.ones(len(snapshot.heads))


def _report(flaw: str, rows: list[NodeRow], shown: list[bool]) -> None:
    """`shown` tells for each key property whether its value may be an example."""
    if not rows:
        return
    kinds = _listed(sorted({":".join(sorted(labels)) or "no label" for labels, _ in rows}))
    if flaw == MISSING:
        _log.warning(
            "nodes without a key: %d (%s); give %s, or add a uniqueness constraint",
            len(rows),
            kinds,
            option("keys"),
        )
    else:
        examples = (f", such as {one!r}" for one in compress(rows[0][1], shown) if type(one) in (str, int))
        _log.warning("nodes with a duplicate key: %d (%s)%s", len(rows), kinds, next(examples, ""))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, list(names)[:5]))
