"""Trains a theory's output."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from kg_lnn._base.feasible_region import DEFAULT_ALPHA, FIRST_RAY_LENGTH, closed_form
from kg_lnn._rules.tree import Clause, Grade, Literals, Pred
from .patterns import Patterns

_STEPS = 8
# So that a pair which a clause holds for has a truth above 0.
_LEAST_WEIGHT = 0.001


def train(clauses: Sequence[Literals], patterns: Patterns) -> Pred:
    """Fits the PRED by maximum likelihood, taking 1 − exp(−score) for the chance that a pair is a known fact.

    That is a noisy OR, in which clause i fires with the chance pᵢ = 1 − exp(−wᵢ). Expectation-maximisation sets pᵢ to
    the share of its pairs that it is expected to have fired for. So it needs no step size, and the weights stay
    positive. β stays 1, so a pair for which no clause holds has truth 0.
    """
    holding, known, absent = (1.0 * part for part in patterns)
    weights, pairs = np.full(len(clauses), 1 / len(clauses)), (known + absent) @ holding
    for _ in range(_STEPS):
        fired = np.expm1(-weights) * (known / np.expm1(-holding @ weights) @ holding)
        weights = np.maximum(-np.log1p(-fired / pairs), _LEAST_WEIGHT)
    return Pred(1.0, tuple(weights.round(4).tolist()), tuple(Grade(conjunction_of(one)) for one in clauses))


def conjunction_of(literals: Literals) -> Clause:
    """The clause with the weights of a new AND. On 0 and 1, all within the constraints give the same values."""
    return Clause(*_and_parameters(len(literals)), literals)


@cache
def _and_parameters(inputs: int) -> tuple[float, tuple[float, ...]]:
    vertices, rays = closed_form(inputs, DEFAULT_ALPHA)
    beta, *weights = (vertices[0] + FIRST_RAY_LENGTH * rays.sum(axis=0)).round(9).tolist()
    return beta, tuple(weights)
