import json
import socket
import threading
from contextlib import suppress
from dataclasses import replace

import pyoxigraph as ox
import pytest
from faulty_proxy import Answer, capping, proxy
from hypothesis import given, settings
from sparql_tools import EX, nquads, turtle_as_nquads, with_iris
from store_tools import Sparql, copying_model, pairs
from store_tools import enrich_confident as enrich
from support.effort import examples
from support.guides import SAMPLES
from support.strategies import fact_lists, type_sets
from support.templates import template_models

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._graph.names import Vocabulary
from kg_lnn.connectors import read, undo
from kg_lnn.connectors._sparql import client, paging, store

LABEL = "<http://www.w3.org/2000/01/rdf-schema#label>"
MODEL = with_iris(copying_model())


@pytest.fixture
def pauses(monkeypatch):
    """The waits between attempts, which are not waited."""
    waited = []
    monkeypatch.setattr(client, "sleep", waited.append)
    return waited


@pytest.fixture
def filled(endpoint):
    labels = "".join(f'<{EX}a{i}> {LABEL} "Ä \\\\u0022 {i}"@en .\n' for i in range(25))
    endpoint.add(nquads([*pairs(25), "xpy"], [("z", "T")]) + labels)
    return endpoint


def described(graph):
    return list(graph), graph.stats(), [graph.label(node) for node in graph.entities]


def test_an_endpoint_gives_the_graph_that_a_file_does(endpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(paging, "PAGE", 3)

    @settings(max_examples=examples(10))
    @given(fact_lists, type_sets)
    def check(facts, types):
        facts = sorted(set(facts))
        text = (
            nquads(facts[::2], types)
            + nquads(facts[1::2], graph="g")
            + f'<{EX}a> {LABEL} "A" .\n<{EX}a> <{EX}p> "1" .\n'
        )
        endpoint.emptied().add(text + nquads(facts[:2], graph="again"))
        (tmp_path / "same.nq").write_text(text)
        assert described(read(endpoint.url)) == described(read(tmp_path / "same.nq"))

    check()


def test_graphs_can_be_chosen_and_are_checked(endpoint):
    endpoint.add(nquads(["apb"]) + nquads(["apc"], graph="one") + nquads(["apd"], graph="two"))
    assert [fact[2] for fact in read(endpoint.url, graphs=["default", f"{EX}two"])] == [f"{EX}b", f"{EX}d"]
    with pytest.raises(KgLnnError, match=f"no triple in the graph '{EX}typo'"):
        read(endpoint.url, graphs=f"{EX}typo")
    with pytest.raises(KgLnnError, match="absolute IRI"):
        read(endpoint.url, graphs="x> { ?s ?p ?o }")


def test_blank_nodes_are_joined_up_and_never_written(endpoint):
    endpoint.add(nquads(["aqb", "xpy"]) + "".join(f"_:n{i} <{EX}q> _:n{i + 1} .\n" for i in range(5)))
    assert len(read(endpoint.url).entities) == 4 + 6
    assert [enrich(endpoint.url, MODEL, write=True)["skipped"] for _ in range(2)] == [{"blank_node": 5}] * 2
    with proxy(endpoint.url, capping(3)) as (url, _):
        with pytest.raises(KgLnnError, match="5 triples with blank nodes"):
            read(url)
        assert read(url, lenient=True).stats()["left_out"] == {"bad": 5}


def test_iris_that_a_query_could_not_name_are_read_and_not_written(endpoint):
    endpoint.add(nquads(["aqb", "xpy", ("a", "q", "b\\u003E\\u0020c"), ("a", "odd\\u007Bone", "b")]))
    assert f"{EX}odd{{one" in read(endpoint.url).relations
    summary = enrich(endpoint.url, MODEL, write=True)
    assert (summary["added"], summary["skipped"]) == (1, {"bad_iri": 1})


def test_a_label_stays_text_in_an_update(filled):
    label = 'q" } } ; DROP ALL # \\u0022 \\'
    model = kg_lnn.Model(replace(MODEL._learned, vocabulary=Vocabulary({f"{EX}q": label})))
    assert [enrich(filled.url, model, write=True)["unchanged"] for _ in range(2)] == [0, 25]


def test_inferred_types_are_written_once(endpoint):
    found = []

    @settings(max_examples=examples(5))
    @given(fact_lists, type_sets, template_models(unary=True))
    def check(facts, types, model):
        endpoint.emptied().add(nquads(facts, types))
        first, second = (
            enrich(endpoint.url, with_iris(model), targets="T", min_confidence=0, write=True) for _ in "12"
        )
        assert (second["run"], second["unchanged"]) == (None, first["added"])
        found.append(first["added"])

    check()
    assert any(found)


def test_marks_written_in_format_1_are_still_known(endpoint):
    sample = ox.parse(path=SAMPLES / "marks-1.trig")
    endpoint.add(ox.serialize(sample, format=ox.RdfFormat.N_QUADS).decode())
    as_sampled = endpoint.contents()
    assert [enrich(endpoint.url, MODEL, write=True)["updated"] for _ in range(2)] == [1, 0]
    undo(endpoint.url, write=True)
    run = enrich(endpoint.url, MODEL, write=True)["run"]
    written = {line.replace(run, "20260101T020000Z-0a1b2c") for line in endpoint.contents()}
    (added,) = (line for line in written.symmetric_difference(as_sampled) if ":decisions>" not in line)
    assert "urn:kg-lnn:vocabulary:probability" in added
    marks = "<urn:kg-lnn:job:default:marks>"
    endpoint.update(f"INSERT DATA {{ GRAPH {marks} {{ {marks} <urn:kg-lnn:vocabulary:format> 2 }} }}")
    with pytest.raises(KgLnnError, match="needs a newer kg-lnn"):
        undo(endpoint.url, write=True)


@pytest.mark.parametrize("name", ["physh/physh.ttl", "nobel/nobel.ttl.gz"])
def test_public_graphs_are_enriched_and_left_as_they_began(endpoint, data, name):
    endpoint.add(turtle_as_nquads(data / "rdf" / name))
    before, graph = endpoint.contents(), read(endpoint.url)
    assert len(graph) == len(read(data / "rdf" / name))
    model = kg_lnn.learn(graph, max_length=2, effort="quick")
    first, second = (enrich(f"{endpoint.url}/query", model, min_confidence=0.2, write=True) for _ in range(2))
    assert first["added"] == second["unchanged"] == len(Sparql(endpoint).inferred()) > 0
    assert second["run"] is None
    undo(endpoint.url, write=True)
    assert endpoint.contents() == before


@pytest.mark.parametrize("union", [False, True])
def test_a_run_that_fails_at_any_point_leaves_the_earlier_facts_whole(request, union, monkeypatch):
    target = Sparql(request.getfixturevalue("union_endpoint" if union else "endpoint"), "data")
    monkeypatch.setattr(store, "BATCH", 2)
    target.add([*pairs(3), "xpy"])
    enrich(target.address, MODEL, write=True)
    target.delete(pairs(1))
    target.add(pairs(6)[3:])
    earlier, later, graph = pairs(3, "p"), pairs(6, "p")[1:], described(read(target.address))
    outcomes = []
    # From failing at the claim to failing when it tidies up.
    for allowed in range(6):
        updates = iter(range(allowed))

        def failing(call, updates=updates):
            is_free = call.body.startswith((b"query=", b"DROP SILENT GRAPH <urn:kg-lnn:job:default:lease"))
            is_allowed = is_free or next(updates, None) is not None
            return call.passed_on() if is_allowed else Answer(500, b"disk full")

        with proxy(target.address, failing) as (url, _), suppress(KgLnnError):
            enrich(url, MODEL, write=True)
        outcomes.append(target.inferred())
        assert described(read(target.address)) == graph
    assert outcomes == [earlier] * 4 + [later] * 2
    assert enrich(target.address, MODEL, write=True)["unchanged"] == 5
    assert not [line for line in target.contents() if "draft" in line]


def test_a_draft_that_was_cleared_away_is_never_applied_in_part(filled, monkeypatch):
    monkeypatch.setattr(store, "BATCH", 10)

    def clearing(call):
        answer = call.passed_on()
        if b"batch> 1 " in call.body and b"decisions" not in call.body:
            filled.update(f"DROP GRAPH {call.body.split()[4].decode()}")
        return answer

    with (
        proxy(filled.url, clearing) as (url, _),
        pytest.raises(KgLnnError, match="did not keep this run's draft"),
    ):
        enrich(url, MODEL, write=True)
    assert Sparql(filled).inferred() == []


@pytest.mark.parametrize("rows", [2, 7])
def test_a_server_that_caps_rows_still_gives_the_whole_graph(filled, rows):
    with proxy(filled.url, capping(rows)) as (url, _):
        assert described(read(url)) == described(read(filled.url))
        assert [enrich(url, MODEL, write=True)["unchanged"] for _ in range(2)] == [0, 25]


def test_a_server_that_will_not_page_is_an_error(filled):
    def first_page_only(call):
        return capping(0 if b"MD5" in call.body else 7)(call)

    with (
        proxy(filled.url, first_page_only) as (url, _),
        pytest.raises(KgLnnError, match="counted 25 rows but sent"),
    ):
        read(url)


def _broken_off(call):
    return replace(call.passed_on(), sent=40)


def _with_a_stack_trace(call):
    return Answer(200, call.passed_on().body[:40] + b"\njava.util.concurrent.TimeoutException")


def _too_many_requests(call):
    return Answer(429, headers={"Retry-After": "7"})


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (_broken_off, "broke off"),
        (_with_a_stack_trace, "cut its answer short"),
        (_too_many_requests, "HTTP 429"),
    ],
)
def test_a_passing_fault_is_ridden_out_and_a_lasting_one_reported(filled, pauses, fault, message):
    with proxy(filled.url, lambda call: fault(call) if call.number % 3 else call.passed_on()) as (url, calls):
        assert described(read(url)) == described(read(filled.url))
    assert set(pauses) == ({7} if fault is _too_many_requests else {0.25, 0.5})
    assert calls[0].headers["User-Agent"].startswith("kg-lnn/")
    with proxy(filled.url, fault) as (url, _), pytest.raises(KgLnnError, match=f"{message}.*5 times"):
        read(url)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Answer(429, headers={"Retry-After": "3600"}), "a wait of 3600 s"),
        (Answer(200, b'{"results": {"bindings": []}}', {"X-SQL-State": "S1TAT"}), "ran out of time"),
        (Answer(206, b'{"results": {"bindings": []}}'), "ran out of time"),
        (Answer(200, b"<html>Welcome</html>"), "is it a SPARQL endpoint"),
        (Answer(200, b'{"results": {"bindings": [1]}}'), "is it a SPARQL endpoint"),
        (Answer(301, headers={"Location": "/new?key=hunter22"}), "redirects to http://127.0.0.1"),
        (Answer(400, b"unknown user with hunter22"), "HTTP 400: unknown user"),
    ],
)
def test_an_answer_that_is_no_whole_result_is_one_clear_line(cli, answer, message):
    with proxy("", lambda call: answer) as (url, _):
        output = cli("stats", url.replace("//", "//ann:hunter22@"), status=1).output
    assert message in output
    assert output.count("\n") == 1
    assert "hunter22" not in output


def test_a_silent_or_absent_server_is_an_error(cli):
    done = threading.Event()
    with proxy("", lambda call: done.wait() and Answer()) as (url, _):
        assert "no whole answer in 0.1 s" in cli("stats", url, "--timeout", 0.1, status=1).output
        done.set()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        output = cli("stats", f"http://127.0.0.1:{unused.getsockname()[1]}/?key=hunter22", status=1).output
    assert "cannot reach" in output
    assert "hunter22" not in output


def test_credentials_come_from_the_url_or_the_environment(filled, fuseki, cli, monkeypatch):
    url = f"{fuseki.url}/private"
    assert "refused access (HTTP 401)" in cli("stats", url, status=1).output
    with_password = url.replace("//", f"//{fuseki.user}:{fuseki.password}@")
    assert fuseki.password not in json.dumps(enrich(with_password, MODEL, write=True))
    monkeypatch.setenv("SPARQL_USERNAME", fuseki.user)
    monkeypatch.setenv("SPARQL_PASSWORD", fuseki.password)
    assert undo(url, write=True)["retracted"] == 25


def test_a_token_is_sent_as_a_bearers(filled, monkeypatch):
    monkeypatch.setenv("SPARQL_TOKEN", "abc")
    with proxy(filled.url, lambda call: call.passed_on()) as (url, calls):
        read(url)
    assert {call.headers["Authorization"] for call in calls} == {"Bearer abc"}


def test_updates_may_go_to_another_url(filled):
    with pytest.raises(KgLnnError, match="give update_url="):
        enrich(f"{filled.url}/sparql", MODEL, write=True)
    assert enrich(f"{filled.url}/sparql", MODEL, write=True, update_url=f"{filled.url}/update")["added"] == 25
