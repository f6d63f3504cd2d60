"""Learns one relation's path rules: a ranking for each direction, and then the fact weights."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._arrays import Bools, Floats
from .._grounding.bodies import condition_body, path_body
from .._grounding.trie import Path, build_trie, reverse
from .._learned import TASKS, ConfidenceMap, PathRules, Quality, Statistics, Task, typical_weight
from .._tree import HEAD, TAIL, Body, Pred
from .._weights import Weights, pred_of
from .calibration import confidence_map
from .candidates import Candidates
from .context import Context
from .design import GRADES, Design
from .examples import Examples, fact_examples, ranking_examples
from .fitting import best_together, fit
from .objective import Objective
from .quality import held_out_reciprocal_ranks
from .sampling import make_guide
from .selection import affordable, select_paths
from .statistics import PathCounts, beyond_chance, count_conditions, count_paths, example_names, reading_order
from .target import LEAST_SUPPORT, Target

_GUESSED_PATHS = 20
_PILOT_FACTS = 150
_PILOT_PATHS = 80


class _Fitted(NamedTuple):
    models: list[Weights]  # without each held fold, and last with all
    held_out: Floats
    importance: dict[Path | tuple[str, int], float]


def learn_relation(
    context: Context, target: Target, candidates: Candidates, random: np.random.Generator
) -> PathRules:
    tail, tail_ranks = _fit_ranking(context, target, candidates, 0, random)
    head, head_ranks = _fit_ranking(context, target, candidates, 1, random)
    paths = list(tail.paths | head.paths)
    counts = count_paths(context, target, paths, random)
    fact, confidence = _fit_facts(context, target, candidates, paths, counts, tail, random)

    weights: dict[Task, Weights] = {"fact": fact.models[-1], "tail": tail, "head": head}
    bodies, ranks = _bodies(target, paths, counts, weights, fact.importance), tail_ranks + head_ranks
    judged = ranks and target.size >= target.folds
    return PathRules(
        facts=target.size,
        self_loops=target.self_loops,
        bodies=bodies,
        preds={task: pred_of(context.graph, one, bodies) for task, one in weights.items()},
        confidence=confidence,
        quality=Quality(len(ranks), round(float(np.mean(ranks)), 4)) if judged else None,
        no_rule=_why_no_rule(target, candidates, weights["fact"]),
    )


def without_rules(facts: int, reason: str) -> PathRules:
    return PathRules(facts, False, {}, dict.fromkeys(TASKS, Pred(1.0, (), ())), ConfidenceMap(), None, reason)


def _fit_ranking(
    context: Context, target: Target, candidates: Candidates, direction: int, random: np.random.Generator
) -> tuple[Weights, list[float]]:
    """A quick pilot fit guides the sampling of rivals for the real one, which then meets the hard ones."""
    task: Task = "head" if direction else "tail"
    selection, rivals = select_paths(context, target, candidates, direction), context.budget.rivals
    paths, work = selection.paths, dict(zip(selection.paths, selection.work.tolist(), strict=True))

    def examples(of: Target, guess: Weights) -> Examples:
        guide = make_guide(context.graph, guess, work, from_tail=bool(direction))
        return ranking_examples(of, direction, guide, rivals, random)

    promising = zip(paths[:_GUESSED_PATHS], selection.promise, strict=False)
    guess = Weights(
        GRADES, paths={path: np.sqrt(promise) * np.array([2.0, 2, 0, 0]) for path, promise in promising}
    )
    if context.budget.pilot_steps:
        few = replace(target, facts=target.facts.take(slice(_PILOT_FACTS + target.sampled // 10)))
        no_folds = selection.chosen_without[:_PILOT_PATHS, :0]
        (guess,) = _fit(context, target, task, examples(few, guess), paths[:_PILOT_PATHS], no_folds).models
    models = _fit(context, target, task, examples(target, guess), paths, selection.chosen_without).models
    return models[-1], held_out_reciprocal_ranks(target, direction, models[0])


def _fit_facts(
    context: Context,
    target: Target,
    candidates: Candidates,
    paths: list[Path],
    counts: PathCounts,
    ranking: Weights,
    random: np.random.Generator,
) -> tuple[_Fitted, ConfidenceMap]:
    """Fits on the paths that a ranking uses, as far as they beat chance and can be walked from the head."""
    real = beyond_chance(target, counts, candidates.rivals(paths))
    listed = np.flatnonzero(real[:, -1])
    budget = replace(context.budget, query_work=context.budget.fact_work_share * context.budget.query_work)
    kept, work = affordable(target, [paths[i] for i in listed], 0, budget)
    chosen = [paths[i] for i in listed[kept]]
    guide = make_guide(context.graph, ranking, dict(zip(chosen, work.tolist(), strict=True)), from_tail=False)
    examples = fact_examples(target, guide, context.budget.rivals, context.false_pairs(target.name), random)
    fitted = _fit(context, target, "fact", examples, chosen, real[listed[kept], :-1])
    return fitted, confidence_map(examples, fitted.held_out)


def _fit(
    context: Context, target: Target, task: Task, examples: Examples, paths: list[Path], chosen_without: Bools
) -> _Fitted:
    """A fit that holds no fold out is a pilot."""
    graph, most, is_pilot = context.graph, context.job.settings.max_rules, not chosen_without.shape[1]
    trie = build_trie([reverse(path) for path in paths] if task == "head" else paths)
    mirrors = [i for i, path in enumerate(paths) if target.is_mirror(path)]
    damped = context.budget.damped and task != "fact" and not is_pilot
    design = Design(
        graph, context.grounder, trie, examples, mirrors=mirrors, both_ends=task == "fact", damped=damped
    )
    variables = (HEAD, TAIL) if task == "head" else (TAIL, HEAD)
    conditions = [
        (variable, int(i)) for variable, ids in zip(variables, design.conditions, strict=False) for i in ids
    ]
    off = context.job.switched_off.get(target.name, set())
    allowed = np.array(
        [True] * len(paths) + [not off or condition_body(graph, i, v) not in off for v, i in conditions],
        np.bool_,
    )
    objective = Objective(design, examples, task != "fact", mirrors, allowed, context.check_stop)
    if most is not None and len(paths) > most and not is_pilot:
        objective = replace(objective, allowed=best_together(objective, most))
    steps = context.budget.fact_steps if task == "fact" else context.budget.ranking_steps
    result = fit(objective, chosen_without, context.budget.pilot_steps if is_pilot else steps)
    models = [
        _weights(intercept, rows, paths, conditions)
        for intercept, rows in zip(result.intercepts.tolist(), result.weights, strict=True)
    ]
    bodies: list[Path | tuple[str, int]] = [*paths, *conditions]
    importance = zip(bodies, result.importance.round(4).tolist(), strict=True)
    return _Fitted(models, result.held_out, dict(importance))


def _weights(intercept: float, rows: Floats, paths: list[Path], conditions: list[tuple[str, int]]) -> Weights:
    """`rows` is [body, grade], as a `Design` numbers them."""
    plain, damped = np.hsplit(rows, [len(GRADES)])
    used = np.flatnonzero(rows.any(axis=1)).tolist()
    return Weights(
        GRADES,
        intercept,
        paths={paths[i]: plain[i] for i in used if i < len(paths)},
        conditions={conditions[i - len(paths)]: plain[i] for i in used if i >= len(paths)},
        damped={paths[i]: np.append(0, damped[i]) for i in np.flatnonzero(damped.any(axis=1))},
    )


def _bodies(
    target: Target,
    paths: list[Path],
    counts: PathCounts,
    fitted: dict[Task, Weights],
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


def _why_no_rule(target: Target, candidates: Candidates, fact: Weights) -> str | None:
    if any((row > 0).any() for row in fact.paths.values()):
        return None
    if target.size < LEAST_SUPPORT:
        return "it has only one fact"
    return candidates.why_none() or "no path predicts its facts better than chance"
