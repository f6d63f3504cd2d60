"""Counts and lists the groundings of matches on a torch device, as the kernels of cpu/matching.py do."""

from functools import cached_property

import numpy as np
import torch

from kg_lnn._base.arrays import Floats, Ints, first_of_runs, spans
from kg_lnn._base.devices import to_device
from kg_lnn._grounding.cpu.matching import lottery
from kg_lnn._grounding.programs import JOIN_APART, Programs
from kg_lnn._grounding.queries import Queries, hiding_nothing
from .edges import Edges, check_size, where_true
from .search import Search, Searches

# From this many queries on, one search from their start is taken to be cheaper than one for each.
_QUERIES_THAT_SHARE = 3


class TensorMatcher:
    """Groundings are counted up to `limits`, [program]. `width` is how many ids Y can have."""

    def __init__(
        self, edges: Edges, to_pair: Programs, from_head: Programs, width: int, limits: Ints
    ) -> None:
        self._edges, self._width, self._limits = edges, width, limits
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
        """Fills `counts`, [program, query]."""
        found = self.count_searches(self._with_every_program(queries))
        counts[:] = np.minimum(found.reshape(-1, len(self._limits)), self._limits).T

    def pairs(self, starts: Ints, shares: Floats) -> Ints:
        """Each program's pairs that reach its limit, as head × width + tail, if their `lottery` is below its share."""
        return self.list_searches(self._with_every_program(hiding_nothing(starts)), shares)[1]

    def count_searches(self, searches: Searches) -> Ints:
        """[search]: its groundings, which may pass its limit. Queries that hide nothing share their start's search."""
        queries, counts = searches.queries, np.empty(searches.start[-1], np.int64)
        may_share = self._can_share & (queries.hidden < 0).all(axis=1)
        keys = np.where(may_share, searches.program * self._width + queries.start, -1)
        _, place, repeats = np.unique(keys, return_inverse=True, return_counts=True)
        shares, order = may_share & (repeats[place] >= _QUERIES_THAT_SHARE), np.argsort(keys, kind="stable")
        for kind, count in ((shares, self._count_by_start), (~shares, self._count_each)):
            if len(chosen := order[kind[order]]):
                own = spans(searches.start[chosen], searches.start[chosen + 1])[1]
                counts[own] = count(searches.take(chosen))
        return counts

    def list_searches(self, searches: Searches, shares: Floats) -> tuple[Ints, Ints]:
        """As `pairs`, with the program of each pair first. They are sorted by it."""
        edges, width, search_of = self._edges, self._width, self._from_head

        def list_batch(part: slice, most: float) -> Ints:
            search, tail = search_of.run(searches, part, most)
            keys, place, counts = (search * width + tail).unique(return_inverse=True, return_counts=True)
            own, query, program = searches.locate(edges, part, keys // width)
            pair = edges.put(own.start)[query] * width + keys % width
            is_drawn = lottery(pair) < to_device(shares, edges.device)[program]
            kept = where_true(is_drawn & (counts >= edges.put(self._limits)[program]))
            # Learning samples from this list, so it has the order in which backtracking finds the pairs.
            first = torch.full_like(keys, len(place))
            first.scatter_reduce_(0, place, torch.arange(len(place), device=edges.device), "amin")
            return torch.stack([program, pair])[:, kept[first[kept].argsort()]].cpu().numpy()

        program, pair = np.hstack(edges.in_batches(list_batch, int(searches.start[-1])))
        order = np.argsort(program, kind="stable")
        return program[order], pair[order]

    def _with_every_program(self, queries: Queries) -> Searches:
        count = len(queries.start)
        return Searches(queries, np.zeros(count, np.int64), len(self._limits) * np.arange(count + 1))

    def _count_each(self, searches: Searches) -> Ints:
        search_of = self._to_pair

        def count_batch(part: slice, most: float) -> Ints:
            search, _ = search_of.run(searches, part, most)
            counts = search.new_zeros(part.stop - part.start)
            return counts.index_add_(0, search - part.start, torch.ones_like(search)).cpu().numpy()

        return np.concatenate(self._edges.in_batches(count_batch, int(searches.start[-1])))

    def _count_by_start(self, searches: Searches) -> Ints:
        """The queries with the same start and programs must lie together."""
        edges, search_of, counts = self._edges, self._from_head, np.zeros(searches.start[-1], np.int64)
        is_first = first_of_runs(searches.program, searches.queries.start)
        shared, run = searches.take(np.flatnonzero(is_first)), np.cumsum(is_first) - 1
        # Each query's programs are renumbered, so that `locate` gives the shared search that answers for each.
        asking = searches._replace(program=shared.start[run])

        def count_batch(part: slice, most: float) -> None:
            runs = shared.queries_of(part)
            asked = slice(*searches.start[np.searchsorted(run, [runs.start, runs.stop])].tolist())
            check_size(asked.stop - asked.start, most)
            search, tail = search_of.run(shared, part, most)
            found = (search * self._width + tail).sort()[0]
            own, query, search = asking.locate(edges, asked)
            wanted = search * self._width + edges.put(own.partner)[query]
            ends = torch.searchsorted(found, wanted, right=True)
            counts[asked] += (ends - torch.searchsorted(found, wanted)).cpu().numpy()

        edges.in_batches(count_batch, int(shared.start[-1]))
        return counts
