"""The CPU kernel that counts walks between given nodes."""

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import helper, kernel
from kg_lnn._base.threads import map_in_threads
from kg_lnn._graph.adjacency import Adjacency, edge_range
from kg_lnn._graph.steps import inverse
from kg_lnn._grounding.queries import Queries, hidden_target
from kg_lnn._grounding.trie import Trie
from .frontier import Frontiers, advance, new_frontiers, next_entry, share

_QUERIES_AT_ONCE = 512
# Finding a node's edges costs about as much as following this many of them.
_LOOKUP_COST = 4


def count_walks(
    adjacency: Adjacency, trie: Trie, queries: Queries, ends: Ints, threads: int = 1
) -> tuple[Ints, Ints, Floats]:
    """As `Grounder.count`, in numpy arrays."""

    def count_from(first: int) -> tuple[Ints, Ints, Floats]:
        part = slice(first, first + _QUERIES_AT_ONCE)
        return _count(adjacency, trie, queries.take(part), ends[part], new_frontiers(adjacency, trie), first)

    parts = map_in_threads(count_from, range(0, max(len(ends), 1), _QUERIES_AT_ONCE), threads)
    pairs, paths, walks = (np.concatenate(column) for column in zip(*parts, strict=True))
    return pairs, paths, walks


@kernel
def _count(
    adjacency: Adjacency, trie: Trie, queries: Queries, ends: Ints, frontiers: Frontiers, first_query: int
) -> tuple[Ints, Ints, Floats]:
    width, entries = ends.shape[1], len(trie.step)
    found_paths = np.empty((width, entries + 1), dtype=np.int32)
    found_walks = np.empty((width, entries + 1))
    found = np.zeros(width, dtype=np.int64)
    pull_costs = np.empty(len(adjacency.directory), dtype=np.int64)
    pairs, paths, walks = np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)
    size = 0
    for query in range(len(ends)):
        _count_one(
            adjacency,
            trie,
            queries,
            query,
            ends[query],
            frontiers,
            pull_costs,
            found_paths,
            found_walks,
            found,
        )
        needed = size + found.sum()
        if needed > len(pairs):
            room = needed + min(4 * needed, needed * (len(ends) - query) // (query + 1))
            pairs, paths, walks = (
                _grown(pairs, size, room),
                _grown(paths, size, room),
                _grown(walks, size, room),
            )
        for column in range(width):
            for i in range(found[column]):
                pairs[size] = (first_query + query) * width + column
                paths[size] = found_paths[column, i]
                walks[size] = found_walks[column, i]
                size += 1
    return pairs[:size], paths[:size], walks[:size]


@kernel
def _grown(values: np.ndarray, size: int, room: int) -> np.ndarray:
    larger = np.empty(room, dtype=values.dtype)
    for i in range(size):
        larger[i] = values[i]
    return larger


@helper
def _count_one(
    adjacency: Adjacency,
    trie: Trie,
    queries: Queries,
    query: int,
    ends: Ints,
    frontiers: Frontiers,
    pull_costs: Ints,
    found_paths: Ints,
    found_walks: Floats,
    found: Ints,
) -> None:
    """Fills `found_*` with one query's walk counts to each of `ends`.

    A path's last step is taken backwards from the ends (a *pull*) when that is cheaper, to skip a hub's fan-out.
    """
    for step in range(len(pull_costs)):
        pull_costs[step] = -1
    for column in range(len(ends)):
        found[column] = 0
    entry = 0
    while entry < len(trie.step):
        depth, step, path = trie.depth[entry], trie.step[entry], trie.path[entry]
        pull = depth > 0 and trie.after[entry] == entry + 1
        pull = pull and _pulling_is_cheaper(adjacency, step, ends, frontiers, depth - 1, pull_costs)
        if not pull:
            advance(adjacency, trie, entry, queries, query, frontiers)
        if path >= 0 and (pull or frontiers.size[depth]):
            for column in range(len(ends)):
                end = ends[column]
                if end < 0:
                    continue
                if pull:
                    walks = _pull(adjacency, trie, entry, queries, query, end, frontiers.walks[depth - 1])
                else:
                    walks = frontiers.walks[depth, end]
                found_paths[column, found[column]] = path
                found_walks[column, found[column]] = walks
                found[column] += walks > 0.0
        entry = entry + 1 if pull else next_entry(trie, entry, frontiers)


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
    adjacency: Adjacency, trie: Trie, entry: int, queries: Queries, query: int, end: int, walks: Floats
) -> float:
    """The walks that arrive at `end`: the sum of `walks` over its neighbours by the inverse of the entry's step."""
    step = trie.step[entry]
    low, high = edge_range(adjacency, end, inverse(step))
    skipped = hidden_target(queries, query, end, inverse(step))
    total = 0.0
    for edge in range(low, high):
        source = adjacency.targets[np.uint32(edge)]
        if source != skipped:
            message = walks[np.uint32(source)]
            if trie.damped and message:
                first, last = edge_range(adjacency, source, step)
                fan = last - first - (hidden_target(queries, query, source, step) >= 0)
                message *= share(adjacency, trie.depth[entry], source, fan)
            total += message
    return total
