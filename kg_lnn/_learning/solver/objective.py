"""The penalised loss of one task, over a batch of models."""

from dataclasses import dataclass

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._learning import priors
from .design import column_totals
from .problem import GRADES, Labels, Matrix, Problem, Solution, Solver


@dataclass(frozen=True)
class Objective:
    """Bodies are numbered with the paths first, and the first terms are theirs."""

    matrix: Matrix
    labels: Labels
    body: Ints  # [term]
    weighed: Bools  # [term, grade]: whether it has a weight
    path_count: int
    mirrors: list[int]
    allowed: Bools  # [body]
    solve: Solver

    def minimise(
        self, left_out: Ints, allowed: Bools, penalties: Floats, steps: int, start: Floats | None = None
    ) -> Solution:
        """Fits a batch of models: `left_out` is [model] folds or -1, `allowed` [model, body], `penalties`
        [model, 2].
        """
        free, l1, l2, first = np.zeros((4, len(allowed), self.weighed.size + 1), dtype=np.float32)
        free[:, :-1] = (allowed[:, self.body, None] & self.weighed).reshape(len(allowed), -1)
        # The intercept cannot change a ranking.
        free[:, -1] = not self.labels.ranking
        l1[:, :-1], l2[:, :-1], l2[:, -1] = penalties[:, :1], penalties[:, 1:], 1e-3
        # A mirror is all but certain, so it starts high and is spared the penalties. Others would outvote it.
        mirrors = [len(GRADES) * term for term in self.mirrors]
        first[:, mirrors], l1[:, mirrors], l2[:, mirrors] = priors.MIRROR_WEIGHT, 0, 1e-2
        weight, known = self.labels.weight, self.labels.known
        first[:, -1] = np.log((weight[known].sum() + 0.01) / (weight[~known].sum() + 1))
        first = free * (first if start is None else start)
        return self.solve(Problem(self.matrix, self.labels, left_out, first, free, l1, l2, steps))

    def newton_gains(self, point: Floats, penalty: Floats) -> Floats:
        """[body]: the fall in loss from a Newton step on its weights, (|gradient| − L1)² / (curvature + L2)."""
        at = self.minimise(np.array([-1]), np.ones((1, len(self.allowed)), np.bool_), penalty[None], 0, point)
        gains = (np.abs(at.gradient[0]) - penalty[0]).clip(0) ** 2 / (at.curvature[0] + penalty[1])
        return self._by_body(self.body, (gains[:-1].reshape(self.weighed.shape) * self.weighed).sum(axis=1))

    def gaps(self, weights: Floats) -> Floats:
        """[body]: what it adds to the mean score of the known facts, less that of the absent pairs."""
        weight, known = self.labels.weight, self.labels.known
        share = weight / np.where(known, weight[known].sum() + 1e-9, -weight[~known].sum() - 1e-9)
        added = column_totals(self.matrix, share) * (self.matrix.truths * weights[self.matrix.term]).sum(
            axis=1
        )
        return self._by_body(self.body[self.matrix.term], added)

    def _by_body(self, body: Ints, values: Floats) -> Floats:
        return np.asarray(np.bincount(body, values, len(self.allowed)), np.float64)
