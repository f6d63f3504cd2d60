"""What a job should add, update and retract. It knows no particular store: each only carries it out."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from typing import TYPE_CHECKING

from kg_lnn._graph.names import TYPE_RELATION, Node, Triple, node_order
from kg_lnn._graph.values import ValueName
from kg_lnn._inference.results import Fact
from kg_lnn._rules.tree import RelationHead, head_of
from kg_lnn.connectors._changes import DIGITS, Plan, Written, triple_of

if TYPE_CHECKING:
    from kg_lnn._graph.indexed import IndexedGraph


def make_plan(
    wanted: Iterable[Fact],
    written: Iterable[Written],
    graph: IndexedGraph,
    targets: Collection[str] | None = None,
    rejected: Iterable[Triple] = (),
) -> Plan:
    """The changes that turn what was `written` into what is `wanted`.

    Args:
        graph: The user's own facts.
        targets: If given, facts of any other relation or type stay as they are.
        rejected: Facts that a review has turned down.
    """
    plan, missing = Plan(), {triple_of(fact): fact for fact in wanted}
    for old in sorted(written, key=lambda old: old.run):
        triple = triple_of(old.fact)
        if targets is not None and head_of(triple).name not in targets:
            plan.unchanged.append(old)
        elif old.misplaced or (new := missing.pop(triple, None)) is None:
            plan.retracted.append(old)
        elif _values(new) == _values(old.fact):
            plan.unchanged.append(old)
        else:
            plan.updated.append(Written(new, old.run, handle=old.handle))
    plan.added = list(missing.values())
    if plan.retracted:
        types = (
            (graph.entities[node], TYPE_RELATION, graph.types[kind]) for kind, node in graph.typed.tolist()
        )
        gone = {triple_of(old.fact) for old in plan.retracted}
        answered = (
            fact
            for fact in gone
            if isinstance(fact[2], ValueName)
            and fact[0] in graph.entity_ids
            and graph.values.at(fact[1], graph.entity_ids[fact[0]])
        )
        plan.intended = len(gone.intersection(itertools.chain(graph.triples(), types, answered, rejected)))
    return plan


def _values(fact: Fact) -> tuple[float, float, str, float | None]:
    return round(fact.confidence, DIGITS), round(fact.score, DIGITS), fact.rule or "", fact.probability


def best_first(facts: Iterable[Fact]) -> list[Fact]:
    """Ties go by name, so that a cap picks the same facts in every run."""

    def rank(fact: Fact) -> tuple[object, ...]:
        confidence, score, *_ = _values(fact)
        probability = (
            fact.probability if isinstance(fact.probability, float) else 0.0
        )  # A mark may have been edited.
        return -probability, -confidence, -score, fact.relation, node_order(fact.head), node_order(fact.tail)

    return sorted(facts, key=rank)


def capped(facts: list[Fact], per_node: int | None, total: int | None) -> list[Fact]:
    """The best facts that leave no node at either end of more than `per_node`."""
    if per_node is None and total is None:
        return facts
    kept, uses = [], Counter[Node]()
    for fact in best_first(facts):
        ends = {fact.head, fact.tail} if isinstance(head_of(triple_of(fact)), RelationHead) else {fact.head}
        if per_node is None or all(uses[node] < per_node for node in ends):
            uses.update(ends)
            kept.append(fact)
    return kept[:total]


def fitting(facts: Iterable[Fact], graph: IndexedGraph) -> list[Fact]:
    """The facts whose ends are typed like those of some known fact of the relation.

    Two nodes are typed alike if neither has a type, or if one's types include the other's.
    """
    listed: dict[int, list[int]] = {}
    for type_id, entity in graph.typed.tolist():
        listed.setdefault(entity, []).append(type_id)
    kinds = {frozenset[int](): 0}
    kind_of = [kinds.setdefault(frozenset(listed.get(i, ())), len(kinds)) for i in range(len(graph.entities))]
    types_of = list(kinds)

    @cache
    def seen(relation: int) -> set[tuple[int, int]]:
        return {(kind_of[head], kind_of[tail]) for head, tail in graph.pairs(relation).tolist()}

    def alike(kind: int, other: int) -> bool:
        fewer, more = sorted((types_of[kind], types_of[other]), key=len)
        return fewer <= more if fewer else not more

    @cache
    def fits(relation: int, head: int, tail: int) -> bool:
        known = seen(relation)
        return not known or (head, tail) in known or any(alike(head, h) and alike(tail, t) for h, t in known)

    ids, relations = graph.entity_ids, graph.relation_ids
    return [
        fact
        for fact in facts
        if fact.relation not in relations
        or isinstance(fact.tail, ValueName)
        or fact.tail not in ids
        or fits(relations[fact.relation], kind_of[ids[fact.head]], kind_of[ids[fact.tail]])
    ]
