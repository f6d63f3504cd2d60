"""The CPU's sampler."""

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import helper, kernel
from kg_lnn._graph.adjacency import Adjacency, edge_range
from kg_lnn._grounding.cpu.frontier import Frontiers, frontiers_for
from kg_lnn._inference.path_sums import Sums, sum_paths, sums_for
from .request import SCALING_ROUNDS, SHARPNESS, Request, mixed_chance


def draw(request: Request, adjacency: Adjacency) -> tuple[Ints, Floats]:
    shape, nodes = (len(request.phases), request.most), len(request.prior)
    negatives, weights = np.full(shape, -1, np.int32), np.zeros(shape, np.float32)
    walking = frontiers_for(adjacency, request.paths.trie), sums_for(adjacency)
    _sample(adjacency, request, (*walking, np.empty(nodes), np.empty(nodes, np.int32)), negatives, weights)
    return negatives, weights


@kernel
def to_chances(priority: Floats, size: int) -> None:
    """Scales positive priorities, in place, to chances of at most 1 that add up to at most `size`."""
    scale = np.inf if len(priority) <= size else 0.0
    for _ in range(SCALING_ROUNDS * (len(priority) > size)):
        certain, rest = 0, 0.0
        for value in priority:
            certain += value * scale >= 1.0
            rest += value * (value * scale < 1.0)
        scale = (size - certain) / rest
    for i in range(len(priority)):
        priority[i] = min(1.0, priority[i] * scale)


@kernel
def _sample(
    adjacency: Adjacency,
    request: Request,
    scratch: tuple[Frontiers, Sums, Floats, Ints],
    negatives: Ints,
    weights: Floats,
) -> None:
    queries, step, self_loops, _, proposal, blind, blind_chance, prior, end_odds, phases = request
    frontiers, sums, chance, reached = scratch
    for query in range(len(negatives)):
        sum_paths(adjacency, proposal, queries, query, frontiers, sums)
        start = queries.start[query]
        low, high = edge_range(adjacency, start, step)
        for edge in range(low, high + (not self_loops)):
            _bar(sums, adjacency.targets[edge] if edge < high else start)
        drawn = 0
        for i in range(blind.shape[1]):
            node = blind[query, i]
            if node >= 0 and not sums.mark[node]:
                negatives[query, drawn], weights[query, drawn] = node, 1 / blind_chance[node]
                drawn += 1
        size, guided, popular = 0, 0.0, 0.0
        for i in range(sums.size[0]):
            node = sums.nodes[i]
            if sums.mark[node] > 0:
                reached[size], chance[size] = (
                    node,
                    np.exp(SHARPNESS * min(sums.score[node], 200.0)) * end_odds[node] + 1e-200,
                )
                guided += chance[size]
                popular += prior[node]
                size += 1
        for i in range(size):
            chance[i] = mixed_chance(chance[i] / guided, prior[reached[i]] / popular, size)
        to_chances(chance[:size], negatives.shape[1] - drawn)
        position = phases[query]
        for i in range(size):
            position += chance[i]
            if position >= 1.0 and drawn < negatives.shape[1]:
                position -= 1.0
                negatives[query, drawn], weights[query, drawn] = reached[i], 1 / chance[i]
                drawn += 1


@helper
def _bar(sums: Sums, node: int) -> None:
    """Excludes a node from the negatives. It is listed as reached, so that the next query clears its mark."""
    if not sums.mark[node]:
        sums.nodes[sums.size[0]] = node
        sums.size[0] += 1
    sums.mark[node] = -1
