"""Samples the absent pairs that known facts are fitted against.

A pair's weight is one over its chance of being drawn, so weighted sums over the sample are unbiased
whatever guides it. A good guide only makes them less noisy.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .._arrays import Floats, Ints
from .._grounding.adjacency import Adjacency, edge_range, step_fans, step_sources
from .._grounding.frontier import Frontiers
from .._grounding.jit import inner
from .._grounding.queries import Queries
from .._grounding.trie import Path
from .._indexed import IndexedGraph
from .._inference.scorer import Scorer
from .._scoring import PathWeights, Sums, sum_paths
from .._weights import Weights

_GUIDE_WORK = 5000.0
_GRADE_SHARES = np.array([1, 0.5, 0.2, 0.05])
# Below 1, so that a rival which the guide underrates is still drawn now and then.
_SHARPNESS = 0.8


def sample_nodes(appeal: Floats, size: int, random: np.random.Generator) -> tuple[Ints, Floats]:
    """About `size` distinct nodes, drawn in proportion to their appeal, and their weights."""
    chance = appeal.astype(np.float64)
    _to_chances(chance, size)
    nodes = _systematic(chance, random.random(1))[0]
    nodes = nodes[nodes >= 0]
    return nodes, 1 / chance[nodes]


def make_guide(
    graph: IndexedGraph, weights: Weights, work: Mapping[Path, float], *, from_tail: bool
) -> Scorer:
    """A cheap stand-in for a model: its conditions, and those of its paths that give most for their work."""
    worth = {
        path: np.abs(row) @ _GRADE_SHARES / np.sqrt(work[path] + 50)
        for path, row in weights.paths.items()
        if path in work
    }
    paths, left = {}, _GUIDE_WORK
    for path in sorted(worth, key=lambda path: -worth[path]):
        if work[path] <= left:
            paths[path], left = weights.paths[path], left - work[path]
    return Scorer(graph, replace(weights, paths=paths), from_tail=from_tail)


def sample_rivals(
    guide: Scorer, queries: Queries, step: int, self_loops: bool, most: int, random: np.random.Generator
) -> tuple[Ints, Floats]:
    """[query, most]: nodes that `step` does not reach from each start, padded with -1, and their weights.

    Nodes that the guide's paths reach are drawn by its scores, and the rest by one prior for all queries.
    """
    adjacency = guide.graph.adjacency
    popularity = np.zeros(len(adjacency.degree))
    popularity[step_sources(adjacency, step ^ 1)] = step_fans(adjacency, step ^ 1)
    liking = np.exp(_SHARPNESS * np.maximum(guide.end_scores - guide.end_scores.max(), -50))
    prior = mixed((0.6, liking), (0.3, popularity), (0.1, np.sqrt(adjacency.degree + 1.0)))
    blind_chance = prior.copy()
    _to_chances(blind_chance, most if len(prior) <= most else most // 3)
    count = len(queries.start)
    blind = _systematic(blind_chance, random.random(count))
    rivals, weights = (
        np.full((count, most), -1, dtype=np.int32),
        np.zeros((count, most), dtype=np.float32),
    )
    scratch = *guide.scratch(), np.empty(len(prior)), np.empty(len(prior), np.int32)
    draws = blind, blind_chance, prior, liking, random.random(count)
    _sample(adjacency, queries, step, self_loops, guide.paths, draws, scratch, rivals, weights)
    return rivals, weights


def mixed(*parts: tuple[float, Floats]) -> Floats:
    mix: Floats = np.sum([share * appeal / max(appeal.sum(), 1e-300) for share, appeal in parts], axis=0)
    return mix


def _systematic(chance: Floats, phases: Floats) -> Ints:
    """For each phase, the nodes under evenly spaced points along the summed chances, padded with -1."""
    ends = np.cumsum(chance)
    nodes = np.searchsorted(ends, phases[:, None] + np.arange(np.ceil(ends[-1] - 1e-9)), side="right")
    return np.where(nodes < len(chance), nodes, -1)


@inner
def _to_chances(appeal: Floats, size: int) -> None:
    """Scales positive appeals, in place, to chances of at most 1 that add up to at most `size`."""
    scale = np.inf if len(appeal) <= size else 0.0
    for _ in range(5 * (len(appeal) > size)):
        certain, rest = 0, 0.0
        for value in appeal:
            certain += value * scale >= 1.0
            rest += value * (value * scale < 1.0)
        scale = (size - certain) / rest
    for i in range(len(appeal)):
        appeal[i] = min(1.0, appeal[i] * scale)


@inner
def _sample(
    adjacency: Adjacency,
    queries: Queries,
    step: int,
    self_loops: bool,
    guide: PathWeights,
    draws: tuple[Ints, Floats, Floats, Floats, Floats],
    scratch: tuple[Frontiers, Sums, Floats, Ints],
    rivals: Ints,
    weights: Floats,
) -> None:
    blind, blind_chance, prior, liking, phases = draws
    frontiers, sums, chance, reached = scratch
    for query in range(len(rivals)):
        sum_paths(adjacency, guide, queries, query, frontiers, sums)
        start = queries.start[query]
        low, high = edge_range(adjacency, start, step)
        for edge in range(low, high + (not self_loops)):
            _bar(sums, adjacency.targets[edge] if edge < high else start)
        drawn = 0
        for node in blind[query]:
            if node >= 0 and not sums.mark[node]:
                rivals[query, drawn], weights[query, drawn] = node, 1 / blind_chance[node]
                drawn += 1
        size, guided, popular = 0, 0.0, 0.0
        for node in sums.nodes[: sums.size[0]]:
            if sums.mark[node] > 0:
                reached[size], chance[size] = (
                    node,
                    np.exp(_SHARPNESS * min(sums.score[node], 200.0)) * liking[node] + 1e-200,
                )
                guided += chance[size]
                popular += prior[node]
                size += 1
        for i in range(size):
            chance[i] = 0.8 * chance[i] / guided + 0.1 * prior[reached[i]] / popular + 0.1 / size
        _to_chances(chance[:size], rivals.shape[1] - drawn)
        position = phases[query]
        for i in range(size):
            position += chance[i]
            if position >= 1.0 and drawn < rivals.shape[1]:
                position -= 1.0
                rivals[query, drawn], weights[query, drawn] = reached[i], 1 / chance[i]
                drawn += 1


@inner
def _bar(sums: Sums, node: int) -> None:
    """Marks a node as no rival, listing it among the reached so that the next query clears the mark."""
    if not sums.mark[node]:
        sums.nodes[sums.size[0]] = node
        sums.size[0] += 1
    sums.mark[node] = -1
