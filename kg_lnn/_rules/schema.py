"""A graph's schema as a model keeps it: shapes that like nodes have, and axioms that have no exception.

Neither plays a part in inference. `check` tests the shapes, and both are exported.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from kg_lnn._graph.names import name_text
from kg_lnn._graph.values import KINDS, NUMBER, TEXT
from .words import with_article

ShapeKind: TypeAlias = Literal["required", "class", "single", "datatype", "range", "pattern"]
AxiomKind: TypeAlias = Literal[
    "inverse", "symmetric", "transitive", "subproperty", "chain", "domain", "range"
]
LARGEST_BOUND = 1e30
# A text that is a number, or begins as a date does. Its first group is the whole part, or the year.
QUANTITY = r"^(-?[0-9]{1,15})([.][0-9]+|-[0-9]{2}-[0-9]{2}.*)?$"


@dataclass(frozen=True, slots=True)
class Shape:
    """What nearly all nodes of a scope have in common, in one property or in their links of one relation.

    The scope is the members of a class and its subclasses or, where nodes have no classes, those that have some
    relation or property. What the shape asks depends on its kind:

    - required: a value, or a link whose other end has the class `other` if there is one;
    - class: that the other end of each link has the class `other`;
    - single: at most one value;
    - datatype: values of that kind, where `tag` is how RDF spells the texts;
    - range: numbers from `low` to `high` or, for another `datatype`, that those which are a `QUANTITY` are so;
    - pattern: that the regular expression is found in each value's text.
    """

    kind: ShapeKind
    scope: str
    predicate: str
    scope_kind: Literal["class", "relation", "property"] = "class"
    end: Literal["value", "tail", "head"] = "value"  # what the predicate leads to from a node
    other: str = ""
    datatype: str = ""
    tag: str = ""
    low: float = 0.0
    high: float = 0.0
    pattern: str = ""

    def __post_init__(self) -> None:
        if self.datatype not in (KINDS if self.kind in ("datatype", "range") else ("",)):
            raise ValueError(f"a shape of the kind {self.kind!r} has the wrong datatype")
        if self.kind != "required" and (self.end == "value") == (self.kind == "class"):
            raise ValueError(f"a shape of the kind {self.kind!r} has the wrong end")
        if not -LARGEST_BOUND < self.low <= self.high < LARGEST_BOUND:
            raise ValueError("a shape's bounds are no range")
        try:
            re.compile(self.pattern)
        except re.error as error:
            raise ValueError(f"a shape's pattern is no regular expression ({error})") from error

    @property
    def whole_bounds(self) -> tuple[int, int]:
        return math.ceil(self.low), math.floor(self.high)

    @property
    def predicates(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.scope, self.predicate, self.other)))


@dataclass(frozen=True, slots=True)
class Axiom:
    """A statement of OWL about a relation. A domain or range has `others` that are classes, of which one must hold.

    Otherwise they are relations that imply it: one, or a chain. `backwards` tells which of them are turned round.
    """

    kind: AxiomKind
    relation: str
    support: int
    others: tuple[str, ...] = ()
    backwards: tuple[bool, ...] = ()


def is_shape(text: str) -> bool:
    return text.lstrip().lower().startswith("shape ") and "<-" not in text


def shape_text(shape: Shape, shown: Mapping[str, str]) -> str:
    """It leaves out bounds and patterns, so that a review still names the shape after learning again."""
    scope, name, other = (
        name_text(shown.get(one, one)) for one in (shape.scope, shape.predicate, shape.other)
    )
    ends = {"value": "X", "tail": "X,A", "head": "A,X"}[shape.end]
    among = f"{scope}({'X,_' if shape.scope_kind == 'relation' else 'X'})"
    return f"shape {among}: {shape.kind} {name}({ends})" + f", {other}(A)" * bool(shape.other)


def shape_words(shape: Shape, shown: Mapping[str, str]) -> str:
    scope, name, other = (shown.get(one, one) for one in (shape.scope, shape.predicate, shape.other))
    node = scope if shape.scope_kind == "class" else f"node with {scope}"
    way, linked = "to" if shape.end == "tail" else "from", with_article(other) if other else "some node"
    if shape.kind == "required":
        return f"Every {node} has " + (
            f"a value for {name}." if shape.end == "value" else f"{with_article(name)} link {way} {linked}."
        )
    if shape.kind == "class":
        return f"The {name} links of {with_article(node)} {'lead' if way == 'to' else 'come'} {way} {linked}."
    span = f"between {bound_text(shape.low)} and {bound_text(shape.high)}"
    says = {
        "single": "has one value",
        "datatype": f"is {with_article(shape.datatype)}",
        "range": f"lies {span}" if shape.datatype in (NUMBER, TEXT) else f"has a year {span}",
        "pattern": _pattern_words(shape.pattern),
    }
    return f"For {with_article(node)}, {name} {says[shape.kind]}."


def _pattern_words(pattern: str) -> str:
    if pattern == QUANTITY:
        return "is a number or a date"
    if choices := re.fullmatch(r"\^\(([^\\]*)\)\$", pattern):
        return "is " + " or ".join(f'"{one}"' for one in choices[1].split("|"))
    return f"matches {pattern}" if pattern[1:] else f'has "{pattern}" in it'


def bound_text(bound: float) -> str:
    return repr(bound).removesuffix(".0").replace("e+", "e")
