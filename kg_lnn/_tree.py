"""The rule tree. The model file, printing and inference all read it, and it needs neither torch nor numpy.

A path rule is a `Pred` over graded bodies, in which X is the head of the fact and Y its tail. A template
is a list of `Definition`s, each with a `Formula` for its body.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

HEAD, TAIL, ANYTHING = "X", "Y", "_"

_Operand = TypeVar("_Operand", covariant=True)


@dataclass(frozen=True, slots=True)
class Atom:
    """A relation between two variables, or a type of one."""

    predicate: str
    variables: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Same:
    """X = Y."""


@dataclass(frozen=True, slots=True)
class Edges:
    """Holds once for each edge that leaves the node and once for each that enters it."""

    variable: str


@dataclass(frozen=True, slots=True)
class Chain:
    """The classical AND of atoms that lead from X to Y. It holds once for each walk."""

    atoms: tuple[Atom, ...]


Body: TypeAlias = Atom | Same | Edges | Chain


@dataclass(frozen=True, slots=True)
class Grade:
    """The truth of a body that holds n ≥ 1 times: 1 if `offset` is None, else (n − 1) / (n + offset).

    Only a ranking has `damped` grades, and only of paths. Their n is 1 plus the damped count of walks.
    """

    body: Body
    offset: int | None
    damped: bool = False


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
Formula: TypeAlias = Atom | Slot | Use | And | Or | Exists | Not["Formula"]


@dataclass(frozen=True, slots=True)
class Definition:
    head: Atom
    body: Formula  # without `Exists`: a variable that the head lacks is dropped where it is last needed
    universes: tuple[Atom, ...] = ()  # types that variables range over


def truth(offset: int | None, count: float) -> float:
    """The value of a `Grade` whose body holds `count` times."""
    if count < 1:
        return 0.0
    return 1.0 if offset is None else (count - 1) / (count + offset)


def is_path(body: Body) -> bool:
    """Whether the body joins X to Y, as opposed to a condition on one of them."""
    return isinstance(body, Chain | Same)


def condition_variable(body: Body) -> str:
    if isinstance(body, Edges):
        return body.variable
    return HEAD if isinstance(body, Atom) and HEAD in body.variables else TAIL


def chain_of(steps: list[tuple[str, bool]]) -> Chain | Same:
    """The path of (relation, walked backwards) steps."""
    names = [HEAD, *"ABCDEFGHIJKLMNOPQRSTUVW"[: len(steps) - 1], TAIL]
    atoms = tuple(
        Atom(relation, (names[i + 1], names[i]) if backwards else (names[i], names[i + 1]))
        for i, (relation, backwards) in enumerate(steps)
    )
    return Chain(atoms) if atoms else Same()


def steps_of(body: Body) -> list[tuple[str, bool]]:
    """The inverse of `chain_of`."""
    steps, here = [], HEAD
    for atom in body.atoms if isinstance(body, Chain) else ():
        backwards = atom.variables[0] != here
        steps.append((atom.predicate, backwards))
        here = atom.variables[0 if backwards else 1]
    return steps


def predicates_of(body: Body) -> list[str]:
    atoms = body.atoms if isinstance(body, Chain) else [body] if isinstance(body, Atom) else []
    return [atom.predicate for atom in atoms]
