"""The penalised loss of one task, over a batch of models.

A model's *point* is its weights, by grade and then body, and last its intercept.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._base.devices import to_device
from kg_lnn._learning.examples import Examples
from .design import Design
from .losses import FactLoss, Loss, RankingLoss
from .optimizer import minimise

_MIRROR_WEIGHT = 12.0


class Solution(NamedTuple):
    points: Floats  # [model, parameter]
    value: Floats  # [model]: the penalised loss
    held_loss: Floats  # [model]: the loss on the fold that it left out
    scores: Tensor  # [pair, model]


@dataclass(frozen=True)
class Objective:
    design: Design
    examples: Examples
    ranking: bool
    mirrors: list[int]
    allowed: Bools  # [body]
    check_stop: Callable[[], None]

    def minimise(
        self, left_out: Ints, allowed: Bools, penalties: Floats, steps: int, start: Floats | None = None
    ) -> Solution:
        """Fits a batch of models: `left_out` is [model] folds or -1, `allowed` [model, body], `penalties`
        [model, 2].
        """
        # The intercept cannot change a ranking.
        barred = np.column_stack(
            [np.tile(~allowed, self.design.grade_count), np.full(len(allowed), self.ranking)]
        )
        l1, l2, first = np.zeros((3, *barred.shape), dtype=np.float32)
        l1[:, :-1], l2[:, :-1], l2[:, -1] = penalties[:, :1], penalties[:, 1:], 1e-3
        # A mirror is all but certain, so it starts high and is spared the penalties. Others would outvote it.
        first[:, self.mirrors], l1[:, self.mirrors], l2[:, self.mirrors] = _MIRROR_WEIGHT, 0, 1e-2
        weight = self.examples.weight
        first[:, -1] = np.log((weight[:, 0].sum() + 0.01) / (weight[:, 1:].sum() + 1))
        first = np.where(barred, np.float32(0), first if start is None else start)
        loss = self._loss(left_out)

        def loss_and_gradient(points: Tensor) -> tuple[Tensor, Tensor]:
            self.check_stop()
            terms, slope = loss.terms(self._scores(points))
            return terms.mul_(loss.trained).sum(0), self._totals(slope)

        points, is_barred, on_size, on_square = (
            to_device(a, self.design.device) for a in (first, barred, l1, l2)
        )
        curvature = self._totals(loss.curvature(self._scores(points)), 2).masked_fill_(is_barred, torch.inf)
        points, value = minimise(loss_and_gradient, points, curvature, on_size, on_square, steps)
        scores = self._scores(points)
        held_loss = (loss.terms(scores.clone())[0] * (1 - loss.trained)).sum(0)
        return Solution(points.cpu().numpy(), value.cpu().numpy(), held_loss.cpu().numpy(), scores)

    def newton_gains(self, point: Floats, penalty: Floats) -> Floats:
        """[body]: the fall in loss from one Newton step on its weights alone, (|gradient| − L1)² / (curvature +
        L2).
        """
        slope = self._loss(np.array([-1])).terms(self._scores(to_device(point[None], self.design.device)))[1]
        gradient, curvature = (
            self._by_body(self._totals(slope)),
            self._by_body(self._totals(slope.abs() / 2, 2)),
        )
        gain: Floats = ((np.abs(gradient) - penalty[0]).clip(0) ** 2 / (curvature + penalty[1])).sum(axis=1)
        return gain

    def truth_gaps(self) -> Floats:
        """[body, grade]: its mean truth among the known facts, less that among the absent pairs."""
        query, column = self.examples.pairs
        weight, known = self.examples.weight[query, column], column == 0
        share = np.where(
            known, weight / (weight[known].sum() + 1e-9), -weight / (weight[~known].sum() + 1e-9)
        )
        return self._by_body(self._totals(to_device(share.astype(np.float32)[:, None], self.design.device)))

    def _loss(self, left_out: Ints) -> Loss:
        return (RankingLoss if self.ranking else FactLoss)(self.examples, left_out, self.design.device)

    def _scores(self, points: Tensor) -> Tensor:
        scores = self.design.scores(points[:, :-1])
        return scores if self.ranking else scores.add_(points[:, -1])

    def _totals(self, values: Tensor, power: int = 1) -> Tensor:
        return torch.cat([self.design.totals(values, power), values.sum(0)[:, None]], dim=1)

    def _by_body(self, totals: Tensor) -> Floats:
        return totals[0, :-1].cpu().numpy().reshape(self.design.grade_count, -1).T
