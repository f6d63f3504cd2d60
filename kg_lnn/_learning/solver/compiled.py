"""The CPU's solver: L-BFGS in one kernel, for eight models at once. Arrays are [row, lane].

As in OWL-QN (Andrew and Gao, 2007), a step that would cross zero stops there, which with an L1 penalty leaves most
weights exactly zero. It works on parameters that are scaled to a curvature of 1.
"""

from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Floats
from kg_lnn._base.jit import helper, kernel
from kg_lnn._base.lanes import LANES, Lanes, larger, load, smaller, spread, sqrt, store
from .losses import evaluate
from .problem import MEMORY, Labels, Matrix, Problem, Solution


class _State(NamedTuple):
    """[parameter, lane]"""

    weights: Floats  # the point that is being tried, unscaled
    free: Floats
    l1: Floats
    l2: Floats
    curvature: Floats
    totals: Floats
    scale: Floats
    point: Floats
    gradient: Floats
    trial: Floats
    orthant: Floats


def solve(problem: Problem, stop: Bools) -> Solution:
    """It gives up, with the points that it has reached, once `stop[0]` is set."""
    parts = [_solve_lanes(problem, first, stop) for first in range(0, len(problem.left_out), LANES)]
    return parts[0] if len(parts) == 1 else Solution(*map(np.concatenate, zip(*parts, strict=True)))


def _solve_lanes(problem: Problem, first: int, stop: Bools) -> Solution:
    matrix, labels, models = problem.matrix, problem.labels, slice(first, first + LANES)
    count, parameters = problem.first[models].shape
    state = _State(*_zeros(len(_State._fields), parameters))
    for own, given in zip(state, (problem.first, problem.free, problem.l1, problem.l2), strict=False):
        own[:, :count] = given[models].T
    values, sums = _zeros(2, len(matrix.term) + matrix.shared)
    slopes, scores = (
        _zeros(1, rows)[0] for rows in (np.diff(labels.start).max(initial=1), len(labels.known))
    )
    figures = _zeros(1, 3 + 2 * MEMORY)[0]
    figures[0, :count] = problem.left_out[models]
    history = _zeros(2 * MEMORY, parameters)
    _minimise(matrix, labels, problem.steps, state, history, (values, sums, slopes, scores), figures, stop)
    value, held_loss = figures[1:3, :count]
    points, scores, gradient, curvature = (
        rows[:, :count].T for rows in (state.weights, scores, state.totals, state.curvature)
    )
    return Solution(points, value, held_loss, scores, gradient, curvature)


def _zeros(arrays: int, rows: int) -> Floats:
    """[array, row, lane], with no row across two cache lines."""
    room = np.zeros((arrays * rows + 1) * LANES, np.float32)
    skipped = -room.__array_interface__["data"][0] // room.itemsize % LANES
    return room[skipped : skipped + arrays * rows * LANES].reshape(arrays, rows, LANES)


@kernel
def _minimise(
    matrix: Matrix,
    labels: Labels,
    steps: int,
    state: _State,
    history: Floats,
    scratch: tuple[Floats, Floats, Floats, Floats],
    figures: Floats,
    stop: Bools,
) -> None:
    """`history` has the latest moves and then the changes of gradient. `figures` begins with the folds left out, and
    gets the value and the held-out loss.
    """
    weights, free, l1, l2, curvature, totals, scale, point, gradient, trial, _ = state
    left_out, parameters = load(figures, 0), len(point)
    evaluate(matrix, labels, left_out, weights, True, curvature, scratch)
    for i in range(parameters):
        own = load(free, i) / sqrt(load(curvature, i) + load(l2, i) + 1e-12)
        store(scale, i, own)
        store(l1, i, load(l1, i) * own)
        store(l2, i, load(l2, i) * own * own)
        store(trial, i, load(weights, i) / (own + (own == 0)))
    value, stride = spread(0), spread(1)
    for step in range(-1, steps):
        if stop[0]:
            break
        if step >= 0:
            _propose(state, history, step, stride, figures[3:])
        for i in range(parameters):
            store(weights, i, load(trial, i) * load(scale, i))
        trial_value = evaluate(matrix, labels, left_out, weights, False, totals, scratch)[0]
        penalty = spread(0)
        for i in range(parameters):
            z = load(trial, i)
            penalty += load(l1, i) * abs(z) + 0.5 * load(l2, i) * z * z
        trial_value += penalty
        better = trial_value < value if step >= 0 else spread(1)
        # The loss is convex, so a step that is turned down still tells of the curvature.
        moves, changes = history[step % MEMORY], history[MEMORY + step % MEMORY]
        for i in range(parameters):
            z, slope = load(trial, i), load(totals, i) * load(scale, i) + load(l2, i) * load(trial, i)
            store(moves, i, z - load(point, i))
            store(changes, i, slope - load(gradient, i))
            store(point, i, better * z + (1 - better) * load(point, i))
            store(gradient, i, better * slope + (1 - better) * load(gradient, i))
        value = better * trial_value + (1 - better) * value
        stride = smaller(1, stride * (0.4 + 1.6 * better))
    for i in range(parameters):
        store(weights, i, load(point, i) * load(scale, i))
    store(figures, 1, value)
    store(figures, 2, evaluate(matrix, labels, left_out, weights, False, totals, scratch)[1])


@helper
def _propose(state: _State, history: Floats, step: int, stride: Lanes, factors: Floats) -> None:
    """Fills `trial` by the two-loop recursion, over the parameters that are not held at zero."""
    point, direction, orthant, parameters = state.point, state.trial, state.orthant, len(state.point)
    for i in range(parameters):
        z, gradient, l1 = load(point, i), load(state.gradient, i), load(state.l1, i)
        sign = (z > 0) - (z < 0)
        slope = gradient + l1 * sign - (z == 0) * smaller(larger(gradient, 0 - l1), l1)
        store(direction, i, slope)
        store(orthant, i, sign - (z == 0) * ((slope > 0) - (slope < 0)))
    # The first step is a short probe.
    gamma = spread(1e-3)
    for age in range(min(step, MEMORY)):
        moves, changes = history[(step - 1 - age) % MEMORY], history[MEMORY + (step - 1 - age) % MEMORY]
        bend = along = square = spread(0)
        for i in range(parameters):
            change = load(changes, i) * abs(load(orthant, i))
            bend += load(moves, i) * change
            along += load(moves, i) * load(direction, i)
            square += change * change
        # A pair without curvature would divide by zero, and an enormous one drops out instead.
        bend = larger(bend, 1e9 * (bend < 1e-9))
        gamma = smaller(bend / square, 10) if age == 0 else gamma
        along /= bend
        store(factors, 2 * age, along)
        store(factors, 2 * age + 1, bend)
        for i in range(parameters):
            store(direction, i, load(direction, i) - along * load(changes, i) * abs(load(orthant, i)))
    for i in range(parameters):
        store(direction, i, gamma * load(direction, i))
    for age in range(min(step, MEMORY) - 1, -1, -1):
        moves, changes = history[(step - 1 - age) % MEMORY], history[MEMORY + (step - 1 - age) % MEMORY]
        along = spread(0)
        for i in range(parameters):
            along += load(changes, i) * load(direction, i)
        along = load(factors, 2 * age) - along / load(factors, 2 * age + 1)
        for i in range(parameters):
            store(direction, i, load(direction, i) + along * load(moves, i) * abs(load(orthant, i)))
    for i in range(parameters):
        moved = (load(point, i) - stride * load(direction, i)) * load(orthant, i)
        store(state.trial, i, larger(moved, 0) * load(orthant, i))
