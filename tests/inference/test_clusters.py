"""How probable pairs become clusters."""

import itertools
from statistics import mean

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.records import graph_of, pairs_of

import kg_lnn
from kg_lnn._inference.clusters import Clusters
from kg_lnn.connectors import read

PAIRS = list(itertools.combinations(range(6), 2))


def slow_clusters(chances, least):
    clusters, found = [(node,) for node in range(6)], {}
    while clusters[1:]:
        between = {
            two: [tuple(sorted(pair)) for pair in itertools.product(*two)]
            for two in itertools.combinations(clusters, 2)
        }
        means = {two: mean(chances.get(pair, 0) for pair in pairs) for two, pairs in between.items()}
        best = max(means, key=means.get)
        if round(means[best], 2) < least:
            break
        found |= dict.fromkeys(between[best], round(means[best], 2))
        clusters = [*(one for one in clusters if one not in best), best[0] + best[1]]
    return found


@given(st.sets(st.sampled_from(PAIRS), min_size=1), st.integers(0, 999), st.sampled_from([0.2, 0.6]))
def test_clusters_join_by_their_mean_probability(monkeypatch, pairs, seed, least):
    graph = graph_of([[":ID", "name"], *([f"n{i}", name] for i, name in enumerate("uvwxyz"))])
    engine, chances = (
        kg_lnn.resolve(graph).model._engine(graph),
        np.random.default_rng(seed).uniform(0.3, 0.98, len(pairs)),
    )
    monkeypatch.setattr(engine, "new_pairs", lambda *_: [(*np.array(sorted(pairs)).T, chances)])
    monkeypatch.setattr(Clusters, "_is_torn", lambda *_: False)
    monkeypatch.setattr(engine, "confidences", lambda _, scores: scores)
    found = Clusters(engine, "same_as", *np.zeros((2, 0, 2), int)).proposals(least, 1)
    expected = slow_clusters(dict(zip(sorted(pairs), chances.tolist(), strict=True)), least)
    assert dict(zip(zip(found.heads, found.tails, strict=True), found.probabilities, strict=True)) == expected


def test_an_untyped_node_does_not_bridge_two_types():
    graph = graph_of(":ID,:LABEL,name\nfirm,Firm,Apple Inc.\nfruit,Fruit,apple\nbare,,Apple\ntoo,,APPLE")
    (cluster,) = kg_lnn.resolve(graph, min_probability=0.1).clusters
    assert set(cluster) in ({"bare", "too", "firm"}, {"bare", "too", "fruit"})


def test_a_link_keeps_two_nodes_apart_unless_it_names_an_alias():
    facts = [("John Adams", "father_of", "John Q. Adams"), ("Acme", "also_known_as", "Acme Ltd")]
    assert pairs_of(kg_lnn.resolve(read(facts))) == {frozenset(["Acme", "Acme Ltd"])}


def test_a_limit_of_one_is_kept_unless_the_two_tails_are_alike():
    towns = ["Leeds", "York", "Bath", "Ely", "Hull"]
    facts = [(f"p{i}", "born_in", towns[i % 5]) for i in range(300)] + [
        (f"p{i}", "likes", towns[(i + j) % 5]) for i in range(300) for j in (1, 2)
    ]
    facts += [
        ("Ann Lee", "born_in", "York"),
        ("Ann B. Lee", "born_in", "Bath"),
        ("Bo Day", "born_in", "Ely"),
        ("Bo C. Day", "born_in", "ELY"),
    ]
    assert pairs_of(kg_lnn.resolve(read(facts))) == {
        frozenset(["Bo Day", "Bo C. Day"]),
        frozenset(["Ely", "ELY"]),
    }


def test_decisions_and_known_facts_join_and_part_clusters(tmp_path):
    names = ["Acme", "Acme Inc.", "ACME", "Big Blue", "IBM", "Zeta", "Zeta Ltd"]
    graph = read(
        [
            *((name, "in", "US") for name in names),
            ("Zeta Ltd", "same_as", "Zeta"),
            ("Ohm", "duplicate_of", "Ohm Ltd"),
        ]
    )
    (review := tmp_path / "review.csv").write_text(
        "decision,head,relation,tail\nreject,Acme Inc.,same_as,ACME\naccept,IBM,same_as,Big Blue\n"
    )
    accepted, other = kg_lnn.resolve(graph, review=review)
    assert ({accepted.head, accepted.tail}, accepted.probability) == ({"IBM", "Big Blue"}, 1)
    assert accepted.reason == "accepted in the review"
    assert "Acme" in (other.head, other.tail)


def test_a_match_with_one_member_of_a_known_cluster_is_enough():
    found = kg_lnn.resolve(read([("IBM", "same_as", "Big Blue"), ("IBM Corp.", "in", "US")]))
    assert pairs_of(found) == {frozenset(["IBM Corp.", other]) for other in ("IBM", "Big Blue")}
