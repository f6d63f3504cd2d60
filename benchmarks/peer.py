"""Runs AnyBURL and kg-lnn on the same cores, and prints test MRR against whole-process time.

python benchmarks/peer.py ANYBURL.jar PLOT.png [GRAPH...]
"""

import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from anyburl import AnyBurl
from measuring import evaluate, plot, print_table, run, split, warm_up

GRAPHS = ["wn18rr", "fb15k-237"]
ANYBURL_SECONDS = (10, 100)
EFFORTS = ("quick", "normal")
ROUNDS = 3  # The later ones repeat only the longest run of AnyBURL and the shortest of kg-lnn.


def measure(
    jar: Path, graph: str, folder: Path, is_first: bool
) -> Iterator[tuple[str, str, str, float, float, float]]:
    peer, model = AnyBurl(jar, graph, folder), folder / "model.json"
    learning = peer.learn(ANYBURL_SECONDS)
    for seconds in ANYBURL_SECONDS[0 if is_first else -1 :]:
        yield graph, "AnyBURL", f"{seconds} s", seconds, learning.gigabytes, peer.mrr(peer.rules(seconds))
    # After minutes of AnyBURL, the libraries may have left the system's file cache.
    warm_up(folder)
    for effort in EFFORTS[: None if is_first else 1]:
        learning = run("learn", split(graph, "train"), "-o", model, "--effort", effort)
        yield graph, "kg-lnn", effort, learning.seconds, learning.gigabytes, evaluate(model, graph)["mrr"]


def main(jar: str, plot_path: str, *graphs: str) -> None:
    curves: dict[str, dict[str, list[tuple[float, float]]]] = {}

    def rows(folder: Path) -> Iterator[list[object]]:
        for name, turn in product(graphs or GRAPHS, range(ROUNDS)):
            for graph, program, setting, seconds, gigabytes, mrr in measure(
                Path(jar).resolve(), name, folder, not turn
            ):
                if not turn:
                    curves.setdefault(graph, {}).setdefault(program, []).append((seconds, mrr))
                yield [graph, f"{program}, {setting}", f"{seconds:.1f} s", f"{gigabytes:.1f} GB", mrr]

    with tempfile.TemporaryDirectory() as folder:
        print_table(["graph", "program", "learning", "memory", "MRR"], rows(Path(folder)))
    plot(curves, "seconds of learning", plot_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
