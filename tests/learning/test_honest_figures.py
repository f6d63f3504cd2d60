"""Graphs on which a confidence or a quality figure could mislead."""

import itertools
import random
import re
from pathlib import Path

import numpy as np
import pytest
from support.guides import SAMPLES
from support.judges import triple
from support.random_graphs import random_facts, random_relations
from support.whole_graphs import shared_hubs, without

import kg_lnn
from kg_lnn.connectors import read

RULE_SETS = ["auto", "wide"]


@pytest.mark.parametrize(
    "effort", ["quick", *(pytest.param(one, marks=pytest.mark.slow) for one in ("normal", "thorough"))]
)
def test_random_graphs_give_no_facts(effort):
    for seed in range(10, 14):
        graph = read(random_facts(seed))
        assert not list(kg_lnn.learn(graph, targets=random_relations(graph), effort=effort).infer(graph))


@pytest.mark.parametrize("rule_set", RULE_SETS)
def test_a_hub_gives_a_random_relation_no_facts(rule_set):
    chance, people = random.Random(2), [f"p{i}" for i in range(1000)]
    graph = read(
        [(one, "knows", chance.choice(people)) for one in people[:500]]
        + [(one, "in", "hub") for one in people]
        + [("hub", "has", one) for i, one in enumerate(people) if i % 10]
    )
    assert not list(kg_lnn.learn(graph, targets="knows", rule_set=rule_set).infer(graph))


@pytest.mark.parametrize("rule_set", RULE_SETS)
def test_a_model_that_infers_nothing_claims_no_mrr(cli, tmp_path, rule_set):
    printed = cli("learn", SAMPLES / "lists.tsv", "-o", tmp_path / "m.json", "--rule-set", rule_set).output
    assert "MRR of" not in printed
    assert {one["held_out_mrr"] for one in kg_lnn.load(tmp_path / "m.json").summary().values()} == {None}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_relations_that_share_their_hubs_give_no_facts(seed):
    graph = read(shared_hubs(seed))
    assert not list(kg_lnn.learn(graph).infer(graph, min_confidence=0.6))


@pytest.mark.parametrize("rule_set", RULE_SETS)
@pytest.mark.parametrize("name", ["blood.tsv", "chance_one_valued.tsv", "taxonomy.ttl"])
def test_no_rule_sees_that_its_fact_is_hidden(name, rule_set):
    graph = read(SAMPLES / "wild" / name)
    model = kg_lnn.learn(graph, rule_set=rule_set)
    assert not list(model.infer(graph, min_confidence=None if rule_set == "wide" else 0.6))
    assert not [rule for rule in model.rules() if re.search(r"^(\w+)\(.* \1\((X,_|_,Y)\)", rule.text)]


def test_a_given_clause_that_asks_for_a_gap_counts_the_nodes_that_it_would_get_wrong():
    facts = [(f"p{i}", "by", "jury") for i in range(16)] + [
        (f"p{i}", "field", "ab"[i > 10]) for i in range(16)
    ]
    (rule,) = kg_lnn.learn(read(facts), rules=['field(X,"a") <- by(X,"jury"), not field(X,_)']).rules()
    assert (rule.support, rule.confidence) == (11, 11 / 16)


def test_no_rule_rests_on_one_fact_nor_a_constant_on_three():
    chance = random.Random(0)
    facts = [(f"p{i}", "acted_in", f"m{chance.randrange(40)}") for i in range(100) for _ in range(2)]
    facts += [(f"p{i}", "born", f"y{chance.randrange(50)}") for i in range(100)]
    facts += [fact for i in range(3) for fact in ((f"q{i}", "born", "1930"), (f"q{i}", "acted_in", "m0"))]
    facts += [("a", "bought", "b"), ("a", "acquired", "b")]
    assert not [rule.text for rule in kg_lnn.learn(read(facts)).rules() if rule.support <= 3]


def test_the_held_out_mrr_is_what_evaluate_gives():
    pairs = [
        (f"p{a}", f"p{b}") for i in range(0, 900, 6) for a, b in itertools.combinations(range(i, i + 6), 2)
    ]
    kept, _ = without([(a, "knows", b) for a, b in pairs], 0.5)
    facts, test = without(
        [*kept, *(fact[::-1] for fact in kept), *((b, "saw", a) for a, _, b in kept[::3])], 0.1
    )
    model = kg_lnn.learn(read(facts))
    for name, measured in model.evaluate(read(facts), test)["by_relation"].items():
        assert model.summary()[name]["held_out_mrr"] in (None, pytest.approx(measured["mrr"], abs=0.12))
    assert model.summary()["knows"]["held_out_mrr"]


def test_an_exports_word_for_an_empty_cell_is_pointed_out(caplog):
    read(SAMPLES / "wild/null_tails.csv")
    assert "'NULL' was read as a node with 16 links" in caplog.text


def test_the_mrr_stands_beside_that_of_no_rules(family_model):
    uncle = family_model.summary()["uncle"]
    assert uncle["baseline_mrr"] < 0.2 < 0.7 < uncle["held_out_mrr"]


@pytest.mark.parametrize("rule_set", RULE_SETS)
def test_a_path_that_restates_the_target_hides_no_rule(rule_set):
    graph = read(SAMPLES / "statements.ttl")
    facts = kg_lnn.learn(graph, targets="wdt:P3", rule_set=rule_set).infer(graph)
    assert [(fact.head[-2:], fact.tail[-2:]) for fact in facts] == [("B0", "H0"), ("B1", "H1")]


def test_a_template_that_fits_noise_is_not_confident():
    """Each fact has a hint of its own, which also holds for one absent pair of the next."""
    facts = [(f"x{i}", name, f"y{i}") for i in range(12) for name in ("target", f"hint{i}")]
    graph = read([*facts, ("new", "hint0", "y0"), ("new", "hint1", "y1")])
    model = kg_lnn.learn(graph, template="target(X, Y) <- ?P(X, Y)")
    assert max(fact.confidence for fact in model.score(graph, facts[::2])) < 0.5
    assert not list(model.infer(graph))


def test_test_rows_of_truth_0_are_not_true(family_model, family_graph):
    first, second, *_ = map(triple, family_model.infer(family_graph))
    given = family_model.evaluate(family_graph, read([(*first, 1.0), (*second, 0.0)]))
    assert given == family_model.evaluate(family_graph, [first])


def test_a_test_file_says_which_rows_are_false(cli, family_files, family_model, tmp_path, caplog):
    family_model.save(tmp_path / "m.json")
    (tmp_path / "test.tsv").write_text("head\trelation\ttail\ttruth\na\taunt\tb\t1\na\taunt\tc\t0\n")
    cli("evaluate", tmp_path / "m.json", "family.tsv", "--test", tmp_path / "test.tsv")
    assert "left out 1 rows with a truth below 0.5" in caplog.text


def test_the_blank_nodes_of_another_file_are_not_the_graphs(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    named = "".join(f":a{i} :p :b{i} ; :q :b{i} .\n" for i in range(12))
    Path("graph.ttl").write_text(f"@prefix : <http://example.org/> .\n{named}[] :q :b0 . :new :q :b1 .")
    Path("test.ttl").write_text("@prefix : <http://example.org/> .\n[] :p :b0 . :new :p :b1 .")
    graph, other = read("graph.ttl"), read("test.ttl")
    assert kg_lnn.learn(graph, targets="p").evaluate(graph, other)["queries"] == 2
    kg_lnn.learn(graph, targets="p", negatives=other)
    assert caplog.text.count("left out 1 facts about blank nodes") == 2


def test_a_path_that_costs_too_much_is_not_called_chance():
    people, chance = [f"p{i}" for i in range(6000)], np.random.default_rng(0)
    facts = [(one, "in", f"club{i % 2}") for i, one in enumerate(people)]
    facts += [(people[i], "knows", people[i % 2 + 2 * chance.integers(3000)]) for i in range(300)]
    model = kg_lnn.learn(read(facts), targets="knows", rule_set="short")
    assert "too many walks" in model.summary()["knows"]["no_rule"]
