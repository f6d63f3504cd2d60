"""Facts that a caller passes in, matched to a graph's names."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import (
    TYPE_RELATION,
    TYPE_RELATIONS,
    Directory,
    Name,
    Node,
    Triple,
    as_triple,
    node_text,
)
from kg_lnn._graph.values import TEXT, Value, ValueName, typed_value, value_of
from kg_lnn._grounding.programs import node_id
from kg_lnn._rules.tree import KIND_NAMES, ClassHead, Head, RelationHead, ValueHead, head_of
from .results import Fact

_log = logging.getLogger("kg_lnn")


def match_facts(
    graph: IndexedGraph,
    facts: Iterable[Triple | Fact],
    heads: Collection[Head],
    warn_of_entities: bool = True,
    warn_of_relations: bool = True,
) -> list[Triple]:
    """Names that nothing matches stay as typed, and one warning for each kind gives the nearest.

    Facts that a node has a class or a value are kept only for the classes and properties among `heads`.
    """
    targets, types, properties = ({one.name for one in heads if isinstance(one, kind)} for kind in KIND_NAMES)
    given = [_as_given(fact, bool(properties)) for fact in facts]
    typings = [triple for triple in given if triple[1] in TYPE_RELATIONS and types]
    relations = Directory("relation", {*graph.relations, *targets}, graph.vocabulary)
    named = [
        r
        for _, r, t in given
        if r not in TYPE_RELATIONS and (isinstance(t, ValueName) or not relations.find(r))
    ]
    valued = _meanings(Directory("property", properties, graph.vocabulary), named, False)
    values = {name: value_names(graph, name) for name in set(valued.values())}

    def is_value(triple: Triple) -> bool:
        return isinstance(triple[2], ValueName) or (triple[1] in valued and not relations.find(triple[1]))

    links = [triple for triple in given if triple[1] not in TYPE_RELATIONS and not is_value(triple)]
    relation = _meanings(relations, [triple[1] for triple in links], warn_of_relations)
    kind = _meanings(Directory("type", types, graph.vocabulary), [triple[2] for triple in typings], False)
    nodes = [*(node for triple in links for node in triple[::2]), *(triple[0] for triple in typings)]
    entity = _meanings(
        graph.entity_directory, [*nodes, *(h for h, r, _ in given if r in valued)], warn_of_entities
    )

    def matched(h: Node, r: str, t: Node) -> Triple | None:
        if r in TYPE_RELATIONS:
            return (entity.get(h, h), TYPE_RELATION, kind[t]) if t in kind else None
        if not is_value((h, r, t)):
            return entity.get(h, h), relation.get(r, r), entity.get(t, t)
        return (entity.get(h, h), valued[r], _as_value(t, values[valued[r]])) if r in valued else None

    return list(filter(None, itertools.starmap(matched, given)))


def decided_facts(graph: IndexedGraph, facts: Iterable[Triple]) -> list[Triple]:
    """Under the graph's own names, for any relation, class or property of it."""
    heads: list[Head] = [*map(ClassHead, graph.types), *map(ValueHead, graph.values.properties)]
    return match_facts(graph, facts, heads, False, False)


def without_blank_nodes(facts: Iterable[Triple], document: str) -> list[Triple]:
    """Each RDF document numbers its own blank nodes, so those of another would pass for the graph's."""
    given = list(facts)
    named = [
        fact for fact in given if not any(type(node) is str and node.startswith("_:") for node in fact[::2])
    ]
    if len(named) < len(given):
        _log.warning(
            "%s: left out %d facts about blank nodes, which cannot be matched to the graph's",
            document,
            len(given) - len(named),
        )
    return named


def value_names(graph: IndexedGraph, name: str) -> dict[str, ValueName]:
    """The values of a property, by their text."""
    table = graph.values
    return {
        table.distinct[i].text: table.name(name, table.distinct[i]) for i in np.unique(table.of(name)[:, 1])
    }


def _as_given(fact: Any, has_values: bool) -> Triple:
    if isinstance(fact, Fact):
        return fact.head, fact.relation, fact.tail
    match fact:
        case (head, relation, tail) if has_values and not isinstance(tail, str) and (value := value_of(tail)):
            return as_triple((head, relation, ValueName(value)))
    return as_triple(fact)


def _as_value(tail: Node, known: Mapping[str, ValueName]) -> ValueName:
    """A table's cell is a value that the property has, or else is read as in a rule."""
    if isinstance(tail, ValueName):
        return tail
    text = node_text(tail)
    if text in known:
        return known[text]
    is_textual = all(name.value.kind == TEXT for name in known.values())
    return ValueName((not is_textual and typed_value(text)) or Value(TEXT, text))


def pairs_by_head(graph: IndexedGraph, facts: Sequence[Triple]) -> dict[Head, tuple[Ints, Ints]]:
    """For each head, its facts' positions and their [fact, 2] ids. Facts with an unknown name are left out."""
    ids, rows = graph.entity_ids, dict[Head, list[tuple[int, int, int]]]()
    for position, fact in enumerate(facts):
        head = head_of(fact)
        if isinstance(head, ValueHead):
            last = node_id(graph, fact[2])
        else:
            last = ids.get(fact[0] if isinstance(head, ClassHead) else fact[2], -1)
        if (
            fact[0] in ids
            and last >= 0
            and (not isinstance(head, RelationHead) or head.name in graph.relation_ids)
        ):
            rows.setdefault(head, []).append((position, ids[fact[0]], last))
    arrays = {head: np.array(rows[head], np.int32) for head in sorted(rows, key=lambda head: head.name)}
    return {head: (array[:, 0], array[:, 1:]) for head, array in arrays.items()}


def _meanings(directory: Directory[Name], typed: Iterable[Node], warn: bool) -> dict[Node, Name]:
    found = {name: directory.find(name) for name in dict.fromkeys(typed)}
    unknown = [name for name, meant in found.items() if meant is None]
    if unknown and warn:
        more = f" (and {len(unknown) - 1:,} more unknown)" if len(unknown) > 1 else ""
        _log.warning("%s%s", directory.unknown(unknown[0]), more)
    return {name: meant for name, meant in found.items() if meant is not None}
