import csv
import itertools
import json
import random

import family
import pytest
from hypothesis import given
from support import slow
from support.strategies import fact_lists, graph_of, models, type_sets

import kg_lnn
from kg_lnn._rules.switching import without_rules
from kg_lnn.connectors import read


def assert_real_walk(path, facts, head, tail):
    """It consists of facts, and leads from the head to the tail."""
    ends = {head}
    for fact in path:
        assert fact in facts
        ends = {there for here, there in (fact[::2], fact[::-2]) if here in ends}
    assert tail in ends


@given(models, fact_lists, type_sets)
def test_contributions_add_up_to_the_score_and_every_path_is_in_the_graph(model, facts, types):
    graph, pred = graph_of(facts, types), model._learned.relations["p"].outputs["fact"]
    for head, tail in itertools.product(graph.entities[:3], repeat=2):
        why, visible = model.explain(graph, (head, "p", tail), paths=2), set(facts) - {(head, "p", tail)}
        assert why.known == ((head, "p", tail) in facts)
        assert why.score == pytest.approx(slow.score(visible, types, pred, head, tail))
        assert why.bias + sum(one.contribution for one in why.rules) == pytest.approx(why.score)
        for one in why.rules:
            assert len(set(one.paths)) in (0, min(2, one.count))
            for path in one.paths:
                assert_real_walk(path, visible, head, tail)


@given(models, fact_lists, type_sets)
def test_a_wide_sums_reason_is_its_shortest_path_that_visits_no_node_twice(model, facts, types):
    """The paths of these models are all equally confident."""

    def is_simple(walk, fact):
        return len({node for step in walk for node in step[::2]}) + (fact.head == fact.tail) > len(walk)

    graph = graph_of(facts, types)
    for fact in model.infer(graph, min_confidence=0, explain=True):
        rules = [
            one for one in model.explain(graph, fact, paths=100).rules if one.paths and one.contribution > 0
        ]
        if not rules:
            assert (fact.rule, fact.path) == ("", ())
            continue
        assert fact.rule == rules[0].rule
        assert_real_walk(fact.path, facts, fact.head, fact.tail)
        if simple := [walk for one in rules for walk in one.paths if is_simple(walk, fact)]:
            assert is_simple(fact.path, fact)
            assert len(fact.path) == min(map(len, simple))


@given(models, fact_lists, type_sets)
def test_switching_off_any_part_of_a_wide_sum_raises_no_score(model, facts, types):
    graph = graph_of(facts, types)
    asked = [(head, "p", tail) for head, tail in itertools.product(graph.entities, repeat=2)]
    for rule in model.rules():
        after = kg_lnn.Model(without_rules(model._learned, [rule.text])).score(graph, asked)
        assert all(a.score <= b.score + 1e-8 for a, b in zip(after, model.score(graph, asked), strict=True))


def test_an_answer_that_no_clause_holds_for_is_explained_by_the_ranking(family_model, family_graph):
    answers = family_model.predict(family_graph, relation="uncle", tail="Dev Costa", explain=True)
    assert [answer for answer in answers if 0 < answer.confidence < 0.5 and answer.rule and answer.path]


def test_explain_shows_what_speaks_for_and_against(family_files, cli):
    head, _, tail = next(fact for fact in family.known_and_missing()[1] if fact[1] == "uncle")
    asked = "explain", "rules.json", "family.tsv", "--fact"
    why = json.loads(cli(*asked, head, "uncle", tail, "--json").stdout)
    assert why["bias"] + sum(rule["contribution"] for rule in why["rules"]) == pytest.approx(why["score"])
    assert f"brother({head}, " in cli(*asked, head, "uncle", tail).stdout
    wrong = cli(*asked, tail, "uncle", head).stdout
    assert "do not hold:\n         uncle(X,Y) <- brother(X,A), parent(A,Y)" in wrong
    assert "nearest" in cli(*asked, head + "x", "uncle", tail, status=1).stderr


def test_infer_and_predict_add_a_rule_and_a_path(family_files, cli):
    row = next(
        csv.DictReader(
            cli("infer", "rules.json", "family.tsv", "--target", "uncle", "--explain").stdout.splitlines(),
            delimiter="\t",
        )
    )
    assert row["rule"].startswith("uncle(X,Y) <- ")
    assert row["head"] in row["path"]
    assert (
        row["path"]
        in cli(
            "predict", "rules.json", "family.tsv", "--relation", "uncle", "--head", row["head"], "--explain"
        ).stdout
    )


def test_corrupted_facts_are_the_least_supported():
    facts, chance = family.known_and_missing()[0], random.Random(0)
    people = sorted({head for head, _, _ in facts})
    wrong = {
        (head, relation, chance.choice(people))
        for head, relation, _ in chance.sample([f for f in facts if f[1] == "parent"], 8)
    }
    graph = read([*facts, *wrong])
    scored = kg_lnn.learn(graph, targets="parent").score(graph)
    assert [fact.confidence for fact in scored] == sorted(fact.confidence for fact in scored)
    assert len(wrong & {(fact.head, fact.relation, fact.tail) for fact in scored[:16]}) >= 7


@pytest.mark.parametrize("rule_set", ["short", "wide"])
def test_max_rules_picks_paths_that_complement_each_other(rule_set):
    """Two near-copies of the best rule each cover more than the second rule does, and add nothing."""
    facts = []
    for i in range(100):
        x, y = f"x{i}", f"y{i}"
        steps = ["best", *["copy1"] * (i % 10 > 0), *["copy2"] * (i % 10 > 1)] if i < 70 else ["second"]
        facts += (
            [(x, "target", y)] * (i % 25 > 0)
            + [(x, step, f"m{i}") for step in steps]
            + [(f"m{i}", "last", y)]
        )
    model = kg_lnn.learn(read(facts), targets="target", max_rules=2, rule_set=rule_set)
    paths = [rule for rule in model.rules(graph=read(facts)) if "), " in rule.text]
    assert [rule.text for rule in paths] == [
        f"target(X,Y) <- {step}(X,A), last(A,Y)" for step in ("best", "second")
    ]
    assert paths[0].importance > paths[1].importance > 0
    assert all(
        ("target" in rule.text and (head, "target", tail) in facts)
        for rule in paths
        for head, tail in rule.examples
    )


def test_notebooks_get_tables_in_which_names_stay_text():
    facts = [(f"<b>{i}", name, f"y{i}") for i in range(12) for name in ("<script>", "same")]
    graph = read(facts[:-1])
    model = kg_lnn.learn(graph)
    for shown in (model, model.rules(), model.rules()[0], model.explain(graph, facts[-1])):
        assert "&lt;script&gt;" in shown._repr_html_()
        assert "<script>" not in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()
