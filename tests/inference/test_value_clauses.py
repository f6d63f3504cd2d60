"""Clauses that test values, and theories of classes and properties, against a slow evaluation."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import theories, values
from support.effort import examples
from support.strategies import fact_lists, type_sets

import kg_lnn
from kg_lnn import Graph
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._graph.values import value_of
from kg_lnn.templates import Template


def graph_of(facts, types, rows):
    builder = GraphBuilder()
    for fact in facts:
        builder.add_fact(*fact)
    for typing in types:
        builder.add_type(*typing)
    for node, name, thing in rows:
        if values.is_read(thing):
            builder.add_value(node, name, value_of(thing))
        else:
            builder.leave_out_values(name, "others", nodes=[node])
    return Graph(builder.build("test"))


def slow_facts(model, graph, facts, types, rows):
    ((name, rules),) = model._learned.relations.items()
    stated = {*facts, *((node, key, value_of(thing)) for node, key, thing in rows if values.is_read(thing))}

    def score(head, tail):
        return theories.score(stated, types, rules.outputs["fact"], head, tail)

    if name == "K":
        scores = {(node, "rdf:type", name): score(node, node) for node in graph.entities}
    elif name == "p":
        scores = {
            (h, name, t): score(h, t)
            for h, t in itertools.product(graph.entities, repeat=2)
            if (h, name, t) not in stated
        }
    else:
        scores, offered = {}, {value_of(thing) for thing in values.ALL_THINGS if values.is_read(thing)}
        for node in set(graph.entities) - {h for h, key, _ in rows if key == name}:
            (best, value), (second, _), *_ = sorted(
                ((score(node, one), one) for one in offered), reverse=True
            )
            scores[node, name, value.text] = best * (best > second)
    return {fact: own for fact, own in scores.items() if own}


@pytest.mark.parametrize("kind", values.HEADS)
def test_the_engine_infers_what_the_slow_way_does(kind):
    found = []

    @settings(max_examples=examples(250))
    @given(theories.models_on_values(kind), fact_lists, type_sets, values.value_lists)
    def check(model, facts, types, rows):
        graph = graph_of(facts, types, rows)
        inferred = list(model.infer(graph, min_confidence=0, explain=True))
        assert {(f.head, f.relation, f.tail): f.score for f in inferred} == slow_facts(
            model, graph, facts, types, rows
        )
        assert [f.score for f in model.score(graph, inferred)] == [f.score for f in inferred]
        held = {
            *facts,
            *((n, "rdf:type", t) for n, t in types),
            *((n, k, value_of(t).text) for n, k, t in rows if values.is_read(t)),
        }
        assert all(fact.path and set(fact.path) <= held for fact in inferred)
        found.append(len(inferred))

    check()
    assert sum(map(bool, found)) > examples(40) * 0.8


@settings(max_examples=examples(200))
@given(st.sampled_from(list(values.HEADS)).flatmap(theories.models_on_values))
def test_a_clause_reads_back_from_its_text_and_from_a_model_file(tmp_path_factory, model):
    (rules,) = model._learned.relations.values()
    for rule, clause in zip(model.rules(), rules.bodies, strict=True):
        assert set(theories.clause(rule.text)) == set(clause.literals)
        assert rule.words.startswith("If ")
    path = tmp_path_factory.getbasetemp() / "values.json"
    model.save(path)
    assert kg_lnn.load(path)._learned.relations == model._learned.relations


@settings(max_examples=examples(80))
@given(st.sampled_from(["[XY]", "[YX]", "[X]"]).flatmap(values.filled), fact_lists, values.value_lists)
def test_a_template_keeps_the_tuples_that_pass(test, facts, rows):
    graph = graph_of([*facts, ("a", "q", "b")], (), [*rows, ("a", "u", 7), ("a", "v", 7)])
    stated = {
        (node, key, value_of(thing))
        for node, key, thing in [*rows, ("a", "u", 7), ("a", "v", 7)]
        if values.is_read(thing)
    }
    literals = theories.clause(f"p(X,Y) <- q(X,Y), {test}")[1:]
    expected = {
        (h, t) for h, r, t in graph if r == "q" and all(theories.literal_truths(stated, (), literals, h, t))
    }
    assert Template(f"new(X,Y) <- q(X,Y), {test}").ground(graph)["new(X,Y)"] == expected


def test_numbers_are_subtracted_as_they_are_written():
    rows = [("a", "u", 4.1), ("b", "u", 3.1), ("c", "u", 2**53 + 1), ("d", "u", 2**53)]
    model = theories.theory_model(["p(X,Y) <- u(X) - u(Y) = 1"])
    inferred = model.infer(graph_of(["aqb"], (), rows), min_confidence=0)
    assert {(fact.head, fact.tail) for fact in inferred} == {("a", "b"), ("c", "d")}


def test_clauses_read_as_they_were_typed_and_in_words():
    texts = {
        "mentors(X,Y) <- works_at(X,A), works_at(Y,A), city(X) = city(Y), hired(X) < hired(Y)": "is less than",
        "inside(X,Y) <- postcode(X) starts with code(Y)": "the postcode of X starts with the code of Y",
        "adult(X) <- Person(X), not (born(X) > 2008-12-31)": "then X is an adult.",
        'gender(X) = "female" <- wife(_,X)': 'then the gender of X is "female".',
        "country(X) = Y <- at least 2 (route(X,A), country(A) = Y)": "then the country of X is Y.",
    }
    for text, words in texts.items():
        (rule,) = theories.theory_model([text]).rules()
        assert rule.text == text
        assert words in rule.words


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("u(X) starts with 5", "only a text has a start"),
        ("u(X) < true", "have no order"),
        ('u(X) - u(Y) > "a"', "a difference is compared with a number"),
        ("u(X) < u(Y) ignoring case", "goes only with ="),
        ("u(X,Y) = 1", "takes one variable"),
        ("uu(X) = 1", "unknown property 'uu'; nearest: 'u'"),
        ("u(X) = u(Z)", "Z is unbound"),
        ("u(X) = Y", "put a text in double quotes"),
    ],
)
def test_a_test_that_means_nothing_is_refused_with_its_cause(body, cause):
    with pytest.raises(kg_lnn.KgLnnError, match=cause):
        kg_lnn.learn(graph_of(["apb", "aqb"], (), [("a", "u", 1)]), template=f"p(X,Y) <- q(X,Y), {body}")
