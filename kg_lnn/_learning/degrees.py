"""How likely a pair is to be a fact from its nodes' numbers of facts alone."""

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.adjacency import Adjacency, fans, step_fans
from kg_lnn._graph.steps import inverse, step_of
from kg_lnn._grounding.queries import Queries
from . import priors
from .target import Target

_ROUNDS = 8
_BLOCK_CONFIDENCE = 0.7


def other_facts(adjacency: Adjacency, relation: int, queries: Queries) -> Floats:
    """[head or tail, pair]: the node's facts besides the hidden one, plus a half."""
    step = step_of(relation)
    counts = fans(adjacency, queries.start, step), fans(adjacency, queries.partner, inverse(step))
    return np.asarray(np.array(counts) - (queries.hidden[:, 0] >= 0) + 0.5)


def expected_links(adjacency: Adjacency, relation: int, facts_at_ends: Floats) -> Floats:
    """[pair]: x(head) · y(tail), so that the pair is a fact with the chance 1 − exp(−x y).

    x and y are scaled in turn until each node expects its number of facts. They are above that number for a hub, whose
    links often fall on one pair twice.
    """
    step = step_of(relation)
    (heads, head_counts), (tails, tail_counts) = (
        np.unique(step_fans(adjacency, one), return_counts=True) for one in (step, inverse(step))
    )
    x, y = heads / (heads @ head_counts), 1.0 * tails
    for _ in range(_ROUNDS):
        x = x * heads / (-np.expm1(-np.outer(x, y)) @ tail_counts)
        y = y * tails / (head_counts @ -np.expm1(-np.outer(x, y)))
    return _scaled(facts_at_ends[0], heads, x) * _scaled(facts_at_ends[1], tails, y)


def outside_blocks(chance: float, confidence: float, target: Target, facts: Queries, among: int) -> float:
    """The null probability that a rule must beat, which holds for these `facts` `among` so many that were drawn.

    It is capped in a dense cluster, where the degrees alone predict the links and the test would reject a true rule.
    Hubs are nearly all joined too, but they are no cluster, since they have most of their facts elsewhere.
    """
    adjacency, step, share = target.graph.adjacency, step_of(target.relation), len(facts.start) / among
    at_ends = min(
        fans(adjacency, np.unique(nodes), own).sum()
        for nodes, own in ((facts.start, step), (facts.partner, inverse(step)))
    )
    is_block = confidence >= _BLOCK_CONFIDENCE and share >= at_ends / target.size / 2
    return float(np.clip(chance, 1e-12, priors.MOST_CHANCE_IN_BLOCK if is_block else 1 - 1e-12))


def _scaled(facts: Floats, degrees: Ints, weights: Floats) -> Floats:
    return np.asarray(facts * np.interp(facts, degrees, weights / degrees))
