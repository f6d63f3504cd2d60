"""Applies the theory of a class or a property to a graph. It ranks by its own scores."""

from collections.abc import Iterator, Mapping

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._base.threads import map_in_threads
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.bodies import known_pairs
from kg_lnn._grounding.clauses import covered_pairs
from kg_lnn._rules.model import TIE, MinedRules
from kg_lnn._rules.tree import ClassHead
from .clause_sums import STARTS_AT_ONCE, ClauseSums


class NodePredictor(ClauseSums):
    def __init__(self, graph: IndexedGraph, target: str, rules: MinedRules, shown: Mapping[str, str]) -> None:
        super().__init__(graph, target, rules, shown)
        self._is_class, self._nodes = rules.kind is ClassHead, len(graph.entities)
        self._known = known_pairs(graph, rules.kind(target))

    def rankings(self, starts: Ints, *, from_tail: bool) -> Floats:
        """[start, id]. A class has one query, which every node answers. A value answers only if a clause gives it or
        some node has it.
        """
        nodes = np.arange(self._nodes)
        if self._is_class:
            return np.tile(self.scores(nodes, nodes), (len(starts), 1))
        scores = np.full((len(starts), self._graph.width), -np.inf)
        for row, start in zip(scores, starts, strict=True):
            if from_tail:
                row[nodes] = self.scores(nodes, np.full_like(nodes, start))
            else:
                _, values, own = self._covered(np.array([start]))
                row[self._known[:, 1]] = self._bias
                row[values] = own
        return scores

    def answer_scores(self, start: int, answers: Ints, *, from_tail: bool) -> Floats:
        if self._is_class:
            return self.scores(answers, answers)
        return super().answer_scores(start, answers, from_tail=from_tail)

    def tie_breaks(self, heads: Ints, tails: Ints) -> Floats:
        return np.zeros(len(heads))

    def new_pairs(self, cutoff: float, threads: int) -> Iterator[tuple[Ints, Ints, Floats]]:
        lacking = np.setdiff1d(np.arange(self._nodes), self._known[:, 0])

        parts = np.split(lacking, range(STARTS_AT_ONCE, len(lacking), STARTS_AT_ONCE))
        return map_in_threads(lambda nodes: self.best_pairs(nodes, cutoff), parts, threads)

    def best_pairs(self, nodes: Ints, cutoff: float) -> tuple[Ints, Ints, Floats]:
        """For each node, the fact that scores highest, unless another ties with it."""
        heads, tails, scores = self._covered(nodes)
        best = winners(heads, scores) & (scores >= cutoff)
        return heads[best], tails[best], scores[best]

    def _covered(self, starts: Ints) -> tuple[Ints, Ints, Floats]:
        heads, tails, holding = covered_pairs(
            self._clauses, starts, self._nodes if self._is_class else self._graph.width
        )
        return heads, tails, self._summed(holding)


def winners(groups: Ints, scores: Floats, room: Ints | int = 1) -> Bools:
    """[pair]: whether fewer than `room` others of its group score as high."""
    order, wins = np.lexsort((-scores, groups)), np.zeros(len(groups), np.bool_)
    groups, scores = groups[order], scores[order]
    first_out = np.searchsorted(groups, groups) + np.broadcast_to(room, len(order))[order].clip(0)
    is_contested = first_out < np.searchsorted(groups, groups, "right")
    wins[order] = ~is_contested | (scores[first_out.clip(max=len(order) - 1)] < scores - TIE)
    return wins
