"""Finds the OWL axioms that a graph has no exception to, so that a reasoner would add nothing to it by them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from operator import matmul
from typing import Any

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import sorted_set
from kg_lnn._graph.adjacency import step_sources
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import is_backward, relation_of, step_of
from kg_lnn._grounding.bodies import path_of
from kg_lnn._grounding.queries import hiding
from kg_lnn._grounding.shapes import reachable
from kg_lnn._rules.clauses import atoms_of
from kg_lnn._rules.listing import listed_bodies
from kg_lnn._rules.model import Learned, Rules
from kg_lnn._rules.schema import Axiom
from kg_lnn._rules.tree import DOMAIN, RANGE, And, Clause, Match, conjunction

_LEAST_SUPPORT, _MOST_CHAINS, _STARTS_AT_ONCE = 10, 3, 256
_RESERVED = tuple(
    f"http://www.w3.org/{path}#" for path in ("2002/07/owl", "2000/01/rdf-schema", "1999/02/22-rdf-syntax-ns")
)


def find_axioms(learned: Learned, graph: IndexedGraph) -> tuple[Axiom, ...]:
    """`graph` has its links as they are stored. OWL's own vocabulary, and a predicate that has values too, get none."""
    valued = {*graph.values.properties, *graph.values.unread}
    names = [name for name in graph.relations if name not in valued and not name.startswith(_RESERVED)]
    ids = [i for i in map(graph.relation_ids.__getitem__, names) if len(graph.pairs(i)) >= _LEAST_SUPPORT]
    wider = {(i, step) for i in ids for step in _wider_steps(graph, i, ids)}
    axioms = [one for i, step in sorted(wider) for one in _inclusion(graph, i, step, wider)]
    # OWL 2 DL forbids a relation to be defined by a chain of relations that are defined by it.
    defines = {i: set[int]() for i in ids}
    for i, step in wider:
        defines[i].add(relation_of(step))
    for i in ids:
        name, own, chains = graph.relations[i], step_of(i), 0
        if support := _implied(graph, (own, own), i):
            axioms.append(Axiom("transitive", name, support))
        for path in _exact_paths(graph, learned.relations.get(name, Rules(0))):
            used = {
                relation_of(step)
                for step in (path[1:] if path[0] == own else path[: -1 if path[-1] == own else None])
            }
            is_regular = used <= set(ids) and used.isdisjoint(reachable(i, defines))
            if is_regular and chains < _MOST_CHAINS and (support := _implied(graph, path, i)):
                others = tuple(graph.relations[relation_of(step)] for step in path)
                axioms.append(Axiom("chain", name, support, others, tuple(map(is_backward, path))))
                for one in used:
                    defines[one].add(i)
                chains += 1
        axioms += _end_classes(learned, graph, i)
    return tuple(axioms)


def _wider_steps(graph: IndexedGraph, relation: int, ids: list[int]) -> Iterator[int]:
    """The steps that join all of the relation's pairs. Its first pair rules out nearly all."""
    heads, tails = graph.pairs(relation).T
    steps = [step_of(i, back) for i in ids for back in (False, True) if i != relation or back]
    for step in hiding(graph.adjacency, heads[:1], tails[:1], steps).hidden.ravel().tolist():
        if step >= 0 and (hiding(graph.adjacency, heads, tails, [step]).hidden >= 0).all():
            yield step


def _inclusion(graph: IndexedGraph, i: int, step: int, wider: set[tuple[int, int]]) -> Iterator[Axiom]:
    other, is_turned, support = relation_of(step), is_backward(step), len(graph.pairs(i))
    name, its = graph.relations[other], (graph.relations[i],)
    if other == i:
        yield Axiom("symmetric", name, support)
    elif is_turned and (other, step_of(i, True)) in wider:
        yield from [Axiom("inverse", name, support, its)] * (i < other)
    elif not (is_turned and (i, step_of(other)) in wider):
        yield Axiom("subproperty", name, support, its, (is_turned,))


def _exact_paths(graph: IndexedGraph, rules: Rules) -> list[tuple[int, ...]]:
    """The paths of several steps in a relation's rules for which learning met no absent pair, the shortest first."""
    paths = []
    for body, _ in listed_bodies(rules):
        counts = rules.bodies[body]
        if isinstance(body, Clause) and isinstance(match := body.literals[0], Match):
            body = conjunction(atoms_of(match))
        if isinstance(body, And) and not counts.absent:
            with suppress(ValueError):
                paths.append(path_of(graph, body) or ())
    return sorted((path for path in dict.fromkeys(paths) if path[1:]), key=len)


def _implied(graph: IndexedGraph, path: Sequence[int], relation: int) -> int:
    """How many pairs the path joins, if there are enough and all are facts. As in OWL, a walk may come back."""
    adjacency, support = graph.adjacency, 0
    starts, (leaving, *others) = step_sources(adjacency, path[0]), (_matrix(graph, step) for step in path)
    for first in range(0, len(starts), _STARTS_AT_ONCE):
        own = starts[first : first + _STARTS_AT_ONCE]
        reached = reduce(matmul, others, leaving[own])
        rows, tails = reached.nonzero()
        if (hiding(adjacency, own[rows], tails, [step_of(relation)]).hidden < 0).any():
            return 0
        support += len(rows)
    return support * (support >= _LEAST_SUPPORT)


def _matrix(graph: IndexedGraph, step: int) -> Any:
    heads, tails = graph.pairs(relation_of(step)).T[:: -1 if is_backward(step) else 1]
    return sparse.csr_array((np.ones(len(heads), np.bool_), (heads, tails)), shape=(len(graph.entities),) * 2)


def _end_classes(learned: Learned, graph: IndexedGraph, relation: int) -> Iterator[Axiom]:
    """The smallest class that all heads, or all tails, have. Failing that, the classes of the model's constraint."""
    table, name = graph.conditions, graph.relations[relation]
    for kind, nodes in zip((DOMAIN, RANGE), map(sorted_set, graph.pairs(relation).T), strict=True):
        common = sorted(
            np.flatnonzero(table.type_totals(nodes) == len(nodes)), key=np.diff(graph.type_start).__getitem__
        )
        choices: list[tuple[str, ...]] = [(graph.types[i],) for i in common]
        choices += [
            one.predicates[1:] for one in learned.constraints if (one.kind, one.predicates[0]) == (kind, name)
        ]
        for classes in choices:
            if (
                not any(one.startswith((*_RESERVED, "_:")) for one in classes)
                and np.isin(nodes, np.concatenate(list(map(graph.members_of, classes)))).all()
            ):
                yield Axiom("domain" if kind == DOMAIN else "range", name, len(nodes), classes)
                break
