"""The hand-written parts of a fit, against dense matrices, autograd, a general solver and each other."""

import numpy as np
import pytest
import scipy.optimize
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.effort import examples
from support.gpu import watched_gpu

from kg_lnn import KgLnnError
from kg_lnn._grounding.cpu.conditions import conditions_at_start
from kg_lnn._grounding.queries import hiding, hiding_nothing
from kg_lnn._learning.examples import Examples
from kg_lnn._learning.sampling import sample_nodes
from kg_lnn._learning.solver import design, lbfgs
from kg_lnn._learning.solver.problem import GRADES, Labels, Matrix, Problem
from kg_lnn._rules.tree import truth

seeds = st.integers(0, 10_000)
GOING, STOPPED = np.zeros(1, np.bool_), np.ones(1, np.bool_)


def on_cpu(problem, stop=GOING):
    return lbfgs.solve(problem, "cpu", stop)


def on_gpu(problem, stop=GOING):
    with watched_gpu():
        return lbfgs.solve(problem, "cuda:0", stop)


SOLVERS = [on_cpu, pytest.param(on_gpu, marks=pytest.mark.gpu)]


def random_problem(seed, ranking, models=3, steps=0, queries=12, terms=3):
    random, columns, shared = np.random.default_rng(seed), 3 * terms, 2
    start = np.append(0, np.cumsum(random.integers(1, 6, queries)))
    pairs = start[-1]
    known, fold = np.isin(np.arange(pairs), start), random.integers(3, size=queries).repeat(np.diff(start))
    weight = np.where(known, 1, random.uniform(1, 9, pairs)).astype(np.float32)
    rows = [
        random.permutation(n)[: random.integers(4)] for n in [columns] * shared + [columns + shared] * pairs
    ]
    matrix = Matrix(
        np.arange(columns) // 3,
        random.random((columns, len(GRADES)), np.float32),
        np.cumsum([0, *map(len, rows)]),
        np.concatenate(rows).astype(np.int32),
        shared,
    )
    shape = models, terms * len(GRADES) + 1
    free = (random.random(shape) < 0.8).astype(np.float32)
    free[:, -1] = not ranking
    first, l1, l2 = random.uniform([[[-1]], [[0.1]], [[0.3]]], 1, (3, *shape)).astype(np.float32)
    labels = Labels(ranking, start, known, weight, fold)
    return Problem(matrix, labels, random.integers(-1, 3, models), first * free, free, l1, l2, steps)


def dense_columns(matrix):
    """[pair, column]"""
    rows = list(np.eye(len(matrix.term)))
    for low, high in zip(matrix.start, matrix.start[1:], strict=False):
        rows.append(sum((rows[member] for member in matrix.members[low:high]), np.zeros(len(matrix.term))))
    return np.array(rows[len(matrix.term) + matrix.shared :])


def dense_truths(matrix, terms):
    """[pair, term, grade]"""
    return np.einsum("pc,ct,cg->ptg", dense_columns(matrix), np.eye(terms)[matrix.term], matrix.truths)


def dense_losses(problem, model, point):
    """The penalised loss's smooth part without L2, the held-out loss and the scores, as tensors."""
    labels, truths = problem.labels, dense_truths(problem.matrix, len(point) // len(GRADES))
    scores = torch.tensor(truths).flatten(1) @ point[:-1] + point[-1]
    weight, fold = torch.tensor(labels.weight).double(), labels.fold
    if labels.ranking:
        queries = (scores + weight.log()).split(np.diff(labels.start).tolist())
        losses, fold = -torch.stack([one.log_softmax(0)[0] for one in queries]), fold[labels.start[:-1]]
    else:
        losses = weight * torch.nn.functional.softplus(scores * torch.tensor(1 - 2 * labels.known))
    is_held = fold == problem.left_out[model]
    return losses[~is_held].sum(), losses[is_held].sum(), scores


@pytest.mark.parametrize("solve", SOLVERS)
@settings(max_examples=examples(20))
@given(seed=seeds, ranking=st.booleans(), models=st.sampled_from([1, 3, 9]))
def test_losses_and_gradients_equal_autograd(solve, seed, ranking, models):
    problem = random_problem(seed, ranking, models)
    solution = solve(problem)
    np.testing.assert_allclose(solution.points, problem.first, atol=1e-6)
    for model, first in enumerate(problem.first):
        point = torch.tensor(first, dtype=torch.float64, requires_grad=True)
        fitted, held, scores = dense_losses(problem, model, point)
        fitted.backward()
        penalty = problem.l1[model] @ abs(first) + 0.5 * problem.l2[model] @ first**2
        expected = first, fitted.item() + penalty, held.item(), scores.detach(), point.grad
        for found, wanted in zip(solution, expected, strict=False):
            np.testing.assert_allclose(found[model], wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("solve", SOLVERS)
@pytest.mark.parametrize("ranking", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_the_minimum_is_that_of_a_general_solver(solve, ranking, seed):
    problem = random_problem(seed, ranking, models=1, steps=60)
    (free,), (l1,), (l2,) = problem.free, np.float64(problem.l1), np.float64(problem.l2)

    def objective(both):
        """Of a weight's positive and negative part."""
        both = torch.tensor(both.reshape(2, -1), requires_grad=True)
        point = both[0] - both[1]
        value = dense_losses(problem, 0, point)[0] + both.sum(0) @ torch.tensor(l1)
        value = value + 0.5 * point**2 @ torch.tensor(l2)
        value.backward()
        return value.item(), both.grad.numpy().ravel()

    bounds = [(0, None if is_free else 0) for is_free in free] * 2
    best = scipy.optimize.minimize(objective, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-12)
    solution, point = solve(problem), np.subtract(*best.x.reshape(2, -1))
    assert solution.value[0] == pytest.approx(best.fun, rel=1e-5)
    np.testing.assert_allclose(solution.points[0], point, atol=1e-2)
    assert (solution.points[0] == 0).tolist() == (point == 0).tolist()


@pytest.mark.parametrize("ranking", [False, True])
def test_the_kernels_exponential_is_accurate_over_its_range(ranking):
    # An absent pair has the score of the one weight, and follows a known fact with none.
    scores, first = np.linspace(-39, 39, 400, dtype=np.float32), np.zeros((400, 5), np.float32)
    first[:, 0] = scores
    matrix = Matrix(
        np.zeros(1, np.int64), np.eye(1, 4, dtype=np.float32), np.array([0, 0, 1]), np.zeros(1, np.int32), 0
    )
    labels = Labels(
        ranking, np.array([0, 2]), np.array([True, False]), np.ones(2, np.float32), np.zeros(2, np.int64)
    )
    solution = on_cpu(
        Problem(matrix, labels, np.full(400, -1), first, 1 + 0 * first, 0 * first, 0 * first, 0)
    )
    exact = scores.astype(np.float64)
    np.testing.assert_allclose(solution.gradient[:, 0], 1 / (1 + np.exp(-exact)), rtol=2e-5)
    np.testing.assert_allclose(solution.value, np.logaddexp(0, exact) + np.log(2) * (not ranking), atol=2e-5)


def mixed_problems(seed):
    """As ranking, models, steps, queries and terms."""
    shapes = [
        (False, 8, 5, 12, 3),
        (True, 16, 4, 20, 2),
        (True, 8, 3, 0, 2),
        (False, 1, 9, 30, 4),
        (True, 1, 0, 5, 1),
        (False, 8, 3, 6, 0),
        (True, 8, 8, 30, 5),
        (False, 16, 2, 0, 0),
    ]
    return [random_problem(seed + i, *shape) for i, shape in enumerate(shapes)]


def assert_close(found, expected, tolerance):
    for one, other in zip(found, expected, strict=True):
        for field, wanted in zip(one, other, strict=True):
            assert field.shape == wanted.shape
            np.testing.assert_allclose(field, wanted, rtol=tolerance, atol=tolerance)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", [0, 10, 20])
def test_a_gpu_takes_the_steps_of_the_kernel(seed):
    problems = mixed_problems(seed)
    assert_close(map(on_gpu, problems), map(on_cpu, problems), 5e-3)


@pytest.mark.gpu
def test_a_fit_that_is_too_large_for_the_gpu_says_so():
    with (
        watched_gpu(largest=5),
        pytest.raises(KgLnnError, match="fit of one relation does not fit in the GPU"),
    ):
        lbfgs.solve(random_problem(0, True), "cuda:0", GOING)


def test_a_stopped_batch_takes_no_step():
    problem = random_problem(0, True, steps=50)
    np.testing.assert_allclose(on_cpu(problem, STOPPED).points, problem.first, atol=1e-6)


def graded(counts):
    """[..., grade], for counts that are rounded as while fitting."""
    levels = design._LEVELS[abs(np.log(np.maximum(counts, 1)[..., None] / design._LEVELS)).argmin(axis=-1)]
    return (
        np.stack([np.vectorize(truth)(offset, levels) for offset in GRADES], axis=-1)
        * (counts > 0)[..., None]
    )


@pytest.mark.parametrize("both_ends", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_the_design_holds_the_truths_of_counts_and_conditions(family_graph, both_ends, seed):
    graph, random = family_graph._indexed, np.random.default_rng(seed)
    queries = hiding(graph.adjacency, *graph.pairs(0)[:10].T, [0])
    ends = np.column_stack([queries.partner, random.integers(-1, 20, (10, 4))]).astype(np.int32)
    examples = Examples(queries, ends, np.ones(ends.shape, np.float32), np.zeros(ends.shape, np.int64))
    query, column = examples.pairs
    counts = random.choice([0, 0, 1, 2, 7, 300, 10**6], (len(query), 3)).astype(np.float64)
    pair, term = np.nonzero(counts)
    plain = design.Counts((query * 5 + column)[pair], term, counts[pair, term])
    given = [plain, plain._replace(first_term=3, graded_only=True)]

    matrix, conditions = design.build_design(graph, examples, given, 6, both_ends=both_ends)

    def held(queries):
        return conditions_at_start(graph.conditions, queries).toarray()

    is_known = column[:, None] == 0
    far = np.where(is_known, held(queries.turned())[query], held(hiding_nothing(ends[query, column], 1)))
    at_ends = [own[:, chosen] for own, chosen in zip((far, held(queries)[query]), conditions, strict=False)]
    expected = graded(np.hstack([counts, counts * (counts > 1), *at_ends]))
    assert len(conditions) == 1 + both_ends and all(map(len, conditions))
    np.testing.assert_allclose(dense_truths(matrix, expected.shape[1]), expected, atol=1e-6)


@given(seed=seeds)
def test_column_totals_equal_a_dense_product(seed):
    matrix = random_problem(seed, False).matrix
    dense = dense_columns(matrix)
    values = np.random.default_rng(seed).normal(size=len(dense))
    np.testing.assert_allclose(design.column_totals(matrix, values), values @ dense, atol=1e-9)


def test_weighted_samples_are_unbiased():
    random = np.random.default_rng(0)
    priority, values = random.pareto(1, 50) + 0.2, random.random(50)
    samples = (sample_nodes(priority, 10, random) for _ in range(4000))
    assert np.mean([values[nodes] @ weights for nodes, weights in samples]) == pytest.approx(
        values.sum(), rel=0.03
    )
