"""One step of message passing on the CPU, which every walking kernel is built from.

A kernel visits a trie depth first for one query at a time, so it needs one frontier for each depth,
and all its work is proportional to the edges that it follows.
"""

from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import helper
from kg_lnn._graph.adjacency import Adjacency, edge_range
from kg_lnn._grounding.damping import first_share, later_share
from kg_lnn._grounding.queries import Queries, hidden_target
from kg_lnn._grounding.trie import Trie


class Frontiers(NamedTuple):
    walks: Floats  # [depth, node]: zero for nodes that were not reached
    nodes: Ints  # [depth, :size[depth]]: the nodes that were
    size: Ints


def new_frontiers(adjacency: Adjacency, trie: Trie) -> Frontiers:
    shape = (int(trie.depth.max()) + 1, len(adjacency.degree) + 1)
    return Frontiers(np.zeros(shape), np.zeros(shape, dtype=np.int32), np.zeros(shape[0], dtype=np.int64))


@helper
def advance(
    adjacency: Adjacency, trie: Trie, entry: int, queries: Queries, query: int, frontiers: Frontiers
) -> int:
    """Fills the frontier of a trie entry from its parent's. Returns the work: nodes and edges visited."""
    depth, step = trie.depth[entry], trie.step[entry]
    walks, nodes = frontiers.walks[depth], frontiers.nodes[depth]
    for i in range(frontiers.size[depth]):
        walks[np.uint32(nodes[i])] = 0.0
    if depth == 0:
        nodes[0] = queries.start[query]
        walks[nodes[0]] = 1.0
        frontiers.size[0] = 1
        return 1
    size = 0
    work = frontiers.size[depth - 1]
    for i in range(frontiers.size[depth - 1]):
        node = frontiers.nodes[depth - 1, i]
        low, high = edge_range(adjacency, node, step)
        if low == high:
            continue
        work += high - low
        message = frontiers.walks[depth - 1, node]
        skipped = hidden_target(queries, query, node, step)
        if trie.damped:
            message *= share(adjacency, depth, node, high - low - (skipped >= 0))
        # Unsigned indices spare numba its check for negative ones, and the append has no branch.
        for edge in range(low, high):
            target = adjacency.targets[np.uint32(edge)]
            if target != skipped:
                before = walks[np.uint32(target)]
                nodes[np.uint32(size)] = target
                size += before == 0.0
                walks[np.uint32(target)] = before + message
    frontiers.size[depth] = size
    return int(work)


@helper
def share(adjacency: Adjacency, depth: int, node: int, fan: int) -> float:
    """The factor by which damping scales a message that leaves `node` along one of its `fan` edges."""
    choices = max(1.0, fan)
    return float(first_share(choices) if depth == 1 else later_share(choices, adjacency.degree[node]))


@helper
def next_entry(trie: Trie, entry: int, frontiers: Frontiers) -> int:
    """The entry to visit after this one: nothing extends an empty frontier."""
    return entry + 1 if frontiers.size[trie.depth[entry]] else int(trie.after[entry])
