"""Tries graded clauses for a relation whose ends have like values, as a person's employer and a firm's name."""

from dataclasses import replace
from itertools import chain, product

import numpy as np

from kg_lnn._base.arrays import Ints, is_among
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.likeness.candidates import nearest
from kg_lnn._grounding.likeness.literals import search_for
from kg_lnn._grounding.likeness.tokens import OWN_NAME, Tokens
from kg_lnn._grounding.queries import hiding
from kg_lnn._inference.predictor import Predictor
from kg_lnn._learning import priors
from kg_lnn._learning.context import Context
from kg_lnn._learning.target import Target
from kg_lnn._rules.clauses import atoms_of, compares_values, likeness
from kg_lnn._rules.model import Rules, Task
from kg_lnn._rules.network import with_clauses
from kg_lnn._rules.tree import Clause, Literals, Match, Pred
from .clauses import Labelled, choose_clauses, graded_rules, weigh_clauses
from .evidence import LEAST_EXAMPLES

_MOST_PROPERTIES, _MOST_OFFERED = 20, 4
# The ends of a fact share a word this much more often than the ends of two different facts.
_LEAST_SURPLUS = 0.3


def with_likeness(rules: Rules, context: Context, target: Target, random: np.random.Generator) -> Rules:
    """The rules with graded clauses for their facts, if those were given, or are clearly surer of the known facts.

    No query can run them, so they are tried only for a target that the user named.
    """
    job, graph = context.job, target.graph
    given = [
        one for one in job.given_clauses.get(target.name, ()) if not job.rules_off.covers(target.name, one)
    ]
    is_wanted = job.are_named and job.settings.rule_set != "wide" and target.name not in job.given_clauses
    offered = (
        _alike(target) if is_wanted and graph.values.properties and target.sampled >= LEAST_EXAMPLES else ()
    )
    if not offered and not compares_values(given):
        return rules
    search = search_for(offered or tuple(chain(*given)), is_identity=False)
    heads, tails = nearest(graph, search).pairs_from(np.unique(target.facts.start))
    pairs = hiding(graph.adjacency, heads, tails, [step_of(target.relation), *target.mirrors])
    labelled = Labelled(pairs, 1.0 * (pairs.hidden[:, 0] >= 0), np.ones(len(heads))).sampled(random)
    if not labelled.labels.any():
        return rules
    if offered:
        paths = (
            one
            for clause in rules.weights(Clause)
            for one in clause.literals
            if isinstance(one, Match) and atoms_of(one)
        )
        offered += tuple(dict.fromkeys(paths))[:_MOST_OFFERED]
        output = choose_clauses(graph, search, offered, (), labelled, random, leads=True, most=2)
    else:
        output = weigh_clauses(graph, search, given, labelled, random)
    graded = graded_rules(graph, Rules(target.size, outputs={"fact": output}, alpha=1.0), labelled)
    is_off = any(job.rules_off.covers(target.name, one.literals) for one in graded.weights(Clause))
    if (
        graded.no_rule
        or is_off
        or (offered and _sureness(target, graded) < _sureness(target, rules) + priors.GRADED_LEAD)
    ):
        return rules
    counts = [graded.bodies[grade.body] for grade, _ in output.signed()]
    ranked = with_clauses(_rankings_of(rules), output, counts, [0.0] * len(counts))
    return replace(ranked, confidence=graded.confidence, no_rule=None, comparison=None, alpha=1.0)


def _alike(target: Target) -> Literals:
    """The likenesses of a head's property and a tail's that the facts show most."""
    tokens, heads, tails = target.graph.derived(Tokens), target.facts.start, target.facts.partner

    def commonest(nodes: Ints) -> list[str]:
        counts = {
            name: is_among(nodes, tokens.holders(name)[:, 0]).sum()
            for name in tokens.telling
            if name != OWN_NAME
        }
        return sorted(filter(counts.get, counts), key=lambda name: -counts[name])[:_MOST_PROPERTIES]

    surplus = {}
    for first, second in product(commonest(heads), commonest(tails)):
        words = tokens.words(first)[heads], tokens.words(second)
        sharing = [
            words[0].multiply(words[1][own]).sum(axis=1).clip(max=2).mean()
            for own in (tails, np.roll(tails, 1))
        ]
        surplus[first, second] = sharing[0] - sharing[1]
    best = sorted(surplus, key=lambda pair: -surplus[pair])[:_MOST_OFFERED]
    return tuple(likeness(*pair) for pair in best if surplus[pair] >= _LEAST_SURPLUS)


def _sureness(target: Target, rules: Rules) -> float:
    """The mean confidence of the known facts."""
    scores = Predictor(target.graph, target.name, rules, {}).scores(*target.facts[:2], target.mirrors)
    return float(np.interp(scores, rules.confidence.scores, rules.confidence.confidences).mean())


def _rankings_of(rules: Rules) -> Rules:
    """Without the output for facts, and without its clauses."""
    outputs: dict[Task, Pred] = {
        task: Pred.from_signed(
            own.intercept, {g: w for g, w in own.signed() if not isinstance(g.body, Clause)}
        )
        for task, own in rules.outputs.items()
        if task != "fact"
    }
    ranked = {grade.body for own in outputs.values() for grade, _ in own.signed()}
    return replace(
        rules, outputs=outputs, bodies={body: own for body, own in rules.bodies.items() if body in ranked}
    )
