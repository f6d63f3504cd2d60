"""The solver: L-BFGS for eight models at once, with the loss worked out on any device. Arrays are [row, lane].

As in OWL-QN (Andrew and Gao, 2007), a step that would cross zero stops there, which with an L1 penalty leaves most
weights exactly zero. It works on parameters that are scaled to a curvature of 1.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Floats
from kg_lnn._base.jit import helper, kernel
from kg_lnn._base.lanes import LANES, Lanes, aligned_zeros, larger, load, smaller, spread, sqrt, store
from .compiled_loss import CompiledLoss
from .problem import Problem, Solution

if TYPE_CHECKING:
    from .tensor_loss import TensorLoss

_MEMORY = 6  # steps
# The rows of `figures`. A loss reads the first and fills the next two.
_LEFT_OUT, _FITTED, _HELD, _VALUE, _STRIDE, _FACTORS = range(6)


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


def solve(problem: Problem, device: str, stop: Bools) -> Solution:
    """Minimises each model's penalised loss. It stops where it is once `stop[0]` is set."""
    loss: CompiledLoss | TensorLoss
    if device == "cpu":
        loss = CompiledLoss(problem.matrix, problem.labels)
    else:
        from . import tensor_loss

        loss = tensor_loss.TensorLoss(problem.matrix, problem.labels, problem.first.shape[1], device)
    batches = (slice(first, first + LANES) for first in range(0, len(problem.left_out), LANES))
    parts = [_minimise(problem, models, loss, stop) for models in batches]
    return parts[0] if len(parts) == 1 else Solution(*map(np.concatenate, zip(*parts, strict=True)))


def _minimise(problem: Problem, models: slice, loss: "CompiledLoss | TensorLoss", stop: Bools) -> Solution:
    count, parameters = problem.first[models].shape
    arrays = aligned_zeros(len(_State._fields) + 2 * _MEMORY, parameters)
    figures = aligned_zeros(1, _FACTORS + 2 * _MEMORY)[0]
    figures[_LEFT_OUT, :count] = problem.left_out[models]
    for own, given in zip(arrays, (problem.first, problem.free, problem.l1, problem.l2), strict=False):
        own[:, :count] = given[models].T
    state = _State(*arrays[: len(_State._fields)])
    history = arrays[len(state) :]  # the latest moves, and then the changes of gradient
    loss.evaluate(state.weights, True, state.curvature, figures)
    _precondition(state)
    for step in range(-1, problem.steps):
        loss.evaluate(state.weights, False, state.totals, figures)
        is_last = bool(stop[0]) or step == problem.steps - 1
        _advance(state, history, figures, step, is_last)
        if is_last:
            break
    loss.evaluate(state.weights, False, state.totals, figures)
    points, scores, gradient, curvature = (
        rows[:, :count].T.copy() for rows in (state.weights, loss.scores(), state.totals, state.curvature)
    )
    return Solution(points, figures[_VALUE, :count], figures[_HELD, :count], scores, gradient, curvature)


@kernel
def _precondition(state: _State) -> None:
    weights, free, l1, l2, curvature, _, scale, _, _, trial, _ = state
    for i in range(len(weights)):
        own = load(free, i) / sqrt(load(curvature, i) + load(l2, i) + 1e-12)
        store(scale, i, own)
        store(l1, i, load(l1, i) * own)
        store(l2, i, load(l2, i) * own * own)
        store(trial, i, load(weights, i) / (own + (own == 0)))
        store(weights, i, load(trial, i) * own)


@kernel
def _advance(state: _State, history: Floats, figures: Floats, step: int, is_last: bool) -> None:
    """Moves each model to its trial point if that is better. `weights` then has the next trial, or else the result."""
    weights, _, l1, l2, _, totals, scale, point, gradient, trial, _ = state
    penalty = spread(0)
    for i in range(len(point)):
        z = load(trial, i)
        penalty += load(l1, i) * abs(z) + 0.5 * load(l2, i) * z * z
    value, trial_value = load(figures, _VALUE), load(figures, _FITTED) + penalty
    better = trial_value < value if step >= 0 else spread(1)
    # The loss is convex, so a step that is turned down still tells of the curvature.
    moves, changes = history[step % _MEMORY], history[_MEMORY + step % _MEMORY]
    for i in range(len(point)):
        z, slope = load(trial, i), load(totals, i) * load(scale, i) + load(l2, i) * load(trial, i)
        store(moves, i, z - load(point, i))
        store(changes, i, slope - load(gradient, i))
        store(point, i, better * z + (1 - better) * load(point, i))
        store(gradient, i, better * slope + (1 - better) * load(gradient, i))
    stride = smaller(1, load(figures, _STRIDE) * (0.4 + 1.6 * better)) if step >= 0 else spread(1)
    store(figures, _VALUE, better * trial_value + (1 - better) * value)
    store(figures, _STRIDE, stride)
    if not is_last:
        _propose(state, history, step + 1, stride, figures[_FACTORS:])
    for i in range(len(point)):
        store(weights, i, load(point if is_last else trial, i) * load(scale, i))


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
    for age in range(min(step, _MEMORY)):
        moves, changes = history[(step - 1 - age) % _MEMORY], history[_MEMORY + (step - 1 - age) % _MEMORY]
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
    for age in range(min(step, _MEMORY) - 1, -1, -1):
        moves, changes = history[(step - 1 - age) % _MEMORY], history[_MEMORY + (step - 1 - age) % _MEMORY]
        along = spread(0)
        for i in range(parameters):
            along += load(changes, i) * load(direction, i)
        along = load(factors, 2 * age) - along / load(factors, 2 * age + 1)
        for i in range(parameters):
            store(direction, i, load(direction, i) + along * load(moves, i) * abs(load(orthant, i)))
    for i in range(parameters):
        moved = (load(point, i) - stride * load(direction, i)) * load(orthant, i)
        store(state.trial, i, larger(moved, 0) * load(orthant, i))
