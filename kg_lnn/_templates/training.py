"""Fits a template's operators and slots by gradient descent, within their constraints at every step."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from .. import logic
from .._devices import to_device
from .._learning.context import Context
from .._region import DEFAULT_ALPHA
from .._tree import And, Formula, Not, Or, Slot
from .arithmetic import Arithmetic
from .forms import nodes_in
from .labels import Lesson

# Log-odds for a whole unit of truth. Fixing it makes a good rule's truth near 1, and a bad one's near 0.
_STEEPNESS = 8.0
_LEARNING_RATE = 0.05
# A slot weight w costs log(1 + w / knee), which favours one strong choice over several that hold together.
_SPARSITY, _KNEE = 0.005, 0.2
_LEAST_WEIGHT = 0.02
_DECIMALS = 6


class Network(Arithmetic):
    """A module for each operator and slot. `softness` leaks gradient past clamps and maxima."""

    dtype = torch.float32

    def __init__(self, formula: Formula, context: Context) -> None:
        settings, device = context.job.parsed.settings if context.job.parsed else {}, context.device
        super().__init__(device)
        self.softness, self._check_stop = 0.0, context.check_stop
        self._modules: dict[str, logic.And | logic.Or | logic.Pred] = {}
        self._points: dict[str, Tensor] = {}
        for node in nodes_in(formula):
            if isinstance(node, Slot):
                self._modules[node.name] = slot = logic.Pred(len(node.operands))
                slot.raw_weights.data.copy_(torch.tensor(node.weights))
            elif isinstance(node, And | Or) and node.name:
                kind, alpha = (
                    logic.And if isinstance(node, And) else logic.Or,
                    settings.get("alpha", DEFAULT_ALPHA),
                )
                self._modules[node.name] = kind(
                    len(node.operands), alpha=alpha, max_weight=settings.get("max_weight")
                )
        self._all = nn.ModuleList(self._modules.values()).to(device)
        self._slots = [module for module in self._modules.values() if isinstance(module, logic.Pred)]
        self._offset = torch.zeros(1, device=device, requires_grad=True)

    def parameters(self, node: And | Or | Slot) -> Tensor:
        if node.name not in self._modules:
            return super().parameters(node)
        if node.name not in self._points:
            self._points[node.name] = self._modules[node.name]._point().to(self.dtype)
        return self._points[node.name]

    def clamp(self, scores: Tensor) -> Tensor:
        hard = scores.clamp(0, 1)
        return (
            hard + (0.5 * self.softness) * (scores - scores.detach()) * (hard != scores)
            if self.softness
            else hard
        )

    def maximum(self, values: Tensor, group: Tensor, groups: int) -> Tensor:
        best = super().maximum(values.detach(), group, groups)
        if not values.requires_grad:
            return best
        # The value is the true maximum, and its gradient is shared among the groundings that come close.
        lead = (values.detach() - best.index_select(0, group)) / (0.01 + 0.2 * self.softness)
        share = lead.clamp_(min=-30).exp2_()
        share /= torch.zeros_like(best).index_add_(0, group, share).index_select(0, group)
        return best.index_add(0, group, share * (values - values.detach()))

    def scatter(self, formula: Formula, random: np.random.Generator) -> None:
        """Starts every slot undecided, with noise that sets alike slots apart."""
        for node in {node.name: node for node in nodes_in(formula) if isinstance(node, Slot)}.values():
            always = sum(isinstance(operand, Not) for operand in node.operands)
            weights = random.uniform(0.5, 0.8, len(node.operands)) / max(1, always)
            self._modules[node.name].raw_weights.data.copy_(to_device(weights, self.device))  # type: ignore[operator]
        self._points.clear()

    def chances(self, scores: np.ndarray) -> np.ndarray:
        """Roughly, that a tuple with this score is a fact."""
        return np.asarray(
            0.5 + 0.5 * np.tanh(0.5 * (_STEEPNESS * (scores - 0.5) + float(self._offset.detach()))) + 1e-9
        )

    def fit(self, lessons: Sequence[Lesson], steps: int, softness: float) -> float:
        """The softness fades to nothing on the way. Returns the loss at the end."""
        known = sum((lesson.weight * lesson.truth).sum() for lesson in lessons) + 1
        self._settle_offset(lessons)
        tensors = [*self._all.parameters(), self._offset]
        optimizer = torch.optim.Adam(tensors, lr=_LEARNING_RATE, betas=(0.8, 0.95), eps=1e-3, foreach=True)
        total = sum(len(lesson.labels) for lesson in lessons)
        for step in range(steps):
            self._check_stop()
            left = 1 - step / steps
            self.softness, optimizer.param_groups[0]["lr"] = (
                softness * left,
                _LEARNING_RATE * min(1, 0.1 + 3 * left),
            )
            lesson = lessons[step % len(lessons)]
            optimizer.zero_grad()
            (self._loss(lesson) * (total / len(lesson.labels)) / known + self._penalty()).backward()
            optimizer.step()
            self._project()
        self.softness = 0.0
        with torch.no_grad():
            loss = float(sum(self._loss(lesson) for lesson in lessons) / known + self._penalty())
        self._points.clear()
        return loss

    def drop_idle_choices(self, lessons: Sequence[Lesson]) -> None:
        """A choice that takes part in no labelled tuple would keep the weight that it began with."""
        self.softness = 1.0
        weights = [slot.raw_weights for slot in self._slots]
        used = [torch.zeros_like(weight, dtype=torch.bool) for weight in weights]
        for lesson in lessons if weights else ():
            self._points.clear()
            slopes = torch.autograd.grad(lesson.grounding.score(self).sum(), weights, materialize_grads=True)
            used = [before | (slope != 0) for before, slope in zip(used, slopes, strict=True)]
        for weight, kept in zip(weights, used, strict=True):
            weight.data *= kept
        self.softness = 0.0
        self._points.clear()

    def learned(self, node: Formula) -> Formula:
        """The node with its module's weights. A slot loses the choices that it gave next to no weight."""
        if not isinstance(node, And | Or | Slot) or node.name not in self._modules:
            return node
        beta, *weights = self._modules[node.name]._point().detach().cpu().tolist()
        if not isinstance(node, Slot):
            return replace(node, beta=beta, weights=tuple(weights))
        kept = [i for i, weight in enumerate(weights) if weight >= _LEAST_WEIGHT] or [int(np.argmax(weights))]
        # A negated choice is what lets a slot hold where no fact does, so the rule's shape depends on having one.
        negated = [i for i, operand in enumerate(node.operands) if isinstance(operand, Not)]
        if negated and not set(negated) & set(kept):
            kept = sorted([*kept, negated[0]])
        return replace(
            node,
            beta=round(beta, _DECIMALS),
            weights=tuple(round(weights[i], _DECIMALS) for i in kept),
            operands=tuple(node.operands[i] for i in kept),
        )

    def _loss(self, lesson: Lesson) -> Tensor:
        odds = _STEEPNESS * (lesson.grounding.score(self) - 0.5) + self._offset
        return nn.functional.binary_cross_entropy_with_logits(
            odds, lesson.truth, lesson.weight, reduction="sum"
        )

    def _penalty(self) -> Tensor | float:
        """A slot's best choice is free. Otherwise it would shrink, and the operator above make up for it."""
        costs = ((slot.raw_weights / _KNEE).log1p() for slot in self._slots)
        return _SPARSITY * sum(cost.sum() - cost.max() for cost in costs)

    @torch.no_grad()
    def _settle_offset(self, lessons: Sequence[Lesson]) -> None:
        """Bisects for the offset that expects as many facts as there are, which descent would be slow to reach."""
        odds = _STEEPNESS * (torch.cat([lesson.grounding.score(self) for lesson in lessons]) - 0.5)
        truth, weight = (
            torch.cat([lesson.truth for lesson in lessons]),
            torch.cat([lesson.weight for lesson in lessons]),
        )
        self._offset.zero_()
        for halving in range(10):
            self._offset -= (
                16 / 2**halving * (weight * ((odds + self._offset).sigmoid() - truth)).sum().sign()
            )
        self._offset.clamp_(max=0)
        self._points.clear()

    @torch.no_grad()
    def _project(self) -> None:
        """Keeps raw parameters where they have a gradient, and a slot false where none of its choices holds.

        A positive offset would let a rule that is false explain the facts.
        """
        self._offset.clamp_(max=0)
        for module in self._modules.values():
            if isinstance(module, logic.Pred):
                module.raw_weights.clamp_(0, 2)
                module.raw_beta.clamp_(min=1)
            else:
                module.ray_lengths.clamp_(min=0)
        self._points.clear()
