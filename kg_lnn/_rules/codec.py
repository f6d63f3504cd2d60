"""Rule trees as JSON. Decoding raises TypeError, ValueError or KeyError for anything malformed."""

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, cast

from msgspec import convert

from kg_lnn._graph.names import Node
from kg_lnn._graph.values import Value, ValueName, value_of
from .clauses import canonical, clause_problem, ends_of, likeness_in, match_of, measures_for
from .formulas import atoms_in, choices, comparison_problem, shape_problem
from .model import Number, Positive, Weight
from .tree import (
    CONSTRAINT_KINDS,
    DISJOINT,
    DOMAIN,
    EXCLUSIVE,
    HEAD,
    LIMITS,
    RANGE,
    TAIL,
    And,
    Atom,
    Body,
    Branch,
    Clause,
    Compare,
    Constants,
    Constraint,
    Definition,
    Edges,
    Formula,
    Gate,
    HeadKind,
    Is,
    Literals,
    Match,
    Not,
    Or,
    Same,
    Slot,
    Use,
    conjunction,
)

_ROUNDING = 1e-9
_OPERATORS: dict[str, type[And | Or]] = {"and": And, "or": Or}
# Variables go into exported queries unquoted.
_VARIABLE = re.compile(r"[A-Z][A-Za-z0-9]*|_[0-9]*")


def encode_definition(definition: Definition) -> dict[str, Any]:
    universes = [_encode_atom(atom) for atom in definition.universes]
    return {
        "head": _encode_atom(definition.head),
        "universes": universes,
        "body": encode_formula(definition.body),
    }


def decode_definitions(target: str, entries: Any) -> tuple[Definition, ...]:
    done: dict[str, Definition] = {}
    for entry in convert(entries, list):
        head, universes = _decode_atom(entry["head"]), tuple(map(_decode_atom, entry["universes"]))
        if head.predicate in done or len(set(head.variables)) < len(head.variables):
            raise ValueError("a template's head repeats")
        if any(len(atom.variables) != 1 for atom in universes):
            raise ValueError("a universe is no type")
        done[head.predicate] = Definition(head, decode_formula(entry["body"], done), universes)
    if list(done)[-1] != target:
        raise ValueError(f"the template for {target!r} has another head")
    if problem := shape_problem(tuple(done.values())):
        raise ValueError(problem)
    return tuple(done.values())


def _decode_atom(entry: Any) -> Atom:
    return Atom(convert(convert(entry, list)[0], str), _variables(entry[1:]))


def _encode_atom(atom: Atom) -> list[str]:
    return [atom.predicate, *atom.variables]


def encode_formula(formula: Formula | Body) -> dict[str, Any]:
    if isinstance(formula, Branch):
        return {"branch": formula.number}
    if isinstance(formula, Clause):
        gates = {"gates": [gate and asdict(gate) for gate in formula.gates]} if formula.gates else {}
        return encode_formula(And("clause", formula.beta, formula.weights, formula.literals)) | gates
    if isinstance(formula, Atom):
        return {"atom": _encode_atom(formula)}
    if isinstance(formula, Same):
        return {"same": [HEAD, TAIL]}
    if isinstance(formula, Compare):
        return {"compare": {name: value for name, value in asdict(formula).items() if value}}
    if isinstance(formula, Is):
        node = {"value": formula.node.value} if isinstance(formula.node, ValueName) else formula.node
        return {"is": [formula.variable, node, formula.text]}
    if isinstance(formula, Match):
        parts = {"match": [encode_formula(part) for part in formula.parts]}
        return parts if formula.least == 1 else {"at_least": [formula.least, parts]}
    if isinstance(formula, Edges):
        return {"edges": formula.variable}
    if isinstance(formula, Constants):
        return {"constants": formula.variable}
    if isinstance(formula, And) and not formula.name:
        return {"chain": [_encode_atom(atom) for atom in atoms_in(formula)]}
    if isinstance(formula, Use):
        return {"use": [formula.name, *formula.variables]}
    if isinstance(formula, Not):
        return {"not": encode_formula(formula.operand)}
    assert isinstance(formula, And | Or | Slot)
    variables = {"variables": formula.variables} if isinstance(formula, Slot) else {}
    operands = [encode_formula(operand) for operand in formula.operands]
    entry = {
        "name": formula.name,
        **variables,
        "beta": formula.beta,
        "weights": formula.weights,
        "operands": operands,
    }
    return {type(formula).__name__.lower(): entry}


def decode_formula(entry: dict[str, Any], defined: Mapping[str, Definition]) -> Formula:
    ((kind, value),) = entry.items()
    if kind == "atom":
        return _decode_atom(value)
    if kind == "same" and value == [HEAD, TAIL]:
        return Same()
    if kind == "edges" and value in (HEAD, TAIL):
        return Edges(value)
    if kind == "compare":
        constant = _decode_value(value["constant"]) if "constant" in value else None
        test = Compare(
            convert(value.get("properties", ()), tuple[str, ...]),
            _variables(value["variables"]),
            value["operator"],
            constant,
        )
        if problem := comparison_problem(test):
            raise ValueError(problem)
        return test
    if kind == "is":
        variable, node, text = value
        return Is(_variables([variable])[0], _decode_node(node), convert(text, str))
    if kind == "match":
        parts: tuple[Any, ...] = tuple(decode_formula(part, defined) for part in value)
        if not all(isinstance(part, Atom | Compare | Is | Same) for part in parts):
            raise ValueError("a match is made of atoms, comparisons and equalities")
        return Match(parts)
    if kind == "at_least":
        counted = decode_formula({"match": value[1]["match"]}, defined)
        assert isinstance(counted, Match)
        return replace(counted, least=convert(value[0], Positive))
    if kind == "chain":
        return conjunction([_decode_atom(atom) for atom in value])
    if kind == "not":
        return Not(decode_formula(value, defined))
    if kind == "use":
        atom = _decode_atom(value)
        if len(atom.variables) != len(defined[atom.predicate].head.variables):
            raise ValueError(f"{atom.predicate!r} is used with the wrong number of variables")
        return Use(atom.predicate, atom.variables)
    operands: tuple[Any, ...] = tuple(decode_formula(operand, defined) for operand in value["operands"])
    name, beta, weights = (
        convert(value["name"], str),
        convert(value["beta"], Number),
        convert(value["weights"], tuple[Weight, ...]),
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


def decode_clause(entry: dict[str, Any], kind: HeadKind) -> Clause:
    formula = decode_formula({"and": entry["and"]}, {})
    literals = cast(Literals, formula.operands if isinstance(formula, And) else ())
    if not isinstance(formula, And) or not all(isinstance(match_of(one), Match) for one in literals):
        raise ValueError("a clause is an AND of matches and negated matches")
    clause = Clause(formula.beta, formula.weights, literals, _decode_gates(entry.get("gates", []), literals))
    if problem := clause_problem(literals, kind):
        raise ValueError(f"a theory has no clauses {problem}")
    for match in map(match_of, literals):
        if not ends_of(match) or canonical(match.parts, match.least) != match:
            raise ValueError("a match's parts are out of order")
    # The engine takes a clause for true if all its literals are, and for false otherwise.
    if clause.beta < 1 - _ROUNDING or clause.beta - min(clause.weights) > _ROUNDING:
        raise ValueError("a clause's weights are not those of an AND")
    return clause


def _decode_gates(entries: Any, literals: Literals) -> tuple[Gate | None, ...]:
    gates = convert(entries, tuple[Gate | None, ...])
    for literal, gate in zip(literals, gates or [None] * len(literals), strict=True):
        if gate is None and not likeness_in(literal):
            continue
        if gate is None or not any(map(likeness_in, literals)) or isinstance(literal, Not):
            raise ValueError("each ~ needs a gate, and only a clause with ~ has any")
        convert((gate.beta, gate.weights), tuple[Number, tuple[Weight, ...]])
        if len(gate.weights) != len(gate.measures) or not {*gate.measures} <= {*measures_for(literal)}:
            raise ValueError("a gate needs one weight for each measure, and measures that its literal has")
    return gates


def decode_constraint(entry: dict[str, Any]) -> Constraint:
    kind, names = entry["kind"], convert(entry["predicates"], tuple[str, ...])
    if kind not in CONSTRAINT_KINDS:
        raise ValueError(f"unknown kind of constraint {kind!r:.80}")
    is_group, most = kind in (EXCLUSIVE, DISJOINT), convert(entry.get("most", 1), Positive)
    has_several = is_group or kind in (DOMAIN, RANGE)
    if (
        not names
        or (len(names) > 2 if kind in LIMITS else (len(names) > 1) != has_several or most > 1)
        or (is_group and len(set(names)) < len(names))
    ):
        raise ValueError(f"a constraint of the kind {kind!r} has the wrong predicates")
    return Constraint(kind, names, most)


def _decode_value(entry: Any) -> Value:
    """Values go into exported queries, so only what reading could have given is let through."""
    value = Value(*convert(entry, list))
    again = value_of(value.native())
    if again is None or again != value:
        raise ValueError(f"{value.datum!r:.80} is no {value.kind}")
    return again


def _decode_node(entry: Any) -> Node:
    if isinstance(entry, dict):
        return ValueName(_decode_value(entry["value"]))
    if isinstance(entry, str):
        return entry
    label, key = convert(entry, list)
    return convert(label, str), key if type(key) is int else convert(key, str)


def _variables(entry: Any) -> tuple[str, ...]:
    variables = convert(entry, tuple[str, ...])
    if len(variables) not in (1, 2) or not all(map(_VARIABLE.fullmatch, variables)):
        raise ValueError("an atom needs one or two variables")
    return variables
