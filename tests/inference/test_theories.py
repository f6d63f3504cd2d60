import itertools

from hypothesis import given, settings
from hypothesis import strategies as st
from support import theories
from support.effort import examples
from support.strategies import graph_of, type_sets
from support.theories import facts_with_constants, theory_model, theory_models

import kg_lnn
from kg_lnn._grounding.clauses import Matcher
from kg_lnn._rules.clauses import generator_of
from kg_lnn._rules.switching import without_rules


def theory_of(model, relation="p"):
    return model._learned.relations[relation].outputs["fact"]


@settings(max_examples=examples(150))
@given(theory_models, facts_with_constants, type_sets)
def test_scores_and_new_facts_are_those_of_trying_every_assignment(model, facts, types):
    graph, facts = graph_of(facts, types), set(facts)
    asked = [(head, "p", tail) for head, tail in itertools.product(graph.entities, repeat=2)]
    expected = {fact: theories.score(facts - {fact}, types, theory_of(model), *fact[::2]) for fact in asked}
    assert [fact.score for fact in model.score(graph, asked)] == list(expected.values())
    found = {(f.head, "p", f.tail): f.score for f in model.infer(graph, min_confidence=0)}
    assert found == {fact: score for fact, score in expected.items() if score and fact not in facts}


@given(theory_models, facts_with_constants, type_sets)
def test_the_work_of_a_search_is_at_least_its_groundings(model, facts, types):
    graph = graph_of(facts, types)
    for match in filter(
        None, (generator_of(clause.literals) for clause in theories.theory_clauses(theory_of(model)))
    ):
        pairs = [pair for pair in itertools.product(graph.entities, repeat=2) if pair[0] != pair[1]]
        found = sum(theories.groundings(set(facts), types, match, *pair) for pair in pairs)
        assert Matcher(graph._indexed, [match]).work()[0] >= found


@given(theory_models, facts_with_constants, type_sets)
def test_a_facts_reason_holds_by_facts_of_the_graph(model, facts, types):
    graph, stated = graph_of(facts, types), {*facts, *((node, "rdf:type", name) for node, name in types)}
    for fact in model.infer(graph, min_confidence=0, explain=True):
        why = model.explain(graph, fact)
        assert why.bias + sum(one.contribution for one in why.rules) == why.score == fact.score
        assert (fact.rule, fact.path) == (why.rules[0].rule, why.rules[0].paths[0])
        assert fact.path and set(fact.path) <= stated
        positive = [
            one for one in theories.clause(fact.rule) if not hasattr(one, "operand") and one.least == 1
        ]
        assert all(theories.literal_truths(set(fact.path), types, positive, fact.head, fact.tail))


def test_the_reason_is_the_simplest_strong_clause():
    long, short = "p(X,Y) <- q(X,A), r(A,Y)", "p(X,Y) <- r(Y,X)"
    graph = graph_of([tuple(fact) for fact in ("aqb", "brc", "cra", "dpe")])
    reasons = {
        (f.head, f.tail): f.rule
        for f in theory_model([short, long]).infer(graph, min_confidence=0, explain=True)
    }
    assert reasons["a", "c"] == short


@given(theory_models, facts_with_constants, type_sets, st.sampled_from([0, 0.5]))
def test_switching_a_clause_off_only_removes_facts(model, facts, types, least):
    graph = graph_of(facts, types)
    before = {(f.head, f.tail) for f in model.infer(graph, min_confidence=least)}
    for rule in model.rules():
        reduced = kg_lnn.Model(without_rules(model._learned, [rule.text]))
        assert [one.text for one in reduced.rules()] == [one.text for one in model.rules() if one != rule]
        assert {(f.head, f.tail) for f in reduced.infer(graph, min_confidence=least)} <= before
