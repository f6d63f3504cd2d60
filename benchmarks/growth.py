"""Times `learn` on generated graphs, to show that its cost follows the job: ten times the edges, and many tiny relations.

python benchmarks/growth.py
"""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from measuring import print_table, run, split, warm_up

EDGES = 24_000
HUBS, TINY_RELATIONS, TINY_FACTS = 5, 2000, 5


def people(edges: int, *, hubs: bool) -> dict[str, np.ndarray]:
    """Six relations, of which one follows from two others. With `hubs`, all cities and tags are five nodes each."""
    random, count = np.random.default_rng(0), edges // 6
    person, groups = np.arange(count), HUBS if hubs else count // 10
    employer, seat = random.integers(count // 10, size=count), random.integers(groups, size=count // 10)
    city = np.where(random.random(count) < 0.8, seat[employer], random.integers(groups, size=count))
    return {
        "works_at": np.column_stack([person, count + employer]),
        "seat": np.column_stack([count + np.arange(count // 10), 2 * count + seat]),
        "lives_in": np.column_stack([person, 2 * count + city]),
        "tagged": np.column_stack([person, 3 * count + random.integers(groups, size=count)]),
        "knows": random.integers(count, size=(2 * count, 2)),
        "follows": random.integers(count, size=(count - count // 10, 2)),
    }


def tiny_relations() -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    return {f"r{i}": random.integers(TINY_RELATIONS, size=(TINY_FACTS, 2)) for i in range(TINY_RELATIONS)}


def written(relations: Mapping[str, np.ndarray], path: Path) -> Path:
    path.write_text(
        "".join(
            f"n{head}\t{name}\tn{tail}\n"
            for name, pairs in relations.items()
            for head, tail in pairs.tolist()
        )
    )
    return path


def rows(folder: Path) -> Iterator[list[object]]:
    graph, model = folder / "graph.tsv", folder / "model.json"
    for hubs in (False, True):
        for edges in (EDGES, 10 * EDGES):
            title = f"{edges:,} edges, {'with' if hubs else 'without'} hubs"
            yield [title, run("learn", written(people(edges, hubs=hubs), graph), "-o", model)]
    title = f"{TINY_RELATIONS:,} relations of {TINY_FACTS} facts"
    yield [title, run("learn", written(tiny_relations(), graph), "-o", model)]
    yield ["FB15k-237 on quick", run("learn", split("fb15k-237", "train"), "-o", model, "--effort", "quick")]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        warm_up(Path(name))
        print_table(["graph", "learn"], rows(Path(name)))
