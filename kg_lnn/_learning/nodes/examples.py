"""The nodes that a theory is searched on, laid out as rows of bits."""

from collections.abc import Sequence

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._learning.theories.bits import Sample

_MOST_KNOWN, _MOST_ABSENT = 1500, 4500
# Weights are divided by up to this, so that a sampled example that stands for many counts nearer to one observation.
_MOST_DISCOUNT = 4


def draw_examples(known: Ints, absent: Sequence[tuple[Ints, float]], random: np.random.Generator) -> Sample:
    """`absent` has groups of nodes, each with how much one of them counts against a clause. Positions are nodes."""
    groups = [
        (known, 1.0, _MOST_KNOWN),
        *((nodes, weight, _MOST_ABSENT) for nodes, weight in absent if len(nodes)),
    ]
    drawn = [np.sort(random.permutation(nodes)[:most]) for nodes, _, most in groups]
    shares = np.array([len(own) / len(group[0]) for own, group in zip(drawn, groups, strict=True)])
    weights = np.array([weight for _, weight, _ in groups]) * shares[0] / shares
    return Sample(
        *Sample.layout(list(zip(drawn, weights / min(_MOST_DISCOUNT, shares[0] / shares.min()), strict=True)))
    )
