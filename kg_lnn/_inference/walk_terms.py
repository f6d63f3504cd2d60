"""Evaluates the bodies that are counted: paths, conditions on one end, and the rules with a constant."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.adjacency import neighbours
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.steps import is_backward, relation_of, step_of
from kg_lnn._grounding.bodies import path_of
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._grounding.constants import ConstantRules
from kg_lnn._grounding.cpu.witnesses import find_walks
from kg_lnn._grounding.kernels import count_walks
from kg_lnn._grounding.queries import Queries, hiding, hiding_nothing
from kg_lnn._rules.model import Odds, Rules, Task
from kg_lnn._rules.tree import Body, Constants, Literals, is_path
from .candidates import find_candidates, possible_starts
from .features import Counts, Features
from .odds import fit_odds, tally
from .scorer import Scorer
from .terms import Held, Scored, Terms, Witness
from .weights import weights_of

_QUERIES_AT_ONCE, _FACTS_FOR_ODDS = 5000, 50


class WalkTerms(Terms):
    """It adds to a pair what the output for facts does, or for the two rankings what they add to its log-odds."""

    def __init__(self, graph: IndexedGraph, relation: str, rules: Rules, tasks: Sequence[Task]) -> None:
        self.graph, self._relation, self._rules, self.tasks = (
            graph,
            graph.relation_ids[relation],
            rules,
            tasks,
        )
        self.bodies, self._constants = list(rules.bodies), ConstantRules(graph, self._relation)
        self.starts_at_once = 256 if graph.device == "cpu" else 8192
        self._scorer, self.features, self._table = (
            cache(self._new_scorer),
            cache(self._new_features),
            cache(self._new_table),
        )

    def held(self, queries: Queries) -> Held:
        query, body, gain = self._gains(queries)
        keys, entry = np.unique(query * len(self.bodies) + body, return_inverse=True)
        return Held(
            *np.divmod(keys, max(1, len(self.bodies))),
            np.ones(len(keys)),
            np.bincount(entry, gain, len(keys)).astype(np.float64),
        )

    def sums(self, queries: Queries) -> Floats:
        if "fact" in self.tasks:
            return self._scorer("fact").pairs(queries)
        sums = np.zeros(len(queries.start))
        for first in range(0, len(sums), _QUERIES_AT_ONCE):
            query, _, gain = self._gains(queries.take(slice(first, first + _QUERIES_AT_ONCE)))
            sums += np.bincount(first + query, gain, len(sums))
        # So that the order of the sum, which depends on the batch and the device, breaks no tie.
        return sums.round(9)

    def add_rows(self, task: Task, starts: Ints, scores: Floats) -> None:
        scores += self._scorer(task).rows(hiding_nothing(starts))

    def starts(self, least: float) -> Ints:
        return possible_starts(self._scorer("fact"), least)

    def reach(self, starts: Ints, least: float) -> Scored:
        return find_candidates(
            self._scorer("fact"), self._relation, starts, least, self_loops=self._rules.self_loops
        )

    def counts(self, query: Queries) -> dict[int, int]:
        entries = (
            (self.features(task).listed[feature], times)
            for task in self.tasks
            for own in self._counts(task, query)
            for feature, times in zip(own.feature.tolist(), own.times.tolist(), strict=True)
        )
        return {
            self._places[one.body]: int(times) for one, times in entries if not one.damped and not one.figure
        }

    def witnesses(self, body: int, queries: Queries, most: int, *, simple: bool) -> list[list[Witness]]:
        names, relations = self.graph.entities, self.graph.relations
        path = path_of(self.graph, self.bodies[body]) if is_path(self.bodies[body]) else None
        if not path:
            return [[()] * (path is not None) for _ in queries.start]

        def facts(nodes: list[int]) -> Witness:
            ends = (nodes[i : i + 2][:: -1 if is_backward(step) else 1] for i, step in enumerate(path))
            return tuple(
                (names[head], relations[relation_of(step)], names[tail])
                for step, (head, tail) in zip(path, ends, strict=True)
            )

        found = find_walks(self.graph.adjacency, path, queries, most, simple=simple).tolist()
        return [[facts(nodes) for nodes in walks if nodes[0] >= 0] for walks in found]

    def best_clause(self, body: int, query: Queries) -> tuple[float, Literals, Witness] | None:
        own = self.bodies[body]
        found = isinstance(own, Constants) and self._constants.best_rule(
            int(query.start[0]), int(query.partner[0]), own.variable
        )
        if not found:
            return None
        # It has none if its condition is the hidden fact.
        (witnesses,) = GroundedClause(self.graph, found.literals).witnesses(query, 1)
        return (found.confidence, found.literals, witnesses[0]) if witnesses else None

    @cached_property
    def odds(self) -> Odds:
        """Those that learning measured, or else those of a few of this graph's facts, or else of a blind guess."""
        if self._rules.ranking_odds:
            return self._rules.ranking_odds
        adjacency, pairs, tallies = self.graph.adjacency, self.graph.pairs(self._relation), []
        heads, tails = pairs[:: 1 + len(pairs) // _FACTS_FOR_ODDS].T
        facts = hiding(adjacency, heads, tails, [step_of(self._relation)])
        for task, own in zip(self.tasks, (facts, facts.turned()), strict=True):
            step, bias = step_of(self._relation, task == "head"), self._rules.outputs[task].intercept
            rows = (self._scorer(task).rows(own.take(slice(i, i + 1)))[0] for i in range(len(own.start)))
            tallies.append(
                [
                    tally(bias + row, end, neighbours(adjacency, start, step))
                    for row, start, end in zip(rows, own.start.tolist(), own.partner, strict=True)
                ]
            )
        return fit_odds(tallies) or Odds(-float(np.log(len(self.graph.entities))), 1.0)

    def _counts(self, task: Task, queries: Queries) -> list[Counts]:
        return self.features(task).counts(queries, partial(count_walks, self.graph))

    def _gains(self, queries: Queries) -> tuple[Ints, Ints, Floats]:
        """The query, the body and the gain of each feature that holds."""
        parts, share = [], 1 if "fact" in self.tasks else self.odds.slope / len(self.tasks)
        for task in self.tasks:
            weights, body = self._table(task)
            for query, feature, times in self._counts(task, queries):
                parts.append(
                    (
                        query,
                        body[feature],
                        self.features(task).gains(weights[feature], times) * share,
                    )
                )
        query, body, gain = map(np.concatenate, zip(*parts, strict=True))
        return query, body, gain

    def _new_table(self, task: Task) -> tuple[Floats, Ints]:
        """[feature, grade]: its signed weight, and [feature]: its body."""
        features, output = self.features(task), self._rules.output(task)
        operand, feature, grade, sign = features.terms.T
        weights = np.zeros((len(features.listed), 1 + len(features.offsets)))
        np.add.at(weights, (feature, grade), sign * np.array(output.weights)[operand])
        return weights, np.array([self._places[one.body] for one in features.listed], np.int64)

    @cached_property
    def _places(self) -> dict[Body, int]:
        return {body: i for i, body in enumerate(self.bodies)}

    def _new_features(self, task: Task) -> Features:
        return Features(self.graph, self._rules.output(task), self._constants, from_tail=task == "head")

    def _new_scorer(self, task: Task) -> Scorer:
        weights = replace(weights_of(self.graph, self._rules.output(task)), intercept=0.0)
        return Scorer(self.graph, weights, from_tail=task == "head", constants=self._constants)
