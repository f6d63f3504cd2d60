import random

import family
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from support import theories
from support.effort import examples
from support.strategies import fact_lists, graph_of, type_sets

import kg_lnn
from kg_lnn import logic
from kg_lnn._learning.context import Context
from kg_lnn._learning.job import plan_job
from kg_lnn._learning.target import sample_target
from kg_lnn._learning.theories import literals, training
from kg_lnn._learning.theories.bits import unpacked
from kg_lnn._learning.theories.patterns import as_patterns
from kg_lnn._rules.model import Settings
from kg_lnn.connectors import read

PLANTED = {
    "union": [f"t(X,Y) <- {name}(X,Y)" for name in "abcd"],
    "conjunction": ["t(X,Y) <- at(X,A), at(Y,A), a(X,B), big(B,Y)"],
    "negation": ["t(X,Y) <- a(X,A), b(A,Y), not mark(X,_)"],
    "constant": ['t(X,"n0") <- at(X,"g1")', 't(X,Y) <- c(X,Y), at(Y,"g2")'],
}


@pytest.mark.parametrize("seed", range(5))
def test_training_finds_the_weights_that_descent_through_the_operators_does(seed, monkeypatch):
    monkeypatch.setattr(training, "_STEPS", 500)
    clauses = [theories.clause(f"t(X,Y) <- {name}(X,Y), not mark(X,_)") for name in "abc"]
    known, absent = np.random.default_rng(seed).integers(20, 99, (2, 8))
    patterns = as_patterns(known, absent, np.ones(3), np.ones(3))
    output, head = training.train(clauses, patterns), logic.Pred(3, leak=1.0).double()
    holding, known, absent = (torch.tensor(1.0 * part) for part in patterns)
    optimiser = torch.optim.Rprop([head.raw_weights])
    for _ in range(100):
        optimiser.zero_grad()
        (absent @ head(holding) - known @ torch.log(-torch.expm1(-head(holding)))).backward()
        optimiser.step()
    assert output.weights == pytest.approx(head.weights.tolist(), abs=1e-3)
    clause, operator = output.operands[0].body, logic.And(2)
    assert (clause.beta, *clause.weights) == pytest.approx([operator.beta.item(), *operator.weights.tolist()])


def triples(facts):
    return {(fact.head, fact.relation, fact.tail) for fact in facts}


def f1(found, missing):
    return 2 * len(found & missing) / (len(found) + len(missing))


def planted_graph(texts, seed):
    """The target's facts follow from the clauses. A tenth of them are missing, and 2% more are noise."""
    chance, nodes = random.Random(seed), [f"n{i}" for i in range(400)]
    facts = {(x, name, y) for name in "abcd" for x in nodes for y in chance.sample(nodes, 2) if x != y}
    facts |= {(x, "big", y) for x in nodes for y in chance.sample(nodes, 4) if x != y}
    facts |= {(x, "at", f"g{chance.randrange(4)}") for x in nodes}
    facts |= {(x, "mark", chance.choice(nodes)) for x in nodes if chance.random() < 0.4}
    true = set()
    for text in texts:
        stated = theories.theory_model([text.replace("t(", "p(", 1)])
        true |= {(f.head, "t", f.tail) for f in stated.infer(read(facts), min_confidence=0)}
    missing = set(chance.sample(sorted(true), len(true) // 10))
    noise = {(chance.choice(nodes[:200]), "t", chance.choice(nodes[200:])) for _ in range(len(true) // 50)}
    return read(facts | true - missing | noise), missing - noise


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_theory_comes_back_as_planted(name, seed):
    graph, missing = planted_graph(PLANTED[name], seed)
    model = kg_lnn.learn(graph, targets="t")
    assert {frozenset(theories.clause(rule.text)) for rule in model.rules()} == {
        frozenset(theories.clause(text)) for text in PLANTED[name]
    }
    assert triples(model.infer(graph)) == missing


def test_the_family_gets_the_clauses_that_a_person_would_write(family_model, family_graph):
    assert f1(triples(family_model.infer(family_graph)), set(family.known_and_missing()[1])) >= 0.97
    assert max(len(family_model.rules(name)) for name in family_model.summary()) <= 6
    for relation, first in (("grandparent", "parent"), ("aunt", "sister"), ("uncle", "brother")):
        best = [rule.text for rule in family_model.rules(relation)[:3]]
        assert f"{relation}(X,Y) <- {first}(X,A), parent(A,Y)" in best


def test_auto_keeps_the_wide_sum_where_many_weak_rules_add_up(tmp_path, cli):
    chance, facts = random.Random(0), []
    for i in range(1500):
        hints = [f"hint{k}" for k in range(20) if chance.random() < 0.5]
        facts += [
            (f"x{i}", name, f"y{i}")
            for name in [*hints, *["t"] * (len(hints) > 11 and chance.random() < 0.9)]
        ]
    (tmp_path / "votes.tsv").write_text("".join("\t".join(fact) + "\n" for fact in facts))
    printed = cli("learn", tmp_path / "votes.tsv", "--target", "t", "-o", tmp_path / "auto.json").stdout
    entry = kg_lnn.load(tmp_path / "auto.json").summary()["t"]
    assert entry["rule_set"] == "wide"
    assert entry["held_out_f1"]["wide"] > entry["held_out_f1"]["short"] + 0.05
    assert "A wide sum found held-out facts clearly better for t;" in printed
    assert (
        "{wide:.2f} to a theory's {short:.2f}".format(**entry["held_out_f1"])
        in cli("rules", tmp_path / "auto.json").stdout
    )
    assert kg_lnn.learn(read(facts), targets="t", rule_set="short").summary()["t"]["rule_set"] != "wide"


def test_the_rankings_are_the_same_under_every_rule_set(family_model, wide_model):
    def weights(model):
        return {(rule.text, rule.ranks, rule.weight) for rule in model.rules(ranking=True)}

    assert weights(family_model) == weights(wide_model) != set()


@pytest.mark.parametrize("rule_set", ["short", "wide"])
@pytest.mark.parametrize("most", [1, 2])
def test_max_rules_bounds_all_that_is_listed(family_graph, rule_set, most):
    model = kg_lnn.learn(family_graph, targets=["parent", "spouse"], max_rules=most, rule_set=rule_set)
    for name in model.summary():
        assert 0 < len(model.rules(name)) <= most
        paths = [rule.ranks for rule in model.rules(name, ranking=True) if not rule.adjustment]
        assert max(paths.count("tail"), paths.count("head")) <= most


def test_random_links_between_hubs_give_no_clause():
    chance = np.random.default_rng(1)
    popularity = 1 / np.arange(1, 1501) ** 0.8
    ends = chance.choice(len(popularity), (9000, 2), p=popularity / popularity.sum())
    graph = read([(f"n{a}", f"r{chance.integers(3)}", f"n{b}") for a, b in ends if a != b])
    assert kg_lnn.learn(graph, effort="quick", rule_set="short").rules() == []


def neighbourhoods(homeless):
    """Most of a person's friends live in their town. Everyone else has exactly one."""
    chance, facts = random.Random(0), []
    for i in range(400):
        friend = (i + 20 * chance.randrange(1, 20) if chance.random() < 0.8 else i + 1) % 400
        facts += [(f"x{i}", "friend", f"x{friend}"), *[(f"x{i}", "town", f"t{i % 20}")] * (i not in homeless)]
    return read(facts)


def test_nobody_gets_a_second_value_of_a_one_valued_relation():
    homeless = range(0, 400, 13)
    graph = neighbourhoods(homeless)
    found = triples(kg_lnn.learn(graph, targets="town", rule_set="short").infer(graph))
    assert {head for head, _, _ in found} <= {f"x{i}" for i in homeless}
    assert len(found & {(f"x{i}", "town", f"t{i % 20}") for i in homeless}) >= 0.6 * len(homeless)


@pytest.mark.parametrize("rule_set", ["auto", "short"])
def test_the_gap_that_hiding_a_fact_leaves_is_no_evidence(rule_set):
    """Every prize has one of six random fields, so a prize without one would fit all six."""
    chance = random.Random(0)
    facts = [(f"prize{i}", "field", f"f{chance.randrange(6)}") for i in range(300)]
    facts += [(f"prize{i}", "by", f"jury{i % 5}") for i in range(300)]
    model = kg_lnn.learn(read(facts), targets="field", rule_set=rule_set)
    assert not list(model.infer(read(facts[10:])))


def test_a_mirror_alone_is_as_confident_as_its_own_figures():
    facts = [fact for i in range(40) for fact in ((f"a{i}", "in", f"b{i}"), (f"b{i}", "has", f"a{i}"))]
    facts += [fact for i in range(40) for fact in ((f"a{i}", "via", f"m{i}"), (f"m{i}", "to", f"b{i}"))]
    model = kg_lnn.learn(read(facts), targets="in")
    (fact,) = model.infer(read([*facts, ("new", "has", "node")]))
    assert (fact.head, fact.tail, len(model.rules())) == ("node", "new", 2)
    assert fact.confidence > 0.9


def test_a_blank_node_is_never_a_constant():
    facts = [(f"x{i}", "kind", "_:b0" if i < 30 else "other") for i in range(60)]
    facts += [(f"x{i}", "t", "_:b1") for i in range(27)]
    assert not [rule for rule in kg_lnn.learn(read(facts), targets="t").rules() if "_:" in rule.text]


@settings(max_examples=examples(25))
@given(theories.clause_texts(), theories.facts_with_constants, type_sets)
def test_a_clause_is_listed_with_its_true_counts(text, facts, types):
    graph, facts = graph_of(facts, [*types, ("a", "S"), ("b", "T")]), set(facts)
    types, clause = {*types, ("a", "S"), ("b", "T")}, theories.clause(text)
    (rule,) = kg_lnn.learn(graph, rules=[text]).rules()
    pairs = [(h, "p", t) for h in graph.entities for t in graph.entities]
    held = [fact for fact in pairs if theories.holds(facts - {fact}, types, clause, *fact[::2])]
    assert rule.support == len(facts.intersection(held))
    assert rule.confidence == rule.support / max(1, len(held))


@settings(max_examples=examples(20))
@given(fact_lists, type_sets)
def test_the_bits_of_each_literal_are_its_truths(facts, types):
    facts = {*facts, *((node, "p", "a") for node in "bcde"), *((node, "q", "f") for node in "bcd")}
    graph, random = graph_of(facts, types)._indexed, np.random.default_rng(0)
    context = Context(
        plan_job(graph, Settings(3, 0, ()), "p", None, None, (), (), (), (), False, ())[0], False
    )
    target = sample_target(graph, graph.relation_ids["p"], context.budget, random)
    table = literals.mined_table(
        context, target, [(), (1,), (2,), (0, 3), (2, 4, 1)], lambda p: np.ones(len(p)), random
    )
    for pair in np.flatnonzero(unpacked(table.pairs.real)):
        head, tail = (graph.entities[end[pair]] for end in table.pairs.queries[:2])
        hidden = [
            (graph.relations[step // 2], step % 2) for step in table.pairs.queries.hidden[pair] if step >= 0
        ]
        visible = facts - {(tail, name, head) if back else (head, name, tail) for name, back in hidden}
        for row, bit in enumerate(unpacked(table.bits)[:, pair]):
            assert [bit] == theories.literal_truths(visible, types, table.literals(row), head, tail)


def test_sampled_pairs_stand_for_all_that_a_seed_holds_for(monkeypatch):
    monkeypatch.setattr(literals, "_SHARE_OF_QUERY_WORK", 1e-5)
    monkeypatch.setattr(literals, "_ABSENT_FOR_SEED", 0)
    graph = planted_graph(PLANTED["constant"], 0)[0]._indexed
    context = Context(
        plan_job(graph, Settings(3, 0, ()), "t", None, None, (), (), (), (), False, ())[0], False
    )
    random = np.random.default_rng(0)
    target = sample_target(graph, graph.relation_ids["t"], context.budget, random)
    paths = [(0, 2), (2 * graph.relation_ids["at"], 2 * graph.relation_ids["at"] + 1)]
    tables = [
        literals.mined_table(context, target, paths, lambda p: np.ones(len(p)), random) for _ in range(20)
    ]
    assert tables[0].pairs.weight.max() > 4
    estimates = [table.pairs.counts(table.bits[:2], table.pairs.real)[1] for table in tables]
    exact = [
        len(list(theories.theory_model([text]).infer(kg_lnn.Graph(graph), min_confidence=0)))
        for text in ("p(X,Y) <- a(X,A), at(A,Y)", "p(X,Y) <- at(X,A), at(Y,A)")
    ]
    assert np.mean(estimates, axis=0) == pytest.approx(exact, rel=0.2)
