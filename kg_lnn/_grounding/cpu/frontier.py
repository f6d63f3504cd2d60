"""One step of message passing on the CPU, which every walking kernel is built from.

A kernel visits a trie depth first for one query at a time, so it needs one frontier for each depth,
and all its work is proportional to the edges that it follows.
"""

from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Complexes, Ints
from kg_lnn._base.jit import helper
from kg_lnn._base.threads import scratch
from kg_lnn._graph.adjacency import Adjacency, edge_range
from kg_lnn._grounding.damping import first_share, later_share
from kg_lnn._grounding.queries import Queries, hidden_target
from kg_lnn._grounding.trie import Trie

_LEAST_DEPTH = 6


class Frontiers(NamedTuple):
    # [depth, node]: zero for nodes that were not reached. One addition then serves both counts.
    walks: Complexes  # the number of walks, and as the imaginary part their damped count, if the trie asks for it
    nodes: Ints  # [depth, :size[depth]]: the nodes that were reached
    size: Ints


def frontiers_for(adjacency: Adjacency, trie: Trie) -> Frontiers:
    """The calling thread's own. Each step clears what the last one left, so they serve one kernel after another."""
    return scratch(_new_frontiers, max(_LEAST_DEPTH, int(trie.depth.max())) + 1, len(adjacency.degree) + 1)


def _new_frontiers(*shape: int) -> Frontiers:
    return Frontiers(np.zeros(shape, np.complex128), np.zeros(shape, np.int32), np.zeros(shape[0], np.int64))


@helper
def advance(
    adjacency: Adjacency, trie: Trie, entry: int, queries: Queries, query: int, frontiers: Frontiers
) -> int:
    """Fills the frontier of a trie entry from its parent's. Returns the work: nodes and edges visited."""
    depth, step = trie.depth[entry], trie.step[entry]
    walks, nodes = frontiers.walks[depth], frontiers.nodes[depth]
    for i in range(frontiers.size[depth]):
        walks[np.uint32(nodes[i])] = 0
    if depth == 0:
        nodes[0] = queries.start[query]
        walks[nodes[0]] = 1 + 1j if trie.damped else 1 + 0j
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
            message = damp(message, adjacency, depth, node, high - low - (skipped >= 0))
        # Unsigned indices spare numba its check for negative ones, and the append has no branch.
        for edge in range(low, high):
            target = adjacency.targets[np.uint32(edge)]
            if target != skipped:
                before = walks[np.uint32(target)]
                nodes[np.uint32(size)] = target
                size += before.real == 0.0
                walks[np.uint32(target)] = before + message
    frontiers.size[depth] = size
    return int(work)


@helper
def damp(message: complex, adjacency: Adjacency, depth: int, node: int, fan: int) -> complex:
    """The message as it leaves `node` along one of its `fan` edges."""
    choices = max(1.0, fan)
    share = first_share(choices) if depth == 1 else later_share(choices, adjacency.degree[node])
    return complex(message.real, message.imag * share)


@helper
def next_entry(trie: Trie, entry: int, frontiers: Frontiers) -> int:
    """The entry to visit after this one: nothing extends an empty frontier."""
    return entry + 1 if frontiers.size[trie.depth[entry]] else int(trie.after[entry])
