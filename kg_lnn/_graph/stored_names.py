"""The entities of a stored index, which are decoded one at a time so that opening it reads none."""

import json
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kg_lnn._base.arrays import Ints
from .names import Node, node_order

# No UTF-8 text holds this byte. It begins a keyed node, which is stored as JSON.
KEYED = b"\xff"


def encoded(node: Node) -> bytes:
    """Plain names sort as their bytes do."""
    return node.encode(errors="surrogatepass") if isinstance(node, str) else KEYED + json.dumps(node).encode()


class StoredNames(Sequence[Node]):
    """Entity i is `text[start[i] : start[i + 1]]`. They are in the order of `node_order`."""

    def __init__(self, text: Ints, start: Ints) -> None:
        self._arrays, self._text, self._start = (text, start), text.data, start.data

    def __len__(self) -> int:
        return len(self._start) - 1

    def __getitem__(self, i: Any) -> Any:
        if isinstance(i, slice):
            return tuple(map(self.__getitem__, range(len(self))[i]))
        own = self._text[self._start[i - (i < 0)] : self._start[i + (i >= 0)]]
        return tuple(json.loads(bytes(own[1:]))) if own[:1] == KEYED else str(own, "utf-8", "surrogatepass")

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredNames, self._arrays


class StoredIds(Mapping[Node, int]):
    """Finds an entity's id by bisection."""

    def __init__(self, names: StoredNames) -> None:
        self._names = names

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Node]:
        return iter(self._names)

    def __getitem__(self, node: Node) -> int:
        i = bisect_left(self._names, node_order(node), key=node_order)
        if i == len(self._names) or self._names[i] != node:
            raise KeyError(node)
        return i
