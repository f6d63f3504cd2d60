"""Translates between the rule tree's bodies, which use names, and one graph's ids."""

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import node_text
from kg_lnn._graph.steps import is_backward, relation_of, step_of
from kg_lnn._rules.tree import (
    ANYTHING,
    Atom,
    Body,
    Edges,
    Head,
    Is,
    RelationHead,
    Step,
    ValueHead,
    chain_of,
    steps_of,
)
from .trie import Path


def path_steps(graph: IndexedGraph, path: Path) -> list[Step]:
    return [Step(graph.relations[relation_of(step)], is_backward(step)) for step in path]


def path_body(graph: IndexedGraph, path: Path) -> Body:
    return chain_of(path_steps(graph, path))


def path_of(graph: IndexedGraph, body: Body) -> Path | None:
    """None if the graph lacks one of the relations, so that the body never holds."""
    steps = steps_of(body)
    if any(relation not in graph.relation_ids for relation, _ in steps):
        return None
    return tuple(step_of(graph.relation_ids[relation], backwards) for relation, backwards in steps)


def condition_body(graph: IndexedGraph, condition: int, variable: str) -> Body:
    table = graph.conditions
    if condition == table.degree:
        return Edges(variable)
    if condition >= table.first_type:
        return Atom(graph.types[condition - table.first_type], (variable,))
    variables = (ANYTHING, variable) if is_backward(condition) else (variable, ANYTHING)
    return Atom(graph.relations[relation_of(condition)], variables)


def condition_of(graph: IndexedGraph, body: Body) -> int | None:
    """None if the graph lacks the relation or type."""
    if not isinstance(body, Atom):
        return graph.conditions.degree
    if len(body.variables) == 1:
        type_id = graph.type_ids.get(body.predicate)
        return None if type_id is None else graph.conditions.first_type + type_id
    relation = graph.relation_ids.get(body.predicate)
    return None if relation is None else step_of(relation, body.variables[0] == ANYTHING)


def constant(graph: IndexedGraph, variable: str, node: int) -> Is:
    """Fixes the variable to the node, spelled in the most readable way that means no other entity."""
    name = graph.entities[node]
    spellings = [graph.vocabulary.display_names.get(name), *graph.vocabulary.spellings(name)]
    clear = (text for text in spellings if text and graph.entity_directory.means_only(text, name))
    return Is(variable, name, next(clear, node_text(name)))


def known_pairs(graph: IndexedGraph, head: Head) -> Ints:
    """[fact, 2]: the node ids of the head's facts, sorted."""
    if isinstance(head, RelationHead):
        return graph.pairs(graph.relation_ids[head.name])
    if isinstance(head, ValueHead):
        return graph.values.of(head.name) + np.array([0, len(graph.entities)], np.int32)
    members = graph.members_of(head.name)
    return np.column_stack([members, members])
