"""Counts walks between given pairs, on any torch device."""

import numpy as np
import torch

from kg_lnn._base.arrays import Ints
from kg_lnn._base.devices import must_fit
from kg_lnn._graph.adjacency import Adjacency
from kg_lnn._grounding.interface import WalkCounts
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import Trie
from .edges import Edges, closed, find, where_true
from .walks import Walker


class TensorGrounder:
    def __init__(self, adjacency: Adjacency, device: torch.device, most_messages: int | None = None) -> None:
        """A batch with a round of more than `most_messages` is halved. By default, free memory decides."""
        self._edges = Edges(adjacency, device, most_messages)

    def count(self, trie: Trie, queries: Queries, ends: Ints) -> WalkCounts:
        edges = self._edges

        def count_batch(part: slice, most: float) -> WalkCounts:
            query, column = np.nonzero(ends[part] >= 0)
            keys = query * edges.nodes + ends[part][query, column]
            by_key = np.argsort(keys)
            wanted = edges.put(closed(keys[by_key]))
            pairs = edges.put(((part.start + query) * ends.shape[1] + column)[by_key])
            walker, found = Walker(edges, trie, queries.take(part), most), []
            for frontier in walker.frontiers():
                place, is_wanted = find(wanted, frontier.query * edges.nodes + frontier.node)
                path = walker.path[frontier.entry]
                kept = where_true(is_wanted & (path >= 0))
                found.append(WalkCounts(pairs[place[kept]], path[kept], frontier.walks[kept]))
            pair, path, walks = _joined(found)
            order = (pair * len(trie.step) + path).argsort()
            return WalkCounts(pair[order], path[order], walks[order])

        batches = edges.in_batches(count_batch, len(ends))
        with must_fit("the list of one relation's walks"):
            return _joined(batches)


def _joined(parts: list[WalkCounts]) -> WalkCounts:
    return parts[0] if len(parts) == 1 else WalkCounts(*map(torch.cat, zip(*parts, strict=True)))
