"""Learns from a real graph with hubs, and compares the default facts with the missing ones.

python benchmarks/genes.py FOLDER, which holds train.tsv and test.tsv as docs/figures.md describes
"""

import json
import sys
import tempfile
from pathlib import Path

import sql
from measuring import print_table, run, warm_up


def facts_in(lines: list[str]) -> set[tuple[str, ...]]:
    return {tuple(line.split("\t")[:3]) for line in lines}


def main(given: str) -> None:
    train, test = Path(given, "train.tsv"), Path(given, "test.tsv")
    with tempfile.TemporaryDirectory() as name:
        warm_up(Path(name))
        model, inferred = Path(name, "model.json"), Path(name, "new.tsv")
        estimate = json.loads(run("stats", train, "--json").output)["learning_memory_gb"]
        times = run("learn", train, "-o", model), run("infer", model, train, "-o", inferred)
        new, missing = (
            facts_in(inferred.read_text().splitlines()[1:]),
            facts_in(test.read_text().splitlines()),
        )
        right = len(new & missing)
        print_table(
            ["estimate", "learn", "infer", "new facts", "precision", "recall"],
            [[f"{estimate:.1f} GB", *times, f"{len(new):,}", right / len(new), right / len(missing)]],
        )
        sql.main(str(model), str(train))


if __name__ == "__main__":
    main(*sys.argv[1:])
