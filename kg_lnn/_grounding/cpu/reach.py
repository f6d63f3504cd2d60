"""How far paths reach from given nodes, and what following them costs."""

from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import kernel
from kg_lnn._graph.adjacency import Adjacency, edge_range
from kg_lnn._grounding.queries import Queries, hiding_nothing
from kg_lnn._grounding.trie import Trie
from .frontier import Frontiers, advance, frontiers_for, next_entry


class Reach(NamedTuple):
    """Sums over the start nodes, for each trie entry."""

    work: Floats  # infinite where an entry was given up, and below it
    near: Floats  # nodes reached, counting at most `enough` from one start
    absent: Floats  # weighted pairs that the target step does not join
    absent_pca: Floats  # those of them whose start has an edge of the target step


def measure_reach(
    adjacency: Adjacency,
    trie: Trie,
    starts: Ints,
    weights: Floats,
    *,
    target: int,
    self_loops: bool,
    most_work: float = np.inf,
    enough: int = 0,
) -> Reach:
    """Walks the trie from each start, and sums for each entry its work and the pairs that it joins.

    Start i stands for `weights[i]` nodes. An entry is abandoned once its total work passes `most_work`.
    """
    reach = Reach(*np.zeros((4, len(trie.step))))
    frontiers = frontiers_for(adjacency, trie)
    _measure(
        adjacency,
        trie,
        hiding_nothing(starts),
        weights,
        target,
        self_loops,
        most_work,
        enough,
        frontiers,
        reach,
    )
    return reach


@kernel
def _measure(
    adjacency: Adjacency,
    trie: Trie,
    queries: Queries,
    weights: Floats,
    target: int,
    self_loops: bool,
    most_work: float,
    enough: int,
    frontiers: Frontiers,
    reach: Reach,
) -> None:
    for query in range(len(weights)):
        start = queries.start[query]
        low, high = edge_range(adjacency, start, target)
        entry = 0
        while entry < len(trie.step):
            if reach.work[entry] > most_work:
                for below in range(entry, trie.after[entry]):
                    reach.work[below] = np.inf
                entry = trie.after[entry]
                continue
            reach.work[entry] += advance(adjacency, trie, entry, queries, query, frontiers)
            walks, size = frontiers.walks[trie.depth[entry]], frontiers.size[trie.depth[entry]]
            if trie.path[entry] >= 0 and size:
                absent = size - (not self_loops and walks[start].real > 0.0)
                for edge in range(low, high):
                    absent -= walks[adjacency.targets[edge]].real > 0.0
                reach.near[entry] += min(size, enough)
                reach.absent[entry] += weights[query] * absent
                if high > low:
                    reach.absent_pca[entry] += weights[query] * absent
            entry = next_entry(trie, entry, frontiers)
