"""A relation's path rules, bound to a graph."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._arrays import Floats, Ints, first_of_runs
from .._grounding.bodies import condition_body, path_body
from .._grounding.counting import count_walks
from .._grounding.queries import Queries, hiding, hiding_nothing
from .._grounding.trie import Path
from .._grounding.witnesses import find_walks
from .._indexed import IndexedGraph
from .._learned import PathRules, Task
from .._names import Triple
from .._printing import list_rules, rule_text
from .._results import Contribution
from .._tree import HEAD, TAIL, Body, truth
from .._weights import Weights, weights_of
from .candidates import find_candidates
from .predictor import Breakdown
from .scorer import Scorer

_UNMET_SHOWN = 3
_PAIRS_AT_ONCE = 20_000
_TAILS_FOR_QUERY = 32


class PathPredictor:
    def __init__(
        self, graph: IndexedGraph, relation: str, rules: PathRules, shown: Mapping[str, str]
    ) -> None:
        self._graph, self._relation, self._rules, self._shown = graph, relation, rules, shown
        self._step = 2 * graph.relation_ids[relation]
        self._scorers: dict[tuple[Task, bool], Scorer] = {}

    def rankings(self, starts: Ints, *, from_tail: bool) -> Floats:
        return self._scorer("head" if from_tail else "tail", from_tail).rows(hiding_nothing(starts))

    def scores(self, heads: Ints, tails: Ints) -> Floats:
        return self._scorer("fact").pairs(self._hiding(heads, tails))

    def answer_scores(self, start: int, answers: Ints, *, from_tail: bool) -> Floats:
        scores: Floats = self._scorer("fact", from_tail).rows(hiding_nothing(np.array([start])))[0, answers]
        return scores

    def new_pairs(self, cutoff: float, threads: int) -> Iterator[tuple[Ints, Ints, Floats]]:
        loops = self._rules.self_loops
        return find_candidates(
            self._scorer("fact"), self._step // 2, cutoff, self_loops=loops, threads=threads
        )

    def breakdown(self, head: int, tail: int, most_paths: int, traced: int | None = None) -> Breakdown:
        graph, weights = self._graph, self._fact_weights
        query, paths = self._hiding(np.array([head]), np.array([tail])), list(weights.paths)
        _, held, counts = count_walks(
            graph.adjacency, self._scorer("fact").paths.trie, query, np.array([[tail]], np.int32)
        )
        found = [
            (self._contribution(path_body(graph, paths[i]), weights.paths[paths[i]], count), paths[i])
            for i, count in zip(held.tolist(), counts.tolist(), strict=True)
        ]
        found.sort(key=lambda pair: -pair[0].contribution)
        contributions = [
            replace(one, paths=tuple(self._walks(path, query, most_paths)[0])) for one, path in found[:traced]
        ]
        contributions += [one for one, _ in found[len(contributions) :]]
        at = {HEAD: graph.conditions.at_start(query), TAIL: graph.conditions.at_start(query.turned())}
        for (variable, condition), row in weights.conditions.items():
            if count := at[variable][0, condition]:
                contributions.append(
                    self._contribution(condition_body(graph, condition, variable), row, count)
                )
        holding = {contribution.rule for contribution in contributions}
        unmet = [text for text in self._leading_rules if text not in holding]
        return Breakdown(weights.intercept, [one for one in contributions if one.contribution], unmet)

    def reasons(self, heads: Ints, tails: Ints) -> list[tuple[str, tuple[Triple, ...]] | None]:
        parts = (slice(first, first + _PAIRS_AT_ONCE) for first in range(0, len(heads), _PAIRS_AT_ONCE))
        best = np.concatenate([np.empty(0, np.int64), *(self._best_paths(heads[p], tails[p]) for p in parts)])
        paths, reasons = list(self._fact_weights.paths), dict[int, tuple[str, tuple[Triple, ...]]]()
        for i in np.unique(best[best >= 0]):
            pairs = np.flatnonzero(best == i)
            text = rule_text(self._relation, path_body(self._graph, paths[i]), self._shown)
            walks = self._walks(paths[i], self._hiding(heads[pairs], tails[pairs]), 1)
            reasons |= {pair: (text, found[0]) for pair, found in zip(pairs.tolist(), walks, strict=True)}
        return [reasons.get(pair) for pair in range(len(heads))]

    def _best_paths(self, heads: Ints, tails: Ints) -> Ints:
        """The path that adds most to each pair's score, or -1. Absent pairs in a row share their head's walks."""
        facts, weights = self._hiding(heads, tails), self._scorer("fact").paths
        known = facts.hidden[:, 0] >= 0
        first = first_of_runs(heads, np.cumsum(known), known) | (
            np.arange(len(heads)) % _TAILS_FOR_QUERY == 0
        )
        query = np.cumsum(first) - 1
        column = np.arange(len(heads)) - np.flatnonzero(first)[query]
        ends = np.full((query[-1] + 1, column.max() + 1), -1, dtype=np.int32)
        ends[query, column] = tails
        cell, path, walks = count_walks(self._graph.adjacency, weights.trie, facts.take(first), ends)
        grades = (walks[:, None] - 1) / (walks[:, None] + weights.grades)
        gain = weights.holds[path] + (grades * weights.graded[path]).sum(axis=1)
        order = np.lexsort((-gain, cell))
        winners = order[first_of_runs(cell[order]) & (gain[order] > 0)]
        best = np.full(ends.size, -1)
        best[cell[winners]] = path[winners]
        return best.take(query * ends.shape[1] + column)

    def _walks(self, path: Path, queries: Queries, most: int) -> list[list[tuple[Triple, ...]]]:
        if not path:
            return [[()] for _ in queries.start]
        names, relations = self._graph.entities, self._graph.relations

        def facts(nodes: list[int]) -> tuple[Triple, ...]:
            return tuple(
                (names[nodes[i + (step & 1)]], relations[step >> 1], names[nodes[i + 1 - (step & 1)]])
                for i, step in enumerate(path)
            )

        found = find_walks(self._graph.adjacency, path, queries, most).tolist()
        return [[facts(nodes) for nodes in walks if nodes[0] >= 0] for walks in found]

    def _contribution(self, body: Body, row: Floats, count: float) -> Contribution:
        value = row @ [truth(offset, count) for offset in self._fact_weights.grades]
        return Contribution(rule_text(self._relation, body, self._shown), float(value), int(count), ())

    @cached_property
    def _leading_rules(self) -> list[str]:
        return [
            rule.text
            for rule in list_rules(self._relation, self._rules, self._shown)[:_UNMET_SHOWN]
            if not rule.negated
        ]

    @cached_property
    def _fact_weights(self) -> Weights:
        return weights_of(self._graph, self._rules.preds["fact"])

    def _scorer(self, task: Task, from_tail: bool = False) -> Scorer:
        if (task, from_tail) not in self._scorers:
            weights = (
                self._fact_weights if task == "fact" else weights_of(self._graph, self._rules.preds[task])
            )
            self._scorers[task, from_tail] = Scorer(self._graph, weights, from_tail=from_tail)
        return self._scorers[task, from_tail]

    def _hiding(self, heads: Ints, tails: Ints) -> Queries:
        return hiding(self._graph.adjacency, heads, tails, [self._step])
