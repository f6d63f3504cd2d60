"""Learns one target's template, from labels to confidences."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._arrays import Floats, Ints
from .._indexed import LEAST_TRUTH
from .._learned import ConfidenceMap, Statistics, TemplateRules
from .._learning.calibration import fit_confidence
from .._learning.context import Context
from .._learning.statistics import example_names
from .._tree import Definition, Formula
from .arithmetic import Arithmetic
from .forms import branches, expanded, rebuilt
from .labels import Goal, Labels, draw_labels, lessons_of
from .text import crisp, plain
from .training import Network

_SEARCH_STEPS = 120
_FINISHING_STEPS = 80
_MOST_RESTARTS = 6
_RESTART_TUPLES = 1_000_000  # for one step of all restarts together


def learn_template(
    context: Context,
    definitions: Sequence[Definition],
    random: np.random.Generator,
    *,
    seeded: bool = False,
) -> TemplateRules:
    """If the slots' weights are `seeded` with a good guess, the search from random starts is skipped."""
    facts, head = context.facts, definitions[-1].head
    goal = Goal(
        facts,
        head,
        expanded(definitions),
        context.false_pairs(head.predicate),
        head.predicate in context.job.negatives,
    )
    network = Network(goal.formula, context)
    if not seeded:
        network = _search(context, goal, network, random)
    lessons = lessons_of(goal, goal.formula, draw_labels(goal, network, network.chances, random))
    joined = any(bool((lesson.truth >= LEAST_TRUTH).any()) for lesson in lessons)
    if joined and not seeded:
        network.prune(lessons)
    if joined:
        network.fit(lessons, _FINISHING_STEPS, softness=0.3)
    if joined and not seeded:
        network.prune(lessons)
    del lessons

    learned = tuple(replace(one, body=rebuilt(one.body, network.learned)) for one in definitions)
    goal = replace(goal, formula=expanded(learned))
    labels = draw_labels(goal, Arithmetic(facts.device), network.chances, random)
    rows, scores, weight = _scores(goal, goal.formula, labels)
    confidence = fit_confidence(scores, labels.truth[rows], weight) if joined else ConfidenceMap()
    no_rule = None
    if not joined:
        no_rule = "the template holds for none of its facts, whatever the slots choose"
    elif plain(goal.formula) is False:
        no_rule = "no choice for the slots predicts its facts"
    counted = [_statistics(goal, crisp(branch), labels) for _, branch in branches(goal.formula)]
    support = max(1, sum(one.support for one in counted))
    return TemplateRules(
        facts=int((goal.known.truth >= LEAST_TRUTH).sum()),
        self_loops=goal.self_loops,
        definitions=learned,
        branches=tuple(replace(one, importance=round(one.support / support, 4)) for one in counted),
        confidence=confidence,
        no_rule=no_rule,
    )


def _search(context: Context, goal: Goal, first: Network, random: np.random.Generator) -> Network:
    """The loss is not convex, so the best of several random starts goes on."""
    lessons = lessons_of(goal, goal.formula, draw_labels(goal, first, np.ones_like, random))
    if not lessons:
        return first
    restarts = int(
        np.clip(_RESTART_TUPLES // (1 + max(lesson.tuples for lesson in lessons)), 2, _MOST_RESTARTS)
    )
    networks = [Network(goal.formula, context) for _ in range(restarts)]
    for network in networks:
        network.scatter(goal.formula, random)
    return min(networks, key=lambda network: network.fit(lessons, _SEARCH_STEPS, softness=1.0))


def _scores(goal: Goal, formula: Formula, labels: Labels) -> tuple[Ints, Floats, Floats]:
    """The positions, scores and weights of the labels that the formula generates."""
    exact = Arithmetic(goal.facts.device)
    parts = [
        (
            lesson.labels,
            lesson.grounding.score(exact).cpu().numpy(),
            lesson.weight.cpu().numpy().astype(np.float64),
        )
        for lesson in lessons_of(goal, formula, labels)
    ]
    rows, scores, weight = (
        np.concatenate(column) for column in zip((np.arange(0),) * 3, *parts, strict=True)
    )
    return rows, scores, weight


def _statistics(goal: Goal, branch: Formula, labels: Labels) -> Statistics:
    """A branch counts as holding where it is at least half true."""
    rows, scores, weight = _scores(goal, branch, labels)
    rows, weight = rows[scores >= LEAST_TRUTH], weight[scores >= LEAST_TRUTH]
    known = labels.truth[rows] >= LEAST_TRUTH
    has_fact = np.isin(labels.pairs[rows, 0], goal.known.pairs[:, 0])
    return Statistics(
        support=round(weight[known].sum()),
        absent=round(weight[~known].sum()),
        absent_pca=round(weight[~known & has_fact].sum()),
        count=1,
        estimated=bool((abs(labels.weight - 1) > 1e-6).any() or (abs(weight - 1) > 1e-6).any()),
        examples=example_names(goal.facts.graph, labels.pairs[rows[known], : len(goal.head.variables)]),
    )
