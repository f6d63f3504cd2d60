"""How a graph was read from its store, which a model keeps so that exported queries see the same graph."""

from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias

# A label and the property that tells its nodes apart. The label "" stands for nodes without any.
Key: TypeAlias = tuple[str, str]

DEFAULT_GRAPH = "default"
DEFAULT_TIMEOUT = 120.0  # seconds, for each answer of an endpoint
DEFAULT_WAIT = 600.0  # seconds, for another run of the same job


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
        defaults = {field.name: field.default for field in fields(cls)}
        values: dict[str, Any] = {}
        for name, value in entry.items():
            if name not in defaults:
                raise ValueError(f"unknown part {name!r} of the origin")
            if name == "keys":
                value = tuple((label, key) for label, key in map(_names, value))
            elif defaults[name] == ():
                value = _names(value)
            elif type(value) is not type(defaults[name]):
                raise TypeError(f"the origin's {name} is {value!r}")
            values[name] = value
        if values.get("kind", "") not in ("", "neo4j", "rdf"):
            raise ValueError(f"unknown kind of origin {values['kind']!r}")
        return cls(**values)


def _names(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(name, str) for name in value):
        raise TypeError(f"expected a list of names in the origin, found {value!r:.80}")
    return tuple(value)
