"""Virtuoso and RDF4J themselves, and imitations of Blazegraph, QLever, Neptune and GraphDB."""

import json
from urllib.parse import unquote_plus

import pytest
from faulty_proxy import Answer, capping, proxy
from sparql_tools import EX, LikeQlever, nquads, with_iris
from store_tools import Sparql, copying_model, pairs
from store_tools import enrich_confident as enrich

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._graph.values import XSD
from kg_lnn.connectors import read, undo
from kg_lnn.connectors._sparql import client, paging

LABEL = "<http://www.w3.org/2000/01/rdf-schema#label>"
MODEL = with_iris(copying_model())


def described(graph):
    return (
        list(graph),
        graph.stats(),
        graph._indexed.values.distinct,
        [graph.label(node) for node in graph.entities],
    )


@pytest.mark.parametrize("packing", [True, False])
def test_virtuoso_gives_the_graph_that_a_file_does_past_its_caps(virtuoso, tmp_path, monkeypatch, packing):
    """It sends 20,000 rows at most, and sorts 10,000."""
    monkeypatch.setattr(paging, "_by_pages" if packing else "_packed", lambda *_: [])
    text = nquads([(f"é{i}_東京%20", "q", f"b{i % 7}") for i in range(21_000)], [("b0", "T")], "data")
    text += "".join(
        f'<{EX}é{i}_東京%20> {LABEL} "Zoë, \\"{i}\\" + 東京"@en <{EX}data> .\n' for i in range(21_000)
    )
    virtuoso.add(text)
    (tmp_path / "same.nq").write_text(text, "utf-8")
    assert described(read(virtuoso.url)) == described(read(tmp_path / "same.nq"))


@pytest.mark.parametrize("store", ["sparql", "virtuoso", "rdf4j", "reasoner"], indirect=True)
@pytest.mark.parametrize("node", [f"<{EX}a>", "_:a"])
def test_values_are_those_of_a_file(store, node, tmp_path):
    texts = {"double": "1234567.89", "float": "0.1", "decimal": "1234567.891", "boolean": "true"}
    things = [f'"{text}"^^<{XSD}{kind}>' for kind, text in texts.items()]
    things += [f'"INF"^^<{XSD}float>', '"Köln"@de', f"<{EX}b>", "_:b"]
    text = "".join(f"{node} <{EX}p{i}> {thing} <{EX}data> .\n" for i, thing in enumerate(things))
    store.endpoint.add(text)
    (tmp_path / "same.nq").write_text(text, "utf-8")
    assert described(read(store.address))[1:3] == described(read(tmp_path / "same.nq"))[1:3]


@pytest.mark.parametrize("node", [f"<{EX}a>", "_:a"])
def test_durations_that_virtuoso_turned_into_numbers_are_left_out(virtuoso, node):
    things = [f'"P1Y2M"^^<{XSD}duration>', f'"P1DT2H"^^<{XSD}dayTimeDuration>', f"<{EX}b>"]
    virtuoso.add("".join(f"{node} <{EX}p> {thing} <{EX}data> .\n" for thing in things))
    stats = read(virtuoso.url).stats()
    assert (stats["values"], stats["values_left_out"]) == (0, {"others": 2})


def test_virtuoso_takes_many_facts_and_decisions_with_any_letters(virtuoso, tmp_path):
    store, facts = Sparql(virtuoso, "data"), [(f"é東{i}", "q", f"b{i}") for i in range(3000)]
    store.add([*facts, "xpy"])
    before, review = store.contents(), tmp_path / "review.csv"
    rows = [f"reject,{head},p,{tail}" for head, _, tail in facts[:2000]]
    review.write_text("\n".join(["decision,head,relation,tail", *rows]), "utf-8")
    assert enrich(store.address, MODEL, write=True, review=review)["added"] == 1000
    again = enrich(store.address, MODEL, write=True)
    assert (again["unchanged"], again["added"], again["decisions"]) == (1000, 0, 2000)
    assert store.inferred() == sorted((head, "p", tail) for head, _, tail in facts[2000:])
    undo(store.address, write=True)
    assert store.contents() == before


def test_a_user_who_may_not_write_is_told_before_learning(virtuoso, monkeypatch):
    Sparql(virtuoso, "data").add(pairs(3))
    monkeypatch.setattr(kg_lnn.connectors._enrich.job, "learn", None)
    with pytest.raises(KgLnnError, match=r"(?i)permission|privilege|access"):
        enrich(virtuoso.url.removesuffix("-auth"), write=True)
    monkeypatch.setenv("SPARQL_PASSWORD", "wrong")
    with pytest.raises(KgLnnError, match="refused access"):
        read(virtuoso.url)


def test_the_number_of_queries_does_not_grow_with_the_rows(endpoint):
    counts = []
    for size in (50, 500):
        endpoint.emptied().add(nquads(pairs(size)))
        with proxy(endpoint.url, capping(20)) as (url, calls):
            assert len(read(url)) == size
        counts.append(len(calls))
    assert counts[0] == counts[1]


def test_a_server_that_neither_packs_nor_sorts_many_rows_is_paged(endpoint):
    def sorting_few(call):
        query = unquote_plus(call.body.decode())
        if "GROUP_CONCAT" in query or ("ORDER BY" in query and int(query.split()[-1]) > 8):
            return Answer(500, b"Error SR353: only 8 rows may be sorted")
        return capping(20)(call)

    endpoint.add(nquads(pairs(50)))
    with proxy(endpoint.url, sorting_few) as (url, _):
        assert described(read(url)) == described(read(endpoint.url))


def test_a_store_without_named_graphs_is_read_and_not_written(endpoint):
    def without_graphs(call):
        return (
            Answer(400, b"QuadsOperationInTriplesModeException")
            if b"GRAPH" in call.body
            else call.passed_on()
        )

    endpoint.add(nquads(pairs(3)))
    with proxy(endpoint.url, without_graphs) as (url, _):
        assert described(read(url)) == described(read(endpoint.url))
        with pytest.raises(KgLnnError, match="can only be read"):
            enrich(url, MODEL)


@pytest.mark.parametrize("code", ["InternalFailureException", "MemoryLimitExceededException"])
def test_one_failed_query_does_not_hide_the_named_graphs(endpoint, code):
    def failing_once(call):
        return Answer(500, json.dumps({"code": code}).encode()) if call.number == 1 else call.passed_on()

    endpoint.add(nquads(["aqb"]) + nquads(pairs(2), graph="data"))
    with proxy(endpoint.url, failing_once) as (url, _):
        if code != "InternalFailureException":
            with pytest.raises(KgLnnError, match=code):
                read(url)
        assert len(read(url)) == 3


def test_a_job_keeps_the_default_graph_apart_where_each_exists_runs_alone():
    engine = LikeQlever().emptied()

    def answering(call):
        if call.body.startswith(b"query="):
            return Answer(200, engine.results(unquote_plus(call.body.decode().removeprefix("query="))))
        engine.update(call.body.decode())
        return Answer()

    engine.add(nquads([*pairs(3), "xpy"]))
    with proxy("", answering) as (url, _):
        before = described(read(url))
        assert [enrich(url, MODEL, write=True)["unchanged"] for _ in range(2)] == [0, 3]
        assert described(read(url)) == before


@pytest.mark.parametrize("store", ["sparql", "rdf4j"], indirect=True)
def test_a_query_that_the_server_stops_is_not_sent_again(store, monkeypatch):
    """RDF4J answers 503 nearly always, and now and then 500."""
    monkeypatch.setattr(client, "sleep", pytest.fail)
    store.add(pairs(200))
    patterns = " ".join(f"?s{i} ?p{i} ?o{i} ." for i in range(6))
    with (
        client.Client(f"{store.address}?timeout=1", None, 120) as opened,
        pytest.raises(KgLnnError, match=r"ran out of time \(HTTP 503\)|answered HTTP 500"),
    ):
        opened.select(f"SELECT (COUNT(*) AS ?endless) {{ {patterns} }}")


@pytest.mark.parametrize(
    ("status", "fields", "message", "is_retried"),
    [
        (429, {"exception": "Operation timed out. Last operation: Sort"}, "ran out of time.*Sort", False),
        (503, {"message": "Query evaluation took too long"}, "ran out of time.*too long", False),
        (503, {"message": "upstream connect error: connection timeout"}, "is busy.*5 times", True),
        (
            400,
            {"query": "SELECT", "exception": "Invalid SPARQL\nquery"},
            "HTTP 400: Invalid SPARQL query",
            False,
        ),
        (
            500,
            {"code": "ConcurrentModificationException", "detailedMessage": "Conflict"},
            "Conflict.*5 times",
            True,
        ),
    ],
)
def test_an_error_in_json_is_reported_in_the_servers_words(monkeypatch, status, fields, message, is_retried):
    monkeypatch.setattr(client, "sleep", lambda _: None)
    answer = Answer(status, json.dumps(fields, indent=4).encode())
    with proxy("", lambda _: answer) as (url, calls), pytest.raises(KgLnnError, match=message):
        read(url)
    assert (len(calls) >= 5) == is_retried


@pytest.mark.parametrize(("status", "message"), [(503, "ran out of time"), (500, "perhaps for lack of time")])
def test_an_answer_that_was_begun_and_given_up_is_not_asked_for_again(status, message):
    answer = Answer(status, headers={"Content-Type": "application/sparql-results+json"})
    with (
        proxy("", lambda _: answer) as (url, calls),
        client.Client(url, None, 120) as opened,
        pytest.raises(KgLnnError, match=message),
    ):
        opened.select("SELECT * { ?s ?p ?o }")
    assert len(calls) == 1


def test_a_repository_takes_updates_at_its_statements():
    with client.Client("http://127.0.0.1/repositories/films", None, 1) as opened:
        assert opened._updates.name == "http://127.0.0.1/repositories/films/statements"


def test_letters_beyond_ascii_are_written_as_they_are(store, job):
    store.add([("Köln", "q", "東京")])
    job()
    assert ("Köln", "p", "東京") in store.inferred()
    assert job()["added"] == 0
