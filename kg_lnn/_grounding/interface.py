"""What the two implementations of grounding have in common."""

from typing import NamedTuple, Protocol

from kg_lnn._base.arrays import Bools, Floats, Ints
from .queries import Queries
from .trie import Trie


class WalkCounts(NamedTuple):
    """One entry for each pair and path with a walk, in no particular order."""

    pair: Ints  # query * width + column of `ends`
    path: Ints
    walks: Floats
    damped: Floats  # zero unless the trie is damped

    def take(self, chosen: Bools | slice) -> "WalkCounts":
        return WalkCounts(self.pair[chosen], self.path[chosen], self.walks[chosen], self.damped[chosen])


class Grounder(Protocol):
    def count(self, trie: Trie, queries: Queries, ends: Ints) -> WalkCounts:
        """Counts each path's walks from `queries.start[q]` to each of `ends[q]`.

        `ends` has the shape [queries, width]. A row's nodes are distinct, and -1 pads it.
        """
        ...
