"""Grounding by the numba kernel, the default on a CPU."""

import torch

from .._arrays import Ints
from .adjacency import Adjacency
from .counting import count_walks
from .interface import WalkCounts
from .queries import Queries
from .trie import Trie


class CompiledGrounder:
    def __init__(self, adjacency: Adjacency, threads: int = 1) -> None:
        self._adjacency, self._threads = adjacency, threads

    def count(self, trie: Trie, queries: Queries, ends: Ints) -> WalkCounts:
        return WalkCounts(
            *map(torch.from_numpy, count_walks(self._adjacency, trie, queries, ends, self._threads))
        )
