"""Reads a rule out in plain English."""

import re
from collections.abc import Mapping

from .clauses import LOOP, constants_of, head_constants, match_of, named_apart, statements_of
from .printer import constant_text, head_statement, value_text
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
    LIKE,
    ONE_HEAD,
    ONE_TAIL,
    RANGE,
    STARTS_WITH,
    TAIL,
    UNDIRECTED,
    And,
    Atom,
    Body,
    ClauseLiteral,
    Compare,
    Constants,
    Constraint,
    Edges,
    Is,
    Literals,
    Match,
    Not,
)

_PREPOSITIONS = frozenset({"at", "by", "for", "from", "in", "into", "of", "on", "to", "with"})
_COMPARISONS = {
    EQUALS: "is",
    EQUALS_IN_ANY_CASE: "is, but for letter case,",
    STARTS_WITH: "starts with",
    LIKE: "is like",
    "<": "is less than",
    "<=": "is at most",
    ">": "is more than",
    ">=": "is at least",
}
_PLAIN_WORDS = re.compile(r"[A-Za-z]+([ _-][A-Za-z]+)*")


def clause_words(relation: str, literals: Literals, shown: Mapping[str, str]) -> str:
    fixed = head_constants(literals)
    reasons = filter(None, (_literal(one, fixed, shown) for one in named_apart(literals)))
    return (
        f"If {', and '.join(reasons)}, then {_statement(head_statement(relation, literals), fixed, shown)}."
    )


def body_words(relation: str, body: Body, weight: float, shown: Mapping[str, str]) -> str:
    """For a body of a wide sum."""
    if isinstance(body, Edges):
        reason = f"{body.variable} has links, and the more so the more it has"
    elif isinstance(body, Constants):
        reason = (
            f"rules hold that name this very {body.variable}, and the more so the more confident they are"
        )
    else:
        parts = body.operands if isinstance(body, And) else (body,)
        reason = " and ".join(_atom(one, {}, shown) if isinstance(one, Atom) else "X is Y" for one in parts)
    fact = _atom(Atom(relation, (HEAD, TAIL)), {}, shown)
    return f"If {reason}, it is {'more' if weight > 0 else 'less'} likely that {fact}."


def constraint_words(constraint: Constraint, shown: Mapping[str, str]) -> str:
    first, *rest = names = [shown.get(name, name) for name in constraint.predicates]
    classes = " or ".join(map(with_article, rest))
    links, s = (
        (f"one {first} link", "s") if constraint.most == 1 else (f"{constraint.most} {first} links", "")
    )
    return {
        UNDIRECTED: f"The direction of {with_article(first)} link means nothing.",
        ONE_TAIL: f"At most {links} leave{s} a node{classes and ' for '}{classes}.",
        ONE_HEAD: f"At most {links} enter{s} a node{classes and ' from '}{classes}.",
        IRREFLEXIVE: f"No {first} link joins a node to itself.",
        ASYMMETRIC: f"No {first} link has its reverse.",
        EXCLUSIVE: f"A pair has at most one of the links {', '.join(names)}.",
        DISJOINT: f"A node has at most one of the classes {', '.join(names)}.",
        DOMAIN: f"Every {first} link leaves {classes}.",
        RANGE: f"Every {first} link enters {classes}.",
    }[constraint.kind]


def _literal(literal: ClauseLiteral, fixed: Mapping[str, Is], shown: Mapping[str, str]) -> str:
    match: Match = match_of(literal)
    if match == LOOP:
        return f"{HEAD} is {TAIL}"
    text = " and ".join(
        _statement(one, {**constants_of(match), **fixed}, shown) for one in statements_of(match)
    )
    if isinstance(literal, Not):
        return f"the graph does not say that {text}"
    return text if match.least == 1 else f"in at least {match.least} ways {text}"


def _statement(part: Atom | Compare, constants: Mapping[str, Is], shown: Mapping[str, str]) -> str:
    if isinstance(part, Atom):
        return _atom(part, constants, shown)
    nodes = _nodes(part, constants)
    sides = [
        f"the {shown.get(name, name)} of {node}" for name, node in zip(part.properties, nodes, strict=False)
    ]
    if part.constant:
        sides = [" minus ".join(sides), value_text(part.constant)]
    left, right = [*sides, *nodes[len(part.properties) :]]
    return f"{left} {_COMPARISONS[part.operator]} {right}"


def _nodes(part: Atom | Compare, constants: Mapping[str, Is]) -> list[str]:
    return [
        constant_text(constants[v]) if v in constants else "something" if v.startswith(ANYTHING) else v
        for v in part.variables
    ]


def _atom(atom: Atom, constants: Mapping[str, Is], shown: Mapping[str, str]) -> str:
    first, *rest = _nodes(atom, constants)
    name = shown.get(atom.predicate, atom.predicate)
    return f"{first} {_verb(name)} {rest[0]}" if rest else f"{first} is {with_article(name)}"


def _verb(name: str) -> str:
    """A noun does not tell its direction: X may be Y's aunt, or have the birthplace Y. So it stays a link."""
    words = (
        re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", name).lower().split() if _PLAIN_WORDS.fullmatch(name) else []
    )
    if len(words) > 1 and words[0] in ("has", "is", "was"):
        return " ".join(words)
    if len(words) > 1 and words[-1] in _PREPOSITIONS:
        is_verb = (
            words[0].endswith(("s", "ed")) and not words[0].endswith("ss") and words[-1] not in ("by", "of")
        )
        return " ".join(words if is_verb else ["is", *words])
    return f"has {with_article(name)} link to"


def with_article(name: str) -> str:
    return f"{'an' if re.match('(?i)[aeio]|u(?!ni|s)', name) else 'a'} {name}"
