"""Counts and lists the groundings of matches on a torch device, as the kernels of cpu/matching.py do."""

from functools import cached_property

import numpy as np
import torch

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.devices import to_device
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.cpu.matching import lottery
from kg_lnn._grounding.programs import JOIN_APART, Programs
from kg_lnn._grounding.queries import Queries, hiding_nothing
from .edges import edges_of, where_true
from .search import Search

# From this many queries on, one search from their start is taken to be cheaper than one for each.
_QUERIES_THAT_SHARE = 3


class TensorMatcher:
    """Groundings are counted up to `limits`, [program]. `width` is how many ids Y can have."""

    def __init__(
        self, graph: IndexedGraph, to_pair: Programs, from_head: Programs, width: int, limits: Ints
    ) -> None:
        self._edges, self._width, self._limits = edges_of(graph), width, limits
        self._programs = to_pair, from_head
        # A join may reach far more nodes than the queries ask about.
        self._can_share = (to_pair.ends == 3).all() and JOIN_APART not in from_head.code[:, 0]

    @cached_property
    def _to_pair(self) -> Search:
        return Search(self._edges, self._programs[0], self._width, self._limits, any_tail=False)

    @cached_property
    def _from_head(self) -> Search:
        return Search(self._edges, self._programs[1], self._width, self._limits, any_tail=True)

    def count(self, queries: Queries, counts: Ints) -> None:
        """Fills `counts`, [program, query]. Queries that hide nothing share their start's search."""
        shares = np.full(len(queries.start), self._can_share) & (queries.hidden < 0).all(axis=1)
        _, start, repeats = np.unique(queries.start[shares], return_inverse=True, return_counts=True)
        shares[shares] = repeats[start] >= _QUERIES_THAT_SHARE
        for chosen, count in ((shares, self._count_by_start), (~shares, self._count_each)):
            if chosen.any():
                counts[:, chosen] = np.minimum(count(queries.take(chosen)), self._limits).T

    def pairs(self, starts: Ints, shares: Floats) -> Ints:
        """Each program's pairs that reach its limit, as head × width + tail, if their `lottery` is below its share."""
        edges, width, programs = self._edges, self._width, len(self._limits)
        queries, search_of = hiding_nothing(starts), self._from_head

        def list_batch(part: slice, most: float) -> Ints:
            search, tail = search_of.run(queries, part, most)
            keys, place, counts = (search * width + tail).unique(return_inverse=True, return_counts=True)
            search = keys // width
            program = search % programs
            pair = edges.put(starts)[search // programs] * width + keys % width
            is_drawn = lottery(pair) < to_device(shares, edges.device)[program]
            kept = where_true(is_drawn & (counts >= edges.put(self._limits)[program]))
            # Learning samples from this list, so it has the order in which backtracking finds the pairs.
            first = torch.full_like(keys, len(place))
            first.scatter_reduce_(0, place, torch.arange(len(place), device=edges.device), "amin")
            return torch.stack([program, pair])[:, kept[first[kept].argsort()]].cpu().numpy()

        program, pair = np.hstack(edges.in_batches(list_batch, programs * len(starts)))
        return np.asarray(pair[np.argsort(program, kind="stable")])

    def _count_each(self, queries: Queries) -> Ints:
        """[query, program]"""
        search_of = self._to_pair

        def count_batch(part: slice, most: float) -> Ints:
            search, _ = search_of.run(queries, part, most)
            counts = search.new_zeros(part.stop - part.start)
            return counts.index_add_(0, search - part.start, torch.ones_like(search)).cpu().numpy()

        batches = self._edges.in_batches(count_batch, len(queries.start) * len(self._limits))
        return np.concatenate(batches).reshape(len(queries.start), -1)

    def _count_by_start(self, queries: Queries) -> Ints:
        """[query, program]"""
        edges, programs, search_of = self._edges, len(self._limits), self._from_head
        starts, start = np.unique(queries.start, return_inverse=True)
        wanted = (start[:, None] * programs + np.arange(programs)) * self._width + queries.partner[:, None]
        order = np.argsort(wanted, axis=None)
        wanted = wanted.ravel()[order]

        def count_batch(part: slice, most: float) -> Ints:
            search, tail = search_of.run(hiding_nothing(starts), part, most)
            found = (search * self._width + tail).sort()[0]
            low, high = np.searchsorted(wanted, [part.start * self._width, part.stop * self._width])
            own = edges.put(wanted[low:high])
            return (torch.searchsorted(found, own, right=True) - torch.searchsorted(found, own)).cpu().numpy()

        counts = np.empty_like(wanted)
        counts[order] = np.concatenate(edges.in_batches(count_batch, len(starts) * programs))
        return counts.reshape(-1, programs)
