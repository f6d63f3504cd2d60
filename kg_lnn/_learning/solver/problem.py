"""What the solver is given and gives back.

A *term* is a body with one way of counting it, and has a weight for each of `GRADES`. A model's *point* is its weights,
by term and then grade, and last its intercept. A weight z stands for two of a PRED's, relu(z) on the grade and relu(−z)
on its negation, so every point satisfies the constraints.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from kg_lnn._base.arrays import Bools, Floats, Ints

GRADES = (None, 3, 60, 1000)


class Matrix(NamedTuple):
    """The truth of every term for every pair, as a linear map from weights to scores.

    A *column* is a term at one count. A row's score is the sum of its members. The first rows are *shared*: each holds
    the conditions of a node that many pairs end at. Then comes a row for each pair, whose members are columns and,
    numbered after them, shared rows.
    """

    term: Ints  # [column]
    truths: Floats  # [column, grade]
    start: Ints  # [row]: into members
    members: Ints
    shared: int


class Labels(NamedTuple):
    """A ranking's loss is −log(exp(s₀) / Σ wⱼ exp(sⱼ)) for each query, whose first pair is its known answer.

    That of facts is w · log(1 + exp(∓s)) for each pair, with − for a known fact.
    """

    ranking: bool
    start: Ints  # [query]: its first pair
    known: Bools  # [pair]
    weight: Floats
    fold: Ints


class Problem(NamedTuple):
    """Each model minimises its `loss(z) + Σ l1·|z| + ½ Σ l2·z²`. Arrays are [model, parameter], of float32."""

    matrix: Matrix
    labels: Labels
    left_out: Ints  # [model]: the fold that it is not fitted on, or -1
    first: Floats
    free: Floats  # 1, or 0 where the parameter must stay zero
    l1: Floats
    l2: Floats
    steps: int


class Solution(NamedTuple):
    points: Floats  # [model, parameter]
    value: Floats  # [model]: the penalised loss
    held_loss: Floats  # [model]: the loss on the fold that it left out
    scores: Floats  # [model, pair]
    gradient: Floats  # [model, parameter]: of the loss
    curvature: Floats  # [model, parameter]: a rough second derivative of the loss, at the first point


Solver: TypeAlias = Callable[[Problem], Solution]
