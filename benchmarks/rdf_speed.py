"""Reads and learns from WordNet's RDF.

    python benchmarks/rdf_speed.py [read] [learn]

It needs KG_LNN_DATA.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import data_folder, print_table, run


def wordnet(parts: list[str], folder: Path) -> Iterator[list[object]]:
    files = sorted((data_folder() / "rdf/wordnet").glob("*.ttl.gz"))
    if "read" in parts:
        median = sorted((run("stats", *files, "--json") for _ in range(3)), key=lambda one: one.seconds)[1]
        triples = json.loads(median.output)["triples"]
        yield [f"`stats` of {triples:,} triples", f"{median.seconds:.1f} s, {median.gigabytes:.1f} GB"]
    if "learn" in parts:
        yield ["`learn`", run("learn", *files, "-o", folder / "rules.json")]


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(["WordNet", "time and peak memory"], wordnet(parts, Path(folder)))


if __name__ == "__main__":
    main(sys.argv[1:] or ["read", "learn"])
