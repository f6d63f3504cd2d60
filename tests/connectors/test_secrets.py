"""Credentials and excluded properties appear in nothing that is shown, stored or written."""

import json
import re
from pathlib import Path
from typing import get_args

import neo4j_graphs
import pytest
from neo4j_graphs import run
from sparql_tools import turtle_as_nquads
from store_tools import review_of
from support.guides import SAMPLES

import kg_lnn
from kg_lnn._graph.credentials import is_credential
from kg_lnn._rules.schema import AxiomKind, ShapeKind
from kg_lnn._rules.tree import NODE_MEASURES, PATH_MEASURES, VALUE_MEASURES
from kg_lnn.connectors import enrich, read
from kg_lnn.connectors._neo4j.reading import graph_query

PEOPLE = [
    {
        "id": i,
        "name": f"Name{i}",
        "email": f"user{i}@corp.example",
        "password": "Welcome-SECRET" if i % 4 == 0 else f"SECRET-{i}",
        "apiToken": f"SECRET-token-{min(i, 118)}",
        "team": i // 12,
        "is_new": i % 4 == 0 and i % 28 > 0,
        "reports": i % 12 > 0 and i % 11 > 0,
    }
    for i in range(120)
]


@pytest.fixture(autouse=True)
def _staff(tmp_path, monkeypatch):
    """Those with the first password are new. Most report to one boss."""
    monkeypatch.chdir(tmp_path)
    lines = ["@prefix : <http://example.org/> ."]
    for i, one in enumerate(PEOPLE):
        lines += [f':e{i} :{key} "{one[key]}" .' for key in ("name", "email", "password", "apiToken")]
        lines += [f":e{i} :in :t{one['team']} .", *[f":e{i} :new_in :t{one['team']} ."] * one["is_new"]]
        lines += [f":e{i} :reports_to :e0 ."] * one["reports"]
    Path("staff.ttl").write_text("\n".join(lines))


def all_output(cli, source, *options):
    """Of every command, with a model learned by these options."""
    least, printed = ("--min-confidence", 0.2), []
    for command in [
        ("learn", source, "-o", "model.json", *options),
        ("rules", "model.json", source, "--examples", "--words"),
        ("rules", "model.json", "--contents"),
        ("check", "model.json", source),
        ("score", "model.json", source),
        (
            "predict",
            "model.json",
            source,
            "--relation",
            "reports_to",
            "--head",
            "Name22" if "name" not in options else "e22",
            "--explain",
        ),
        ("infer", "model.json", source, "--explain", *least),
        ("enrich", source, "--model", "model.json", *least, *["--write"] * ("://" in source)),
        ("report", "model.json", source, "-o", "page.html", *least),
        ("sample", "model.json", source, "-o", "sample.csv", *least),
        ("export", "model.json", "--format", "cypher", *least),
    ]:
        printed.append(cli(*command).output)
    return "".join(
        [*printed, *(Path(name).read_text("utf-8") for name in ("model.json", "page.html", "sample.csv"))]
    )


def load(driver, *keys):
    for key in keys:
        run(driver, f"CREATE CONSTRAINT FOR (n:Person) REQUIRE n.{key} IS UNIQUE")
    run(driver, "CREATE CONSTRAINT FOR (n:Team) REQUIRE n.id IS UNIQUE")
    query = """UNWIND $rows AS row MERGE (t:Team {id: row.team}) CREATE (p:Person)-[:in]->(t)
        SET p = row {.id, .name, .email, .password, .apiToken}
        FOREACH (_ IN CASE WHEN row.is_new THEN [1] END | CREATE (p)-[:new_in]->(t))"""
    run(driver, query, rows=PEOPLE)
    query = (
        "MATCH (p:Person), (boss:Person {id: 0}) WHERE $rows[p.id].reports CREATE (p)-[:reports_to]->(boss)"
    )
    run(driver, query, rows=PEOPLE)


@pytest.mark.parametrize(
    "name",
    [
        "password",
        "PASSWD",
        "userPassword",
        "password_hash",
        "pwd",
        "apiKey",
        "API_KEY",
        "client_secret",
        "refreshToken",
        "tokenHash",
        "ex__privateKey",
        "http://example.org/ns#accessToken",
        "Passwort",
        "pin",
        "apiKeys",
        "access_tokens",
        "api_key_prod",
        "password:sha",
    ],
)
def test_these_are_credentials(name):
    assert is_credential(name)


@pytest.mark.parametrize(
    "name",
    [
        "key",
        "passport",
        "passes",
        "token_count",
        "secretary",
        "spin",
        "basalt",
        "compass_word",
        "bypassCode",
        "n_tokens",
        "http://secret.example/name",
    ],
)
def test_these_are_none(name):
    assert not is_credential(name)


def test_credentials_are_read_only_if_they_are_named(cli):
    output = all_output(cli, "staff.ttl")
    assert "SECRET" not in output
    assert "named like credentials: apiToken, password" in cli("learn", "staff.ttl", "-o", "m.json").stdout
    assert (
        "only with --include password"
        in cli("learn", "staff.ttl", "--target", "password", "-o", "m.json", status=1).output
    )
    cli("learn", "staff.ttl", "--include", "password", "--exclude", "apiToken", "-o", "m.json")
    assert kg_lnn.load("m.json").contents()["values"] == ["@", "Welcome-SECRET"]
    assert (
        "Welcome-SECRET" in cli("infer", "m.json", "staff.ttl", "--min-confidence", 0.5, "--explain").stdout
    )
    graph = read("staff.ttl", include="password")
    assert kg_lnn.Graph.from_hetero_data(graph.to_hetero_data()).stats()["values"] == graph.stats()["values"]


def test_a_relation_may_share_its_name_with_a_credential(caplog):
    Path("staff.ttl").write_text(Path("staff.ttl").read_text().replace(":reports_to", ":apiToken"))
    graph = read("staff.ttl")
    assert list(kg_lnn.learn(graph, targets="apiToken").infer(graph, min_confidence=0.2))
    assert "hold nowhere" not in caplog.text


def test_nor_does_an_endpoint_give_them(endpoint):
    endpoint.add(turtle_as_nquads("staff.ttl"))
    assert read(endpoint.url).stats() == read("staff.ttl").stats()


def test_an_excluded_name_appears_nowhere(cli):
    assert "Name0" in all_output(cli, "staff.ttl")
    assert not re.findall(r"Name\d", all_output(cli, "staff.ttl", "--exclude", "name"))


@pytest.mark.parametrize("naming", [":name", "<http://www.w3.org/2000/01/rdf-schema#label>"])
def test_nor_if_its_values_are_not_read(cli, naming):
    Path("staff.ttl").write_text(Path("staff.ttl").read_text().replace(":name", naming))
    name = re.findall(r"\w+", naming)[-1]
    cli("learn", "staff.ttl", "--exclude", name, "-o", "model.json")
    for options in (["--model", "model.json"], ["--exclude", name]):
        printed = cli(
            "enrich", "staff.ttl", "--no-values", "--min-confidence", 0.2, "--json", *options
        ).output
        assert "head_label" in printed and not re.findall(r"Name\d", printed)


def test_marks_that_quote_a_property_go_once_it_is_excluded_also_from_other_targets(driver):
    load(driver, "id")
    first = enrich(driver, targets="new_in", include="password", min_confidence=0.5, write=True)
    assert "SECRET" in first["examples"]["added"][0]["rule"]
    assert enrich(driver)["unchanged"] == first["added"]
    enrich(driver, targets="reports_to", exclude="password", write=True)
    assert not run(driver, "MATCH ()-[r]->() WHERE r.rule CONTAINS 'SECRET' RETURN r")


@pytest.mark.parametrize("keys", [["email"], ["email", "id"]])
def test_nor_does_an_excluded_key_or_a_credential_in_neo4j(driver, neo4j_server, cli, keys):
    load(driver, *keys)
    output = all_output(cli, neo4j_server.uri, "--exclude", "email")
    marks = [line for line in neo4j_graphs.contents(driver) if "kg_lnn" in line]
    assert len(marks) > 5
    assert not re.findall("@corp|SECRET", output + "".join(marks))
    assert ("Person:0" in output) == ("id" in keys)
    query = graph_query(read(driver)._indexed.origin, None, ["password", "apiToken"])
    assert "SECRET" not in repr(run(driver, query))


def test_a_key_that_is_excluded_later_leaves_the_facts_and_decisions_as_they_were(driver, tmp_path):
    load(driver, "email")
    graph = read(driver)
    model = kg_lnn.learn(graph, targets="new_in", rules=['new_in(X,Y) <- "in"(X,Y)'])
    review = review_of(tmp_path, "reject,user1@corp.example,new_in,Team:0")
    first = enrich(driver, model, min_confidence=0.1, review=review, write=True)
    second = enrich(driver, model, exclude="email", write=True)
    assert (second["unchanged"], second["run"]) == (first["added"], None)
    assert "@corp" not in str(run(driver, "MATCH (job:_KgLnnJob) RETURN properties(job)"))
    assert enrich(driver, model, forget="exclude")["added"] == 0
    named = kg_lnn.learn(graph, targets="reports_to")
    assert "Person:user0@corp.example" in named.contents()["nodes"]
    with pytest.raises(kg_lnn.KgLnnError, match="use 'email', which the job excludes"):
        enrich(driver, named)
    assert kg_lnn.learn(graph, targets="reports_to", exclude="email").contents()["nodes"] == []


@pytest.mark.parametrize("options", [{}, {"rule_set": "wide"}, {"template": "chain:2"}])
def test_examples_come_from_the_graph_and_are_not_stored(family_graph, options):
    model = kg_lnn.learn(family_graph, targets="uncle", **options)
    model.save("model.json")
    assert not [name for name in family_graph.entities if name in Path("model.json").read_text("utf-8")]
    best = model.rules(graph=family_graph)[0]
    assert len(best.examples) == 3
    for head, tail in best.examples:
        explained = model.explain(family_graph, (head, "uncle", tail))
        assert explained.known and best.text in [one.rule for one in explained.rules]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("model-*.json")), ids=lambda path: path.stem)
def test_the_contents_have_every_text_of_a_model_file(path):
    def texts(value):
        if isinstance(value, dict | list):
            return {
                text for one in (value.values() if isinstance(value, dict) else value) for text in texts(one)
            }
        return {value} if isinstance(value, str) else set()

    listed, document = texts(kg_lnn.load(path).contents()), json.loads(path.read_text("utf-8"))
    for part in ("format", "settings", "constraints"):
        document.pop(part, None)
    of_format = (
        r"[A-Z]\d?|_\d*|[<>=]+|paths|template|rdf|class|property|text|number|date|clause|(and|or)( \d+)?|"
    )
    listed |= {"~", "one", "many", *VALUE_MEASURES, *NODE_MEASURES, *PATH_MEASURES}
    listed |= {*get_args(ShapeKind), *get_args(AxiomKind), "learned", "head", "tail"}
    assert not [text for text in texts(document) - listed if not re.fullmatch(of_format, text)]
