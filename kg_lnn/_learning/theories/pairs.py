"""The pairs that a theory is searched on: the sampled facts, and a weighted sample of the absent pairs."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.queries import Queries, hiding, joined
from kg_lnn._learning.degrees import expected_links, other_facts
from kg_lnn._learning.examples import absent_weights
from kg_lnn._learning.target import Target
from kg_lnn._rules.tree import HEAD, TAIL
from .bits import WORD, Bits, Sample, unpacked


@dataclass(frozen=True)
class Pairs(Sample):
    """A sampled fact has the weight 1. A position is one among the facts, followed by the pairs that were drawn."""

    target: Target
    queries: Queries

    def chance(self, covered: Bits, constant_ends: Collection[str]) -> float:
        """The share of these pairs that would be facts if the facts were shuffled, with each node keeping its number.

        A clause with a constant in its head says which nodes are joined to that constant. So for it, the other end
        keeps only its share of all edges.
        """
        pairs, degree = np.flatnonzero(unpacked(covered)), self.target.graph.adjacency.degree
        heads, tails = self._facts_at_ends[:, pairs]
        if TAIL in constant_ends:
            expected = tails * degree[self.queries.start[pairs]] / degree.sum()
        elif HEAD in constant_ends:
            expected = heads * degree[self.queries.partner[pairs]] / degree.sum()
        else:
            expected = self._expected_links[pairs]
        return float(np.average(-np.expm1(-expected), weights=self.weight[pairs // WORD]))

    @cached_property
    def _facts_at_ends(self) -> Floats:
        return other_facts(self.target.graph.adjacency, self.target.relation, self.queries)

    @cached_property
    def _expected_links(self) -> Floats:
        return expected_links(self.target.graph.adjacency, self.target.relation, self._facts_at_ends)


def arrange(target: Target, keys: Ints, shares: Floats, false_pairs: Ints) -> Pairs:
    """Lays out the sampled facts and those of the pairs `keys` that are absent, which were drawn with chances `shares`.

    A pair that a mirror joins is left out, since the mirror explains it.
    """
    graph, size = target.graph, len(target.graph.entities)
    heads, tails = np.divmod(keys, size)
    stored = hiding(graph.adjacency, heads, tails, [step_of(target.relation), *target.mirrors])
    is_absent = (stored.hidden < 0).all(axis=1) & ((heads != tails) | target.self_loops)
    weights = absent_weights(heads, tails, false_pairs) * target.sampled / target.size / shares
    groups = [
        (target.sampled + np.flatnonzero(is_absent & (weights == w)), w)
        for w in np.unique(weights[is_absent])
    ]
    layout = Sample.layout([(np.arange(target.sampled), 1.0), *groups])
    return Pairs(*layout, target, joined(target.facts, stored).take(layout[0]))
