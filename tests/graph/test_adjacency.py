"""The adjacency and the conditions that are read from it, against the plain list of edges."""

from collections import Counter
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import fact_lists, graph_of, type_sets

from kg_lnn import KgLnnError
from kg_lnn._graph import adjacency
from kg_lnn._graph.indexed import check_size
from kg_lnn._grounding import claims
from kg_lnn._rules.tree import ASYMMETRIC, EXCLUSIVE, ONE_HEAD, ONE_TAIL, Constraint


@given(fact_lists, type_sets, st.sampled_from([10**8, -(10**8)]))
def test_neighbours_and_conditions_are_those_of_the_edges(facts, types, room):
    graph = graph_of(facts, types)._indexed
    with mock.patch.object(adjacency, "_DIRECTORY_BYTES", room):
        table = graph.conditions
    edges = [(2 * r, h, t) for r, h, t in graph.edges.tolist()]
    edges = sorted([*edges, *((step + 1, t, h) for step, h, t in edges)])
    nodes = np.arange(len(graph.entities))
    listed = [
        (s, n, t)
        for s in range(table.first_type)
        for n in nodes
        for t in adjacency.neighbours(graph.adjacency, n, s)
    ]
    assert listed == edges
    held = Counter((condition, node) for step, node, _ in edges for condition in (step, table.degree))
    held.update((table.first_type + kind, node) for kind, node in graph.typed.tolist())
    conditions = range(table.degree + 1)
    assert {(i, node): n for i in conditions for node, n in zip(*table.holders(i), strict=True)} == held
    assert table.sizes.tolist() == [sum((i, node) in held for node in nodes) for i in conditions]
    assert table.totals(nodes, nodes).tolist() == [
        sum(n for n in nodes if (i, n) in held) for i in conditions
    ]


@given(fact_lists, st.sampled_from([ASYMMETRIC, EXCLUSIVE, ONE_HEAD, ONE_TAIL]), st.integers(1, 9))
def test_claims_are_counted_alike_from_the_adjacency_and_in_parts(facts, kind, at_once):
    graph = graph_of(facts)._indexed
    names = (*graph.relations, "absent")[: None if kind == EXCLUSIVE else 1]
    own, nodes = claims.Claims(graph, Constraint(kind, names)), len(graph.entities)
    made = Counter(own.of(*graph.edges[graph.edges[:, 0] < len(names), 1:].T).tolist())
    asked = own.of(*np.divmod(np.arange(nodes**2), nodes))
    assert own.room(asked).tolist() == [1 - made[claim] for claim in asked.tolist()]
    with mock.patch.object(claims, "_EDGES_AT_ONCE", at_once):
        assert own.counts() == (len(made), sum(n > 1 for n in made.values()))
        assert list(map(len, own.violations())) == [n for _, n in sorted(made.items()) if n > 1]


def test_a_graph_past_the_integers_is_refused():
    check_size(10**9, 10**8, 900)
    with pytest.raises(KgLnnError, match="past the limit"):
        check_size(2**30, 10, 1)
    with pytest.raises(KgLnnError, match="at most 922 relations"):
        check_size(10**9, 10**8, 1000)
