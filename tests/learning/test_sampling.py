"""Importance sampling of absent pairs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.random_graphs import random_facts
from support.strategies import fact_lists, graph_of

from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.queries import hiding_nothing
from kg_lnn._inference.scorer import Scorer
from kg_lnn._inference.weights import PredWeights
from kg_lnn._learning.sampling import sample_negatives, sample_nodes

TWO_STEPS = [(step_of(1), step_of(0, True))]


def drawn(graph, starts, most, self_loops=False, paths=TWO_STEPS):
    """[query, node]: the weights of the negatives of relation 0, guided by the paths."""
    weights = PredWeights((None, 3), paths={path: np.array([3.0, len(paths)]) for path in paths})
    nodes, weights = sample_negatives(
        Scorer(graph, weights),
        hiding_nothing(starts),
        step_of(0),
        self_loops,
        most,
        np.random.default_rng(0),
    )
    dense, (query, column) = np.zeros((len(starts), len(graph.entities))), np.nonzero(nodes >= 0)
    np.add.at(dense, (query, nodes[query, column]), weights[query, column])
    return dense


def absent(graph, self_loops=False):
    nodes = len(graph.entities)
    matrix = np.ones((nodes, nodes)) - np.eye(nodes) * (not self_loops)
    matrix[*graph.pairs(0).T] = 0
    return matrix


@given(fact_lists, st.booleans())
def test_a_small_graph_gives_every_absent_pair_once(facts, self_loops):
    graph = graph_of(facts)._indexed
    assert drawn(graph, np.arange(len(graph.entities)), 8, self_loops) == pytest.approx(
        absent(graph, self_loops)
    )


def test_each_absent_pair_weighs_one_on_average_and_no_fact_is_drawn():
    graph = graph_of(random_facts(11))._indexed
    for start in np.argsort(graph.adjacency.degree)[-3:]:
        weights = drawn(graph, np.full(20_000, start), 24)
        assert (weights > 0).sum(axis=1).max() <= 24 < len(graph.entities)
        error = np.abs(weights.mean(axis=0) - absent(graph)[start])
        assert (error <= 1e-6 + 5 * weights.std(axis=0) / np.sqrt(len(weights))).all()


def test_each_node_weighs_one_on_average():
    random, priority, total = np.random.default_rng(0), np.arange(1.0, 21) ** 2 + 20, np.zeros(20)
    for _ in range(4000):
        nodes, weights = sample_nodes(priority, 10, random)
        assert len(set(nodes)) == len(nodes) <= 10
        total[nodes] += weights
    assert total / 4000 == pytest.approx(1, abs=0.2)
