"""Which property tells a label's nodes apart, and the name that each node gets from it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from neo4j import Session

from ..._names import Node
from ..._origin import Key

MISSING, DUPLICATE = "missing_key", "duplicate_key"


@dataclass(frozen=True)
class Schema:
    labels: list[str]
    types: list[str]
    properties: list[str]
    unique: set[Key]
    indexed: set[Key]


def read_schema(session: Session) -> Schema:
    def single_properties(query: str) -> set[Key]:
        return {(labels[0], keys[0]) for labels, keys in session.run(query) if len(keys) == 1}

    columns = "YIELD type, entityType, labelsOrTypes, properties"
    result = "AND entityType = 'NODE' RETURN labelsOrTypes, properties"
    return Schema(
        labels=sorted(session.run("CALL db.labels()").value()),
        types=sorted(session.run("CALL db.relationshipTypes()").value()),
        properties=sorted(session.run("CALL db.propertyKeys()").value()),
        unique=single_properties(f"SHOW CONSTRAINTS {columns} WHERE type =~ '.*(UNIQUENESS|KEY)' {result}"),
        indexed=single_properties(
            f"SHOW INDEXES {columns}, state WHERE type = 'RANGE' AND state = 'ONLINE' {result}"
        ),
    )


def choose_keys(given: Sequence[tuple[str | None, str]], schema: Schema) -> tuple[Key, ...]:
    """Those given for a label, then those given for all, then the uniqueness constraints."""
    own = [(label, key) for label, key in given if label is not None]
    others = [label for label in [*schema.labels, ""] if label not in dict(own)]
    general = [(label, key) for every, key in given if every is None for label in others]
    general.sort(key=lambda key: (key not in schema.unique, key not in schema.indexed))
    constrained = sorted(key for key in schema.unique if key[0] in others)
    return tuple(dict.fromkeys([*own, *general, *constrained]))


# A node's labels, and its values of `key_properties`. The garbage collector soon loses interest in plain tuples.
NodeRow: TypeAlias = tuple[tuple[str, ...], tuple[Any, ...]]


class Identities(NamedTuple):
    nodes: list[Node]  # one without a usable key gets a name that holds for this reading alone
    key_of: dict[Node, Key]
    flaws: dict[Node, str]  # MISSING or DUPLICATE


def key_properties(keys: Iterable[Key]) -> list[str]:
    return sorted({key for _, key in keys})


def identify(rows: Sequence[NodeRow], keys: Sequence[Key]) -> Identities:
    """A key is usable if matching on its label and value finds that node alone."""
    columns, by_label = key_properties(keys), defaultdict[str, list[int]](list)
    for i, (labels, _) in enumerate(rows):
        for label in labels or ("",):
            by_label[label].append(i)
    nodes: list[Node | None] = [None] * len(rows)
    key_of: dict[Node, Key] = {}
    with_a_value: set[int] = set()
    for key in keys:
        label, column = key[0], columns.index(key[1])
        values = {i: rows[i][1][column] for i in by_label[label] if type(rows[i][1][column]) in (str, int)}
        holders = Counter(values.values())
        with_a_value.update(values)
        for i, value in values.items():
            # Two properties of one label can hold the same value, and then the earlier key has it.
            if nodes[i] is None and holders[value] == 1 and (node := (label, value)) not in key_of:
                nodes[i], key_of[node] = node, key
    flaws: dict[Node, str] = {}
    for i in [i for i, named in enumerate(nodes) if named is None]:
        nodes[i] = name = f"_:n{len(flaws)}"
        flaws[name] = DUPLICATE if i in with_a_value else MISSING
    return Identities([named for named in nodes if named], key_of, flaws)
