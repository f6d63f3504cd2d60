"""The hand-written parts of a fit, against dense matrices, autograd and a general solver."""

import numpy as np
import pytest
import scipy.optimize
import torch
from hypothesis import given
from hypothesis import strategies as st
from numba.core.errors import TypingError
from support.fake_gpu import GPU, fake_gpu

from kg_lnn._learning.examples import Examples
from kg_lnn._learning.sampling import sample_nodes
from kg_lnn._learning.solver.binary_matrix import BinaryMatrix
from kg_lnn._learning.solver.losses import FactLoss, RankingLoss
from kg_lnn._learning.solver.optimizer import minimise

seeds = st.integers(0, 10_000)


@pytest.mark.parametrize("device", [torch.device("cpu"), GPU], ids=str)
@given(seed=seeds, models=st.sampled_from([1, 3, 8, 16]), entries=st.integers(0, 60))
def test_bags_multiply_like_a_dense_matrix(device, seed, models, entries):
    random = np.random.default_rng(seed)
    row, column = np.sort(random.integers(7, size=entries)), random.integers(5, size=entries)
    dense = np.zeros((7, 5))
    np.add.at(dense, (row, column), 1)
    right, left = (random.normal(size=(n, models)).astype(np.float32) for n in (5, 7))
    with fake_gpu():
        bags = BinaryMatrix(torch.from_numpy(row).to(device), torch.from_numpy(column).to(device), 7, 5)
        product = bags.times(torch.from_numpy(right).to(device)).cpu().numpy()
        transposed = bags.transposed_times(torch.from_numpy(left).to(device)).cpu().numpy()
    np.testing.assert_allclose(product, dense @ right, atol=1e-4)
    np.testing.assert_allclose(transposed, dense.T @ left, atol=1e-4)


@pytest.mark.parametrize("kind", [RankingLoss, FactLoss])
@given(seed=seeds)
def test_losses_and_slopes_equal_autograd(kind, seed):
    random = np.random.default_rng(seed)
    ends = np.where(random.random((6, 5)) < 0.3, -1, 1)
    weight = random.uniform(1, 9, ends.shape).astype(np.float32)
    ends[:, 0] = weight[:, 0] = 1
    examples = Examples(None, ends, weight, np.broadcast_to(random.integers(2, size=(6, 1)), ends.shape))
    query, column = examples.pairs
    scores = torch.tensor(random.normal(0, 3, (len(query), 2)), dtype=torch.float32, requires_grad=True)
    weights, known = torch.tensor(weight[query, column, None]), torch.tensor(column == 0)
    if kind is RankingLoss:
        shares = [(scores + weights.log())[query == i].log_softmax(0)[0] for i in range(len(ends))]
        expected = -torch.stack(shares)
    else:
        expected = weights * torch.nn.functional.softplus(torch.where(known[:, None], -scores, scores))
    loss = kind(examples, np.array([0, -1]), torch.device("cpu"))
    (expected * loss.trained).sum().backward()

    terms, slope = loss.terms(scores.detach().clone())

    torch.testing.assert_close(terms, expected.detach(), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(slope, scores.grad, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_optimizer_finds_the_minimum_with_non_negative_weights(seed):
    random = np.random.default_rng(seed)
    inputs, wanted = torch.tensor(random.normal(size=(30, 8))), torch.tensor(random.normal(size=30))

    def loss_and_gradient(point):
        error = point @ inputs.T - wanted
        return 0.5 * (error**2).sum(1), error @ inputs

    def objective(both):
        point = torch.tensor(both[None, :8] - both[None, 8:])
        return float(loss_and_gradient(point)[0] + 2 * both.sum() + 0.5 * (point**2).sum())

    ones = torch.ones(1, 8, dtype=torch.float64)
    found = minimise(loss_and_gradient, 0 * ones, 30 * ones, 2 * ones, ones, 40)[0][0].numpy()
    best = scipy.optimize.minimize(objective, np.zeros(16), bounds=[(0, None)] * 16).x
    np.testing.assert_allclose(found, best[:8] - best[8:], atol=1e-3)


def test_weighted_samples_are_unbiased():
    random = np.random.default_rng(0)
    priority, values = random.pareto(1, 50) + 0.2, random.random(50)
    samples = (sample_nodes(priority, 10, random) for _ in range(4000))
    assert np.mean([values[nodes] @ weights for nodes, weights in samples]) == pytest.approx(
        values.sum(), rel=0.03
    )


def test_the_vector_kernels_refuse_float64():
    matrix = BinaryMatrix(torch.tensor([0]), torch.tensor([0]), 1, 1)
    with pytest.raises(TypingError, match="float32"):
        matrix.times(torch.ones(1, 8, dtype=torch.float64))
