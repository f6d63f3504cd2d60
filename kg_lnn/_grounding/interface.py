"""What the two implementations of grounding have in common."""

from typing import NamedTuple, Protocol

from torch import Tensor

from kg_lnn._base.arrays import Ints
from .queries import Queries
from .trie import Trie


class WalkCounts(NamedTuple):
    """One entry for each pair and path with a walk, sorted by pair."""

    pair: Tensor  # query * width + column of `ends`
    path: Tensor
    walks: Tensor


class Grounder(Protocol):
    def count(self, trie: Trie, queries: Queries, ends: Ints) -> WalkCounts:
        """Counts each path's walks from `queries.start[q]` to each of `ends[q]`.

        `ends` has the shape [queries, width]. A row's nodes are distinct, and -1 pads it.
        """
        ...
