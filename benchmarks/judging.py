"""How well `score` tells true facts from false ones: verified negatives on CoDEx-S, and corrupted UMLS facts.

python benchmarks/judging.py
"""

import random

import numpy as np
from measuring import print_table, split

import kg_lnn
from kg_lnn.connectors import read

CORRUPTED, INSPECTED = 0.02, 0.04


def classification_accuracy(rule_set: str) -> float:
    """Each relation's threshold on the score is chosen on valid. One that valid lacks takes the overall one."""
    graph = read(split("codex-s", "train"))
    model = kg_lnn.learn(graph, rule_set=rule_set)

    def scored(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        true, false = (
            model.score(graph, read(split("codex-s", part))) for part in (name, f"{name}_negatives")
        )
        relations, scores = zip(*((fact.relation, fact.score) for fact in true + false), strict=True)
        return np.array(relations), np.array(scores), np.arange(len(scores)) < len(true)

    def threshold(scores: np.ndarray, true: np.ndarray) -> float:
        levels = np.unique(scores)
        cuts = np.concatenate([[-np.inf], (levels[1:] + levels[:-1]) / 2, [np.inf]])
        return float(cuts[((scores > cuts[:, None]) == true).sum(axis=1).argmax()])

    relations, scores, true = scored("valid")
    overall, cuts = (
        threshold(scores, true),
        {r: threshold(scores[relations == r], true[relations == r]) for r in set(relations)},
    )
    relations, scores, true = scored("test")
    return float(((scores > [cuts.get(r, overall) for r in relations]) == true).mean())


def corrupted_found(rule_set: str, seed: int) -> float:
    """A corrupted fact has its head or tail replaced at random, so that it is in no split."""
    facts, chance = list(read(split("umls", "train"))), random.Random(seed)
    whole = read(*(split("umls", name) for name in ("train", "valid", "test")))
    true, wrong = set(whole), set()
    for i in chance.sample(range(len(facts)), round(CORRUPTED * len(facts))):
        head, relation, tail = facts[i]
        while facts[i] in true or facts[i] in wrong:
            other = chance.choice(whole.entities)
            facts[i] = chance.choice([(other, relation, tail), (head, relation, other)])
        wrong.add(facts[i])
    graph = read(facts)
    least = kg_lnn.learn(graph, rule_set=rule_set).score(graph)[: round(INSPECTED * len(facts))]
    return len(wrong & {(fact.head, fact.relation, fact.tail) for fact in least}) / len(wrong)


if __name__ == "__main__":
    print_table(
        ["rule set", "CoDEx-S accuracy", "corrupted UMLS facts found"],
        ([name, classification_accuracy(name), corrupted_found(name, seed=0)] for name in ("auto", "wide")),
    )
