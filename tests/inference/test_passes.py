"""Inferred facts that feed the rules."""

import random

import clingo
import pytest
from hypothesis import given, settings
from support import theories
from support.constraints import constrained
from support.effort import examples
from support.strategies import graph_of, type_sets
from support.theories import facts_with_constants, theory_model, theory_models

import kg_lnn
from kg_lnn._inference import passes
from kg_lnn._rules.tree import Not


def triples(facts):
    return {(fact.head, fact.relation, fact.tail) for fact in facts}


def by_clingo(program, facts):
    control, found = clingo.Control(["--warn=none"]), set()
    control.add(program + "".join(f"{r}({h},{t})." for h, r, t in facts))
    control.ground([("base", [])])
    control.solve(on_model=lambda answer: found.update(answer.symbols(shown=True)))
    inferred = (one for one in found if one.name.startswith("inferred_"))
    return {
        (str(one.arguments[0]), one.name.removeprefix("inferred_"), str(one.arguments[1])) for one in inferred
    } - set(facts)


@settings(max_examples=examples(100))
@given(facts_with_constants, type_sets, theory_models)
def test_joining_only_new_facts_gives_what_joining_all_does(facts, types, model):
    nodes = {node for fact in facts for node in fact[::2]} | {node for node, _ in types}
    clauses = [one.literals for one in model._learned.relations["p"].bodies]

    def holds(known, literals, pair):
        truths = (
            theories.literal_truths(facts if isinstance(one, Not) else known, types, [one], *pair)[0]
            for one in literals
        )
        return (pair[0] == pair[1]) == theories.is_loop(literals) and all(truths)

    known = set(facts)
    while new := {
        (h, "p", t)
        for h in nodes
        for t in nodes
        if (h, "p", t) not in known and any(holds(known, one, (h, t)) for one in clauses)
    }:
        known |= new
    assert triples(model.infer(graph_of(facts, types), min_confidence=0.3, passes="all")) == known - set(
        facts
    )


@pytest.fixture(scope="module")
def lineage():
    chance, ancestors = random.Random(0), {0: []}
    for child in range(1, 250):
        parent = chance.randrange(max(0, child - 40), child)
        ancestors[child] = [parent, *ancestors[parent]]
    whole = [(f"n{a}", "ancestor", f"n{child}") for child, own in ancestors.items() for a in own]
    facts = [(f"n{own[0]}", "parent", f"n{child}") for child, own in ancestors.items() if own]
    facts += [fact for fact in whole if chance.random() > 0.15]
    return facts, set(whole) - set(facts), kg_lnn.learn(graph_of(facts), targets="ancestor")


def test_an_ancestor_relation_is_closed_again_as_clingo_closes_it(lineage):
    facts, missing, model = lineage
    assert triples(model.infer(graph_of(facts))) < missing
    assert triples(model.infer(graph_of(facts), passes="all")) == missing
    assert by_clingo(model.export("datalog", passes="all"), facts) == missing


def test_a_fact_is_no_more_confident_than_its_premises_and_shows_their_chain():
    model = theory_model(["p(X,Y) <- q(X,Y)", "p(X,Y) <- r(X,Y)", "p(X,Y) <- p(X,A), p(A,Y)"])
    graph = graph_of(["aqb", "brc", "cpd"])
    found = {f.head + f.tail: f for f in model.infer(graph, min_confidence=0.3, passes="all", explain=True)}
    assert {pair: fact.confidence for pair, fact in found.items()} == {
        "ab": 0.3,
        "bc": 0.4,
        "ac": 0.3,
        "bd": 0.4,
        "ad": 0.3,
    }
    assert found["bd"].path == tuple(map(tuple, ["bpc", "cpd", "brc"]))
    assert triples(model.infer(graph, min_confidence=0.3, passes=2)) == triples(found.values()) - {
        tuple("apd")
    }


def test_explain_follows_a_fact_to_the_stored_ones(lineage, cli, tmp_path):
    facts, _, model = lineage
    graph = graph_of(facts)
    late = min(triples(model.infer(graph, passes="all")) - triples(model.infer(graph)))
    why = model.explain(graph, late, passes="all")
    assert why.chain
    assert why.confidence >= 0.6 > model.explain(graph, late).confidence
    assert all(set(one.path) <= {*facts, *triples(why.chain)} - {late} for one in why.chain)
    model.save(tmp_path / "model.json")
    (tmp_path / "g.tsv").write_text("".join("\t".join(fact) + "\n" for fact in facts))
    assert (
        "It rests on these"
        in cli(
            "explain", tmp_path / "model.json", tmp_path / "g.tsv", "--fact", *late, "--passes", "ALL"
        ).stdout
    )


def test_of_two_facts_that_tied_neither_wins_in_a_later_pass():
    model = constrained(theory_model(["p(X,Y) <- q(X,A), p(A,Y)"]), ["false <- p(X,Y), p(X,A)"])
    graph = graph_of(["aqb", "aqc", "bpx", "cpy", "aqd", "dqb"])
    stream = model.infer(graph, min_confidence=0.3, passes="all")
    assert (triples(stream), stream.withheld) == ({tuple("dpx")}, 2)


def test_a_wide_sum_and_a_template_are_fed_too(lineage):
    facts, missing, _ = lineage
    template = "ancestor(X,Y) <- parent(X,Y) or (ancestor(X,Z) and ancestor(Z,Y))"
    for options in (
        {"template": template},
        {"rule_set": "wide", "targets": "ancestor", "max_length": 2, "max_rules": 2},
    ):
        model = kg_lnn.learn(graph_of(facts), **options)
        once, often = (triples(model.infer(graph_of(facts), passes=n, min_confidence=0.5)) for n in (1, 3))
        assert once & missing < often & missing


def test_a_runaway_is_stopped(monkeypatch):
    model = theory_model(["p(X,Y) <- q(X,A), p(A,Y)"])
    graph = graph_of([("n0", "p", "x"), *((f"n{i + 1}", "q", f"n{i}") for i in range(120))])
    with pytest.raises(kg_lnn.KgLnnError, match="still add facts in pass 101"):
        list(model.infer(graph, min_confidence=0, passes="all"))
    monkeypatch.setattr(passes, "_FACTS_TO_SPARE", 5 - 10 * 121)
    with pytest.raises(kg_lnn.KgLnnError, match="in pass 7, after 6 "):
        list(model.infer(graph, min_confidence=0, passes=9))
    with pytest.raises(kg_lnn.KgLnnError, match="passes must be"):
        model.infer(graph, passes=0)
