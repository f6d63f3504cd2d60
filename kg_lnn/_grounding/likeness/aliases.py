"""Tells two spellings of one name from two names that merely look alike."""

import math
from collections.abc import Container
from functools import partial

from rapidfuzz.distance import OSA

# How surely two names are one if they differ by a slip in a long word, by an initial for a word, or by what may be
# another word, as Paul and Paula do.
_SLIP, _INITIAL, _DOUBTFUL = 0.8, 0.6, 0.5
_SHORTEST_SLIPPED = 4


def alias(first: str, second: str, common: Container[str] = ()) -> float:
    """1 if the folded names differ only in spacing, word order or middle initials, and 0 if by a whole word.

    Of two `common` words, such as "photonic" and "phononic", neither is a slip.
    """
    words = first.split(), second.split()
    if first.replace(" ", "") == second.replace(" ", ""):
        return float(bool(first))
    if not (shared := set(words[0]).intersection(words[1])):
        return 0.0
    fewer, more = sorted(([word for word in own if word not in shared] for own in words), key=len)
    if not fewer and all(len(word) > 1 for word in shared):
        outer = {word for own in words for word in (*own[:1], *own[-1:])}
        more = [word for word in more if len(word) > 1 or not word.isalpha() or word in outer]
    if len(fewer) != len(more):
        return 0.0
    return math.prod(map(partial(_word_alias, common), fewer, more), start=1.0)


def _word_alias(common: Container[str], first: str, second: str) -> float:
    short, long = sorted((first, second), key=len)
    if not (short + long).isalpha() or short[0] != long[0] or not long.strip("ivx"):
        return 0.0
    if len(long) < _SHORTEST_SLIPPED or len(short) == 1:
        return _INITIAL * (len(long) >= _SHORTEST_SLIPPED)
    if OSA.distance(short, long) > 1:
        return 0.0
    may_be_another = len(long) == _SHORTEST_SLIPPED or short[: len(long) - 1] == long[:-1]
    return _DOUBTFUL if may_be_another or (short in common and long in common) else _SLIP
