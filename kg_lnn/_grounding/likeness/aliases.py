"""Tells two spellings of one name from two names that merely look alike."""

from rapidfuzz.distance import OSA

# How surely two names are one, if they differ only by a slip in a long word, or by an initial for a word.
_SLIP, _INITIAL = 0.8, 0.6
_SHORTEST_SLIPPED = 5


def alias(first: str, second: str) -> float:
    """1 if the folded names differ only in spacing, word order or middle initials, and 0 if by a whole word."""
    words = first.split(), second.split()
    if first.replace(" ", "") == second.replace(" ", ""):
        return float(bool(first))
    shared = set(words[0]).intersection(words[1])
    fewer, more = sorted(([word for word in own if word not in shared] for own in words), key=len)
    if len(more) > len(fewer):
        outer = {word for own in words for word in (*own[:1], *own[-1:])}
        more = [word for word in more if len(word) > 1 or not word.isalpha() or word in outer]
    if not shared or len(fewer) != len(more):
        return 0.0
    return min((_word_alias(*pair) for pair in zip(fewer, more, strict=True)), default=1.0) ** max(
        1, len(more)
    )


def _word_alias(first: str, second: str) -> float:
    short, long = sorted((first, second), key=len)
    if not (short + long).isalpha() or short[0] != long[0]:
        return 0.0
    if len(short) == 1:
        return _INITIAL * (len(long) > 3)
    return _SLIP * (len(long) >= _SHORTEST_SLIPPED and OSA.distance(short, long) == 1)
