"""Counts and rules where products of sizes pass 2³¹, and where a few nodes have most edges."""

import numpy as np
import pytest

import kg_lnn
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._grounding import constants
from kg_lnn._grounding.queries import hiding
from kg_lnn._learning import target
from kg_lnn._rules.tree import And, Constants, Step, steps_of
from kg_lnn.connectors import read


def graph_of(relations):
    builder = GraphBuilder()
    for node in range(1 + max(pairs.max() for pairs in relations.values())):
        builder.add_entity(f"n{node}")
    for name, pairs in relations.items():
        builder.add_facts([name], np.insert(pairs, 0, 0, axis=1), np.ones(len(pairs)))
    return kg_lnn.Graph(builder.build("the test"))


@pytest.mark.slow
def test_a_closure_under_hubs_is_learned_and_counted_rightly(tmp_path):
    """Genes have a leaf of a binary tree, and all its ancestors as functions. The root has every gene."""
    random, depth, genes = np.random.default_rng(0), 9, 60_000
    terms, gene = np.arange(1, 2 ** (depth + 1)), 2 ** (depth + 1) + np.arange(genes)
    leaf, steps = random.integers(2**depth, 2 ** (depth + 1), genes), range(1, depth + 1)
    below = np.concatenate([np.column_stack([terms, terms >> up]) for up in steps])
    closure = np.concatenate([np.column_stack([gene, leaf >> up]) for up in steps])
    is_kept = random.random(len(closure)) < 0.99
    graph = graph_of(
        {"at": np.column_stack([gene, leaf]), "below": below[below[:, 1] > 0], "function": closure[is_kept]}
    )
    kg_lnn.learn(graph).save(tmp_path / "model.json")
    model = kg_lnn.load(tmp_path / "model.json")
    assert model.rules("function")[0].text == "function(X,Y) <- at(X,A), below(A,Y)"
    assert {(one.head, one.tail) for one in model.infer(graph, targets="function")} == {
        (f"n{head}", f"n{tail}") for head, tail in closure[~is_kept]
    }
    bodies = model._learned.relations["function"].bodies
    assert all(own.support <= is_kept.sum() for own in bodies.values())
    paths = {tuple(steps_of(body)): own for body, own in bodies.items() if isinstance(body, And)}
    assert paths[Step("at", False), Step("below", False)].support == is_kept.sum()


def test_a_few_ends_find_the_rules_that_all_ends_do(monkeypatch):
    """A common condition has so many rules here that a single end searches among them."""
    random = np.random.default_rng(0)
    graph = graph_of({name: np.argwhere(random.random((70, 70)) < 0.75) for name in "pq"})._indexed
    queries = hiding(graph.adjacency, *random.integers(70, size=(2, 40)), [0])
    weights, offsets = {end: random.random((8, 2)) for end in "XY"}, np.array([3.0])
    rows, pairs = np.zeros((40, 70)), np.zeros(40)
    constants.ConstantRules(graph, 0).add_scores(queries, weights, offsets, rows, from_tail=False)
    monkeypatch.setattr(constants, "_ENTRIES_AT_ONCE", 100)
    constants.ConstantRules(graph.without_facts(graph.edges[:0]), 0).add_scores(
        queries, weights, offsets, pairs, from_tail=False
    )
    assert pairs.all()
    assert pairs == pytest.approx(rows[np.arange(40), queries.partner], rel=1e-5)


def test_rules_with_a_constant_are_left_out_where_counting_them_costs_too_much(monkeypatch):
    graph = read([(f"n{i}", name, f"{name}{i % 4}") for i in range(80) for name in "pq"])

    def has_constants():
        bodies = kg_lnn.learn(graph, targets="p", effort="quick")._learned.relations["p"].bodies
        return any(isinstance(body, Constants) for body in bodies)

    assert has_constants()
    monkeypatch.setattr(target, "MOST_COUNTING_WORK", 100)
    assert not has_constants()
