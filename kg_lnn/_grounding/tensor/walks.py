"""Walks along a trie of paths by PyG message passing, on any torch device.

A frontier is a sparse list of (query, trie entry, node, walks). One round takes a step for all queries
and all paths at once, so the number of tensor operations grows with the path length alone.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from kg_lnn._base.arrays import Ints, offsets
from kg_lnn._base.devices import sums_in_order
from kg_lnn._grounding.damping import first_share, later_share
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import Trie
from .edges import Edges, check_size, hidden_targets, spread


class Frontier(NamedTuple):
    query: Tensor
    entry: Tensor
    node: Tensor
    walks: Tensor  # [row, 1], or on a damped trie [row, 2] with the damped count second

    def take(self, chosen: Tensor) -> "Frontier":
        return Frontier(*(part[chosen] for part in self))


class _AddWalks(MessagePassing):  # type: ignore[misc]
    """Sums walk counts along a bipartite graph from one frontier to the next."""

    def __init__(self) -> None:
        super().__init__(aggr="sum", node_dim=0)

    def forward(self, walks: Tensor, edge_index: Tensor, lengths: Tensor) -> Tensor:
        """The edges are sorted by their receivers, and `lengths` has how many each one has."""
        # propagate_type: (walks: Tensor, lengths: Tensor)
        summed: Tensor = self.propagate(
            edge_index, walks=walks, lengths=lengths, size=(len(walks), len(lengths))
        )
        return summed

    def message(self, walks_j: Tensor) -> Tensor:
        return walks_j

    def aggregate(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """Damped counts do not add up the same in any order, and rounding would break ties."""
        return sums_in_order(inputs, lengths)


_add_walks = cache(_AddWalks)


class Walker:
    """A trie and a batch of queries on the device. No round may have more than `most` messages."""

    def __init__(
        self, edges: Edges, trie: Trie, queries: Queries, most: float, roots: Ints | None = None
    ) -> None:
        """If `trie` is a forest of several, `roots` has the entry at which each query begins."""
        self._edges, self._trie, self._most = edges, trie, most
        # A query, an entry and a node must fit in one key.
        check_size(len(queries.start), 2**63 // (len(trie.step) * max(1, edges.nodes)))
        self._roots = edges.put(np.zeros_like(queries.start) if roots is None else roots)
        children = np.flatnonzero(trie.depth)
        children = children[np.argsort(trie.parent[children], kind="stable")]
        child_start = offsets(trie.parent[children], len(trie.step))
        self._children = edges.put(children)
        self._first_child, self._child_count, self._step, self.path = edges.put(
            np.stack([child_start[:-1], np.diff(child_start), trie.step, trie.path])
        )
        self.start, self.partner, _ = self._queries = [edges.put(part) for part in queries]
        self._hides = bool((queries.hidden >= 0).any())

    def frontiers(self) -> Iterator[Frontier]:
        """One for each depth, from the queries' starts on."""
        query = torch.arange(len(self.start), device=self._edges.device)
        walks = query.new_ones((len(query), 1 + self._trie.damped), dtype=torch.float64)
        frontier = Frontier(query, self._roots, self.start, walks)
        yield frontier
        for depth in range(self._trie.depth.max()):
            if len(frontier.query):
                frontier = self._advance(frontier, is_first=depth == 0)
                yield frontier

    def _advance(self, frontier: Frontier, *, is_first: bool) -> Frontier:
        edges, entries = self._edges, len(self._trie.step)
        source, child = spread(
            self._first_child[frontier.entry], self._child_count[frontier.entry], self._most
        )
        query, node, sent = frontier.query[source], frontier.node[source], frontier.walks[source]
        entry = self._children[child]
        step = self._step[entry]
        if self._hides:
            low, fan, gap = edges.ranges_around(node, step, hidden_targets(self._queries, query, node, step))
            group, edge = spread(low, fan, self._most)
            edge += edge >= gap[group]
        else:
            low, fan = edges.ranges(node, step)
            group, edge = spread(low, fan, self._most)
        if self._trie.damped:
            choices = fan.double()
            share = first_share(choices) if is_first else later_share(choices, edges.degree[node].double())
            sent = torch.stack([sent[:, 0], sent[:, 1] * share], 1)
        keys, order = (((query * entries + entry) * edges.nodes)[group] + edges.targets(edge)).sort(
            stable=True
        )
        keys, receiver, lengths = keys.unique_consecutive(return_inverse=True, return_counts=True)
        walks = _add_walks()(sent, torch.stack([group[order], receiver]), lengths)
        item = keys // edges.nodes
        return Frontier(item // entries, item % entries, keys % edges.nodes, walks)


def forest_of(tries: list[Trie]) -> tuple[Trie, Ints]:
    """The tries end to end, and the root of each. Paths keep their own trie's numbers."""
    sizes = [len(trie.step) for trie in tries]
    roots = np.cumsum([0, *sizes[:-1]])
    step, depth, parent, after, path = map(np.concatenate, zip(*(trie[:5] for trie in tries), strict=True))
    shift, damped = roots.repeat(sizes), any(trie.damped for trie in tries)
    return Trie(step, depth, parent + shift, after + shift, path, damped), roots
