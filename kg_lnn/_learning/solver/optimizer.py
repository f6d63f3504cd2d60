"""L-BFGS for several models at once, keeping PRED weights non-negative.

A parameter z stands for two weights, relu(z) on a body and relu(−z) on its negation, so every
step satisfies the constraints. As in OWL-QN (Andrew and Gao, 2007), a step that would cross zero
stops there, which with an L1 penalty leaves most weights exactly zero.
"""

from collections.abc import Callable

import torch
from torch import Tensor

_MEMORY = 6


def minimise(
    loss_and_gradient: Callable[[Tensor], tuple[Tensor, Tensor]],
    start: Tensor,
    curvature: Tensor,
    l1: Tensor,
    l2: Tensor,
    steps: int,
) -> tuple[Tensor, Tensor]:
    """Minimises `loss(z) + Σ l1·|z| + ½ Σ l2·z²` for each model. Tensors are [models, parameters].

    Returns the points and their values. `curvature` estimates the loss's second derivatives, and where it is
    infinite the parameter stays at zero. Nothing branches on a tensor's value, so a
    GPU never waits for the host.
    """
    scale = (curvature + l2).rsqrt()
    l1, l2 = l1 * scale, l2 * scale**2

    def evaluate(point: Tensor) -> tuple[Tensor, Tensor]:
        loss, gradient = loss_and_gradient(point * scale)
        shrink = l2 * point
        penalty = (l1 * point.abs() + 0.5 * shrink * point).sum(1, keepdim=True)
        return loss[:, None] + penalty, torch.addcmul(shrink, gradient, scale)

    point = torch.where(scale > 0, start / scale, 0.0)
    value, gradient = evaluate(point)
    models, parameters = point.shape
    moves, changes = point.new_zeros((2, models, 0, parameters))
    stride = torch.ones_like(value)
    for _ in range(steps):
        sign = point.sign()
        at_zero = 1 - sign.abs()
        slope = gradient + l1 * sign - at_zero * torch.minimum(torch.maximum(gradient, -l1), l1)
        orthant = sign - at_zero * slope.sign()
        free = orthant.abs()[:, None]
        trial = point - stride * _inverse_hessian_times(slope, moves * free, changes * free)
        trial = (trial * orthant).relu_() * orthant
        trial_value, trial_gradient = evaluate(trial)
        # The loss is convex, so a step that is turned down still tells of the curvature.
        moves = torch.cat([moves[:, 1 - _MEMORY :], (trial - point)[:, None]], dim=1)
        changes = torch.cat([changes[:, 1 - _MEMORY :], (trial_gradient - gradient)[:, None]], dim=1)
        better = trial_value < value
        point = torch.where(better, trial, point)
        gradient = torch.where(better, trial_gradient, gradient)
        value = torch.where(better, trial_value, value)
        stride = torch.where(better, (2 * stride).clamp_(max=1.0), 0.4 * stride)
    return point * scale, value[:, 0]


def _inverse_hessian_times(slope: Tensor, moves: Tensor, changes: Tensor) -> Tensor:
    """The compact form of Byrd, Nocedal and Schnabel (1994), which needs no loop over the memory."""
    if not moves.shape[1]:
        return slope * 1e-3
    row = slope[:, None]
    products, squares = moves @ changes.mT, changes @ changes.mT
    diagonal = products.diagonal(dim1=1, dim2=2)
    # A pair without curvature would divide by zero, and an enormous one drops out instead.
    diagonal.masked_fill_(diagonal < 1e-9, 1e9)
    gamma = (diagonal[:, -1:, None] / squares[:, -1:, -1:]).clamp_(max=10.0)
    first = torch.linalg.solve_triangular(products, (row @ moves.mT).mT, upper=True)
    middle = diagonal[:, :, None] * first + gamma * (squares @ first - (row @ changes.mT).mT)
    second = torch.linalg.solve_triangular(products.mT, middle, upper=False)
    direction: Tensor = gamma * (row - first.mT @ changes) + second.mT @ moves
    return direction[:, 0]
