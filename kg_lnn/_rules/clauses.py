"""The clauses of a theory: what their shape tells, and the one form that equal clauses share."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from kg_lnn._graph.values import ValueName
from .tree import (
    ANYTHING,
    HEAD,
    LIKE,
    NODE_MEASURES,
    ORDERS,
    PATH_MEASURES,
    TAIL,
    VALUE_MEASURES,
    And,
    Atom,
    ClassHead,
    ClauseLiteral,
    Compare,
    HeadKind,
    Is,
    Literals,
    Match,
    Not,
    RelationHead,
    Same,
    Step,
    ValueHead,
    chain_of,
)

MOST_CLAUSES = 12
# At α = 0.95, an AND has no weights for more inputs.
MOST_LITERALS = 18
MOST_ATOMS = 20
ENDS = (HEAD, TAIL)
LOOP = Match((Same(),))

Part = Atom | Compare | Is | Same


def match_of(literal: ClauseLiteral) -> Match:
    return literal.operand if isinstance(literal, Not) else literal


def variables_of(part: Part) -> tuple[str, ...]:
    return (
        part.variables
        if isinstance(part, Atom | Compare)
        else (part.variable,)
        if isinstance(part, Is)
        else ENDS
    )


def ends_of(match: Match) -> list[str]:
    """Which of X and Y it mentions."""
    return [end for end in ENDS if any(end in variables_of(part) for part in match.parts)]


def atoms_of(match: Match) -> list[Atom]:
    return [part for part in match.parts if isinstance(part, Atom)]


def comparisons_of(match: Match) -> list[Compare]:
    return [part for part in match.parts if isinstance(part, Compare)]


def likeness_in(literal: ClauseLiteral) -> Compare | None:
    """Its `~`, if it has one."""
    return next((test for test in comparisons_of(match_of(literal)) if test.operator == LIKE), None)


def compares_values(clauses: Iterable[Literals]) -> bool:
    """Whether one of them has a `~`."""
    return any(map(likeness_in, itertools.chain(*clauses)))


def likeness(*properties: str) -> Match:
    """`p(X) ~ q(Y)`, or with no properties `X ~ Y`."""
    return Match((Compare(properties, ENDS, LIKE),))


def measures_for(literal: ClauseLiteral) -> tuple[str, ...]:
    test = likeness_in(literal)
    return PATH_MEASURES if test is None else VALUE_MEASURES if test.properties else NODE_MEASURES


def statements_of(match: Match) -> list[Atom | Compare]:
    """The parts that ask something of the graph."""
    return [part for part in match.parts if isinstance(part, Atom | Compare)]


def kind_of(literals: Literals) -> HeadKind:
    """What the clause infers."""
    if any(_gives_value(part) for one in literals for part in match_of(one).parts):
        return ValueHead
    return RelationHead if any(TAIL in ends_of(match_of(one)) for one in literals) else ClassHead


def is_loop(literals: Literals) -> bool:
    """Whether it holds for pairs (node, node) alone."""
    return LOOP in literals or kind_of(literals) is ClassHead


def _gives_value(part: Part) -> bool:
    return (
        isinstance(part.node, ValueName)
        if isinstance(part, Is)
        else isinstance(part, Compare) and part.gives_value
    )


def constants_of(match: Match) -> dict[str, Is]:
    return {part.variable: part for part in match.parts if isinstance(part, Is)}


def head_constants(literals: Literals) -> dict[str, Is]:
    """The ends that the clause fixes to a constant."""
    alone = (one.parts[0] for one in literals if isinstance(one, Match) and len(one.parts) == 1)
    return {part.variable: part for part in alone if isinstance(part, Is)}


def size_of(literals: Iterable[ClauseLiteral]) -> int:
    """How much there is to read: atoms, constants, negations and counts."""
    return sum(len(match_of(one).parts) + (isinstance(one, Not) or one.least > 1) for one in literals)


def distinct_pairs(match: Match) -> list[tuple[str, str]]:
    """The pairs of variables that must stand for different nodes. Whether X and Y must is up to the clause."""
    nodes = (v for part in match.parts for v in variables_of(part)[: 2 - _gives_value(part)])
    named = dict.fromkeys(v for v in nodes if not v.startswith(ANYTHING))
    return [(a, b) for a, b in itertools.combinations(named, 2) if not (a in ENDS and b in ENDS)]


def path_match(steps: Sequence[Step], least: int = 1) -> Match:
    chain = chain_of(steps)
    return Match(cast(tuple[Atom, ...], chain.operands), least) if isinstance(chain, And) else LOOP


def with_variables(match: Match, name: Callable[[str], str], ends: tuple[str, str] = ENDS) -> Match:
    """Renames the match's own variables, and X and Y to `ends`."""

    def renamed(part: Part) -> Part:
        names = tuple(ends[ENDS.index(v)] if v in ENDS else name(v) for v in variables_of(part))
        if isinstance(part, Atom | Compare):
            return replace(part, variables=names)
        return replace(part, variable=names[0]) if isinstance(part, Is) else part

    return replace(match, parts=tuple(map(renamed, match.parts)))


def turned(literals: Literals) -> Literals:
    """A relation's clause with X and Y exchanged, which holds for the reversed pairs."""
    matches = [with_variables(match_of(one), str, (TAIL, HEAD)) for one in literals]
    return tuple(
        Not(match) if isinstance(one, Not) else match for one, match in zip(literals, matches, strict=True)
    )


def named_apart(literals: Literals) -> Literals:
    """The same literals with no variable of their own in common, as a rule's text or a query needs them."""
    names = _FreshNames()
    matches = [with_variables(match_of(one), names.scope()) for one in literals]
    return tuple(
        Not(match) if isinstance(one, Not) else match for one, match in zip(literals, matches, strict=True)
    )


def canonical(parts: Sequence[Part], least: int = 1) -> Match:
    """The match with its parts in the order of a walk from X, or else from Y, and its variables named in that order.

    Raises:
        ValueError: Some part is linked to neither end.
    """
    left, ordered = list(parts), list[Part]()
    reached = ends_of(Match(tuple(parts)))[:1]
    while left:
        part = min(
            (one for one in left if set(variables_of(one)) & set(reached)),
            key=lambda one: (
                not set(variables_of(one)) <= set(reached),
                isinstance(one, Compare),
                getattr(one, "predicate", ""),
            ),
        )
        left.remove(part)
        ordered.append(part)
        reached += variables_of(part)
    return with_variables(Match(tuple(ordered), least), _FreshNames().scope())


def generator_of(literals: Literals) -> Match | None:
    """The literal that leads from X to Y: the first, but one with atoms before a test on values."""
    return next((one for one in _selective_first(literals) if len(ends_of(one)) == 2), None)


def _selective_first(literals: Literals) -> list[Match]:
    def breadth(match: Match) -> int:
        return 0 if atoms_of(match) else sum(1 + (one.operator in ORDERS) for one in comparisons_of(match))

    return sorted((one for one in literals if isinstance(one, Match)), key=breadth)


def leading_match(literals: Literals) -> Match:
    """The positive literal that a query starts from: one that gives a node to each end that is no constant."""
    free = set() if is_loop(literals) else set(ENDS) - head_constants(literals).keys()
    return next(one for one in _selective_first(literals) if statements_of(one) and free <= set(ends_of(one)))


def clause_problem(literals: Literals, kind: HeadKind = RelationHead) -> str | None:
    """The kind of rule that it is, in the plural, if it cannot be evaluated."""
    if len(literals) > MOST_LITERALS or sum(len(match_of(one).parts) for one in literals) > MOST_ATOMS:
        return f"of more than {MOST_LITERALS} literals or {MOST_ATOMS} atoms and constants"
    for literal in literals:
        match = match_of(literal)
        if (test := likeness_in(literal)) and literal != likeness(*test.properties):
            return "that negate or count ~, or have it between other nodes than X and Y"
        compares = any(
            isinstance(part, Same) or (isinstance(part, Is) and part.variable in ENDS) for part in match.parts
        )
        if isinstance(literal, Not) and (match.least > 1 or compares):
            return "that negate a count or an equality"
        if compares and (len(match.parts) > 1 or match.least > 1):
            return "that count an equality"
    held = [one for one in literals if isinstance(one, Match)]
    if not any(map(statements_of, held)):
        return "with an empty or wholly negated body"
    if kind_of(literals) is not kind:
        return "about one end only" if kind_of(literals) is ClassHead else "that take a value for a node"
    if kind is ClassHead:
        return None
    if (
        kind is ValueHead
        and sum(TAIL in variables_of(part) for one in literals for part in match_of(one).parts) > 1
    ):
        return "that use the inferred value more than once"
    if {end for one in held for end in ends_of(one)} != set(ENDS):
        return "about one end only"
    if generator_of(literals) is None and not head_constants(literals):
        return "that do not link X to Y"
    return None


class _FreshNames:
    def __init__(self) -> None:
        self._named = iter("ABCDEFGHIJKLMNOPQRSTUVW")
        self._unnamed: Iterator[str] = map("_{}".format, itertools.count(1))

    def scope(self) -> Callable[[str], str]:
        """Gives each variable that it is asked about a name that no earlier scope gave."""
        given: dict[str, str] = {}

        def name(variable: str) -> str:
            if variable not in given:
                given[variable] = next(self._unnamed if variable.startswith(ANYTHING) else self._named)
            return given[variable]

        return name
