"""Finds the clauses that tell some nodes from others."""

import bisect
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from kg_lnn._base.arrays import Bools
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._grounding.condition import Condition
from kg_lnn._grounding.queries import pairs_in_view
from kg_lnn._learning.conditions.likelihood import signed_gains
from kg_lnn._learning.conditions.scales import Cut
from kg_lnn._learning.context import Context
from kg_lnn._learning.theories.bits import Sample
from kg_lnn._learning.theories.learning import most_clauses
from kg_lnn._rules.clauses import clause_problem
from kg_lnn._rules.formulas import comparisons_in
from kg_lnn._rules.tree import ORDERS, ClassHead, ClauseLiteral, Compare, Head, Literals, Match, Not
from .branches import mine_branches
from .search import Clause, TheoryFinder

_LEAST_CONFIDENCE = 0.5
_GRID = 8


def find_clauses(
    context: Context,
    head: Head,
    examples: Sample,
    domain: Condition | None,
    ending: Literals = (),
    weakest: float = _LEAST_CONFIDENCE,
) -> list[Literals]:
    """If none is more often right than wrong, those above `weakest` will do.

    Args:
        domain: What the examples have in common. A clause that would hold for other nodes too asks for it.
        ending: Literals that every clause ends with.
    """
    graph, branches = context.graph, mine_branches(context, head, examples)

    @cache
    def literals(clause: Clause) -> Literals:
        own: list[ClauseLiteral] = [branches[i].match() for i in sorted(clause) if i >= 0]
        own += [Not(branches[-1 - i].match()) for i in sorted(clause, reverse=True) if i < 0]
        return within(graph, domain, tuple(own))

    def is_allowed(clause: Clause) -> bool:
        return not clause_problem(literals(clause), ClassHead) and not context.job.rules_off.covers(
            head.name, (*literals(clause), *ending)
        )

    finder = TheoryFinder(examples, branches, most_clauses(context), is_allowed)
    found = finder.theory(_LEAST_CONFIDENCE) or (
        finder.theory(weakest) if weakest < _LEAST_CONFIDENCE else []
    )
    return [(*one, *ending) for one in _tuned(context, examples, list(map(literals, found)))]


def within(graph: IndexedGraph, domain: Condition | None, literals: Literals) -> Literals:
    """The clause, with the domain put first if it holds for some node outside."""
    if domain is None:
        return literals
    outside = np.setdiff1d(np.arange(len(graph.entities)), domain.members(graph))
    is_needed = all(isinstance(one, Not) for one in literals) or len(
        GroundedClause(graph, literals).pairs(outside)
    )
    return (domain.match(graph), *literals) if is_needed else literals


def _tuned(context: Context, examples: Sample, theory: list[Literals]) -> list[Literals]:
    """Moves each threshold to where it does best beside the rest of the theory."""
    graph, real = context.graph, examples.position >= 0
    queries, labels = (
        pairs_in_view(examples.position[real], examples.position[real]),
        examples.labels[:, real],
    )

    def holds(clause: Literals) -> Bools:
        return GroundedClause(graph, clause).holds(queries)

    def tuned(clause: Literals, test: Compare, others: list[Literals]) -> Literals:
        covered = np.any([np.zeros(len(queries.start), np.bool_), *map(holds, others)], axis=0)
        scale = next(one for one in context.scales if one.name == test.properties[0])
        keys = np.unique(scale.keys)[:: 1 if test.operator == ">=" else -1].tolist()

        def moved(first: int, last: int) -> Literals:
            return _replaced(
                clause, test, scale.threshold(graph, test.variables[0], Cut(0.0, keys[last], keys[first - 1]))
            )

        def gain(literals: Literals) -> float:
            return float(signed_gains(*labels @ (covered | holds(literals)), *labels.sum(axis=1)))

        return max(
            [moved(*_best_places(cache(lambda place: gain(moved(place, place))), len(keys))), clause],
            key=gain,
        )

    for i, clause in enumerate(list(theory)):
        for test in dict.fromkeys(one for literal in clause for one in comparisons_in(literal)):
            if test.constant and test.operator in ORDERS:
                theory[i] = tuned(theory[i], test, theory[:i] + theory[i + 1 :])
    return theory


def _best_places(gain: Callable[[int], float], count: int) -> tuple[int, int]:
    """The first and last of a run of places from 1 to count − 1 that gain most, by ever finer grids."""
    low, high = 1, count - 1
    while True:
        grid = sorted(set(np.linspace(low, high, _GRID).round().astype(int).tolist()))
        best = max(grid, key=gain)
        if high - low < _GRID:
            break
        low, high = grid[max(0, grid.index(best) - 1)], grid[min(len(grid) - 1, grid.index(best) + 1)]
    first = 1 + bisect.bisect_left(range(1, best), True, key=lambda place: gain(place) == gain(best))
    return first, best + bisect.bisect_left(
        range(best + 1, count), True, key=lambda place: gain(place) != gain(best)
    )


def _replaced(clause: Literals, old: Compare, new: Compare) -> Literals:
    def changed(match: Match) -> Match:
        return replace(match, parts=tuple(new if part == old else part for part in match.parts))

    return tuple(Not(changed(one.operand)) if isinstance(one, Not) else changed(one) for one in clause)
