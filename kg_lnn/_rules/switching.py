"""Takes the rules that a reviewer switched off, given by their text, out of a model."""

import logging
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._graph.names import Directory, Vocabulary, node_text
from .listing import body_text, list_rules
from .model import (
    Evidence,
    Learned,
    Rules,
    constants_in,
    names_in,
    predicates_in,
)
from .rule_lines import UnusableRuleError, body_of, parse_line
from .schema import shape_text
from .spellings import RuleSet, Twins, squeezed
from .tree import UNDIRECTED, Body, Branch, Clause, Constraint, Grade, Is, Pred
from .typed_constraints import constraint_of, is_constraint

_log = logging.getLogger("kg_lnn")


class Storage(NamedTuple):
    """How a graph stores its links."""

    relations: Directory[str]
    twins: Twins


_NO_GRAPH = Storage(Directory("relation", (), Vocabulary()), lambda _: ())


class ModelNames:
    """Finds what the names in a rule mean in a model, or else in its graph. One that neither has stays as typed."""

    def __init__(self, learned: Learned, storage: Storage = _NO_GRAPH) -> None:
        self._own = Directory("relation", predicates_in(learned.relations), learned.vocabulary)
        self._others, constants = storage.relations, constants_in(learned.relations)
        self._nodes = {text: one.node for one in constants for text in (node_text(one.node), one.text)}

    def predicate(self, name: str, arity: int) -> str:
        return self._own.find(name) or self._others.find(name) or name

    def constant(self, variable: str, text: str) -> Is:
        return Is(variable, self._nodes.get(text, text), text)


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


def rules_lost(learned: Learned, text: str, storage: Storage, spared: Collection[str]) -> list[str]:
    """The texts of the rules that go if this one is switched off."""
    lost = []
    for name, rules in without_rules(learned, [text], storage, spared).relations.items():
        if rules is not learned.relations[name]:
            before, after = (
                [rule.text for rule in list_rules(name, own, learned.shown) if not rule.adjustment]
                for own in (learned.relations[name], rules)
            )
            lost += [one for one in before if one not in after]
    return lost


def warn_of_surprises(
    learned: Learned, places: Mapping[str, str], storage: Storage, spared: Collection[str]
) -> None:
    """Warns if a text switches off no rule, or several. `places` has its file and line, or "" to pass it over."""
    names, typed = predicates_in(learned.relations), set(map(squeezed, places))
    for text, place in places.items():
        lost = rules_lost(learned, text, storage, spared) if place else []
        if lost[1:] and (others := [one for one in lost if squeezed(one) not in typed]):
            _log.warning("%s: this switches off, unless you accept it: %s", place, "; ".join(others))
        if not place or lost or without_rules(learned, [text], storage, spared) != learned:
            continue
        is_kept = any(
            name in learned.relations
            and any(grade.body in bodies for grade, _ in learned.relations[name].outputs["fact"].signed())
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


def without_rules(
    learned: Learned, texts: Collection[str], storage: Storage = _NO_GRAPH, spared: Collection[str] = ()
) -> Learned:
    """Without these rules in any of their spellings, but for those that are `spared`."""
    if not texts:
        return learned
    names, typed = predicates_in(learned.relations), set(map(squeezed, texts))
    bodies = bodies_off(texts, names, names, learned.vocabulary)
    off = RuleSet(texts, ModelNames(learned, storage), storage.twins, spared)

    def is_off(name: str, body: Body) -> bool:
        if isinstance(body, Branch):
            return off.covers_text(body_text(name, body, 1.0, learned.shown), wholly=False)
        if isinstance(body, Clause):
            return off.covers(name, body.literals)
        return body in bodies.get(name, ()) or off.covers_path(name, body)

    def without(name: str, rules: Rules) -> Rules:
        return _without_bodies(rules, {body for body in rules.bodies if is_off(name, body)})

    return replace(
        learned,
        relations={name: without(name, rules) for name, rules in learned.relations.items()},
        constraints=without_constraints(learned.constraints, texts, learned.vocabulary),
        shapes={
            one: its
            for one, its in learned.shapes.items()
            if squeezed(shape_text(one, learned.shown)) not in typed
        },
    )


def _without_bodies(rules: Rules, off: Collection[Body]) -> Rules:
    """No fact's score may rise, so a body that can lower one keeps its negative weights."""
    signed = dict(rules.outputs["fact"].signed())
    lowering = {
        body for body in off if _can_lower({g.offset: w for g, w in signed.items() if g.body == body})
    }

    def is_kept(grade: Grade, weight: float) -> bool:
        return grade.body not in off or (weight < 0 and grade.body in lowering)

    if all(is_kept(*term) for term in signed.items()):
        return rules
    outputs = {
        task: Pred.from_signed(pred.intercept, dict(term for term in pred.signed() if is_kept(*term)))
        for task, pred in rules.outputs.items()
    }
    bodies = {body: counts for body, counts in rules.bodies.items() if body not in off or body in lowering}
    rules = replace(rules, bodies=bodies, outputs=outputs)
    return rules if rules.no_rule or rules.infers else replace(rules, no_rule="its rules are switched off")


def _can_lower(by_offset: Mapping[int | None, float]) -> bool:
    """Each grade's truth is below that of the one before, so no sum is negative if no partial sum of weights is."""
    offsets = sorted(by_offset, key=lambda offset: -1 if offset is None else offset)
    return any(total < 0 for total in accumulate(by_offset[offset] for offset in offsets))
