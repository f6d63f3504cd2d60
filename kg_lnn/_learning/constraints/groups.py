"""Groups of relations that never share a pair, and of classes that never share a node."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.claims import TOLERANCE, Claims
from kg_lnn._rules.model import LEARNED, Evidence
from kg_lnn._rules.tree import DISJOINT, EXCLUSIVE, Constraint
from .chance import is_obeyed

_MOST_COMPARED, _MOST_FACTS = 400, 1000


def exclusive_relations(graph: IndexedGraph) -> dict[Constraint, Evidence]:
    """By chance, each relation's facts would be shuffled with each node keeping its number of them."""
    sizes = np.diff(graph.relation_start)
    ids = _largest(sizes)
    keys = graph.edges[:, 1].astype(np.int64) * len(graph.entities) + graph.edges[:, 2]
    shared = _shared(graph.edges[:, 0], np.unique(keys, return_inverse=True)[1], ids)
    leaving, entering = (
        graph.conditions.by_condition[:, step_of(ids, back)].tocsr() for back in (False, True)
    )
    expected = np.zeros(shared.shape)
    for i, relation in enumerate(ids):
        heads, tails = graph.pairs(relation)[:: 1 + sizes[relation] // _MOST_FACTS].T
        both = leaving[heads].multiply(entering[tails])
        chances = -np.expm1(-both.data / sizes[ids][both.indices])
        expected[i] = np.bincount(both.indices, chances, len(ids)) * sizes[relation] / len(heads)
    return _constraints(
        graph, EXCLUSIVE, [graph.relations[i] for i in ids], shared, np.minimum(expected, expected.T)
    )


def disjoint_classes(graph: IndexedGraph) -> dict[Constraint, Evidence]:
    """By chance, each class would be a random set of the nodes."""
    sizes = np.diff(graph.type_start)
    ids = _largest(sizes)
    expected = np.outer(sizes[ids], sizes[ids]) / len(graph.entities)
    return _constraints(
        graph,
        DISJOINT,
        [graph.types[i] for i in ids],
        _shared(graph.typed[:, 0], graph.members, ids),
        expected,
    )


def _largest(sizes: Ints) -> Ints:
    return np.argsort(-sizes, kind="stable")[: min(_MOST_COMPARED, np.count_nonzero(sizes))]


def _shared(predicates: Ints, cases: Ints, ids: Ints) -> Floats:
    """[id, id]: the cases that both have."""
    if not len(ids):
        return np.zeros((0, 0))
    holding = sparse.csr_array((np.ones(len(cases)), (predicates, cases)))[ids]
    return np.asarray((holding @ holding.T).toarray())


def _constraints(
    graph: IndexedGraph, kind: str, names: Sequence[str], shared: Floats, expected: Floats
) -> dict[Constraint, Evidence]:
    found = {}
    for group in _groups(shared, expected):
        constraint = Constraint(kind, tuple(sorted(names[i] for i in group)))
        cases, violations = Claims(graph, constraint).counts()
        by_chance = min(cases, np.triu(expected[np.ix_(group, group)], 1).sum())
        found[constraint] = Evidence(LEARNED, cases, violations, round(float(by_chance), 1))
    return found


def _groups(shared: Floats, expected: Floats) -> Iterator[list[int]]:
    """Each grows from the predicate with most to avoid, by the one that avoids its members most surely.

    Pairs of predicates that an earlier group has are no evidence for a later one.
    """
    sizes, tried = shared.diagonal(), len(shared) ** 2
    is_apart = shared <= TOLERANCE * np.minimum.outer(sizes, sizes)
    unexplained = expected * is_apart
    is_seed = np.ones(len(sizes), np.bool_)
    while is_seed.any():
        group = [int(np.argmax(np.where(is_seed, unexplained.sum(axis=1), -1)))]
        while True:
            evidence, violations = unexplained[group].sum(axis=0), shared[group].sum(axis=0)
            fits = is_apart[group].all(axis=0) & is_obeyed(sizes, violations, evidence, tried)
            if not fits.any():
                break
            group.append(int(np.argmax(evidence * fits)))
        unexplained[np.ix_(group, group)] = 0
        is_seed[group[0]] = len(group) > 1
        if len(group) > 1:
            yield group
