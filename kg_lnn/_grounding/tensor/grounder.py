"""Grounding by PyG message passing, on any torch device.

A frontier is a sparse list of (query, trie entry, node, walks). One round takes a step for all queries
and all paths at once, so the number of tensor operations grows with the path length alone.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from kg_lnn._base.arrays import Ints, offsets
from kg_lnn._base.devices import free_bytes, spans, to_device
from kg_lnn._graph.adjacency import Adjacency
from kg_lnn._graph.steps import inverse
from kg_lnn._grounding.damping import first_share, later_share
from kg_lnn._grounding.interface import WalkCounts
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import Trie

# Those of a message, with its keys while they are sorted, and room for the other relations on the device.
_BYTES_FOR_MESSAGE = 400


class _Frontier(NamedTuple):
    """Sorted by query."""

    query: Tensor
    entry: Tensor
    node: Tensor
    walks: Tensor


class _Inputs(NamedTuple):
    """One call's inputs, on the device."""

    child_start: Tensor
    children: Tensor
    step: Tensor
    path: Tensor
    start: Tensor
    partner: Tensor
    hidden: Tensor
    wanted: Tensor  # sorted query * nodes + end, closed by a key that matches nothing
    pair: Tensor  # of each wanted key
    damped: bool


class _AddWalks(MessagePassing):  # type: ignore[misc]
    """Sums walk counts along a bipartite graph from one frontier to the next."""

    def __init__(self) -> None:
        super().__init__(aggr="sum", node_dim=0)

    def forward(self, walks: Tensor, edge_index: Tensor, size: int) -> Tensor:
        # propagate_type: (walks: Tensor)
        summed: Tensor = self.propagate(edge_index, walks=walks, size=(len(walks), size))
        return summed

    def message(self, walks_j: Tensor) -> Tensor:
        return walks_j


class TensorGrounder:
    def __init__(self, adjacency: Adjacency, device: torch.device, most_messages: int | None = None) -> None:
        """A round with more than `most_messages` is split between its queries. By default, free memory decides."""
        self._device, self._most_messages = device, most_messages
        self._nodes = len(adjacency.degree)
        keys = adjacency.group_step.astype(np.int64) * self._nodes + adjacency.group_node
        self._group_key = self._put(np.append(keys, np.iinfo(np.int64).max))
        self._group_start = self._put(np.append(adjacency.group_start, 0))
        self._targets = self._put(adjacency.targets)
        self._degree = self._put(adjacency.degree)
        self._add_walks = _AddWalks()

    def count(self, trie: Trie, queries: Queries, ends: Ints) -> WalkCounts:
        query, column = np.nonzero(ends >= 0)
        wanted = query * self._nodes + ends[query, column]
        by_key, by_parent = np.argsort(wanted), 1 + np.argsort(trie.parent[1:], kind="stable")
        children = offsets(trie.parent[by_parent], len(trie.step)), by_parent
        pairs = np.append(wanted[by_key], np.iinfo(np.int64).max), (query * ends.shape[1] + column)[by_key]
        inputs = _Inputs._make(
            [*map(self._put, (*children, trie.step, trie.path, *queries, *pairs)), trie.damped]
        )
        everyone = torch.arange(len(ends), device=self._device)
        first = _Frontier(
            everyone, torch.zeros_like(everyone), inputs.start, torch.ones_like(everyone, dtype=torch.float64)
        )
        found, waiting = [_collect(inputs, first, self._nodes)], [first]
        most_messages = self._most_messages or free_bytes(self._device) // _BYTES_FOR_MESSAGE
        while waiting:
            frontier = waiting.pop()
            source, entry, low, fan = self._groups(inputs, frontier)
            if int(fan.sum()) > most_messages and (halves := _halves(frontier)):
                waiting += halves
            elif len(source):
                reached = self._advance(inputs, frontier, source, entry, low, fan)
                found.append(_collect(inputs, reached, self._nodes))
                goes_on = (
                    inputs.child_start[reached.entry + 1] > inputs.child_start[reached.entry]
                ).nonzero()[:, 0]
                waiting.append(_Frontier(*(part[goes_on] for part in reached)))
        pair, path, walks = (torch.cat(parts) for parts in zip(*found, strict=True))
        order = (pair * len(trie.step) + path).argsort()
        return WalkCounts(pair[order], path[order], walks[order])

    def _groups(self, inputs: _Inputs, frontier: _Frontier) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For each frontier item and each step that may follow: the item, the next entry and its edges."""
        first_child = inputs.child_start[frontier.entry]
        source, child = spans(first_child, inputs.child_start[frontier.entry + 1] - first_child)
        entry = inputs.children[child]
        key = inputs.step[entry] * self._nodes + frontier.node[source]
        group = torch.searchsorted(self._group_key, key)
        low = self._group_start[group]
        return source, entry, low, (self._group_start[group + 1] - low) * (self._group_key[group] == key)

    def _advance(
        self, inputs: _Inputs, frontier: _Frontier, source: Tensor, entry: Tensor, low: Tensor, fan: Tensor
    ) -> _Frontier:
        query, node, step = frontier.query[source], frontier.node[source], inputs.step[entry][:, None]
        start, partner, hidden = inputs.start[query], inputs.partner[query], inputs.hidden[query]
        skipped = torch.where((node == partner) & (hidden == inverse(step)).any(1), start, -1)
        skipped = torch.where((node == start) & (hidden == step).any(1), partner, skipped)
        group, edge = spans(low, fan)
        target = self._targets[edge]
        visible = (target != skipped[group]).nonzero()[:, 0]
        group, target = group[visible], target[visible]
        entries = len(inputs.step)
        keys, receiver = ((query * entries + entry)[group] * self._nodes + target).unique(return_inverse=True)
        sent = frontier.walks[source]
        if inputs.damped:
            choices = (fan - (skipped >= 0).long()).double()
            shares = first_share(choices), later_share(choices, self._degree[node].double())
            sent = sent * torch.where(frontier.entry[source] == 0, *shares)
        walks = self._add_walks(sent, torch.stack([group, receiver]), len(keys))
        item = keys // self._nodes
        return _Frontier(item // entries, item % entries, keys % self._nodes, walks)

    def _put(self, array: Ints) -> Tensor:
        return to_device(array.astype(np.int64), self._device)


def _collect(inputs: _Inputs, frontier: _Frontier, nodes: int) -> WalkCounts:
    """The frontier's items that complete a path at a wanted end."""
    key = frontier.query * nodes + frontier.node
    place, path = torch.searchsorted(inputs.wanted, key), inputs.path[frontier.entry]
    kept = ((inputs.wanted[place] == key) & (path >= 0)).nonzero()[:, 0]
    return WalkCounts(inputs.pair[place[kept]], path[kept], frontier.walks[kept])


def _halves(frontier: _Frontier) -> list[_Frontier]:
    """Two frontiers that share no query, or none if there is only one query."""
    first, last = int(frontier.query[0]), int(frontier.query[-1])
    if first == last:
        return []
    middle = int((frontier.query <= (first + last) // 2).sum())
    return [_Frontier(*(part[half] for part in frontier)) for half in (slice(middle, None), slice(middle))]
