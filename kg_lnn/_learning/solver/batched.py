"""A device's solver: the L-BFGS of compiled.py, for all models of several problems at once. Arrays are [row, model].

Each model has its own line search, and nothing branches on a tensor's value, so the host waits only for the result.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from kg_lnn._base.arrays import Bools
from kg_lnn._base.devices import in_halves, to_device
from .blocks import Blocks, Runs
from .problem import MEMORY, Problem, Solution


def solve_all(problems: list[Problem], device: torch.device, stop: Bools) -> list[Solution]:
    """It gives up, with the points that it has reached, once `stop[0]` is set."""
    order = sorted(range(len(problems)), key=lambda i: not problems[i].labels.ranking)
    batches = in_halves(
        lambda part: _solve([problems[i] for i in order[part]], device, stop),
        len(problems),
        "the fit of one relation",
    )
    solved = dict(zip(order, (one for batch in batches for one in batch), strict=True))
    return [solved[i] for i in range(len(problems))]


def _solve(problems: list[Problem], device: torch.device, stop: Bools) -> list[Solution]:
    blocks = Blocks(problems, device)
    runs, steps = blocks.parameters, np.array([one.steps for one in problems])
    first, free, l1, l2 = map(
        blocks.put, zip(*((p.first, p.free, p.l1, p.l2) for p in problems), strict=True)
    )
    curvature = blocks.curvature(blocks.losses(blocks.scores(first))[1])
    scale = free * (curvature + l2 + 1e-12).rsqrt()
    l1, l2 = l1 * scale, l2 * scale.square()

    def evaluate(point: Tensor) -> tuple[Tensor, Tensor]:
        """The penalised loss, and the gradient of all but its L1 term."""
        losses, slopes = blocks.losses(blocks.scores(point * scale))
        size = point.abs()
        penalty = runs.sums(torch.addcmul(l1, l2, size, value=0.5) * size)
        return blocks.fitted(losses) + penalty, torch.addcmul(l2 * point, blocks.gradient(slopes), scale)

    point = first / (scale + (scale == 0))
    value, gradient = evaluate(point)
    stride, history = torch.ones_like(value, dtype=torch.float32), deque[tuple[Tensor, Tensor]](maxlen=MEMORY)
    for step, goes_on in enumerate(to_device(np.arange(steps.max())[:, None] < steps, device)):
        if stop[0]:
            break
        slope, orthant = _steepest(point, gradient, l1)
        # The first step is a short probe.
        direction = _bent(slope, orthant.abs(), history, runs) if step else 1e-3 * slope
        trial = (torch.addcmul(point, stride[runs.of_row], direction, value=-1) * orthant).relu() * orthant
        trial_value, trial_gradient = evaluate(trial)
        # The loss is convex, so a step that is turned down still tells of the curvature.
        history.appendleft((trial - point, trial_gradient - gradient))
        better = (trial_value < value) & goes_on[:, None]
        moves = better[runs.of_row]
        point, gradient = trial.where(moves, point), trial_gradient.where(moves, gradient)
        value, stride = trial_value.where(better, value), (stride * torch.where(better, 2, 0.4)).clamp(max=1)

    point = point * scale
    scores = blocks.scores(point)
    losses, slopes = blocks.losses(scores)
    results = point, value.float(), blocks.held(losses).float(), scores, blocks.gradient(slopes), curvature
    return _by_problem(problems, blocks, results)


def _steepest(point: Tensor, gradient: Tensor, l1: Tensor) -> tuple[Tensor, Tensor]:
    """The slope with the L1 term, and the sign that each parameter may have after this step."""
    sign, is_zero = point.sign(), point == 0
    slope = gradient + torch.where(is_zero, -gradient.clamp(-l1, l1), l1 * sign)
    return slope, torch.where(is_zero, -slope.sign(), sign)


def _bent(slope: Tensor, is_active: Tensor, history: Sequence[tuple[Tensor, Tensor]], runs: Runs) -> Tensor:
    """The two-loop recursion over the active parameters. `history` has moves and gradient changes, latest first."""
    moves, changes = (torch.stack(one, 1) * is_active[:, None] for one in zip(*history, strict=True))
    bend = runs.sums(moves * changes)
    # A pair without curvature would divide by zero, and an enormous one drops out instead.
    bend = bend.masked_fill(bend < 1e-9, 1e9)
    gamma = (bend[:, 0] / runs.sums(changes[:, 0].square())).clamp(max=10)
    moves_over_bend, changes_over_bend = torch.stack([moves, changes]) / bend[runs.of_row]
    direction, factors = slope, []
    for age in range(len(history)):
        factors.append(runs.totals(moves_over_bend[:, age] * direction))
        direction = torch.addcmul(direction, factors[age], changes[:, age], value=-1)
    direction = direction * gamma[runs.of_row]
    for age in reversed(range(len(history))):
        along = factors[age] - runs.totals(changes_over_bend[:, age] * direction)
        direction = torch.addcmul(direction, along, moves[:, age])
    return direction


def _by_problem(problems: list[Problem], blocks: Blocks, results: Sequence[Tensor]) -> list[Solution]:
    """Reads the fields of all solutions back in one transfer."""
    fields = np.split(torch.cat(list(results)).cpu().numpy(), np.cumsum([len(one) for one in results[:-1]]))
    points, value, held_loss, scores, gradient, curvature = (field.T for field in fields)
    solutions = []
    for i, problem in enumerate(problems):
        models = slice(len(problem.left_out))
        own, pairs = ((models, slice(*runs.bounds[i : i + 2])) for runs in (blocks.parameters, blocks.pairs))
        parts = (
            points[own],
            value[models, i],
            held_loss[models, i],
            scores[pairs],
            gradient[own],
            curvature[own],
        )
        solutions.append(Solution(*(part.copy() for part in parts)))
    return solutions
