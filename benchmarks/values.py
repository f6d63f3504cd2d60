"""Learns classes and missing values on defaults, and times what values cost.

python benchmarks/values.py [ilp] [aifb] [airports] [nobel]
"""

import random
import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import rdflib
from measuring import data_folder, print_table, run, warm_up

sys.path.append(str(Path(__file__).parent.parent / "tests" / "servers"))

from neo4j_graphs import air_routes

import kg_lnn
from kg_lnn.connectors import read

EX = rdflib.Namespace("http://example.org/")
SEEDS = range(5)


def classify(task: str, flipped: float, seed: int, folder: Path) -> tuple[float, int, int, float]:
    """The share of test nodes that are right, the clauses, their atoms, and the seconds of `learn`."""
    home, chance = data_folder() / "ilp" / task, random.Random(seed)

    def rows(name: str) -> list[str]:
        return (home / f"{name}.tsv").read_text().splitlines(keepends=True)

    labels = dict.fromkeys(rows("train"), True) | dict.fromkeys(rows("train_negatives"), False)
    for row in chance.sample(list(labels), round(flipped * len(labels))):
        labels[row] = not labels[row]
    true, false, path = folder / "true.tsv", folder / "false.tsv", folder / "model.json"
    for file, label in ((true, True), (false, False)):
        file.write_text("".join(row for row in labels if labels[row] == label))
    sources, target = (home / "graph.tsv.gz", true), rows("train")[0].split()[2]
    learning = run("learn", *sources, "--target", target, "--negatives", false, "-o", path)
    model = kg_lnn.load(path)
    members = {fact.head for fact in model.infer(read(*sources))}
    right = [
        (row.split()[0] in members) == (name == "test")
        for name in ("test", "test_negatives")
        for row in rows(name)
    ]
    atoms = sum(rule.text.count("(") - rule.text.count(" (") - 1 for rule in model.rules())
    return statistics.mean(right), len(model.rules()), atoms, learning.seconds


def ilp(folder: Path) -> None:
    def row(task: str, flipped: float) -> list[object]:
        runs = [classify(task, flipped, seed, folder) for seed in (SEEDS if flipped else [0])]
        right, clauses, atoms, seconds = zip(*runs, strict=True)
        return [
            task,
            f"{flipped:.0%}",
            statistics.mean(right),
            min(right),
            max(clauses),
            max(atoms),
            f"{max(seconds):.0f} s",
        ]

    tasks = [("trains1", 0), ("trains3", 0), ("zendo2", 0), ("zendo2", 0.1)]
    print_table(
        ["task", "flipped", "right", "worst seed", "clauses", "atoms", "learn"],
        (row(*task) for task in tasks),
    )


def aifb(folder: Path) -> None:
    home, path = data_folder() / "aifb", folder / "model.json"
    sources = home / "graph.nt.gz", home / "train.nt"
    learning = run("learn", *sources, "--target", "affiliation", "-o", path)
    graph, model, test = read(*sources), kg_lnn.load(path), list(read(home / "test.nt"))
    right = sum(model.predict(graph, relation=r, head=h, top=1)[0].entity == t for h, r, t in test)
    row = [f"{right} of {len(test)}", len(model.rules()), learning]
    print_table(["AIFB, top answer right", "rules", "learn"], [row])


def airports(_: Path) -> None:
    """A tenth of the airports lose their country. The graph also states it as `contains`, which the last row hides."""
    nodes, edges = air_routes(data_folder())
    countries = {node: own["country"] for node, (label, own) in nodes.items() if label == "airport"}
    hidden = {
        node: countries.pop(node) for node in random.Random(0).sample(list(countries), len(countries) // 10)
    }
    source, votes = rdflib.Graph(), defaultdict[str, Counter[str]](Counter)
    for node, (label, own) in nodes.items():
        source.add((EX[node], rdflib.RDF.type, EX[label.title()]))
        for name in own.keys() - ({"country"} if node in hidden else set()):
            source.add((EX[node], EX[name], rdflib.Literal(own[name])))
    for head, kind, tail in edges:
        source.add((EX[head], EX[kind], EX[tail]))
        for node, other in ((head, tail), (tail, head)):
            if kind == "route" and node in hidden and other in countries:
                votes[node][countries[other]] += 1
    graph = read(source)

    def guesses() -> Iterator[tuple[str, dict[str, str]]]:
        yield "the most common value", dict.fromkeys(hidden, statistics.mode(countries.values()))
        yield "the neighbours' vote", {node: own.most_common(1)[0][0] for node, own in votes.items()}
        for exclude in ([], ["contains"], ["contains", "region"]):
            model = kg_lnn.learn(graph, targets="country", exclude=exclude)
            print(*(rule.text for rule in model.rules()), sep="\n", file=sys.stderr)
            facts = {str(fact.head).removeprefix(EX): str(fact.tail) for fact in model.infer(graph)}
            yield f"kg-lnn, excluding {' and '.join(exclude) or 'nothing'}", facts

    def row(name: str, guessed: dict[str, str]) -> list[object]:
        right = sum(hidden.get(node) == country for node, country in guessed.items())
        return [name, right / max(1, len(guessed)), right / len(hidden)]

    print_table([f"{len(hidden)} countries", "precision", "recall"], (row(*one) for one in guesses()))


def nobel(folder: Path) -> None:
    source = next((data_folder() / "rdf/nobel").glob("nobel.*"))
    times = [
        [
            run("learn", source, "-o", folder / "model.json", *options).seconds
            for options in ([], ["--no-values"])
        ]
        for _ in range(3)
    ]
    medians = [f"{statistics.median(own):.1f} s" for own in zip(*times, strict=True)]
    print_table(["Nobel with values, median of 3", "without"], [medians])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ilp, aifb, airports, nobel)}
    with tempfile.TemporaryDirectory() as home:
        warm_up(Path(home))
        for name in sys.argv[1:] or parts:
            parts[name](Path(home))
