"""The plain rules as Datalog with stratified negation, in the syntax of clingo, DLV and Prolog."""

import itertools
import json
import logging
import re
from collections.abc import Iterator, Mapping

from .._learned import Learned, predicates_in
from .._names import identifiers
from .._templates.forms import atoms_in
from .._tree import And, Atom, Formula, Not, Or
from .plain_rules import plain_rules

_log = logging.getLogger("kg_lnn")
_LOST = (
    "Weights, walk counts, negated rules and conditions on one end are lost. Each rule whose own "
    "confidence is at least {} fires alone, so the facts differ from those of `kg-lnn infer`."
)


def export_datalog(learned: Learned, relations: list[str], min_confidence: float, rule: int | None) -> str:
    """Heads get names of their own, since the rules were learned for one pass over known facts."""
    names = sorted(predicates_in(learned.relations))
    stems = [
        re.sub(r"^[^A-Za-z0-9]*(.?)", lambda first: first[1].lower(), learned.shown[name]) for name in names
    ]
    spelled = identifiers([*stems, *(f"inferred_{stem}" for stem in stems)], reserved={"not"}.__contains__)
    known, inferred = (
        dict(zip(names, spelled, strict=False)),
        dict(zip(names, spelled[len(names) :], strict=True)),
    )
    _log.warning(_LOST.format(min_confidence))
    lines = [f"% {_LOST.format(min_confidence)}"]
    lines += [f"% {known[name]} stands for {json.dumps(name)}" for name in names if known[name] != name]
    writer = _Writer(known)
    for one in plain_rules(learned, relations, rule):
        if rule is not None or one.confidence >= min_confidence:
            head = Atom(inferred[one.head.predicate], one.head.variables)
            distinct = [" != ".join(head.variables)] * (len(head.variables) == 2 and not one.self_loops)
            lines.append(f"% confidence {one.confidence:.2f}, support {one.counts.support}")
            lines += writer.clauses(head, one.body, distinct, set(head.variables))
    return "\n".join(lines) + "\n"


class _Writer:
    def __init__(self, names: Mapping[str, str]) -> None:
        self._names, self._numbers = names, itertools.count(1)

    def clauses(self, head: Atom, body: Formula, context: list[str], outside: set[str]) -> Iterator[str]:
        """`context` holds literals that every clause repeats, and `outside` the variables that they share."""
        if isinstance(body, Or):
            for operand in body.operands:
                yield from self.clauses(head, operand, context, outside)
            return
        parts = sorted(_conjuncts(body), key=lambda part: (not isinstance(part, Atom), isinstance(part, Not)))
        uses = [{v for atom in atoms_in(part) for v in atom.variables} for part in parts]
        literals = list(context)
        for i, part in enumerate(parts):
            if isinstance(part, Atom):
                literals.append(_text(Atom(self._names[part.predicate], part.variables)))
                continue
            shared = uses[i] & outside.union(*uses[:i], *uses[i + 1 :])
            # No mangled name holds two underscores in a row.
            helper = Atom(f"part__{next(self._numbers)}", tuple(sorted(shared)))
            binding = [literal for literal in literals if " " not in literal]
            yield from self.clauses(
                helper, part.operand if isinstance(part, Not) else part, binding, outside | shared
            )
            literals.append("not " * isinstance(part, Not) + _text(helper))
        yield f"{_text(head)} :- {', '.join(sorted(literals, key=lambda literal: ' ' in literal))}."


def _conjuncts(formula: Formula) -> list[Formula]:
    return (
        [part for operand in formula.operands for part in _conjuncts(operand)]
        if isinstance(formula, And)
        else [formula]
    )


def _text(atom: Atom) -> str:
    variables = (f"V{variable}" if variable.startswith("_") else variable for variable in atom.variables)
    return f"{atom.predicate}({','.join(variables)})" if atom.variables else atom.predicate
