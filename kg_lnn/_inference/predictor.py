"""The evaluator: one target's network, bound to a graph. A score is an output's bias plus what its bodies add."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._base.threads import map_in_threads
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.bodies import known_pairs
from kg_lnn._grounding.queries import Queries, hiding, pairs_in_view
from kg_lnn._rules.clauses import MOST_CLAUSES
from kg_lnn._rules.listing import body_text, is_adjustment, listed_bodies
from kg_lnn._rules.model import TASKS, TIE, Rules, Task
from kg_lnn._rules.tree import Body, Branch, ClassHead, Clause, Match, RelationHead, ValueHead
from .clause_terms import ClauseTerms
from .reasons import Reason, Reasons
from .results import Contribution
from .terms import Scored, Terms
from .walk_terms import WalkTerms

# Of a pair that only the rankings speak for. A rule that is right more often than not would have been learned.
_MOST_RANKED_CONFIDENCE = 0.49


class Breakdown(NamedTuple):
    bias: float
    contributions: list[Contribution]  # the reason, and then from the most positive to the most negative
    unmet: list[str]  # the most telling rules that do not hold


class Predictor:
    """A pair that the graph holds is always judged with itself hidden.

    Where no clause or branch holds, the output for facts says nothing. A pair is then *ranked*: in an answer about
    it, its score is the bias plus the logarithm of the chance that the two rankings give it.
    """

    def __init__(self, graph: IndexedGraph, target: str, rules: Rules, shown: Mapping[str, str]) -> None:
        self._graph, self._target, self._rules, self._shown = graph, target, rules, shown
        self._bias = rules.outputs["fact"].intercept
        self.terms, self.ranking = _fact_terms(graph, target, rules), None
        if rules.kind is RelationHead and {*TASKS} <= rules.outputs.keys():
            self.ranking = WalkTerms(graph, target, rules, TASKS[1:])
        # A sum of counts has something to say of any pair.
        self.fallback = None if isinstance(self.terms, WalkTerms) else self.ranking
        self._reasons = {own: Reasons(target, rules, shown, own) for own in (self.terms, self.ranking) if own}

    def scores(self, heads: Ints, tails: Ints, mirrors: Sequence[int] = ()) -> Floats:
        """By the output for facts. The pair's links by the steps `mirrors` are hidden too."""
        return self._bias + self.terms.sums(self.queries(heads, tails, mirrors))

    def answers(self, heads: Ints, tails: Ints) -> Floats:
        """As `scores`, but below the bias for the pairs that are ranked."""
        scores = self.scores(heads, tails)
        if self.fallback and (ranked := scores == self._bias).any():
            scores[ranked] -= np.logaddexp(0, -self.log_odds(heads[ranked], tails[ranked])).clip(TIE)
        return scores

    def is_ranked(self, scores: Floats) -> Bools:
        return np.asarray((scores < self._bias) & bool(self.fallback))

    def log_odds(self, heads: Ints, tails: Ints) -> Floats:
        """That each pair is a fact, by the mean of the two rankings. Without rankings, all are 0."""
        if not self.ranking:
            return np.zeros(len(heads))
        intercept = sum(self._rules.outputs[task].intercept for task in TASKS[1:]) / 2
        return (
            self.ranking.odds.offset
            + self.ranking.odds.slope * intercept
            + self.ranking.sums(self.queries(heads, tails))
        )

    def confidences(self, scores: Floats) -> Floats:
        """A ranked pair is no more confident than any that the output for facts speaks for."""
        curve = self._rules.confidence
        most = min([_MOST_RANKED_CONFIDENCE, *filter(None, curve.confidences)])
        by_rankings = np.exp(np.minimum(scores - self._bias, 0)).clip(max=most)
        return np.where(
            self.is_ranked(scores), by_rankings, np.interp(scores, curve.scores, curve.confidences)
        )

    def rankings(self, starts: Ints, *, from_tail: bool) -> Floats:
        """[start, id]: scores that order each start's answers. The starts are distinct and sorted.

        A class has one query, which every node answers. A value answers only if a clause gives it or some node has it.
        """
        kind, nodes = self._rules.kind, np.arange(len(self._graph.entities))
        if kind is ClassHead:
            return np.tile(self.scores(nodes, nodes), (len(starts), 1))
        if kind is ValueHead and from_tail:
            return np.array([self.scores(nodes, np.full_like(nodes, start)) for start in starts])
        task: Task = "head" if from_tail else "tail"
        scores = np.full(
            (len(starts), self._graph.width if kind is ValueHead else len(nodes)), self._intercepts[task]
        )
        for terms in (self.fallback, self.terms):
            if terms:
                terms.add_rows(task, starts, scores)
        if kind is ValueHead:
            scores[(scores == self._bias) & ~np.isin(np.arange(scores.shape[1]), self._known[:, 1])] = -np.inf
        return scores

    def new_pairs(self, cutoff: float, threads: int) -> Iterator[Scored]:
        """Batches of the absent pairs that score at least `cutoff`, by head and then by falling score."""
        starts, size = self.terms.starts(cutoff - self._bias - TIE), self.terms.starts_at_once
        if len(self.settled):
            starts = np.setdiff1d(starts, self.settled)

        def search(first: int) -> Scored:
            heads, tails, scores = self.reached(starts[first : first + size], cutoff)
            new = (self.queries(heads, tails).hidden < 0).all(axis=1)
            return heads[new], tails[new], scores[new]

        return map_in_threads(search, range(0, len(starts), size), threads)

    def reached(self, starts: Ints, cutoff: float) -> Scored:
        """As `new_pairs` from these heads, perhaps with known pairs. Of a node's values, only a clear best counts."""
        heads, tails, sums = self.terms.reach(starts, cutoff - self._bias - TIE)
        scores = self._bias + sums
        kept = np.flatnonzero(
            (scores >= cutoff) & (self._rules.kind is not ValueHead or winners(heads, scores))
        )
        kept = kept[np.lexsort((tails[kept], -scores[kept], heads[kept]))]
        return heads[kept], tails[kept], scores[kept]

    def reasons(self, heads: Ints, tails: Ints, *, or_ranking: bool = False) -> list[Reason | None]:
        """For each pair, its simplest strong rule. With `or_ranking`, a ranking's will do if none for facts holds."""
        queries = self.queries(heads, tails)
        reasons = self._reasons[self.terms].best(queries)
        if or_ranking and self.ranking:
            left = np.flatnonzero([one is None for one in reasons])
            for pair, reason in zip(
                left.tolist(), self._reasons[self.ranking].best(queries.take(left)), strict=True
            ):
                reasons[pair] = reason
        return reasons

    def breakdown(
        self, head: int, tail: int, most_paths: int, traced: int | None = None, *, simple: bool = False
    ) -> Breakdown:
        """The parts of the pair's score in `answers`. The last three arguments are those of `Reasons.contributions`."""
        pair = np.array([[head], [tail]])
        query, score = self.queries(*pair), self.answers(*pair)
        terms = self.fallback if self.fallback and self.is_ranked(score)[0] else self.terms
        parts = self._reasons[terms].contributions(query, most_paths, traced, simple=simple)
        held = {self.terms.bodies[body] for body in self.terms.held(query).body.tolist()}
        unmet = [body_text(self._target, *one, self._shown) for one in self._leading if one[0] not in held]
        bias = self._bias if terms is self.terms else float(score[0]) - sum(one.contribution for one in parts)
        return Breakdown(bias, parts, unmet)

    def pairs_by_rule(self, heads: Ints, tails: Ints) -> dict[str, Ints]:
        """By the text of a rule that speaks for facts, the positions of the pairs that it holds for."""
        return self._reasons[self.terms].pairs_by_rule(self.queries(heads, tails))

    def premises(self, heads: Ints, tails: Ints) -> list[list[Triple]]:
        """[pair]: facts that make all the rules hold that speak for it."""
        return self._reasons[self.terms].premises(self.queries(heads, tails))

    def counted_premises(self, head: int, tail: int) -> dict[str, tuple[Triple, ...]]:
        """By the text of each clause with "at least" that holds, the facts of as many matches as it needs."""
        bodies = {
            i: body
            for i, body in enumerate(self.terms.bodies)
            if isinstance(body, Clause)
            and any(isinstance(one, Match) and one.least > 1 for one in body.literals)
        }
        query = self.queries(np.array([head]), np.array([tail]))
        return {
            body_text(self._target, bodies[i], 1, self._shown): tuple(self.terms.premises(i, query)[0])
            for i in (self.terms.held(query).body.tolist() if bodies else ())
            if i in bodies
        }

    def queries(self, heads: Ints, tails: Ints, mirrors: Sequence[int] = ()) -> Queries:
        if self._rules.kind is not RelationHead:
            return pairs_in_view(heads, tails)
        return hiding(
            self._graph.adjacency, heads, tails, [step_of(self._graph.relation_ids[self._target]), *mirrors]
        )

    @cached_property
    def settled(self) -> Ints:
        """The nodes that have the class already, or some value of the property, whether it was read or not."""
        if self._rules.kind is ValueHead:
            return np.append(self._known[:, 0], self._graph.unread_holders(self._target))
        return self._known[:, 0] if self._rules.kind is ClassHead else np.arange(0)

    @cached_property
    def _known(self) -> Ints:
        return known_pairs(self._graph, self._rules.kind(self._target))

    @cached_property
    def _intercepts(self) -> dict[Task, float]:
        return {task: self._rules.output(task).intercept for task in TASKS}

    @cached_property
    def _leading(self) -> list[tuple[Body, float]]:
        return [one for one in listed_bodies(self._rules)[:MOST_CLAUSES] if not is_adjustment(*one)]


def _fact_terms(graph: IndexedGraph, target: str, rules: Rules) -> Terms:
    if rules.weights(Branch):
        from .branch_terms import BranchTerms  # It alone needs torch.

        return BranchTerms(graph, rules)
    if rules.is_graded:
        from .graded_terms import GradedTerms

        return GradedTerms(graph, rules)
    if rules.weights(Clause) or not rules.outputs["fact"].operands:
        return ClauseTerms(graph, rules)
    return WalkTerms(graph, target, rules, TASKS[:1])


def winners(groups: Ints, scores: Floats, room: Ints | int = 1) -> Bools:
    """[pair]: whether fewer than `room` others of its group score as high."""
    order, wins = np.lexsort((-scores, groups)), np.zeros(len(groups), np.bool_)
    groups, scores = groups[order], scores[order]
    first_out = np.searchsorted(groups, groups) + np.broadcast_to(room, len(order))[order].clip(0)
    is_contested = first_out < np.searchsorted(groups, groups, "right")
    wins[order] = ~is_contested | (scores[first_out.clip(max=len(order) - 1)] < scores - TIE)
    return wins
