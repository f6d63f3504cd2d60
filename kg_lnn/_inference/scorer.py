"""Computes a PRED's scores on one graph."""

from functools import cached_property

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import inner
from kg_lnn._graph.adjacency import Adjacency
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.cpu.conditions import conditions_at_start
from kg_lnn._grounding.cpu.frontier import Frontiers, new_frontiers
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import Path, build_trie, reverse
from kg_lnn._rules.tree import HEAD, TAIL
from .path_sums import PathWeights, Sums, new_sums, path_weights, sum_paths
from .weights import PredWeights


class Scorer:
    """Scores pairs as `intercept + conditions(start) + conditions(end) + paths(start, end)`, in float64."""

    def __init__(self, graph: IndexedGraph, weights: PredWeights, *, from_tail: bool = False) -> None:
        self.graph = graph
        self.intercept = weights.intercept
        self._offsets = np.array(weights.grades[1:], dtype=np.float64)

        def packed(by_path: dict[Path, Floats], *, damped: bool) -> PathWeights:
            trie = build_trie([reverse(path) if from_tail else path for path in by_path], damped=damped)
            rows = np.array(list(by_path.values())).reshape(-1, len(weights.grades))
            return path_weights(trie, rows, self._offsets)

        self.paths = packed(weights.paths, damped=False)
        self._damped = packed(weights.damped, damped=True) if weights.damped else None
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

    def scratch(self, paths: PathWeights | None = None) -> tuple[Frontiers, Sums]:
        return new_frontiers(self.graph.adjacency, (paths or self.paths).trie), new_sums(self.graph.adjacency)

    def rows(self, queries: Queries) -> Floats:
        """[query, node]: the scores of every end, for ranking."""
        if not queries.hidden.size:
            scores: Floats = self.start_scores[queries.start, None] + self.end_scores
        else:
            own, (at_start, at_partner) = np.arange(len(queries.start)), self._hidden_counts(queries)
            starts = self.intercept + self._condition_scores(at_start, self._on_start)
            scores = starts[:, None] + self.end_scores
            scores[own, queries.start] = starts + self._condition_scores(at_start, self._on_end)
            scores[own, queries.partner] = starts + self._condition_scores(at_partner, self._on_end)
        self._add_paths(self.paths, queries, scores)
        if self._damped:
            self._add_paths(self._damped, queries, scores)
        return scores

    def pairs(self, queries: Queries) -> Floats:
        """The fact score of each query's start and partner, without its hidden edges."""
        at_start, at_partner = self._hidden_counts(queries)
        scores = self.intercept + self._condition_scores(at_start, self._on_start)
        scores += self._condition_scores(at_partner, self._on_end)
        self._add_paths(self.paths, queries, scores)
        return scores

    def _add_paths(self, paths: PathWeights, queries: Queries, scores: Floats) -> None:
        """On the graph's device. `scores` is [query, node], or [query] for each one's partner."""
        if self.graph.device == "cpu":
            add = _add_to_rows if scores.ndim == 2 else _add_to_pairs
            add(self.graph.adjacency, paths, queries, *self.scratch(paths), scores)
        else:
            from .tensor_sums import add_paths

            add_paths(self.graph, paths, queries, scores)

    def _hidden_counts(self, queries: Queries) -> tuple[sparse.csc_array, sparse.csc_array]:
        table = self.graph.conditions
        return conditions_at_start(table, queries).tocsc(), conditions_at_start(
            table, queries.turned()
        ).tocsc()

    def _condition_scores(self, counts: sparse.csc_array, weights: dict[int, Floats]) -> Floats:
        scores = np.zeros(counts.shape[0])
        if weights:
            held = counts.indptr.astype(np.int64), counts.indices, counts.data
            _add_conditions(
                held, np.array(list(weights)), np.array(list(weights.values())), self._offsets, scores
            )
        return scores


@inner
def _add_conditions(
    held: tuple[Ints, Ints, Floats], conditions: Ints, weights: Floats, offsets: Floats, scores: Floats
) -> None:
    start, rows, counts = held
    for i, condition in enumerate(conditions):
        for entry in range(start[condition], start[condition + 1]):
            count, value = counts[entry], weights[i, 0]
            if count > 1.0:
                for grade in range(len(offsets)):
                    value += weights[i, 1 + grade] * (count - 1.0) / (count + offsets[grade])
            scores[rows[entry]] += value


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
