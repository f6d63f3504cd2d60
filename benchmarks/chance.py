"""Counts the facts that are inferred from 50 graphs in which no rule holds.

python benchmarks/chance.py [EFFORT...]
"""

import sys
from pathlib import Path

from measuring import print_table

import kg_lnn
from kg_lnn.connectors import read

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from support.random_graphs import random_facts, random_relations

GRAPHS = 50


def measure(effort: str) -> list[object]:
    graphs = (read(random_facts(seed)) for seed in range(GRAPHS))
    counts = [
        len(list(kg_lnn.learn(graph, targets=random_relations(graph), effort=effort).infer(graph)))
        for graph in graphs
    ]
    return [effort, sum(counts), [seed for seed, count in enumerate(counts) if count]]


if __name__ == "__main__":
    efforts = sys.argv[1:] or ["quick", "normal", "thorough"]
    print_table(["effort", "facts", "seeds of the graphs that gave some"], map(measure, efforts))
