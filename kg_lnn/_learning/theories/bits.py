"""Sets of examples as rows of bits, so that the counts of a clause are population counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._base.jit import helper, kernel

Bits: TypeAlias = NDArray[np.signedinteger[Any]]  # [..., word], of 64 pairs each
WORD = 64


def packed(truths: Bools) -> Bits:
    """[..., pair] → [..., word]"""
    return np.packbits(truths, axis=-1, bitorder="little").view(np.int64)


def unpacked(bits: Bits) -> Bools:
    return np.unpackbits(np.ascontiguousarray(bits).view(np.uint8), axis=-1, bitorder="little").view(np.bool_)


@dataclass(frozen=True)
class Sample:
    """Weighted examples, the known ones first. Those of a word have one weight, and some words end in padding."""

    position: Ints  # [example]: the caller's number for it, or -1 for padding
    weight: Floats  # [word]: how many examples each stands for
    known_words: int

    @staticmethod
    def layout(groups: Sequence[tuple[Ints, float]]) -> tuple[Ints, Floats, int]:
        """The fields for these groups of examples, each with its weight. The first group is the known ones."""
        padded = [np.append(own, np.full(-len(own) % WORD, -1)) for own, _ in groups]
        words = [len(own) // WORD for own in padded]
        return np.concatenate(padded), np.repeat([weight for _, weight in groups], words), words[0]

    @cached_property
    def real(self) -> Bits:
        return packed(self.position >= 0)

    @cached_property
    def labels(self) -> Floats:
        """[known or absent, example]: its weight as that."""
        weight = np.repeat(self.weight, WORD) * (self.position >= 0)
        is_known = np.arange(len(weight)) < WORD * self.known_words
        return np.array([weight * is_known, weight * ~is_known])

    def counts(self, literals: Bits, within: Bits) -> Floats:
        """[known or absent, literal]: the weight of the examples `within` that each literal holds for."""
        words, counts = np.flatnonzero(within), np.empty((2, len(literals)))
        _count(literals, within, words, int(np.searchsorted(words, self.known_words)), self.weight, counts)
        return counts


def member_bits(nodes: Ints, members: list[Ints], node_count: int) -> Bits:
    """[set, word]: whether each pair's node, given by `nodes`, is in each set of `members`."""
    pairs, bits = np.argsort(nodes, kind="stable"), np.zeros((len(members), len(nodes) // WORD), np.int64)
    first_pair = np.append(0, np.cumsum(np.bincount(nodes, minlength=node_count)))
    for row, own in zip(bits, members, strict=True):
        _mark(np.ascontiguousarray(own, np.int32), pairs, first_pair, row)
    return bits


@kernel
def _count(literals: Bits, within: Bits, words: Ints, known: int, weight: Floats, counts: Floats) -> None:
    for literal in range(len(literals)):
        for kind in range(2):
            total = 0.0
            for word in words[known:] if kind else words[:known]:
                total += weight[word] * _ones(literals[literal, word] & within[word])
            counts[kind, literal] = total


@helper
def _ones(word: int) -> int:
    """The compiler turns this into one instruction."""
    bits = np.uint64(word)
    bits -= bits >> np.uint64(1) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + (bits >> np.uint64(2) & np.uint64(0x3333333333333333))
    bits = bits + (bits >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(bits * np.uint64(0x0101010101010101) >> np.uint64(56))  # type: ignore[return-value]


@kernel
def _mark(members: Ints, pairs: Ints, first_pair: Ints, bits: Bits) -> None:
    for node in members:
        for pair in pairs[first_pair[node] : first_pair[node + 1]]:
            bits[pair >> 6] |= 1 << (pair & 63)
