"""The plain rules as Datalog with stratified negation, in the syntax of clingo, DLV and Prolog."""

import itertools
import json
import logging
import re
from collections.abc import Iterator, Mapping

from kg_lnn._graph.names import Node, identifiers, node_text
from kg_lnn._graph.values import NUMBER, Value, ValueName
from kg_lnn._rules.clauses import (
    ENDS,
    LOOP,
    atoms_of,
    comparisons_of,
    constants_of,
    distinct_pairs,
    ends_of,
    head_constants,
    kind_of,
    match_of,
    named_apart,
    statements_of,
)
from kg_lnn._rules.formulas import comparisons_in, free_variables
from kg_lnn._rules.model import Learned, predicates_in
from kg_lnn._rules.tree import (
    EQUALS,
    HEAD,
    ORDERS,
    TAIL,
    And,
    Atom,
    ClassHead,
    Compare,
    Formula,
    Literals,
    Not,
    Or,
    ValueHead,
)
from .plain_rules import plain_rules

_log = logging.getLogger("kg_lnn")
_LOST = (
    "Weights and constraints are lost, and with a wide sum also its walk counts and adjustments. Each rule whose own "
    "confidence is at least {} fires alone, so the facts may differ from those of `kg-lnn infer`."
)


def export_datalog(
    learned: Learned, relations: list[str], min_confidence: float, rule: int | None, *, recursive: bool
) -> str:
    """Heads get names of their own. If it is `recursive`, a positive atom matches both the stored and the inferred."""
    names = sorted(predicates_in(learned.relations))
    stems = [
        re.sub(r"^[^A-Za-z0-9]*(.?)", lambda first: first[1].lower(), learned.shown[name]) for name in names
    ]
    spelled = iter(
        identifiers(
            [start + stem for start in ("", "inferred_", "any_") for stem in stems], {"not"}.__contains__
        )
    )
    known, inferred, either = ({name: next(spelled) for name in names} for _ in range(3))
    _log.warning(_LOST.format(min_confidence))
    lines = [f"% {_LOST.format(min_confidence)}"]
    lines += [f"% {known[name]} stands for {json.dumps(name)}" for name in names if known[name] != name]
    lines += [f"{known[name]}(Y,X) :- {known[name]}(X,Y)." for name in learned.undirected if name in known]
    for name in relations * recursive:
        ends = (
            ["(X)"]
            if learned.relations[name].kind is ClassHead
            else ["(X,Y)", *["(Y,X)"] * (name in learned.undirected)]
        )
        lines += [
            f"{either[name]}{ends[0]} :- {own[name]}{end}." for own in (known, inferred) for end in ends
        ]
    writer = _Writer(known, known | {name: either[name] for name in relations * recursive})
    for one in plain_rules(learned, relations, rule):
        if rule is not None or one.counts.confidence >= min_confidence:
            parts = one.body if isinstance(one.body, tuple) else [one.body]
            named = head_constants(one.body).values() if isinstance(one.body, tuple) else ()
            if not all(_can_compare(test) for part in parts for test in comparisons_in(part)) or any(
                isinstance(end.node, ValueName) and _wraps(end.node.value) for end in named
            ):
                _log.warning(
                    "left out a rule of %r: Datalog has no fractions, prefixes, letter case or integers past 32 bits",
                    one.head.predicate,
                )
                continue
            head = Atom(inferred[one.head.predicate], one.head.variables)
            distinct = [" != ".join(head.variables)] * (len(head.variables) == 2 and not one.self_loops)
            lines.append(f"% confidence {one.counts.confidence:.2f}, support {one.counts.support}")
            if isinstance(one.body, tuple):
                lines += writer.theory_clause(head.predicate, known[one.head.predicate], one.body)
            else:
                lines += writer.clauses(head, one.body, distinct, set(head.variables))
    return "\n".join(lines) + "\n"


class _Writer:
    def __init__(self, stored: Mapping[str, str], held: Mapping[str, str]) -> None:
        """The predicates that a negation and a positive atom match."""
        self._stored, self._held, self._numbers = stored, held, itertools.count(1)

    def theory_clause(self, head: str, stated: str, literals: Literals) -> Iterator[str]:
        """A negation with variables of its own gets a predicate of its own, and a count is an aggregate."""
        ends = {end: _constant(one.node) for end, one in head_constants(literals).items()}
        x, y = ends.get(HEAD, HEAD), ends.get(TAIL, TAIL)
        kind, body = kind_of(literals), list[str]()
        tests = {ValueHead: [f"not {stated}({x},_)"], ClassHead: []}.get(
            kind, [f"{x} {'=' if LOOP in literals else '!='} {y}"]
        )
        for literal in named_apart(literals):
            match, spelled = match_of(literal), self._stored if isinstance(literal, Not) else self._held
            names = {v: _constant(one.node) for v, one in constants_of(match).items()} | ends
            atoms = [
                Atom(spelled[a.predicate], tuple(names.get(v, v) for v in a.variables))
                for a in atoms_of(match)
            ]
            apart = [f"{names.get(a, a)} != {names.get(b, b)}" for a, b in distinct_pairs(match)]
            own = [
                v
                for v in dict.fromkeys(v for a in statements_of(match) for v in a.variables)
                if v not in (*ENDS, *names)
            ]
            compared = [
                text for test in comparisons_of(match) for text in self._comparison(test, names, spelled)
            ]
            text = ", ".join([*map(_text, atoms), *compared, *apart])
            if not isinstance(literal, Not) and match.least == 1:
                body += filter(None, [text])
            elif isinstance(literal, Not) and len(atoms) == 1 and not own and not compared:
                tests.append(f"not {text}")
            else:
                helper = _text(
                    Atom(f"part__{next(self._numbers)}", tuple(e for e in ends_of(match) if e not in ends))
                )
                if match.least == 1:
                    yield f"{helper} :- {text}."
                    tests.append(f"not {helper}")
                    continue
                # The first grounding binds the ends, and a second copy, with other variables, is counted.
                copy = {v: f"{v}_" for v in own}
                again = [_text(Atom(a.predicate, tuple(copy.get(v, v) for v in a.variables))) for a in atoms]
                again += [
                    text
                    for test in comparisons_of(match)
                    for text in self._comparison(test, names | copy, spelled)
                ]
                again += [
                    f"{(names | copy).get(a, a)} != {(names | copy).get(b, b)}"
                    for a, b in distinct_pairs(match)
                ]
                counted = ",".join(map(_variable, copy.values())) or "1"
                yield f"{helper} :- {text}, #count {{ {counted} : {', '.join(again)} }} >= {match.least}."
                body.append(helper)
        yield f"{head}({x if kind is ClassHead else f'{x},{y}'}) :- {', '.join([*body, *tests])}."

    def _comparison(self, test: Compare, names: Mapping[str, str], spelled: Mapping[str, str]) -> list[str]:
        """A property is a predicate of a node and a value. Adding 0 fails for what is no number."""
        own = [TAIL] if test.gives_value else [f"Value{next(self._numbers)}" for _ in test.properties]
        nodes = (names.get(v, v) for v in test.variables)
        atoms = [
            _text(Atom(spelled[name], ends))
            for name, ends in zip(test.properties, zip(nodes, own, strict=False), strict=True)
        ]
        if test.constant:
            own = [
                " - ".join(own) + " + 0" * (test.constant.kind == NUMBER and len(own) == 1),
                _constant(ValueName(test.constant)),
            ]
        return atoms if test.gives_value else [*atoms, f" {test.operator} ".join(own)]

    def clauses(
        self, head: Atom, body: Formula, context: list[str], outside: set[str], *, is_negated: bool = False
    ) -> Iterator[str]:
        """`context` holds literals that every clause repeats, and `outside` the variables that they share."""
        if isinstance(body, Or):
            for operand in body.operands:
                yield from self.clauses(head, operand, context, outside, is_negated=is_negated)
            return
        parts = sorted(_conjuncts(body), key=lambda part: (not isinstance(part, Atom), isinstance(part, Not)))
        uses = [set(free_variables(part)) for part in parts]
        literals, spelled = list(context), self._stored if is_negated else self._held
        for i, part in enumerate(parts):
            if isinstance(part, Atom):
                literals.append(_text(Atom(spelled[part.predicate], part.variables)))
                continue
            if isinstance(part, Compare):
                literals += self._comparison(part, {}, spelled)
                continue
            shared = uses[i] & outside.union(*uses[:i], *uses[i + 1 :])
            # No mangled name holds two underscores in a row.
            helper = Atom(f"part__{next(self._numbers)}", tuple(sorted(shared)))
            binding = [literal for literal in literals if " " not in literal]
            yield from self.clauses(
                helper,
                part.operand if isinstance(part, Not) else part,
                binding,
                outside | shared,
                is_negated=is_negated or isinstance(part, Not),
            )
            literals.append("not " * isinstance(part, Not) + _text(helper))
        yield f"{_text(head)} :- {', '.join(sorted(literals, key=lambda literal: ' ' in literal))}."


def _conjuncts(formula: Formula) -> list[Formula]:
    return (
        [part for operand in formula.operands for part in _conjuncts(operand)]
        if isinstance(formula, And)
        else [formula]
    )


def _can_compare(test: Compare) -> bool:
    return test.operator in (EQUALS, *ORDERS) and not (
        test.constant and (isinstance(test.constant.datum, float) or _wraps(test.constant))
    )


def _wraps(value: Value) -> bool:
    """clingo would silently take it for another number."""
    return isinstance(value.datum, int) and not -(2**31) <= value.datum < 2**31


def _constant(node: Node) -> str:
    """A value that is no whole number or boolean is always a string, so that texts sort among each other."""
    text = node_text(node)
    if isinstance(node, ValueName):
        if isinstance(node.value.datum, int):
            return text
    elif re.fullmatch(r"[a-z][A-Za-z0-9_]*", text) and text != "not":
        return text
    return '"' + text.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})) + '"'


def _variable(variable: str) -> str:
    return f"V{variable}" if variable.startswith("_") else variable


def _text(atom: Atom) -> str:
    variables = map(_variable, atom.variables)
    return f"{atom.predicate}({','.join(variables)})" if atom.variables else atom.predicate
