"""The rule tree: the one form that is parsed, printed, stored, grounded and exported.

In a rule for a relation, X is the head of the fact and Y its tail. In one for a property, Y is the value, and one for
a class has no Y. A target's outputs are `Pred`s over the `Grade`s of bodies. A theory has a few `Clause`s for its
bodies, a wide sum many paths and conditions, and a template its `Branch`es. A path is an unweighted `And`, which
`steps_of` recognises. A `Constraint` says which facts cannot hold together.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from kg_lnn._graph.names import TYPE_RELATION, Node, Triple
from kg_lnn._graph.values import Value, ValueName

HEAD, TAIL, ANYTHING = "X", "Y", "_"
_MOST_STEPS = 20

_Operand = TypeVar("_Operand", covariant=True)


@dataclass(frozen=True, slots=True)
class RelationHead:
    """Rules with this head infer edges."""

    name: str

    def fact(self, head: Node, tail: Node) -> Triple:
        return head, self.name, tail


@dataclass(frozen=True, slots=True)
class ClassHead:
    """Rules with this head infer that a node has a class. In an array of pairs, such a fact is (node, node)."""

    name: str

    def fact(self, head: Node, tail: Node) -> Triple:
        return head, TYPE_RELATION, self.name


@dataclass(frozen=True, slots=True)
class ValueHead:
    """Rules with this head infer the value of a property, for a node that has none."""

    name: str

    def fact(self, head: Node, tail: Node) -> Triple:
        return head, self.name, tail


Head: TypeAlias = RelationHead | ClassHead | ValueHead
HeadKind: TypeAlias = type[RelationHead] | type[ClassHead] | type[ValueHead]
KIND_NAMES: dict[HeadKind, str] = {RelationHead: "relation", ClassHead: "class", ValueHead: "property"}
EQUALS, EQUALS_IN_ANY_CASE, STARTS_WITH = "=", "= ignoring case", "starts with"
ORDERS = ("<", "<=", ">", ">=")
LIKE = "~"
OPERATORS = (EQUALS, EQUALS_IN_ANY_CASE, STARTS_WITH, *ORDERS, LIKE)
# What a gate may weigh: for a property, for two whole nodes, and for a path. docs/duplicates.md defines each.
_OVERLAPS = tuple(kind + how for kind in ("words", "trigrams", "codes") for how in ("", " within"))
VALUE_MEASURES = (*_OVERLAPS, "spelling", "near", "absent", "alias", "key", "lead", "lead at one end")
NODE_MEASURES = (*_OVERLAPS, "links", "rarity", "alias", "lead", "lead at one end")
PATH_MEASURES = ("holds", "count")


class Step(NamedTuple):
    relation: str
    backwards: bool


@dataclass(frozen=True, slots=True)
class Atom:
    """A relation between two variables, or a type of one."""

    predicate: str
    variables: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Same:
    """X = Y."""


@dataclass(frozen=True, slots=True)
class Is:
    """The variable stands for one node or value, a constant. `text` is how the rule spells it."""

    variable: str
    node: Node
    text: str = field(compare=False)


@dataclass(frozen=True, slots=True)
class Compare:
    """A test on values. It holds if some values of its nodes pass it, so never where one is absent.

    It has one of four shapes: `p(A) op constant`, `p(A) op q(B)`, `p(A) − q(B) op constant`, and `p(A) = Y`, which
    gives Y the value that a clause for a property infers. Only values of one kind compare, booleans have no order,
    only numbers have a difference, and only texts a case or a start.

    `p(X) ~ q(Y)` is graded instead, by its `Gate`. With no properties it is `X ~ Y`, of two whole nodes.
    """

    properties: tuple[str, ...]
    variables: tuple[str, ...]
    operator: str
    constant: Value | None = None

    @property
    def gives_value(self) -> bool:
        return len(self.variables) > len(self.properties) > 0


@dataclass(frozen=True, slots=True)
class Match:
    """True if there are at least `least` ways to give its variables nodes so that all its parts hold.

    Variables other than X and Y are its own. A named one stands for a node that no other named variable of the match
    does, so a path visits no node twice. One that begins with `_` may stand for any node.
    """

    parts: tuple[Atom | Compare | Is | Same, ...]
    least: int = 1


@dataclass(frozen=True, slots=True)
class Edges:
    """Holds once for each edge that leaves the node and once for each that enters it."""

    variable: str


@dataclass(frozen=True, slots=True)
class Constants:
    """Stands for all rules such as `r(X,"c") <- s(X,"d")`, with a constant in the place of this variable.

    They are too many to store, and take one product of matrices to count, so they are counted on the graph at hand.
    """

    variable: str


# Of the rules that hold for a pair: the three highest confidences, and a quarter of the sum of all their squares.
FIGURES = tuple(f"{rank}{kind}" for kind in ("", " pca") for rank in ("first", "second", "third", "all"))


@dataclass(frozen=True, slots=True)
class Grade:
    """The truth of a body that holds n ≥ 1 times: 1 if `offset` is None, else (n − 1) / (n + offset).

    The grade of a `Clause` or a `Branch` is its truth. Only a ranking has `damped` grades, and only of paths. Their n
    is 1 plus the damped count of walks. A grade of `Constants` is a ranking's too. Its n is 1 plus 1,000 times its
    `figure`, which is one of `FIGURES`.
    """

    body: Body
    offset: int | None = None
    damped: bool = False
    figure: str = ""


@dataclass(frozen=True, slots=True)
class Not(Generic[_Operand]):
    """1 − x."""

    operand: _Operand


@dataclass(frozen=True, slots=True)
class Pred:
    """1 − relu1(β − Σ wᵢ xᵢ) with every wᵢ ≥ 0. A *score* is that value before the clamp."""

    beta: float
    weights: tuple[float, ...]
    operands: tuple[Grade | Not[Grade], ...]

    @classmethod
    def from_signed(cls, intercept: float, weights: dict[Grade, float]) -> Pred:
        """The PRED that scores `intercept + Σ w·x`: −w·x is w·(1 − x) − w."""
        bias = intercept + sum(weight for weight in weights.values() if weight < 0)
        operands = tuple(grade if weight > 0 else Not(grade) for grade, weight in weights.items())
        return cls(round(1 - bias, 9), tuple(map(abs, weights.values())), operands)

    def signed(self) -> Iterator[tuple[Grade, float]]:
        for weight, operand in zip(self.weights, self.operands, strict=True):
            yield (operand.operand, -weight) if isinstance(operand, Not) else (operand, weight)

    @property
    def intercept(self) -> float:
        """The score of a pair for which no body holds."""
        return 1 - self.beta - sum(weight for _, weight in self.signed() if weight < 0)


@dataclass(frozen=True, slots=True)
class Slot:
    """A PRED that chooses among predicates: relu1(1 − β + Σ wᵢ xᵢ). Slots of one name share their weights."""

    name: str
    variables: tuple[str, ...]
    beta: float
    weights: tuple[float, ...]
    operands: tuple[Atom | Not[Atom], ...]  # over `variables`, which an inverse has the other way round


@dataclass(frozen=True, slots=True)
class And:
    """relu1(β − Σ wᵢ (1 − xᵢ)) on the tuples that all operands generate. One without a name is not learned."""

    name: str
    beta: float
    weights: tuple[float, ...]
    operands: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class Or:
    """relu1(1 − β + Σ wᵢ xᵢ) on the tuples that any operand generates."""

    name: str
    beta: float
    weights: tuple[float, ...]
    operands: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class Exists:
    """Drops variables by taking the maximum over their values."""

    variables: tuple[str, ...]
    operand: Formula


@dataclass(frozen=True, slots=True)
class Use:
    """An intermediate predicate, which a `Definition` gives."""

    name: str
    variables: tuple[str, ...]


# A formula has truth 0 on a tuple that it does not generate. A negation, or a slot with a negated choice,
# generates whatever tuples the rest of the rule binds.
Formula: TypeAlias = (
    Atom | Compare | Same | Is | Match | Edges | Constants | Slot | Use | And | Or | Exists | Not["Formula"]
)
ClauseLiteral: TypeAlias = Match | Not[Match]
# What a clause asks of a pair. It holds for no pair (node, node) unless it has no Y, or a literal is X = Y.
Literals: TypeAlias = tuple[ClauseLiteral, ...]


@dataclass(frozen=True, slots=True)
class Gate:
    """The truth of a graded literal: a PRED over named measures, relu1(1 − β + Σ wᵢ xᵢ)."""

    beta: float
    weights: tuple[float, ...]
    measures: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Clause:
    """A constrained AND of literals, relu1(β − Σ wᵢ (1 − xᵢ)). Literals of 0 and 1 make it 0 or 1.

    A clause with `~` has `gates`, one for each literal that is graded and None for the others.
    """

    beta: float
    weights: tuple[float, ...]
    literals: Literals
    gates: tuple[Gate | None, ...] = ()


@dataclass(frozen=True, slots=True)
class Definition:
    head: Atom
    body: Formula  # without `Exists`: a variable that the head lacks is dropped where it is last needed
    universes: tuple[Atom, ...] = ()  # types that variables range over
    value: Value | str | None = None  # as parsed, the constant or variable of a head such as `gender(X) = Y`


@dataclass(frozen=True, slots=True)
class Branch:
    """An operand of a template's outermost OR. If there is no such OR it `is_whole`, and its truth is not clamped: it
    is the formula's score less its `floor`.
    """

    number: int
    formula: Formula  # without `Use`, and with an `Exists` wherever variables are dropped
    is_whole: bool
    definitions: tuple[Definition, ...] = field(
        compare=False
    )  # intermediate predicates first, and the target last

    @property
    def head(self) -> Atom:
        return self.definitions[-1].head


# What an output weighs: a clause, a branch, a path, a condition on one end, or the rules with a constant.
Body: TypeAlias = Clause | Branch | And | Same | Atom | Edges | Constants

ONE_TAIL, ONE_HEAD, IRREFLEXIVE, ASYMMETRIC = "one tail", "one head", "irreflexive", "asymmetric"
EXCLUSIVE, DISJOINT, DOMAIN, RANGE, UNDIRECTED = "exclusive", "disjoint", "domain", "range", "undirected"
LIMITS = (ONE_TAIL, ONE_HEAD)
CONSTRAINT_KINDS = (
    UNDIRECTED,
    ONE_TAIL,
    ONE_HEAD,
    IRREFLEXIVE,
    ASYMMETRIC,
    EXCLUSIVE,
    DISJOINT,
    DOMAIN,
    RANGE,
)


@dataclass(frozen=True, slots=True)
class Constraint:
    """A rule whose head is `false`, or the statement that a relation has no direction.

    An exclusive one has relations of which a pair has at most one, and a disjoint one classes of which a node has at
    most one. A domain or range has a relation, and then classes of which that end has at least one. A *limit* lets a
    node have `most` tails, or heads, of a relation. If a class follows the relation, only those of that class count.
    Any other has one relation. Relations and classes of equal standing are sorted.
    """

    kind: str
    predicates: tuple[str, ...]
    most: int = 1

    @property
    def is_counting(self) -> bool:
        """Whether it is a limit that says more than "one"."""
        return self.kind in LIMITS and (self.most > 1 or len(self.predicates) > 1)

    @property
    def heads(self) -> tuple[Head, ...]:
        """Those whose facts it restricts."""
        if self.kind == DISJOINT:
            return tuple(map(ClassHead, self.predicates))
        return tuple(map(RelationHead, self.predicates[: None if self.kind == EXCLUSIVE else 1]))


def truth(offset: int | None, count: float) -> float:
    """The value of a `Grade` whose body holds `count` times."""
    if count < 1:
        return 0.0
    return 1.0 if offset is None else (count - 1) / (count + offset)


def is_path(body: Body) -> bool:
    return isinstance(body, And | Same)


def generates(body: Body) -> bool:
    """Whether the body proposes pairs. Any other only moves the scores of those."""
    return isinstance(body, Clause | Branch | And | Same)


def condition_variable(body: Body) -> str:
    if isinstance(body, Edges):
        return body.variable
    return HEAD if isinstance(body, Atom) and HEAD in body.variables else TAIL


def conjunction(operands: Sequence[Formula]) -> And:
    """The classical AND, whose weights are not learned."""
    return And("", 1.0, (1.0,) * len(operands), tuple(operands))


def chain_of(steps: Sequence[Step]) -> And | Same:
    """The path that takes these steps from X to Y, with its other variables named A, B and so on."""
    names = [HEAD, *"ABCDEFGHIJKLMNOPQRSTUVW"[: len(steps) - 1], TAIL]
    atoms = [
        Atom(relation, (names[i + 1], names[i]) if backwards else (names[i], names[i + 1]))
        for i, (relation, backwards) in enumerate(steps)
    ]
    return conjunction(atoms) if atoms else Same()


def steps_of(body: Formula | Body, ends: Sequence[str] = (HEAD, TAIL)) -> list[Step]:
    """The steps that the body's atoms, in any order, take from one end to the other. X = Y has none.

    Raises:
        ValueError: The body is no such path.
    """
    if isinstance(body, Same):
        return []
    steps, here, left = list[Step](), ends[0], list(body.operands if isinstance(body, And) else [body])
    while left and here not in (ends[-1], ANYTHING) and len(steps) < _MOST_STEPS:
        touching = [atom for atom in left if isinstance(atom, Atom) and here in atom.variables]
        if len(touching) != 1 or not len(touching[0].variables) == len(set(touching[0].variables)) == 2:
            break
        left.remove(atom := touching[0])
        steps.append(Step(atom.predicate, atom.variables[1] == here))
        here = atom.variables[atom.variables[1] != here]
    if left or not steps or here != ends[-1]:
        raise ValueError("a rule's body is no path")
    return steps


def head_of(fact: Triple) -> Head:
    if isinstance(fact[2], ValueName):
        return ValueHead(fact[1])
    return ClassHead(str(fact[2])) if fact[1] == TYPE_RELATION else RelationHead(fact[1])
