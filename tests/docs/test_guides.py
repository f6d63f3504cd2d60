"""Runs the examples, and every block of code in the two guides, as a user would."""

import json
import re
import shutil
import sys
from pathlib import Path

import family
import neo4j_graphs
import pytest
import rdflib
from sparql_tools import nquads, turtle_as_nquads
from support.guides import ROOT, follow, output_of

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _as_a_user(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_neo4j_guide_and_example_leave_the_movies_as_they_were(driver, data):
    neo4j_graphs.load_movies(driver, data)
    before = neo4j_graphs.contents(driver)
    printed = follow("neo4j.md", cypher=lambda query: neo4j_graphs.run(driver, query))
    assert "Up to date" in printed
    nights = printed.partition("to review, listed in")[2]
    assert re.findall(r"^Run \S+ (\d) added, 0 updated, (\d) retracted", nights, re.M) == [
        ("3", "0"),
        ("0", "3"),
    ]
    assert nights.count("--exclude born --min-confidence 0.3 --max-total 3 --approved-only") == 3
    assert neo4j_graphs.run(driver, Path("produced.cypher").read_text())
    printed = output_of(sys.executable, ROOT / "examples/neo4j_movies.py")
    assert re.search(
        r"Night 1: ([1-9]\d*) added.*Night 2: 0 added, \1 unchanged.*because.*Removed \1 ", printed, re.S
    )
    assert neo4j_graphs.contents(driver) == before


def test_the_rdf_guide_runs(endpoint, data, monkeypatch):
    shutil.copy(data / "rdf/physh/physh.ttl", ".")
    endpoint.add(turtle_as_nquads("physh.ttl"))
    monkeypatch.setenv("ENDPOINT", endpoint.url)
    before = endpoint.contents()
    printed = follow("rdf.md", sparql=endpoint.select, turtle=lambda text: rdflib.Graph().parse(data=text))
    assert len(re.findall(r"^[1-9]\d* triples added", printed, re.M)) == 2
    assert len(rdflib.Graph().parse("inferred.ttl")) > 0
    assert json.loads(Path("run.json").read_text())["added"] == len(rdflib.Graph().parse("new.nt"))
    assert endpoint.contents() == before


def test_the_rdf_examples_find_missing_facts():
    known, missing = (
        nquads([name.replace(" ", "_") for name in fact] for fact in part)
        for part in family.known_and_missing()
    )
    Path("data.nt").write_text(known)
    found = set(output_of("sh", ROOT / "examples/rdf_step.sh", "--target", "uncle", input=known).splitlines())
    assert len(found & set(missing.splitlines())) >= 0.8 * len(found) > 0
    assert "because" in output_of(sys.executable, ROOT / "examples/rdf_step.py", "data.nt", "new.nq")
    assert found & set(Path("new.nq").read_text().replace(" <urn:example:inferred> .", " .").splitlines())
