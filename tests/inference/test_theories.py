import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import theories
from support.strategies import graph_of, type_sets
from support.theories import facts_with_constants, theory_model, theory_models

import kg_lnn
from kg_lnn import logic
from kg_lnn._base.feasible_region import DEFAULT_ALPHA, classical_constraints
from kg_lnn._grounding.clauses import Matcher
from kg_lnn._rules.clauses import generator_of, literals_of
from kg_lnn._rules.switching import without_rules


def theory_of(model, relation="p"):
    return model._learned.relations[relation].theory


@settings(max_examples=150)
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
    for match in filter(None, (generator_of(literals_of(clause)) for clause in theory_of(model).clauses)):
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


def with_parameters(module, beta, weights):
    """Solves for the parameters of a constrained module that give this β and these weights."""
    lengths = torch.linalg.solve(module.rays.T, torch.tensor([beta, *weights]).double() - module.vertices[0])
    module.ray_lengths.data = lengths
    return module


def test_the_logic_modules_give_the_engines_scores_on_a_stored_model(family_files, family_graph):
    model, facts = kg_lnn.load("rules.json"), set(family_graph)
    for relation in model.summary():
        theory, conjunctions = theory_of(model, relation), []
        for clause in theory.clauses:
            rows, bounds = classical_constraints(len(clause.weights), DEFAULT_ALPHA)
            assert (rows @ [clause.beta, *clause.weights] <= bounds + 1e-8).all()
            conjunctions.append(with_parameters(logic.And(len(clause.weights)), clause.beta, clause.weights))
        head = logic.Pred(len(theory.weights), leak=1.0).double()
        head.raw_beta.data, head.raw_weights.data = (
            torch.tensor(v).double() for v in ([theory.beta], theory.weights)
        )
        assert min(theory.weights) > 0

        inferred = list(model.infer(family_graph, targets=relation))
        own = sorted(fact for fact in facts if fact[1] == relation)[:5]
        for fact in [*inferred[:5], *model.score(family_graph, [*own, (own[0][2], relation, own[0][0])])]:
            near = {
                f
                for f in facts - {(fact.head, relation, fact.tail)}
                if f[0].split()[-1] in fact.head + fact.tail
            }
            clauses = torch.stack(
                [
                    module(
                        torch.tensor(
                            theories.literal_truths(near, (), clause.operands, fact.head, fact.tail)
                        ).double()
                    )
                    for module, clause in zip(conjunctions, theory.clauses, strict=True)
                ]
            )
            assert head.train()(clauses).item() == pytest.approx(fact.score, abs=1e-5)
            assert head.eval()(clauses).item() > 0 or fact not in inferred


@given(facts_with_constants, type_sets, theory_models, st.booleans())
def test_a_clause_adds_to_the_ranking_of_either_end(facts, types, model, from_tail):
    graph, start = graph_of([*facts, ("a", "p", "a")], types), facts[0][0]
    answers = model.predict(graph, relation="p", **{"tail" if from_tail else "head": start})
    pairs = [(one.entity, "p", start) if from_tail else (start, "p", one.entity) for one in answers]
    scores = {(fact.head, "p", fact.tail): fact.score for fact in model.score(graph, pairs)} if pairs else {}
    assert [one.score for one in answers] == pytest.approx([-1 + 1.5 * scores[pair] for pair in pairs])
