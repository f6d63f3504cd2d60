"""What the two samplers are given, and the arithmetic that they share."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import anywhere
from kg_lnn._grounding.queries import Queries
from kg_lnn._inference.path_sums import PathWeights

# Below 1, so that a negative which the proposal underrates is still drawn now and then.
SHARPNESS = 0.8
# Each round finds more of the nodes that are drawn for certain, and shares the rest of the draws among the others.
SCALING_ROUNDS = 5


class Request(NamedTuple):
    """For up to `most` nodes that `step` does not reach from each query's start."""

    queries: Queries
    step: int
    self_loops: bool
    most: int
    paths: PathWeights  # the nodes that they reach are drawn by their scores
    blind: Ints  # [query, i]: nodes that are drawn unless the paths reach them, or -1
    blind_chance: Floats  # [node]
    prior: Floats  # [node]
    end_odds: Floats  # [node]: from the proposal's conditions
    phases: Floats  # [query]: in [0, 1), for systematic sampling


# [query, most]: the nodes, padded with -1, and their weights.
Sampler: TypeAlias = Callable[[Request], tuple[Ints, Floats]]


@anywhere
def mixed_chance(share_of_odds: Any, share_of_prior: Any, reached: Any) -> Any:
    """A reached node's priority: mostly by the proposal, and a little by chance in case that is wrong."""
    return 0.8 * share_of_odds + 0.1 * share_of_prior + 0.1 / reached
