"""Decides on held-out facts whether a relation's wide sum is clearly better than its theory."""

import numpy as np

from kg_lnn._base.arrays import Bools, Floats
from kg_lnn._graph.adjacency import neighbours
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._grounding.queries import Queries, hiding_nothing
from kg_lnn._inference.ranking import batches
from kg_lnn._inference.scorer import Scorer
from kg_lnn._learning.budget import Budget
from kg_lnn._learning.rankings.wide import Rankings, Wide
from kg_lnn._learning.target import Target
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE, Comparison
from .covering import Found
from .gaps import MISSING_FOR_KNOWN
from .learning import TheorySearch

_LEAST_GAP, _LEAST_STANDARD_ERRORS = 0.05, 1.2
# Hundreds of rules are not worth reading for less than this.
_LEAST_WIDE_F1 = 1 / 3
# How much better a theory may look on the facts that it was searched on, and still lose on others.
_OPTIMISM = 0.03
_GAPS_TRIED = 24


def wide_may_win(budget: Budget, rankings: Rankings, search: TheorySearch) -> bool:
    """A sum that finds a third of the held-out facts ranks about as many first, so the rankings tell where none can."""
    if not budget.doubts_theories and any(one.confidence >= DEFAULT_MIN_CONFIDENCE for one in search.clauses):
        return False
    return any(len(ranks) and ranks[:, 0].mean() >= _LEAST_WIDE_F1 for _, ranks in rankings.ranks)


def wide_advantage(wide: Wide, search: TheorySearch, target: Target) -> Comparison | None:
    """Both are judged on the pairs that the wide sum held out, each at the default least confidence."""
    if not wide.infers:
        return None
    held = ~np.isnan(wide.fitted.held_out)
    query, column = (part[held] for part in wide.examples.pairs)
    queries = wide.examples.queries.take(query)._replace(partner=wide.examples.ends[query, column])
    is_known, fold = column == 0, wide.examples.fold[query, column]
    weight = wide.examples.weight[query, column] * np.where(is_known, MISSING_FOR_KNOWN, 1)
    by_wide = wide.fitted.held_out[held] >= wide.confidence.cutoff(DEFAULT_MIN_CONFIDENCE)
    if not by_wide[is_known].any():
        return None
    wide_f1, _ = _f1(by_wide, is_known, weight)
    gap_errors = _gap_errors(search.clauses) * weight[is_known].sum()
    seen_f1, _ = _f1(_inferred(target, search.clauses, queries), is_known, weight, gap_errors)
    if wide_f1 < max(_LEAST_WIDE_F1, seen_f1 - _OPTIMISM):
        return None
    gap_errors = _errors_in_gaps(wide, target, queries.take(is_known & (fold == 0))) * weight[is_known].sum()
    wide_f1, wide_terms = _f1(by_wide, is_known, weight, gap_errors)
    if wide_f1 < max(_LEAST_WIDE_F1, seen_f1 - _OPTIMISM):
        return None
    by_theory, gap_errors = np.zeros(len(fold), np.bool_), 0.0
    for i in range(target.held_folds):
        clauses = search.without_fold(i)
        by_theory[fold == i] = _inferred(target, clauses, queries.take(fold == i))
        gap_errors += _gap_errors(clauses) * weight[is_known & (fold == i)].sum()
    short_f1, short_terms = _f1(by_theory, is_known, weight, gap_errors)
    error = np.sqrt(np.sum((wide_terms - short_terms) ** 2))
    is_clear = wide_f1 - short_f1 > max(_LEAST_GAP, _LEAST_STANDARD_ERRORS * error)
    return Comparison(round(short_f1, 3), round(wide_f1, 3)) if is_clear else None


def _errors_in_gaps(wide: Wide, target: Target, facts: Queries) -> float:
    """For each hidden fact, how many wrong ones the wide sum infers at its ends only because it is hidden.

    A sum can learn that a node with no fact must lack one. In a complete graph, no absent pair shows what that costs.
    """
    graph, facts = target.graph, facts.take(slice(_GAPS_TRIED))
    cutoff, errors = wide.confidence.cutoff(DEFAULT_MIN_CONFIDENCE), 0
    for from_tail, hidden in ((False, facts), (True, facts.turned())):
        scorer = Scorer(graph, wide.fitted.without_first_fold, from_tail=from_tail)
        for part in batches(len(hidden.start), len(graph.entities)):
            queries = hidden.take(part)
            before, after = (scorer.rows(one) >= cutoff for one in (hiding_nothing(queries.start), queries))
            for row, start in zip(after, queries.start.tolist(), strict=True):
                row[start] = row[neighbours(graph.adjacency, start, step_of(target.relation, from_tail))] = (
                    False
                )
            errors += int(np.count_nonzero(after & ~before))
    return errors / max(1, len(facts.start))


def _gap_errors(clauses: list[Found]) -> float:
    return sum(one.gap_errors for one in clauses if one.confidence >= DEFAULT_MIN_CONFIDENCE)


def _inferred(target: Target, clauses: list[Found], queries: Queries) -> Bools:
    inferred = np.zeros(len(queries.start), np.bool_)
    for one in clauses:
        if one.confidence >= DEFAULT_MIN_CONFIDENCE:
            inferred |= GroundedClause(target.graph, one.literals).holds(queries)
    return inferred


def _f1(inferred: Bools, is_known: Bools, weight: Floats, more_wrong: float = 0) -> tuple[float, Floats]:
    """Also [pair]: each pair's part in it to first order, whose squares add up to its variance."""
    right, counted = 2 * weight * (inferred & is_known), weight * inferred + weight * is_known
    total = counted.sum() + more_wrong
    return float(right.sum() / total), (right - right.sum() / total * counted) / total
