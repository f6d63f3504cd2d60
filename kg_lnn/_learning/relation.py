"""Learns a relation's rankings, and then the theory or the wide sum that decides its facts."""

from dataclasses import replace

import numpy as np

from kg_lnn._grounding.bodies import path_steps
from kg_lnn._rules.clauses import path_match
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE, MinedRules
from .candidates import Candidates, find_candidates, why_no_rule
from .context import Context
from .rankings.backing import backed_rules
from .rankings.quality import with_quality
from .rankings.wide import Wide, learn_wide, rankings_only
from .restating import find_restatements
from .target import Target
from .theories.comparing import wide_advantage
from .theories.learning import Restated, TheorySearch, most_clauses, stated_clauses, with_theory
from .theories.literals import most_walks
from .theories.patterns import count_patterns


def learn_relation(
    context: Context, target: Target, candidates: Candidates, random: np.random.Generator
) -> MinedRules:
    job, rule_set, restated = context.job, context.job.settings.rule_set, list[Restated]()
    is_given = target.name in job.given_paths or target.name in job.given_clauses
    # A wide sum has no place for a restating path once it is hidden, so one that infers something stays in view.
    found = (
        []
        if is_given
        else [one for one in find_restatements(target, candidates) if one.is_exact or rule_set != "wide"]
    )
    if found:
        clauses = [(path_match(path_steps(target.graph, one.path)),) for one in found]
        restated = [
            Restated(clause, count_patterns(target, [clause], context.false_pairs(target.name), random)[1][0])
            for clause in clauses
            if frozenset(clause) not in job.clauses_off.get(target.name, ())
        ]
        context = context.without_facts(np.concatenate([one.edges for one in found]))
        hidden = replace(target, graph=context.graph)
        target, candidates = hidden, find_candidates(context, hidden, random)
    stated = stated_clauses(context, target.name, most_walks(target))
    # Held-out facts cannot tell the two apart where a mirror, which both would have, explains most of them.
    is_compared = rule_set == "auto" and stated is None and not target.mirrors and not found
    wide = learn_wide(context, target, candidates, random, for_facts=rule_set == "wide" or is_compared)
    if rule_set == "wide":
        return with_quality(backed_rules(context, target, wide), target, *wide.ranks)
    # A stream of its own, so that the theory is the same whether or not the wide sum was fitted.
    random = context.random(target.name).spawn(1)[0]
    if stated is None:
        search = TheorySearch(context, target, candidates, wide.paths, random)
        if is_compared and (better := _if_better(context, target, wide, search)):
            return with_quality(better, target, *wide.ranks)
        stated = [one.literals for one in search.clauses]
    reason = why_no_rule(target, candidates, "no short clause predicts its facts well enough")
    rules, most = rankings_only(wide.rules, reason), most_clauses(context)
    # The restating paths give way where there is no room, since they infer next to nothing.
    if stated or restated:
        rules = with_theory(rules, context, target, stated, random, restated[: most - len(stated)])
    return with_quality(rules, target, *wide.ranks)


def _if_better(context: Context, target: Target, wide: Wide, search: TheorySearch) -> MinedRules | None:
    if not (comparison := wide_advantage(wide, search, target)):
        return None
    rules = backed_rules(context, target, wide)
    is_confident = rules.confidence.cutoff(DEFAULT_MIN_CONFIDENCE) < np.inf
    return replace(rules, comparison=comparison) if is_confident else None
