"""How well a ranking does on facts that it was not fitted on."""

import numpy as np

from .._grounding.adjacency import neighbours
from .._inference.ranking import rank_among
from .._inference.scorer import Scorer
from .._weights import Weights
from .target import Target, strands_partner

_MOST_QUERIES = 100
_LEAST_QUERIES = 12
_FACTS_FOR_QUERY = 30
_QUERIES_AT_ONCE = 20


def held_out_reciprocal_ranks(target: Target, direction: int, without_first_fold: Weights) -> list[float]:
    """Ranks some of the first fold's facts among all entities, each hidden with its mirrors."""
    adjacency = target.graph.adjacency
    scorer = Scorer(target.graph, without_first_fold, from_tail=bool(direction))
    most = min(_MOST_QUERIES, max(_LEAST_QUERIES, target.size // _FACTS_FOR_QUERY))
    facts = target.facts.turned() if direction else target.facts
    held = np.flatnonzero((target.fold(direction) == 0) & ~strands_partner(target.graph, facts))[:most]
    reciprocals = []
    for first in range(0, len(held), _QUERIES_AT_ONCE):
        queries = facts.take(held[first : first + _QUERIES_AT_ONCE])
        for row, start, answer in zip(
            scorer.rows(queries), queries.start.tolist(), queries.partner, strict=True
        ):
            score = row[answer]
            if not target.self_loops:
                row[start] = np.nan
            row[neighbours(adjacency, start, 2 * target.relation + direction)] = np.nan
            reciprocals.append(1 / rank_among(row, score))
    return reciprocals
