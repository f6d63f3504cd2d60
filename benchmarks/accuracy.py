"""Learns on each graph's training split, and prints test accuracy, time and memory.

python benchmarks/accuracy.py [GRAPH...] [-- OPTIONS OF kg-lnn learn]
"""

import sys
import tempfile
from pathlib import Path

from measuring import evaluate, print_table, run, split, warm_up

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
    lines = inferred.read_text(encoding="utf-8").splitlines()[1:]
    missing = set(read(valid, test))
    right = sum(tuple(line.split("\t")[:3]) in missing for line in lines)
    facts = f"{len(lines):,}", right / max(1, len(lines)), right / len(missing)
    return [applied, *(ranks[metric] for metric in METRICS), learning, inferring, *facts]


def main(arguments: list[str]) -> None:
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    graphs, options = arguments[:cut] or GRAPHS, arguments[cut + 1 :]
    with tempfile.TemporaryDirectory() as folder:
        warm_up(Path(folder))
        print_table(
            ["graph", "MRR", "Hits@1", "Hits@3", "Hits@10", "learn", "infer", "facts", "precision", "recall"],
            (measure(graph, options, Path(folder)) for graph in graphs),
        )


if __name__ == "__main__":
    main(sys.argv[1:])
