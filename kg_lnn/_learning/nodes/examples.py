"""The nodes that a theory is searched on, laid out as rows of bits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._learning.theories.bits import WORD, Bits, packed, weighted_counts

_MOST_KNOWN, _MOST_ABSENT = 1500, 4500
# An example that stands for many is still one piece of evidence, as far as a rare class can afford.
_MOST_DISCOUNT = 4


class NodeExamples(NamedTuple):
    """Known nodes come first. The nodes of one word have the same weight, and some words end in padding."""

    nodes: Ints  # [example], or -1 for padding
    weight: Floats  # [word]
    known_words: int

    @property
    def real(self) -> Bits:
        return packed(self.nodes >= 0)

    @property
    def labels(self) -> Floats:
        """[known or absent, example]: its weight as that."""
        weight = np.repeat(self.weight, WORD) * (self.nodes >= 0)
        is_known = np.arange(len(weight)) < WORD * self.known_words
        return np.array([weight * is_known, weight * ~is_known])

    def counts(self, literals: Bits, within: Bits) -> Floats:
        """[known or absent, literal]"""
        return weighted_counts(literals, within, self.weight, self.known_words)


def draw_examples(
    known: Ints, absent: Sequence[tuple[Ints, float]], random: np.random.Generator
) -> NodeExamples:
    """`absent` has groups of nodes, each with how much one of them counts against a clause."""
    groups = [
        (known, 1.0, _MOST_KNOWN),
        *((nodes, weight, _MOST_ABSENT) for nodes, weight in absent if len(nodes)),
    ]
    drawn = [np.sort(random.permutation(nodes)[:most]) for nodes, _, most in groups]
    shares = np.array([len(own) / len(group[0]) for own, group in zip(drawn, groups, strict=True)])
    weights = np.array([weight for _, weight, _ in groups]) * shares[0] / shares
    padded = [np.append(nodes, np.full(-len(nodes) % WORD, -1)) for nodes in drawn]
    words = [len(nodes) // WORD for nodes in padded]
    discount = min(_MOST_DISCOUNT, shares[0] / shares.min())
    return NodeExamples(np.concatenate(padded), np.repeat(weights / discount, words), words[0])
