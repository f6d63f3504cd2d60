"""Grounding by the numba kernel, the default on a CPU."""

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.adjacency import Adjacency
from kg_lnn._grounding.interface import WalkCounts
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import Trie
from .counting import count_walks


class CompiledGrounder:
    def __init__(self, adjacency: Adjacency, threads: int = 1) -> None:
        self._adjacency, self._threads = adjacency, threads

    def count(self, trie: Trie, queries: Queries, ends: Ints) -> WalkCounts:
        return count_walks(self._adjacency, trie, queries, ends, self._threads)
