"""Finds the absent pairs that a positively weighted path joins and whose score passes a cut-off."""

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import kernel
from kg_lnn._graph.adjacency import Adjacency, edge_range, step_sources
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.cpu.frontier import Frontiers
from kg_lnn._grounding.queries import Queries, hiding_nothing
from .path_sums import SUPPORTED, PathWeights, Sums, sum_paths
from .scorer import Scorer
from .terms import Scored


def find_candidates(
    scorer: Scorer, relation: int, starts: Ints, cutoff: float, *, self_loops: bool
) -> Scored:
    adjacency, queries, step = scorer.graph.adjacency, hiding_nothing(starts), step_of(relation)
    ends, room, parts, done = (scorer.start_scores, scorer.end_scores), 2 * len(adjacency.degree), [], 0
    if scorer.graph.device != "cpu":
        from .tensor_sums import passing_pairs

        parts, done = (
            passing_pairs(scorer.graph, scorer.paths, ends, queries, step, self_loops, cutoff),
            len(starts),
        )
    while done < len(starts):
        found = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
        done, size = _search(
            adjacency, scorer.paths, ends, queries, done, step, self_loops, cutoff, scorer.scratch(), found
        )
        parts.append([column[:size] for column in found])
    heads, tails, scores = map(np.concatenate, zip(*parts, strict=True))
    return heads, tails, scores


def possible_starts(scorer: Scorer, cutoff: float) -> Ints:
    """The nodes whose score could reach the cut-off, by an upper bound over the paths that can leave them."""
    paths, adjacency = scorer.paths, scorer.graph.adjacency
    trie = paths.trie
    most = np.maximum(paths.holds, 0) + np.maximum(paths.graded, 0).sum(axis=1)
    bound = np.full(len(adjacency.degree), most[trie.path[0]] if trie.path[0] >= 0 else 0.0)
    for entry in np.flatnonzero(trie.depth == 1):
        below = trie.path[entry : trie.after[entry]]
        bound[step_sources(adjacency, trie.step[entry])] += most[below[below >= 0]].sum()
    best = bound + scorer.start_scores + scorer.end_scores.max()
    return np.flatnonzero((bound > 0) & (best >= cutoff - 1e-9))


@kernel
def _search(
    adjacency: Adjacency,
    paths: PathWeights,
    ends: tuple[Floats, Floats],
    queries: Queries,
    first: int,
    step: int,
    self_loops: bool,
    cutoff: float,
    scratch: tuple[Frontiers, Sums],
    found: tuple[Ints, Ints, Floats],
) -> tuple[int, int]:
    """Stops when `found` might not hold another query's pairs. Returns the next query and the pairs found."""
    (start_scores, end_scores), (frontiers, sums), (heads, tails, scores) = ends, scratch, found
    size = 0
    for query in range(first, len(queries.start)):
        if size + len(end_scores) > len(heads):
            return query, size
        sum_paths(adjacency, paths, queries, query, frontiers, sums)
        start = queries.start[query]
        low, high = edge_range(adjacency, start, step)
        for edge in range(low, high):
            sums.mark[adjacency.targets[edge]] = 0
        for node in sums.nodes[: sums.size[0]]:
            score = start_scores[start] + end_scores[node] + sums.score[node]
            if score >= cutoff and sums.mark[node] & SUPPORTED and (self_loops or node != start):
                heads[size], tails[size], scores[size] = start, node, score
                size += 1
    return len(queries.start), size
