"""The truth arithmetic that a grounding is evaluated with."""

import torch
from torch import Tensor

from kg_lnn._rules.tree import And, Or, Slot


class Arithmetic:
    """Exact, in float64, with the weights that the tree holds. Training overrides parts of it."""

    dtype = torch.float64

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def parameters(self, node: And | Or | Slot) -> Tensor:
        """[β, w₁ … wₙ]"""
        return torch.tensor([node.beta, *node.weights], dtype=self.dtype, device=self.device)

    def facts(self, truths: Tensor, numbers: Tensor) -> Tensor:
        return truths.to(self.dtype)

    def clamp(self, scores: Tensor) -> Tensor:
        return scores.clamp(0, 1)

    def maximum(self, values: Tensor, group: Tensor, groups: int) -> Tensor:
        return values.new_zeros(groups).scatter_reduce_(0, group, values, "amax", include_self=False)


class Tracing(Arithmetic):
    """Finds the facts of a tuple's best grounding: they are the ones that its score has a gradient for."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._leaves: list[tuple[Tensor, Tensor]] = []

    def facts(self, truths: Tensor, numbers: Tensor) -> Tensor:
        self._leaves.append((truths.to(self.dtype, copy=True).requires_grad_(), numbers))
        return self._leaves[-1][0]

    def clamp(self, scores: Tensor) -> Tensor:
        return scores + (scores.clamp(0, 1) - scores).detach()

    def maximum(self, values: Tensor, group: Tensor, groups: int) -> Tensor:
        best = values.detach() == super().maximum(values.detach(), group, groups)[group]
        rows = best.nonzero()[:, 0]
        return values[
            rows.new_zeros(groups).scatter_reduce_(0, group[rows], rows, "amin", include_self=False)
        ]

    def facts_behind(self, score: Tensor) -> list[int]:
        slopes = torch.autograd.grad(score, [truths for truths, _ in self._leaves], allow_unused=True)
        pairs = zip(self._leaves, slopes, strict=True)
        used = (numbers[slope != 0].tolist() for (_, numbers), slope in pairs if slope is not None)
        return list(dict.fromkeys(number for numbers in used for number in numbers))
