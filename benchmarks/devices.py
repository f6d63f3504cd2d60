"""Checks the GPU against the CPU and times both, after start-up, for theories, wide sums and chain:2.

    python benchmarks/devices.py [GRAPH [EFFORT]]

A GPU adds up in another order, so the learned models are close but not equal. The CPU's model is then
applied on both. It fails if a validation MRR differs by more than its tolerance, or if the inferred facts differ.
"""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from measuring import print_table, split

import kg_lnn
from kg_lnn.connectors import read

TOLERANCE_OF_LEARNING, TOLERANCE_OF_RANKING = 0.01, 1e-4
TEMPLATE_TARGETS = 2  # since each takes seconds
RULES: dict[str, dict[str, Any]] = {
    "theories": {"rule_set": "short"},
    "wide sums": {"rule_set": "wide"},
    "chain:2": {"template": "chain:2"},
}


def timed(work: Callable[[str], Any], warm_up: Callable[[str], Any]) -> tuple[list[str], list[Any]]:
    """The times and the results, on the CPU and on the GPU."""
    times, results = [], []
    for device in ("cpu", "cuda"):
        warm_up(device)
        began = time.perf_counter()
        results.append(work(device))
        times.append(f"{time.perf_counter() - began:.1f} s")
    return times, results


def compare(graph: kg_lnn.Graph, valid: kg_lnn.Graph, options: dict[str, Any]) -> Iterator[list[Any]]:
    """Rows of the job, its two times and two results, and whether those agree."""
    first = graph.relations[0]
    if "template" in options:
        options = options | {"targets": graph.relations[:TEMPLATE_TARGETS]}
    times, models = timed(
        lambda device: kg_lnn.learn(graph, device=device, **options),
        lambda device: kg_lnn.learn(graph, device=device, **options | {"targets": first}),
    )
    mrrs = [model.evaluate(graph, valid)["mrr"] for model in models]
    yield ["learn", *times, *mrrs, abs(mrrs[0] - mrrs[1]) <= TOLERANCE_OF_LEARNING]

    def infer(device: str, targets: str | None = None) -> set[tuple[Any, ...]]:
        facts = models[0].infer(graph, targets=targets, device=device)
        return {(fact.head, fact.relation, fact.tail) for fact in facts}

    times, facts = timed(infer, lambda device: infer(device, first))
    yield ["infer", *times, *map(len, facts), facts[0] == facts[1]]
    times, mrrs = timed(
        lambda device: models[0].evaluate(graph, valid, device=device)["mrr"],
        lambda device: models[0].evaluate(graph, [next(iter(valid))], device=device),
    )
    yield ["evaluate", *times, *mrrs, abs(mrrs[0] - mrrs[1]) <= TOLERANCE_OF_RANKING]


def main(name: str = "codex-s", effort: str = "quick") -> None:
    graph, valid = read(split(name, "train")), read(split(name, "valid"))
    rows = [
        [rules, *row]
        for rules, options in RULES.items()
        for row in compare(graph, valid, {**options, "effort": effort})
    ]
    card = torch.cuda.get_device_name()
    print_table(["rules", "job", "CPU", card, "MRR or facts on the CPU", "on the GPU", "agree"], rows)
    if not all(row[-1] for row in rows):
        sys.exit("The devices disagree.")


if __name__ == "__main__":
    main(*sys.argv[1:])
