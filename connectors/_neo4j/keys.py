"""Which property tells a label's nodes apart, and the name that each node gets from it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias
from uuid import UUID

from neo4j.exceptions import Neo4jError

from kg_lnn._export.cypher import text as cypher
from kg_lnn._graph.marks import JOB_LABEL
from kg_lnn._graph.names import Node, digest_name
from kg_lnn._graph.origin import Key
from .connection import Connection, is_forbidden

MISSING, DUPLICATE = "missing_key", "duplicate_key"
_KEY_TYPES = (str, int, UUID)


@dataclass(frozen=True)
class Schema:
    labels: list[str]
    types: list[str]
    properties: list[str]
    unique: set[Key]
    indexed: set[Key]
    hidden: Sequence[str] = ()  # what the user may not SHOW


def read_schema(connection: Connection) -> Schema:
    """A user who may not see constraints or indexes gets none."""
    hidden = []

    def single_properties(kind: str, columns: str, test: str) -> set[Key]:
        query = f"""SHOW {kind} YIELD type, entityType, labelsOrTypes, properties{columns}
            WHERE {test} AND entityType = 'NODE' RETURN labelsOrTypes, properties"""
        try:
            return {(labels[0], keys[0]) for labels, keys in connection.rows(query) if len(keys) == 1}
        except Neo4jError as error:
            if not is_forbidden(error):
                raise
            hidden.append(kind)
            return set()

    return Schema(
        labels=sorted(set(connection.column("CALL db.labels()")) - {JOB_LABEL}),
        types=sorted(connection.column("CALL db.relationshipTypes()")),
        properties=sorted(connection.column("CALL db.propertyKeys()")),
        unique=single_properties("CONSTRAINTS", "", "type =~ '.*(UNIQUENESS|KEY)'"),
        indexed=single_properties("INDEXES", ", state", "type = 'RANGE' AND state = 'ONLINE'"),
        hidden=hidden,
    )


def is_indexed(connection: Connection, schema: Schema, key: Key) -> bool:
    """A query's plan tells, also a user who may not list the indexes."""
    if "INDEXES" not in schema.hidden or not key[0]:
        return key in schema.indexed
    query = f"EXPLAIN MATCH (n:{cypher.name(key[0])} {{{cypher.name(key[1])}: $key}}) RETURN n"
    with connection.session() as session:
        plans = [
            session.execute_read(lambda transaction: transaction.run(query, key="").consume().plan or {})
        ]
    while plans[-1].get("children"):
        plans.append(plans[-1]["children"][0])
    return "IndexSeek" in plans[-1].get("operatorType", "")


def choose_keys(
    given: Sequence[tuple[str | None, str]], schema: Schema, hides: Callable[[str], bool]
) -> tuple[Key, ...]:
    """Those given for a label, then those given for all, then the uniqueness constraints.

    A constraint on a property that is hidden counts only for a label that has no other key.
    """
    own = [(label, key) for label, key in given if label is not None]
    others = [label for label in [*schema.labels, ""] if label not in dict(own)]
    general = [(label, key) for every, key in given if every is None for label in others]
    general.sort(key=lambda key: (key not in schema.unique, key not in schema.indexed))
    constrained = sorted(key for key in schema.unique if key[0] in others)
    keyed = {label for label, key in [*general, *constrained] if not hides(key)}
    constrained = [(label, key) for label, key in constrained if not (hides(key) and label in keyed)]
    return tuple(dict.fromkeys([*own, *general, *constrained]))


# A node's labels, and its values of `key_properties`.
NodeRow: TypeAlias = tuple[tuple[str, ...], tuple[Any, ...]]


class Identities(NamedTuple):
    nodes: list[Node]  # one without a usable key gets a name that holds for this reading alone
    key_of: dict[Node, Key]
    flaws: dict[Node, str]  # MISSING or DUPLICATE
    concealed: dict[Node, str | int]  # the key's value, for a node that goes by a digest
    uuids: dict[Node, UUID]  # a name has the text of one, which the server takes for another value

    def value_of(self, node: Node) -> str | int | UUID:
        return self.uuids.get(node) or (self.concealed[node] if isinstance(node, str) else node[1])


def key_properties(keys: Iterable[Key]) -> list[str]:
    return sorted({key for _, key in keys})


def identify(rows: Sequence[NodeRow], keys: Sequence[Key], hides: Callable[[str], bool]) -> Identities:
    """A key is usable if matching on its label and value finds that node alone."""
    columns, by_label = key_properties(keys), defaultdict[str, list[int]](list)
    for i, (labels, _) in enumerate(rows):
        for label in labels or ("",):
            by_label[label].append(i)
    nodes: list[Node | None] = [None] * len(rows)
    key_of: dict[Node, Key] = {}
    with_a_value, uuids = set[int](), dict[int, UUID]()
    for key in keys:
        label, column = key[0], columns.index(key[1])
        held = {i: rows[i][1][column] for i in by_label[label]}
        values = {
            i: one if type(one) is int else str(one) for i, one in held.items() if type(one) in _KEY_TYPES
        }
        holders = Counter(values.values())
        with_a_value.update(values)
        for i, value in values.items():
            # Two properties of one label can hold the same value, and then the earlier key has it.
            if nodes[i] is None and holders[value] == 1 and (node := (label, value)) not in key_of:
                nodes[i], key_of[node] = node, key
                if type(held[i]) is UUID:
                    uuids[i] = held[i]
    hidden, concealed = {label for label, key in keys if hides(key)}, dict[Node, str | int]()
    for i, named in enumerate(nodes if hidden else ()):
        if named and named[0] in hidden:
            nodes[i] = digest = digest_name(named)
            concealed[digest], key_of[digest] = named[1], key_of.pop(named)
    flaws: dict[Node, str] = {}
    for i in [i for i, named in enumerate(nodes) if named is None]:
        nodes[i] = name = f"_:n{len(flaws)}"
        flaws[name] = DUPLICATE if i in with_a_value else MISSING
    names = [named for named in nodes if named]
    return Identities(names, key_of, flaws, concealed, {names[i]: one for i, one in uuids.items()})


def names_of(
    connection: Connection, elements: list[str], keys: Sequence[Key], hides: Callable[[str], bool]
) -> dict[str, Node]:
    """By element id, the names of those of these nodes that have a key."""
    values = ", ".join(f"n.{cypher.name(key)}" for key in key_properties(keys))
    query = f"UNWIND $ids AS id MATCH (n) WHERE elementId(n) = id RETURN id, labels(n), [{values}]"
    rows = connection.rows(query, ids=sorted(set(elements))) if elements else []
    found = identify([(tuple(labels), tuple(own)) for _, labels, own in rows], keys, hides)
    return {row[0]: node for row, node in zip(rows, found.nodes, strict=True) if node not in found.flaws}
