"""The operators of a logical neural network, as torch modules for any network.

Inputs are truths in [0, 1] along the last dimension. `relu1` clamps to that range. A hard clamp has no
gradient outside it, so each operator takes a `leak`: the slope that the clamp keeps in training mode.

*Bounds* [L, U] on a truth lie along a further last dimension: [1, 1] is true, [0, 0] false and [0, 1] unknown. `upward`
bounds an operator by its inputs, and `downward` tightens the inputs by what is known of the operator. L > U is a
contradiction.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.optimize import nnls
from torch import Tensor, nn

from ._base.errors import KgLnnError
from ._base.feasible_region import DEFAULT_ALPHA, FIRST_RAY_LENGTH, closed_form, double_description

__all__ = ["And", "Not", "Or", "Pred"]

# A cap on n weights gives about 2ⁿ vertices.
_MOST_INPUTS_CONSTRAINED = 12


def _relu1(x: Tensor, leak: float) -> Tensor:
    clamped = x.clamp(0, 1)
    return torch.lerp(clamped, x, leak) if leak else clamped


def _tightened(bounds: Tensor, implied: Tensor) -> Tensor:
    return torch.stack([bounds[..., 0].maximum(implied[..., 0]), bounds[..., 1].minimum(implied[..., 1])], -1)


class _Operator(nn.Module):
    def __init__(self, leak: float) -> None:
        super().__init__()
        self.leak = leak
        self._alpha = 1.0

    @property
    def beta(self) -> Tensor:
        return self._point()[0]

    @property
    def weights(self) -> Tensor:
        return self._point()[1:]

    def forward(self, truths: Tensor) -> Tensor:
        """[..., inputs] → [...]"""
        point = self._point().to(truths.dtype)
        return _relu1(self._score(truths, point[0], point[1:]), self.leak * self.training)

    def upward(self, bounds: Tensor) -> Tensor:
        """[..., inputs, 2] → [..., 2]. The operator rises with each input, so it maps L to L and U to U."""
        return self.forward(bounds.transpose(-1, -2))

    def downward(self, output: Tensor, bounds: Tensor) -> Tensor:
        """[..., 2] and [..., inputs, 2] → the inputs' bounds, which never widen.

        An input must make up what the others at their highest cannot of the output's L, and may add only what they at
        their lowest leave of its U. A clamped score says nothing, so L must be above 1 − α and U below α.
        """
        point = self._point().to(bounds.dtype)
        weights, others = point[1:, None], bounds.flip(-1)
        score = self._score(others.transpose(-1, -2), point[0], point[1:])
        implied = others + (output - score)[..., None, :] / torch.where(weights > 0, weights, 1)
        is_telling = torch.stack([output[..., 0] > 1 - self._alpha, output[..., 1] < self._alpha], -1)
        return _tightened(
            bounds, torch.where(is_telling[..., None, :] & (weights > 0), implied.clamp(0, 1), bounds)
        )

    def _score(self, truths: Tensor, beta: Tensor, weights: Tensor) -> Tensor:
        return 1 - beta + truths @ weights

    def _point(self) -> Tensor:
        raise NotImplementedError


class _Constrained(_Operator):
    """[β, w] = V·softmax(λ) + R·relu(μ), so whatever λ and μ are, the constraints hold."""

    vertices: Tensor
    rays: Tensor

    def __init__(
        self,
        inputs: int,
        *,
        alpha: float = DEFAULT_ALPHA,
        max_weight: float | None = None,
        constraints: tuple[ArrayLike, ArrayLike] | None = None,
        leak: float = 0.0,
    ) -> None:
        """
        Args:
            inputs: How many truths it combines.
            alpha: A truth of at least α counts as true, and one of at most 1 − α as false.
            max_weight: A cap on each weight. It needs the extra `cdd`.
            constraints: A and b of further constraints A·[β, w] ≤ b. They need the extra `cdd`.
            leak: The slope outside [0, 1] in training mode.

        Raises:
            KgLnnError: No parameters meet the constraints, or pycddlib is needed and missing.
        """
        super().__init__(leak)
        self._alpha = alpha
        further = [] if constraints is None else [constraints]
        if max_weight is not None:
            further.append((np.eye(inputs + 1)[1:], np.full(inputs, max_weight)))
        if further and inputs > _MOST_INPUTS_CONSTRAINED:
            raise KgLnnError(
                f"further constraints are limited to {_MOST_INPUTS_CONSTRAINED} inputs, not {inputs}"
            )
        region = double_description(inputs, alpha, further) if further else closed_form(inputs, alpha)
        self.register_buffer("vertices", torch.tensor(region.vertices))
        self.register_buffer("rays", torch.tensor(region.rays))
        self.vertex_shares = nn.Parameter(torch.zeros(len(region.vertices)))
        self.ray_lengths = nn.Parameter(torch.full((len(region.rays),), FIRST_RAY_LENGTH))

    def _point(self) -> Tensor:
        return self._point_at(torch.cat([self.vertex_shares, self.ray_lengths]))

    def _point_at(self, free: Tensor) -> Tensor:
        """`free` is λ and then μ."""
        shares: Tensor
        lengths: Tensor
        shares, lengths = free.to(self.vertices.dtype).split([len(self.vertices), len(self.rays)])
        # Unlike relu, clamp has a gradient at exactly 0, so a length that reached 0 can grow again.
        return shares.softmax(0) @ self.vertices.to(free.device) + lengths.clamp(min=0) @ self.rays.to(
            free.device
        )

    def _free_for(self, point: Sequence[float]) -> list[float]:
        """The λ and μ of the feasible point that is nearest to this one."""
        generators, is_vertex = (
            torch.cat([self.vertices, self.rays]).numpy(),
            np.arange(len(self.vertices) + len(self.rays)) < len(self.vertices),
        )
        # The last row holds the vertices' shares to a sum of 1.
        mix = nnls(np.vstack([generators.T, 1e4 * is_vertex]), np.append(point, 1e4))[0]
        return list(np.where(is_vertex, np.log(mix + 1e-12), mix))


class And(_Constrained):
    """relu1(β − Σ wᵢ (1 − xᵢ)): at least α if all inputs are, and at most 1 − α if any is."""

    def _score(self, truths: Tensor, beta: Tensor, weights: Tensor) -> Tensor:
        return beta - (1 - truths) @ weights


class Or(_Constrained):
    """1 − AND(1 − x): at least α if any input is, and at most 1 − α if all are."""


class Pred(_Operator):
    """1 − relu1(β − Σ wᵢ xᵢ) with every wᵢ ≥ 0: a learned choice among any number of predicates."""

    def __init__(self, inputs: int, *, leak: float = 0.0) -> None:
        super().__init__(leak)
        if inputs < 1:
            raise KgLnnError(f"an operator needs at least one input, not {inputs}")
        self.raw_beta = nn.Parameter(torch.ones(1))
        self.raw_weights = nn.Parameter(torch.full((inputs,), 1 / inputs))

    def _point(self) -> Tensor:
        return torch.cat([self.raw_beta, self.raw_weights.clamp(min=0)])


class Not(nn.Module):
    """1 − x."""

    def forward(self, truths: Tensor) -> Tensor:
        return 1 - truths

    def upward(self, bounds: Tensor) -> Tensor:
        """[..., 2] → [..., 2]"""
        return 1 - bounds.flip(-1)

    def downward(self, output: Tensor, bounds: Tensor) -> Tensor:
        """The input's bounds, tightened by the output's."""
        return _tightened(bounds, self.upward(output))
