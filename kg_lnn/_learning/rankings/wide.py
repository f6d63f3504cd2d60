"""Learns a relation's wide sums of paths: one to rank tails, one to rank heads, and one to decide facts."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Floats
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.trie import Path
from kg_lnn._inference.odds import fit_odds
from kg_lnn._inference.weights import Key, PredWeights, mean_of, pred_of
from kg_lnn._learning.calibration import calibrate
from kg_lnn._learning.candidates import Candidates
from kg_lnn._learning.context import Context
from kg_lnn._learning.examples import Examples, fact_examples, ranking_examples
from kg_lnn._learning.sampling import proposal_scorer
from kg_lnn._learning.selection import Selection, select_paths, within_budget
from kg_lnn._learning.solver.problem import GRADES
from kg_lnn._learning.statistics import (
    PathCounts,
    beyond_chance,
    count_conditions,
    count_constants,
    count_paths,
    reading_order,
)
from kg_lnn._learning.target import Target
from kg_lnn._rules.model import TASKS, ConfidenceMap, Rules, Statistics, Task, typical_weight
from kg_lnn._rules.tree import HEAD, TAIL, Pred
from .fitting import fit, select_forwards
from .quality import HeldOut, held_out_ranks
from .terms import Terms, body_of

_GUESSED_PATHS = 20
_LEAST_FOR_PILOT, _PILOT_FACTS = 20, 150
_PILOT_PATHS = 80
_MOST_FITS = 2


class _Fitted(NamedTuple):
    model: PredWeights
    without_first_fold: PredWeights
    held_out: Floats
    importance: dict[Key, float]


class Rankings(NamedTuple):
    tail: PredWeights
    head: PredWeights
    ranks: tuple[HeldOut, HeldOut]  # of tails and of heads
    paths: list[Path]  # that either has a weight for
    counts: PathCounts  # of those
    choices: list[Path]  # all that either could choose from, the most promising first


class Wide(NamedTuple):
    """A sum for facts."""

    fitted: _Fitted
    examples: Examples
    confidence: ConfidenceMap

    @property
    def infers(self) -> bool:
        return any((row > 0).any() for row in self.fitted.model.paths.values())


def learn_rankings(
    context: Context, target: Target, candidates: Candidates, random: np.random.Generator
) -> Rankings:
    (tail, tail_ranks, tail_paths), (head, head_ranks, head_paths) = (
        _fit_ranking(context, target, candidates, direction, random) for direction in (0, 1)
    )
    paths = list(tail.paths | head.paths)
    in_turn = itertools.chain(*itertools.zip_longest(tail_paths, head_paths))
    choices = [path for path in dict.fromkeys(in_turn) if path is not None]
    return Rankings(
        tail, head, (tail_ranks, head_ranks), paths, count_paths(context, target, paths, random), choices
    )


def wide_rules(target: Target, rankings: Rankings, wide: Wide | None, no_rule: str) -> Rules:
    """`no_rule` is the reason to give if there is no sum for facts, or it infers nothing."""
    fact, importance = (wide.fitted.model, wide.fitted.importance) if wide else (PredWeights(GRADES), {})
    weights: dict[Task, PredWeights] = {"fact": fact, "tail": rankings.tail, "head": rankings.head}
    statistics = _statistics(target, rankings.paths, rankings.counts, weights, importance)
    bodies = {key: body_of(target.graph, key) for key in statistics}
    return Rules(
        facts=target.size,
        self_loops=target.self_loops,
        bodies={bodies[key]: counted for key, counted in statistics.items()},
        outputs={task: pred_of(one, bodies) for task, one in weights.items()},
        confidence=wide.confidence if wide else ConfidenceMap(),
        ranking_odds=fit_odds([one.tallies for one in rankings.ranks]),
        no_rule=None if wide and wide.infers else no_rule,
    )


def no_rules(facts: int, reason: str) -> Rules:
    return Rules(facts, outputs=dict.fromkeys(TASKS, Pred(1.0, (), ())), no_rule=reason)


def _fit_ranking(
    context: Context, target: Target, candidates: Candidates, direction: int, random: np.random.Generator
) -> tuple[PredWeights, HeldOut, list[Path]]:
    """One direction's weights, held-out reciprocal ranks and paths."""
    budget = context.budget
    # Each fit would choose its own few paths.
    shares = budget.ranking_work_shares[: 1 if context.job.settings.max_rules else None]
    selections = [
        select_paths(
            context, target, candidates, direction, replace(budget, query_work=share * budget.query_work)
        )
        for share in shares
    ]
    distinct = {tuple(selection.paths): selection for selection in selections}.values()
    fits = [_fit_selection(context, target, selection, direction, random) for selection in distinct]
    held_out = held_out_ranks(
        target, direction, mean_of([one.without_first_fold for one in fits]), budget.ranked_facts
    )
    return mean_of([one.model for one in fits]), held_out, selections[0].paths


def _fit_selection(
    context: Context, target: Target, selection: Selection, direction: int, random: np.random.Generator
) -> _Fitted:
    """A pilot fit proposes hard negatives for the real one."""
    task: Task = "head" if direction else "tail"
    negatives = context.budget.negatives
    paths, work = selection.paths, dict(zip(selection.paths, selection.work.tolist(), strict=True))

    def examples(of: Target, guess: PredWeights) -> Examples:
        proposal = proposal_scorer(context.graph, guess, work, from_tail=bool(direction))
        return ranking_examples(of, direction, proposal, negatives, random)

    leading = zip(paths[:_GUESSED_PATHS], selection.precision, strict=False)
    guess = PredWeights(
        GRADES, paths={path: np.sqrt(precision) * np.array([2.0, 2, 0, 0]) for path, precision in leading}
    )
    if context.budget.pilot_steps and target.sampled >= _LEAST_FOR_PILOT:
        few = replace(target, facts=target.facts.take(slice(_PILOT_FACTS + target.sampled // 10)))
        no_folds = selection.chosen_without[:_PILOT_PATHS, :0]
        guess = _fit(context, target, task, examples(few, guess), paths[:_PILOT_PATHS], no_folds).model
    return _fit(context, target, task, examples(target, guess), paths, selection.chosen_without)


def learn_wide(
    context: Context, target: Target, candidates: Candidates, rankings: Rankings, random: np.random.Generator
) -> Wide:
    """Fits on the paths that a ranking uses, as far as they beat chance and can be walked from the head."""
    paths = rankings.paths
    real = beyond_chance(target, rankings.counts, candidates.tried(paths))
    listed = np.flatnonzero(real[:, -1])
    budget = replace(context.budget, query_work=context.budget.fact_work_share * context.budget.query_work)
    kept, work = within_budget(target, [paths[i] for i in listed], 0, budget)
    chosen = [paths[i] for i in listed[kept]]
    proposal = proposal_scorer(
        context.graph, rankings.tail, dict(zip(chosen, work.tolist(), strict=True)), from_tail=False
    )
    examples = fact_examples(
        target, proposal, context.budget.negatives, context.false_pairs(target.name), random
    )
    real, own_steps = real[listed[kept], :-1], {step_of(target.relation), *target.mirrors}
    for _ in range(_MOST_FITS):
        fitted = _fit(context, target, "fact", examples, chosen, real)
        # A negative weight on a path that begins or ends with the relation's own step only detects the hidden fact.
        denied = {
            path
            for path, row in fitted.model.paths.items()
            if row.sum() < 0 and own_steps & {*path[:1], *path[-1:]}
        }
        if not denied:
            break
        real, chosen = (
            real[[path not in denied for path in chosen]],
            [path for path in chosen if path not in denied],
        )
    held = ~np.isnan(fitted.held_out)
    is_known, weight = examples.pairs[1][held] == 0, examples.weight[examples.pairs][held]
    return Wide(
        fitted,
        examples,
        calibrate(fitted.held_out[held], weight * is_known, weight * ~is_known),
    )


def _fit(
    context: Context, target: Target, task: Task, examples: Examples, paths: list[Path], chosen_without: Bools
) -> _Fitted:
    """Grounds the paths on the examples and fits a PRED. `chosen_without` is [path, held fold]; a pilot has no
    fold.
    """
    most, is_pilot = context.job.settings.max_rules, not chosen_without.shape[1]
    terms = Terms(context, target, task, examples, paths, in_full=task != "fact" and not is_pilot)
    objective = terms.objective
    if most is not None and len(objective.allowed if task == "fact" else paths) > most and not is_pilot:
        objective = replace(objective, allowed=select_forwards(objective, most))
    steps = context.budget.fact_steps if task == "fact" else context.budget.ranking_steps
    result = fit(objective, chosen_without, context.budget.pilot_steps if is_pilot else steps)
    first, last = (terms.weights(float(result.intercepts[i]), result.weights[i]) for i in (0, -1))
    importance = zip(terms.bodies, result.importance.round(4).tolist(), strict=True)
    return _Fitted(last, first, result.held_out, dict(importance))


def _statistics(
    target: Target,
    paths: list[Path],
    counts: PathCounts,
    fitted: dict[Task, PredWeights],
    importance: dict[Key, float],
) -> dict[Key, Statistics]:
    """Paths that speak for a fact come first, then the other paths by weight, then the conditions."""
    statistics, weights = list(counts.statistics), np.zeros(len(paths))
    for i, path in enumerate(paths):
        if (row := fitted["fact"].paths.get(path)) is not None:
            weights[i] = typical_weight(dict(zip(GRADES, row.tolist(), strict=True)), statistics[i].count)
            statistics[i] = replace(statistics[i], importance=importance[path])
    # A mirror covers every fact, so beside it no other path would seem to add anything.
    is_mirror = np.array([target.is_mirror(path) for path in paths], dtype=np.bool_)
    telling = (
        reading_order(counts, paths, np.flatnonzero((weights > 0) & kind)) for kind in (is_mirror, ~is_mirror)
    )
    order = itertools.chain(*telling, np.argsort(-weights, kind="stable").tolist())
    bodies: dict[Key, Statistics] = {paths[i]: statistics[i] for i in dict.fromkeys(order)}
    for variable in (TAIL, HEAD):
        used = sorted({i for one in fitted.values() for name, i in one.conditions if name == variable})
        for i, counted in zip(used, count_conditions(target, used, on_head=variable == HEAD), strict=True):
            share = importance.get((variable, i))
            bodies[variable, i] = replace(counted, importance=share) if share else counted
        if any(variable in one.constants for one in fitted.values()):
            bodies[variable] = count_constants(target, variable)
    return bodies
