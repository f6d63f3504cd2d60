"""A learned template as JSON. Decoding raises TypeError, ValueError or KeyError for anything malformed."""

import re
from collections.abc import Mapping
from typing import Any

from .._json_fields import number, texts, typed
from .._tree import And, Atom, Definition, Formula, Not, Or, Slot, Use
from .forms import choices, shape_problem

_OPERATORS: dict[str, type[And | Or]] = {"and": And, "or": Or}
# Variables go into exported queries unquoted.
_VARIABLE = re.compile(r"[A-Z][A-Za-z0-9]*|_[0-9]*")


def encode_definition(definition: Definition) -> dict[str, Any]:
    universes = [_encode_atom(atom) for atom in definition.universes]
    return {"head": _encode_atom(definition.head), "universes": universes, "body": _encode(definition.body)}


def decode_definitions(target: str, entries: Any) -> tuple[Definition, ...]:
    done: dict[str, Definition] = {}
    for entry in typed(entries, list):
        head, universes = decode_atom(entry["head"]), tuple(map(decode_atom, entry["universes"]))
        if head.predicate in done or len(set(head.variables)) < len(head.variables):
            raise ValueError("a template's head repeats")
        if any(len(atom.variables) != 1 for atom in universes):
            raise ValueError("a universe is no type")
        done[head.predicate] = Definition(head, _decode(entry["body"], done), universes)
    if list(done)[-1] != target:
        raise ValueError(f"the template for {target!r} has another head")
    if problem := shape_problem(tuple(done.values())):
        raise ValueError(problem)
    return tuple(done.values())


def decode_atom(entry: Any) -> Atom:
    return Atom(typed(typed(entry, list)[0], str), _variables(entry[1:]))


def _encode_atom(atom: Atom) -> list[str]:
    return [atom.predicate, *atom.variables]


def _encode(formula: Formula) -> dict[str, Any]:
    if isinstance(formula, Atom):
        return {"atom": _encode_atom(formula)}
    if isinstance(formula, Use):
        return {"use": [formula.name, *formula.variables]}
    if isinstance(formula, Not):
        return {"not": _encode(formula.operand)}
    assert isinstance(formula, And | Or | Slot)
    variables = {"variables": formula.variables} if isinstance(formula, Slot) else {}
    operands = [_encode(operand) for operand in formula.operands]
    entry = {
        "name": formula.name,
        **variables,
        "beta": formula.beta,
        "weights": formula.weights,
        "operands": operands,
    }
    return {type(formula).__name__.lower(): entry}


def _decode(entry: dict[str, Any], defined: Mapping[str, Definition]) -> Formula:
    ((kind, value),) = entry.items()
    if kind == "atom":
        return decode_atom(value)
    if kind == "not":
        return Not(_decode(value, defined))
    if kind == "use":
        atom = decode_atom(value)
        if len(atom.variables) != len(defined[atom.predicate].head.variables):
            raise ValueError(f"{atom.predicate!r} is used with the wrong number of variables")
        return Use(atom.predicate, atom.variables)
    operands: tuple[Any, ...] = tuple(_decode(operand, defined) for operand in value["operands"])
    name, beta, weights = (
        typed(value["name"], str),
        number(value["beta"]),
        tuple(number(w, least=0) for w in value["weights"]),
    )
    if not 0 < len(weights) == len(operands):
        raise ValueError("an operator needs one weight for each operand")
    if kind != "slot":
        return _OPERATORS[kind](name, beta, weights, operands)
    slot = Slot(name, _variables(value["variables"]), beta, weights, operands)
    if not all(
        isinstance(atom, Atom) and sorted(atom.variables) == sorted(slot.variables)
        for atom, _ in choices(slot)
    ):
        raise ValueError("a slot's choices must be atoms over its variables")
    return slot


def _variables(entry: Any) -> tuple[str, ...]:
    variables = texts(entry)
    if len(variables) not in (1, 2) or not all(map(_VARIABLE.fullmatch, variables)):
        raise ValueError("an atom needs one or two variables")
    return variables
