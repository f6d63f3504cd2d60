"""Finds actual walks along a path, to show to a person."""

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._base.jit import kernel
from kg_lnn._graph.adjacency import Adjacency, edge_range
from kg_lnn._graph.steps import inverse
from kg_lnn._grounding.queries import Queries, hidden_target
from kg_lnn._grounding.trie import Path, Trie, build_trie
from .frontier import Frontiers, advance, frontiers_for

_MOST_REPEATS = 1000


def find_walks(adjacency: Adjacency, path: Path, queries: Queries, most: int, *, simple: bool) -> Ints:
    """[query, walk, position]: the nodes of some walks from each start to its partner, padded with -1.

    The path must have a step. A `simple` walk visits no node twice, and the search for one may give up.
    """
    trie, found = build_trie([path]), np.full((len(queries.start), most, len(path) + 1), -1, dtype=np.int32)
    _trace(
        adjacency,
        trie,
        queries,
        frontiers_for(adjacency, trie),
        np.zeros((3, len(path) + 1), np.int64),
        simple,
        found,
    )
    return found


@kernel
def _trace(
    adjacency: Adjacency,
    trie: Trie,
    queries: Queries,
    frontiers: Frontiers,
    stack: Ints,
    simple: bool,
    found: Ints,
) -> None:
    """Searches backwards from the partner, only through nodes that the start reaches."""
    length = len(trie.step) - 1
    node, edge, last_edge = stack[0], stack[1], stack[2]
    for query in range(len(found)):
        for entry in range(length):
            advance(adjacency, trie, entry, queries, query, frontiers)
        depth, walks, repeats = length, 0, 0
        node[depth] = queries.partner[query]
        edge[depth], last_edge[depth] = edge_range(adjacency, node[depth], inverse(trie.step[depth]))
        while depth <= length and walks < found.shape[1] and repeats < _MOST_REPEATS:
            if edge[depth] == last_edge[depth]:
                depth += 1
                continue
            before = adjacency.targets[edge[depth]]
            edge[depth] += 1
            hidden = before == hidden_target(queries, query, node[depth], inverse(trie.step[depth]))
            if hidden or not frontiers.walks[depth - 1, before].real:
                continue
            if simple and depth > 1:
                is_repeat = before == queries.start[query]
                for position in range(depth, length + 1):
                    is_repeat |= node[position] == before
                if is_repeat:
                    repeats += 1
                    continue
            node[depth - 1] = before
            if depth == 1:
                for position in range(length + 1):
                    found[query, walks, position] = node[position]
                walks += 1
            else:
                depth -= 1
                edge[depth], last_edge[depth] = edge_range(adjacency, before, inverse(trie.step[depth]))
