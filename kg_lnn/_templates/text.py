"""A learned template as a weighted formula, and as the plain rule that it amounts to."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._names import name_text
from .._tree import ANYTHING, And, Atom, Definition, Exists, Formula, Not, Or, Slot
from .forms import atoms_in, branches, expanded, rebuilt, renamed

# A plain rule names the choices that alone make their slot this true, and nearly as true as the best does.
_LEAST_TRUTH = 0.25
_LEAST_SHARE_OF_BEST = 0.75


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
        return (
            (not inner)
            if isinstance(inner, bool)
            else inner.operand
            if isinstance(inner, Not)
            else Not(inner)
        )
    if not isinstance(formula, And | Or):
        return formula
    decisive, parts = isinstance(formula, Or), [plain(operand) for operand in formula.operands]
    if any(part is decisive for part in parts):
        return decisive
    flat = (one for part in parts for one in (part.operands if isinstance(part, type(formula)) else [part]))
    kept = tuple(dict.fromkeys(part for part in flat if not isinstance(part, bool)))
    return (not decisive) if not kept else kept[0] if len(kept) == 1 else replace(formula, operands=kept)


def branch_texts(definitions: Sequence[Definition], shown: Mapping[str, str]) -> list[str]:
    """A plain rule for each branch."""
    head, formula = definitions[-1].head, _with_short_variables(expanded(definitions), definitions[-1].head)
    return [f"{_text(head, shown)} <- {_text(plain(branch), shown)}" for _, branch in branches(formula)]


def weighted_text(definitions: Sequence[Definition], shown: Mapping[str, str]) -> str:
    """Each operator with its β, and below it each operand after its weight."""

    def lines(formula: Formula, indent: str) -> str:
        if isinstance(formula, Not):
            return f"not {lines(formula.operand, indent)}"
        if not isinstance(formula, And | Or | Slot):
            return _text(formula, shown)
        title = f"?{formula.name}" if isinstance(formula, Slot) else type(formula).__name__.upper()
        operands = (
            f"\n{indent}{weight:.2f}  {lines(operand, indent + ' ' * 6)}"
            for weight, operand in zip(formula.weights, formula.operands, strict=True)
        )
        return f"{title}, beta {formula.beta:.2f}{''.join(operands)}"

    return "\n".join(
        f"{_text(d.head, shown)} <- {lines(d.body, '  ')}"
        + "".join(f"\n  {atom.variables[0]} in {name_text(shown[atom.predicate])}" for atom in d.universes)
        for d in reversed(definitions)
    )


def shape_text(formula: Formula) -> str:
    """As it was written, with slots by name."""
    return _text(formula, {})


def _text(formula: Formula | bool, shown: Mapping[str, str], inside: Formula | None = None) -> str:
    if isinstance(formula, bool):
        return str(formula).lower()
    if isinstance(formula, Exists):
        return _text(formula.operand, shown, inside)
    if isinstance(formula, Not):
        return f"not {_text(formula.operand, shown, formula)}"
    if isinstance(formula, And | Or):
        text = (", " if isinstance(formula, And) else " or ").join(
            _text(part, shown, formula) for part in formula.operands
        )
        return text if inside is None or type(inside) is type(formula) else f"({text})"
    name = formula.predicate if isinstance(formula, Atom) else formula.name
    variables = (ANYTHING if variable.startswith(ANYTHING) else variable for variable in formula.variables)
    return f"{'?' + name if isinstance(formula, Slot) else name_text(shown.get(name, name))}({','.join(variables)})"


def _with_short_variables(formula: Formula, head: Atom) -> Formula:
    """Gives the variables of written-out intermediate predicates names that the language allows."""
    taken = {*head.variables, *(v for atom in atoms_in(formula) for v in atom.variables)}
    free = (name for name in map("V{}".format, itertools.count(1)) if name not in taken)
    names = {v: next(free) if "_" in v and not v.startswith(ANYTHING) else v for v in sorted(taken)}
    return renamed(formula, names, "")
