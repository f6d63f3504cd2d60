"""Quality on real graphs. Validation splits guard against a decline; benchmarks/ reports on test splits."""

import re

import kg_lnn
from kg_lnn.connectors import read


def test_umls_is_ranked_and_completed(data):
    graph, valid, test = (read(data / "umls" / f"{split}.tsv") for split in ("train", "valid", "test"))
    model = kg_lnn.learn(graph)
    assert model.evaluate(graph, valid, known=test)["mrr"] >= 0.96
    found, missing = {(f.head, f.relation, f.tail) for f in model.infer(graph)}, {*valid, *test}
    assert len(found & missing) >= 0.95 * len(found)
    assert len(found & missing) >= 0.75 * len(missing)


def test_rules_carry_over_to_unseen_entities(data):
    learned_on = read(data / "grail-wn18rr-v1/train.tsv")
    graph, valid, test = (read(data / "grail-wn18rr-v1-ind" / f"{s}.tsv") for s in ("train", "valid", "test"))
    assert not set(graph.entities) & set(learned_on.entities)
    assert kg_lnn.learn(learned_on).evaluate(graph, valid, known=test)["mrr"] >= 0.68


def test_physh_has_labelled_rules_beyond_its_mirrors(data):
    graph = read(next((data / "rdf/physh").glob("*.ttl*")))
    model = kg_lnn.learn(graph, targets=["related", "usesFacet"])
    related, facets = ([rule.text for rule in model.rules(name)[:3]] for name in ("related", "usesFacet"))
    assert related[:2] == ["related(X,Y) <- related(Y,X)", "related(X,Y) <- related(X,A), related(A,Y)"]
    assert "usesFacet(X,Y) <- hasConcept(X,A), contains(Y,A)" in facets
    assert not any(re.search(r"[0-9a-f]{8}-|https?:", rule.text) for rule in model.rules())
