"""The relation being learned: its sampled facts, their folds, and what is hidden with them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kg_lnn._base.arrays import Bools, Ints
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.constants import ConstantRules, conditions_at_ends
from kg_lnn._grounding.mirrors import find_mirrors
from kg_lnn._grounding.queries import Queries, hiding
from kg_lnn._grounding.trie import Path
from .budget import MOST_COUNTING_WORK, WORK_TO_LIST_EDGE, Budget

LEAST_SUPPORT = 2
# With fewer facts than this, one fold is too small to judge by and every fold is held out in turn.
_ENOUGH_FOR_ONE_FOLD = 150
_FACTS_PROBED = 500
_WALKS_FOR_FACT, _WALKS_TO_SPARE = 100, 50_000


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
    is_undirected: bool = False  # then its own inverse is a mirror that infers nothing
    too_costly: list[Path] = field(
        default_factory=list
    )  # filled with the paths that are left out for their walks

    @property
    def name(self) -> str:
        return self.graph.relations[self.relation]

    @property
    def most_walks(self) -> int:
        """That a clause's path may have, so that a database could follow it too."""
        return _WALKS_FOR_FACT * self.size + _WALKS_TO_SPARE

    @property
    def sampled(self) -> int:
        return len(self.facts.start)

    @property
    def fact_fold(self) -> Ints:
        return np.arange(self.sampled) % self.folds

    @cached_property
    def constants(self) -> ConstantRules:
        return ConstantRules(self.graph, self.relation)

    @cached_property
    def affords_constants(self) -> bool:
        """The rules with a constant cannot be counted on a sample, and among hubs there are tens of millions."""
        for_fact = conditions_at_ends(self.graph, self.facts.take(slice(_FACTS_PROBED)))
        return WORK_TO_LIST_EDGE * len(self.graph.edges) + for_fact * self.size <= MOST_COUNTING_WORK

    def is_mirror(self, path: Path) -> bool:
        return len(path) == 1 and path[0] in self.mirrors

    def fold(self, direction: int) -> Ints:
        """[fact]: its fold. Facts with the same start share one, unless a single start has too many facts.

        They also share their negatives, so a model that memorised those would look good on a held-out fold.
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


def isolates_partner(graph: IndexedGraph, queries: Queries) -> Bools:
    """[query]: whether it hides every edge of its partner.

    Such a fact is no fair example: had it been missing, the graph would not name the node at all.
    """
    own_edges = (queries.hidden >= 0).sum(axis=1) * (1 + (queries.start == queries.partner))
    stranded: Bools = graph.adjacency.degree[queries.partner] <= own_edges
    return stranded


def folds_for(facts: int) -> tuple[int, int]:
    """The number of folds, and how many of them are held out in turn."""
    return (4, 1) if facts >= _ENOUGH_FOR_ONE_FOLD else (3, 3)


def sample_target(
    graph: IndexedGraph,
    relation: int,
    budget: Budget,
    random: np.random.Generator,
    undirected: Collection[str] = (),
) -> Target:
    pairs = graph.pairs(relation)
    heads, tails = pairs[
        random.choice(len(pairs), int(budget.sampled(np.array(len(pairs)))), replace=False)
    ].T
    mirrors = find_mirrors(graph, relation)
    folds, held_folds = folds_for(len(heads))
    return Target(
        graph=graph,
        relation=relation,
        size=len(pairs),
        self_loops=bool((pairs[:, 0] == pairs[:, 1]).any()),
        mirrors=mirrors,
        facts=hiding(graph.adjacency, heads, tails, [step_of(relation), *mirrors]),
        folds=folds,
        held_folds=held_folds,
        is_undirected=graph.relations[relation] in undirected,
    )
