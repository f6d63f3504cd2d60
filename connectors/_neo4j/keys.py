"""Which property tells a label's nodes apart, and the name that each node gets from it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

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


class NodeRow(NamedTuple):
    labels: list[str]
    values: list[Any]  # of `key_properties`


class Identities(NamedTuple):
    nodes: list[Node]  # one without a usable key gets a name that holds for this reading alone
    key_of: dict[Node, Key]
    flaws: dict[Node, str]  # MISSING or DUPLICATE


def key_properties(keys: Iterable[Key]) -> list[str]:
    return sorted({key for _, key in keys})


def identify(rows: Iterable[NodeRow], keys: Sequence[Key]) -> Identities:
    """A key is usable if matching on its label and value finds that node alone."""
    column = {name: i for i, name in enumerate(key_properties(keys))}
    applying: dict[tuple[str, ...], list[tuple[Key, int]]] = {}
    offers: list[list[tuple[Key, Node]]] = []
    for labels, values in rows:
        if (kind := tuple(labels)) not in applying:
            applying[kind] = [(key, column[key[1]]) for key in keys if key[0] in (kind or ("",))]
        offers.append(
            [(key, (key[0], values[i])) for key, i in applying[kind] if type(values[i]) in (str, int)]
        )
    holders = Counter(offer for offered in offers for offer in offered)
    chosen = [next((offer for offer in offered if holders[offer] == 1), None) for offered in offers]
    # Two properties of one label can hold the same value.
    bearers = Counter(offer[1] for offer in chosen if offer)
    found = Identities([], {}, {})
    for offered, offer in zip(offers, chosen, strict=True):
        if offer and bearers[offer[1]] == 1:
            key, node = offer
            found.key_of[node] = key
        else:
            node = f"_:n{len(found.flaws)}"
            found.flaws[node] = DUPLICATE if offered else MISSING
        found.nodes.append(node)
    return found
