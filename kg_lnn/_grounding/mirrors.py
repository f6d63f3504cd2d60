"""Relations that store the same links again: inverses, symmetric pairs and copies."""

from functools import cache

import numpy as np

from kg_lnn._base.arrays import is_among, sorted_set
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import is_backward, relation_of, step_of
from kg_lnn._rules.switching import Storage
from kg_lnn._rules.tree import Step
from .cpu.conditions import listed_conditions
from .queries import hiding, hiding_nothing

_MIRROR_CONFIDENCE = 0.8
_MIRROR_COVERAGE = 0.5
_MOST_PAIRS_CHECKED = 2000
_PAIRS_SCREENED = 100


def find_mirrors(graph: IndexedGraph, relation: int) -> list[int]:
    """The steps that imply the relation at least 80% of the time, if together they cover half of its facts.

    They are hidden with each fact. Otherwise they would explain every known fact, and no other rule would get
    weight.
    """
    pairs = graph.pairs(relation)
    sample = pairs[:: 1 + len(pairs) // _MOST_PAIRS_CHECKED]
    sample = sample[sample[:, 0] != sample[:, 1]]
    if not len(sample):
        return []
    sizes = np.repeat(np.diff(graph.relation_start), 2)
    steps = np.flatnonzero(sizes * _MIRROR_CONFIDENCE <= len(pairs))
    steps = steps[steps != step_of(relation)]
    # A first look at a few pairs rules out nearly all steps.
    few = sample[:: 1 + len(sample) // _PAIRS_SCREENED]
    _, leaving, _ = listed_conditions(graph.conditions, hiding_nothing(few[:, 0]))
    steps = steps[is_among(steps, sorted_set(leaving))]
    steps = steps[(hiding(graph.adjacency, few[:, 0], few[:, 1], steps.tolist()).hidden >= 0).any(axis=0)]
    shared = hiding(graph.adjacency, sample[:, 0], sample[:, 1], steps.tolist()).hidden >= 0
    implies = shared.mean(axis=0) * len(pairs) >= _MIRROR_CONFIDENCE * sizes[steps]
    implies &= shared.sum(axis=0) > 1  # One pair with two links is no rule.
    if shared[:, implies].any(axis=1).mean() < _MIRROR_COVERAGE:
        return []
    return [int(step) for step in steps[implies]]


def storage_of(graph: IndexedGraph) -> Storage:
    """Two relations are twins if each mirrors the other. A narrower relation mirrors a wider one only one way."""

    @cache
    def twins(name: str) -> list[Step]:
        if (own := graph.relation_ids.get(name)) is None:
            return []
        return [
            Step(graph.relations[relation_of(step)], is_backward(step))
            for step in find_mirrors(graph, own)
            if step_of(own, is_backward(step)) in find_mirrors(graph, relation_of(step))
        ]

    return Storage(graph.relation_directory, twins)
