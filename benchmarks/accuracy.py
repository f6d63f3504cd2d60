"""Learns on each graph's training split, and prints test accuracy, time and memory.

python benchmarks/accuracy.py [GRAPH...] [-- OPTIONS OF kg-lnn learn]
"""

import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from measuring import evaluate, print_table, run, split, warm_up

import kg_lnn
from kg_lnn.connectors import read

GRAPHS = ["kinship", "umls", "wn18rr", "fb15k-237", "codex-s", "grail-wn18rr-v1"]
# This model is applied to a graph that shares no entity with the one it was learned on.
APPLIED_TO = {"grail-wn18rr-v1": "grail-wn18rr-v1-ind"}
METRICS = ["mrr", "hits@1", "hits@3", "hits@10"]


def measure(graph: str, options: list[str], folder: Path) -> list[object]:
    model, inferred = folder / "model.json", folder / "inferred.tsv"
    learning = run("learn", split(graph, "train"), "-o", model, *options)
    applied = APPLIED_TO.get(graph, graph)
    train, valid, test = (split(applied, name) for name in ("train", "valid", "test"))
    ranks = evaluate(model, applied)
    inferring = run("infer", model, train, "-o", inferred)
    missing = set(read(valid, test))

    def judged() -> list[object]:
        """The number of new facts, and their precision, recall and F1."""
        lines = inferred.read_text(encoding="utf-8").splitlines()[1:]
        right = sum(tuple(line.split("\t")[:3]) in missing for line in lines)
        return [
            f"{len(lines):,}",
            right / max(1, len(lines)),
            right / len(missing),
            2 * right / (len(lines) + len(missing)),
        ]

    facts = judged()
    run("infer", model, train, "-o", inferred, "--no-constraints")
    return [
        applied,
        *(ranks[metric] for metric in METRICS),
        learning,
        inferring,
        *facts,
        judged()[-1],
        *rule_sets(model),
    ]


def rule_sets(path: Path) -> list[object]:
    """How many relations have a theory, a wide sum and no rule, and the median number of rules."""
    model = kg_lnn.load(path)
    kinds = Counter(entry["rule_set"] for entry in model.summary().values())
    median = statistics.median(len(model.rules(name)) for name in model.summary())
    return [f"{kinds['short']} / {kinds['wide']} / {kinds[None]}", f"{median:g}"]


def main(arguments: list[str]) -> None:
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    graphs, options = arguments[:cut] or GRAPHS, arguments[cut + 1 :]
    with tempfile.TemporaryDirectory() as folder:
        warm_up(Path(folder))
        print_table(
            [
                "graph",
                "MRR",
                "Hits@1",
                "Hits@3",
                "Hits@10",
                "learn",
                "infer",
                "facts",
                "precision",
                "recall",
                "F1",
                "F1 without constraints",
                "theory / wide / none",
                "median rules",
            ],
            (measure(graph, options, Path(folder)) for graph in graphs),
        )


if __name__ == "__main__":
    main(sys.argv[1:])
