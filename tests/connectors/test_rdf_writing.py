import json
from pathlib import Path

import pytest
import rdflib
from rdflib.namespace import PROV, RDF
from sparql_tools import EX, nquads, with_iris
from store_tools import copying_model, pairs

from kg_lnn import Fact, KgLnnError
from kg_lnn.connectors import read, write

NEW = {tuple(rdflib.URIRef(EX + name) for name in fact) for fact in pairs(3, "p")}
KGLNN = rdflib.Namespace("urn:kg-lnn:vocabulary:")
PARSERS = {"ttl": "turtle", "nt": "nt", "nq": "nquads", "trig": "trig", "rdf": "xml", "jsonld": "json-ld"}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.ttl").write_text(f"@prefix ex: <{EX}> .\n{nquads(pairs(3))}[] ex:q ex:b0 .")
    with_iris(copying_model()).save("rules.json")


def parsed(path):
    dataset = rdflib.Dataset(default_union=True)
    dataset.parse(path, format=PARSERS[path.partition(".")[2]])
    return dataset


@pytest.mark.parametrize("suffix", PARSERS)
def test_rdflib_reads_only_the_new_triples_and_the_bytes_repeat(cli, suffix, caplog):
    cli("infer", "rules.json", "data.ttl", "-o", f"out.{suffix}")
    assert set(parsed(f"out.{suffix}").triples((None, None, None))) == NEW
    assert "left out 1 facts about blank nodes" in caplog.text
    cli("infer", "rules.json", "data.ttl", "--provenance", "-o", f"out.{suffix}")
    again = cli(
        "infer",
        "rules.json",
        "-",
        "--provenance",
        "--output-format",
        suffix,
        input=Path("data.ttl").read_text(),
    )
    assert again.stdout_bytes == Path(f"out.{suffix}").read_bytes()
    assert len(list(parsed(f"out.{suffix}").subjects(RDF.type, RDF.Statement))) == 3


def test_the_sources_prefixes_are_used(cli):
    assert "ex:a0 ex:p ex:b0 ." in cli("infer", "rules.json", "data.ttl", "--output-format", "ttl").stdout


@pytest.mark.parametrize("suffix", ["nq", "trig", "jsonld"])
def test_provenance_goes_with_the_facts_into_a_named_graph(cli, suffix):
    cli(
        "infer", "rules.json", "data.ttl", "--provenance", "--output-graph", f"{EX}new", "-o", f"out.{suffix}"
    )
    dataset = parsed(f"out.{suffix}")
    graph = dataset.graph(rdflib.URIRef(f"{EX}new"))
    assert len(graph) == len(dataset)
    statement = graph.value(None, RDF.subject, rdflib.URIRef(f"{EX}a1"))
    assert float(graph.value(statement, KGLNN.confidence)) == 0.65
    assert str(graph.value(statement, KGLNN.rule)) == "p(X,Y) <- q(X,Y)"
    assert graph.value(graph.value(statement, PROV.wasGeneratedBy), RDF.type) == PROV.Activity
    assert not any(isinstance(term, rdflib.BNode) for triple in graph for term in triple)


def test_relative_iris_come_out_as_they_went_in(cli):
    Path("data.ttl").write_text(f"<ann> <{EX}q> <#bob>, <./x:y> . <x> <{EX}p> <y> .")
    cli("infer", "rules.json", "data.ttl", "--min-confidence", 0.6, "-o", "out.ttl")
    assert set(rdflib.Graph().parse("out.ttl", publicID=EX).objects()) == {
        rdflib.URIRef(f"{EX}#bob"),
        rdflib.URIRef(f"{EX}x:y"),
    }


def test_facts_are_added_to_an_rdflib_graph_or_dataset():
    graph, model = rdflib.Graph().parse("data.ttl"), with_iris(copying_model())
    before, facts = set(graph), list(model.infer(read(graph)))
    assert write(facts, graph) == 3
    assert set(graph) - before == NEW
    dataset = rdflib.Dataset()
    write(facts, dataset, graph=f"{EX}new", provenance=True)
    assert set(dataset.graph(rdflib.URIRef(f"{EX}new"))) > NEW
    write(facts, dataset)
    assert set(dataset.triples((None, None, None))) == NEW
    with pytest.raises(KgLnnError, match="give a Dataset"):
        write(facts, graph, graph=f"{EX}new")


def test_a_failure_leaves_the_earlier_file(tmp_path):
    Path("out.ttl").write_text("earlier")
    with pytest.raises(KgLnnError, match="cannot write 'ann' as RDF"):
        write([Fact(f"{EX}a", f"{EX}p", f"{EX}b", 1, 1), Fact("ann", f"{EX}p", f"{EX}b", 1, 1)], "out.ttl")
    assert Path("out.ttl").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("-o out.ttl --output-graph e:g", 1, "Turtle has no named graphs"),
        ("-o out.trig --output-graph new", 1, "absolute IRI"),
        ("--provenance", 1, "need RDF output"),
        ("-o out.docx", 1, "use .tsv, .csv or an RDF suffix"),
        ("-o data.ttl", 2, "would be overwritten"),
        ("--write", 2, "--write is for a database"),
        ("--owner me", 2, "--owner is for a database"),
    ],
)
def test_options_that_do_not_go_together_are_refused(cli, arguments, status, message):
    assert message in cli("enrich", "data.ttl", *arguments.split(), status=status).output


def test_one_command_learns_writes_and_sums_up(cli, family_graph):
    Path("family.nt").write_text(nquads([name.replace(" ", "_") for name in fact] for fact in family_graph))
    call = ["enrich", "family.nt", "--target", "uncle", "--target", "lives_in", "-o", "new.ttl", "--json"]
    assert "below the required 1.0" in cli(*call, "--min-mrr", 1, status=1).output
    assert not Path("new.ttl").exists()
    summary = json.loads(cli(*call, "--min-mrr", 0.3).stdout)
    assert summary["added"] == len(rdflib.Graph().parse("new.ttl")) > 0
    assert summary["source"]["triples"] == len(family_graph)
    assert 0.3 < summary["held_out_mrr"] < 1
