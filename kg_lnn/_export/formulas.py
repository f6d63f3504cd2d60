"""What the Cypher and SPARQL compilers share for AND, OR and slots."""

import itertools
from collections.abc import Iterator, Set
from dataclasses import dataclass

from kg_lnn._rules.formulas import choices, free_variables, join_order
from kg_lnn._rules.tree import And, Atom, Formula, Slot


@dataclass(frozen=True)
class Leaf:
    """Its score is `base` plus the weight of each atom that holds, times the atom's truth."""

    base: float
    weights: dict[tuple[str, ...], dict[str, float]]  # by the atom's variables, and then by its predicate
    is_negated: bool  # then it has a score even where no atom holds


def as_leaf(node: Atom | Slot) -> Leaf:
    base, listed = (1 - node.beta, node.weights) if isinstance(node, Slot) else (0.0, (1.0,))
    weights: dict[tuple[str, ...], dict[str, float]] = {}
    for weight, (atom, negated) in zip(listed, choices(node), strict=True):
        row = weights.setdefault(atom.variables, {})
        row[atom.predicate] = row.get(atom.predicate, 0.0) + (-weight if negated else weight)
        base += weight * negated
    return Leaf(base, weights, any(negated for _, negated in choices(node)))


def join_steps(
    formula: And, bound: Set[str], dropped: Set[str]
) -> Iterator[tuple[float, Formula, list[str], bool]]:
    """Each operand in turn with its weight, the unbound variables in play after it, and whether any left play."""
    order = join_order(formula, bound, dropped)
    in_play: list[str] = []
    for position, i in enumerate(order):
        met = [v for v in dict.fromkeys([*in_play, *free_variables(formula.operands[i])]) if v not in bound]
        needed = {v for later in order[position + 1 :] for v in free_variables(formula.operands[later])}
        in_play = [v for v in met if v in needed or v not in dropped]
        yield formula.weights[i], formula.operands[i], in_play, in_play != met


class Names:
    """A query's own names for a template's variables, and fresh ones for values."""

    def __init__(self, given: dict[str, str], sigil: str = "") -> None:
        self._names, self._sigil, self._numbers = dict(given), sigil, itertools.count(1)

    def __call__(self, variable: str) -> str:
        if variable not in self._names:
            self._names[variable] = self.fresh("node")
        return self._names[variable]

    def fresh(self, stem: str) -> str:
        return f"{self._sigil}{stem}{next(self._numbers)}"
