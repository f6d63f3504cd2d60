"""Fits one PRED and chooses its regularisation on held-out folds, all in one batch of models."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._arrays import Bools, Floats
from .._devices import to_device
from .design import GRADES, Design
from .examples import Examples
from .losses import FactLoss, RankingLoss
from .optimizer import minimise

_RANKING_L2 = (0.25, 1.5, 9.0, 54.0)
_FACT_L2 = (2, 8, 32, 128)
_RANKING_L1 = 0.1
_FACT_L1 = 0.3
_MIRROR_WEIGHT = 12.0


@dataclass(frozen=True)
class Fit:
    """Rows are the models that left out each held fold, and last the one that left out nothing."""

    intercepts: Floats
    weights: Floats  # [model, body, grade], signed
    held_out: Floats  # [pair]: its score under the model that left its fold out, or NaN


def fit(
    design: Design,
    examples: Examples,
    chosen_without: Bools,
    mirrors: list[int],
    steps: int,
    *,
    ranking: bool,
) -> Fit:
    """A model that leaves a fold out may use only the paths that were `chosen_without` that fold."""
    device = design.device
    strengths = np.array(_RANKING_L2 if ranking else _FACT_L2, dtype=np.float32)
    held_folds = chosen_without.shape[1]
    strengths = strengths if held_folds else strengths[1:2]
    # Models are numbered [fold, strength], and those of the last fold leave nothing out.
    left_out = np.repeat([*range(held_folds), -1], len(strengths))
    loss = (RankingLoss if ranking else FactLoss)(examples, left_out, device)

    barred = np.zeros((held_folds + 1, design.body_count), dtype=np.bool_)
    barred[:held_folds, : design.path_count] = ~chosen_without.T
    barred = np.pad(np.tile(barred.repeat(len(strengths), axis=0), len(GRADES)), ((0, 0), (0, 1)))
    # The last parameter is the intercept, which cannot change a ranking.
    barred[:, -1] = ranking
    l2 = np.tile(strengths, held_folds + 1)[:, None] * np.ones(barred.shape, dtype=np.float32)
    l1 = np.full_like(l2, _RANKING_L1 if ranking else _FACT_L1)
    l1[:, -1], l2[:, -1] = 0, 1e-3
    start = np.zeros_like(l2)
    # A mirror is all but certain, so it starts high and is spared the penalties. Others would outvote it.
    start[:, mirrors], l1[:, mirrors], l2[:, mirrors] = _MIRROR_WEIGHT, 0, 1e-2
    if not ranking:
        start[:, -1] = np.log((examples.weight[:, 0].sum() + 0.01) / (examples.weight[:, 1:].sum() + 1))

    def scores_of(point: Tensor) -> Tensor:
        scores = design.scores(point[:, :-1])
        return scores if ranking else scores.add_(point[:, -1])

    def totals_of(values: Tensor, power: int) -> Tensor:
        return torch.cat([design.totals(values, power), values.sum(0)[:, None]], dim=1)

    def loss_and_gradient(point: Tensor) -> tuple[Tensor, Tensor]:
        terms, slope = loss.terms(scores_of(point))
        return terms.mul_(loss.trained).sum(0), totals_of(slope, 1)

    point, is_barred, penalties = (
        to_device(start, device),
        to_device(barred, device),
        to_device(np.stack([l1, l2]), device),
    )
    curvature = totals_of(loss.curvature(scores_of(point)), 2).masked_fill_(is_barred, torch.inf)
    point = minimise(loss_and_gradient, point, curvature, penalties[0], penalties[1], steps)

    scores = scores_of(point)
    held_loss = (loss.terms(scores.clone())[0] * (1 - loss.trained)).sum(0).view(-1, len(strengths)).sum(0)
    best = int(held_loss.cpu().argmin())
    by_fold = scores[:, best :: len(strengths)].cpu().numpy()
    fold = examples.fold[examples.pairs]
    held_out = np.where(
        fold < held_folds, by_fold[np.arange(len(fold)), np.minimum(fold, held_folds)], np.nan
    )
    chosen = point[best :: len(strengths)].cpu().numpy().astype(np.float64).round(4)
    return Fit(
        chosen[:, -1], chosen[:, :-1].reshape(len(chosen), len(GRADES), -1).transpose(0, 2, 1), held_out
    )
