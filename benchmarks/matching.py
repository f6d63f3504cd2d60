"""Measures the search for duplicates: with labels, without, beside Splink, at scale, and where neighbours decide.

python benchmarks/matching.py [labelled] [unlabelled] [splink] [scale] [neighbours]
"""

import csv
import gzip
import random
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
from measuring import data_folder, print_table, run, run_program

sys.path.append(str(Path(__file__).parent.parent / "examples"))

import messy

import kg_lnn

Pairs = set[frozenset[str]]
WHOLE = ("whole-dblp-acm", "whole-abt-buy", "whole-cora")


def pairs_in(lines: Iterable[str]) -> Pairs:
    return {frozenset(line.rstrip("\n").split("\t")[:3:2]) for line in lines if not line.startswith("head\t")}


def figures(found: Pairs, true: Pairs) -> tuple[float, float, float]:
    right = len(found & true)
    return right / max(1, len(found)), right / len(true), 2 * right / (len(found) + len(true))


def write(path: Path, rows: Iterable[Iterable[str]]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",", lineterminator="\n").writerows(
            rows
        )
    return path


def labelled(folder: Path) -> None:
    def row(name: str) -> list[object]:
        own, model = data_folder() / "matching" / name, folder / "model.json"
        graph = own / "nodes.csv.gz", own / "train.tsv.gz"
        learned = run(
            "learn", *graph, "--negatives", own / "train_negatives.tsv.gz", "--target", "same_as", "-o", model
        )

        def scores(file: str) -> np.ndarray:
            lines = run("score", model, *graph, "--facts", own / f"{file}.tsv.gz").output.splitlines()[1:]
            return np.array([float(line.split("\t")[4]) for line in lines])

        def f1(true: np.ndarray, false: np.ndarray, cutoff: float) -> float:
            return 2 * np.sum(true >= cutoff) / (np.sum(true >= cutoff) + np.sum(false >= cutoff) + len(true))

        valid = scores("valid"), scores("valid_negatives")
        cutoff = max(valid[0], key=lambda one: f1(*valid, one))
        rules = kg_lnn.load(model).rules()
        weights = rules[0].formula.count(" + ")
        return [name, f1(scores("test"), scores("test_negatives"), cutoff), len(rules), weights, learned]

    print_table(
        ["pairs", "F1", "rules", "gates' weights", "learn"],
        map(row, ("dblp-acm", "amazon-google", "abt-buy")),
    )


def truth_of(name: str) -> Pairs:
    with gzip.open(data_folder() / "matching" / name / "truth.tsv.gz", "rt") as file:
        return pairs_in(file)


def unlabelled(_: Path) -> None:
    def row(name: str) -> list[object]:
        resolved = run("resolve", data_folder() / "matching" / name / "nodes.csv.gz")
        return [name, *figures(pairs_in(resolved.output.splitlines()), truth_of(name)), resolved]

    print_table(["records", "precision", "recall", "F1", "resolve"], map(row, WHOLE))


def splink(_: Path) -> None:
    def row(name: str) -> list[object]:
        script = Path(__file__).with_name("splink_peer.py")
        linked = run_program([sys.executable, script, data_folder() / "matching" / name / "nodes.csv.gz"])
        by_cutoff = defaultdict(list)
        for line in linked.output.splitlines():
            by_cutoff[line.split("\t")[1]].append(line)
        f1 = {cutoff: figures(pairs_in(lines), truth_of(name))[2] for cutoff, lines in by_cutoff.items()}
        return [name, f1.get("0.9", 0.0), max(f1.values()), max(f1, key=f1.get), linked]

    print_table(["records", "F1 at 0.9", "best F1", "at", "Splink"], map(row, WHOLE))


def scale(folder: Path) -> None:
    def row(records: int) -> list[object]:
        table, output = write(folder / "customers.csv", messy.customers(records)), folder / "same.tsv"
        resolved, people = run("resolve", table, "-o", output), defaultdict(list)
        for line in table.read_text().splitlines()[1:]:
            people[line.partition("-")[0]].append(line.partition(",")[0])
        true = {frozenset(pair) for ids in people.values() for pair in combinations(ids, 2)}
        return [f"{records:,}", *figures(pairs_in(output.read_text("utf-8").splitlines()), true), resolved]

    print_table(["records", "precision", "recall", "F1", "resolve"], map(row, (100_000, 1_000_000)))


def neighbours(folder: Path) -> None:
    nodes, links, same = messy.namesakes(3000)
    table = write(folder / "authors.csv", [nodes[0], *(node.values() for node in nodes)])
    random.Random(0).shuffle(same)
    train, linked = write(folder / "train.tsv", same[:500]), write(folder / "links.tsv", links)

    def rows() -> Iterator[list[object]]:
        for title, graph in (("names alone", [table]), ("with links", [table, linked])):
            run("learn", *graph, train, "--target", "same_as", "-o", folder / "model.json")
            found = run("resolve", *graph), run("infer", folder / "model.json", *graph, train)
            true = ({frozenset(fact[::2]) for fact in facts} for facts in (same, same[500:]))
            yield [
                title,
                *(
                    figures(pairs_in(one.output.splitlines()), own)[2]
                    for one, own in zip(found, true, strict=True)
                ),
            ]

    print_table(["graph", "F1 of resolve", "F1 with half the pairs known"], rows())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (labelled, unlabelled, splink, scale, neighbours)}
    with tempfile.TemporaryDirectory() as temporary:
        for wanted in sys.argv[1:] or parts:
            parts[wanted](Path(temporary))
