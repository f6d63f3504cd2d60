"""The orders of names that an undirected relation may have been stored in: as text, or with numbers by their value."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from kg_lnn._base.arrays import Bools, Ints
from .names import Node, node_text

_FACTS_COMPARED, _NEARLY_ALL = 1000, 0.99
_Order = Callable[[Sequence[Node], Ints, Ints], Bools]  # [pair]: whether its head comes first


def stored_order(names: Sequence[Node], pairs: Ints) -> _Order | None:
    """The order in which nearly every pair's head comes first, if there is one."""
    heads, tails = pairs[pairs[:, 0] != pairs[:, 1]][:: 1 + len(pairs) // _FACTS_COMPARED].T
    fitting = (
        one for one in (as_text, _by_value) if one(names, heads, tails).sum() >= _NEARLY_ALL * len(heads)
    )
    return next(fitting, None)


def as_text(_: Sequence[Node], heads: Ints, tails: Ints) -> Bools:
    return np.asarray(heads < tails)


def _by_value(names: Sequence[Node], heads: Ints, tails: Ints) -> Bools:
    pairs = zip(heads.tolist(), tails.tolist(), strict=True)
    return np.array([_numbers_padded(names[h]) < _numbers_padded(names[t]) for h, t in pairs], np.bool_)


def _numbers_padded(name: Node) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), node_text(name))
