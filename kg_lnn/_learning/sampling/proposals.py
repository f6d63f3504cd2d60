"""Prepares the draws: the proposal, and what all queries share."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.adjacency import step_fans, step_sources
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import inverse
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import Path
from kg_lnn._inference.scorer import Scorer
from kg_lnn._inference.weights import PredWeights
from .compiled import to_chances
from .request import SHARPNESS, Request, Sampler

_PROPOSAL_WORK = 5000.0
_GRADE_SHARES = np.array([1, 0.5, 0.2, 0.05])


def sample_nodes(priority: Floats, size: int, random: np.random.Generator) -> tuple[Ints, Floats]:
    """Draws about `size` distinct nodes in proportion to `priority`. Returns them and their weights, 1 /
    P(drawn).
    """
    chance = priority.astype(np.float64)
    to_chances(chance, size)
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
    sampler: Sampler,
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
    popularity = np.zeros(len(adjacency.degree))
    popularity[step_sources(adjacency, inverse(step))] = step_fans(adjacency, inverse(step))
    end_odds = np.exp(SHARPNESS * np.maximum(proposal.end_scores - proposal.end_scores.max(), -50))
    prior = mixture((0.6, end_odds), (0.3, popularity), (0.1, np.sqrt(adjacency.degree + 1.0)))
    blind_chance = prior.copy()
    to_chances(blind_chance, most if len(prior) <= most else most // 3)
    count = len(queries.start)
    blind = _systematic(blind_chance, random.random(count))
    shared = blind, blind_chance, prior, end_odds
    return sampler(Request(queries, step, self_loops, most, proposal.paths, *shared, random.random(count)))


def mixture(*parts: tuple[float, Floats]) -> Floats:
    """Σ share × priority / Σ priority, over the (share, priority) parts."""
    mix: Floats = np.sum(
        [share * priority / max(priority.sum(), 1e-300) for share, priority in parts], axis=0
    )
    return mix


def _systematic(chance: Floats, phases: Floats) -> Ints:
    """Systematic sampling. [phase, i]: the nodes at phase, phase + 1, … along the cumulative chances, or -1."""
    ends = np.cumsum(chance)
    nodes = np.searchsorted(ends, phases[:, None] + np.arange(np.ceil(ends[-1] - 1e-9)), side="right")
    return np.where(nodes < len(chance), nodes, -1)
