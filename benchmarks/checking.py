"""Plants errors in public graphs, learns from the damaged graph on defaults, and prints what `check` finds.

    python benchmarks/checking.py [GRAPH...]

1% of the facts of a one-valued relation get a second value. 20 nodes get a twin, with the same classes and one of their
links, whose name is in another letter case.
"""

import gzip
import json
import random
import sys
import tempfile
from pathlib import Path

import pyoxigraph as ox
from measuring import data_folder, print_table, run, warm_up

TYPE = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>"
# The file, the relation, and how the names' properties and their class end.
GRAPHS = {
    "nobel": ("rdf/nobel/nobel.ttl.gz", "/category>", "Name>", "/Person>"),
    "codex-s": ("codex-s/train.tsv", "P19", None, None),
    "fb15k-237": ("fb15k-237/train.tsv.gz", "/base/biblioness/bibs_location/country", None, None),
}
Row = tuple[str, ...]


def rows_of(path: Path) -> list[Row]:
    text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    if ".tsv" in path.suffixes:
        return [tuple(line.split("\t")) for line in text.splitlines()]
    quads = ox.parse(text, ox.RdfFormat.TURTLE, base_iri="http://example.org/")
    return sorted({tuple(map(str, quad.triple)) for quad in quads})


def twins_of(
    rows: list[Row], naming: str | None, kind: str | None, chance: random.Random
) -> dict[str, list[Row]]:
    members = {h for h, r, t in rows if kind is None or (r == TYPE and t.endswith(kind))}
    twins = {}
    for node in chance.sample(sorted(members), 20):
        twin, own = (
            f"{node[:-1]}-twin>" if naming else node.swapcase(),
            [row for row in rows if row[0] == node],
        )
        names = [
            (twin, r, '"' + t.split('"')[1].upper() + '"') for _, r, t in own if naming and r.endswith(naming)
        ]
        link = chance.choice([row for row in own if row[1] != TYPE and row[2][0] != '"'])
        twins[twin.strip("<>")] = [
            *names,
            *((twin, *row[1:]) for row in own if row[1] == TYPE or row == link),
        ]
    return twins


def measure(name: str, folder: Path) -> list[object]:
    (file, relation, naming, kind), chance = GRAPHS[name], random.Random(0)
    rows = rows_of(next((data_folder() / file).parent.glob(Path(file).name + "*")))
    own = [row for row in rows if row[1].endswith(relation)]
    values = sorted({row[2] for row in own})
    wrong = [
        (h, r, chance.choice([v for v in values if v != t]))
        for h, r, t in chance.sample(own, round(len(own) / 100))
    ]
    twins, source, model = (
        twins_of(rows, naming, kind, chance),
        folder / ("graph.nt" if naming else "graph.tsv"),
        folder / "model.json",
    )
    damaged = [*rows, *wrong, *(row for added in twins.values() for row in added)]
    source.write_text(
        "".join(" ".join(row) + " .\n" if naming else "\t".join(row) + "\n" for row in damaged), "utf-8"
    )
    run("learn", source, "-o", model)
    checking, inferring = run("check", model, source, "--json"), run("infer", model, source)
    findings, planted = json.loads(checking.output), [[name.strip("<>") for name in row] for row in wrong]
    found = sum(any(fact in one["facts"] for one in findings) for fact in planted)
    doubted = sum(one["doubt"] in planted for one in findings)
    paired = sum(any(twin in one["nodes"] for one in findings) for twin in twins)
    caused = sum(
        any(fact in planted or fact[0] in twins for fact in one["facts"])
        or not twins.keys().isdisjoint(one["nodes"])
        for one in findings
    )
    counts = (
        f"{found} of {len(planted)}",
        doubted,
        f"{paired} of {len(twins)}",
        f"{caused} of {len(findings)}",
    )
    return [name, *counts, f"{checking.seconds:.1f} s", f"{inferring.seconds:.1f} s"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        warm_up(Path(home))
        print_table(
            [
                "graph",
                "second values found",
                "doubted most",
                "twins found",
                "listed that are planted",
                "check",
                "infer",
            ],
            (measure(name, Path(home)) for name in sys.argv[1:] or GRAPHS),
        )
