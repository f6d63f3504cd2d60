"""What a job should add, update and retract. It knows no particular store: each only carries it out."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from kg_lnn._graph.names import TYPE_RELATION, Node, node_order
from kg_lnn._graph.values import TEXT, ValueName
from kg_lnn._inference.results import Fact
from kg_lnn._rules.tree import RelationHead, head_of
from kg_lnn.connectors._changes import DIGITS, Plan, Written, triple_of

if TYPE_CHECKING:
    from kg_lnn._graph.indexed import IndexedGraph


def split_off_kept(
    written: Iterable[Written], targets: Collection[str] | None, is_barred: Callable[[Fact], bool]
) -> tuple[list[Written], list[Written]]:
    """The facts that stay whatever the rules say, and the others.

    Those stay that a person has edited, and if there are `targets`, those of any other unless it `is_barred`.
    """
    kept, others = list[Written](), list[Written]()
    for old in written:
        is_outside = targets is not None and head_of(triple_of(old.fact)).name not in targets
        (kept if old.edited or (is_outside and not is_barred(old.fact)) else others).append(old)
    return kept, others


def make_plan(
    wanted: Iterable[Fact],
    kept: list[Written],
    written: Iterable[Written],
    graph: IndexedGraph,
    is_barred: Callable[[Fact], bool],
) -> Plan:
    """The changes that turn what was `written` into what is `wanted`. `graph` has the user's own facts."""
    plan = Plan(unchanged=[old for old in kept if not old.edited], edited=[old for old in kept if old.edited])
    missing = {triple_of(fact): fact for fact in wanted}
    for old in sorted(written, key=lambda old: old.run):
        new = missing.get(triple_of(old.fact))
        if old.misplaced or new is None or _spelling(new.tail) != _spelling(old.fact.tail):
            plan.retracted.append(old)
            continue
        del missing[triple_of(new)]
        if _values(new) == _values(old.fact) and not old.outdated:
            plan.unchanged.append(old)
        else:
            plan.updated.append(Written(replace(new, tail=old.fact.tail), old.run, handle=old.handle))
    plan.added = list(missing.values())
    if plan.retracted:
        types = (
            (graph.entities[node], TYPE_RELATION, graph.types[kind]) for kind, node in graph.typed.tolist()
        )
        gone = {triple_of(old.fact) for old in plan.retracted}
        unread = cache(lambda name: set(graph.unread_holders(name).tolist()))
        answered = (
            fact
            for fact in gone
            if isinstance(fact[2], ValueName)
            and (node := graph.entity_ids.get(fact[0])) is not None
            and (graph.values.at(fact[1], node) or node in unread(fact[1]))
        )
        barred = (triple_of(old.fact) for old in plan.retracted if is_barred(old.fact))
        plan.intended = len(gone.intersection(itertools.chain(graph.triples(), types, answered, barred)))
    return plan


def _spelling(tail: Node) -> tuple[str, str] | None:
    """A text with another tag is replaced. A number keeps its datatype: Virtuoso would not take the new one."""
    return (tail.value.kind, tail.tag * (tail.value.kind == TEXT)) if isinstance(tail, ValueName) else None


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


def place_of(fact: Fact) -> tuple[Node, ...]:
    """A node has one inferred value of a property, so that is one place whatever the value."""
    return triple_of(fact)[: 2 if isinstance(fact.tail, ValueName) else 3]


def capped(
    facts: list[Fact], per_node: int | None, total: int | None, present: Sequence[Fact] = ()
) -> list[Fact]:
    """The best facts that leave no node at either end of more than `per_node`, with those that are `present`."""
    if per_node is None and total is None:
        return facts
    kept, uses = [], Counter(node for fact in present for node in _ends(fact))
    for fact in best_first(facts):
        if per_node is None or all(uses[node] < per_node for node in _ends(fact)):
            uses.update(_ends(fact))
            kept.append(fact)
    return kept if total is None else kept[: max(0, total - len(present))]


def _ends(fact: Fact) -> set[Node]:
    return {fact.head, fact.tail} if isinstance(head_of(triple_of(fact)), RelationHead) else {fact.head}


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
