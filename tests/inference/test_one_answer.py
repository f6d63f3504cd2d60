"""`predict`, `score` and `explain` say the same of a pair, also of one that no clause reaches."""

import csv
import itertools
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from support import slow, theories
from support.strategies import damped_models, graph_of, type_sets

import kg_lnn
from kg_lnn.connectors import read


@given(theories.clause_texts(), damped_models, theories.facts_with_constants, type_sets)
def test_a_pair_that_no_clause_reaches_scores_the_log_of_the_rankings_chance(text, ranked_by, facts, types):
    model, graph, facts = theories.theory_model([text], ranked_by), graph_of(facts, types), set(facts)
    outputs = ranked_by._learned.relations["p"].outputs
    asked = [(h, "p", t) for h, t in itertools.permutations(graph.entities, 2) if (h, "p", t) not in facts]
    for fact in model.score(graph, asked):
        expected = theories.holds(facts, types, theories.clause(text), fact.head, fact.tail) / 8
        if not expected:
            both = (
                slow.score(facts, types, outputs[task], fact.head, fact.tail, task == "head")
                for task in ("tail", "head")
            )
            expected = -np.logaddexp(0, 2 - 0.5 * sum(both) / 2)
            assert fact.confidence == pytest.approx(min(0.3, np.exp(expected)), abs=1e-5)
        assert fact.score == pytest.approx(expected, abs=1e-5)


@pytest.fixture(scope="module")
def shop():
    """People buy a few things from their own town, which is too loose for any clause. Returns held-out facts too."""
    chance = random.Random(0)
    facts = [
        (f"{kind}{i}", link, f"town{i % 10}")
        for kind, link in (("person", "lives"), ("thing", "made"))
        for i in range(300)
    ]
    bought = sorted(
        {
            (f"person{i}", "buys", f"thing{i % 10 + 10 * chance.randrange(30)}")
            for i in range(290)
            for _ in range(2)
        }
    )
    chance.shuffle(bought)
    typed = [
        (f"{kind}{i}", "rdf:type", name)
        for kind, name in (("person", "Person"), ("thing", "Thing"))
        for i in range(300)
    ]
    graph = read([*facts, *bought[50:], *typed])
    return graph, kg_lnn.learn(graph, targets="buys", effort="quick"), bought[:50]


def test_score_tells_true_pairs_from_random_ones_where_no_rule_infers_anything(shop):
    graph, model, held = shop
    false = [(h, r, f"thing{i}") for i, (h, r, _) in enumerate(held) if i % 10 != int(h[-1])]
    true_scores, false_scores = ([fact.score for fact in model.score(graph, own)] for own in (held, false))
    assert not list(model.infer(graph, min_confidence=0.01))
    assert np.mean(np.greater.outer(true_scores, false_scores)) > 0.95
    # A person has about 2 of the 30 things of a town. This is within a factor of 3.
    assert 0.02 < np.mean([fact.confidence for fact in model.score(graph, held)]) < 0.2


@pytest.mark.parametrize("end", [{"head": "person3"}, {"tail": "thing3"}])
def test_the_three_agree_on_an_answers_confidence_and_reason(shop, end):
    graph, model, _ = shop
    for answer in model.predict(graph, relation="buys", top=3, explain=True, **end):
        fact = answer.head, answer.relation, answer.tail
        (scored,), why = model.score(graph, [fact]), model.explain(graph, fact)
        assert 0 < answer.confidence == scored.confidence == why.confidence
        assert (
            scored.score == why.score == pytest.approx(why.bias + sum(one.contribution for one in why.rules))
        )
        assert why.ranked and why.bounds[0] == 0
        assert (answer.rule, answer.path) == (why.rules[0].rule, why.rules[0].paths[0])
        assert set(answer.path) <= {
            *graph,
            *((n, "rdf:type", n.rstrip("0123456789").title()) for n in fact[::2]),
        }


def test_all_heads_get_the_answers_of_their_own_queries_and_only_things(shop):
    graph, model, _ = shop
    answers = model.predict(graph, relation="buys", top=4)
    by_head = {head: list(own) for head, own in itertools.groupby(answers, lambda one: one.head)}
    assert set(by_head) == {f"person{i}" for i in range(300)}
    for head in list(by_head)[::40]:
        own = model.predict(graph, relation="buys", head=head, top=999)
        assert all(one.entity.startswith("thing") for one in own)
        assert [(one.tail, one.confidence) for one in by_head[head]] == [
            (one.entity, one.confidence) for one in own[:4]
        ]
        scores = [fact.score for fact in model.score(graph, [(head, "buys", one.tail) for one in own[:4]])]
        assert [one.score for one in by_head[head]] == pytest.approx(list(itertools.accumulate(scores, min)))


def test_a_model_that_has_not_measured_its_rankings_odds_measures_them_on_the_graph(shop):
    graph, model, held = shop
    rules = replace(model._learned.relations["buys"], ranking_odds=None)
    earlier = kg_lnn.Model(replace(model._learned, relations={"buys": rules}))
    new, old = (np.mean([fact.confidence for fact in one.score(graph, held)]) for one in (model, earlier))
    assert old == pytest.approx(new, rel=0.5)


def test_a_relation_that_nothing_speaks_for_has_no_answers_for_all_heads():
    graph = read([("a", "p", "b"), ("c", "q", "d")])
    model = kg_lnn.learn(graph, targets="p")
    assert model.predict(graph, relation="p") == []
    with pytest.raises(kg_lnn.KgLnnError, match="not learned for relation 'q'"):
        model.predict(graph, relation="q")


def test_without_classes_the_heads_are_the_nodes_with_like_links(shop):
    graph, model, _ = shop
    heads = {one.head for one in model.predict(read(list(graph)), relation="buys", top=1)}
    assert heads == {f"person{i}" for i in range(300)}


def test_the_table_for_all_heads_has_names_and_reasons(cli, family_files):
    line = "predict rules.json family.tsv --relation aunt --top 2 --explain -o"
    cli(*line.split(), "aunts.csv")
    rows = list(csv.DictReader(Path("aunts.csv").read_text("utf-8-sig").splitlines()))
    assert list(rows[0]) == [
        "head",
        "relation",
        "tail",
        "confidence",
        "score",
        "rule",
        "path",
        "head_label",
        "tail_label",
    ]
    best = max(rows, key=lambda row: float(row["score"]))
    assert (best["head"], "aunt", best["tail"]) in set(read("missing.tsv"))
    assert best["rule"].startswith("aunt(X,Y) <- ") and best["head_label"] in best["path"]
    assert "RDF would state them as facts" in cli(*line.split(), "aunts.ttl", status=2).stderr


def test_the_table_has_the_display_names_that_the_model_remembers_if_the_graph_has_them(cli, tmp_path):
    links = [f"<urn:{i}> <urn:likes> <urn:{j}> ." for i in range(9) for j in range(9, 12) if (i + j) % 5]
    (tmp_path / "bare.nt").write_text("\n".join(links))
    (tmp_path / "named.nt").write_text(
        "\n".join([*links, *(f'<urn:{i}> <urn:code> "c{i}" .' for i in range(12))])
    )
    cli(
        "learn",
        tmp_path / "named.nt",
        "--display",
        "urn:code",
        "--effort",
        "quick",
        "-o",
        tmp_path / "m.json",
    )
    for name, ending in (("named.nt", "\tc0\tc10"), ("bare.nt", "\turn:0\turn:10")):
        table = cli(
            "predict", tmp_path / "m.json", tmp_path / name, "--relation", "urn:likes", "--top", 1
        ).stdout
        assert table.splitlines()[1].endswith(ending)
