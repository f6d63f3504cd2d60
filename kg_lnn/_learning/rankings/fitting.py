"""Fits one PRED, choosing its regularisation on held-out folds and, if asked, its few best paths."""

from dataclasses import dataclass

import numpy as np

from kg_lnn._base.arrays import Bools, Floats
from kg_lnn._learning import priors
from kg_lnn._learning.solver.objective import Objective

_TRIALS_AT_ONCE = 8
_SELECTION_ROUNDS = 10
_TRIAL_STEPS = 7


@dataclass(frozen=True)
class Fit:
    """Rows are the models that left out each held fold, and last the one that left out nothing."""

    intercepts: Floats
    weights: Floats  # [model, term, grade], signed
    held_out: Floats  # [pair]: its score under the model that left its fold out, or NaN
    importance: Floats  # [body]: its share of the gap in score between known facts and absent pairs


def fit(objective: Objective, chosen_without: Bools, steps: int) -> Fit:
    """Fits every pair of a held-out fold and a penalty as one batch, and keeps the penalty with the best held-out
    loss.

    `chosen_without` is [path, held fold]: whether a model that leaves that fold out may use the path.
    """
    ranking, held_folds = objective.labels.ranking, chosen_without.shape[1]
    penalties = _penalties(objective) if held_folds else _penalties(objective)[1:2]
    allowed = np.tile(objective.allowed, (held_folds + 1, 1))
    allowed[:held_folds, : objective.path_count] &= chosen_without.T
    # Models are numbered [fold, penalty], and those of the last fold leave nothing out.
    left_out = np.repeat([*range(held_folds), -1], len(penalties))
    solution = objective.minimise(
        left_out, allowed.repeat(len(penalties), axis=0), np.tile(penalties, (held_folds + 1, 1)), steps
    )
    held_loss = solution.held_loss.reshape(-1, len(penalties)).sum(axis=0)
    held_loss[0] *= 1 - priors.WORTH_MORE_RULES * (not ranking)
    best = slice(int(held_loss.argmin()), None, len(penalties))

    fold, by_fold = objective.labels.fold, solution.scores[best]
    held_out = np.where(
        fold < held_folds, by_fold[np.minimum(fold, held_folds), np.arange(len(fold))], np.nan
    )
    points = solution.points[best].astype(np.float64).round(4)
    weights = points[:, :-1].reshape(len(points), *objective.weighed.shape)
    gaps = np.zeros(len(objective.allowed)) if ranking else objective.gaps(weights[-1]).clip(0)
    return Fit(points[:, -1], weights, held_out, gaps / max(gaps.sum(), 1e-9))


def select_forwards(objective: Objective, most: int) -> Bools:
    """Marks up to `most` bodies to keep, found by forward selection. A ranking keeps all its conditions besides.

    Each round fits a model for each of the paths with the steepest slope, and keeps those that gain most.
    """
    paths, penalty = objective.path_count, _penalties(objective)[1:2]
    is_path = np.arange(len(objective.allowed)) < paths
    counted = is_path | (not objective.labels.ranking)
    kept = objective.allowed & ~counted
    kept[objective.mirrors[:most]] = True
    nothing = np.full(_TRIALS_AT_ONCE, -1)
    point = objective.minimise(nothing[:1], kept[None], penalty, 2 * _TRIAL_STEPS).points[0]
    while (room := most - int(kept[counted].sum())) > 0:
        gains = objective.newton_gains(point, penalty[0]) * (objective.allowed & ~kept)
        # Conditions alone would infer nothing.
        gains *= is_path | kept[:paths].any()
        each = -(-min(room, -(-most // _SELECTION_ROUNDS)) // 2)
        tried = np.argsort(-gains, kind="stable")[: min(np.count_nonzero(gains), each * _TRIALS_AT_ONCE)]
        if not len(tried):
            break
        allowed = np.tile(kept, (_TRIALS_AT_ONCE, 1))
        allowed[np.arange(len(tried)) % _TRIALS_AT_ONCE, tried] = True
        trials = objective.minimise(
            nothing, allowed, penalty.repeat(_TRIALS_AT_ONCE, axis=0), _TRIAL_STEPS, point
        )
        best = int(trials.value[: len(tried)].argmin())
        kept, point = allowed[best], trials.points[best]
    return kept


def _penalties(objective: Objective) -> Floats:
    return np.array(
        priors.RANKING_PENALTIES if objective.labels.ranking else priors.FACT_PENALTIES, dtype=np.float32
    )
