import random

import family
import pytest
from hypothesis import given, settings
from support import slow
from support.effort import examples
from support.gpu import watched_gpu
from support.strategies import fact_lists, graph_of, type_sets

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._grounding.mirrors import find_mirrors
from kg_lnn._rules.tree import Clause, Constants, is_path, steps_of
from kg_lnn.connectors import read


def triples(facts):
    return {(fact.head, fact.relation, fact.tail) for fact in facts}


def saved(model, folder):
    model.save(folder / "model.json")
    return (folder / "model.json").read_bytes()


def test_thirty_facts_give_the_planted_rule_and_its_missing_fact():
    facts = [(f"man{i}", "brother", f"parent{i}") for i in range(10)]
    facts += [(f"parent{i}", "parent", f"child{i}") for i in range(10)]
    facts += [(f"man{i}", "uncle", f"child{i}") for i in range(9)] + [("man0", "likes", "tea")]
    graph = read(facts)
    model = kg_lnn.learn(graph)
    best = model.rules("uncle")[0]
    assert len(graph) == 30
    assert best.text == "uncle(X,Y) <- brother(X,A), parent(A,Y)"
    assert (best.support, best.confidence, best.pca_confidence, best.head_coverage) == (9, 0.9, 1, 1)
    assert not best.estimated
    assert triples(model.infer(graph)) == {("man9", "uncle", "child9")}
    assert model.summary()["likes"]["no_rule"] == "it has only one fact"


def test_most_missing_family_facts_are_found(family_model, family_graph):
    found, missing = triples(family_model.infer(family_graph)), set(family.known_and_missing()[1])
    assert len(found & missing) >= 0.9 * len(found)
    assert len(found & missing) >= 0.7 * len(missing)


@pytest.mark.parametrize(("nodes", "facts"), [(20, 60), (40, 600), (400, 2500)])
def test_a_random_graph_gives_no_confident_facts(nodes, facts):
    chance = random.Random(nodes)
    graph = read(
        [
            (f"n{chance.randrange(nodes)}", chance.choice("pqrs"), f"n{chance.randrange(nodes)}")
            for _ in range(facts)
        ]
    )
    model = kg_lnn.learn(graph)
    assert list(model.infer(graph)) == []
    # A fact that leaked into its own score would look certain.
    assert max(fact.confidence for fact in model.score(graph, graph)) < 0.5


def test_a_relation_without_a_rule_says_why():
    model = kg_lnn.learn(read([(f"a{i}", "p", f"b{i}") for i in range(20)]))
    assert "no path of up to 6 steps joins" in model.summary()["p"]["no_rule"]


def test_model_bytes_depend_on_neither_threads_nor_row_order(family_graph, tmp_path):
    backwards = read(list(family_graph)[::-1])
    one, two = (kg_lnn.learn(g, threads=n, device="cpu") for g, n in ((family_graph, 1), (backwards, 2)))
    assert saved(one, tmp_path) == saved(two, tmp_path)
    assert saved(kg_lnn.learn(family_graph, seed=1, device="cpu"), tmp_path) != saved(one, tmp_path)


def test_a_relations_rules_do_not_depend_on_the_other_targets(family_graph, family_model):
    assert kg_lnn.learn(family_graph, targets="uncle", device="cpu").rules() == family_model.rules("uncle")


@pytest.mark.gpu
def test_learning_on_a_gpu_keeps_every_tensor_there(family_graph, family_model):
    with watched_gpu() as gpu:
        model = kg_lnn.learn(family_graph, targets="uncle", device="cuda", threads=1)
    assert gpu.operations > 1000
    # The two add up in another order, so rules that say the same share their weight differently.
    assert triples(model.infer(family_graph)) == triples(family_model.infer(family_graph, targets="uncle"))
    assert model.rules()[0].text == family_model.rules("uncle")[0].text


@pytest.mark.gpu
def test_thorough_learning_damps_only_the_rankings_on_either_device(family_graph):
    on_cpu = kg_lnn.learn(family_graph, targets="uncle", effort="thorough", max_length=2, device="cpu")
    with watched_gpu():
        on_gpu = kg_lnn.learn(
            family_graph, targets="uncle", effort="thorough", max_length=2, device="cuda", threads=1
        )
    for model in (on_cpu, on_gpu):
        (rules,) = model._learned.relations.values()
        damped = {task for task, pred in rules.outputs.items() for grade, _ in pred.signed() if grade.damped}
        assert damped == {"tail", "head"}
        assert rules.quality.mrr > 0.9


def test_excluded_relations_are_never_walked(family_graph):
    model = kg_lnn.learn(family_graph, targets="uncle", exclude=["brother"], max_length=2)
    assert not [rule for rule in model.rules() if "brother" in rule.text or ",B)" in rule.text]
    without = read([fact for fact in family_graph if fact[1] != "brother"])
    assert list(model.infer(family_graph, min_confidence=0.1)) == list(
        model.infer(without, min_confidence=0.1)
    )


@settings(max_examples=examples(25))
@given(fact_lists, type_sets)
def test_any_small_graph_gives_a_model_with_true_counts(tmp_path, facts, types):
    graph, facts = graph_of(facts, types), set(facts)
    model = kg_lnn.learn(graph, targets="p", max_length=3)
    rules = model._learned.relations["p"]
    for body, counts in [one for one in rules.bodies.items() if not isinstance(one[0], Constants | Clause)][
        :10
    ]:
        absent = [
            (h, t)
            for h in graph.entities
            for t in graph.entities
            if (h, "p", t) not in facts
            and (h != t or rules.self_loops)
            and slow.count(facts, types, body, h, t)
        ]
        assert counts.absent == len(absent)
        # A fact is hidden from its own body together with its mirrors, but not from those mirrors' rules.
        steps = [(graph.relations[step // 2], step % 2) for step in find_mirrors(graph._indexed, 0)]
        steps = [] if is_path(body) and steps_of(body) in [[step] for step in steps] else steps
        assert counts.support == sum(
            bool(
                slow.count(
                    facts - {(h, r, t), *((t, q, h) if back else (h, q, t) for q, back in steps)},
                    types,
                    body,
                    h,
                    t,
                )
            )
            for h, r, t in facts
            if r == "p"
        )
    assert rules.no_rule or model.rules()
    saved(model, tmp_path)
    assert kg_lnn.load(tmp_path / "model.json")._learned == model._learned


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": ["unkle"]}, "unknown relation 'unkle'; nearest: 'uncle'"),
        ({"targets": "uncle", "exclude": "uncle"}, "both a target and excluded"),
        ({"targets": []}, "no relation is left"),
        ({"max_length": 0}, "between 1 and"),
        ({"threads": 0}, "at least 1"),
        ({"device": "tpu"}, "'auto', 'cpu' or 'cuda'"),
    ],
)
def test_a_bad_request_is_refused(family_graph, options, message):
    with pytest.raises(KgLnnError, match=message):
        kg_lnn.learn(family_graph, **options)
