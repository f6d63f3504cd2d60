"""Translates between the rule tree's bodies, which use names, and one graph's ids."""

from .._indexed import IndexedGraph
from .._tree import ANYTHING, Atom, Body, Edges, chain_of, steps_of
from .trie import Path


def path_body(graph: IndexedGraph, path: Path) -> Body:
    return chain_of([(graph.relations[step >> 1], bool(step & 1)) for step in path])


def path_of(graph: IndexedGraph, body: Body) -> Path | None:
    """None if the graph lacks one of the relations, so that the body never holds."""
    steps = steps_of(body)
    if any(relation not in graph.relation_ids for relation, _ in steps):
        return None
    return tuple(2 * graph.relation_ids[relation] + backwards for relation, backwards in steps)


def condition_body(graph: IndexedGraph, condition: int, variable: str) -> Body:
    table = graph.conditions
    if condition == table.degree:
        return Edges(variable)
    if condition >= table.first_type:
        return Atom(graph.types[condition - table.first_type], (variable,))
    return Atom(
        graph.relations[condition >> 1], (ANYTHING, variable) if condition & 1 else (variable, ANYTHING)
    )


def condition_of(graph: IndexedGraph, body: Body) -> int | None:
    """None if the graph lacks the relation or type."""
    if not isinstance(body, Atom):
        return graph.conditions.degree
    if len(body.variables) == 1:
        type_id = graph.type_ids.get(body.predicate)
        return None if type_id is None else graph.conditions.first_type + type_id
    relation = graph.relation_ids.get(body.predicate)
    return None if relation is None else 2 * relation + (body.variables[0] == ANYTHING)
