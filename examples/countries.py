"""Learns where countries lie, on the three Countries tasks of Bouchard, Singh and Trouillon (2015).

    python examples/countries.py FOLDER

FOLDER holds countries-s1, countries-s2 and countries-s3. Each hides more of the locations around a test country.
"""

import statistics
import sys
from pathlib import Path

import kg_lnn
from kg_lnn.connectors import read

TEMPLATES = {
    "s1": "locatedIn(X, Y) <- ?P(X, A) and ?Q(A, Y)",
    # A test country has no location of its own to go through.
    # A maximum cannot count a country's neighbours, so the second branch settles ties between regions.
    "s2": """
        near(X, Y) <- ?P(X, A) and not locatedIn(X, A) and ?Q(A, Y)
        disputed(X, Y) <- ?P(X, B) and ?Q(B, _) and not ?Q(B, Y)
        locatedIn(X, Y) <- near(X, Y) or (near(X, Y) and not disputed(X, Y))
    """,
    # Here the neighbours have no region either, so it takes one more step.
    "s3": """
        near(X, Y) <- neighborOf(X, A) and ?P(A, B) and ?Q(B, Y) and region(Y)
        disputed(X, Y) <- neighborOf(X, C) and ?P(C, D) and ?Q(D, R) and region(R) and not ?Q(D, Y)
        locatedIn(X, Y) <- near(X, Y) or (near(X, Y) and not disputed(X, Y))
    """,
}
SEEDS = range(5)


def average_precision(scored: list[tuple[float, bool]]) -> float:
    """Pairs with the same score are retrieved together."""
    true_scores = [score for score, true in scored if true]
    return statistics.mean(
        sum(other >= score for other in true_scores) / sum(other >= score for other, _ in scored)
        for score in true_scores
    )


def solve(folder: Path, task: str, seed: int, split: str = "test") -> tuple[float, str]:
    """The average precision over the split's countries and all regions, and the rules."""
    folder = folder / f"countries-{task}"
    regions = (folder / "regions.txt").read_text(encoding="utf-8").split()
    graph = read(folder / "train.tsv", [(region, "rdf:type", "region") for region in regions])
    true = set(read(folder / f"{split}.tsv"))
    model = kg_lnn.learn(graph, template=TEMPLATES[task], seed=seed)
    asked = [(country, "locatedIn", region) for country, _, _ in sorted(true) for region in regions]
    scored = [
        (fact.score, triple in true) for fact, triple in zip(model.score(graph, asked), asked, strict=True)
    ]
    return average_precision(scored), "\n  ".join(rule.text for rule in model.rules())


if __name__ == "__main__":
    for task in TEMPLATES:
        precisions, rules = zip(*(solve(Path(sys.argv[1]), task, seed) for seed in SEEDS), strict=True)
        print(
            f"{task.upper()}: average precision {statistics.mean(precisions):.3f}",
            *sorted(set(rules)),
            sep="\n  ",
        )
