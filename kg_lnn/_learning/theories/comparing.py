"""Decides whether a wide sum should stand in for a theory that misses most of its relation's facts."""

import numpy as np

from kg_lnn._base.arrays import Bools
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._grounding.queries import Queries
from kg_lnn._learning import priors
from kg_lnn._learning.context import Context
from kg_lnn._learning.rankings.wide import Rankings, Wide
from kg_lnn._learning.target import Target
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE, Comparison
from .covering import Found

_LEAST_MRR = 1 / 3


def wide_may_win(context: Context, rankings: Rankings, clauses: list[Found], target: Target) -> bool:
    """Whether to fit the wide sum.

    Not if both rankings' held-out MRR is low, since its F1 would be too. Nor beside a mirror, which both would have.
    """
    if context.job.settings.rule_set != "auto" or target.mirrors:
        return False
    if not any(len(ranks) and ranks[:, 0].mean() >= _LEAST_MRR for _, ranks, _ in rankings.ranks):
        return False
    most_recall = 1 / priors.WIDE_LEAD if context.budget.doubts_theories else 0
    return bool(_inferred(target, clauses, target.facts).mean() <= most_recall)


def wide_advantage(wide: Wide, clauses: list[Found], target: Target) -> Comparison | None:
    """Both are judged on the pairs that the wide sum held out, each at the default least confidence.

    A sum with more paths than the relation has facts is not worth reading, and its few held-out facts prove little.
    """
    if not wide.infers or len(wide.fitted.model.paths) > target.size:
        return None
    held = ~np.isnan(wide.fitted.held_out)
    query, column = (part[held] for part in wide.examples.pairs)
    queries = wide.examples.queries.take(query)._replace(partner=wide.examples.ends[query, column])
    is_known, weight = column == 0, wide.examples.weight[query, column]
    by_wide = wide.fitted.held_out[held] >= wide.confidence.cutoff(DEFAULT_MIN_CONFIDENCE)
    if not by_wide[is_known].any():
        return None
    short_f1, wide_f1 = (
        round(float(2 * weight[one & is_known].sum() / (weight[one].sum() + weight[is_known].sum())), 3)
        for one in (_inferred(target, clauses, queries), by_wide)
    )
    return (
        Comparison(short_f1, wide_f1)
        if wide_f1 >= max(priors.LEAST_WIDE_F1, priors.WIDE_LEAD * short_f1)
        else None
    )


def _inferred(target: Target, clauses: list[Found], queries: Queries) -> Bools:
    inferred = np.zeros(len(queries.start), np.bool_)
    for one in clauses:
        if one.confidence >= DEFAULT_MIN_CONFIDENCE:
            inferred |= GroundedClause(target.graph, one.literals).holds(queries)
    return inferred
