"""Decides on held-out facts whether a relation's wide sum is clearly better than its theory."""

import numpy as np

from kg_lnn._base.arrays import Bools, Floats
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._grounding.queries import Queries
from kg_lnn._learning.budget import Budget
from kg_lnn._learning.rankings.wide import Rankings, Wide
from kg_lnn._learning.target import Target
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE, Comparison
from .covering import Found
from .learning import TheorySearch

_LEAST_GAP, _LEAST_STANDARD_ERRORS = 0.1, 1.2
# Hundreds of rules are not worth reading for less than this.
_LEAST_WIDE_F1, _LEAST_MRR = 1 / 2, 1 / 3
# How much better a theory may look on the facts that it was searched on, and still lose on others.
_OPTIMISM = 0.03


def wide_may_win(budget: Budget, rankings: Rankings, search: TheorySearch) -> bool:
    """A sum that finds half the held-out facts ranks most of those first, so the rankings tell where none can."""
    if not budget.doubts_theories and any(one.confidence >= DEFAULT_MIN_CONFIDENCE for one in search.clauses):
        return False
    return any(len(ranks) and ranks[:, 0].mean() >= _LEAST_MRR for _, ranks in rankings.ranks)


def wide_advantage(wide: Wide, search: TheorySearch, target: Target) -> Comparison | None:
    """Both are judged on the pairs that the wide sum held out, each at the default least confidence."""
    if not wide.infers:
        return None
    held = ~np.isnan(wide.fitted.held_out)
    query, column = (part[held] for part in wide.examples.pairs)
    queries = wide.examples.queries.take(query)._replace(partner=wide.examples.ends[query, column])
    is_known, fold = column == 0, wide.examples.fold[query, column]
    weight = wide.examples.weight[query, column]
    by_wide = wide.fitted.held_out[held] >= wide.confidence.cutoff(DEFAULT_MIN_CONFIDENCE)
    if not by_wide[is_known].any():
        return None
    wide_f1, wide_terms = _f1(by_wide, is_known, weight)
    seen_f1, _ = _f1(_inferred(target, search.clauses, queries), is_known, weight)
    if wide_f1 < max(_LEAST_WIDE_F1, seen_f1 - _OPTIMISM):
        return None
    by_theory = np.zeros(len(fold), np.bool_)
    for i in range(target.held_folds):
        by_theory[fold == i] = _inferred(target, search.without_fold(i), queries.take(fold == i))
    short_f1, short_terms = _f1(by_theory, is_known, weight)
    error = np.sqrt(np.sum((wide_terms - short_terms) ** 2))
    is_clear = wide_f1 - short_f1 > max(_LEAST_GAP, _LEAST_STANDARD_ERRORS * error)
    return Comparison(round(short_f1, 3), round(wide_f1, 3)) if is_clear else None


def _inferred(target: Target, clauses: list[Found], queries: Queries) -> Bools:
    inferred = np.zeros(len(queries.start), np.bool_)
    for one in clauses:
        if one.confidence >= DEFAULT_MIN_CONFIDENCE:
            inferred |= GroundedClause(target.graph, one.literals).holds(queries)
    return inferred


def _f1(inferred: Bools, is_known: Bools, weight: Floats) -> tuple[float, Floats]:
    """Also [pair]: each pair's part in it to first order, whose squares add up to its variance."""
    right, counted = 2 * weight * (inferred & is_known), weight * inferred + weight * is_known
    total = counted.sum()
    return float(right.sum() / total), (right - right.sum() / total * counted) / total
