"""Fits a template's operators and slots by gradient descent, within their constraints at every step."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from kg_lnn import logic
from kg_lnn._base.devices import to_device
from kg_lnn._base.feasible_region import DEFAULT_ALPHA
from kg_lnn._grounding.tensor.arithmetic import Arithmetic
from kg_lnn._learning import priors
from kg_lnn._learning.context import Context
from kg_lnn._rules.formulas import nodes_in
from kg_lnn._rules.tree import And, Formula, Not, Or, Slot
from .labels import LabelBatch

# Down to this, noisy labels flatten the odds instead of drawing weight to wrong choices.
_LEAST_STEEPNESS = 3.0
_LEARNING_RATE = 0.05
_LEAST_WEIGHT = 0.02
_DECIMALS = 6


class Network(Arithmetic):
    """A module for each operator and slot. `softness` leaks gradient past clamps and maxima."""

    dtype = torch.float32

    def __init__(self, formula: Formula, context: Context) -> None:
        settings, device = (
            context.job.parsed.settings if context.job.parsed else {},
            torch.device(context.graph.device),
        )
        super().__init__(device)
        self.softness, self._check_stop = 0.0, context.check_stop
        self._sparsity = priors.CHAIN_SPARSITY if context.job.chains else priors.SPARSITY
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
        self._steepness = torch.full((1,), priors.STEEPNESS, device=device, requires_grad=True)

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
        """Maps scores to the probability of being a fact: sigmoid(steepness × (score − 0.5) + offset)."""
        odds = float(self._steepness.detach()) * (scores - 0.5) + float(self._offset.detach())
        return np.asarray(0.5 + 0.5 * np.tanh(0.5 * odds) + 1e-9)

    def fit(self, batches: Sequence[LabelBatch], steps: int, softness: float) -> float:
        """Runs Adam on the logistic loss while `softness` falls linearly to 0. Returns the final penalised loss."""
        known = _known(batches)
        self._settle_offset(batches)
        tensors = [*self._all.parameters(), self._offset, self._steepness]
        optimizer = torch.optim.Adam(tensors, lr=_LEARNING_RATE, betas=(0.8, 0.95), eps=1e-3, foreach=True)
        total = sum(len(batch.labels) for batch in batches)
        for step in range(steps):
            self._check_stop()
            left = 1 - step / steps
            self.softness, optimizer.param_groups[0]["lr"] = (
                softness * left,
                _LEARNING_RATE * min(1, 0.1 + 3 * left),
            )
            batch = batches[step % len(batches)]
            optimizer.zero_grad()
            # The penalty comes in late, since it favours whichever choice happens to lead.
            penalty = self._penalty() * min(1.0, max(0.0, 2.5 - 3 * left))
            (self._loss(batch) * (total / len(batch.labels)) / known + penalty).backward()
            optimizer.step()
            self._project()
        self.softness = 0.0
        return self._objective(batches)

    @torch.no_grad()
    def prune(self, batches: Sequence[LabelBatch]) -> None:
        """Zeroes each choice whose removal lowers the penalised loss. Descent cannot, once the slot's truth is
        clamped.
        """
        best = self._objective(batches)
        for weights in (slot.raw_weights for slot in self._slots):
            listed = sorted(
                (weight, i) for i, weight in enumerate(weights.tolist()) if weight >= _LEAST_WEIGHT
            )
            left = len(listed)
            for weight, i in listed:
                weights[i] = 0
                if left > 1 and (without := self._objective(batches)) < best:
                    best, left = without, left - 1
                else:
                    weights[i] = weight
        self._points.clear()

    @torch.no_grad()
    def _objective(self, batches: Sequence[LabelBatch]) -> float:
        self._points.clear()
        value = float(sum(self._loss(batch) for batch in batches) / _known(batches) + self._penalty())
        self._points.clear()
        return value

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

    def _loss(self, batch: LabelBatch) -> Tensor:
        odds = self._steepness * (batch.grounding.score(self) - 0.5) + self._offset
        return nn.functional.binary_cross_entropy_with_logits(
            odds, batch.truth, batch.weight, reduction="sum"
        )

    def _penalty(self) -> Tensor | float:
        """Σ log(1 + w / knee) over each slot's choices but its largest, which the operator above would only
        rescale.
        """
        costs = ((slot.raw_weights / priors.KNEE).log1p() for slot in self._slots)
        return self._sparsity * sum(cost.sum() - cost.max() for cost in costs)

    @torch.no_grad()
    def _settle_offset(self, batches: Sequence[LabelBatch]) -> None:
        """Bisects for the offset that expects as many facts as there are, which descent would be slow to reach."""
        odds = self._steepness * (torch.cat([batch.grounding.score(self) for batch in batches]) - 0.5)
        truth, weight = (
            torch.cat([batch.truth for batch in batches]),
            torch.cat([batch.weight for batch in batches]),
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
        self._steepness.clamp_(_LEAST_STEEPNESS, priors.STEEPNESS)
        for module in self._modules.values():
            if isinstance(module, logic.Pred):
                module.raw_weights.clamp_(0, 2)
                module.raw_beta.clamp_(min=1)
            else:
                module.ray_lengths.clamp_(min=0)
        self._points.clear()


def _known(batches: Sequence[LabelBatch]) -> Tensor:
    return torch.stack([(batch.weight * batch.truth).sum() for batch in batches]).sum() + 1
