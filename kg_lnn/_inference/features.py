"""Counts the paths, conditions and rules with a constant of one output, each by itself, for given pairs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kg_lnn._base.arrays import Ints, first_of_runs
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.bodies import condition_of, path_of
from kg_lnn._grounding.constants import COUNT_FOR_CERTAINTY, ConstantRules
from kg_lnn._grounding.cpu.conditions import conditions_at_start
from kg_lnn._grounding.queries import Queries
from kg_lnn._grounding.trie import Trie, build_trie, reverse
from kg_lnn._rules.tree import (
    FIGURES,
    HEAD,
    TAIL,
    Body,
    Branch,
    Clause,
    Constants,
    Pred,
    condition_variable,
    is_path,
)

_ENDS_FOR_QUERY = 32


class Feature(NamedTuple):
    """A body, and a way to count it."""

    body: Body
    damped: bool = False
    figure: str = ""


class Counts(NamedTuple):
    query: Ints
    feature: Ints
    times: Any  # an array, or a tensor if the walks were


class Features:
    def __init__(
        self, graph: IndexedGraph, output: Pred, constants: ConstantRules, *, from_tail: bool
    ) -> None:
        self._graph, self._constants, self._from_tail = graph, constants, from_tail
        self.offsets = sorted({grade.offset for grade, _ in output.signed() if grade.offset is not None})
        numbers: dict[Feature, int] = {}

        def number(feature: Feature) -> int:
            return numbers.setdefault(feature, len(numbers))

        # [term]: its place among the output's operands, its feature, its grade (0 for holding at all) and its sign.
        self.terms = np.array(
            [
                (
                    i,
                    number(Feature(grade.body, grade.damped, grade.figure)),
                    [None, *self.offsets].index(grade.offset),
                    weight >= 0 or -1,
                )
                for i, (grade, weight) in enumerate(output.signed())
                if not isinstance(grade.body, Clause | Branch)
            ],
            np.int64,
        ).reshape(-1, 4)
        bodies = dict.fromkeys(one.body for one in numbers)
        paths = {
            body: path for body in bodies if is_path(body) and (path := path_of(graph, body)) is not None
        }
        self._trie = build_trie(
            [reverse(one) if from_tail else one for one in paths.values()],
            damped=any(one.damped for one in numbers),
        )
        self._of_path = np.array(
            [[number(Feature(body, damped)) for body in paths] for damped in (False, True)], np.int64
        )
        self._of_condition = {end: np.full(graph.conditions.degree + 1, -1) for end in (HEAD, TAIL)}
        for body in (one for one in bodies if not is_path(one) and not isinstance(one, Constants)):
            if (condition := condition_of(graph, body)) is not None:
                self._of_condition[condition_variable(body)][condition] = number(Feature(body))
        ends = (HEAD, TAIL) if from_tail else (TAIL, HEAD)
        self._of_figure = np.array(
            [numbers.get(Feature(Constants(end), False, one), -1) for end in ends for one in FIGURES]
        )
        self.listed = list(numbers)

    def counts(
        self, queries: Queries, count_walks: Callable[[Trie, Queries, Ints], tuple[Any, ...]]
    ) -> list[Counts]:
        """The queries go from head to tail. `count_walks` gives the fields of `WalkCounts`."""
        own = queries.turned() if self._from_tail else queries
        first, ends, query_of = _sharing_starts(own)
        cell, path, walks, damped = count_walks(self._trie, own.take(first), ends)
        found = [Counts(query_of[cell], self._of_path[0, path], walks)]
        if self._trie.damped:
            found.append(Counts(query_of[cell], self._of_path[1, path], 1 + damped))
        for end, at in ((HEAD, queries), (TAIL, queries.turned())):
            met = conditions_at_start(self._graph.conditions, at).tocoo()
            found.append(_used(met.row, self._of_condition[end][met.col], met.data))
        if self._of_figure.max() >= 0:
            query, figure, value = self._constants.figures(
                own, own.partner[:, None].copy(), from_tail=self._from_tail
            )
            found.append(_used(query, self._of_figure[figure], 1 + COUNT_FOR_CERTAINTY * value))
        return found

    def gains(self, weights: Any, times: Any) -> Any:
        """[entry]: what it adds to a score, from its feature's `weights`, [entry, grade]. Arrays or tensors will do."""
        gains = weights[:, 0] * times.clip(max=1)
        for grade, offset in enumerate(self.offsets, 1):
            gains = gains + weights[:, grade] * (times - 1).clip(min=0) / (times.clip(min=1) + offset)
        return gains


def _used(query: Ints, feature: Ints, times: Any) -> Counts:
    return Counts(*(column[feature >= 0] for column in (query, feature, times)))


def _sharing_starts(queries: Queries) -> tuple[Ints, Ints, Ints]:
    """Groups the queries that can share their walks, as they have the same start and hide nothing.

    It returns the first query of each group, [group, column]: the partners, and [cell]: their queries.
    """
    hides = np.asarray((queries.hidden >= 0).any(axis=1))
    order = np.lexsort((queries.start, hides))
    is_first = (
        first_of_runs(queries.start[order]) | hides[order] | (np.arange(len(order)) % _ENDS_FOR_QUERY == 0)
    )
    group, first = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
    column = np.arange(len(order)) - first[group]
    query_of = np.full((len(first), column.max(initial=0) + 1), -1)
    query_of[group, column] = order
    return (
        order[first],
        np.where(query_of < 0, -1, queries.partner[query_of]).astype(np.int32),
        query_of.ravel(),
    )
