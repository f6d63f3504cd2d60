"""What `--provenance` describes is not read back as evidence."""

from pathlib import Path

import company
import pytest
import rdflib
from sparql_tools import turtle_as_nquads, with_iris
from store_tools import joint
from support.guides import SAMPLES
from support.theories import theory_model

import kg_lnn
from kg_lnn.connectors import read, write

TOWNS = SAMPLES / "wild/towns.ttl"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def described(graph):
    stats = graph.stats()
    return list(graph), graph.entities, stats["by_type"], stats["by_property"]


@pytest.mark.parametrize("own", [["own.ttl"], ["own.ttl", "own.ttl"], ["own.trig"], ["own.jsonld"]])
def test_it_adds_nothing_to_its_source(cli, own):
    graph = ["--output-graph", "urn:example:inferred"] * own[0].endswith("trig")
    cli("enrich", TOWNS, "--min-confidence", 0.6, "--provenance", "-o", own[0], *graph)
    assert described(read(*own, TOWNS)) == described(read(TOWNS))
    assert kg_lnn.learn(read(TOWNS, *own)).rules("lives_in")[0].support == 21
    assert "that kg-lnn inferred" in cli("stats", TOWNS, *own).stdout


def test_a_fact_that_the_user_states_too_is_theirs(cli):
    cli("enrich", TOWNS, "--min-confidence", 0.6, "--provenance", "-o", "own.ttl")
    Path("more.ttl").write_text(f"{TOWNS.read_text()}:p0 :lives_in :town0 .")
    assert described(read("more.ttl", "own.ttl")) == described(read("more.ttl"))


def test_nor_are_classes_and_values_read_back_from_a_file_a_graph_or_a_store(endpoint):
    text = company.PREFIXES + ':a :q :b . :b :v "x" ; a :S . :c :u "y"@en ; :q :b ; a :K .'
    Path("in.ttl").write_text(text)
    model = joint(
        *(theory_model([rule]) for rule in ("K(X) <- q(X,A), S(A)", "u(X) = Y <- q(X,A), v(A) = Y"))
    )
    graph = read("in.ttl")
    assert write(with_iris(model).infer(graph, min_confidence=0.1), "own.ttl", provenance=True) == 2
    endpoint.add(turtle_as_nquads("in.ttl") + turtle_as_nquads("own.ttl"))
    for source in (["in.ttl", "own.ttl"], rdflib.Graph().parse("in.ttl").parse("own.ttl"), endpoint.url):
        assert described(read(source)) == described(graph)
