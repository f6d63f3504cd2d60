"""Presents duplicates to a person: by cluster, with the reason in a line, and as two records side by side."""

from collections.abc import Iterable, Mapping
from dataclasses import fields

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.adjacency import neighbours
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Node
from kg_lnn._graph.steps import is_backward, relation_of
from kg_lnn._graph.values import ValueName
from kg_lnn._inference.results import Duplicate, Fact, name_shown

_MOST_NEIGHBOURS, _MOST_RELATIONS = 8, 20


def numbered(
    facts: Iterable[Fact], labels: Mapping[Node, str], known: Iterable[tuple[Node, Node]] = ()
) -> list[Duplicate]:
    """By cluster, the one with the most probable pair first. The `known` pairs join clusters too."""
    listed = sorted(facts, key=lambda fact: -fact.confidence)
    clusters, numbers = DisjointSet(), dict[Node, int]()
    for pair in [*((fact.head, fact.tail) for fact in listed), *known]:
        for node in pair:
            clusters.add(node)
        clusters.merge(*pair)
    names = [one.name for one in fields(Fact)]
    found = [
        Duplicate(
            **{name: getattr(fact, name) for name in names},
            cluster=numbers.setdefault(clusters[fact.head], len(numbers) + 1),
            reason=_reason(fact, labels),
        )
        for fact in listed
    ]
    return sorted(found, key=lambda one: one.cluster)


def _reason(fact: Fact, labels: Mapping[Node, str]) -> str:
    """As in: name “Apple” ~ “Apple Inc.”; same founded_by Steve Jobs"""
    if fact.probability == 1:
        return "accepted in the review"
    sides: dict[str, dict[Node, str]] = {}
    for head, name, tail in fact.path or ():
        node, other = (head, tail) if head in (fact.head, fact.tail) else (tail, head)
        text = f"“{other}”" if isinstance(other, ValueName) else name_shown(other, labels)
        sides.setdefault(name_shown(name, labels), {}).setdefault(node, text)
    both = {tuple(own.values()): name for name, own in sides.items() if len(own) == 2}
    parts = [f"same {name} {a}" if a == b else f"{name} {a} ~ {b}" for (a, b), name in both.items()]
    return "; ".join(parts) or (
        "both match a third node of the cluster"
        if fact.path == () and "~" not in (fact.rule or "")
        else fact.rule or ""
    )


def records(
    graph: IndexedGraph, pair: tuple[int, int], labels: Mapping[Node, str]
) -> list[tuple[str, list[str], list[str]]]:
    """A title and both nodes' entries, for their types, each property and each relation."""
    table, adjacency = graph.conditions, graph.adjacency
    types = [[name_shown(graph.types[i], labels) for i in table.types_at(node)] for node in pair]
    found = [("type", types[0], types[1])]
    for name in graph.values.properties:
        first, second = ([value.text for value in graph.values.at(name, node)] for node in pair)
        found.append((name_shown(name, labels), first, second))
    for step in sorted({step for node in pair for step in table.steps_at(node)})[:_MOST_RELATIONS]:
        ends = [neighbours(adjacency, node, step) for node in pair]
        first, second = (_shown(graph, ids, other, labels) for ids, other in (ends, ends[::-1]))
        found.append(
            (
                f"{'←' if is_backward(step) else '→'} {name_shown(graph.relations[relation_of(step)], labels)}",
                first,
                second,
            )
        )
    return [row for row in found if row[1] or row[2]]


def _shown(graph: IndexedGraph, nodes: Ints, others: Ints, labels: Mapping[Node, str]) -> list[str]:
    listed = nodes[np.argsort(~np.isin(nodes, others), kind="stable")[:_MOST_NEIGHBOURS]].tolist()
    more = [f"and {len(nodes) - len(listed):,} more"] * (len(nodes) > len(listed))
    return [name_shown(graph.entities[node], labels) for node in listed] + more
