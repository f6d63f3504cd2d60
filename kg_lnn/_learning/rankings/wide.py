"""Learns a relation's wide sums of paths: one to rank tails, one to rank heads, and one to decide facts."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Floats
from kg_lnn._grounding.bodies import condition_body, path_body
from kg_lnn._grounding.trie import Path, build_trie, reverse
from kg_lnn._inference.weights import PredWeights, pred_of
from kg_lnn._learning.calibration import confidence_map
from kg_lnn._learning.candidates import Candidates, why_no_rule
from kg_lnn._learning.context import Context
from kg_lnn._learning.examples import Examples, fact_examples, ranking_examples
from kg_lnn._learning.sampling import proposal_scorer
from kg_lnn._learning.selection import select_paths, within_budget
from kg_lnn._learning.solver.design import Counts, build_design, labels_of
from kg_lnn._learning.solver.problem import GRADES
from kg_lnn._learning.solver.compiled import solve
import os
from kg_lnn._learning.solver.objective import Objective
from kg_lnn._learning.statistics import (
    PathCounts,
    beyond_chance,
    count_conditions,
    count_paths,
    example_names,
    reading_order,
)
from kg_lnn._learning.target import Target
from kg_lnn._rules.model import TASKS, ConfidenceMap, MinedRules, Statistics, Task, typical_weight
from kg_lnn._rules.tree import HEAD, TAIL, Body, Pred
from .fitting import fit, select_forwards
from .quality import HeldOut, held_out_ranks

STASH = {}
_GUESSED_PATHS = 20
_PILOT_FACTS = 150
_PILOT_PATHS = 80


class _Fitted(NamedTuple):
    models: list[PredWeights]  # without each held fold, and last with all
    held_out: Floats
    importance: dict[Path | tuple[str, int], float]


class Wide(NamedTuple):
    rules: MinedRules
    paths: list[Path]  # all that either ranking could choose from, the most promising first
    examples: Examples | None  # that the sum for facts was fitted on, if it was
    held_out: Floats  # [pair of the examples]: its score under a model that left it out, or NaN
    without_first_fold: PredWeights
    ranks: tuple[HeldOut, HeldOut]  # of tails and of heads


def learn_wide(
    context: Context, target: Target, candidates: Candidates, random: np.random.Generator, *, for_facts: bool
) -> Wide:
    (tail, tail_ranks, tail_paths), (head, head_ranks, head_paths) = (
        _fit_ranking(context, target, candidates, direction, random) for direction in (0, 1)
    )
    paths = list(tail.paths | head.paths | tail.damped | head.damped)
    counts = count_paths(context, target, paths, random)
    fact, examples = _Fitted([PredWeights(GRADES)], np.zeros(0), {}), None
    if for_facts:
        fact, examples = _fit_facts(context, target, candidates, paths, counts, tail, random)

    weights: dict[Task, PredWeights] = {"fact": fact.models[-1], "tail": tail, "head": head}
    bodies = _bodies(target, paths, counts, weights, fact.importance)
    rules = MinedRules(
        facts=target.size,
        self_loops=target.self_loops,
        bodies=bodies,
        preds={task: pred_of(context.graph, one, bodies) for task, one in weights.items()},
        confidence=confidence_map(examples, fact.held_out) if examples else ConfidenceMap(),
        quality=None,
        no_rule=_why_no_rule(target, candidates, weights["fact"]),
    )
    if os.environ.get("FE"):
        STASH[target.name] = tail.constants, head.constants
    in_turn = itertools.chain(*itertools.zip_longest(tail_paths, head_paths))
    return Wide(
        rules,
        [path for path in dict.fromkeys(in_turn) if path is not None],
        examples,
        fact.held_out,
        fact.models[0],
        (tail_ranks, head_ranks),
    )


def rankings_only(rules: MinedRules, reason: str) -> MinedRules:
    """Without the sum for facts, for which `reason` is given."""
    ranked = {grade.body for task in TASKS[1:] for grade, _ in rules.preds[task].signed()}
    return replace(
        rules,
        bodies={
            body: replace(counts, importance=0.0, examples=())
            for body, counts in rules.bodies.items()
            if body in ranked
        },
        preds={**rules.preds, "fact": Pred(1.0, (), ())},
        confidence=ConfidenceMap(),
        no_rule=reason,
    )


def no_rules(facts: int, reason: str) -> MinedRules:
    return MinedRules(
        facts, False, {}, dict.fromkeys(TASKS, Pred(1.0, (), ())), ConfidenceMap(), None, reason
    )


def _fit_ranking(
    context: Context, target: Target, candidates: Candidates, direction: int, random: np.random.Generator
) -> tuple[PredWeights, HeldOut, list[Path]]:
    """One direction's weights, held-out reciprocal ranks and paths. A pilot fit proposes hard negatives for it."""
    task: Task = "head" if direction else "tail"
    selection, negatives = select_paths(context, target, candidates, direction), context.budget.negatives
    paths, work = selection.paths, dict(zip(selection.paths, selection.work.tolist(), strict=True))

    def examples(of: Target, guess: PredWeights) -> Examples:
        proposal = proposal_scorer(context.graph, guess, work, from_tail=bool(direction))
        return ranking_examples(of, direction, proposal, negatives, random)

    leading = zip(paths[:_GUESSED_PATHS], selection.precision, strict=False)
    guess = PredWeights(
        GRADES, paths={path: np.sqrt(precision) * np.array([2.0, 2, 0, 0]) for path, precision in leading}
    )
    if context.budget.pilot_steps:
        few = replace(target, facts=target.facts.take(slice(_PILOT_FACTS + target.sampled // 10)))
        no_folds = selection.chosen_without[:_PILOT_PATHS, :0]
        (guess,) = _fit(context, target, task, examples(few, guess), paths[:_PILOT_PATHS], no_folds).models
    models = _fit(context, target, task, examples(target, guess), paths, selection.chosen_without).models
    return models[-1], held_out_ranks(target, direction, models[0]), paths


def _fit_facts(
    context: Context,
    target: Target,
    candidates: Candidates,
    paths: list[Path],
    counts: PathCounts,
    ranking: PredWeights,
    random: np.random.Generator,
) -> tuple[_Fitted, Examples]:
    """Fits on the paths that a ranking uses, as far as they beat chance and can be walked from the head."""
    real = beyond_chance(target, counts, candidates.tried(paths))
    listed = np.flatnonzero(real[:, -1])
    budget = replace(context.budget, query_work=context.budget.fact_work_share * context.budget.query_work)
    kept, work = within_budget(target, [paths[i] for i in listed], 0, budget)
    chosen = [paths[i] for i in listed[kept]]
    proposal = proposal_scorer(
        context.graph, ranking, dict(zip(chosen, work.tolist(), strict=True)), from_tail=False
    )
    examples = fact_examples(
        target, proposal, context.budget.negatives, context.false_pairs(target.name), random
    )
    fitted = _fit(context, target, "fact", examples, chosen, real[listed[kept], :-1])
    return fitted, examples


def _fit(
    context: Context, target: Target, task: Task, examples: Examples, paths: list[Path], chosen_without: Bools
) -> _Fitted:
    """Grounds the paths on the examples and fits a PRED. `chosen_without` is [path, held fold]; a pilot has no
    fold.
    """
    graph, most, is_pilot = context.graph, context.job.settings.max_rules, not chosen_without.shape[1]
    trie = build_trie([reverse(path) for path in paths] if task == "head" else paths)
    mirrors = [i for i, path in enumerate(paths) if target.is_mirror(path)]
    damped = context.budget.damped and task != "fact" and not is_pilot
    only = damped and os.environ.get("ONLY")
    def walks(trie):
        cell, path, n = (part.cpu().numpy() for part in context.grounder.count(trie, examples.queries, examples.ends))
        if mirrors:
            shown = ~(np.isin(path, mirrors) & (examples.queries.hidden[:, 1:] >= 0).any(axis=1)[cell // examples.ends.shape[1]])
            cell, path, n = cell[shown], path[shown], n[shown]
        return cell, path, n
    P = len(paths)
    given = [Counts(*walks(trie._replace(damped=True)), 0, 1.001)] if only else [Counts(*walks(trie))]
    D = P if damped and not only else 0
    if D:
        given.append(Counts(*walks(trie._replace(damped=True)), P, 1))
    FE = [int(i) for i in os.environ.get("FE", "").split()] if task != "fact" and not is_pilot else []
    if FE:
        from kg_lnn._grounding.cpu.constants import features
        f = features(graph, 2 * target.relation + (task == "head"), examples.queries, examples.ends)[:, :, FE].reshape(-1, len(FE))
        cell, k = np.nonzero(f)
        given.append(Counts(cell, k, 1000 * f[cell, k], P + D, 1.001))
    K = len(FE)
    design = build_design(graph, examples, given, P + D + K, both_ends=task == "fact")
    variables = (HEAD, TAIL) if task == "head" else (TAIL, HEAD)
    conditions = [
        (variable, int(i)) for variable, ids in zip(variables, design.conditions, strict=False) for i in ids
    ]
    off = context.job.switched_off.get(target.name, set())
    allowed = np.array(
        [True] * (P + K) + [not off or condition_body(graph, i, v) not in off for v, i in conditions],
        np.bool_,
    )
    body = np.concatenate([np.arange(P), np.arange(D), np.arange(P, len(allowed))])
    weighed = np.ones((len(body), 4), np.bool_)
    weighed[P : P + D, 0] = False
    objective = Objective(design.matrix, labels_of(examples, ranking=task != "fact"), body, weighed, P, mirrors, allowed, solve)
    if most is not None and len(allowed if task == "fact" else paths) > most and not is_pilot:
        objective = replace(objective, allowed=select_forwards(objective, most))
    steps = context.budget.fact_steps if task == "fact" else context.budget.ranking_steps
    result = fit(objective, chosen_without, context.budget.pilot_steps if is_pilot else steps)
    models = [
        _weights(intercept, rows, paths, conditions, D, FE, only)
        for intercept, rows in zip(result.intercepts.tolist(), result.weights, strict=True)
    ]
    bodies: list[Path | tuple[str, int]] = [*paths, *FE, *conditions]
    importance = zip(bodies, result.importance.round(4).tolist(), strict=True)
    return _Fitted(models, result.held_out, dict(importance))


def _weights(intercept, rows, paths, conditions, D, FE, only):
    P = len(paths)
    def d(keys, rows): return {k: r for k, r, u in zip(keys, rows, rows.any(axis=1).tolist()) if u}
    w = PredWeights(GRADES, intercept, d(paths, rows * ([1,0,0,0] if only else 1)), d(conditions, rows[P + D + len(FE):]), d(paths, rows[:P] * [0,1,1,1] if only else rows[P:P+D]))
    object.__setattr__(w, "constants", (FE, rows[P + D : P + D + len(FE)]))
    return w


def _bodies(
    target: Target,
    paths: list[Path],
    counts: PathCounts,
    fitted: dict[Task, PredWeights],
    importance: dict[Path | tuple[str, int], float],
) -> dict[Body, Statistics]:
    """Paths that speak for a fact come first, then the other paths by weight, then the conditions."""
    graph, covers, weights = target.graph, counts.covers, np.zeros(len(paths))
    statistics, pairs = list(counts.statistics), np.column_stack(target.facts[:2])
    for i, path in enumerate(paths):
        if (row := fitted["fact"].paths.get(path)) is not None:
            weights[i] = typical_weight(dict(zip(GRADES, row.tolist(), strict=True)), statistics[i].count)
            covered = pairs[covers.indices[covers.indptr[i] : covers.indptr[i + 1]]]
            examples = example_names(graph, covered) if weights[i] > 0 else ()
            statistics[i] = replace(statistics[i], importance=importance[path], examples=examples)
    # A mirror covers every fact, so beside it no other path would seem to add anything.
    is_mirror = np.array([target.is_mirror(path) for path in paths], dtype=np.bool_)
    telling = (
        reading_order(counts, paths, np.flatnonzero((weights > 0) & kind)) for kind in (is_mirror, ~is_mirror)
    )
    order = itertools.chain(*telling, np.argsort(-weights, kind="stable").tolist())
    bodies = {path_body(graph, paths[i]): statistics[i] for i in dict.fromkeys(order)}
    for variable in (TAIL, HEAD):
        used = sorted({i for one in fitted.values() for name, i in one.conditions if name == variable})
        for i, counted in zip(used, count_conditions(target, used, on_head=variable == HEAD), strict=True):
            bodies[condition_body(graph, i, variable)] = replace(
                counted, importance=importance.get((variable, i), 0.0)
            )
    return bodies


def _why_no_rule(target: Target, candidates: Candidates, fact: PredWeights) -> str | None:
    if any((row > 0).any() for row in fact.paths.values()):
        return None
    return why_no_rule(target, candidates)
