"""Ranks Kinship's test facts with AnyBURL's path rules: by their counted confidences, and by learned weights.

python benchmarks/reweighting.py ANYBURL.jar
"""

import re
import sys
import tempfile
from pathlib import Path

from anyburl import AnyBurl
from measuring import evaluate, print_table, run, split

GRAPH, SECONDS = "kinship", 10

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        peer, paths, model = (
            AnyBurl(Path(sys.argv[1]).resolve(), GRAPH, folder),
            folder / "paths",
            folder / "model.json",
        )
        peer.learn([SECONDS])
        rules = [
            line
            for line in peer.rules(SECONDS).read_text().splitlines(keepends=True)
            if re.search(r"\(X,Y\) <= .", line)
        ]
        paths.write_text("".join(rules))
        run("learn", split(GRAPH, "train"), "--rules", paths, "-o", model)
        print_table(
            ["path rules", "MRR, counted", "MRR, reweighted"],
            [[f"{len(rules):,}", peer.mrr(paths), evaluate(model, GRAPH)["mrr"]]],
        )
