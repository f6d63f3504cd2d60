"""Finds actual walks along a path, to show to a person."""

import numpy as np

from .._arrays import Ints
from .adjacency import Adjacency, edge_range
from .frontier import Frontiers, advance, new_frontiers
from .jit import inner
from .queries import Queries, hidden_target
from .trie import Path, Trie, build_trie


def find_walks(adjacency: Adjacency, path: Path, queries: Queries, most: int) -> Ints:
    """[query, walk, position]: the nodes of some walks from each start to its partner, padded with -1.

    The path must have a step.
    """
    trie, found = build_trie([path]), np.full((len(queries.start), most, len(path) + 1), -1, dtype=np.int32)
    _trace(
        adjacency,
        trie,
        queries,
        new_frontiers(adjacency, trie),
        np.zeros((3, len(path) + 1), np.int64),
        found,
    )
    return found


@inner
def _trace(
    adjacency: Adjacency, trie: Trie, queries: Queries, frontiers: Frontiers, stack: Ints, found: Ints
) -> None:
    """Goes back from the partner through nodes that the start reaches, so no branch is a dead end."""
    length = len(trie.step) - 1
    node, edge, last_edge = stack[0], stack[1], stack[2]
    for query in range(len(found)):
        for entry in range(length):
            advance(adjacency, trie, entry, queries, query, frontiers)
        depth, walks = length, 0
        node[depth] = queries.partner[query]
        edge[depth], last_edge[depth] = edge_range(adjacency, node[depth], trie.step[depth] ^ 1)
        while depth <= length and walks < found.shape[1]:
            if edge[depth] == last_edge[depth]:
                depth += 1
                continue
            before = adjacency.targets[edge[depth]]
            edge[depth] += 1
            hidden = before == hidden_target(queries, query, node[depth], trie.step[depth] ^ 1)
            if hidden or not frontiers.walks[depth - 1, before]:
                continue
            node[depth - 1] = before
            if depth == 1:
                for position in range(length + 1):
                    found[query, walks, position] = node[position]
                walks += 1
            else:
                depth -= 1
                edge[depth], last_edge[depth] = edge_range(adjacency, before, trie.step[depth] ^ 1)
