"""Turns a constraint as it was typed into a `Constraint`."""

from collections.abc import Callable, Sequence

from kg_lnn._base.errors import KgLnnError
from .clauses import ENDS, atoms_of
from .formulas import children
from .parser import CLAUSE_VARIABLE, parse_constraint
from .tree import (
    ASYMMETRIC,
    DISJOINT,
    DOMAIN,
    EXCLUSIVE,
    IRREFLEXIVE,
    ONE_HEAD,
    ONE_TAIL,
    RANGE,
    UNDIRECTED,
    And,
    Atom,
    Constraint,
    Formula,
    Match,
    Not,
)

# By the variables of atoms, numbered as they first appear.
_Shapes = dict[tuple[tuple[int, ...], ...], str]
_OF_ONE_RELATION: _Shapes = {
    ((0, 0),): IRREFLEXIVE,
    ((0, 1), (0, 2)): ONE_TAIL,
    ((0, 1), (2, 1)): ONE_HEAD,
    ((0, 1), (1, 0)): ASYMMETRIC,
}
_OF_GROUPS: _Shapes = {((0, 1),): EXCLUSIVE, ((0,),): DISJOINT}
_OF_DENIED_CLASSES: _Shapes = {((0,),): DOMAIN, ((1,),): RANGE}


def is_constraint(text: str) -> bool:
    """Whether it begins as one does, and as no other rule can."""
    word, _, rest = text.lower().replace("<", " <").replace(":-", " :-").strip().partition(" ")
    return word in ("false", UNDIRECTED) and not rest.lstrip().startswith("(")


def constraint_of(text: str, origin: str, predicate: Callable[[str, int], str], line: int = 1) -> Constraint:
    """`predicate` gives the relation or class that a name of some arity means.

    Raises:
        KgLnnError: The text is no constraint. The message begins with `origin` and `line`.
    """
    word, body = parse_constraint("\n" * (line - 1) + text.rstrip(".; "), origin)
    parts: Sequence[Formula] = children(body) if isinstance(body, And) else [body]
    if word == "false" and isinstance(body, Match) and (limit := _limit(body, predicate)):
        return limit
    is_counted = isinstance(body, Match) and body.least == 2
    parts = body.parts if isinstance(body, Match) and is_counted else parts
    held = [one for one in parts if isinstance(one, Atom)]
    denied = [one.operand for one in parts if isinstance(one, Not) and isinstance(one.operand, Atom)]
    variables = list(dict.fromkeys(v for atom in [*held, *denied] for v in atom.variables))
    if len(held + denied) == len(parts) and all(map(CLAUSE_VARIABLE.fullmatch, variables)):
        first, rest = ([predicate(a.predicate, len(a.variables)) for a in own] for own in (held, denied))
        shapes, ends = ([tuple(map(variables.index, a.variables)) for a in own] for own in (held, denied))
        if word == UNDIRECTED and shapes == [(0, 1)] and not denied and not is_counted:
            return Constraint(UNDIRECTED, tuple(first))
        if word == "false" and (kind := _kind(first, shapes, set(ends), is_counted)):
            return Constraint(kind, (*sorted(set(first)), *sorted(set(rest))))
    raise KgLnnError(
        f"{origin}:{line}: this is no kind of constraint that kg-lnn has, such as false <- father(X,Y), father(X,A)"
    )


def _limit(counted: Match, predicate: Callable[[str, int], str]) -> Constraint | None:
    """As in a clause, X and Y stay put, and what is counted is the other variable."""
    link, *classes = atoms = sorted(atoms_of(counted) or [Atom("", ())], key=lambda one: -len(one.variables))
    others = tuple(name for name in link.variables if name not in ENDS and CLAUSE_VARIABLE.fullmatch(name))
    if (
        len(atoms) == len(counted.parts) <= len(link.variables) == 2 <= counted.least
        and len(others) == len(set(link.variables).intersection(ENDS)) == 1
        and all(one.variables == others for one in classes)
    ):
        names = tuple(predicate(one.predicate, len(one.variables)) for one in atoms)
        return Constraint(ONE_TAIL if link.variables[0] in ENDS else ONE_HEAD, names, counted.least - 1)
    return None


def _kind(
    names: list[str], shapes: list[tuple[int, ...]], denied: set[tuple[int, ...]], is_counted: bool
) -> str | None:
    if denied:
        return _OF_DENIED_CLASSES.get(tuple(denied)) if shapes == [(0, 1)] else None
    if len(set(names)) == len(names) > 1 and (is_counted or len(names) == 2):
        return _OF_GROUPS.get(tuple(set(shapes)))
    return None if is_counted or len(set(names)) > 1 else _OF_ONE_RELATION.get(tuple(shapes))
