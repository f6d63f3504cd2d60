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

from kg_lnn._base.arrays import offsets
from kg_lnn._base.devices import sums_in_order
from kg_lnn._grounding.damping import first_share, later_share
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import Trie
from .edges import Edges, hidden_targets, spread, where_true


class Frontier(NamedTuple):
    query: Tensor
    entry: Tensor
    node: Tensor
    walks: Tensor

    def take(self, chosen: Tensor) -> "Frontier":
        return Frontier(*(part[chosen] for part in self))


class _AddWalks(MessagePassing):  # type: ignore[misc]
    """Sums walk counts along a bipartite graph from one frontier to the next."""

    def __init__(self, damped: bool) -> None:
        super().__init__(aggr="sum", node_dim=0)
        self._damped = damped

    def forward(self, walks: Tensor, edge_index: Tensor, size: int) -> Tensor:
        # propagate_type: (walks: Tensor)
        summed: Tensor = self.propagate(edge_index, walks=walks, size=(len(walks), size))
        return summed

    def message(self, walks_j: Tensor) -> Tensor:
        return walks_j

    def aggregate(self, inputs: Tensor, index: Tensor, dim_size: int) -> Tensor:
        """Whole numbers add up the same in any order. Damped ones do not, and rounding would break ties."""
        if not self._damped:
            return inputs.new_zeros(dim_size).index_add_(0, index, inputs)
        lengths = index.new_zeros(dim_size).index_add_(0, index, torch.ones_like(index))
        return sums_in_order(inputs[index.argsort(stable=True)], lengths)


_add_walks = cache(_AddWalks)


class Walker:
    """A trie and a batch of queries on the device. No round may have more than `most` messages."""

    def __init__(self, edges: Edges, trie: Trie, queries: Queries, most: float) -> None:
        self._edges, self._trie, self._most = edges, trie, most
        children = 1 + np.argsort(trie.parent[1:], kind="stable")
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
        frontier = Frontier(
            query, torch.zeros_like(query), self.start, torch.ones_like(query, dtype=torch.float64)
        )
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
        low, fan = edges.ranges(node, step)
        group, edge = spread(low, fan, self._most)
        target = edges.targets(edge)
        if self._hides:
            skipped = hidden_targets(self._queries, query, node, step)
            visible = where_true(target != skipped[group])
            group, target, fan = group[visible], target[visible], fan - (skipped >= 0).long()
        if self._trie.damped:
            choices = fan.double()
            sent = sent * (
                first_share(choices) if is_first else later_share(choices, edges.degree[node].double())
            )
        keys, receiver = ((query * entries + entry)[group] * edges.nodes + target).unique(return_inverse=True)
        walks = _add_walks(self._trie.damped)(sent, torch.stack([group, receiver]), len(keys))
        item = keys // edges.nodes
        return Frontier(item // entries, item % entries, keys % edges.nodes, walks)
