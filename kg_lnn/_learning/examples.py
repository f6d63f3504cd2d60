"""The pairs that each task's weights are fitted on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kg_lnn._base.arrays import Floats, Ints, are_listed
from kg_lnn._graph.adjacency import step_fans, step_sources
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.queries import Queries, hiding_nothing, joined
from kg_lnn._inference.scorer import Scorer
from . import priors
from .sampling import mixture, sample_negatives, sample_nodes
from .target import Target, isolates_partner

_LEAST_STARTS = 300


def absent_weights(heads: Ints, tails: Ints, false_pairs: Ints) -> Floats:
    """[pair]: how much each counts against a rule, if it is absent."""
    return np.where(are_listed(heads, tails, false_pairs), priors.FALSE_WEIGHT, 1.0)


@dataclass(frozen=True)
class Examples:
    """Arrays are [query, column]. Column 0 is the query's known fact, and the others are absent pairs."""

    queries: Queries
    ends: Ints  # -1 where there is no pair
    weight: Floats  # how many pairs this one stands for; 1 for a known fact
    fold: Ints

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The query and column of each pair."""
        query, column = np.nonzero(self.ends >= 0)
        return query, column


def ranking_examples(
    target: Target,
    direction: int,
    proposal: Scorer,
    width: int,
    random: np.random.Generator,
) -> Examples:
    """One query for each sampled fact: its true answer, and up to `width` negatives that `proposal` finds
    likely.
    """
    queries, fold = _known_facts(target, target.fold(direction))
    queries = queries.turned() if direction else queries
    fair = ~isolates_partner(target.graph, queries)
    queries, fold = queries.take(fair), fold[fair]
    step = step_of(target.relation, direction)
    negatives, weights = sample_negatives(proposal, queries, step, target.self_loops, width, random)
    return Examples(
        queries=queries,
        ends=np.column_stack([queries.partner, negatives]),
        weight=np.column_stack([np.ones(len(fold), np.float32), weights]),
        fold=np.broadcast_to(fold[:, None], (len(fold), 1 + width)),
    )


def fact_examples(
    target: Target,
    proposal: Scorer,
    width: int,
    false_pairs: Ints,
    random: np.random.Generator,
) -> Examples:
    """Known facts, each hidden in turn, against a sample of all absent pairs and the pairs known to be false."""
    known, known_fold = _known_facts(target, target.fact_fold)
    fair = ~isolates_partner(target.graph, known) & ~isolates_partner(target.graph, known.turned())
    known, known_fold = known.take(fair), known_fold[fair]
    starts, start_weights = sample_nodes(
        _start_priorities(target, proposal), max(_LEAST_STARTS, target.sampled), random
    )
    absent = hiding_nothing(starts, known.hidden.shape[1])
    negatives, weights = sample_negatives(
        proposal, absent, step_of(target.relation), target.self_loops, width, random
    )
    false = false_pairs[random.permutation(len(false_pairs))[: max(_LEAST_STARTS, target.sampled)]]

    count, last = len(known_fold), len(known_fold) + len(starts)
    ends = np.full((last + len(false), 1 + width), -1, dtype=np.int32)
    weight, fold = np.zeros(ends.shape, dtype=np.float32), random.integers(target.folds, size=ends.shape)
    ends[:count, 0], fold[:count, 0] = known.partner, known_fold
    weight[:count, 0] = 1
    ends[count:last, 1:] = negatives
    weight[count:last, 1:] = weights * start_weights[:, None] * target.sampled / target.size
    ends[last:, 1] = false[:, 1]
    weight[last:, 1] = (
        priors.FALSE_WEIGHT * len(false_pairs) / max(1, len(false)) * target.sampled / target.size
    )
    return Examples(
        joined(joined(known, absent), hiding_nothing(false[:, 0], known.hidden.shape[1])), ends, weight, fold
    )


def _known_facts(target: Target, fold: Ints) -> tuple[Queries, Ints]:
    """Every sampled fact with its mirrors hidden, and some again with them in view to fit the mirror rule."""
    again = np.flatnonzero((target.facts.hidden[:, 1:] >= 0).any(axis=1))[: max(60, target.sampled // 4)]
    queries = joined(target.facts, target.facts_with_mirrors.take(again))
    return queries, np.concatenate([fold, fold[again]])


def _start_priorities(target: Target, proposal: Scorer) -> Floats:
    """[node]: sampling priorities that favour the relation's heads and the nodes where its best paths begin."""
    adjacency, step = target.graph.adjacency, step_of(target.relation)
    heads, beginning = np.zeros((2, len(adjacency.degree)))
    heads[step_sources(adjacency, step)] = np.sqrt(step_fans(adjacency, step))
    trie = proposal.paths.trie
    for entry in np.flatnonzero(trie.depth == 1):
        paths = trie.path[entry : trie.after[entry]]
        beginning[step_sources(adjacency, trie.step[entry])] += np.maximum(
            proposal.paths.holds[paths[paths >= 0]], 0
        ).sum()
    return mixture((0.4, heads), (0.45, beginning), (0.15, np.ones(len(heads))))
