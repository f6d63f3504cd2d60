"""Prints and plots test MRR against --max-rules.

python benchmarks/rule_count.py PLOT.png [GRAPH...]
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import evaluate, plot, print_table, run, split

GRAPHS = ["wn18rr", "fb15k-237"]
COUNTS = (1, 3, 10)


def main(plot_path: str, *graphs: str) -> None:
    curves: dict[str, dict[str, list[tuple[float, float]]]] = {}

    def rows(model: Path) -> Iterator[list[object]]:
        for graph in graphs or GRAPHS:
            points = curves.setdefault(graph, {}).setdefault("kg-lnn", [])
            for count in COUNTS:
                learning = run("learn", split(graph, "train"), "-o", model, "--max-rules", count)
                points.append((count, evaluate(model, graph)["mrr"]))
                yield [graph, count, points[-1][1], learning]

    with tempfile.TemporaryDirectory() as folder:
        print_table(["graph", "--max-rules", "MRR", "learn"], rows(Path(folder) / "model.json"))
    plot(curves, "paths for each relation and direction", plot_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
