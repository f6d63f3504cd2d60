"""Applies a relation's wide sums to a graph: scores, rankings and explanations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from kg_lnn._base.arrays import Floats, Ints, first_of_runs
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple
from kg_lnn._graph.steps import is_backward, relation_of, step_of
from kg_lnn._grounding.bodies import condition_body, path_body
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._grounding.constants import ConstantRules
from kg_lnn._grounding.cpu.conditions import conditions_at_start
from kg_lnn._grounding.cpu.counting import count_walks
from kg_lnn._grounding.cpu.witnesses import find_walks
from kg_lnn._grounding.queries import Queries, hiding, hiding_nothing
from kg_lnn._grounding.trie import Path
from kg_lnn._rules.listing import body_text, list_rules
from kg_lnn._rules.model import TASKS, MinedRules, Task
from kg_lnn._rules.printer import clause_text, rule_text
from kg_lnn._rules.tree import HEAD, TAIL, Body, truth
from .candidates import find_candidates
from .predictor import STRONG_SHARE, Breakdown, Reason
from .results import Contribution
from .scorer import Scorer
from .weights import weights_of

_UNMET_SHOWN = 3
_REASONS_TRIED = 12
_PAIRS_AT_ONCE = 20_000
_TAILS_FOR_QUERY = 32


class PathPredictor:
    def __init__(
        self, graph: IndexedGraph, relation: str, rules: MinedRules, shown: Mapping[str, str]
    ) -> None:
        self._graph, self._relation, self._rules, self._shown = graph, relation, rules, shown
        self._step = step_of(graph.relation_ids[relation])
        self._constants = ConstantRules(graph, graph.relation_ids[relation])
        self._scorers: dict[tuple[Task, bool], Scorer] = {}
        self._weights = cache(lambda task: weights_of(graph, rules.preds[task]))
        self._figures = cache(self._path_figures)

    def rankings(self, starts: Ints, *, from_tail: bool) -> Floats:
        return self._scorer("head" if from_tail else "tail", from_tail).rows(hiding_nothing(starts))

    def scores(self, heads: Ints, tails: Ints, mirrors: Sequence[int] = ()) -> Floats:
        return self._scorer("fact").pairs(self._hiding(heads, tails, mirrors))

    def tie_breaks(self, heads: Ints, tails: Ints) -> Floats:
        """What the two rankings give each pair, added up."""
        queries = self._hiding(heads, tails)
        return self._scorer("tail").pairs(queries) + self._scorer("head", True).pairs(queries.turned())

    def answer_scores(self, start: int, answers: Ints, *, from_tail: bool) -> Floats:
        scores: Floats = self._scorer("fact", from_tail).rows(hiding_nothing(np.array([start])))[0, answers]
        return scores

    def new_pairs(self, cutoff: float, threads: int) -> Iterator[tuple[Ints, Ints, Floats]]:
        loops = self._rules.self_loops
        return find_candidates(
            self._scorer("fact"), relation_of(self._step), cutoff, self_loops=loops, threads=threads
        )

    def breakdown(self, head: int, tail: int, most_paths: int, traced: int | None = None) -> Breakdown:
        graph, weights = self._graph, self._weights("fact")
        query, paths = self._hiding(np.array([head]), np.array([tail])), list(weights.paths)
        _, held, counts, _ = count_walks(
            graph.adjacency, self._scorer("fact").paths.trie, query, np.array([[tail]], np.int32)
        )
        found = [
            (self._contribution(path_body(graph, paths[i]), weights.paths[paths[i]], count), paths[i])
            for i, count in zip(held.tolist(), counts.tolist(), strict=True)
        ]
        found.sort(key=lambda pair: -pair[0].contribution)
        reason = self.reasons(query.start, query.partner)[0] or ("", ())
        found.sort(key=lambda pair: pair[0].rule != reason[0])
        contributions = [
            replace(one, paths=self._some_walks(path, query, most_paths)) for one, path in found[:traced]
        ]
        contributions += [one for one, _ in found[len(contributions) :]]
        at = {
            HEAD: conditions_at_start(graph.conditions, query),
            TAIL: conditions_at_start(graph.conditions, query.turned()),
        }
        for (variable, condition), row in weights.conditions.items():
            if count := at[variable][0, condition]:
                contributions.append(
                    self._contribution(condition_body(graph, condition, variable), row, count)
                )
        contributions.sort(key=lambda one: (one.rule != reason[0], -one.contribution))
        holding = {rule_text(self._relation, path_body(graph, path), self._shown) for _, path in found}
        unmet = [text for text in self._leading_rules if text not in holding]
        return Breakdown(weights.intercept, [one for one in contributions if one.contribution], unmet)

    def reasons(self, heads: Ints, tails: Ints, task: Task = "fact") -> list[Reason | None]:
        reasons: dict[int, Reason] = {}
        for first in range(0, len(heads), _PAIRS_AT_ONCE):
            left = np.arange(first, min(len(heads), first + _PAIRS_AT_ONCE))
            for source in dict.fromkeys((TASKS[0], task)):
                if len(left):
                    found = self._reasons(heads[left], tails[left], source)
                    reasons |= {int(left[i]): reason for i, reason in found.items()}
                    left = np.delete(left, list(found))
        return [reasons.get(pair) for pair in range(len(heads))]

    def pairs_by_rule(self, heads: Ints, tails: Ints) -> dict[str, Ints]:
        pair, path = self._supporting(heads, tails, "fact")
        bodies = (path_body(self._graph, one) for one in self._weights("fact").paths)
        return {
            rule_text(self._relation, body, self._shown): pair[path == i] for i, body in enumerate(bodies)
        }

    def _constant_reason(self, head: int, tail: int, task: Task, least: float) -> Reason | None:
        """The most confident rule with a constant that holds for the pair, if it is above `least`."""
        found = self._constants.best_rule(head, tail, self._weights(task).constants)
        if found is None or found.confidence <= least:
            return None
        query = self._hiding(np.array([head]), np.array([tail]))
        ((facts,),) = GroundedClause(self._graph, found.literals).witnesses(query, 1)
        return clause_text(self._relation, found.literals, self._shown), facts

    def _reasons(self, heads: Ints, tails: Ints, task: Task) -> dict[int, Reason]:
        """By pair: the first of its supporting paths that has a walk which visits no node twice, or else the first.

        In a ranking, a rule with a constant goes before them if it is more confident than all.
        """
        paths, reasons = list(self._weights(task).paths), dict[int, Reason]()
        pair, path = self._supporting(heads, tails, task)
        place = np.arange(len(pair)) - np.searchsorted(pair, pair)
        is_open, best = np.ones(len(heads), np.bool_), np.zeros(len(heads))
        np.maximum.at(best, pair, self._figures(task)[0, path])
        for i in range(len(heads) if self._weights(task).constants else 0):
            if reason := self._constant_reason(int(heads[i]), int(tails[i]), task, best[i]):
                reasons[i], is_open[i] = reason, False
        for tried, simple in [*((i, True) for i in range(_REASONS_TRIED)), (0, False)]:
            turn = (place == tried) & is_open[pair]
            for i in np.unique(path[turn]).tolist():
                pairs = pair[turn & (path == i)]
                text = rule_text(self._relation, path_body(self._graph, paths[i]), self._shown)
                walks = self._walks(paths[i], self._hiding(heads[pairs], tails[pairs]), 1, simple=simple)
                reasons |= {
                    one: (text, found[0]) for one, found in zip(pairs.tolist(), walks, strict=True) if found
                }
                is_open[pairs] = [not found for found in walks]
        return reasons

    def _supporting(self, heads: Ints, tails: Ints, task: Task) -> tuple[Ints, Ints]:
        """Each pair with each path that raises its score: the strong ones first, then the short, then by what they add.

        Absent pairs in a row share their head's walks.
        """
        facts, weights = self._hiding(heads, tails), self._scorer(task).paths
        known = facts.hidden[:, 0] >= 0
        first = first_of_runs(heads, np.cumsum(known), known) | (
            np.arange(len(heads)) % _TAILS_FOR_QUERY == 0
        )
        query = np.cumsum(first) - 1
        column = np.arange(len(heads)) - np.flatnonzero(first)[query]
        ends = np.full((query[-1] + 1, column.max() + 1), -1, dtype=np.int32)
        ends[query, column] = tails
        cell, path, walks, damped = count_walks(self._graph.adjacency, weights.trie, facts.take(first), ends)
        gain = weights.holds[path]
        for n, graded in ((walks[:, None], weights.graded), (1 + damped[:, None], weights.damped)):
            gain += ((n - 1) / (n + weights.grades) * graded[path]).sum(axis=1)
        pair = np.searchsorted(query * ends.shape[1] + column, cell[gain > 0])
        path, gain = path[gain > 0], gain[gain > 0]
        confidence, length = self._figures(task)[:, path]
        best = np.zeros(len(heads))
        np.maximum.at(best, pair, confidence)
        order = np.lexsort((-gain, length, confidence < STRONG_SHARE * best[pair], pair))
        return pair[order], path[order]

    def _path_figures(self, task: Task) -> Floats:
        """[confidence or length, path]"""
        paths = self._weights(task).paths
        return np.array(
            [
                [self._rules.bodies[path_body(self._graph, path)].confidence for path in paths],
                list(map(len, paths)),
            ]
        )

    def _some_walks(self, path: Path, query: Queries, most: int) -> tuple[tuple[Triple, ...], ...]:
        """Those that visit no node twice come first."""
        walks = [
            walk for simple in (True, False) for walk in self._walks(path, query, most, simple=simple)[0]
        ]
        return tuple(dict.fromkeys(walks))[:most]

    def _walks(
        self, path: Path, queries: Queries, most: int, *, simple: bool
    ) -> list[list[tuple[Triple, ...]]]:
        if not path:
            return [[()] for _ in queries.start]
        names, relations = self._graph.entities, self._graph.relations

        def facts(nodes: list[int]) -> tuple[Triple, ...]:
            ends = (nodes[i : i + 2][:: -1 if is_backward(step) else 1] for i, step in enumerate(path))
            return tuple(
                (names[head], relations[relation_of(step)], names[tail])
                for step, (head, tail) in zip(path, ends, strict=True)
            )

        found = find_walks(self._graph.adjacency, path, queries, most, simple=simple).tolist()
        return [[facts(nodes) for nodes in walks if nodes[0] >= 0] for walks in found]

    def _contribution(self, body: Body, row: Floats, count: float) -> Contribution:
        value = row @ [truth(offset, count) for offset in self._weights("fact").grades]
        return Contribution(
            body_text(self._relation, body, float(value), self._shown), float(value), int(count), ()
        )

    @cached_property
    def _leading_rules(self) -> list[str]:
        return [
            rule.text
            for rule in list_rules(self._relation, self._rules, self._shown)[:_UNMET_SHOWN]
            if not rule.adjustment
        ]

    def _scorer(self, task: Task, from_tail: bool = False) -> Scorer:
        if (task, from_tail) not in self._scorers:
            self._scorers[task, from_tail] = Scorer(
                self._graph, self._weights(task), from_tail=from_tail, constants=self._constants
            )
        return self._scorers[task, from_tail]

    def _hiding(self, heads: Ints, tails: Ints, mirrors: Sequence[int] = ()) -> Queries:
        return hiding(self._graph.adjacency, heads, tails, [self._step, *mirrors])
