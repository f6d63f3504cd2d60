"""Checks the GPU against the CPU and times both, after start-up, for path rules and for chain:2.

    python benchmarks/devices.py [GRAPH [EFFORT]]

It fails if validation MRR differs by more than the tolerance. Sums run in another order on a GPU, so the models
are close but not equal.
"""

import sys
import time

import torch
from measuring import print_table, split

import kg_lnn
from kg_lnn.connectors import read

TOLERANCE = 0.01


def main(name: str = "fb15k-237", effort: str = "normal") -> None:
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU.")
    graph, valid = read(split(name, "train")), read(split(name, "valid"))

    def measure(template: str | None, device: str) -> tuple[str, float]:
        kg_lnn.learn(graph, targets=graph.relations[0], template=template, device=device)
        began = time.perf_counter()
        model = kg_lnn.learn(graph, template=template, device=device, effort=effort)
        return f"{time.perf_counter() - began:.1f} s", model.evaluate(graph, valid)["mrr"]

    rows = [
        (template or "paths", *measure(template, "cpu"), *measure(template, "cuda"))
        for template in (None, "chain:2")
    ]
    print_table(["rules", "CPU", "MRR", torch.cuda.get_device_name(), "MRR"], rows)
    if any(abs(on_cpu - on_gpu) > TOLERANCE for _, _, on_cpu, _, on_gpu in rows):
        sys.exit(f"The devices differ by more than {TOLERANCE}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
