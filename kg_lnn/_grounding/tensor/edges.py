"""A graph's edges on a torch device, and the batches in which queries follow them."""

import math
import threading
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from kg_lnn._base.arrays import Ints
from kg_lnn._base.devices import free_bytes, in_halves, must_fit, spans, to_device
from kg_lnn._graph.adjacency import Adjacency, steps_of_groups
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import inverse

_Result = TypeVar("_Result")
# Those of a message, with its keys while they are sorted, and room for the other relations on the device.
_BYTES_FOR_MESSAGE = 400
# Threads take turns, so that one's batch does not fail for the memory that another's holds.
_TURN = threading.Lock()
_by_graph: "WeakKeyDictionary[IndexedGraph, Edges]" = WeakKeyDictionary()


class Edges:
    def __init__(self, adjacency: Adjacency, device: torch.device, most_messages: int | None = None) -> None:
        """A batch with a round of more than `most_messages` is halved. By default, free memory decides."""
        self.device, self.nodes, self._most_messages = device, len(adjacency.degree), most_messages
        self.truths: Tensor | None = None  # [edge]
        steps = steps_of_groups(adjacency, np.arange(len(adjacency.group_node)))
        groups = steps * self.nodes + adjacency.group_node
        group = np.repeat(np.arange(len(groups)), np.diff(adjacency.group_start))
        with must_fit("the graph"):
            self._group_key = self.put(closed(groups))
            self._group_start = self.put(np.append(adjacency.group_start, 0))
            self._edge_key = self.put(closed(group * self.nodes + adjacency.targets))
            self.degree = self.put(adjacency.degree)

    def put(self, array: Ints) -> Tensor:
        return to_device(array.astype(np.int64), self.device)

    def ranges(self, node: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        """The first of the edges that leave each node by its step, and their number."""
        group, exists = find(self._group_key, step * self.nodes + node)
        low = self._group_start[group]
        return low, (self._group_start[group + 1] - low) * exists

    def ranges_around(self, node: Tensor, step: Tensor, skipped: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """As `ranges`, less any edge to `skipped`. Third comes that gap: from there on, add 1 to each edge."""
        (low, fan), (gap, is_there) = self.ranges(node, step), self.between(node, step, skipped)
        is_there &= skipped >= 0
        return low, fan - is_there.long(), gap.where(is_there, len(self._edge_key))

    def targets(self, edge: Tensor) -> Tensor:
        return self._edge_key[edge] % self.nodes

    def between(self, node: Tensor, step: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The edge from each node to its target, and whether there is one."""
        group, exists = find(self._group_key, step * self.nodes + node)
        edge, is_there = find(self._edge_key, group * self.nodes + target)
        return edge, exists & is_there

    def carried(self, messages: Tensor, edge: Tensor) -> Tensor:
        """What arrives of each message along its edge: all of it, unless the edges have `truths`."""
        return (
            messages
            if self.truths is None
            else messages * self.truths[edge].view(-1, *[1] * (messages.dim() - 1))
        )

    def in_batches(self, work: Callable[[slice, float], _Result], queries: int) -> list[_Result]:
        """`work` gets a part of the queries, and the most messages for a round. One query alone has no such limit."""
        with _TURN:
            most = self._most_messages or free_bytes(self.device) // _BYTES_FOR_MESSAGE
            return in_halves(
                lambda part: work(part, most if part.stop - part.start > 1 else math.inf),
                queries,
                "the grounding of one query",
            )


def edges_of(graph: IndexedGraph) -> Edges:
    """They are copied to the graph's device once, and stay there as long as the graph lives."""
    with _TURN:
        if graph not in _by_graph:
            _by_graph[graph] = Edges(graph.adjacency, torch.device(graph.device))
        return _by_graph[graph]


def check_size(messages: int, most: float) -> int:
    """Has the batch halved before the device itself runs out."""
    if messages > most:
        raise torch.cuda.OutOfMemoryError(f"a round has {messages:,} messages")
    return messages


def spread(first: Tensor, length: Tensor, most: float) -> tuple[Tensor, Tensor]:
    """As `spans`, for up to `most` values."""
    return spans(first, length, check_size(int(length.sum()), most))


def hidden_targets(queries: list[Tensor], query: Tensor, node: Tensor, step: Tensor) -> Tensor:
    """The neighbour that each step must not reach from its node, or -1. `queries` has the parts of a `Queries`."""
    start, partner, hidden = (part[query] for part in queries)
    skipped = torch.where((node == partner) & (hidden == inverse(step[:, None])).any(1), start, -1)
    return torch.where((node == start) & (hidden == step[:, None]).any(1), partner, skipped)


def closed(keys: Ints) -> Ints:
    """With a last key that matches nothing, so that every search ends at some place."""
    return np.append(keys.astype(np.int64), np.iinfo(np.int64).max)


def find(keys: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """The place of each among the sorted, `closed` keys, and whether it is there."""
    place = torch.searchsorted(keys, wanted)
    return place, keys[place] == wanted


def where_true(mask: Tensor) -> Tensor:
    """Indexing by the mask itself would wait for the device once for each tensor."""
    return mask.nonzero()[:, 0]
