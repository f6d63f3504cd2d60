"""Draws the absent pairs that known facts are fitted against, by importance sampling.

A pair's weight is 1 / P(drawn), so weighted sums are unbiased under any proposal. A good one lowers their variance.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import helper, kernel
from kg_lnn._graph.adjacency import Adjacency, edge_range, step_fans, step_sources
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import inverse
from kg_lnn._grounding.cpu.frontier import Frontiers
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import Path
from kg_lnn._inference.path_sums import PathWeights, Sums, sum_paths
from kg_lnn._inference.scorer import Scorer
from kg_lnn._inference.weights import PredWeights

_PROPOSAL_WORK = 5000.0
_GRADE_SHARES = np.array([1, 0.5, 0.2, 0.05])
# Below 1, so that a negative which the proposal underrates is still drawn now and then.
_SHARPNESS = 0.8
# Each round finds more of the nodes that are drawn for certain, and shares the rest of the draws among the others.
_SCALING_ROUNDS = 5


class _Request(NamedTuple):
    queries: Queries
    step: int
    self_loops: bool
    paths: PathWeights  # the nodes that they reach are drawn by their scores
    blind: Ints  # [query, i]: nodes that are drawn unless the paths reach them, or -1
    blind_chance: Floats  # [node]
    prior: Floats  # [node]
    end_odds: Floats  # [node]: from the proposal's conditions
    phases: Floats  # [query]: in [0, 1), for systematic sampling


def sample_nodes(priority: Floats, size: int, random: np.random.Generator) -> tuple[Ints, Floats]:
    """Draws about `size` distinct nodes in proportion to `priority`. Returns them and their weights, 1 /
    P(drawn).
    """
    chance = priority.astype(np.float64)
    _to_chances(chance, size)
    nodes = _systematic(chance, random.random(1))[0]
    nodes = nodes[nodes >= 0]
    return nodes, 1 / chance[nodes]


def proposal_scorer(
    graph: IndexedGraph, weights: PredWeights, work: Mapping[Path, float], *, from_tail: bool
) -> Scorer:
    """A cheap approximation of a model: its conditions, and the paths with most weight for their `work`."""
    worth = {
        path: np.abs(row) @ _GRADE_SHARES / np.sqrt(work[path] + 50)
        for path, row in weights.paths.items()
        if path in work
    }
    paths, left = {}, _PROPOSAL_WORK
    for path in sorted(worth, key=lambda path: -worth[path]):
        if work[path] <= left:
            paths[path], left = weights.paths[path], left - work[path]
    return Scorer(graph, replace(weights, paths=paths, damped={}), from_tail=from_tail)


def sample_negatives(
    proposal: Scorer,
    queries: Queries,
    step: int,
    self_loops: bool,
    most: int,
    random: np.random.Generator,
) -> tuple[Ints, Floats]:
    """[query, most]: nodes that `step` does not reach from each start, padded with -1, and their weights.

    Nodes that the proposal's paths reach are drawn by its scores, and the rest by one prior for all queries.
    """
    adjacency = proposal.graph.adjacency
    popularity = np.zeros(len(adjacency.degree), np.int32)
    popularity[step_sources(adjacency, inverse(step))] = step_fans(adjacency, inverse(step))
    end_odds = np.exp(_SHARPNESS * np.maximum(proposal.end_scores - proposal.end_scores.max(), -50))
    del proposal.end_scores  # In a large graph, arrays as long as this decide a thread's peak of memory.
    prior = mixture((0.6, end_odds), (0.3, popularity), (0.1, np.sqrt(adjacency.degree + 1.0)))
    blind_chance = prior.copy()
    _to_chances(blind_chance, most if len(prior) <= most else most // 3)
    count = len(queries.start)
    blind = _systematic(blind_chance, random.random(count))
    shared = blind, blind_chance, prior, end_odds
    request = _Request(queries, step, self_loops, proposal.paths, *shared, random.random(count))
    negatives, weights = np.full((count, most), -1, np.int32), np.zeros((count, most), np.float32)
    scratch = *proposal.scratch(), np.empty(len(prior)), np.empty(len(prior), np.int32)
    _sample(adjacency, request, scratch, negatives, weights)
    return negatives, weights


def mixture(*parts: tuple[float, Floats | Ints]) -> Floats:
    """Σ share × priority / Σ priority, over the (share, priority) parts."""
    mix = np.zeros(len(parts[0][1]))
    for share, priority in parts:
        mix += share * priority / max(priority.sum(), 1e-300)
    return mix


def _systematic(chance: Floats, phases: Floats) -> Ints:
    """Systematic sampling. [phase, i]: the nodes at phase, phase + 1, … along the cumulative chances, or -1."""
    ends = np.cumsum(chance)
    nodes = np.searchsorted(ends, phases[:, None] + np.arange(np.ceil(ends[-1] - 1e-9)), side="right")
    return np.where(nodes < len(chance), nodes, -1)


@kernel
def _to_chances(priority: Floats, size: int) -> None:
    """Scales positive priorities, in place, to chances of at most 1 that add up to at most `size`."""
    scale = np.inf if len(priority) <= size else 0.0
    for _ in range(_SCALING_ROUNDS * (len(priority) > size)):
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
    request: _Request,
    scratch: tuple[Frontiers, Sums, Floats, Ints],
    negatives: Ints,
    weights: Floats,
) -> None:
    queries, step, self_loops, proposal, blind, blind_chance, prior, end_odds, phases = request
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
                    np.exp(_SHARPNESS * min(sums.score[node], 200.0)) * end_odds[node] + 1e-200,
                )
                guided += chance[size]
                popular += prior[node]
                size += 1
        for i in range(size):
            # Mostly by the proposal, and a little by chance in case that is wrong.
            chance[i] = 0.8 * (chance[i] / guided) + 0.1 * (prior[reached[i]] / popular) + 0.1 / size
        _to_chances(chance[:size], negatives.shape[1] - drawn)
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
