"""Proposes regular expressions that a property's texts may follow, in a syntax that SHACL, Java and Python share."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from kg_lnn._rules.schema import QUANTITY

_MOST_CHOICES, _LEAST_HOLDERS = 12, 5
# A length or a kind of character belongs to a pattern if more than this share of the distinct texts have it.
_RARE = 0.01
_ALPHABETS = ("A-Z", "a-z", "0-9")
_WORD = re.compile("[A-Za-z0-9]+")


def patterns_for(texts: Sequence[str]) -> Iterator[str]:
    """The narrowest first: a few choices, a code's layout, a number or date, and then a sign such as an address's @."""
    counts = Counter(texts)
    choices = sorted(text for text, holders in counts.items() if holders >= _LEAST_HOLDERS)
    if 0 < len(choices) <= _MOST_CHOICES and not re.match(r"-?\d", choices[0]):
        yield f"^({'|'.join(map(_escaped, choices))})$"
    if (layout := _layout(list(counts))) and not re.fullmatch(
        r"-?\d+\.\d+|\d\d?", counts.most_common(1)[0][0]
    ):
        yield layout
    yield QUANTITY
    signs = Counter(sign for text in texts for sign in sorted(set(re.findall(r"[@:/]", text))))
    yield from (sign for sign, _ in signs.most_common(1))


def _layout(texts: list[str]) -> str | None:
    """The commonest signs between words, and each word's characters and length. Names and prose have no layout."""
    signs = Counter(tuple(_WORD.split(text)) for text in texts).most_common(1)[0][0]
    alike = [_WORD.findall(text) for text in texts if tuple(_WORD.split(text)) == signs]
    parts, few = [_escaped(signs[0])], _RARE * len(alike) + (len(alike) > _MOST_CHOICES)
    for words, sign in zip(zip(*alike, strict=True), signs[1:], strict=True):
        used = [one for one in _ALPHABETS if sum(bool(re.search(f"[{one}]", word)) for word in words) > few]
        lengths = [length for length, count in Counter(map(len, words)).items() if count > few]
        if not used or ("a-z" in used and len(lengths) != 1):
            return None
        parts += [f"[{''.join(used)}]", f"{{{lengths[0]}}}" if len(lengths) == 1 else "+", _escaped(sign)]
    return f"^{''.join(parts)}$"


def _escaped(text: str) -> str:
    return re.sub(r"[\\|.^$?*+{}()\[\]]", r"\\\g<0>", text)
