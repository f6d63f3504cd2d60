"""The two losses, with their derivatives written out because autograd would double the time of a step.

Scores are [pairs, models], and each model leaves out one fold or none. torch's `exp`, `log1p` and
`softplus` are up to 20 times slower than `exp2`, `log` and `sigmoid` on some CPUs, hence the spelling.
"""

import math
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from kg_lnn._base.arrays import Ints
from kg_lnn._base.devices import to_device
from kg_lnn._learning.examples import Examples
from .binary_matrix import BinaryMatrix

_LARGEST_SCORE = 40.0


class Loss(Protocol):
    trained: Tensor  # [terms, models]: 1 where a model is fitted on a term of the loss

    def terms(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The loss by [term, model], and the derivative of its trained part by each score.

        It overwrites `scores`, as `curvature` does.
        """
        ...

    def curvature(self, scores: Tensor) -> Tensor:
        """A rough second derivative by each score."""
        ...


class RankingLoss:
    """−log(exp(s₀) / Σ wⱼ exp(sⱼ)) for each query, where pair 0 is its known answer and wⱼ a sampling weight."""

    def __init__(self, examples: Examples, left_out: Ints, device: torch.device) -> None:
        query, column = examples.pairs
        self.trained = to_device((examples.fold[:, :1] != left_out).astype(np.float32), device)
        self._known = to_device(np.flatnonzero(column == 0), device)
        log_weight = np.log2(examples.weight[query, column])
        self._log_weight = to_device(np.repeat(log_weight[:, None], len(left_out), axis=1), device)
        pairs = torch.arange(len(query), device=device)
        self._by_query = BinaryMatrix(to_device(query, device), pairs, len(examples.ends), len(query))

    def terms(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        lead = self._by_query.transposed_times(-scores.index_select(0, self._known), into=scores)
        mass = torch.add(self._log_weight, lead, alpha=1 / math.log(2)).clamp_(-60, 100).exp2_()
        total = self._by_query.times(mass)
        slope = mass.mul_(self._by_query.transposed_times(self.trained / total))
        slope.index_add_(0, self._known, self.trained, alpha=-1)
        return total.log(), slope

    def curvature(self, scores: Tensor) -> Tensor:
        return self.terms(scores)[1].abs_().mul_(0.5)


class FactLoss:
    """w · log(1 + exp(∓s)) for each pair: − for a known fact and + for an absent pair, with sampling weight w."""

    def __init__(self, examples: Examples, left_out: Ints, device: torch.device) -> None:
        query, column = examples.pairs
        weight = examples.weight[query, column]
        sign = np.where(column == 0, np.float32(-1), np.float32(1))
        self.trained = to_device(
            (examples.fold[query, column][:, None] != left_out).astype(np.float32), device
        )
        self._weight, self._sign = (
            to_device(np.repeat(values[:, None], len(left_out), axis=1), device) for values in (weight, sign)
        )
        self._signed_weight = self._weight * self._sign * self.trained

    def terms(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        margin = scores.mul_(self._sign).clamp_(-_LARGEST_SCORE, _LARGEST_SCORE)
        wrong, right = margin.sigmoid(), margin.neg_().sigmoid_()
        # Where `right` rounds to 1 its log is lost, and the difference puts it back.
        loss = (right - 1).sub_(right.log_()).add_(wrong)
        return loss.mul_(self._weight), wrong.mul_(self._signed_weight)

    def curvature(self, scores: Tensor) -> Tensor:
        return self.terms(scores)[1].abs_().mul_(0.5)
