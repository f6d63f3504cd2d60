"""Trains a theory's output."""

from collections.abc import Sequence
from functools import cache

import torch

from kg_lnn import logic
from kg_lnn._base.devices import to_device
from kg_lnn._rules.tree import Clause, Grade, Literals, Pred
from .patterns import Patterns

_STEPS = 8
# So that a pair which a clause holds for has a truth above 0.
_LEAST_WEIGHT = 0.001


def train(clauses: Sequence[Literals], patterns: Patterns) -> Pred:
    """Fits the PRED by maximum likelihood, taking 1 − exp(−score) for the chance that a pair is a known fact.

    That is a noisy OR, in which clause i fires with the chance pᵢ = 1 − exp(−wᵢ). Expectation-maximisation sets pᵢ to
    the share of its pairs that it is expected to have fired for, which follows from the gradient. So it needs no step
    size, and the weights stay positive. β stays 1, so a pair for which no clause holds has truth 0.
    """
    # The patterns are few, so a GPU would only add waits.
    holding, known, absent = (to_device(1.0 * part, torch.device("cpu")) for part in patterns)
    # With a leak of 1 the module gives the score before its clamp.
    head = logic.Pred(len(clauses), leak=1.0).double()
    known_with, absent_with = known @ holding, absent @ holding
    for _ in range(_STEPS):
        (gradient,) = torch.autograd.grad(known @ torch.log(-torch.expm1(-head(holding))), head.raw_weights)
        with torch.no_grad():
            fired = -torch.expm1(-head.raw_weights) * (gradient + known_with)
            head.raw_weights.copy_(
                -torch.log1p(-fired / (known_with + absent_with)).clamp(max=-_LEAST_WEIGHT)
            )
    weights = tuple(head.weights.detach().numpy().round(4).tolist())
    return Pred(1.0, weights, tuple(Grade(conjunction_of(one)) for one in clauses))


def conjunction_of(literals: Literals) -> Clause:
    """The clause with the weights of a new AND. On 0 and 1, all within the constraints give the same values."""
    return Clause(*_and_parameters(len(literals)), literals)


@cache
def _and_parameters(inputs: int) -> tuple[float, tuple[float, ...]]:
    operator = logic.And(inputs).requires_grad_(False)
    return round(float(operator.beta), 9), tuple(operator.weights.numpy().round(9).tolist())
