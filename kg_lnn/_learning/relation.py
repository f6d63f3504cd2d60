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
from .rankings.wide import Wide, learn_rankings, learn_wide, wide_rules
from .restating import find_restatements
from .target import Target
from .theories.comparing import wide_advantage, wide_may_win
from .theories.learning import Restated, most_clauses, search_clauses, stated_clauses, with_theory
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
            if not job.rules_off.covers(target.name, clause)
        ]
        context = context.without_facts(np.concatenate([one.edges for one in found]))
        hidden = replace(target, graph=context.graph)
        target, candidates = hidden, find_candidates(context, hidden, random)
    stated = stated_clauses(context, target.name, most_walks(target))
    # Held-out facts cannot tell the two apart where a mirror, which both would have, explains most of them.
    is_compared = rule_set == "auto" and stated is None and not target.mirrors and not found
    rankings = learn_rankings(context, target, candidates, random)

    def by_wide_sum(wide: Wide) -> MinedRules:
        return backed_rules(
            context, target, wide_rules(target, rankings, wide, why_no_rule(target, candidates)), wide
        )

    if rule_set == "wide":
        wide = learn_wide(context, target, candidates, rankings, random)
        return with_quality(by_wide_sum(wide), target, *rankings.ranks)
    # A stream of its own, so that the theory is the same whether or not the wide sum is fitted.
    for_theory = context.random(target.name).spawn(1)[0]
    if stated is None:
        mined = search_clauses(context, target, candidates, rankings.choices, for_theory)
        if is_compared and wide_may_win(context.budget, rankings, mined, target):
            wide = learn_wide(context, target, candidates, rankings, random)
            if comparison := wide_advantage(wide, mined, target):
                rules = replace(by_wide_sum(wide), comparison=comparison)
                if rules.confidence.cutoff(DEFAULT_MIN_CONFIDENCE) < np.inf:
                    return with_quality(rules, target, *rankings.ranks)
        stated = [one.literals for one in mined]
    reason = why_no_rule(target, candidates, "no short clause predicts its facts well enough")
    rules, most = wide_rules(target, rankings, None, reason), most_clauses(context)
    # The restating paths give way where there is no room, since they infer next to nothing.
    if stated or restated:
        rules = with_theory(rules, context, target, stated, for_theory, restated[: most - len(stated)])
    # The rankings were measured without the edges that restate the facts, and would do far better with them.
    return rules if found else with_quality(rules, target, *rankings.ranks)
