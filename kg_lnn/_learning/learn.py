"""The method on one page. pool.py runs it for a list of targets, side by side.

A target's network is literals, under constrained ANDs, under up to three PRED outputs: one decides facts, and two rank
tails and heads. A theory, a wide sum and a template differ only in the bodies that the output for facts weighs.
"""

from dataclasses import replace

import numpy as np

from kg_lnn._rules.clauses import compares_values
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE, Rules, undirected_in
from kg_lnn._rules.tree import ClassHead, ValueHead
from .candidates import Candidates, find_candidates, has_nothing_in_common, why_no_rule
from .context import Context
from .graded.identity import learn_matcher
from .graded.relations import with_likeness
from .nodes.classes import learn_class
from .nodes.properties import learn_property
from .rankings.backing import backed_rules
from .rankings.quality import with_quality
from .rankings.wide import Rankings, learn_rankings, learn_wide, no_rules, wide_rules
from .restating import find_restatements, restated_clauses
from .target import Target, sample_target
from .templates.chains import chain_template
from .theories.comparing import wide_advantage, wide_may_win
from .theories.learning import Restated, most_clauses, search_clauses, stated_clauses, with_theory


def learn_target(context: Context, name: str) -> Rules:
    head, random = context.job.heads[name], context.random(name)
    if name in context.job.templates:
        from .templates.learning import learn_template  # Only templates need torch.

        return learn_template(Rules(0), context, context.job.templates[name], random)
    if isinstance(head, ClassHead):
        return learn_class(context, head, random)
    if isinstance(head, ValueHead):
        return learn_property(context, head, random)
    if context.job.says_same(name):
        return learn_matcher(
            context.graph, name, context.false_pairs(name), random, context.job.given_clauses.get(name)
        )
    return _learn_relation(context, context.graph.relation_ids[name], random)


def _learn_relation(context: Context, relation: int, random: np.random.Generator) -> Rules:
    if not len(context.graph.pairs(relation)):
        return no_rules(0, "none of its facts is at least half true")

    # 1. Sample some facts. Each is hidden from its own evidence, together with its mirrors.
    target = sample_target(
        context.graph, relation, context.budget, random, undirected_in(context.job.constraints)
    )

    # 2. Mine the paths that join their ends. One that restates the relation would explain all, so its edges are hidden.
    candidates = find_candidates(context, target, random)
    if has_nothing_in_common(context, target, candidates):
        none = no_rules(target.size, why_no_rule(target, candidates))
        return with_likeness(none, context, target, random)
    restatements = find_restatements(context, target, candidates)
    restated = restated_clauses(context, target, restatements, random)
    if restatements:
        context = context.without_facts(np.concatenate([one.edges for one in restatements]))
        target = replace(target, graph=context.graph)
        candidates = find_candidates(context, target, random)

    # 3. Count the paths' walks to the facts and to sampled absent pairs, and fit the two outputs that rank.
    rankings = learn_rankings(context, target, candidates, random)

    # 4. Find the bodies of the output for facts, fit it, and calibrate its scores.
    rules = _with_fact_output(context, target, candidates, rankings, restated, random)
    rules = with_likeness(rules, context, target, random)

    # 5. Measure the rankings on held-out facts, unless the hidden edges would make them far better than that.
    return rules if restatements else with_quality(rules, target, *rankings.ranks)


def _with_fact_output(
    context: Context,
    target: Target,
    candidates: Candidates,
    rankings: Rankings,
    restated: list[Restated],
    random: np.random.Generator,
) -> Rules:
    job, reason = context.job, why_no_rule(target, candidates)
    if job.chains:
        from .templates.learning import learn_template

        ranked = wide_rules(target, rankings, None, reason)
        chains = chain_template(context, target, candidates, rankings)
        return learn_template(ranked, context, [chains], random, seeded=True) if chains else ranked
    if compares_values(job.given_clauses.get(target.name, ())):
        return wide_rules(target, rankings, None, reason)
    if job.settings.rule_set == "wide":
        wide = learn_wide(context, target, candidates, rankings, random)
        return backed_rules(context, target, rankings, wide, reason)

    # A stream of its own, so that the theory is the same whether or not a wide sum is tried.
    for_theory = context.random(target.name).spawn(1)[0]
    clauses = stated_clauses(context, target.name, target.most_walks)
    if clauses is None:
        found = search_clauses(context, target, candidates, rankings.choices, for_theory)
        if not restated and wide_may_win(context, rankings, found, target):
            wide = learn_wide(context, target, candidates, rankings, random)
            if comparison := wide_advantage(wide, found, target):
                rules = backed_rules(context, target, rankings, wide, reason)
                if rules.confidence.cutoff(DEFAULT_MIN_CONFIDENCE) < np.inf:
                    return replace(rules, comparison=comparison)
        clauses = [one.literals for one in found]
    reason = why_no_rule(target, candidates, "no short clause predicts its facts well enough")
    rules = wide_rules(target, rankings, None, reason)
    # The restating paths give way where there is no room, since they infer next to nothing.
    restated = restated[: most_clauses(context) - len(clauses)]
    if not clauses and not restated:
        return rules
    return with_theory(rules, context, target, clauses, for_theory, restated)
