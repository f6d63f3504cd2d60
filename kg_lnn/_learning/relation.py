"""Learns one relation: mine paths, fit a ranking for each direction, then fit the fact weights."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Bools, Floats
from .._grounding.bodies import condition_body, path_body
from .._grounding.interface import Grounder
from .._grounding.trie import Path, build_trie, reverse
from .._indexed import IndexedGraph
from .._learned import ConfidenceMap, PathRules, Quality, Statistics, Task, typical_weight
from .._tree import HEAD, TAIL, Body
from .._weights import Weights, pred_of
from .budget import Budget
from .calibration import confidence_map
from .design import GRADES, Design
from .examples import Examples, fact_examples, ranking_examples
from .fitting import fit
from .mining import Evidence, mine_paths
from .quality import held_out_reciprocal_ranks
from .sampling import make_guide
from .selection import LEAST_SUPPORT, affordable, select_paths
from .statistics import PathCounts, beyond_chance, count_conditions, count_paths, reading_order
from .target import Target, sample_target

_GUESSED_PATHS = 20
_PILOT_FACTS = 150
_PILOT_STEPS = 15
_PILOT_PATHS = 80


@dataclass(frozen=True)
class Context:
    """What all relations of one run share."""

    graph: IndexedGraph
    grounder: Grounder
    usable: Bools  # the steps that paths may take
    budget: Budget
    seed: int


def learn_relation(context: Context, relation: int) -> PathRules:
    graph, budget = context.graph, context.budget
    # Seeded by name, so that neither the order of the work nor the choice of targets matters.
    name = int.from_bytes(
        hashlib.blake2b(graph.relations[relation].encode(errors="replace"), digest_size=8).digest()
    )
    random = np.random.default_rng([context.seed, name])
    target = sample_target(graph, relation, budget.most_facts, random)
    work = budget.mining_work * target.sampled
    evidence = mine_paths(
        graph.adjacency, target.facts, context.usable, budget.max_length, work, int(random.integers(2**31))
    )

    tail, tail_ranks = _fit_ranking(context, target, evidence, 0, random)
    head, head_ranks = _fit_ranking(context, target, evidence, 1, random)
    paths = list(tail.paths | head.paths)
    counts = count_paths(target, context.grounder, paths, random)
    fact, confidence = _fit_facts(context, target, evidence, paths, counts, tail, random)

    fitted: dict[Task, Weights] = {"fact": fact, "tail": tail, "head": head}
    ranks = tail_ranks + head_ranks
    bodies = _bodies(target, paths, counts, fitted)
    return PathRules(
        facts=target.size,
        self_loops=target.self_loops,
        bodies=bodies,
        preds={task: pred_of(graph, weights, bodies) for task, weights in fitted.items()},
        confidence=confidence,
        quality=Quality(len(ranks), round(float(np.mean(ranks)), 4))
        if ranks and target.size >= target.folds
        else None,
        no_rule=_why_no_rule(target, evidence, fact, budget),
    )


def _fit_ranking(
    context: Context, target: Target, evidence: Evidence, direction: int, random: np.random.Generator
) -> tuple[Weights, list[float]]:
    """A quick pilot fit guides the sampling of rivals for the real one, which then meets the hard ones."""
    task: Task = "head" if direction else "tail"
    selection = select_paths(target, evidence, direction, context.usable, context.budget)
    work = dict(zip(selection.paths, selection.work.tolist(), strict=True))
    promising = zip(selection.paths[:_GUESSED_PATHS], selection.promise, strict=False)
    guess = Weights(
        GRADES, paths={path: np.sqrt(promise) * np.array([2.0, 2, 0, 0]) for path, promise in promising}
    )
    few = replace(target, facts=target.facts.take(slice(_PILOT_FACTS + target.sampled // 10)))
    guide = make_guide(context.graph, guess, work, from_tail=bool(direction))
    examples = ranking_examples(few, direction, guide, random)
    (pilot,), _ = _fit(
        context,
        target,
        task,
        examples,
        selection.paths[:_PILOT_PATHS],
        selection.chosen_without[:_PILOT_PATHS, :0],
        _PILOT_STEPS,
    )

    guide = make_guide(context.graph, pilot, work, from_tail=bool(direction))
    examples = ranking_examples(target, direction, guide, random)
    models, _ = _fit(
        context, target, task, examples, selection.paths, selection.chosen_without, context.budget.fit_steps
    )
    return models[-1], held_out_reciprocal_ranks(target, direction, models[0])


def _fit_facts(
    context: Context,
    target: Target,
    evidence: Evidence,
    paths: list[Path],
    counts: PathCounts,
    ranking: Weights,
    random: np.random.Generator,
) -> tuple[Weights, ConfidenceMap]:
    """Fits on the paths that a ranking uses, as far as they beat chance and can be walked from the head."""
    met = np.bincount(evidence.lengths, minlength=context.budget.max_length + 1)
    real = beyond_chance(target, counts, met[[len(path) for path in paths]])
    listed = np.flatnonzero(real[:, -1])
    kept, work = affordable(target, [paths[i] for i in listed], 0, context.budget)
    chosen = [paths[i] for i in listed[kept]]
    guide = make_guide(context.graph, ranking, dict(zip(chosen, work.tolist(), strict=True)), from_tail=False)
    examples = fact_examples(target, guide, random)
    models, held_out = _fit(
        context, target, "fact", examples, chosen, real[listed[kept], :-1], context.budget.fit_steps
    )
    return models[-1], confidence_map(examples, held_out)


def _fit(
    context: Context,
    target: Target,
    task: Task,
    examples: Examples,
    paths: list[Path],
    chosen_without: Bools,
    steps: int,
) -> tuple[list[Weights], Floats]:
    trie = build_trie([reverse(path) for path in paths] if task == "head" else paths)
    design = Design(context.graph, context.grounder, trie, examples, both_ends=task == "fact")
    mirrors = [i for i, path in enumerate(paths) if target.is_mirror(path)]
    result = fit(design, examples, chosen_without, mirrors, steps, ranking=task != "fact")
    variables = (HEAD, TAIL) if task == "head" else (TAIL, HEAD)
    conditions = [
        (variable, int(i)) for variable, ids in zip(variables, design.conditions, strict=False) for i in ids
    ]
    models = []
    for intercept, rows in zip(result.intercepts.tolist(), result.weights, strict=True):
        used = np.flatnonzero(rows.any(axis=1)).tolist()
        by_path = {paths[i]: rows[i] for i in used if i < len(paths)}
        by_condition = {conditions[i - len(paths)]: rows[i] for i in used if i >= len(paths)}
        models.append(Weights(GRADES, intercept, by_path, by_condition))
    return models, result.held_out


def _bodies(
    target: Target, paths: list[Path], counts: PathCounts, fitted: dict[Task, Weights]
) -> dict[Body, Statistics]:
    """Paths that speak for a fact come first, then the other paths by weight, then the conditions."""
    graph = target.graph
    none = np.zeros(len(GRADES))

    def weight(row: Floats, statistics: Statistics) -> float:
        return typical_weight(dict(zip(GRADES, row.tolist(), strict=True)), statistics.count)

    weights = np.array(
        [
            weight(fitted["fact"].paths.get(path, none), s)
            for path, s in zip(paths, counts.statistics, strict=True)
        ]
    )
    order = [
        *reading_order(counts, paths, np.flatnonzero(weights > 0)),
        *np.argsort(-weights, kind="stable").tolist(),
    ]
    bodies = {path_body(graph, paths[i]): counts.statistics[i] for i in dict.fromkeys(order)}
    for variable in (TAIL, HEAD):
        used = sorted({i for one in fitted.values() for name, i in one.conditions if name == variable})
        statistics = count_conditions(target, used, on_head=variable == HEAD)
        bodies |= {condition_body(graph, i, variable): s for i, s in zip(used, statistics, strict=True)}
    return bodies


def _why_no_rule(target: Target, evidence: Evidence, fact: Weights, budget: Budget) -> str | None:
    if any((row > 0).any() for row in fact.paths.values()):
        return None
    if target.size < LEAST_SUPPORT:
        return "it has only one fact"
    if np.bincount(evidence.path, minlength=1).max() < LEAST_SUPPORT:
        return f"no path of up to {budget.max_length} steps joins the ends of more than one of its facts"
    return "no path predicts its facts better than chance"
