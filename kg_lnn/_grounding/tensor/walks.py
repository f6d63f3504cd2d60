"""Walks along a trie of paths by PyG message passing, on any torch device.

A frontier is a sparse list of (query, trie entry, node, walks). One round takes a step for all queries
and all paths at once, so the number of tensor operations grows with the path length alone.
"""

import itertools
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from kg_lnn._base.arrays import Ints, offsets
from kg_lnn._base.devices import spans, sums_in_order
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


class _AddMessages(MessagePassing):  # type: ignore[misc]
    """Sums messages along a bipartite graph, such as that from one frontier to the next."""

    def __init__(self) -> None:
        super().__init__(aggr="sum", node_dim=0)

    def forward(self, sent: Tensor, edge_index: Tensor, receivers: int) -> Tensor:
        """The edges are sorted by their receivers."""
        # propagate_type: (sent: Tensor)
        summed: Tensor = self.propagate(edge_index, sent=sent, size=(len(sent), receivers))
        return summed

    def message(self, sent_j: Tensor) -> Tensor:
        return sent_j

    def aggregate(self, inputs: Tensor, index: Tensor, dim_size: int) -> Tensor:
        """Floats do not add up the same in any order, and rounding would break ties."""
        bounds = torch.searchsorted(index.contiguous(), torch.arange(dim_size + 1, device=index.device))
        return sums_in_order(inputs, bounds.diff())


_layer = cache(_AddMessages)


def add_messages(sent: Tensor, receiver: Tensor, receivers: int) -> Tensor:
    """[receiver, ...]: the sum of what is sent to each, by PyG's message passing."""
    receiver, sender = receiver.sort(stable=True)
    summed: Tensor = _layer()(sent, torch.stack([sender, receiver]), receivers)
    return summed


def walks_between(edges: Edges, trie: Trie, queries: Queries, ends: Ints) -> tuple[Tensor, Tensor, Tensor]:
    """For each cell of `ends` and each path with a walk to it from its query's start: the cell, the path, the walks."""
    cells = np.flatnonzero(ends >= 0)
    keys = cells // ends.shape[1] * edges.nodes + ends.ravel()[cells]
    cells, keys = cells[np.argsort(keys)], np.sort(keys)

    def count(part: slice, most: float) -> list[tuple[Tensor, Tensor, Tensor]]:
        own = slice(*np.searchsorted(keys, [part.start * edges.nodes, part.stop * edges.nodes]))
        wanted, cell = edges.put(keys[own] - part.start * edges.nodes), edges.put(cells[own])
        walker, found = Walker(edges, trie, queries.take(part), most), []
        for frontier in walker.frontiers():
            reached, path = frontier.query * edges.nodes + frontier.node, walker.path[frontier.entry]
            low, high = (torch.searchsorted(wanted, reached, right=side) for side in (False, True))
            row, place = spans(low, (high - low) * (path >= 0))
            found.append((cell[place], path[row], frontier.walks[row]))
        return found

    rounds = itertools.chain(*edges.in_batches(count, len(ends)))
    cell, path, walks = map(torch.cat, zip(*rounds, strict=True))
    # So that the order does not depend on the batches.
    cell, order = cell.sort(stable=True)
    return cell, path[order], walks[order]


class Walker:
    """A trie and a batch of queries on the device. No round may have more than `most` messages."""

    def __init__(self, edges: Edges, trie: Trie, queries: Queries, most: float) -> None:
        self._edges, self._trie, self._most = edges, trie, most
        # A query, an entry and a node must fit in one key.
        check_size(len(queries.start), 2**63 // (len(trie.step) * max(1, edges.nodes)))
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
        frontier = Frontier(query, 0 * query, self.start, walks)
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
            choices = fan.double().clamp(min=1)
            share = first_share(choices) if is_first else later_share(choices, edges.degree[node].double())
            sent = torch.stack([sent[:, 0], sent[:, 1] * share], 1)
        keys, order = (((query * entries + entry) * edges.nodes)[group] + edges.targets(edge)).sort(
            stable=True
        )
        keys, receiver = keys.unique_consecutive(return_inverse=True)
        walks = _layer()(edges.carried(sent[group], edge), torch.stack([order, receiver]), len(keys))
        item = keys // edges.nodes
        return Frontier(item // entries, item % entries, keys % edges.nodes, walks)
