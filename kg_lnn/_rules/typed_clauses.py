"""Turns a rule as it was typed into the literals of a clause."""

import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kg_lnn._graph.values import Value, ValueName
from .clauses import ENDS, LOOP, MOST_ATOMS, Part, canonical, clause_problem, variables_of
from .formulas import comparisons_in, nodes_in
from .rule_lines import UnusableRuleError
from .tree import (
    ANYTHING,
    LIKE,
    TAIL,
    And,
    Atom,
    ClassHead,
    ClauseLiteral,
    Compare,
    Definition,
    Formula,
    HeadKind,
    Is,
    Literals,
    Match,
    Not,
    RelationHead,
    Same,
    ValueHead,
)

PROPERTY = 0
Statement = Atom | Compare
_OTHER_SHAPE = "of a shape that needs a template"


def clause_of(
    rule: Definition, predicate: Callable[[str, int], str], constant: Callable[[str, str], Is]
) -> Literals:
    """Atoms that share a variable other than the head's become one literal.

    Args:
        predicate: Gives the predicate that a name of some arity means. A property has the arity `PROPERTY`.
        constant: Fixes a variable to the node that a text means.

    Raises:
        UnusableRuleError: The rule is no clause.
    """
    atoms, kind, ends = _statements(rule.body), head_kind(rule), rule.head.variables
    is_about_node = kind is RelationHead or (
        len(ends) == 1 and not _is_constant(ends[0]) and rule.value != ends[0]
    )
    if not is_about_node or len(ends) > 2 or len(atoms) > MOST_ATOMS:
        raise UnusableRuleError(_OTHER_SHAPE)
    given = {one.variables[1] for one in comparisons_in(rule.body) if one.gives_value}
    if given != ({rule.value} if isinstance(rule.value, str) else set()):
        raise UnusableRuleError("with a variable for a value that is not in both the head and the body")
    reader = _Reader((*ends, *given), atoms, predicate, constant)
    conjuncts = list(_conjuncts(rule.body))
    groups = _linked([atom for atom in conjuncts if isinstance(atom, Statement)], reader.own_variables)
    literals: list[ClauseLiteral] = [LOOP] * (len(set(ends)) < len(ends))
    for one in conjuncts:
        if isinstance(one, Statement):
            literals += [reader.match(group) for group in groups if group[0] is one]
        elif isinstance(one, Same):
            literals.append(LOOP)
        elif isinstance(one, Match):
            literals.append(reader.match(_statements(one), one.least))
        elif isinstance(one, Not) and all(isinstance(part, Statement) for part in _conjuncts(one.operand)):
            literals.append(Not(reader.match(_statements(one))))
        else:
            raise UnusableRuleError(_OTHER_SHAPE)
    literals += [
        Match((constant(end, json.loads(argument)),))
        for end, argument in zip(ENDS, ends, strict=False)
        if _is_constant(argument)
    ]
    if isinstance(rule.value, Value):
        literals.append(Match((Is(TAIL, ValueName(rule.value), rule.value.text),)))
    clause = tuple(dict.fromkeys(literals))
    if problem := clause_problem(clause, kind):
        raise UnusableRuleError(problem)
    return clause


def head_kind(rule: Definition) -> HeadKind:
    return (
        ValueHead if rule.value is not None else ClassHead if len(rule.head.variables) == 1 else RelationHead
    )


def head_name(rule: Definition, predicate: Callable[[str, int], str]) -> str:
    return predicate(rule.head.predicate, PROPERTY if rule.value is not None else len(rule.head.variables))


def _statements(formula: Formula) -> list[Statement]:
    return [node for node in nodes_in(formula) if isinstance(node, Statement)]


class _Reader:
    def __init__(
        self,
        ends: Sequence[str],
        atoms: list[Statement],
        predicate: Callable[[str, int], str],
        constant: Callable[[str, str], Is],
    ) -> None:
        self._predicate, self._constant = predicate, constant
        self._ends = dict(reversed(list(zip(ends, ENDS, strict=False))))
        self._uses = Counter(v for atom in atoms for v in atom.variables)
        self._numbers = itertools.count(1)

    def own_variables(self, atom: Statement) -> set[str]:
        return {v for v in atom.variables if v not in self._ends and v != ANYTHING and not _is_constant(v)}

    def match(self, atoms: list[Statement], least: int = 1) -> Match:
        inside = Counter(v for atom in atoms for v in atom.variables)
        shared = any(inside[v] < self._uses[v] for atom in atoms for v in self.own_variables(atom))
        if shared or len(_linked(atoms, self.own_variables)) > 1:
            raise UnusableRuleError(_OTHER_SHAPE)
        parts: list[Part] = []
        for atom in atoms:
            variables = tuple(self._variable(argument, parts) for argument in atom.variables)
            if isinstance(atom, Atom):
                parts.append(Atom(self._predicate(atom.predicate, len(variables)), variables))
            else:
                properties = tuple(self._predicate(name, PROPERTY) for name in atom.properties)
                way = -1 if atom.operator == LIKE and variables[0] == TAIL else 1
                parts.append(replace(atom, properties=properties[::way], variables=variables[::way]))
        if not any(v in ENDS for part in parts for v in variables_of(part)):
            raise UnusableRuleError("with atoms that are linked to neither end")
        return canonical(parts, least)

    def _variable(self, argument: str, parts: list[Part]) -> str:
        """A variable that is used once says no more than `_`. A constant adds its `Is` to `parts`."""
        if argument in self._ends:
            return self._ends[argument]
        if self._uses[argument] > 1 and argument != ANYTHING and not _is_constant(argument):
            return f"V{argument}"
        variable = f"_{next(self._numbers)}"
        if _is_constant(argument):
            parts.append(self._constant(variable, json.loads(argument)))
        return variable


def _is_constant(argument: str) -> bool:
    return argument.startswith('"')


def _conjuncts(formula: Formula) -> Iterator[Formula]:
    if isinstance(formula, And):
        yield from itertools.chain.from_iterable(map(_conjuncts, formula.operands))
    else:
        yield formula


def _linked(atoms: list[Statement], variables: Callable[[Statement], set[str]]) -> list[list[Statement]]:
    """The groups of atoms that their `variables` link, each in the order given."""
    groups: list[list[Statement]] = []
    for atom in atoms:
        touched = [group for group in groups if any(variables(atom) & variables(other) for other in group)]
        groups = [group for group in groups if group not in touched]
        groups.append(sorted([*itertools.chain(*touched), atom], key=atoms.index))
    return groups
