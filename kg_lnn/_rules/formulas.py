"""What can be told from a formula's shape: its variables, their scopes, and an order of evaluation."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from kg_lnn._graph.values import BOOLEAN, NUMBER, TEXT
from .tree import (
    EQUALS,
    EQUALS_IN_ANY_CASE,
    LIKE,
    OPERATORS,
    ORDERS,
    STARTS_WITH,
    And,
    Atom,
    Body,
    Branch,
    Clause,
    Compare,
    Definition,
    Edges,
    Exists,
    Formula,
    Is,
    Match,
    Not,
    Or,
    Same,
    Slot,
    Use,
    conjunction,
)

MOST_DEPTH = 20
_MOST_NODES = 500
# A plain rule names the choices that alone make their slot this true, and nearly as true as the best does.
_LEAST_TRUTH = 0.25
_LEAST_SHARE_OF_BEST = 0.75


def children(formula: Formula | Body) -> tuple[Formula, ...]:
    if isinstance(formula, Clause | Branch):
        return formula.literals if isinstance(formula, Clause) else (formula.formula,)
    if isinstance(formula, And | Or):
        return formula.operands
    if isinstance(formula, Match):
        return formula.parts
    return (formula.operand,) if isinstance(formula, Not | Exists) else ()


def nodes_in(formula: Formula | Body) -> Iterator[Formula]:
    """Operands come before their operator."""
    for child in children(formula):
        yield from nodes_in(child)
    if not isinstance(formula, Clause | Branch):
        yield formula


def choices(leaf: Atom | Slot) -> list[tuple[Atom, bool]]:
    """Each atom that a leaf may stand for, and whether it is negated."""
    operands = leaf.operands if isinstance(leaf, Slot) else (leaf,)
    return [(choice.operand, True) if isinstance(choice, Not) else (choice, False) for choice in operands]


def atoms_in(formula: Formula | Body) -> Iterator[Atom]:
    if isinstance(formula, Atom):
        yield formula
    for child in formula.operands if isinstance(formula, Slot) else children(formula):
        yield from atoms_in(child)


def comparisons_in(formula: Formula | Body) -> Iterator[Compare]:
    return (node for node in nodes_in(formula) if isinstance(node, Compare))


def comparison_problem(test: Compare) -> str | None:
    """Why it means nothing, if so."""
    kind, is_about_text = (
        test.constant and test.constant.kind,
        test.operator in (EQUALS_IN_ANY_CASE, STARTS_WITH),
    )
    shape = len(test.properties), len(test.variables), bool(kind)
    if test.operator == LIKE:
        return (
            None if shape in ((0, 2, False), (2, 2, False)) else "~ compares two nodes, or a property of each"
        )
    if test.operator not in OPERATORS or shape not in (
        (1, 1, True),
        (1, 2, False),
        (2, 2, False),
        (2, 2, True),
    ):
        return "a comparison needs two sides"
    if test.gives_value and test.operator != EQUALS:
        return "a variable gets a value only by ="
    if shape == (2, 2, True) and (kind != NUMBER or is_about_text):
        return "a difference is compared with a number"
    if is_about_text and kind not in (None, TEXT):
        return "only a text has a start or a case; put it in double quotes"
    return "true and false have no order" if kind == BOOLEAN and test.operator in ORDERS else None


def rebuilt(formula: Formula, change: Callable[[Formula], Formula]) -> Formula:
    """Applies `change` to every node, operands first."""
    if isinstance(formula, And | Or):
        formula = replace(formula, operands=tuple(rebuilt(operand, change) for operand in formula.operands))
    elif isinstance(formula, Not | Exists):
        formula = replace(formula, operand=rebuilt(formula.operand, change))
    return change(formula)


def free_variables(formula: Formula) -> list[str]:
    """In the order of their first use."""
    if isinstance(formula, Atom | Compare | Slot | Use):
        return list(dict.fromkeys(formula.variables))
    dropped = formula.variables if isinstance(formula, Exists) else ()
    inside = (variable for child in children(formula) for variable in free_variables(child))
    return [variable for variable in dict.fromkeys(inside) if variable not in dropped]


def floor(
    formula: Formula, point: Callable[[And | Or | Slot], Any] = lambda node: (node.beta, *node.weights)
) -> Any:
    """The score of a tuple for which no input holds: the formula's value before its clamp.

    `point` gives an operator's β and weights, as numbers or as a tensor.
    """
    if isinstance(formula, Exists):
        return floor(formula.operand, point)
    if isinstance(formula, And):
        return point(formula)[0] - sum(point(formula)[1:])
    return 1 - point(formula)[0] if isinstance(formula, Or | Slot) else 0.0


def branches(formula: Formula) -> list[tuple[float, Formula]]:
    """The weighted operands of an OR, or else the formula itself."""
    if isinstance(formula, Or):
        return list(zip(formula.weights, formula.operands, strict=True))
    return [(1.0, formula)]


def expanded(definitions: Sequence[Definition]) -> Formula:
    """The last definition's body, with intermediate predicates written out and every scope made explicit."""
    done: dict[str, tuple[Atom, Formula]] = {}
    copies = itertools.count(1)

    def written_out(node: Formula) -> Formula:
        if not isinstance(node, Use):
            return node
        head, body = done[node.name]
        return renamed(body, dict(zip(head.variables, node.variables, strict=True)), f"_{next(copies)}")

    for definition in definitions:
        head, universes = definition.head, {atom.variables[0]: atom for atom in definition.universes}
        body = _within(head.variables, universes, _scoped(definition.body, set(head.variables), universes))
        done[head.predicate] = head, rebuilt(body, written_out)
    return done[definitions[-1].head.predicate][1]


def unbound(formula: Formula, bound: Set[str]) -> list[str]:
    """The variables that neither `bound` nor the formula gives values to. The formula can be evaluated if there
    are none.
    """
    free = [variable for variable in free_variables(formula) if variable not in bound]
    if isinstance(formula, Compare):
        return free
    if isinstance(formula, Atom | Slot):
        return free if any(negated for _, negated in choices(formula)) else []
    if isinstance(formula, And):
        order = join_order(formula, bound, set())
        known = set(bound).union(*(free_variables(formula.operands[i]) for i in order))
        return [
            v for i, operand in enumerate(formula.operands) if i not in order for v in unbound(operand, known)
        ]
    missing = [variable for child in children(formula) for variable in unbound(child, bound)]
    if isinstance(formula, Or):
        missing += [v for operand in formula.operands for v in free if v not in free_variables(operand)]
    return free + missing if isinstance(formula, Not) else missing


def join_order(formula: And, bound: Set[str], dropped: Set[str]) -> list[int]:
    """An order of the operands that keeps few variables in play. It leaves out those that cannot be evaluated.

    Filters go first, then operands that touch a known variable. Along a chain only one variable is ever in
    play, which makes the join a pass of messages.
    """
    variables = [set(free_variables(operand)) for operand in formula.operands]
    known, waiting = set(bound), list(range(len(variables)))
    order: list[int] = []

    def cost(i: int) -> tuple[bool, bool, int, int]:
        needed = set().union(*(variables[j] for j in waiting if j != i))
        in_play = {v for v in (known | variables[i]) - bound if v in needed or v not in dropped}
        return not variables[i] <= known, not variables[i] & known, len(in_play), len(in_play - dropped)

    while True:
        best = next((i for i in sorted(waiting, key=cost) if not unbound(formula.operands[i], known)), None)
        if best is None:
            return order
        order.append(best)
        waiting.remove(best)
        known |= variables[best]


def shape_problem(definitions: tuple[Definition, ...]) -> str | None:
    """Why the definitions cannot be evaluated, if they cannot."""
    extent: dict[str, tuple[int, int]] = {}

    def measured(node: Formula) -> tuple[int, int]:
        if isinstance(node, Use):
            return extent[node.name]
        sizes, depths = zip((0, 0), *map(measured, children(node)), strict=True)
        return 1 + sum(sizes), 1 + max(depths)

    for definition in definitions:
        if any(isinstance(node, Same | Edges | Is | Match) for node in nodes_in(definition.body)):
            return "a template cannot use '=' between nodes"
        if any(one.gives_value for one in comparisons_in(definition.body)):
            return "a template cannot compare a value with a variable; put a text in double quotes"
        if any(one.operator == LIKE for one in comparisons_in(definition.body)):
            return "a template cannot use ~; give such a rule among the rules to weigh"
        size, depth = extent[definition.head.predicate] = measured(definition.body)
        if size > _MOST_NODES or depth > MOST_DEPTH:
            return f"a rule, written out, is limited to {_MOST_NODES} atoms and operators and {MOST_DEPTH} levels"
    formula = expanded(definitions)
    absent = [v for v in definitions[-1].head.variables if v not in free_variables(formula)]
    for variable in absent or unbound(formula, set()):
        shown = variable.partition("_")[0] or "_"
        return (
            f"{shown} is unbound: give it an atom that is not negated, in every branch of an 'or', "
            f"or state its universe with '{shown} in TYPE'"
        )
    return None


def _scoped(formula: Formula, outside: Set[str], universes: Mapping[str, Atom]) -> Formula:
    """Drops each variable at the smallest formula that holds all its uses. Under a NOT that means "none"."""
    if isinstance(formula, Not):
        return Not(_scoped(formula.operand, outside, universes))
    if isinstance(formula, Or):
        return replace(
            formula, operands=tuple(_scoped(operand, outside, universes) for operand in formula.operands)
        )
    if isinstance(formula, And):
        uses = [set(free_variables(operand)) for operand in formula.operands]
        operands = (
            _scoped(operand, set(outside).union(*uses[:i], *uses[i + 1 :]), universes)
            for i, operand in enumerate(formula.operands)
        )
        formula = replace(formula, operands=tuple(operands))
    dropped = tuple(variable for variable in free_variables(formula) if variable not in outside)
    return Exists(dropped, _within(dropped, universes, formula)) if dropped else formula


def _within(variables: Sequence[str], universes: Mapping[str, Atom], formula: Formula) -> Formula:
    """An AND with β and all weights at 1 passes the formula's truth through for nodes of the right types."""
    types = [universes[variable] for variable in variables if variable in universes]
    return conjunction([*types, formula]) if types else formula


def renamed(formula: Formula, arguments: Mapping[str, str], suffix: str) -> Formula:
    """The suffix keeps the other variables apart from those of the rule that the formula is put into."""

    def names(variables: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(arguments.get(variable, f"{variable}_{suffix}") for variable in variables)

    def change(node: Formula) -> Formula:
        if isinstance(node, Slot):
            atoms = (
                (replace(atom, variables=names(atom.variables)), negated) for atom, negated in choices(node)
            )
            node = replace(node, operands=tuple(Not(atom) if negated else atom for atom, negated in atoms))
        return (
            replace(node, variables=names(node.variables))
            if isinstance(node, Atom | Compare | Slot | Exists)
            else node
        )

    return rebuilt(formula, change)


def crisp(formula: Formula) -> Formula:
    """The plain rule in a form that can be evaluated: each weight is 1, or 0 for what a slot did not choose."""

    def change(node: Formula) -> Formula:
        if isinstance(node, Slot):
            return replace(node, beta=1.0, weights=tuple(map(float, _chosen(node))))
        return (
            replace(node, beta=1.0, weights=(1.0,) * len(node.weights))
            if isinstance(node, And | Or)
            else node
        )

    return rebuilt(formula, change)


def _chosen(slot: Slot) -> list[bool]:
    truths = [min(1.0, 1 - slot.beta + weight) for weight in slot.weights]
    return [truth >= max(_LEAST_TRUTH, _LEAST_SHARE_OF_BEST * max(truths)) for truth in truths]


def plain(formula: Formula) -> Formula | bool:
    """The classical formula, with each slot replaced by what it chose. It may turn out always true or false."""
    if isinstance(formula, Slot):
        return plain(Or("", 1.0, (), tuple(itertools.compress(formula.operands, _chosen(formula)))))
    if isinstance(formula, Exists):
        return plain(formula.operand)
    if isinstance(formula, Not):
        inner = plain(formula.operand)
        if isinstance(inner, bool):
            return not inner
        return inner.operand if isinstance(inner, Not) else Not(inner)
    if not isinstance(formula, And | Or):
        return formula
    decisive, parts = isinstance(formula, Or), [plain(operand) for operand in formula.operands]
    if any(part is decisive for part in parts):
        return decisive
    flat = (one for part in parts for one in (part.operands if isinstance(part, type(formula)) else [part]))
    kept = tuple(dict.fromkeys(part for part in flat if not isinstance(part, bool)))
    return (not decisive) if not kept else kept[0] if len(kept) == 1 else replace(formula, operands=kept)
