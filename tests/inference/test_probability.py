"""The probability that a new fact is true, and what the defaults make of it."""

import itertools
import json
import random
from collections import Counter
from pathlib import Path

import family
import numpy as np
import pytest
from hypothesis import given, settings
from support.constraints import both_ways, conflicts, constrained, some_types, sparse_facts, text_lists
from support.effort import examples
from support.guides import SAMPLES
from support.judges import judge, knowing, triple
from support.strategies import graph_of, models
from support.theories import theory_models
from support.whole_graphs import circles, leagues, office, without

import kg_lnn
from kg_lnn._inference.census import take_census
from kg_lnn.connectors import read


def found(model, facts, **options):
    return set(map(triple, model.infer(read(facts), **options)))


@pytest.fixture(scope="module")
def office_model():
    return kg_lnn.learn(read(office()))


@settings(max_examples=examples(150))
@given(
    sparse_facts,
    some_types,
    theory_models | models,
    text_lists.filter(lambda own: "undirected p(X,Y)" not in own),
)
def test_a_census_counts_each_pair_where_it_falls_with_itself_hidden(facts, types, model, texts):
    model, graph = constrained(model, texts), graph_of(facts, types)
    constraints, engine = model._learned.constraints, model._engine(graph)
    stored = both_ways({*facts, *((node, "rdf:type", name) for node, name in types)}, constraints)
    census, own = take_census(engine, "p"), {fact for fact in facts if fact[1] == "p"}

    def is_full(end, count):
        fans = list(Counter(fact[end] for fact in own).values())
        usual = min(set(fans), key=lambda fan: (-fans.count(fan), fan), default=0)
        return 0 < usual <= min(3, count) and sum(fan > usual for fan in fans) <= len(fans) / 10

    def counted(scored):
        counts = np.zeros_like(census.known)
        for fact in scored:
            key = triple(fact)
            heads, tails = (sum(other[end] == key[end] for other in own - {key}) for end in (0, 2))
            is_blocked = conflicts(constraints, key, stored - {key}) or is_full(0, heads) or is_full(2, tails)
            (level,) = census.levels(np.array([engine.graph.entity_ids[fact.head]]), np.array([fact.score]))
            counts[level, 16 * is_blocked + 4 * min(3, heads) + min(3, tails)] += level > 0
        return counts.tolist()

    assert census.known.tolist() == counted(model.score(graph, own))
    assert census.absent.tolist() == counted(model.infer(graph, min_confidence=0, constraints=False))


@pytest.mark.parametrize(
    ("facts", "relation"), [(office(), "approver"), (circles(), "met")], ids=["office", "circles"]
)
def test_a_whole_graph_gets_no_fact_and_its_exceptions_are_counted(facts, relation):
    model = kg_lnn.learn(read(facts))
    stream = model.infer(read(facts))
    assert list(stream) == []
    assert stream.by_relation[relation].looks_complete
    assert stream.by_relation[relation].exceptions == len(found(model, facts, min_confidence=0.6)) > 50


def test_a_graph_without_the_rules_premises_does_not_look_complete(office_model):
    strangers = [
        (head, name, tail) if name == "approver" else ("a", name, "b") for head, name, tail in office()
    ]
    stream = office_model.infer(read(strangers), targets="approver")
    assert list(stream) == []
    assert not stream.by_relation["approver"].looks_complete


def test_a_rule_that_stored_facts_refute_turns_no_draw_into_a_win():
    model = kg_lnn.learn(read(leagues()))
    assert found(model, leagues(), min_confidence=0.6)
    assert not found(model, leagues())


@pytest.mark.parametrize(("share", "unsure"), [(0.01, ()), (0.05, ()), (0.2, ("teammate",))])
def test_gaps_are_filled_and_exceptions_are_not(share, unsure):
    facts, gone = without(office(), share)
    given = found(kg_lnn.learn(read(facts)), facts)
    assert given <= gone
    assert len(given) >= 0.85 * len({fact for fact in gone if fact[1] not in ("approver", *unsure)})


def test_a_model_of_the_whole_graph_completes_a_new_record(office_model):
    given = found(office_model, [*office(), ("new", "reports_to", "e70"), ("other", "reports_to", "e70")])
    assert {("e70", "manages", "new"), ("new", "teammate", "other")} <= given
    assert all({"new", "other"}.intersection(fact) for fact in given)


def test_the_probability_is_the_same_whichever_targets_are_asked_for(family_model, family_graph):
    alone = list(kg_lnn.Model(family_model._learned).infer(family_graph, targets="aunt", threads=1))
    assert alone == [fact for fact in family_model.infer(family_graph) if fact.relation == "aunt"] != []


def test_each_cut_off_selects_by_its_own_figure(family_model, family_graph):
    every = list(family_model.infer(family_graph, min_confidence=0))
    for options in (
        {"min_probability": 0.9},
        {"min_confidence": 0.85},
        {"min_probability": 0.9, "min_confidence": 0.85},
    ):
        wanted = [f for f in every if all(getattr(f, name[4:]) >= least for name, least in options.items())]
        assert list(family_model.infer(family_graph, **options)) == wanted != every
    assert family_model.explain(family_graph, every[0]).probability == every[0].probability
    assert family_model.score(family_graph, every[:1])[0].probability is None


def test_a_stated_share_settles_what_the_graph_cannot(office_model):
    facts = list(office_model.infer(read(office()), missing={"approver": 0.25}))
    assert set(map(triple, facts)) == found(office_model, office(), min_confidence=0.6)
    halved = office_model.infer(read(office()), missing={"approver": 0.125}, min_confidence=0.6)
    assert np.mean([fact.probability for fact in halved]) == pytest.approx(3 / 7, abs=0.1)
    assert not found(office_model, without(office(), 0.1)[0], targets="teammate", missing={"teammate": 0})


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("aunt", 2, "as in parent=0.1"),
        ("aunt=some", 2, "as in parent=0.1"),
        ("aunt=10", 1, "below 1"),
        ("aunt=nan", 1, "below 1"),
        ("anut=0.1", 1, "nearest: 'aunt'"),
        ("aunt = 10%", 0, "should be true"),
    ],
)
def test_a_share_is_checked(cli, family_files, text, status, message):
    assert message in cli("infer", "rules.json", "family.tsv", "--missing", text, status=status).output


def test_a_judged_sample_measures_what_is_missing_and_chosen_facts_do_not(office_model, tmp_path):
    graph, path, exceptions = (
        read(office()),
        tmp_path / "sample.csv",
        found(office_model, office(), min_confidence=0.6),
    )
    drawn = office_model.sample(graph, path, size=30, min_confidence=0.6)
    assert found(office_model, office(), review=judge(path, lambda *_: "accept")) == exceptions
    assert not found(office_model, office(), review=judge(path, lambda *_: "reject"))
    path.write_text(
        "decision,head,relation,tail\n" + "".join(f"accept,{','.join(triple(f))}\n" for f in drawn)
    )
    assert found(office_model, office(), review=path) == set(map(triple, drawn))


def test_a_sample_that_is_all_wrong_stops_the_rest(family_model, family_graph, tmp_path):
    family_model.sample(family_graph, tmp_path / "s.csv", size=12, targets="parent")
    review = judge(tmp_path / "s.csv", knowing(()))
    assert list(family_model.infer(family_graph, targets="parent", review=review)) == []


def test_a_later_pass_is_no_more_probable_than_its_premises():
    facts, gone = without([*itertools.chain(*family.known_and_missing())], 0.2)
    model = kg_lnn.learn(read(facts))
    first, closed = (
        found(model, facts),
        {triple(f): f for f in model.infer(read(facts), passes="all", explain=True)},
    )
    assert len(closed) > len(first)
    stated = np.mean([fact.probability for fact in closed.values()])
    assert len(gone.intersection(closed)) / len(closed) == pytest.approx(stated, abs=0.05)
    for key in closed.keys() - first:
        premises = [closed[one].probability for one in closed[key].path if one in closed]
        assert 0.6 <= closed[key].probability <= max(premises, default=1)


@pytest.mark.parametrize(("name", "target"), [("blood.tsv", "blood"), ("chance_one_valued.tsv", "ring")])
def test_a_guess_at_a_random_value_is_as_probable_as_it_is_right(name, target):
    graph = read(SAMPLES / "wild" / name)
    value = next(tail for _, relation, tail in graph if relation == target)
    link = "works_at" if target == "blood" else "roosts_in"
    model = kg_lnn.learn(graph, rules=[f'{target}(X,"{value}") <- {link}(X,_)'])
    guesses = list(model.infer(graph, min_confidence=0))
    assert guesses
    assert max(fact.probability for fact in guesses) <= model.rules()[0].confidence + 0.05 < 0.6


@pytest.mark.parametrize("unlabelled", [0, 200])
def test_noisy_labels_classify_the_unlabelled_nodes_only(tmp_path, unlabelled):
    """A node with a fever is ill, but every seventh label is wrong."""
    nodes = range(210 + unlabelled)
    is_ill = {i: (i % 2 == 0) != (i % 7 == 0) for i in range(210)}
    facts = [(f"n{i}", ("fever", "mood")[i % 2], f"d{i}") for i in nodes]
    graph = graph_of(
        facts, [*((f"n{i}", "Person") for i in nodes), *((f"n{i}", "Ill") for i in is_ill if is_ill[i])]
    )
    negatives = [(f"n{i}", "rdf:type", "Ill") for i in is_ill if not is_ill[i]]
    kg_lnn.learn(graph, targets="Ill", negatives=negatives).save(tmp_path / "m.json")
    members = {fact.head for fact in kg_lnn.load(tmp_path / "m.json").infer(graph)}
    assert members == {f"n{i}" for i in nodes[::2] if unlabelled and not is_ill.get(i)}


def homes(path, strangers):
    """The two to six people of a home share a phone. The strangers share a text that means none."""
    chance, lines = random.Random(0), ["@prefix : <urn:x:> ."]
    for home in range(200):
        people = [f":h{home}_{i}" for i in range(2 + home % 5)]
        lines += [f'{one} :phone "555-{home}" .' for one in people]
        lines += [
            f"{a} :lives_with {b} ." for a, b in itertools.permutations(people, 2) if chance.random() < 0.9
        ]
    path.write_text("\n".join([*lines, *(f':stranger{i} :phone "ask later" .' for i in range(strangers))]))
    return read(path)


@pytest.mark.parametrize(("at_first", "later"), [(12, 12), (0, 20), (0, 400)])
def test_a_placeholder_joins_no_strangers(tmp_path, at_first, later):
    model = kg_lnn.learn(homes(tmp_path / "g.ttl", at_first))
    assert any("phone(X) = phone(Y)" in rule.text for rule in model.rules())
    facts = list(model.infer(homes(tmp_path / "g.ttl", later)))
    assert len(facts) > 200
    assert not [fact for fact in facts if "stranger" in fact.head]


def test_the_summary_of_many_relations_takes_one_screen(cli, tmp_path):
    pairs = [(f"a{r}_{i}", f"b{r}_{i}", r) for r in range(40) for i in range(40 if r < 15 else 30)]
    facts = [fact for a, b, r in pairs for fact in ((a, f"to{r}", b), (b, f"from{r}", a))]
    gaps = {f"{end}{r}_{i}" for r in range(15) for end, i in zip("aabb", range(4), strict=True)}
    facts = [fact for fact in facts if fact[0] not in gaps]
    facts += [(f"x{i}", f"rare{i}", f"y{i}") for i in range(20)]
    graph, model = tmp_path / "g.tsv", tmp_path / "m.json"
    graph.write_text("".join("\t".join(fact) + "\n" for fact in facts))
    learned, inferred = (
        cli("learn", graph, "-o", model, "--effort", "quick").stdout,
        cli("infer", model, graph).stderr,
    )
    for text in (learned, inferred):
        assert len(text.splitlines()) <= 24
        assert "60 new facts, of which about" in text
        assert "50 relations look complete" in text
        assert "MRR" not in text


def test_a_table_ends_in_the_probability_and_enrich_sums_it_up(cli, family_files):
    header, *rows = (
        line.split("\t") for line in cli("infer", "rules.json", "family.tsv", "--explain").stdout.splitlines()
    )
    assert header == ["head", "relation", "tail", "confidence", "score", "rule", "path", "probability"]
    summary = json.loads(
        cli("enrich", "family.tsv", "--model", "rules.json", "-o", "new.tsv", "--json").stdout
    )
    expected = sum(one["expected_true"] for one in summary["inference"].values())
    assert expected == pytest.approx(sum(float(row[-1]) for row in rows), abs=0.5)
    assert len(read(Path("new.tsv"))) == len(rows)


@pytest.mark.parametrize("language", ["cypher", "sparql"])
def test_an_exported_update_needs_a_cut_off(cli, family_files, language):
    refused = cli("export", "rules.json", "--format", language, "--form", "update", status=1)
    assert "needs --min-confidence. A query cannot measure" in refused.output
