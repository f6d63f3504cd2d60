"""Inference under constraints, bounds and `check`, against their definitions."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.constraints import (
    TEXTS,
    both_ways,
    breaks,
    conflicts,
    constrained,
    some_types,
    sparse_facts,
    text_lists,
)
from support.effort import examples
from support.strategies import fact_lists, graph_of, models
from support.theories import theory_model, theory_models

import kg_lnn
from kg_lnn.connectors import read


def triples(facts):
    return [(fact.head, fact.relation, fact.tail) for fact in facts]


def together(*texts):
    """A theory for each head."""
    heads = dict.fromkeys(text[0] for text in texts)
    parts = [theory_model([text for text in texts if text[0] == head])._learned for head in heads]
    return kg_lnn.Model(
        replace(parts[0], relations={name: rules for part in parts for name, rules in part.relations.items()})
    )


def with_rivals(model):
    others = together(
        "q(X,Y) <- r(X,Y)", "q(X,Y) <- r(Y,X)", "S(X) <- r(X,_)", "T(X) <- q(X,_)", "T(X) <- r(_,X)"
    )
    return kg_lnn.Model(
        replace(model._learned, relations=model._learned.relations | others._learned.relations)
    )


@settings(max_examples=examples(300))
@given(
    sparse_facts,
    some_types,
    (theory_models | models).map(with_rivals),
    text_lists,
    st.sampled_from([1, 1, "all"]),
)
def test_no_inferred_fact_breaks_a_constraint(facts, types, model, texts, passes):
    model, stored = constrained(model, texts), {*facts, *((node, "rdf:type", name) for node, name in types)}
    constraints = model._learned.constraints
    inferred = triples(model.infer(graph_of(facts, types), min_confidence=0.3, passes=passes))
    undirected = [one for one in constraints if one.kind == "undirected"]
    for i, fact in enumerate(inferred):
        others = {*stored, *inferred[:i], *inferred[i + 1 :]}
        assert fact not in both_ways(others, constraints)
        # A limit for one class goes by the classes that are stored when the fact is inferred.
        counted = {other for other in others if other in stored or other[1] != "rdf:type"}
        assert not any(
            conflicts([*undirected, one], fact, counted if one.is_counting else others) for one in constraints
        )


@settings(max_examples=examples(150))
@given(sparse_facts, some_types, theory_models.map(with_rivals), text_lists)
def test_only_what_the_graph_or_a_rival_as_good_rules_out_is_withheld_and_explain_says_so(
    facts, types, model, texts
):
    model, stored = constrained(model, texts), {*facts, *((node, "rdf:type", name) for node, name in types)}
    graph, constraints = graph_of(facts, types), model._learned.constraints
    proposed = list(model.infer(graph, min_confidence=0.3, constraints=False))
    entrants = {
        key: f
        for key, f in zip(triples(proposed), proposed, strict=True)
        if not conflicts(constraints, key, stored)
    }

    def is_beaten(key, own):
        as_good = {
            other
            for other, rival in entrants.items()
            if (
                rival.score >= own.score
                if other[1] == key[1] != "rdf:type"
                else rival.confidence >= own.confidence
            )
        }
        return conflicts(constraints, key, stored | as_good - {key})

    stream = model.infer(graph, min_confidence=0.3)
    assert triples(stream) == [key for key, own in entrants.items() if not is_beaten(key, own)]
    assert stream.withheld == len(proposed) - len(list(model.infer(graph, min_confidence=0.3)))
    on_defaults = triples(model.infer(graph))
    for fact in triples(model.infer(graph, constraints=False))[:6]:
        why = model.explain(graph, fact)
        assert bool(why.objections) == (fact not in on_defaults) == (why.bounds[0] > why.bounds[1])


@given(fact_lists, some_types, text_lists)
def test_check_lists_exactly_the_facts_that_break_a_constraint(facts, types, texts):
    model = constrained(theory_model(["p(X,Y) <- r(X,Y)"]), texts)
    constraints = model._learned.constraints
    stored = {*facts, *((node, "rdf:type", name) for node, name in types)}
    whole, findings = both_ways(stored, constraints), model.check(graph_of(facts, types))
    proofs = {fact for one in findings for fact in one.facts}
    assert proofs <= stored
    for constraint, listed in zip(constraints, model.constraints(), strict=True):
        broken = {fact for fact in whole if breaks(constraint, fact, whole)}
        own = [one for one in findings if listed.text in [reason.rule for reason in one.reasons]]
        assert broken <= both_ways({fact for one in own for fact in one.facts}, constraints)
        assert all(broken & both_ways(one.facts, constraints) for one in own)
    assert all(one.doubt in (*one.facts, None) and one.nodes for one in findings)
    assert [one.severity for one in findings] == sorted((one.severity for one in findings), reverse=True)


def test_bounds_tell_known_unknown_false_and_contradictory_apart():
    model = constrained(theory_model(["p(X,Y) <- q(X,Y)"]), [TEXTS[0], "false <- r(X,X)"])
    graph = graph_of(["apb", "aqc", "dqe", "fpa", "fpb", "arb"])
    facts = ["apb", "epa", "apd", "dpe", "apc", "fpa", "ara", "arb", "bra"]
    assert [model.bounds(graph, tuple(fact)) for fact in facts] == [
        (1, 1), (0, 1), (0, 0), (0.3, 1), (0.3, 0), (1, 0), (0, 0), (1, 1), (0, 1),
    ]  # fmt: skip
    assert model.explain(graph, tuple("apc")).objections[0].facts == (tuple("apb"),)


def test_a_review_outranks_constraints_and_can_switch_one_off(tmp_path):
    model, review = constrained(theory_model(["p(X,Y) <- q(X,Y)"]), TEXTS[:1]), tmp_path / "review.tsv"

    def inferred(*rows):
        review.write_text("decision\thead\trelation\ttail\trule\n" + "\n".join(rows))
        return [
            "".join(fact)
            for fact in triples(model.infer(graph_of(["aqb", "aqc", "dpe"]), min_confidence=0, review=review))
        ]

    assert inferred() == []
    assert inferred("reject\ta\tp\tb") == inferred("accept\ta\tp\tc") == ["apc"]
    assert inferred("accept\ta\tp\td", "accept\td\tp\ta") == ["apd", "dpa"]
    assert inferred("off\t\t\t\tfalse <- p(A,B), p(A,C)") == ["apb", "apc"]


def test_the_command_lists_planted_errors_and_can_fail_a_pipeline(cli, family_files):
    assert cli("check", "rules.json", "family.tsv", "--fail-on", 1).stdout == ""
    homes = [
        row.split("\t") for row in Path("family.tsv").read_text("utf-8").splitlines() if "\tlives_in\t" in row
    ]
    (name, _, home), (twin, _, own_home) = homes[0], homes[9]
    wrong = next(other for _, _, other in homes if other != home)
    Path("more.tsv").write_text(f"{name}\tlives_in\t{wrong}\n{twin.upper()}\tlives_in\t{own_home}\n", "utf-8")
    sources = "rules.json", "family.tsv", "more.tsv"
    contradiction, duplicate = sorted(
        json.loads(cli("check", *sources, "--json").stdout), key=lambda one: one["kind"]
    )
    assert (contradiction["doubt"], set(duplicate["nodes"])) == (
        [name, "lives_in", wrong],
        {twin, twin.upper()},
    )
    assert (
        f"lives_in({name}, {wrong})  <- doubt this most"
        in cli("check", *sources, "--fail-on", 2, status=1).stdout
    )
    cli("check", *sources, "--fail-on", 3)
    why = cli("explain", "rules.json", "family.tsv", "--fact", name, "lives_in", wrong).stdout
    assert f"what the graph holds: lives_in({name}, {home})" in why


def test_a_shared_value_is_a_duplicate_only_where_it_is_otherwise_unique(tmp_path):
    chance = random.Random(0)
    rows = [
        f':p{i} a :Person ; :mail "m{i}@example.org" ; :town "t{chance.randrange(150)}" ; :q :x .'
        for i in range(400)
    ]
    rows += [f':u{i} a :Person ; :mail "unknown" ; :q :x .' for i in range(4)]
    rows += [
        ':twin a :Person ; :mail " M7@example.org" ; :p :x .',
        ':firm a :Firm ; :mail "m8@example.org" .',
    ]
    rows += [f':p{i} :firstName "f{i % 20}" ; :lastName "l{i // 20}" .' for i in range(400)]
    rows += [':again a :Person ; :firstName "F1" ; :lastName "L0" .']
    (tmp_path / "g.ttl").write_text("@prefix : <urn:x:> .\n" + "\n".join(rows))
    graph = read(tmp_path / "g.ttl")
    found = kg_lnn.learn(graph, targets="p", constraints=False).check(graph)
    assert [(one.nodes, one.rule) for one in found] == [
        (("urn:x:again", "urn:x:p1"), "X ~ Y, mail(X) ~ mail(Y), town(X) ~ town(Y)"),
        (("urn:x:p7", "urn:x:twin"), "mail(X) ~ mail(Y), X ~ Y"),
    ]


@pytest.mark.parametrize("text", TEXTS)
def test_a_constraint_is_printed_and_stored_as_it_was_typed(text, tmp_path):
    constrained(theory_model(["p(X,Y) <- q(X,Y)"]), [text]).save(tmp_path / "model.json")
    assert [one.text for one in kg_lnn.load(tmp_path / "model.json").constraints()] == [text]


def test_a_rare_exception_that_the_rest_of_the_graph_confirms_is_no_error():
    pairs = [(f"p{i}", f"prize{i % 90}") for i in range(200)] + [("p0", "prize5")]
    facts = [
        *((p, "won", prize) for p, prize in pairs),
        *((prize, "went_to", p) for p, prize in pairs),
        ("p1", "won", "prize7"),
    ]
    model = kg_lnn.learn(graph_of(facts), effort="quick")
    assert [one.doubt for one in model.check(graph_of(facts))] == [("p1", "won", "prize7")]
