"""Indexes, learns from and infers over generated graphs with power-law degrees, 100 relations and planted rules.

python benchmarks/scale.py [MILLIONS OF EDGES...]
"""

import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
from measuring import print_table, run, warm_up
from pyarrow import csv
from pyarrow.compute import binary_join_element_wise as join
from scipy import sparse

import kg_lnn

RELATIONS, PLANTED = 100, 10
EDGES_FOR_NODE = 10
# The node of rank k is drawn in proportion to k^-0.7, so degrees follow a power law with exponent 2.4.
SKEW = 0.7
KNOWN_SHARE = 0.9


def write_graph(path: Path, edges: int) -> list[str]:
    """Returns the planted rules. Each joins two random relations, and a tenth of its facts are left out."""
    random, nodes, size = np.random.default_rng(0), edges // EDGES_FOR_NODE, edges // (RELATIONS - PLANTED)

    def popular(count: int) -> np.ndarray:
        return (nodes * random.random(count) ** (1 / (1 - SKEW))).astype(np.int64)

    relations = {
        f"r{i}": (random.integers(nodes, size=size), popular(size)) for i in range(RELATIONS - PLANTED)
    }
    rules = []
    for i in range(PLANTED):
        first, second = (
            sparse.csr_array((np.ones(size), relations[f"r{2 * i + j}"]), (nodes, nodes)) for j in (0, 1)
        )
        heads, tails = (first @ second).nonzero()
        known = random.random(len(heads)) < KNOWN_SHARE
        relations[f"planted{i}"] = heads[known], tails[known]
        rules.append(f"planted{i}(X,Y) <- r{2 * i}(X,A), r{2 * i + 1}(A,Y)")
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with path.open("wb") as file:
        for name, ends in relations.items():
            heads, tails = (join("n", pa.array(end).cast(pa.string()), "") for end in ends)
            csv.write_csv(pa.table([heads, pa.repeat(name, len(heads)), tails], list("hrt")), file, options)
    return rules


def measure(millions: float, folder: Path) -> list[object]:
    table, graph, model, inferred = (
        folder / name for name in ("graph.tsv", "index", "model.json", "new.tsv")
    )
    # A command's peak memory would begin at that of this process.
    with ProcessPoolExecutor(1) as elsewhere:
        planted = elsewhere.submit(write_graph, table, round(millions * 1e6)).result()
    indexing, opening = run("index", table, "-o", graph), run("stats", graph, "--json")
    counts, size = json.loads(opening.output), sum(one.stat().st_size for one in graph.rglob("*"))
    learning, inferring = run("learn", graph, "-o", model), run("infer", model, graph, "-o", inferred)
    learned = kg_lnn.load(model)
    found = sum(rule in [one.text for one in learned.rules(rule.partition("(")[0])[:1]] for rule in planted)
    facts = len(inferred.read_bytes().splitlines()) - 1
    return [
        f"{counts['facts']:,}",
        indexing,
        f"{size / 1e9:.1f} GB",
        f"{opening.seconds:.1f} s",
        f"{counts['learning_memory_gb']:.1f} GB",
        learning,
        inferring,
        f"{facts:,}",
        f"{found} of {PLANTED}",
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        warm_up(Path(name))
        print_table(
            [
                "edges",
                "index",
                "on disk",
                "stats",
                "estimate",
                "learn",
                "infer",
                "new facts",
                "planted rules listed first",
            ],
            (measure(float(millions), Path(name)) for millions in sys.argv[1:] or (1, 10)),
        )
