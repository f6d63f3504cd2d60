import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import slow
from support.strategies import damped_models, fact_lists, graph_of, model_of, models, nodes, type_sets

from kg_lnn import KgLnnError
from kg_lnn._grounding.constants import ConstantRules
from kg_lnn._grounding.queries import hiding_nothing
from kg_lnn._inference.scorer import Scorer
from kg_lnn._inference.weights import mean_of, weights_of
from kg_lnn._learning.solver.problem import GRADES
from kg_lnn._rules.tree import Grade, chain_of, is_path


def rules_of(model):
    return model._learned.relations["p"]


@given(fact_lists, type_sets, models)
def test_a_score_is_the_weighted_sum_with_the_fact_hidden(facts, types, model):
    graph, pred = graph_of(facts, types), rules_of(model).outputs["fact"]
    asked = [(h, "p", t) for h, t in itertools.product(graph.entities, repeat=2)]
    expected = [slow.score(set(facts) - {fact}, types, pred, fact[0], fact[2]) for fact in asked]
    assert [fact.score for fact in model.score(graph, asked)] == pytest.approx(expected, abs=1e-7)


@given(fact_lists, type_sets, models, st.sampled_from([0.0, 0.5, 0.55]))
def test_infer_gives_the_absent_supported_pairs_above_the_cutoff(facts, types, model, least):
    graph, rules, facts = graph_of(facts, types), rules_of(model), set(facts)
    supporting = [
        grade.body for grade, weight in rules.outputs["fact"].signed() if weight > 0 and is_path(grade.body)
    ]
    expected = {}
    for h, t in itertools.product(graph.entities, repeat=2):
        absent = (h, "p", t) not in facts and (h != t or rules.self_loops)
        score = slow.score(facts, types, rules.outputs["fact"], h, t)
        supported = any(slow.count(facts, types, body, h, t) for body in supporting)
        if absent and supported and max(0, 0.5 + score / 20) >= least:
            expected[h, t] = score
    found = list(model.infer(graph, min_confidence=least))
    assert len(found) == len(expected)
    assert {(fact.head, fact.tail): fact.score for fact in found} == pytest.approx(expected, abs=1e-7)


@given(fact_lists, type_sets, models | damped_models, st.booleans())
def test_predict_ranks_every_new_answer(facts, types, model, from_tail):
    # With one class in common, and every class at some known answer, no node is of the wrong type.
    types = {
        *types,
        *((facts[0][0 if from_tail else 2], name) for _, name in types),
        *((node, "S") for fact in facts for node in fact[::2]),
    }
    graph, rules, start = graph_of(facts, types), rules_of(model), facts[0][0]
    pairs = {node: (node, start) if from_tail else (start, node) for node in graph.entities}
    expected = {
        node: slow.score(set(facts), types, rules.outputs["tail"], h, t, from_tail)
        for node, (h, t) in pairs.items()
        if (h, "p", t) not in facts and (h != t or rules.self_loops)
    }
    answers = model.predict(graph, relation="p", **{"tail" if from_tail else "head": start})
    assert {answer.entity: answer.score for answer in answers} == pytest.approx(expected, abs=1e-7)
    assert [answer.score for answer in answers] == sorted((answer.score for answer in answers), reverse=True)


@given(fact_lists, st.sets(st.tuples(nodes | st.just("unseen"), st.just("p"), nodes), min_size=1, max_size=6))
def test_ranks_are_filtered_and_ties_take_the_mean(facts, held):
    # Weights that add up exactly, so that ties are ties here too.
    signed = {
        Grade(chain_of([("q", False)]), None): 2.0,
        Grade(chain_of([("r", True), ("p", False)]), None): 1.0,
    }
    model, (test, known) = model_of(signed, self_loops=True), (sorted(held)[::2], sorted(held)[1::2])
    pred, walked, true = rules_of(model).outputs["fact"], set(facts) - set(test), {*facts, *held}
    entities = {node for fact in true for node in fact[::2]}
    ranks = []
    for h, _, t in test:
        own = slow.score(walked, (), pred, h, t)
        for pairs in ([(h, e) for e in entities], [(e, t) for e in entities]):
            rivals = [slow.score(walked, (), pred, x, y) for x, y in pairs if (x, "p", y) not in true]
            ranks.append(1 + sum(s > own for s in rivals) + sum(s == own for s in rivals) / 2)
    result = model.evaluate(graph_of(facts), test, known=known)
    assert result["queries"] == len(ranks)
    assert result["mrr"] == pytest.approx(sum(1 / rank for rank in ranks) / len(ranks))
    assert result["hits@3"] == pytest.approx(sum(rank <= 3 for rank in ranks) / len(ranks))


def test_a_test_fact_with_an_unknown_relation_still_counts(family_model, family_graph, caplog):
    result = family_model.evaluate(family_graph, [("Zoë Abara", "unkle", "Abe Berg")])
    assert (result["queries"], result["hits@10"]) == (2, 0)
    assert "nearest: 'uncle'" in caplog.text


def test_a_graph_without_the_models_relations_is_refused(family_model):
    with pytest.raises(KgLnnError, match="none of the model's relations"):
        family_model.infer(graph_of([("a", "knows", "b")]))


def test_the_mean_of_two_rankings_gives_the_mean_of_their_scores(family_graph, family_model):
    graph, rules = family_graph._indexed, family_model._learned.relations
    both = [weights_of(graph, rules[name].outputs["tail"]) for name in rules]
    both = [one for one in both if one.grades == GRADES][:2]
    constants, queries = ConstantRules(graph, graph.relation_ids["aunt"]), hiding_nothing(np.arange(40))
    first, second, mean = (
        Scorer(graph, one, constants=constants).rows(queries) for one in (*both, mean_of(both))
    )
    assert np.abs(first - second).max() > 1
    assert np.allclose(mean, (first + second) / 2, atol=0.02)
