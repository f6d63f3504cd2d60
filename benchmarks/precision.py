"""Simulates 200 reviews of 200 facts, judged by a graph's missing facts, and prints what `--precision` gives.

python benchmarks/precision.py [GRAPH...]
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measuring import print_table, split

import kg_lnn
from kg_lnn._review.binomial import lowest_cutoff
from kg_lnn.connectors import read

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from support.judges import simulated_reviews, triple

SIZE = 200


def measure(name: str) -> Iterator[list[object]]:
    graph, missing = read(split(name, "train")), set(read(split(name, "valid"), split(name, "test")))
    facts = list(kg_lnn.learn(graph).infer(graph))
    confidences = np.array([fact.confidence for fact in facts])
    is_true = np.array([triple(fact) in missing for fact in facts])
    for precision in (0.8, 0.9, 0.95):
        written, right = simulated_reviews(confidences, is_true, SIZE, precision).T
        kept = np.mean(right >= precision * written)
        yield [name, precision, f"{kept:.1%}", f"{np.mean(written > 0):.1%}", right.mean() / len(missing)]


def risk_of_stopping(share_true: float, precision: float, samples: int = 2000) -> float:
    """How often equally confident facts pass, if the reviewer stops as soon as they do."""
    random, same = np.random.default_rng(0), np.zeros(SIZE)
    judgements = random.random((samples, SIZE)) < share_true
    return np.mean(
        [
            any(lowest_cutoff(same[:1], same[:n], own[:n], precision) is not None for n in range(1, SIZE + 1))
            for own in judgements
        ]
    )


if __name__ == "__main__":
    rows = (row for name in sys.argv[1:] or ["umls", "kinship"] for row in measure(name))
    print_table(["graph", "precision", "promise kept", "anything written", "mean recall"], rows)
    print_table(
        ["true share", "passes 0.9 with early stopping"],
        ([share, f"{risk_of_stopping(share, 0.9):.1%}"] for share in (0.899, 0.88, 0.85)),
    )
