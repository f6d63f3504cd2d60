"""Computes a PRED's scores on one graph."""

from functools import cached_property

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import kernel
from kg_lnn._graph.adjacency import Adjacency
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.constants import ConstantRules
from kg_lnn._grounding.cpu.conditions import conditions_at_start
from kg_lnn._grounding.cpu.frontier import Frontiers, frontiers_for
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import build_trie, reverse
from kg_lnn._rules.tree import HEAD, TAIL
from .path_sums import PathWeights, Sums, path_weights, sum_paths, sums_for
from .weights import PredWeights


class Scorer:
    """Scores pairs as `intercept + conditions(start) + conditions(end) + paths(start, end)`, in float64."""

    def __init__(
        self,
        graph: IndexedGraph,
        weights: PredWeights,
        *,
        from_tail: bool = False,
        constants: ConstantRules | None = None,
    ) -> None:
        """A ranking that weighs rules with a constant needs the relation's `constants`."""
        self.graph, self.intercept, self._from_tail = graph, weights.intercept, from_tail
        self._offsets, nothing = np.array(weights.grades[1:], dtype=np.float64), np.zeros(len(weights.grades))
        paths = [reverse(path) if from_tail else path for path in weights.paths]
        plain, damped = (
            np.array([own.get(path, nothing) for path in weights.paths]).reshape(-1, len(nothing))
            for own in (weights.paths, weights.damped)
        )
        self.paths = path_weights(
            build_trie(paths, damped=bool(weights.damped)), plain, damped, self._offsets
        )
        self._constants, self._on_constants = constants if weights.constants else None, weights.constants
        self._on_start, self._on_end = (
            {condition: row for (variable, condition), row in weights.conditions.items() if variable == end}
            for end in ((TAIL, HEAD) if from_tail else (HEAD, TAIL))
        )

    @cached_property
    def start_scores(self) -> Floats:
        """[node]: the intercept and the conditions on a pair's start."""
        return self.intercept + self._node_scores(self._on_start)

    @cached_property
    def end_scores(self) -> Floats:
        return self._node_scores(self._on_end)

    def scratch(self) -> tuple[Frontiers, Sums]:
        return frontiers_for(self.graph.adjacency, self.paths.trie), sums_for(self.graph.adjacency)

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
        self._add_rules(queries, scores)
        return scores

    def pairs(self, queries: Queries) -> Floats:
        """The score of each query's start and partner, without its hidden edges."""
        at_start, at_partner = self._hidden_counts(queries)
        scores = self.intercept + self._condition_scores(at_start, self._on_start)
        scores += self._condition_scores(at_partner, self._on_end)
        self._add_rules(queries, scores)
        return scores

    def _add_rules(self, queries: Queries, scores: Floats) -> None:
        """`scores` is [query, node], or [query] for each one's partner. Paths are walked on the graph's device."""
        if self.graph.device == "cpu":
            _add_paths(
                self.graph.adjacency,
                self.paths,
                queries,
                *self.scratch(),
                scores.reshape(-1),
                scores.ndim == 2,
            )
        else:
            from .tensor_sums import add_paths

            add_paths(self.graph, self.paths, queries, scores)
        if self._constants:
            self._constants.add_scores(
                queries, self._on_constants, self._offsets, scores, from_tail=self._from_tail
            )

    def _hidden_counts(self, queries: Queries) -> tuple[sparse.csc_array, sparse.csc_array]:
        table = self.graph.conditions
        return conditions_at_start(table, queries).tocsc(), conditions_at_start(
            table, queries.turned()
        ).tocsc()

    def _node_scores(self, weights: dict[int, Floats]) -> Floats:
        scores = np.zeros(len(self.graph.entities))
        for condition, row in weights.items():
            nodes, counts = (
                np.ascontiguousarray(one, np.int32) for one in self.graph.conditions.holders(condition)
            )
            _add_condition(nodes, counts, row, self._offsets, scores)
        return scores

    def _condition_scores(self, counts: sparse.csc_array, weights: dict[int, Floats]) -> Floats:
        scores, rows, times = np.zeros(counts.shape[0]), counts.indices, counts.data.astype(np.int32)
        for condition, row in weights.items():
            own = slice(counts.indptr[condition], counts.indptr[condition + 1])
            _add_condition(rows[own], times[own], row, self._offsets, scores)
        return scores


@kernel
def _add_condition(rows: Ints, counts: Ints, weights: Floats, offsets: Floats, scores: Floats) -> None:
    for entry in range(len(rows)):
        count, value = counts[entry], weights[0]
        if count > 1:
            for grade in range(len(offsets)):
                value += weights[1 + grade] * (count - 1.0) / (count + offsets[grade])
        scores[rows[entry]] += value


@kernel
def _add_paths(
    adjacency: Adjacency,
    paths: PathWeights,
    queries: Queries,
    frontiers: Frontiers,
    sums: Sums,
    scores: Floats,
    to_all: bool,
) -> None:
    for query in range(len(queries.start)):
        sum_paths(adjacency, paths, queries, query, frontiers, sums)
        if to_all:
            for i in range(sums.size[0]):
                scores[query * len(adjacency.degree) + sums.nodes[i]] += sums.score[sums.nodes[i]]
        else:
            scores[query] += sums.score[queries.partner[query]]
