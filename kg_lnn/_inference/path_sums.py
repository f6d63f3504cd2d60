"""The weighted sum of a PRED's paths, added up while they are walked so that no count is stored."""

from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import helper
from kg_lnn._base.threads import scratch
from kg_lnn._graph.adjacency import Adjacency
from kg_lnn._grounding.cpu.frontier import Frontiers, advance, next_entry
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import Trie

REACHED, SUPPORTED = 1, 2


class PathWeights(NamedTuple):
    """A path with n ≥ 1 walks adds `holds + Σ graded[g] · (n − 1) / (n + grades[g])`.

    On a damped trie it adds the same sum with `damped[g]`, for n = 1 + its damped count.
    """

    trie: Trie
    holds: Floats  # [path]
    graded: Floats  # [path, grade]
    damped: Floats
    grades: Floats
    mark: Ints  # [path]: REACHED, and SUPPORTED too if the path has a positive weight


class Sums(NamedTuple):
    score: Floats  # [node]
    mark: Ints  # [node]: the marks of the paths that reached it
    nodes: Ints  # the nodes reached
    size: Ints  # [0]: how many


def path_weights(trie: Trie, weights: Floats, damped: Floats, grades: Floats) -> PathWeights:
    """The weights are signed, [path, 1 + grade], with the weight for holding at all first."""
    mark = np.where((weights > 0).any(axis=1), REACHED | SUPPORTED, REACHED).astype(np.int8)
    return PathWeights(trie, weights[:, 0].copy(), weights[:, 1:].copy(), damped[:, 1:].copy(), grades, mark)


def sums_for(adjacency: Adjacency) -> Sums:
    """The calling thread's own, which each query clears."""
    return scratch(_new_sums, len(adjacency.degree) + 1)


def _new_sums(room: int) -> Sums:
    return Sums(np.zeros(room), np.zeros(room, np.int8), np.zeros(room, np.int32), np.zeros(1, np.int64))


@helper
def sum_paths(
    adjacency: Adjacency, paths: PathWeights, queries: Queries, query: int, frontiers: Frontiers, sums: Sums
) -> None:
    """Overwrites `sums` with the summed weights of the paths from one query's start to each node."""
    for i in range(sums.size[0]):
        sums.score[np.uint32(sums.nodes[i])] = 0.0
        sums.mark[np.uint32(sums.nodes[i])] = 0
    trie = paths.trie
    size = entry = 0
    while entry < len(trie.step):
        advance(adjacency, trie, entry, queries, query, frontiers)
        path, depth = trie.path[entry], trie.depth[entry]
        if path >= 0:
            holds, mark = paths.holds[path], paths.mark[path]
            nodes, counts = frontiers.nodes[depth], frontiers.walks[depth]
            for i in range(frontiers.size[depth]):
                node = np.uint32(nodes[i])
                walks, damped, value = counts[node].real, counts[node].imag, holds
                if walks > 1.0:
                    for g in range(len(paths.grades)):
                        value += paths.graded[path, g] * (walks - 1.0) / (walks + paths.grades[g])
                if trie.damped:
                    for g in range(len(paths.grades)):
                        value += paths.damped[path, g] * damped / (1.0 + damped + paths.grades[g])
                sums.nodes[np.uint32(size)] = node
                size += sums.mark[node] == 0
                sums.mark[node] |= mark
                sums.score[node] += value
        entry = next_entry(trie, entry, frontiers)
    sums.size[0] = size
