"""Reads and learns from WordNet's RDF, and times exported SPARQL.

    python benchmarks/rdf_speed.py [read] [learn] [export]

It needs KG_LNN_DATA. `export` starts a Fuseki of its own.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import data_folder, print_table, run

sys.path += [str(Path(__file__).parent.parent / "tests" / folder) for folder in ("servers", "stores")]

from fuseki_server import FusekiServer
from sparql_tools import Endpoint, Oxigraph, turtle_as_nquads

import kg_lnn
from kg_lnn.connectors import read

GRAPHS = {"physh": "rdf/physh/physh.ttl", "nobel": "rdf/nobel/nobel.ttl.gz"}


def wordnet(parts: list[str], folder: Path) -> Iterator[list[object]]:
    files = sorted((data_folder() / "rdf/wordnet").glob("*.ttl.gz"))
    if "read" in parts:
        median = sorted((run("stats", *files, "--json") for _ in range(3)), key=lambda one: one.seconds)[1]
        triples = json.loads(median.output)["triples"]
        yield [f"`stats` of {triples:,} triples", f"{median.seconds:.1f} s, {median.gigabytes:.1f} GB"]
    if "learn" in parts:
        yield ["`learn`", run("learn", *files, "-o", folder / "rules.json")]


def exported(endpoint: Endpoint) -> Iterator[list[object]]:
    """One query for all of a graph's relations."""
    for name, path in GRAPHS.items():
        query = kg_lnn.learn(read(data_folder() / path), max_length=2).export("sparql")
        times = []
        for engine in (endpoint, Oxigraph()):
            engine.emptied().add(turtle_as_nquads(data_folder() / path))
            began = time.perf_counter()
            engine.select(query)
            times.append(f"{time.perf_counter() - began:.0f} s")
        yield [name, *times]


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if "read" in parts or "learn" in parts:
            print_table(["WordNet", "time and peak memory"], wordnet(parts, Path(folder)))
        if "export" in parts:
            with FusekiServer(Path(folder)) as server:
                print_table(
                    ["`--max-length 2`", "Fuseki", "pyoxigraph"], exported(Endpoint(f"{server.url}/ds"))
                )


if __name__ == "__main__":
    main(sys.argv[1:] or ["read", "learn", "export"])
