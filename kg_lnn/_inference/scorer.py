"""One PRED, bound to one graph."""

from functools import cached_property

import numpy as np
from scipy import sparse

from .._arrays import Floats
from .._grounding.adjacency import Adjacency
from .._grounding.frontier import Frontiers, new_frontiers
from .._grounding.jit import inner
from .._grounding.queries import Queries
from .._grounding.trie import build_trie, reverse
from .._indexed import IndexedGraph
from .._scoring import PathWeights, Sums, new_sums, path_weights, sum_paths
from .._tree import HEAD, TAIL
from .._weights import Weights


class Scorer:
    """Scores pairs as `intercept + conditions(start) + conditions(end) + paths(start, end)`, in float64."""

    def __init__(self, graph: IndexedGraph, weights: Weights, *, from_tail: bool = False) -> None:
        self.graph = graph
        self.intercept = weights.intercept
        self._offsets = np.array(weights.grades[1:], dtype=np.float64)
        trie = build_trie([reverse(path) if from_tail else path for path in weights.paths])
        rows = np.array(list(weights.paths.values())).reshape(-1, len(weights.grades))
        self.paths = path_weights(trie, rows, self._offsets)
        self._on_start, self._on_end = (
            {condition: row for (variable, condition), row in weights.conditions.items() if variable == end}
            for end in ((TAIL, HEAD) if from_tail else (HEAD, TAIL))
        )

    @cached_property
    def start_scores(self) -> Floats:
        """[node]: the intercept and the conditions on a pair's start."""
        return self.intercept + self._condition_scores(self.graph.conditions.by_condition, self._on_start)

    @cached_property
    def end_scores(self) -> Floats:
        return self._condition_scores(self.graph.conditions.by_condition, self._on_end)

    def scratch(self) -> tuple[Frontiers, Sums]:
        return new_frontiers(self.graph.adjacency, self.paths.trie), new_sums(self.graph.adjacency)

    def rows(self, queries: Queries) -> Floats:
        """[query, node]: the scores of every end, for ranking."""
        if not queries.hidden.size:
            scores: Floats = self.start_scores[queries.start, None] + self.end_scores
        else:
            own, starts, partners = np.arange(len(queries.start)), *self._hidden_end_scores(queries)
            scores = starts[:, None] + self.end_scores
            scores[own, queries.start] = starts + self._condition_scores(
                self.graph.conditions.at_start(queries), self._on_end
            )
            scores[own, queries.partner] = starts + partners
        _add_to_rows(self.graph.adjacency, self.paths, queries, *self.scratch(), scores)
        return scores

    def pairs(self, queries: Queries) -> Floats:
        """The score of each query's start and partner, without its hidden edges."""
        scores: Floats = np.add(*self._hidden_end_scores(queries))
        _add_to_pairs(self.graph.adjacency, self.paths, queries, *self.scratch(), scores)
        return scores

    def _hidden_end_scores(self, queries: Queries) -> tuple[Floats, Floats]:
        table = self.graph.conditions
        starts = self.intercept + self._condition_scores(table.at_start(queries), self._on_start)
        return starts, self._condition_scores(table.at_start(queries.turned()), self._on_end)

    def _condition_scores(self, counts: sparse.sparray, weights: dict[int, Floats]) -> Floats:
        if not weights:
            return np.zeros(counts.shape[0])
        held = counts[:, list(weights)].tocoo()
        count = held.data[:, None]
        truths = np.hstack([np.ones_like(count), (count - 1) / (count + self._offsets)])
        values = (truths * np.array(list(weights.values()))[held.col]).sum(axis=1)
        return np.bincount(held.row, values, counts.shape[0]).astype(np.float64)


@inner
def _add_to_rows(
    adjacency: Adjacency,
    paths: PathWeights,
    queries: Queries,
    frontiers: Frontiers,
    sums: Sums,
    scores: Floats,
) -> None:
    for query in range(len(scores)):
        sum_paths(adjacency, paths, queries, query, frontiers, sums)
        for node in sums.nodes[: sums.size[0]]:
            scores[query, node] += sums.score[node]


@inner
def _add_to_pairs(
    adjacency: Adjacency,
    paths: PathWeights,
    queries: Queries,
    frontiers: Frontiers,
    sums: Sums,
    scores: Floats,
) -> None:
    for query in range(len(scores)):
        sum_paths(adjacency, paths, queries, query, frontiers, sums)
        scores[query] += sums.score[queries.partner[query]]
