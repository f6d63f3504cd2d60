"""The weighted sum of a PRED's paths on a torch device, as path_sums.py has it for the CPU."""

import numpy as np
import torch
from torch import Tensor

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.devices import sums_in_order, to_device
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.tensor.edges import Edges, edges_of, where_true
from kg_lnn._grounding.tensor.walks import Frontier, Walker
from .path_sums import SUPPORTED, PathWeights


def add_paths(graph: IndexedGraph, paths: PathWeights, queries: Queries, scores: Floats) -> None:
    """Adds the paths' sums to `scores`, which is [query, node], or [query] for each one's partner alone."""
    edges, to_partner = edges_of(graph), scores.ndim == 1

    def add_batch(part: slice, most: float) -> None:
        walker = Walker(edges, paths.trie, queries.take(part), most)
        query, node, sums, _ = sum_paths(edges, walker, paths, to_partner=to_partner)
        places = torch.stack([query, node][: scores.ndim]).cpu().numpy()
        scores[part][tuple(places)] += sums.cpu().numpy()

    if len(paths.holds):
        edges.in_batches(add_batch, len(scores))


def passing_pairs(
    graph: IndexedGraph,
    paths: PathWeights,
    ends: tuple[Floats, Floats],
    queries: Queries,
    step: int,
    self_loops: bool,
    cutoff: float,
) -> list[list[Ints | Floats]]:
    """Batches of the heads, tails and scores that reach the cut-off, that a positive path joins and `step` does not.

    `ends` has what each node adds as a head, and as a tail.
    """
    edges = edges_of(graph)

    def search(part: slice, most: float) -> list[Ints | Floats]:
        walker = Walker(edges, paths.trie, queries.take(part), most)
        query, tail, sums, supported = sum_paths(edges, walker, paths, to_partner=False)
        head, as_head = walker.start[query], to_device(ends[0][queries.start[part]], edges.device)
        scores = as_head[query] + to_device(ends[1], edges.device)[tail] + sums
        is_new = ~edges.between(head, torch.full_like(head, step), tail)[1] & ((head != tail) | self_loops)
        kept = where_true((scores >= cutoff) & supported & is_new)
        return [*torch.stack([head[kept], tail[kept]]).int().cpu().numpy(), scores[kept].cpu().numpy()]

    return edges.in_batches(search, len(queries.start))


def sum_paths(
    edges: Edges, walker: Walker, paths: PathWeights, *, to_partner: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each query and node that a path joins, the sum of their paths, and whether one of those has a positive weight."""
    found = []
    for frontier in walker.frontiers():
        is_wanted = walker.path[frontier.entry] >= 0
        if to_partner:
            is_wanted &= frontier.node == walker.partner[frontier.query]
        found.append(frontier.take(where_true(is_wanted)))
    query, entry, node, walks = Frontier(*map(torch.cat, zip(*found, strict=True)))
    # A pair's paths are added in the trie's order, as on the CPU, so that equal evidence gives equal scores.
    keys, order = ((query * edges.nodes + node) * len(paths.trie.step) + entry).sort()
    pairs, lengths = (keys // len(paths.trie.step)).unique_consecutive(return_counts=True)
    path, walks, grades = walker.path[entry[order]], walks[order], paths.grades.tolist()
    holds, supports, *graded = to_device(
        np.vstack([paths.holds, paths.mark & SUPPORTED, paths.graded.T, paths.damped.T]), edges.device
    )
    values, beyond_one = holds[path], walks[:, 0] - 1.0
    for weights, offset in zip(graded, grades, strict=False):
        values += weights[path] * beyond_one / (walks[:, 0] + offset)
    if paths.trie.damped:
        for weights, offset in zip(graded[len(grades) :], grades, strict=True):
            values += weights[path] * walks[:, 1] / (1.0 + walks[:, 1] + offset)
    supported = sums_in_order(supports[path], lengths) > 0
    return pairs // edges.nodes, pairs % edges.nodes, sums_in_order(values, lengths), supported
