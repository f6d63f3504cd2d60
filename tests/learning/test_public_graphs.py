"""Quality on real graphs. Validation splits guard against a decline; benchmarks/ reports on test splits."""

import random
import re
import statistics

import numpy as np
from support.judges import simulated_reviews, triple

import kg_lnn
from kg_lnn.connectors import read


def test_umls_is_ranked_and_completed(data):
    graph, valid, test = (read(data / "umls" / f"{split}.tsv") for split in ("train", "valid", "test"))
    model = kg_lnn.learn(graph)
    assert model.evaluate(graph, valid, known=test)["mrr"] >= 0.96
    facts = list(model.infer(graph))
    found, missing = set(map(triple, facts)), {*valid, *test}
    assert len(found & missing) >= 0.93 * len(found)
    assert len(found & missing) >= 0.78 * len(missing)
    assert statistics.median(len(model.rules(name)) for name in model.summary()) <= 4
    confidences, is_true = np.array([[f.confidence, triple(f) in missing] for f in facts]).T
    written, right = simulated_reviews(confidences, is_true > 0, 200, 0.9).T
    assert np.mean(right >= 0.9 * written) >= 0.93
    assert right.mean() >= 0.6 * len(missing)


def test_random_facts_come_first_among_those_of_theories_and_wide_sums(data):
    true, chance = read(data / "umls/train.tsv"), random.Random(5)
    wrong = {
        (head, relation, chance.choice(true.entities)) for head, relation, _ in chance.sample(list(true), 100)
    }
    wrong -= {*true, *read(data / "umls/valid.tsv")}
    graph = read([*true, *sorted(wrong)])
    first = kg_lnn.learn(graph).score(graph)[: 2 * len(wrong)]
    assert len(wrong & set(map(triple, first))) >= 0.8 * len(wrong)


def test_rules_carry_over_to_unseen_entities(data):
    learned_on = read(data / "grail-wn18rr-v1/train.tsv")
    graph, valid, test = (read(data / "grail-wn18rr-v1-ind" / f"{s}.tsv") for s in ("train", "valid", "test"))
    assert not set(graph.entities) & set(learned_on.entities)
    assert kg_lnn.learn(learned_on).evaluate(graph, valid, known=test)["mrr"] >= 0.68


def test_a_small_lead_on_hidden_facts_does_not_replace_a_theory(data):
    graph = read(data / "rdf/nobel/nobel.ttl.gz", values=False)
    (entry,) = kg_lnn.learn(graph, targets="deathPlace").summary().values()
    assert entry["rule_set"] == "short"


def test_physh_has_labelled_rules_beyond_its_mirrors(data):
    graph = read(next((data / "rdf/physh").glob("*.ttl*")))
    model = kg_lnn.learn(graph, targets=["related", "usesFacet"])
    related, facets = ([rule.text for rule in model.rules(name)[:3]] for name in ("related", "usesFacet"))
    assert related[0] == "related(X,Y) <- related(Y,X)"
    assert "related(X,A), related(A,Y)" in related[1]
    assert [text for text in facets if "hasConcept(X,A), contains(Y,A)" in text]
    assert not any(re.search(r"[0-9a-f]{8}-|https?:", rule.text) for rule in model.rules())
