import os
import subprocess
import sys
import threading
import time
from dataclasses import replace

import neo4j
import neo4j_graphs
import pytest
from comparing import assert_same_scores
from neo4j_graphs import add_edges, add_nodes, contents, load_facts, run
from neo4j_server import Neo4jServer
from store_tools import copying_model, pairs
from store_tools import enrich_confident as enrich
from support.guides import SAMPLES
from support.strategies import model_of

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._rules.tree import Atom, Grade, chain_of
from kg_lnn.connectors import _lease, read, undo
from kg_lnn.connectors._enrich import run as _enriching
from kg_lnn.connectors._neo4j import connection, store

IMPATIENT_COMMAND = """
from kg_lnn.cli._main import main
from kg_lnn.connectors._neo4j import connection
connection._SECONDS_TO_RETRY = 1
main()
"""
AWKWARD_NAMES = [
    "two words",
    "with-hyphen",
    "back`tick",
    r"x\u0060]->() DETACH DELETE h //",
    "http://example.org/ns#knows",
    'it\'s "quoted" \\ $row {x}\n// é',
]
_INFERRED = """MATCH (h)-[r]->(t) WHERE r.kg_lnn_owner IS NOT NULL
    RETURN h.name, type(r), t.name, r.confidence, r.score, r.rule, r.kg_lnn_owner"""


def inferred(driver):
    return sorted(map(tuple, run(driver, _INFERRED)))


def between_read_and_write(monkeypatch, action):
    make_plan = _enriching.make_plan

    def late(*arguments):
        action()
        return make_plan(*arguments)

    monkeypatch.setattr(_enriching, "make_plan", late)


@pytest.mark.parametrize(("name", "least"), [("movies", 0.3), ("air_routes", 0.6), ("umls", 0.6)])
def test_public_graphs_are_enriched_and_left_as_they_began(driver, data, name, least):
    getattr(neo4j_graphs, f"load_{name}")(driver, data)
    before, model = contents(driver), kg_lnn.learn(read(driver), effort="quick", max_length=2)
    first, second = (enrich(driver, model, min_confidence=least, write=True) for _ in range(2))
    assert first["added"] == len(run(driver, _INFERRED)) > 0
    assert (second["added"], second["updated"], second["retracted"]) == (0, 0, 0)
    assert set(contents(driver)) > set(before)
    assert undo(driver, write=True)["retracted"] == first["added"]
    assert contents(driver) == before


def test_edges_written_in_format_1_are_still_known(driver):
    run(driver, (SAMPLES / "marks-1.cypher").read_text())
    sample = run(driver, "MATCH ()-[r:INFERRED_p]->() RETURN properties(r)")[0][0]
    summary = enrich(driver, copying_model(), keys="name", write=True)
    assert (summary["added"], summary["updated"], summary["retracted"], summary["unchanged"]) == (1, 1, 0, 0)
    new = run(driver, "MATCH ({name: 'a1'})-[r:INFERRED_p]->() RETURN properties(r)")[0][0]
    (fact, _) = copying_model().infer(read(driver, keys="name"))
    assert new == {**sample, "kg_lnn_run": summary["run"], "probability": fact.probability}
    assert enrich(driver, copying_model(), keys="name")["unchanged"] == 2
    run(driver, "MATCH ()-[r:INFERRED_p]->() SET r.kg_lnn_format = 2")
    for call in (lambda: enrich(driver, copying_model(), keys="name"), lambda: undo(driver, write=True)):
        with pytest.raises(KgLnnError, match="needs a newer kg-lnn"):
            call()


def test_the_targets_own_type_never_touches_the_users_edge(driver):
    load_facts(driver, [*pairs(12), ("x", "p", "y")])
    enrich(driver, copying_model(), write=True)
    moved = enrich(driver, copying_model(), same_type=True, write=True)
    assert (moved["added"], moved["retracted"]) == (12, 12)
    assert {row[1] for row in inferred(driver)} == {"p"}
    run(driver, "MATCH (h {name: 'a0'}), (t {name: 'b0'}) CREATE (h)-[:p {mine: true}]->(t)")
    assert enrich(driver, copying_model(), same_type=True, write=True)["retracted"] == 1
    undo(driver, write=True)
    assert [row[0] for row in run(driver, "MATCH ({name: 'a0'})-[r:p]->() RETURN properties(r)")] == [
        {"mine": True}
    ]


def test_a_users_own_inferred_type_is_the_users(driver):
    load_facts(driver, [*pairs(2), ("x", "p", "y"), ("a0", "INFERRED_p", "b0")])
    before = contents(driver)
    assert [enrich(driver, copying_model(), write=True)["added"] for _ in range(2)] == [1, 0]
    undo(driver, write=True)
    assert contents(driver) == before


def test_edges_fit_the_labels_seen_at_the_types_ends(driver):
    labels = [("x", "Person"), ("y", "Movie"), ("a0", "Person"), ("a0", "Star"), ("b0", "Movie")]
    load_facts(driver, [*pairs(2), ("x", "p", "y")], [*labels, ("a1", "Movie"), ("b1", "Movie")])
    assert enrich(driver, copying_model(), write=True)["skipped"] == {"unfit": 1}
    assert [row[0] for row in inferred(driver)] == ["a0"]


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_awkward_names_stay_names(driver, name):
    label, key, source, target, truth = (f"{name}{i}" for i in range(5))
    ids = add_nodes(driver, [([label], {key: f"{name}{i}"}) for i in range(4)])
    add_edges(driver, [(ids[0], source, ids[1], {truth: 0.9}), (ids[2], target, ids[3], {})])
    before = contents(driver)
    graph = read(driver, keys={label: key}, types=[source, target], labels=[label], truth_property=truth)
    paths = model_of(
        {
            Grade(chain_of([(source, False)]), None): 3.0,
            Grade(Atom(label, ("X",)), None): 1.0,
            Grade(Atom(source, ("_", "Y")), None): 1.0,
        },
        relation=target,
    )
    model = kg_lnn.Model(replace(paths._learned, origin=graph._indexed.origin))
    for options in ({}, {"from_node": True}):
        rows = [
            ((label, row["head"][key]), row["relation"], (label, row["tail"][key]), row["score"])
            for row in run(driver, model.export("cypher", **options), head=f"{name}0")
        ]
        assert assert_same_scores(rows, model, graph) == 1
    assert [enrich(driver, model, owner="a`b'c", write=True)["added"] for _ in range(2)] == [1, 0]
    run(driver, model.export("cypher", form="update", min_confidence=0.6))
    assert [row[1] for row in run(driver, _INFERRED)] == [f"INFERRED_{target}"] * 2
    for owner in ("a`b'c", "export"):
        undo(driver, owner=owner, write=True)
    assert contents(driver) == before


def test_flawed_keys_stop_a_write_unless_they_are_skipped(driver, caplog):
    load_facts(driver, [*pairs(3), ("x", "p", "y")], unique=False)
    run(driver, "MATCH (n {name: 'a0'}) REMOVE n.name")
    run(driver, "CREATE (:Entity {name: 'b1'})")
    before = contents(driver)
    with pytest.raises(
        KgLnnError, match=r"a missing key \(1\) or a duplicate key \(1\).*nothing was written"
    ):
        enrich(driver, copying_model(), keys="name", write=True)
    assert contents(driver) == before
    summary = enrich(driver, copying_model(), keys="name", skip_unkeyed=True, write=True)
    assert (summary["added"], summary["skipped"]) == (1, {"duplicate_key": 1, "missing_key": 1})
    assert "the key 'name' of 'Entity' nodes has no index" in caplog.text


def test_too_many_lookups_without_an_index_are_refused(driver, monkeypatch):
    load_facts(driver, [*pairs(3), ("x", "p", "y")], unique=False)
    monkeypatch.setattr(store, "_MOST_NODES_SCANNED", 10)
    with pytest.raises(KgLnnError, match="run CREATE CONSTRAINT FOR"):
        enrich(driver, copying_model(), keys="name", write=True)
    assert not inferred(driver)


@pytest.mark.parametrize(("label", "unique"), [("Entity", True), ("Entity", False), ("", False)])
def test_a_node_deleted_after_the_read_is_counted_and_never_mistaken(driver, monkeypatch, label, unique):
    load_facts(driver, [*pairs(3), ("x", "p", "y")], label=label, unique=unique)

    def replace_a_node():
        run(driver, "MATCH (n {name: 'b0'}) DETACH DELETE n")
        add_nodes(driver, (([label] * bool(label), {"name": f"new{i}"}) for i in range(50)))

    between_read_and_write(monkeypatch, replace_a_node)
    summary = enrich(driver, copying_model(), keys="name", write=True)
    assert (summary["added"], summary["skipped"]) == (2, {"vanished": 1})
    assert summary["by_relation"]["p"]["added"] == 2
    assert [row[2] for row in inferred(driver)] == ["b1", "b2"]
    assert run(driver, "MATCH (n:!_KgLnnJob|!%) RETURN count(n)")[0][0] == 8 - 1 + 50


def test_a_key_that_is_duplicated_after_the_read_matches_neither_node(driver, monkeypatch):
    load_facts(driver, [*pairs(2), ("x", "p", "y")], unique=False)
    between_read_and_write(monkeypatch, lambda: run(driver, "CREATE (:Entity {name: 'b0'})"))
    assert enrich(driver, copying_model(), keys="name", write=True)["skipped"] == {"vanished": 1}
    assert [row[2] for row in inferred(driver)] == ["b1"]


@pytest.mark.parametrize("victim", ["client", "server"])
def test_running_again_finishes_a_write_that_was_killed(driver, neo4j_server, tmp_path, victim, monkeypatch):
    """A lock on the last node holds the writer in the middle for as long as the kill takes."""
    facts = pairs(store.BATCH + 10)
    load_facts(driver, [*facts, ("x", "p", "y")])
    copying_model().save(tmp_path / "rules.json")
    enrich(driver, copying_model(), write=True)
    uninterrupted = inferred(driver)
    undo(driver, write=True)

    command = [
        *(sys.executable, "-Pc", IMPATIENT_COMMAND),
        "enrich",
        "--model",
        tmp_path / "rules.json",
        "--min-confidence=0.6",
        "--write",
    ]
    with neo4j_server.driver() as other, other.session() as session:
        holder = session.begin_transaction()
        holder.run("MATCH (n:Entity {name: $name}) SET n.locked = true", name=max(facts)[0]).consume()
        with subprocess.Popen(command, env=os.environ, stderr=subprocess.PIPE, text=True) as client:
            while client.poll() is None and not run(driver, f"{_INFERRED} LIMIT 1"):
                time.sleep(0.05)
            (client if victim == "client" else neo4j_server).kill()
            message = client.communicate()[1]
        if victim == "server":
            neo4j_server.start()
            assert (
                message
                == f"Error: lost the connection to {neo4j_server.uri}; it is safe to run the command again\n"
            )
        holder.rollback()
    monkeypatch.setattr(_lease, "SECONDS_TO_LAPSE", 1)
    with neo4j_server.driver() as fresh:
        assert 0 < len(inferred(fresh)) < len(facts)
        enrich(fresh, copying_model(), write=True)
        assert inferred(fresh) == uninterrupted


def test_a_write_outlasts_a_server_that_is_away_for_a_while(driver, neo4j_server, monkeypatch):
    load_facts(driver, [*pairs(3), ("x", "p", "y")])
    restart = threading.Thread(target=neo4j_server.start)
    monkeypatch.setattr(connection, "_SECONDS_TO_RETRY", 600)
    between_read_and_write(monkeypatch, lambda: (neo4j_server.kill(), restart.start()))
    assert enrich(neo4j_server.uri.replace("bolt:", "neo4j:"), copying_model(), write=True)["added"] == 3
    restart.join()


@pytest.mark.usefixtures("neo4j_server")  # for its marks, and its check for Java
def test_a_read_only_database_is_read_and_refuses_before_learning(tmp_path, monkeypatch):
    """It has a server of its own, so that no other test can be left with one that is read-only."""
    with Neo4jServer(tmp_path) as server:
        with server.driver() as driver:
            load_facts(driver, [*pairs(3), ("x", "p", "y")])
        server.kill()
        server.is_read_only = True
        server.start()
        with server.driver() as driver:
            assert enrich(driver, copying_model())["added"] == 3
            monkeypatch.setattr(_enriching.EnrichJob, "checked_model", None)
            with pytest.raises(KgLnnError, match="would refuse the write"):
                enrich(driver, write=True)


class ForbiddenError(neo4j.exceptions.Forbidden):
    """The community edition has no roles, so its refusals are mocks."""

    code, message = "Neo.ClientError.Security.Forbidden", "Create relationship is not allowed."


def test_a_user_who_may_not_write_is_told_before_learning(driver, monkeypatch):
    def refuse(*_):
        raise ForbiddenError

    load_facts(driver, [*pairs(3), ("x", "p", "y")])
    monkeypatch.setattr(connection.Connection, "rehearse", refuse)
    assert enrich(driver, copying_model())["added"] == 3
    monkeypatch.setattr(_enriching.EnrichJob, "checked_model", None)
    with pytest.raises(KgLnnError, match=r"would refuse the write.*not allowed"):
        enrich(driver, write=True)


def test_a_user_who_may_not_see_the_schema_gives_the_key(driver, monkeypatch, caplog):
    def without_show(self, query, **parameters):
        if query.startswith("SHOW"):
            raise ForbiddenError
        return rows(self, query, **parameters)

    load_facts(driver, [*pairs(3), ("x", "p", "y")])
    rows = connection.Connection.rows
    monkeypatch.setattr(connection.Connection, "rows", without_show)
    with pytest.raises(KgLnnError, match=r"may not SHOW CONSTRAINTS.*keys="):
        read(driver)
    assert enrich(driver, copying_model(), keys="name", write=True)["added"] == 3
    assert not caplog.text
