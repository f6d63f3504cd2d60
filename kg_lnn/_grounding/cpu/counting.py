"""The CPU kernel that counts walks between given nodes."""

from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Complexes, Floats, Ints
from kg_lnn._base.jit import helper, kernel
from kg_lnn._base.threads import map_in_threads
from kg_lnn._graph.adjacency import Adjacency, edge_range
from kg_lnn._graph.steps import inverse
from kg_lnn._grounding.queries import Queries, hidden_target
from kg_lnn._grounding.trie import Trie
from .frontier import Frontiers, advance, damp, frontiers_for, next_entry

_QUERIES_AT_ONCE = 512
_ENTRIES_AT_ONCE = 200_000
# Finding a node's edges costs about as much as following this many of them.
_LOOKUP_COST = 4


class WalkCounts(NamedTuple):
    """One entry for each pair and path with a walk, in no particular order."""

    pair: Ints  # query * width + column of `ends`
    path: Ints
    walks: Floats
    damped: Floats  # zero unless the trie is damped

    def take(self, chosen: Bools | slice) -> "WalkCounts":
        return WalkCounts._make(column[chosen] for column in self)


def count_walks(
    adjacency: Adjacency, trie: Trie, queries: Queries, ends: Ints, threads: int = 1
) -> WalkCounts:
    room = _ENTRIES_AT_ONCE + ends.shape[1] * len(trie.step)

    def count_from(first: int) -> list[WalkCounts]:
        parts, last = list[WalkCounts](), min(len(ends), first + _QUERIES_AT_ONCE)
        scratch = frontiers_for(adjacency, trie), np.empty(len(adjacency.directory), np.int64)
        while first < last or not parts:
            found = WalkCounts(*np.empty((2, room), np.int32), *np.empty((2, room)))
            first, size = _count(adjacency, trie, queries, ends, first, last, *scratch, found)
            parts.append(found.take(slice(size)))
        return parts

    listed = map_in_threads(count_from, range(0, max(len(ends), 1), _QUERIES_AT_ONCE), threads)
    parts = [part for own in listed for part in own]
    return parts[0] if len(parts) == 1 else WalkCounts(*map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _count(
    adjacency: Adjacency,
    trie: Trie,
    queries: Queries,
    ends: Ints,
    first: int,
    last: int,
    frontiers: Frontiers,
    pull_costs: Ints,
    found: WalkCounts,
) -> tuple[int, int]:
    """Stops when `found` might not hold another query's entries. Returns the next query and the entries found.

    A path's last step is taken backwards from the ends (a *pull*) when that is cheaper, to skip a hub's fan-out.
    """
    size, width = 0, ends.shape[1]
    for query in range(first, last):
        if size + width * len(trie.step) > len(found.pair):
            return query, size
        for step in range(len(pull_costs)):
            pull_costs[step] = -1
        entry = 0
        while entry < len(trie.step):
            depth, step, path = trie.depth[entry], trie.step[entry], trie.path[entry]
            pull = depth > 0 and trie.after[entry] == entry + 1
            pull = pull and _pulling_is_cheaper(
                adjacency, step, ends[query], frontiers, depth - 1, pull_costs
            )
            if not pull:
                advance(adjacency, trie, entry, queries, query, frontiers)
            for column in range(width if path >= 0 and (pull or frontiers.size[depth]) else 0):
                end = ends[query, column]
                if end < 0:
                    continue
                if pull:
                    walks = _pull(adjacency, trie, entry, queries, query, end, frontiers.walks[depth - 1])
                else:
                    walks = frontiers.walks[depth, end]
                found.pair[size], found.path[size] = query * width + column, path
                found.walks[size], found.damped[size] = walks.real, walks.imag
                size += walks.real > 0.0
            entry = entry + 1 if pull else next_entry(trie, entry, frontiers)
    return last, size


@helper
def _pulling_is_cheaper(
    adjacency: Adjacency, step: int, ends: Ints, frontiers: Frontiers, depth: int, pull_costs: Ints
) -> bool:
    if pull_costs[step] < 0:
        pull_costs[step] = 0
        for end in ends:
            if end >= 0:
                low, high = edge_range(adjacency, end, inverse(step))
                pull_costs[step] += _LOOKUP_COST + high - low
    push_cost = _LOOKUP_COST * frontiers.size[depth]
    for i in range(frontiers.size[depth]):
        if push_cost > pull_costs[step]:
            break
        low, high = edge_range(adjacency, frontiers.nodes[depth, i], step)
        push_cost += 2 * (high - low)
    return bool(push_cost > pull_costs[step])


@helper
def _pull(
    adjacency: Adjacency, trie: Trie, entry: int, queries: Queries, query: int, end: int, walks: Complexes
) -> complex:
    """The walks that arrive at `end`: the sum of `walks` over its neighbours by the inverse of the entry's step."""
    step = trie.step[entry]
    low, high = edge_range(adjacency, end, inverse(step))
    skipped = hidden_target(queries, query, end, inverse(step))
    total = 0j
    for edge in range(low, high):
        source = adjacency.targets[np.uint32(edge)]
        if source != skipped:
            message = walks[np.uint32(source)]
            if trie.damped and message.real:
                first, last = edge_range(adjacency, source, step)
                fan = last - first - (hidden_target(queries, query, source, step) >= 0)
                message = damp(message, adjacency, trie.depth[entry], source, fan)
            total += message
    return total
