import json
import pickle
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.effort import examples
from support.guides import SAMPLES
from support.strategies import damped_models, models
from support.templates import template_models
from support.theories import theory_models

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._rules.model_file import fingerprint
from kg_lnn.connectors import read


def spoilt(model, **changes):
    learned = model._learned
    return kg_lnn.Model(
        replace(
            learned, relations={**learned.relations, "uncle": replace(learned.relations["uncle"], **changes)}
        )
    )


@pytest.mark.parametrize("figure", [{"support": -103829}, {"absent": 10**19}, {"importance": float("nan")}])
def test_a_bad_count_costs_no_rule(family_model, family_graph, tmp_path, caplog, figure):
    bodies = dict(family_model._learned.relations["uncle"].bodies)
    body, counts = bodies.popitem()
    spoilt(family_model, bodies={**bodies, body: replace(counts, **figure)}).save(tmp_path / "model.json")
    assert "'uncle' has a bad figure" in caplog.text
    assert list(kg_lnn.load(tmp_path / "model.json").infer(family_graph)) == list(
        family_model.infer(family_graph)
    )


def test_a_bad_weight_costs_only_its_target_and_resuming_mends_that(family_model, family_graph, tmp_path):
    outputs = family_model._learned.relations["uncle"].outputs
    bad = replace(outputs["fact"], weights=(float("nan"), *outputs["fact"].weights[1:]))
    spoilt(family_model, outputs={**outputs, "fact": bad}).save(tmp_path / "model.json")
    saved = kg_lnn.load(tmp_path / "model.json")
    assert (saved.rules("uncle"), saved.rules("aunt")) == ([], family_model.rules("aunt"))
    assert kg_lnn.learn(family_graph, resume=saved).rules() == family_model.rules()


def test_a_constraint_with_a_bad_count_is_left_out(family_model, tmp_path):
    constraints = dict(family_model._learned.constraints)
    last, evidence = constraints.popitem()
    learned = replace(family_model._learned, constraints={**constraints, last: replace(evidence, cases=-1)})
    kg_lnn.Model(learned).save(tmp_path / "model.json")
    assert kg_lnn.load(tmp_path / "model.json")._learned.constraints == constraints


def graph_for(sample):
    files = {"values": "values.ttl", "duplicates": "records.csv", "schema": "ports.ttl"}
    return read(SAMPLES / files.get(sample.stem.split("-")[2], "graph.tsv"))


@given(models | damped_models | theory_models | template_models())
def test_a_model_loads_as_it_was_saved(tmp_path, model):
    model.save(tmp_path / "model.json")
    assert kg_lnn.load(tmp_path / "model.json")._learned == model._learned
    assert pickle.loads(pickle.dumps(model))._learned == model._learned


@pytest.mark.parametrize(
    ("name", "digest"),
    {
        "1-damped": "756d26ef31fc",
        "1-paths": "14c8cdc04c89",
        "1-template": "0e34d5da937e",
        "2-constants": "ed5b1ebb3327",
        "2-theories": "800ef6381137",
        "2-values": "0758ced837ad",
        "3-limits": "83722b64e570",
    }.items(),
)
def test_an_earlier_model_keeps_the_fingerprint_that_samples_hold_when_it_is_saved_again(
    tmp_path, name, digest
):
    model = kg_lnn.load(SAMPLES / f"model-{name}.json")
    model.save(tmp_path / "model.json")
    again = kg_lnn.load(tmp_path / "model.json")._learned
    assert again == model._learned
    assert fingerprint(again) == digest


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("model-*.json")), ids=lambda path: path.stem)
def test_a_model_of_each_released_format_infers_what_it_did(sample):
    found = list(kg_lnn.load(sample).infer(graph_for(sample), min_confidence=0.3))
    rows = [line.split("\t") for line in sample.with_suffix(".tsv").read_text("utf-8").splitlines()[1:]]
    assert rows
    assert [[fact.head, fact.relation, fact.tail] for fact in found] == [row[:3] for row in rows]
    assert [fact.confidence for fact in found] == pytest.approx([float(row[3]) for row in rows], abs=1e-4)
    assert [fact.score for fact in found] == pytest.approx([float(row[4]) for row in rows], abs=1e-6)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[]", "not a kg-lnn model"),
        (lambda text: text.replace('"version": 6', '"version": 99'), "needs a newer kg-lnn"),
        (lambda text: text.replace('"beta"', '"b"'), "missing required field `beta`"),
        (lambda text: text.replace('"holds": ', '"holds": -'), "Expected `float` >= 0"),
        (
            lambda text: text.replace('"tail": {"damped', '"fact": {"damped'),
            "only a path in a ranking can be damped",
        ),
    ],
)
def test_a_damaged_model_is_reported_in_one_line(family_files, damage, message):
    Path("rules.json").write_text(damage(Path("rules.json").read_text("utf-8")), "utf-8")
    with pytest.raises(KgLnnError, match=message) as error:
        kg_lnn.load("rules.json")
    assert str(error.value).startswith("rules.json")
    assert "\n" not in str(error.value)


@settings(max_examples=examples(300))
@given(st.sampled_from(sorted(SAMPLES.glob("model-*.json"))), st.randoms(use_true_random=False))
def test_any_changed_value_gives_a_working_model_or_a_clear_error(tmp_path, sample, chance):
    parent = document = json.loads(sample.read_bytes())
    while True:
        key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], dict | list) and parent[key] and chance.random() < 0.9):
            break
        parent = parent[key]
    parent[key] = chance.choice(
        [None, True, -1, 0, 10**30, 0.5, float("nan"), "", "X", [], [[]], {}, {"a": 1}]
    )
    (tmp_path / "model.json").write_text(json.dumps(document))
    try:
        model = kg_lnn.load(tmp_path / "model.json")
        facts = list(model.infer(graph_for(sample)))
    except KgLnnError as error:
        assert "\n" not in str(error)
    else:
        assert all(0 <= fact.confidence <= 1 for fact in facts)
        assert all(rule.text for rule in model.rules())


def test_the_figures_of_rules_with_a_constant_keep_their_meaning():
    sample = SAMPLES / "model-2-constants.json"
    model, graph = kg_lnn.load(sample), graph_for(sample)
    for line in sample.with_suffix(".ranks").read_text("utf-8").splitlines():
        relation, end, start, answer, score = line.split("\t")
        scores = {
            one.entity: one.score for one in model.predict(graph, relation=relation, top=999, **{end: start})
        }
        assert scores[answer] == pytest.approx(float(score), abs=1e-3)
