"""Follows the `Join`s between the values of two nodes, on any torch device. The host has worked out their ranges."""

import numpy as np
import torch
from torch import Tensor

from kg_lnn._grounding.programs import Programs
from .edges import Edges, closed, spread


class ValueJoins:
    """The places of all joins are numbered in one list, so the key `node × places + place` tells the join too.

    A *candidate* is a position in all nodes' ranges, listed end to end.
    """

    def __init__(self, edges: Edges, programs: Programs) -> None:
        self._size = size = len(programs.holders) + 1
        first, (ranges, places) = programs.joins[:, 1], np.diff(programs.joins, axis=0).T
        base = programs.ranges[:, 0] * size + np.repeat(first[:-1], ranges)
        order = np.argsort(base + programs.ranges[:, 1])
        low, high = (np.append(-1, (base + programs.ranges[:, i])[order]) for i in (1, 2))
        # A node's ranges may overlap, so each begins where those before it end.
        low[1:] = np.maximum(low[1:], np.maximum.accumulate(high)[:-1])
        kept = np.append(True, (low < high)[1:])
        low, high = low[kept], high[kept]
        held = programs.places[:, 0] * size + np.repeat(first[:-1], places) + programs.places[:, 1]
        self._low, self._high = edges.put(low), edges.put(high)
        self._candidates = edges.put(np.append(0, np.cumsum(high - low)))
        self._first, self._held = edges.put(first), edges.put(closed(np.sort(held)))
        self._holders = edges.put(programs.holders)

    def ranges(self, node: Tensor, join: Tensor) -> tuple[Tensor, Tensor]:
        """The first of each node's candidates, and their number."""
        low, high = (self._candidates[entry] for entry in self._within(self._low, node, join))
        return low, high - low

    def partners(self, node: Tensor, join: Tensor, candidate: Tensor, most: float) -> Tensor:
        """Each candidate's node. One with several values is given only at the first that passes, and else is -1."""
        entry = torch.searchsorted(self._candidates, candidate, right=True) - 1
        place = (self._low[entry] + candidate - self._candidates[entry]) % self._size
        other = self._holders[place]
        return torch.where(self._first_places(node, join, other, most) == place, other, -1)

    def holds(self, node: Tensor, join: Tensor, other: Tensor, most: float) -> Tensor:
        return self._first_places(node, join, other, most) < self._size

    def _first_places(self, node: Tensor, join: Tensor, other: Tensor, most: float) -> Tensor:
        """The first of the other node's places that lies in one of this node's ranges, or one past all places."""
        low, high = self._within(self._held, other, join)
        owner, held = spread(low, high - low, most)
        place = self._held[held] % self._size
        key = node[owner] * self._size + place
        passes = key < self._high[torch.searchsorted(self._low, key, right=True) - 1]
        first = torch.full_like(node, self._size)
        return first.scatter_reduce_(0, owner, torch.where(passes, place, self._size), "amin")

    def _within(self, keys: Tensor, node: Tensor, join: Tensor) -> list[Tensor]:
        return [torch.searchsorted(keys, node * self._size + self._first[one]) for one in (join, join + 1)]
