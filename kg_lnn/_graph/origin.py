"""How a graph was read from its store, which a model keeps so that exported queries see the same graph."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import convert

# A label and the property that tells its nodes apart. The label "" stands for nodes without any.
Key: TypeAlias = tuple[str, str]

DEFAULT_GRAPH = "default"
DEFAULT_TIMEOUT = 120.0  # seconds, for each answer of an endpoint
DEFAULT_WAIT = 600.0  # seconds, for another run of the same job


class Needs(NamedTuple):
    """What to read beside all nodes, with their types and names. It is no part of an `Origin`."""

    names: frozenset[str]  # of relations and properties
    # A relation that shares a pair with one of these may mirror it, and is read too.
    mirrored: tuple[str, ...]


@dataclass(frozen=True)
class Origin:
    kind: Literal["", "neo4j", "rdf"] = ""

    keys: tuple[Key, ...] = ()  # a node goes by the first that it has
    types: tuple[str, ...] = ()  # the relationship types read, if not all
    labels: tuple[str, ...] = ()  # the nodes read, if not all
    ignored_labels: tuple[str, ...] = ()
    truth_property: str = ""

    graphs: tuple[str, ...] = ()  # the RDF graphs read, if not all: IRIs or DEFAULT_GRAPH
    has_named_graphs: bool = False
    no_values: bool = False
    display: tuple[str, ...] = ()  # the properties that the user chose for names
    include: tuple[str, ...] = ()  # the properties that were read although they are named like credentials

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "Origin":
        for name in entry.keys() - vars(cls()).keys():
            raise ValueError(f"unknown part {name!r} of the origin")
        return convert(entry, cls)
