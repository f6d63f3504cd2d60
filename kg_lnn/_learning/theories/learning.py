"""Learns a relation's theory: searches for its clauses, counts them exactly, and trains its operators."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._grounding.trie import Path
from kg_lnn._learning import priors
from kg_lnn._learning.calibration import calibrate
from kg_lnn._learning.candidates import Candidates
from kg_lnn._learning.context import Context
from kg_lnn._learning.target import Target
from kg_lnn._rules.clauses import MOST_CLAUSES
from kg_lnn._rules.model import Rules, Statistics
from kg_lnn._rules.network import with_clauses
from kg_lnn._rules.printer import clause_text
from kg_lnn._rules.tree import Literals, Pred
from .covering import Found, cover
from .literals import given_table, mined_table
from .patterns import Patterns, count_patterns, mirror_clauses
from .training import train

_log = logging.getLogger("kg_lnn")
_MOST_STATED_WALKS = 100_000_000
_LEAST_CONFIDENCE = 0.5
# A relation with no clause that good gets a few weaker ones, for those who lower the least confidence.
_LEAST_WEAK_CONFIDENCE, _MOST_WEAK = 0.2, 3


class Restated(NamedTuple):
    """A clause that restates the relation, and its figures from before its edges were hidden."""

    literals: Literals
    counts: Statistics


def search_clauses(
    context: Context,
    target: Target,
    candidates: Candidates,
    paths: Sequence[Path],
    random: np.random.Generator,
) -> list[Found]:
    """Searches among mined or given clauses. Mirrors are hidden from it, and stand first in what it finds."""
    mirrors, most = list(mirror_clauses(target).values()), most_clauses(context)
    if (given := context.job.given_clauses.get(target.name)) is None:
        table = mined_table(context, target, paths, candidates.tried, random)
    else:
        table, mirrors = given_table(context, target, given, random), [one for one in mirrors if one in given]
    context.check_stop()

    def is_allowed(literals: Literals) -> bool:
        return not context.job.rules_off.covers(target.name, literals)

    found = [Found(one, 1.0) for one in mirrors if is_allowed(one)][:most]
    found += cover(table, most - len(found), _LEAST_CONFIDENCE, is_allowed)
    return found or cover(table, min(most, _MOST_WEAK), _LEAST_WEAK_CONFIDENCE, is_allowed)


def stated_clauses(context: Context, name: str, spare_walks: int = 0) -> list[Literals] | None:
    """The given clauses, if they are few enough to be the theory as they stand."""
    graph, given = context.graph, context.job.given_clauses.get(name)
    if given is None or len(given) > most_clauses(context):
        return None
    kept = []
    for literals in given:
        if GroundedClause(graph, literals).work() > _MOST_STATED_WALKS + spare_walks:
            text = clause_text(name, literals, graph.vocabulary.short_names(graph.relations))
            _log.warning("%s is left out: it has over %s walks to follow", text, f"{_MOST_STATED_WALKS:,}")
        elif not context.job.rules_off.covers(name, literals):
            kept.append(literals)
    return kept


def most_clauses(context: Context) -> int:
    return min(MOST_CLAUSES, context.job.settings.max_rules or MOST_CLAUSES)


def with_theory(
    rules: Rules,
    context: Context,
    target: Target,
    clauses: Sequence[Literals],
    random: np.random.Generator,
    restated: Sequence[Restated] = (),
) -> Rules:
    """The same rankings, with these clauses to decide the facts. Each of the `restated` is a pattern of its own."""
    patterns, statistics = Patterns(np.zeros((0, 0), np.bool_), np.zeros(0), np.zeros(0)), list[Statistics]()
    if clauses:
        patterns, statistics = count_patterns(target, clauses, context.false_pairs(target.name), random)
    for literals, counts in reversed(restated):
        holding = np.pad(patterns.holding, ((0, 1), (1, 0)))
        holding[-1, 0] = True
        patterns = Patterns(
            holding, np.append(patterns.known, counts.support), np.append(patterns.absent, counts.absent + 1)
        )
        clauses, statistics = [literals, *clauses], [counts, *statistics]
    return decided_by(rules, train(clauses, patterns), patterns, statistics)


def decided_by(rules: Rules, output: Pred, patterns: Patterns, statistics: Sequence[Statistics]) -> Rules:
    """The rules with this output for facts, calibrated on the patterns."""
    added = np.array(output.weights) * [counts.support for counts in statistics]
    shares = (added / max(added.sum(), 1e-9)).round(4).tolist()
    counted = [replace(counts, importance=share) for counts, share in zip(statistics, shares, strict=True)]
    factors = [round(priors.CLAUSE_IN_RANKING * counts.confidence**3, 4) for counts in statistics]
    confidence = calibrate(patterns.holding @ output.weights, patterns.known, patterns.absent)
    return replace(with_clauses(rules, output, counted, factors), confidence=confidence, no_rule=None)
