"""Halves and doubles each constant of kg_lnn/_learning/priors.py, and prints what that changes on validation splits.

python benchmarks/ablation.py [CONSTANT...]

For each constant it gives the change of largest size among its tasks, in MRR and in the F1 of the default facts, and
how many rules come or go in all. Only validation facts count as true, so F1 is lower than in the other benchmarks.
"""

import logging
import random
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from measuring import data_folder, print_table, split

import kg_lnn
from kg_lnn._learning import learn, priors
from kg_lnn.connectors import read

# Those of graded clauses come last, and no task here has any.
CONSTANTS = list(takewhile("GRADED_STEEPNESS".__ne__, filter(str.isupper, vars(priors))))
OF_RANKINGS = {"PRECISION_POWER", "RANKING_PENALTIES", "MIRROR_WEIGHT"}
OF_SUMS = {"FACT_PENALTIES", "WORTH_MORE_RULES"}
OF_NODES = {name for name in CONSTANTS if name.endswith("_NATS")} - {"ATOM_NATS", "VALUE_TEST_NATS"}
OF_TEMPLATES = {"SPARSITY", "KNEE", "CHAIN_SPARSITY", "STEEPNESS"}
HELD_OUT_SHARE, FLIPPED_SHARE = 0.2, 0.1


class Task(NamedTuple):
    graph: kg_lnn.Graph
    valid: list[Any]
    options: dict[str, Any]


@cache
def links(name: str, **options: Any) -> Task:
    valid = [fact for fact in read(split(name, "valid")) if fact[1] in options.get("targets", [fact[1]])]
    return Task(read(split(name, "train")), valid, options)


@cache
def members(name: str) -> Task:
    """These tasks have no validation split, so some training labels are held out. Others are flipped, as noise."""
    home, chance = data_folder() / "ilp" / name, random.Random(0)
    labels = {
        tuple(line.split("\t")): is_true
        for file, is_true in (("train.tsv", True), ("train_negatives.tsv", False))
        for line in (home / file).read_text().splitlines()
    }
    held = set(chance.sample(list(labels), round(HELD_OUT_SHARE * len(labels))))
    seen = {
        fact: is_true != (chance.random() < FLIPPED_SHARE)
        for fact, is_true in labels.items()
        if fact not in held
    }
    true = data_folder() / "ilp" / name / "graph.tsv.gz"
    graph = read(true, [fact for fact in seen if seen[fact]])
    options = {"targets": next(iter(labels))[2], "negatives": [fact for fact in seen if not seen[fact]]}
    return Task(graph, sorted(fact for fact in held if labels[fact]), options)


def tasks_for(constant: str) -> list[Task]:
    if constant in OF_NODES:
        return [members("trains3"), members("zendo2")]
    if constant in OF_TEMPLATES:
        shape = "chain:2" if constant == "CHAIN_SPARSITY" else "affects(X,Y) <- ?P(X,A), ?Q(A,Y)"
        return [links("umls", template=shape, targets=("affects",))]
    if constant in OF_SUMS:
        return [links("umls", rule_set="wide")]
    return [links(name) for name in ("kinship", "codex-s", *["umls"] * (constant not in OF_RANKINGS))]


_rankings: dict[object, Any] = {}


def remembering(fit: Callable[..., Any]) -> Callable[..., Any]:
    """Most constants leave the rankings alone, and those take most of the time."""

    def fit_once(context: Any, target: Any, candidates: Any, chance: Any) -> Any:
        key = target.name, context.job.chains, *(getattr(priors, name) for name in sorted(OF_RANKINGS))
        if key not in _rankings:
            _rankings[key] = fit(context, target, candidates, chance), chance.bit_generator.state
        rankings, chance.bit_generator.state = _rankings[key]
        return rankings

    return fit_once


def measure(task: Task) -> tuple[float, float, set[str]]:
    with mock.patch.object(learn, "learn_rankings", remembering(learn.learn_rankings)):
        model = kg_lnn.learn(task.graph, threads=1, **task.options)
    figures = model.evaluate(task.graph, task.valid, threads=1)
    precision, recall = (figures["default"][name] or 1e-9 for name in ("precision", "recall"))
    return figures["mrr"], 2 / (1 / precision + 1 / recall), {rule.text for rule in model.rules()}


_baselines: dict[int, tuple[float, float, set[str]]] = {}


def changes(constant: str) -> list[object]:
    logging.disable(logging.WARNING)
    row: list[object] = [constant]
    for task in tasks_for(constant):
        _baselines[id(task)] = _baselines.get(id(task)) or measure(task)
    for factor in (0.5, 2):
        value = np.multiply(getattr(priors, constant), factor).tolist()
        with mock.patch.object(
            priors, constant, tuple(map(tuple, value)) if isinstance(value, list) else value
        ):
            pairs = [(measure(task), _baselines[id(task)]) for task in tasks_for(constant)]
        row += [f"{max((new[i] - old[i] for new, old in pairs), key=abs):+.3f}" for i in (0, 1)]
        row.append(sum(len(new[2] ^ old[2]) for new, old in pairs))
    return row


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        columns = [f"{how}: {what}" for how in ("halved", "doubled") for what in ("MRR", "F1", "rules")]
        print_table(["constant", *columns], pool.map(changes, sys.argv[1:] or CONSTANTS))
