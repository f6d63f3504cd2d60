"""Writes rule trees as text in the rule language. `shown` maps each predicate to its display name."""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kg_lnn._graph.names import name_text
from kg_lnn._graph.values import TEXT, Value, ValueName
from .clauses import (
    ENDS,
    LOOP,
    comparisons_of,
    constants_of,
    head_constants,
    kind_of,
    match_of,
    named_apart,
    statements_of,
)
from .formulas import atoms_in, branches, expanded, plain, renamed
from .tree import (
    ANYTHING,
    ASYMMETRIC,
    DISJOINT,
    DOMAIN,
    EQUALS,
    EQUALS_IN_ANY_CASE,
    EXCLUSIVE,
    HEAD,
    IRREFLEXIVE,
    ONE_HEAD,
    ONE_TAIL,
    RANGE,
    TAIL,
    UNDIRECTED,
    And,
    Atom,
    Body,
    Branch,
    Clause,
    ClauseLiteral,
    Compare,
    Constants,
    Constraint,
    Definition,
    Edges,
    Exists,
    Formula,
    Is,
    Literals,
    Match,
    Not,
    Or,
    RelationHead,
    Same,
    Slot,
    ValueHead,
)

_CONSTRAINED = {
    ONE_TAIL: ("X,Y", "X,A"),
    ONE_HEAD: ("X,Y", "A,Y"),
    IRREFLEXIVE: ("X,X",),
    ASYMMETRIC: ("X,Y", "Y,X"),
    DOMAIN: ("X,_",),
    RANGE: ("_,Y",),
}


def rule_text(head: Atom | str, body: Formula | Body | bool, shown: Mapping[str, str]) -> str:
    """`head <- body`, without weights. A name for a head stands for that relation between X and Y."""
    atom = Atom(head, (HEAD, TAIL)) if isinstance(head, str) else head
    return f"{_text(atom, shown)} <- {_text(body, shown)}"


def clause_text(target: str, literals: Literals, shown: Mapping[str, str]) -> str:
    """`head <- literal, literal`, with each constant in the place of its variable."""
    fixed = head_constants(literals)

    def statement_text(part: Atom | Compare, constants: Mapping[str, Is]) -> str:
        variables = (constant_text(constants[v]) if v in constants else v for v in part.variables)
        return _text(replace(part, variables=tuple(variables)), shown)

    def literal_text(literal: ClauseLiteral) -> str:
        match = match_of(literal)
        parts = [statement_text(part, constants_of(match) | fixed) for part in statements_of(match)]
        prefix = "not " if isinstance(literal, Not) else f"at least {match.least} " * (match.least > 1)
        text = _text(Same(), shown) if match == LOOP else ", ".join(parts)
        return f"{prefix}({text})" if prefix and (len(parts) > 1 or comparisons_of(match)) else prefix + text

    body = ", ".join(filter(None, map(literal_text, named_apart(literals))))
    return f"{statement_text(head_statement(target, literals), fixed)} <- {body}"


def constraint_text(constraint: Constraint, shown: Mapping[str, str]) -> str:
    first, *rest = names = [name_text(shown.get(name, name)) for name in constraint.predicates]
    if constraint.kind == UNDIRECTED:
        return f"{UNDIRECTED} {first}(X,Y)"
    if constraint.kind in (EXCLUSIVE, DISJOINT):
        atoms = [name + ("(X,Y)" if constraint.kind == EXCLUSIVE else "(X)") for name in names]
        return "false <- " + (f"at least 2 ({' or '.join(atoms)})" if atoms[2:] else ", ".join(atoms))
    if constraint.is_counting:
        atoms = [f"{first}({_CONSTRAINED[constraint.kind][1]})", *(f"{name}(A)" for name in rest)]
        return f"false <- at least {constraint.most + 1} ({', '.join(atoms)})"
    atoms = [f"{first}({variables})" for variables in _CONSTRAINED[constraint.kind]]
    end = HEAD if constraint.kind == DOMAIN else TAIL
    return "false <- " + ", ".join([*atoms, *(f"not {name}({end})" for name in rest)])


def head_statement(target: str, literals: Literals) -> Atom | Compare:
    kind = kind_of(literals)
    return (
        Compare((target,), ENDS, EQUALS)
        if kind is ValueHead
        else Atom(target, ENDS[: 1 + (kind is RelationHead)])
    )


def constant_text(constant: Is) -> str:
    """A node is always quoted, so that no name is taken for a variable."""
    return value_text(
        constant.node.value if isinstance(constant.node, ValueName) else Value(TEXT, constant.text)
    )


def value_text(value: Value) -> str:
    return (
        json.dumps(value.text, ensure_ascii=not value.text.isprintable())
        if value.kind == TEXT
        else value.text
    )


def adjustment_text(relation: str, body: Body, weight: float, shown: Mapping[str, str]) -> str:
    """A body of a wide sum that infers nothing, and only moves the scores of the pairs that its paths join."""
    head = _text(Atom(relation, (HEAD, TAIL)), shown)
    return f"{head} scores {'higher' if weight > 0 else 'lower'} if {_text(body, shown)}"


def branch_texts(definitions: Sequence[Definition], shown: Mapping[str, str]) -> list[str]:
    """A plain rule for each branch."""
    head, formula = definitions[-1].head, _with_short_variables(expanded(definitions), definitions[-1].head)
    return [rule_text(head, plain(branch), shown) for _, branch in branches(formula)]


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


def gates_text(clauses: Sequence[Clause], shown: Mapping[str, str]) -> str:
    """What each graded literal's truth is, as a comment that a rule file may keep."""
    lines = []
    for number, clause in enumerate(clauses, 1):
        for literal, gate in zip(named_apart(clause.literals), clause.gates, strict=False):
            if gate:
                terms = "".join(
                    f" + {w:.2f} {name}" for w, name in zip(gate.weights, gate.measures, strict=True)
                )
                text = ", ".join(_text(part, shown) for part in statements_of(match_of(literal)))
                lines.append(f"# In rule {number}, {text} is {1 - gate.beta:.2f}{terms}")
    return "\n".join(lines)


def shape_text(formula: Formula) -> str:
    """As it was written, with slots by name."""
    return _text(formula, {})


def _text(formula: Formula | Body | bool, shown: Mapping[str, str], inside: Formula | None = None) -> str:
    if isinstance(formula, bool):
        return str(formula).lower()
    if isinstance(formula, Same):
        return f"{HEAD} = {TAIL}" if not isinstance(inside, Not) else f"({HEAD} = {TAIL})"
    if isinstance(formula, Constants):
        return f"constants({formula.variable})"
    if isinstance(formula, Edges):
        return f"edges({formula.variable})"
    if isinstance(formula, Exists):
        return _text(formula.operand, shown, inside)
    if isinstance(formula, Not):
        return f"not {_text(formula.operand, shown, formula)}"
    if isinstance(formula, And | Or):
        text = (", " if isinstance(formula, And) else " or ").join(
            _text(part, shown, formula) for part in formula.operands
        )
        return text if inside is None or type(inside) is type(formula) else f"({text})"
    if isinstance(formula, Compare):
        text = _comparison_text(formula, shown)
        return f"({text})" if isinstance(inside, Not) else text
    assert not isinstance(formula, Is | Match | Clause | Branch)
    name = formula.predicate if isinstance(formula, Atom) else formula.name
    variables = (ANYTHING if variable.startswith(ANYTHING) else variable for variable in formula.variables)
    return f"{'?' + name if isinstance(formula, Slot) else name_text(shown.get(name, name))}({','.join(variables)})"


def _comparison_text(test: Compare, shown: Mapping[str, str]) -> str:
    sides = [_text(Atom(name, (v,)), shown) for name, v in zip(test.properties, test.variables, strict=False)]
    if test.constant:
        sides = [" - ".join(sides), value_text(test.constant)]
    left, right = [*sides, *test.variables[len(test.properties) :]]
    return (
        f"{left} = {right} ignoring case"
        if test.operator == EQUALS_IN_ANY_CASE
        else f"{left} {test.operator} {right}"
    )


def _with_short_variables(formula: Formula, head: Atom) -> Formula:
    """Gives the variables of written-out intermediate predicates names that the language allows."""
    taken = {*head.variables, *(v for atom in atoms_in(formula) for v in atom.variables)}
    free = (name for name in map("V{}".format, itertools.count(1)) if name not in taken)
    names = {v: next(free) if "_" in v and not v.startswith(ANYTHING) else v for v in sorted(taken)}
    return renamed(formula, names, "")
