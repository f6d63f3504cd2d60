"""The runs of one job take turns, and different jobs are safe beside each other."""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from lived_in import MODEL, lived_in
from neo4j_graphs import run
from store_tools import Sparql, changes, copying_model, pairs, review_of

from kg_lnn import KgLnnError
from kg_lnn.connectors import _lease, enrich, undo
from kg_lnn.connectors._enrich import run as _enriching
from kg_lnn.connectors._neo4j.claim import Neo4jClaim
from kg_lnn.connectors._sparql.claim import SparqlClaim


def in_the_middle(action):
    """Does it once, after the next run has read and before it writes."""
    actions, make_plan = [action], _enriching.make_plan

    def late(*arguments):
        if actions:
            actions.pop()()
        return make_plan(*arguments)

    return mock.patch.object(_enriching, "make_plan", late)


def test_overlapping_runs_make_no_duplicates_and_lose_no_decision(store, job, tmp_path):
    store.add(pairs(1200)[3:])
    before, reviews = store.contents(), []
    for i in range(3):
        (tmp_path / str(i)).mkdir()
        reviews.append(review_of(tmp_path / str(i), f"reject,a{i},p,b{i}"))
    with ThreadPoolExecutor(3) as pool:
        assert sorted(one["decisions"] for one in pool.map(lambda one: job(review=one), reviews)) == [1, 2, 3]
    assert store.inferred() == sorted(pairs(1200, "p")[3:])
    assert undo(store.address, write=True)["retracted"] == 1197
    assert store.contents() == before


def test_a_second_run_says_who_holds_the_job_for_as_long_as_that_lives(store, job, monkeypatch):
    monkeypatch.setattr(_lease, "SECONDS_TO_LAPSE", 3)

    def others():
        with pytest.raises(
            KgLnnError, match=r"'default' is held by run \S+ \(process \d+ on .*nothing was written"
        ):
            job(wait=4)
        with pytest.raises(KgLnnError, match="is held by"):
            undo(store.address, write=True, wait=0)
        assert changes(job(write=False)) == changes(job(owner="other", wait=0)) == (3, 0, 0)

    with in_the_middle(others):
        assert changes(job()) == (3, 0, 0)


@pytest.mark.parametrize("changes_record", [False, True])
def test_a_silent_run_loses_its_lease_and_writes_no_more(store, job, monkeypatch, changes_record):
    job(max_total=1)
    monkeypatch.setattr(_lease, "SECONDS_TO_LAPSE", 0.2)
    for claim in (Neo4jClaim, SparqlClaim):
        monkeypatch.setattr(claim, "renew", lambda _: None)
    # Only the server's own test is left, as for a run that stalls just after it has looked.
    monkeypatch.setattr(SparqlClaim, "confirm", lambda _: None)
    store.delete(pairs(1))
    left = []
    with in_the_middle(lambda: (undo(store.address, write=True), left.extend(store.contents()))):
        try:
            job(max_total=1 + changes_record)
        except _lease.LostLeaseError:
            assert hasattr(store, "driver")
    assert store.contents() == left
    assert store.inferred() == []


def test_a_note_that_is_added_during_a_run_is_kept(store, job):
    store, own = lived_in(store), []
    job()
    store.delete(pairs(1))
    store.add([("a1", "q", "c")])

    def add_notes():
        for fact in pairs(2, "p"):
            store.edit(fact)
        own.append(store.parts()[0])

    with in_the_middle(add_notes):
        job()
    assert (store.parts()[0], store.inferred()) == (own[0], sorted([*pairs(3, "p"), ("a1", "p", "c")]))


def test_a_run_at_an_endpoint_tells_that_it_lost_its_lease(endpoint):
    (store := Sparql(endpoint)).add([*pairs(3), "xpy"])
    with (
        in_the_middle(lambda: endpoint.update("DROP NAMED")),
        pytest.raises(KgLnnError, match="lost the job's lease"),
    ):
        enrich(store.address, store.model(copying_model()), min_confidence=0.5, write=True)


@pytest.mark.parametrize("store", ["neo4j"], indirect=True)
def test_two_jobs_that_wait_for_one_node_leave_one_mark(store):
    store = lived_in(store)
    store.add([("a", "q", "b")])
    store.state("b", "v", "red")
    store.state("b", "u", "red")
    before, blocked = (
        store.contents(),
        "SHOW TRANSACTIONS YIELD status WHERE status STARTS WITH 'Blocked' RETURN 1",
    )
    options = {"targets": "u", "min_confidence": 0.25, "write": True}
    with (
        ThreadPoolExecutor(2) as pool,
        store.driver.session() as session,
        session.begin_transaction() as held,
    ):
        held.run("MATCH (n {name: 'a'}) SET n.busy = true").consume()
        runs = [pool.submit(enrich, store.address, MODEL, owner=owner, **options) for owner in "12"]
        while len(run(store.driver, blocked)) < 2 and not any(one.done() for one in runs):
            time.sleep(0.05)
        held.rollback()
    assert sorted(one.result()["added"] for one in runs) == [0, 1]
    assert sum(undo(store.address, write=True, owner=owner)["retracted"] for owner in "12") == 1
    assert store.contents() == before
