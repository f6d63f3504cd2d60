"""Times `infer` against DuckDB running the exported SQL, and counts the facts on which they differ.

    python benchmarks/sql.py MODEL GRAPH.tsv

The graph has three columns and no header. Both times are of a whole process that reads it and writes the facts.
"""

import csv
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

from measuring import print_table, run, run_program

import kg_lnn

_CUTOFF = ("--min-confidence", 0.6)
_ON_DUCKDB = """
import pathlib, sys, duckdb
graph, query, output = sys.argv[1:]
duckdb.execute("SET enable_progress_bar = false")
columns = dict.fromkeys(["head", "relation", "tail"], "VARCHAR")
layout = {"sep": "\\t", "header": False, "quotechar": '"', "escapechar": '"', "comment": ""}
duckdb.read_csv(graph, columns=columns, **layout).create_view("triples")
duckdb.sql(pathlib.Path(query).read_text("utf-8")).write_csv(output, sep="\\t", header=True)
"""


def facts_in(path: Path, undirected: Collection[str]) -> set[tuple[str, ...]]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = ((row["head"], row["relation"], row["tail"]) for row in csv.DictReader(file, delimiter="\t"))
        return {min(row, row[::-1]) if row[1] in undirected else row for row in rows}


def main(model: str, graph: str) -> None:
    undirected = kg_lnn.load(model)._learned.undirected
    with tempfile.TemporaryDirectory() as folder:
        query, inferred, selected = (Path(folder, name) for name in ("rules.sql", "infer.tsv", "sql.tsv"))
        run("export", model, "--format", "sql", *_CUTOFF, "-o", query)
        runs = {
            "`infer`": run("infer", model, graph, *_CUTOFF, "-o", inferred),
            "DuckDB": run_program([sys.executable, "-c", _ON_DUCKDB, graph, query, selected]),
        }
        facts = [facts_in(path, undirected) for path in (inferred, selected)]
    print_table(
        ["program", "time", "peak memory", "facts", "facts that the other lacks"],
        (
            [
                name,
                f"{one.seconds:.1f} s",
                f"{one.gigabytes:.1f} GB",
                f"{len(own):,}",
                f"{len(own - other):,}",
            ]
            for (name, one), own, other in zip(runs.items(), facts, facts[::-1], strict=True)
        ),
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
