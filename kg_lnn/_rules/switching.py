"""Takes the rules that a reviewer switched off, given by their text, out of a model."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, compress

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._graph.names import Directory, Vocabulary, node_text
from .alternatives import alternatives
from .clauses import literals_of
from .model import (
    ConfidenceMap,
    Evidence,
    Learned,
    MinedRules,
    Rules,
    TemplateRules,
    constants_in,
    names_in,
    predicates_in,
)
from .printer import branch_texts
from .rule_lines import UnusableRuleError, body_of, parse_line
from .tree import UNDIRECTED, Body, ClauseLiteral, Constraint, Grade, Is, Or, Pred, Theory, is_path
from .typed_clauses import clause_of, head_name
from .typed_constraints import constraint_of, is_constraint

_log = logging.getLogger("kg_lnn")


def bodies_off(
    texts: Iterable[str], relations: Collection[str], types: Collection[str], vocabulary: Vocabulary
) -> dict[str, set[Body]]:
    """By relation. A rule about names that are not there is off anyway, and other shapes are templates'."""
    directories = {1: Directory("type", types, vocabulary), 2: Directory("relation", relations, vocabulary)}

    def meaning(name: str, arity: int) -> str:
        return directories[arity].find(name) or name

    off: dict[str, set[Body]] = {}
    for text in texts:
        try:
            rule = parse_line(text)
            off.setdefault(meaning(rule.head.predicate, 2), set()).add(body_of(rule, meaning))
        except UnusableRuleError:
            continue
    return off


def clauses_off(
    texts: Iterable[str], predicate: Callable[[str, int], str], constant: Callable[[str, str], Is]
) -> dict[str, set[frozenset[ClauseLiteral]]]:
    """By relation, the texts that are clauses. The two functions are as for `clause_of`."""
    off: dict[str, set[frozenset[ClauseLiteral]]] = {}
    for text in texts:
        with suppress(UnusableRuleError):
            rule = parse_line(text)
            literals = frozenset(clause_of(rule, predicate, constant))
            off.setdefault(head_name(rule, predicate), set()).add(literals)
    return off


def unconstrained(learned: Learned) -> Learned:
    """Undirected relations stay so, since the rules were learned that way."""
    return replace(
        learned, constraints={one: its for one, its in learned.constraints.items() if one.kind == UNDIRECTED}
    )


def without_constraints(
    constraints: Mapping[Constraint, Evidence], texts: Iterable[str], vocabulary: Vocabulary
) -> dict[Constraint, Evidence]:
    """Switching off part of a group, as two of its relations, frees nothing: the whole group must be named."""
    directory, off = Directory("name", names_in({}, constraints), vocabulary), set()
    for text in filter(is_constraint, texts):
        with suppress(KgLnnError):
            off.add(constraint_of(text, "rule", lambda name, _: directory.find(name) or name))
    return {one: evidence for one, evidence in constraints.items() if one not in off}


def warn_of_unknown_rules(learned: Learned, places: Mapping[str, str]) -> None:
    """`places` has the file and line of each rule's text, or "" for one to pass over."""
    names = predicates_in(learned.relations)
    for text, place in places.items():
        if not place or without_rules(learned, [text]) != learned:
            continue
        is_kept = any(
            isinstance(rules := learned.relations.get(name), MinedRules)
            and any(grade.body in bodies for grade, _ in rules.preds["fact"].signed())
            for name, bodies in bodies_off([text], names, names, learned.vocabulary).items()
        )
        if is_kept:
            _log.warning(
                "%s: %s stays on, since without it there would be more facts; learn with %s to drop it",
                place,
                text,
                option("review"),
            )
        else:
            _log.warning("%s: the model has no rule %s", place, text)


def without_rules(learned: Learned, texts: Collection[str]) -> Learned:
    if not texts:
        return learned
    names = predicates_in(learned.relations)
    off, squeezed = bodies_off(texts, names, names, learned.vocabulary), set(map(_squeezed, texts))

    directory = Directory("relation", names, learned.vocabulary)
    nodes = {
        text: one.node for one in constants_in(learned.relations) for text in (node_text(one.node), one.text)
    }
    clauses = clauses_off(
        texts,
        lambda name, _: directory.find(name) or name,
        lambda variable, text: Is(variable, nodes.get(text, text), text),
    )

    def without(name: str, rules: Rules) -> Rules:
        if isinstance(rules, MinedRules) and rules.theory:
            return _without_clauses(rules, rules.theory, clauses.get(name, ()))
        if isinstance(rules, MinedRules):
            return _without_bodies(rules, off.get(name, ()))
        listed = branch_texts(rules.definitions, learned.shown)
        # A rule that is not listed as it stands may be part of a wider one.
        inside = alternatives(text for text in texts if _squeezed(text) not in map(_squeezed, listed))
        is_on = (
            _squeezed(text) not in squeezed and inside.isdisjoint(alternatives([text])) for text in listed
        )
        return _with_branches(rules, list(compress(range(len(listed)), is_on)))

    return replace(
        learned,
        relations={name: without(name, rules) for name, rules in learned.relations.items()},
        constraints=without_constraints(learned.constraints, texts, learned.vocabulary),
    )


def _without_clauses(
    rules: MinedRules, theory: Theory, off: Collection[frozenset[ClauseLiteral]]
) -> MinedRules:
    on = [frozenset(literals_of(clause)) not in off for clause in theory.clauses]
    return replace(
        rules,
        theory=Theory(theory.beta, tuple(compress(theory.weights, on)), tuple(compress(theory.clauses, on))),
        clauses=tuple(compress(rules.clauses, on)),
        no_rule=rules.no_rule or (None if any(on) else "its rules are switched off"),
    )


def _with_branches(rules: TemplateRules, kept: list[int]) -> TemplateRules:
    *before, last = rules.definitions
    if len(kept) == len(rules.branches):
        return rules
    if not kept or not isinstance(body := last.body, Or):
        return replace(rules, confidence=ConfidenceMap(), no_rule="its rule is switched off")
    body = replace(
        body, weights=tuple(body.weights[i] for i in kept), operands=tuple(body.operands[i] for i in kept)
    )
    return replace(
        rules,
        definitions=(*before, replace(last, body=body)),
        branches=tuple(rules.branches[i] for i in kept),
    )


def _without_bodies(rules: MinedRules, off: Collection[Body]) -> MinedRules:
    """No fact's score may rise, so a body that can lower one keeps its negative weights."""
    signed = dict(rules.preds["fact"].signed())
    lowering = {
        body for body in off if _can_lower({g.offset: w for g, w in signed.items() if g.body == body})
    }

    def is_kept(grade: Grade, weight: float) -> bool:
        return grade.body not in off or (weight < 0 and grade.body in lowering)

    if all(is_kept(*term) for term in signed.items()):
        return rules
    preds = {
        task: Pred.from_signed(pred.intercept, dict(term for term in pred.signed() if is_kept(*term)))
        for task, pred in rules.preds.items()
    }
    bodies = {body: counts for body, counts in rules.bodies.items() if body not in off or body in lowering}
    supported = any(weight > 0 and is_path(grade.body) for grade, weight in preds["fact"].signed())
    return replace(
        rules,
        bodies=bodies,
        preds=preds,
        no_rule=rules.no_rule or (None if supported else "its rules are switched off"),
    )


def _can_lower(by_offset: Mapping[int | None, float]) -> bool:
    """Each grade's truth is below that of the one before, so no sum is negative if no partial sum of weights is."""
    offsets = sorted(by_offset, key=lambda offset: -1 if offset is None else offset)
    return any(total < 0 for total in accumulate(by_offset[offset] for offset in offsets))


def _squeezed(text: str) -> str:
    return "".join(text.split())
