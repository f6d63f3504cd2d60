"""Reviewers who know which facts are true."""

import csv
from pathlib import Path

import numpy as np

from kg_lnn._review.binomial import lowest_cutoff


def triple(fact):
    return fact.head, fact.relation, fact.tail


def judge(path, decide):
    """Fills in a sample's decisions. `decide` takes a row's position and fact."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for i, row in enumerate(rows):
        row["decision"] = decide(i, (row["head"], row["relation"], row["tail"]))
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def knowing(true):
    return lambda _, fact: "accept" if fact in true else "reject"


def simulated_reviews(confidences, is_true, size, precision, samples=200):
    """[sample, 2]: the facts above the cut-off that each random sample grants, and the true ones among them."""
    random, kept = np.random.default_rng(0), []
    for _ in range(samples):
        drawn = random.permutation(len(confidences))[:size]
        cutoff = lowest_cutoff(confidences, confidences[drawn], is_true[drawn], precision)
        above = confidences >= (np.inf if cutoff is None else cutoff)
        kept.append((above.sum(), is_true[above].sum()))
    return np.array(kept)
