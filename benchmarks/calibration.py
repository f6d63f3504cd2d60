"""Takes facts out of whole graphs, and compares the stated probability of the new facts with the share that is true.

python benchmarks/calibration.py PLOT.png
"""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from measuring import data_folder, print_table, split

import kg_lnn
from kg_lnn.connectors import read

sys.path.append(str(Path(__file__).parent.parent / "examples"))

import family

SHARES = (0, 0.01, 0.05, 0.2)
SETTINGS = list(itertools.product(("thinned", "whole"), ("all relations", "one relation")))
LEAST, DEFAULT, BINS, FACTS_FOR_POINT = 0.1, 0.6, (0.2, 0.4, 0.6, 0.8), 20


def whole_graphs() -> Iterator[tuple[str, kg_lnn.Graph, str]]:
    """Each with the one relation to thin."""
    yield "Demo", read(itertools.chain(*family.known_and_missing())), "parent"
    for name, title, relation in (("umls", "UMLS", "affects"), ("kinship", "Kinship", "term16")):
        yield title, read(*(split(name, part) for part in ("train", "valid", "test"))), relation
    yield "Nobel", read(data_folder() / "rdf/nobel/nobel.ttl.gz"), "birthPlace"
    yield "PhySH", read(data_folder() / "rdf/physh/physh.ttl"), "broader"
    yield (
        "air-routes",
        read(*sorted((data_folder() / "neo4j/air-routes").glob("*.csv"), reverse=True)),
        "contains",
    )


def thinned(whole: kg_lnn.Graph, share: float, relation: str | None) -> kg_lnn.Graph:
    graph = whole._indexed
    gone = np.random.default_rng(0).random(len(graph.edges)) < share
    if relation:
        gone &= graph.edges[:, 0] == graph.relation_ids[graph.relation_directory.require(relation)]
    return kg_lnn.Graph(graph.without_facts(graph.edges[gone]))


def measure() -> Iterator[tuple[tuple[str, str, float], str, np.ndarray]]:
    """For each setting and graph, [fact, 2]: the probability, and whether the whole graph has the fact."""
    for name, whole, relation in whole_graphs():
        true, of_whole = set(whole), kg_lnn.learn(whole)
        for (learned_on, source), share in itertools.product(SETTINGS, SHARES):
            graph = thinned(whole, share, relation if source == "one relation" else None)
            model = of_whole if learned_on == "whole" or not share else kg_lnn.learn(graph)
            facts = model.infer(graph, min_probability=LEAST)
            rows = [(fact.probability, (fact.head, fact.relation, fact.tail) in true) for fact in facts]
            yield (learned_on, source, share), name, np.array(rows).reshape(-1, 2)


def main(path: str) -> None:
    found: dict[tuple[str, str, float], dict[str, np.ndarray]] = {}
    for setting, name, rows in measure():
        found.setdefault(setting, {})[name] = rows
    figure = Figure(figsize=(9, 8), layout="constrained")
    for axes, (learned_on, source) in zip(figure.subplots(2, 2).flat, SETTINGS, strict=True):
        axes.fill_between([0, 1], [-0.1, 0.9], [0.1, 1.1], color="0.9")
        for share in SHARES:
            points = [
                (*rows[own].mean(axis=0), own.sum())
                for rows in found[learned_on, source, share].values()
                for i in range(len(BINS) + 1)
                if (own := np.digitize(rows[:, 0], BINS) == i).sum() >= FACTS_FOR_POINT
            ]
            stated, true, size = np.array(points).reshape(-1, 3).T
            axes.scatter(stated, true, 4 * np.sqrt(size), alpha=0.6, label=f"{share:.0%} removed")
        axes.set(title=f"Gaps in {source}, learned {learned_on}", xlim=(0, 1.03), ylim=(-0.03, 1.03))
        axes.set(xlabel="stated probability", ylabel="share that is true")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(SHARES))
    figure.savefig(path, dpi=90)

    def cell(rows: np.ndarray) -> str:
        rows = rows[rows[:, 0] >= DEFAULT]
        return f"{len(rows):,}: {rows[:, 0].mean():.2f}, {rows[:, 1].mean():.2f}" if len(rows) else "none"

    print_table(
        ["learned on", "removed", *next(iter(found.values()))],
        (
            [learned_on, f"{share:.0%} of {source}", *map(cell, by_graph.values())]
            for (learned_on, source, share), by_graph in found.items()
            if share or (learned_on, source) == SETTINGS[0]
        ),
    )


if __name__ == "__main__":
    main(sys.argv[1])
