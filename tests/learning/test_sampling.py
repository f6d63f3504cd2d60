"""Importance sampling of absent pairs."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.fake_gpu import GPU, fake_gpu, in_lockstep
from support.random_graphs import random_facts
from support.strategies import fact_lists, graph_of

from kg_lnn._base.lockstep import Rank, together
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.queries import hiding_nothing
from kg_lnn._grounding.tensor.edges import Edges
from kg_lnn._inference.scorer import Scorer
from kg_lnn._inference.weights import PredWeights
from kg_lnn._learning.sampling import sample_negatives, sample_nodes
from kg_lnn._learning.sampling.compiled import draw
from kg_lnn._learning.sampling.tensors import draw_all

TWO_STEPS = [(step_of(1), step_of(0, True))]


def drawn(graph, starts, most, self_loops=False, device="cpu"):
    if device == "cpu":
        return drawn_by(partial(draw, adjacency=graph.adjacency), graph, starts, most, self_loops)
    with fake_gpu():
        return drawn_by(on_device(graph), graph, starts, most, self_loops)


def on_device(graph, most_messages=None):
    return partial(
        together, partial(draw_all, edges=Edges(graph.adjacency, GPU, most_messages)), rank=Rank.DRAWS
    )


def drawn_by(sampler, graph, starts, most, self_loops, paths=TWO_STEPS):
    """[query, node]: the weights of the negatives of relation 0, guided by the paths."""
    weights = PredWeights((None, 3), paths={path: np.array([3.0, len(paths)]) for path in paths})
    nodes, weights = sample_negatives(
        sampler,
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


@given(fact_lists, st.booleans(), st.sampled_from(["cpu", "cuda"]))
def test_a_small_graph_gives_every_absent_pair_once(facts, self_loops, device):
    graph = graph_of(facts)._indexed
    assert drawn(graph, np.arange(len(graph.entities)), 8, self_loops, device) == pytest.approx(
        absent(graph, self_loops)
    )


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_each_absent_pair_weighs_one_on_average_and_no_fact_is_drawn(device):
    graph = graph_of(random_facts(11))._indexed
    for start in np.argsort(graph.adjacency.degree)[-3:]:
        weights = drawn(graph, np.full(20_000, start), 24, device=device)
        assert (weights > 0).sum(axis=1).max() <= 24 < len(graph.entities)
        error = np.abs(weights.mean(axis=0) - absent(graph)[start])
        assert (error <= 1e-6 + 5 * weights.std(axis=0) / np.sqrt(len(weights))).all()


def test_a_device_draws_with_the_chances_of_the_cpu_in_any_group_and_batch():
    graph = graph_of(random_facts(11))._indexed
    asked = [
        (np.arange(30), 12, False, TWO_STEPS),
        (np.arange(0), 12, False, [(step_of(1),)]),
        (np.arange(5, 20), 12, True, []),
        (np.arange(9, 40), 12, True, [(step_of(0),), (step_of(0), step_of(1)), (step_of(1, True),)]),
    ]
    with fake_gpu():
        alone, sampler = [drawn_by(on_device(graph), graph, *one) for one in asked], on_device(graph, 60)
        grouped = in_lockstep([partial(drawn_by, sampler, graph, *one) for one in asked])
    on_gpu = np.vstack(grouped)
    on_cpu = np.vstack([drawn_by(partial(draw, adjacency=graph.adjacency), graph, *one) for one in asked])
    both = (on_cpu > 0) & (on_gpu > 0)
    assert np.array_equal(on_gpu, np.vstack(alone))
    assert (on_cpu[both] > 1).sum() > 50
    assert on_gpu[both] == pytest.approx(on_cpu[both], rel=1e-5)


def test_each_node_weighs_one_on_average():
    random, priority, total = np.random.default_rng(0), np.arange(1.0, 21) ** 2 + 20, np.zeros(20)
    for _ in range(4000):
        nodes, weights = sample_nodes(priority, 10, random)
        assert len(set(nodes)) == len(nodes) <= 10
        total[nodes] += weights
    assert total / 4000 == pytest.approx(1, abs=0.2)
