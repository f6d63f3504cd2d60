"""Finds each node's nearest others through an index of rare tokens, never by trying all pairs."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Floats, Ints, offsets, spans
from kg_lnn._base.threads import map_in_threads, scratch, thread_count
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.cpu.overlaps import Rows, shortlist
from .measures import likeness_of

# A node looks at this many holders of its rarest tokens, and compares itself in full with the best of them.
MOST_VISITED, _SHORTLIST = 3000, 64
# It keeps those down to the widest gap in likeness and a few rivals beyond, and any that come near its best.
_RIVALS, _NEAR_BEST, _LEAST_NEAR = 3, 0.6, 0.4
_STARTS_AT_ONCE = 4096


class Search(NamedTuple):
    properties: tuple[str, ...]  # as in `Likeness`
    apart: str | None = None  # a property of which a pair must not share the value
    is_identity: bool = False  # then one end's types must include the other's


class Nearest:
    """The pairs come by head and then by falling `likeness`, which is the cosine of trigrams.

    The pairs of a head that lie above its widest gap in likeness have that width in `gaps`, and the others 0.
    """

    def __init__(self, graph: IndexedGraph, search: Search) -> None:
        self._graph, self._search, self._likeness = graph, search, likeness_of(graph, search.properties)
        self._size, self.sides = len(graph.entities), sides_of(graph, search.apart)
        batches = map_in_threads(self._searcher(), range(0, self._size, _STARTS_AT_ONCE), thread_count(None))
        self.heads, self.tails, self.likeness, self.gaps = map(np.concatenate, zip(*batches, strict=True))
        self.start = offsets(self.heads, self._size)

    def pairs_from(self, starts: Ints) -> tuple[Ints, Ints]:
        _, entry = spans(self.start[starts], self.start[starts + 1])
        return self.heads[entry], self.tails[entry]

    def leads(self, heads: Ints, tails: Ints, likeness: Floats | None = None) -> Floats:
        """[end, pair]: ½ where the pair is level with that end's best rival, and 1 where it is ¼ ahead."""
        own = self._likeness.overlap("trigrams").of(heads, tails)[0] if likeness is None else likeness
        search = self._search
        other = nearest(self._graph, search._replace(properties=search.properties[::-1]))
        rivals = [self._best_rival(heads, tails), other._best_rival(tails, heads)]
        return np.asarray((0.5 + 2 * (own - np.array(rivals))).clip(0, 1))

    def _best_rival(self, nodes: Ints, partners: Ints) -> Floats:
        tails, likeness = self._padded
        place = self.start[nodes] + (tails[self.start[nodes]] == partners)
        return np.asarray(likeness[place] * (place < self.start[nodes + 1]))

    @cached_property
    def _padded(self) -> tuple[Ints, Floats]:
        return np.append(self.tails, -1), np.append(self.likeness, np.zeros(1, np.float32))

    def _searcher(self) -> Callable[[int], tuple[Ints, Ints, Floats, Floats]]:
        kinds = ("words", "trigrams", "links")[: 2 + (not self._search.properties)]
        overlaps, types = list(map(self._likeness.overlap, kinds)), np.zeros(self._size, np.int64)
        if self._search.is_identity:
            np.bitwise_or.at(
                types, self._graph.typed[:, 1], 1 << self._graph.typed[:, 0].astype(np.int64) % 63
            )
        counts, weights = (
            np.concatenate([getattr(one, part) for one in overlaps]) for part in ("counts", "weights")
        )
        rare = np.flatnonzero((counts > 1 - bool(self._search.properties)) & (counts <= MOST_VISITED))
        rare = rare[np.argsort(counts[rare], kind="stable")]
        sides = [
            sparse.hstack([one.sides[end] for one in overlaps], "csr")[:, rare]
            for end in range(1 + (overlaps[0].sides[0] is not overlaps[0].sides[1]))
        ]
        sides[0].sort_indices()
        index = Rows.of(sides[0]), Rows.of(sides[-1].T.tocsr()), weights[rare]
        scales = (1e-9 + sum(one.totals[-1] for one in overlaps)) ** -0.5

        def search(first: int) -> tuple[Ints, Ints, Floats, Floats]:
            starts = np.arange(first, min(self._size, first + _STARTS_AT_ONCE))
            tails, likeness = found = (
                np.zeros((len(starts), _SHORTLIST), np.int64),
                np.zeros((len(starts), _SHORTLIST)),
            )
            shortlist(
                *index, scales, (self.sides, types), starts, MOST_VISITED, scratch(_sums, self._size), found
            )
            row, place = np.nonzero(likeness)
            likeness[row, place] = overlaps[1].of(starts[row], tails[row, place])[0]
            order = np.argsort(-likeness, axis=1, kind="stable")
            tails, likeness = np.take_along_axis(tails, order, 1), np.take_along_axis(likeness, order, 1)
            drops = -np.diff(likeness, axis=1)
            beyond = np.arange(_SHORTLIST) - drops.argmax(axis=1)[:, None]
            is_near = likeness > np.maximum(_NEAR_BEST * likeness[:, :1], _LEAST_NEAR)
            row, _ = kept = np.nonzero((likeness > 0) & ((beyond <= _RIVALS) | is_near))
            gaps = drops.max(axis=1)[row] * (beyond[kept] <= 0)
            return (
                starts[row].astype(np.int32),
                tails[kept].astype(np.int32),
                likeness[kept].astype(np.float32),
                gaps.astype(np.float32),
            )

        return search


def nearest(graph: IndexedGraph, search: Search) -> Nearest:
    """The graph keeps it."""
    return graph.derived(Nearest, search)


def sides_of(graph: IndexedGraph, apart: str | None) -> Ints:
    """[node]: a number for its value of the property, or 0 if it has none."""
    sides = np.zeros(len(graph.entities), np.int64)
    if apart is not None:
        nodes, values = graph.values.of(apart).T
        sides[nodes] = 1 + values
    return sides


def _sums(size: int) -> tuple[Floats, Ints]:
    return np.zeros(size), np.zeros(size + 1, np.int64)
