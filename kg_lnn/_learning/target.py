"""The relation being learned: its sampled facts, their folds, and what is hidden with them."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Bools, Ints
from .._grounding.queries import Queries, hiding
from .._grounding.trie import Path
from .._indexed import IndexedGraph
from .budget import Budget
from .mirrors import find_mirrors

LEAST_SUPPORT = 2
# With fewer facts than this, one fold is too small to judge by and every fold is held out in turn.
_ENOUGH_FOR_ONE_FOLD = 150


@dataclass(frozen=True)
class Target:
    graph: IndexedGraph
    relation: int
    size: int
    self_loops: bool
    mirrors: list[int]
    facts: Queries  # in random order, each hiding itself (column 0) and its mirrors
    folds: int
    held_folds: int

    @property
    def name(self) -> str:
        return self.graph.relations[self.relation]

    @property
    def sampled(self) -> int:
        return len(self.facts.start)

    @property
    def fact_fold(self) -> Ints:
        return np.arange(self.sampled) % self.folds

    def is_mirror(self, path: Path) -> bool:
        return len(path) == 1 and path[0] in self.mirrors

    def fold(self, direction: int) -> Ints:
        """Facts that share a start share a fold, unless there are too few starts for that.

        They share their rivals too, and a model that had learned those by heart would look good.
        """
        starts = self.facts.partner if direction else self.facts.start
        _, first, group, sizes = np.unique(starts, return_index=True, return_inverse=True, return_counts=True)
        if sizes.max() > self.sampled / self.folds:
            return self.fact_fold
        fold: Ints = np.argsort(np.lexsort((first, -sizes)))[group] % self.folds
        return fold

    @property
    def facts_with_mirrors(self) -> Queries:
        """The sampled facts, each hiding only itself."""
        hidden = self.facts.hidden.copy()
        hidden[:, 1:] = -1
        return self.facts._replace(hidden=hidden)


def strands_partner(graph: IndexedGraph, queries: Queries) -> Bools:
    """Marks the queries that hide all their partner's edges.

    Had those facts really been missing, the graph would not name the node at all. Being the only node
    without an edge would give the answer away.
    """
    own_edges = (queries.hidden >= 0).sum(axis=1) * (1 + (queries.start == queries.partner))
    stranded: Bools = graph.adjacency.degree[queries.partner] <= own_edges
    return stranded


def sample_target(graph: IndexedGraph, relation: int, budget: Budget, random: np.random.Generator) -> Target:
    pairs = graph.pairs(relation)
    heads, tails = pairs[
        random.choice(len(pairs), int(budget.sampled(np.array(len(pairs)))), replace=False)
    ].T
    mirrors = find_mirrors(graph, relation)
    folds, held_folds = (4, 1) if len(heads) >= _ENOUGH_FOR_ONE_FOLD else (3, 3)
    return Target(
        graph=graph,
        relation=relation,
        size=len(pairs),
        self_loops=bool((pairs[:, 0] == pairs[:, 1]).any()),
        mirrors=mirrors,
        facts=hiding(graph.adjacency, heads, tails, [2 * relation, *mirrors]),
        folds=folds,
        held_folds=held_folds,
    )
