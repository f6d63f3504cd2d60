"""Learns one target's template, from labels to confidences."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.indexed import LEAST_TRUTH
from kg_lnn._grounding.tensor.arithmetic import Arithmetic
from kg_lnn._grounding.tensor.joins import TooLargeError
from kg_lnn._grounding.tensor.tuples import facts_of
from kg_lnn._learning.calibration import calibrate
from kg_lnn._learning.context import Context
from kg_lnn._learning.target import folds_for
from kg_lnn._rules.formulas import branches, crisp, expanded, plain, rebuilt
from kg_lnn._rules.model import ConfidenceMap, Rules, Statistics
from kg_lnn._rules.network import with_template
from kg_lnn._rules.tree import Definition, Formula
from .labels import Labels, TemplateTask, draw_labels, ground_labels
from .narrowing import narrowed
from .training import Network

_SEARCH_STEPS = 120
_FINISHING_STEPS = 80
_MOST_RESTARTS, _FOLD_RESTARTS = 6, 3
_RESTART_TUPLES = 1_000_000  # for one step of all restarts together


class _Fitted(NamedTuple):
    task: TemplateTask  # with the learned formula
    definitions: tuple[Definition, ...]
    labels: Labels  # the held-out ones too
    confidence: ConfidenceMap  # on the tuples that it was fitted on
    joined: bool  # whether the template holds for any fact


def learn_template(
    rules: Rules,
    context: Context,
    definitions: Sequence[Definition],
    random: np.random.Generator,
    *,
    seeded: bool = False,
) -> Rules:
    """The rules with the fitted template as their output for facts.

    If the slots' weights are `seeded` with a good guess, the search from random starts is skipped.
    """
    # The order of a parallel sum would change the last digits.
    torch.set_num_threads(1)
    try:
        return _learn(rules, context, definitions, random, seeded)
    except TooLargeError as error:
        parsed, name = context.job.parsed, definitions[-1].head.predicate
        raise (parsed.error(str(error), *error.place) if parsed else KgLnnError(f"{name}: {error}")) from None


def _learn(
    rules: Rules,
    context: Context,
    definitions: Sequence[Definition],
    random: np.random.Generator,
    seeded: bool,
) -> Rules:
    facts, head = context.graph.derived(facts_of), definitions[-1].head
    task = TemplateTask(
        facts,
        head,
        expanded(definitions),
        context.false_pairs(head.predicate),
        head.predicate in context.job.negatives,
    )
    count = int((task.known.truth >= LEAST_TRUTH).sum())
    folds, held_folds = folds_for(count)
    # A stream of its own, so that the folds leave the rule as it would be without them.
    fold_random, trials = random.spawn(1)[0], []
    fold_of = fold_random.integers(folds, size=(2, facts.nodes))
    for fold in range(held_folds):

        def is_held(pairs: Ints, fold: int = fold) -> Bools:
            return np.asarray((fold_of[0, pairs[:, 0]] + fold_of[1, pairs[:, 1]]) % folds == fold)

        trials.append(
            _fit(context, replace(task, held_out=is_held), definitions, fold_random, seeded, _FOLD_RESTARTS)
        )
    task, learned, labels, confidence, joined = _fit(
        context, task, definitions, random, seeded, _MOST_RESTARTS
    )
    confidence = _checked(confidence, trials)
    no_rule = None
    if not joined:
        no_rule = "the template holds for none of its facts, whatever the slots choose"
    elif plain(task.formula) is False:
        no_rule = "no choice for the slots predicts its facts"
    counted = [_statistics(task, crisp(branch), labels) for _, branch in branches(task.formula)]
    support = max(1, sum(one.support for one in counted))
    counted = [replace(one, importance=round(one.support / support, 4)) for one in counted]
    settings = context.job.parsed.settings if context.job.parsed else {}
    return replace(
        with_template(rules, learned, counted),
        facts=count,
        self_loops=task.self_loops,
        confidence=confidence,
        no_rule=no_rule,
        alpha=settings.get("alpha", rules.alpha),
        max_weight=settings.get("max_weight"),
    )


def _fit(
    context: Context,
    task: TemplateTask,
    definitions: Sequence[Definition],
    random: np.random.Generator,
    seeded: bool,
    most_restarts: int,
) -> _Fitted:
    network = Network(task.formula, context)
    if not seeded:
        network = _search(context, task, network, random, most_restarts)
    batches = ground_labels(task, task.formula, draw_labels(task, network, network.chances, random))
    joined = any(bool((batch.truth >= LEAST_TRUTH).any()) for batch in batches)
    if joined and not seeded:
        network.prune(batches)
    if joined:
        network.fit(batches, _FINISHING_STEPS, softness=0.3)
    if joined and not seeded:
        network.prune(batches)
    del batches

    learned = tuple(replace(one, body=rebuilt(one.body, network.learned)) for one in definitions)
    graph = context.graph
    shown = graph.vocabulary.short_names([*graph.relations, *graph.types, *graph.values.properties])
    learned = narrowed(learned, context.job.rules_off, shown)
    task = replace(task, formula=expanded(learned))
    labels = draw_labels(replace(task, held_out=None), Arithmetic(task.facts.device), network.chances, random)
    seen = labels.take(~task.held_out(labels.pairs)) if task.held_out else labels
    rows, scores, weight = _scores(task, task.formula, seen)
    confidence = _calibrated(scores, seen.truth[rows], weight) if joined else ConfidenceMap()
    return _Fitted(task, learned, labels, confidence, joined)


def _calibrated(scores: Floats, truth: Floats, weight: Floats) -> ConfidenceMap:
    """The pseudo-count is the weight of the lightest absent tuple, which may stand for many."""
    return calibrate(
        scores, weight * truth, weight * (1 - truth), max(1.0, min(weight[truth == 0], default=1.0))
    )


def _checked(confidence: ConfidenceMap, trials: Sequence[_Fitted]) -> ConfidenceMap:
    """Caps each confidence at the share of true tuples among the held-out ones for which the `trials` claimed it.

    The trials' scores are on scales of their own, so they are compared by the confidence that each claimed.
    """
    parts = []
    for task, _, labels, claimed, _ in trials:
        assert task.held_out
        held = labels.take(task.held_out(labels.pairs))
        rows, scores, weight = _scores(task, task.formula, held)
        parts.append((np.interp(scores, claimed.scores, claimed.confidences), held.truth[rows], weight))
    claims, truth, weight = map(np.concatenate, zip(*parts, strict=True))
    true = _calibrated(claims, truth, weight)
    checked = np.minimum(
        confidence.confidences, np.interp(confidence.confidences, true.scores, true.confidences)
    )
    return ConfidenceMap(confidence.scores, tuple(checked.round(4).tolist()))


def _search(
    context: Context, task: TemplateTask, first: Network, random: np.random.Generator, most_restarts: int
) -> Network:
    """The loss is not convex, so the best of several random starts goes on."""
    batches = ground_labels(task, task.formula, draw_labels(task, first, np.ones_like, random))
    if not batches:
        return first
    restarts = int(np.clip(_RESTART_TUPLES // (1 + max(batch.tuples for batch in batches)), 2, most_restarts))
    networks = [Network(task.formula, context) for _ in range(restarts)]
    for network in networks:
        network.scatter(task.formula, random)
    return min(networks, key=lambda network: network.fit(batches, _SEARCH_STEPS, softness=1.0))


def _scores(task: TemplateTask, formula: Formula, labels: Labels) -> tuple[Ints, Floats, Floats]:
    """The positions, scores and weights of the labels that the formula generates."""
    exact = Arithmetic(task.facts.device)
    parts = [
        (
            batch.labels,
            batch.grounding.score(exact).cpu().numpy(),
            batch.weight.cpu().numpy().astype(np.float64),
        )
        for batch in ground_labels(task, formula, labels)
    ]
    rows, scores, weight = (
        np.concatenate(column) for column in zip((np.arange(0),) * 3, *parts, strict=True)
    )
    return rows, scores, weight


def _statistics(task: TemplateTask, branch: Formula, labels: Labels) -> Statistics:
    """A branch counts as holding where it is at least half true."""
    rows, scores, weight = _scores(task, branch, labels)
    rows, weight = rows[scores >= LEAST_TRUTH], weight[scores >= LEAST_TRUTH]
    known = labels.truth[rows] >= LEAST_TRUTH
    has_fact = np.isin(labels.pairs[rows, 0], task.known.pairs[:, 0])
    return Statistics(
        support=round(weight[known].sum()),
        absent=round(weight[~known].sum()),
        absent_pca=round(weight[~known & has_fact].sum()),
        count=1,
        estimated=bool((abs(labels.weight - 1) > 1e-6).any() or (abs(weight - 1) > 1e-6).any()),
    )
