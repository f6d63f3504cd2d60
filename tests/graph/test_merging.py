"""Reading a graph with its duplicates merged."""

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.records import graph_of

import kg_lnn
from kg_lnn.connectors import read

nodes = st.sampled_from("abcdef")


@given(st.sets(st.tuples(nodes, st.sampled_from("pqr"), nodes), min_size=1), st.data())
def test_merging_is_renaming(facts, data):
    present = st.sampled_from(sorted({node for fact in facts for node in fact[::2]}))
    pairs = data.draw(st.lists(st.tuples(present, present), max_size=3))
    links = [node for fact in facts for node in fact[::2]]
    name = {
        node: min(cluster, key=lambda one: (-links.count(one), one))
        for cluster in nx.connected_components(nx.Graph(pairs))
        for node in cluster
    }
    renamed = {
        (name.get(h, h), r, name.get(t, t)) for h, r, t in facts if h == t or name.get(h, h) != name.get(t, t)
    }
    assert set(read(facts, merge=[(a, "same_as", b) for a, b in pairs])) == renamed


def test_synonyms_join_and_inverses_turn_round():
    facts = [("a", "owns", "b"), ("c", "owns", "d"), ("f", "owned_by", "e"), ("h", "held_by", "g")]
    merge = [("held_by", "synonym_of", "owned_by"), ("owned_by", "inverse_of", "owns")]
    assert list(read(facts, merge=merge)) == [(h, "owns", t) for h, t in ("ab", "cd", "ef", "gh")]


def test_a_cluster_keeps_all_types_values_and_names():
    graph = graph_of(
        ":ID,:LABEL,name,size\na,A,,1\nb,B,Bee,2\n", [("a", "p", "c")], merge=[("b", "same_as", "a")]
    )
    assert (graph.entities, graph.label("a")) == (("a", "c"), "Bee")
    assert (graph.stats()["by_type"], graph.stats()["by_property"]) == (
        {"A": 1, "B": 1},
        {"name": 1, "size": 2},
    )
    assert graph._indexed.entity_directory.require("b") == "a"


def test_of_a_review_only_the_accepted_pairs_are_merged(tmp_path):
    (path := tmp_path / "review.csv").write_text(
        "Decision;Head;Relation;Tail\nyes;a;same_as;b\nno;c;same_as;d\n;e;same_as;f\n"
    )
    assert read([(node, "p", "x") for node in "abcdef"], merge=path).entities == tuple("acdefx")


@pytest.mark.parametrize(
    ("pair", "message"),
    [(("a", "knows", "b"), "and not 'knows'"), (("a", "same_as", "z"), "unknown entity 'z'")],
)
def test_other_facts_and_other_graphs_pairs_are_refused(pair, message):
    with pytest.raises(kg_lnn.KgLnnError, match=message):
        read([("a", "p", "b")], merge=[pair])
