"""Groups of relations that never share a pair, and of classes that never share a node."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.claims import TOLERANCE, Claims, head_ranges
from kg_lnn._grounding.cpu.conditions import conditions_at_start
from kg_lnn._grounding.queries import hiding_nothing
from kg_lnn._rules.model import LEARNED, Evidence
from kg_lnn._rules.tree import DISJOINT, EXCLUSIVE, Constraint
from .chance import is_obeyed

_MOST_COMPARED, _MOST_FACTS = 400, 1000


def exclusive_relations(graph: IndexedGraph) -> dict[Constraint, Evidence]:
    """By chance, each relation's facts would be shuffled with each node keeping its number of them."""
    sizes = np.diff(graph.relation_start)
    ids = _largest(sizes)
    shared, expected = np.zeros((2, len(ids), len(ids)))
    for heads in head_ranges(graph):
        parts = [graph.pairs_from(relation, *heads) for relation in ids]
        keys = np.concatenate(parts) @ np.array([len(graph.entities), 1])
        shared += _shared(np.arange(len(ids)).repeat(list(map(len, parts))), keys, len(ids))
    for i, relation in enumerate(ids):
        ends = graph.pairs(relation)[:: 1 + sizes[relation] // _MOST_FACTS].T
        leaving, entering = (
            conditions_at_start(graph.conditions, hiding_nothing(ends[back]))[:, step_of(ids, back)]
            for back in (0, 1)
        )
        both = leaving.multiply(entering)
        chances = -np.expm1(-both.data / sizes[ids][both.indices])
        expected[i] = np.bincount(both.indices, chances, len(ids)) * sizes[relation] / ends.shape[1]
    return _constraints(
        graph, EXCLUSIVE, [graph.relations[i] for i in ids], shared, np.minimum(expected, expected.T)
    )


def disjoint_classes(graph: IndexedGraph) -> dict[Constraint, Evidence]:
    """By chance, each class would be a random set of the nodes."""
    sizes = np.diff(graph.type_start)
    ids = _largest(sizes)
    expected = np.outer(sizes[ids], sizes[ids]) / len(graph.entities)
    members = graph.conditions.types[:, ids]
    return _constraints(
        graph, DISJOINT, [graph.types[i] for i in ids], (members.T @ members).toarray(), expected
    )


def _largest(sizes: Ints) -> Ints:
    return np.argsort(-sizes, kind="stable")[: min(_MOST_COMPARED, np.count_nonzero(sizes))]


def _shared(relations: Ints, keys: Ints, count: int) -> Floats:
    """[relation, relation]: the pairs that both have."""
    distinct, pair = np.unique(keys, return_inverse=True)
    holding = sparse.csr_array((np.ones(len(keys)), (relations, pair)), shape=(count, len(distinct)))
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
