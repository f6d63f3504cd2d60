"""A job keeps its guards from run to run, and leaves a person's edits alone."""

import json

import pytest
from lived_in import BY_HAND, BY_Q, BY_R, MODEL, lived_in
from neo4j_graphs import run
from sparql_tools import EX, Endpoint, nquads
from store_tools import Sparql, changes, copying_model, joint, pairs, review_of
from support.guides import SAMPLES
from support.judges import judge
from support.theories import theory_model

from kg_lnn import KgLnnError
from kg_lnn._review.decisions import read_review
from kg_lnn.connectors import enrich, read, undo

in_neo4j_and_fuseki = pytest.mark.parametrize("store", ["neo4j", "sparql"], indirect=True)


def test_guards_stay_until_they_are_replaced_or_forgotten(store, job):
    before, model = store.contents(), store.model(copying_model())
    job(max_total=1, write=False)
    assert store.contents() == before
    job(max_total=1)
    again = enrich(store.address, model, write=True)
    assert (changes(again), again["guards"]) == ((0, 0, 0), {"min_confidence": 0.5, "max_total": 1})
    assert changes(job(owner="other", write=False)) == (3, 0, 0)
    assert changes(job(max_total=2)) == (1, 0, 0)
    assert changes(job(forget="max-total")) == (1, 0, 0)
    assert enrich(store.address, model, forget="all")["guards"] == {}
    assert undo(store.address, write=True)["guards"] == {"min_confidence": 0.5}
    assert store.contents() == before


@in_neo4j_and_fuseki
def test_a_precision_holds_in_later_runs_or_nothing_is_written(store, job, tmp_path):
    store.add([*pairs(80)[3:], *pairs(40, "r"), ("x", "s", "y")])
    model = joint(copying_model(), copying_model("r", "s", 1.0))
    store.model(model).sample(read(store.address), tmp_path / "sample.csv", size=100, min_confidence=0.5)
    judge(tmp_path / "sample.csv", lambda _, fact: "reject" if fact[1].endswith("s") else "accept")
    job(model, review=tmp_path / "sample.csv", precision=0.9)
    assert store.inferred() == sorted(pairs(80, "p"))
    written = store.contents()
    assert changes(job(model)) == (0, 0, 0)
    with pytest.raises(KgLnnError, match=r"another model.*keeps precision=0.9.*forget="):
        job(copying_model("r", "s"))
    with pytest.raises(KgLnnError, match="needs the model"):
        enrich(store.address, write=True)
    assert store.contents() == written
    assert job(model, forget="precision", write=False)["added"] > 0


@in_neo4j_and_fuseki
def test_caps_count_the_facts_of_other_targets_and_rejections_reach_them(store, job, tmp_path):
    both = joint(copying_model(), copying_model("q", "r"))
    job(both, targets="p", max_total=4)
    assert changes(job(both, targets="r")) == (1, 0, 0)
    assert job(both)["guards"]["targets"] == ["r"]
    with pytest.raises(KgLnnError, match="3 facts of other targets are over its caps"):
        job(both, max_total=2)
    assert changes(job(both, review=review_of(tmp_path, "reject,a0,p,b0"))) == (1, 0, 1)


@in_neo4j_and_fuseki
def test_exclusions_add_up_and_a_model_that_needs_one_is_refused(store, job):
    store.add([("x", "r", "y"), ("x", "s", "y")])
    job(exclude="r")
    assert [name[-1] for name in job(exclude="s")["guards"]["exclude"]] == ["r", "s"]
    with pytest.raises(KgLnnError, match=r"rules use '\S*r', which the job excludes"):
        job(copying_model("r", "p"))
    with pytest.raises(KgLnnError, match="unknown relation"):
        job(exclude="typo")
    store.delete([("x", "s", "y")])
    assert changes(job()) == (0, 0, 0)


@in_neo4j_and_fuseki
def test_a_run_without_the_model_learns_no_more_than_the_model_did(store, job):
    store.add([*pairs(40)[3:], *pairs(36, "p"), *pairs(30, "r")])
    job()
    assert {name[-1] for name in enrich(store.address)["inference"]} == {"p"}
    assert {name[-1] for name in enrich(store.address, forget="model")["inference"]} == set("pqr")


@in_neo4j_and_fuseki
def test_only_accepted_rules_write_and_the_others_are_listed(store, job, cli, tmp_path):
    store.add([("a0", "r", "b0"), ("c", "r", "d")])
    model, listed = theory_model([BY_Q, BY_R]), tmp_path / "rules.csv"
    first = job(model, min_confidence=0.25, approved_only=True, to_review=listed)
    assert (store.inferred(), first["skipped"]) == ([], {"unapproved": 4})
    assert {one["rule"]: one["facts"] for one in first["to_review"]} == {BY_Q: 2, BY_R: 2}
    listed.write_text(f"Rule;Decision;note\n{BY_Q};yes;\n{BY_R};;ask Ann\n")
    second = job(model, min_confidence=0.25, review=listed, to_review=listed)
    assert store.inferred() == pairs(3, "p")
    assert [one["rule"] for one in second["by_rule"]["added"]] == [BY_Q]
    assert read_review(listed).rules_accepted == (BY_Q,)
    assert f'"{BY_R}",1,' in listed.read_text("utf-8") and "ask Ann" in listed.read_text("utf-8")
    store.model(model).save(tmp_path / "model.json")
    printed = cli("enrich", store.address, "--model", tmp_path / "model.json").stdout
    assert f"{BY_R}  (1 fact)" in printed
    assert "--min-confidence 0.25 --approved-only" in printed
    with pytest.raises(KgLnnError, match="is a review of facts"):
        job(model, to_review=review_of(tmp_path, "reject,a0,p,b0"))


@in_neo4j_and_fuseki
def test_a_newer_decision_on_a_rule_wins_however_it_is_typed(store, job, tmp_path):
    store.add(pairs(20)[3:])
    for decision, rule, expected in [
        ("accept", BY_Q, (20, 0, 0)),
        ("off", "p(A,B) <- q(A,B)", (0, 0, 20)),
        ("on", "p(S, T) :- q(S, T)", (20, 0, 0)),
    ]:
        assert changes(job(review=review_of(tmp_path, f'{decision},,,,"{rule}"'))) == expected


def test_a_fact_that_rests_on_an_unapproved_one_waits_too(endpoint, tmp_path):
    store, step = Sparql(endpoint), "p(X,Y) <- q(X,A), p(A,Y)"
    store.add([tuple(fact) for fact in ("apx", "bqa", "cry", "dqc")])
    options = {"min_confidence": 0.25, "passes": "all", "approved_only": True, "write": True}
    model = store.model(theory_model([step, BY_R]))
    summary = enrich(store.address, model, review=review_of(tmp_path, f'accept,,,,"{step}"'), **options)
    assert (store.inferred(), [one["rule"] for one in summary["to_review"]]) == ([tuple("bpx")], [BY_R])


def test_the_dry_run_is_by_rule_and_shows_keys(driver, cli, tmp_path):
    run(
        driver, "CREATE (:P {id: 1, name: 'Jo'})-[:q]->(b:P {id: 2, name: 'Jo'})-[:r]->(:P {id: 3})-[:p]->(b)"
    )
    theory_model([BY_Q, BY_R]).save(tmp_path / "model.json")
    lines = cli(
        "enrich", "--model", tmp_path / "model.json", "--key", "id", "--min-confidence", 0.25
    ).stdout.splitlines()
    assert lines[lines.index(f"To be added, 1 fact by {BY_Q}") + 2].split()[2:] == [
        "Jo",
        "(P:1)",
        "p",
        "Jo",
        "(P:2)",
    ]
    assert f"To be added, 1 fact by {BY_R}" in lines


@pytest.mark.parametrize("store", ["neo4j"], indirect=True)
def test_decisions_are_not_lost_to_another_key(store, job, tmp_path):
    run(store.driver, "MATCH (n) SET n.code = n.name + '!'")
    job(review=review_of(tmp_path, "reject,a0,p,b0"))
    with pytest.raises(KgLnnError, match="name 'Entity' nodes by 'name', and this run by 'code'"):
        job(keys="code")


def test_a_persons_edits_outlast_runs_and_undo(store, cli):
    store = lived_in(store)
    store.add([*pairs(3), ("x", "p", "y"), ("x", "r", "y")])
    for row in [("b0", "v", "red"), ("b1", "v", "red"), ("x", "u", "red")]:
        store.state(*row)

    def job():
        return enrich(store.address, store.model(MODEL), min_confidence=0.25, write=True)

    job()
    store.edit(("a0", "u", "red"))
    store.edit(("a2", "p", "b2"))
    store.delete([("a2", "q", "b2")])
    own, summary = store.parts()[0], job()
    assert sorted(str(fact["tail"])[-4:].strip("'()/g ") for fact in summary["edited"]) == ["b2", "hand"]
    assert store.facts() == sorted([*pairs(3, "p"), ("a0", "u", BY_HAND), ("a1", "u", "red")])
    assert changes(job()) == (0, 0, 0)
    printed = cli("undo", store.address, "--write").stdout
    assert "2 facts that a person has edited stayed" in printed and BY_HAND in printed
    assert store.parts() == (own, set())
    assert changes(job()) == (3, 0, 0)


def test_no_value_is_inferred_beside_one_that_is_not_read(driver):
    run(driver, "CREATE (:P {id: 1, u: ['a', 'list']})-[:q]->(:P {id: 2, v: 'red', u: 'red'})")
    summary = enrich(driver, MODEL, keys="id", targets="u", min_confidence=0.25)
    assert (summary["added"], summary["skipped"]) == (0, {})
    run(driver, "MATCH (n:P {id: 1}) REMOVE n.u")
    assert enrich(driver, MODEL, keys="id", targets="u", min_confidence=0.25)["added"] == 1


def test_a_store_that_reasons_does_not_feed_a_job_its_own_facts(reasoner):
    store = Sparql(reasoner, "data")
    store.add([*pairs(3), "xpy", "xry"])
    reasoner.add(f"<{EX}p> <http://www.w3.org/2000/01/rdf-schema#subPropertyOf> <{EX}r> <{EX}data> .")
    model = store.model(joint(copying_model(), copying_model("r", "q")))
    graph, options = read(store.address), {"min_confidence": 0.5, "write": True}
    assert changes(enrich(store.address, model, **options)) == (4, 0, 0)
    assert Endpoint(reasoner.url).select(f"SELECT * {{ <{EX}a0> <{EX}r> ?entailed }}")
    assert read(store.address).stats() == graph.stats()
    store.delete(pairs(1))
    assert changes(enrich(store.address, model, **options)) == (0, 0, 1)


@pytest.mark.parametrize("version", [1, 2])
def test_a_job_record_of_each_version_is_followed_and_undone(driver, version):
    run(driver, (SAMPLES / f"job-{version}.cypher").read_text())
    summary = enrich(driver, copying_model(), keys="name", min_confidence=0.5, write=True)
    assert ([fact["head"][1] for fact in summary["examples"]["added"]], summary["decisions"]) == (
        ["a1", "a2"][: 3 - version],
        version,
    )
    run(driver, 'MATCH (job:_KgLnnJob) SET job.kg_lnn_guards = \'{"max_total": "many"}\'')
    with pytest.raises(KgLnnError, match="guards are damaged; forget='all'"):
        enrich(driver, copying_model(), keys="name")
    assert enrich(driver, copying_model(), keys="name", forget="all")["decisions"] == version
    undo(driver, write=True)
    assert not run(driver, "MATCH (job:_KgLnnJob) RETURN job")


@pytest.mark.parametrize("version", [1, 2])
def test_so_is_one_at_an_endpoint(endpoint, version, cli):
    endpoint.add(nquads([*pairs(3), "xpy"]))
    before, store = endpoint.contents(), Sparql(endpoint)
    endpoint.add((SAMPLES / f"job-{version}.nq").read_text())
    enrich(store.address, store.model(copying_model()), min_confidence=0.5, write=True)
    assert store.inferred() == pairs(3, "p")[1 : 4 - version]
    assert json.loads(cli("undo", store.address, "--write", "--json").stdout)["decisions"] == version
    assert endpoint.contents() == before
