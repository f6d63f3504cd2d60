import json
import re
import socket
from uuid import UUID

import neo4j_graphs
import pytest
from hypothesis import given, settings
from neo4j_graphs import add_edges, add_nodes, load_facts, run
from support.effort import examples
from support.strategies import fact_lists, type_sets

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn.connectors import read
from kg_lnn.connectors._neo4j.keys import DUPLICATE, identify


def names(graph):
    return {(head[1], relation, tail[1]) for head, relation, tail in graph}


@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_uuid_names_a_node_by_its_text_and_finds_it_as_a_uuid(is_hidden):
    """The rows are made up, since the Community Edition stores no UUID."""
    keys = [UUID(int=0), UUID(int=1), str(UUID(int=2)), 3]
    rows = [(("P",), (key,)) for key in [*keys, UUID(int=4), UUID(int=4)]]
    found = identify(rows, [("P", "id")], lambda _: is_hidden)
    assert list(map(found.value_of, found.nodes[:4])) == keys
    assert (found.nodes[1] == ("P", "00000000-0000-0000-0000-000000000001")) != is_hidden
    assert list(found.flaws.values()) == [DUPLICATE] * 2


def test_what_is_read_is_what_was_loaded(driver):
    @settings(max_examples=examples(15))
    @given(fact_lists, type_sets)
    def check(facts, types):
        run(driver, "MATCH (n) DETACH DELETE n")
        load_facts(driver, facts, types)
        graph = read(driver)
        assert names(graph) == set(facts)
        assert graph.stats()["left_out"].get("duplicates", 0) == len(facts) - len(set(facts))
        by_type = graph.stats()["by_type"]
        assert by_type.pop("Entity") == len(graph.entities)
        assert by_type == {kind: sum(other == kind for _, other in types) for _, kind in types}

    check()


def test_the_source_defaults_to_the_usual_variables(driver, cli, neo4j_server, monkeypatch):
    load_facts(driver, ["apb", "bpc"])
    assert json.loads(cli("stats", "--json").stdout)["facts"] == 2
    monkeypatch.delenv("NEO4J_PASSWORD")
    assert len(read(neo4j_server.uri.replace("//", f"//neo4j:{neo4j_server.password}@"))) == 2


def test_nodes_of_two_labels_may_share_a_key(driver):
    person, film, both, bare = add_nodes(
        driver,
        [
            (["Person"], {"id": "Ray"}),
            (["Movie"], {"name": "Ray"}),
            (["Person", "Star"], {"id": 7}),
            ([], {"name": "x"}),
        ],
    )
    add_edges(driver, [(person, "IN", film, {}), (both, "IN", film, {}), (bare, "IN", film, {})])
    for keys in (["Person=id", "name"], {"Person": "id", "Movie": "name", "": "name"}):
        graph = read(driver, keys=keys)
        assert {fact[0] for fact in graph} == {("Person", "Ray"), ("Person", 7), ("", "x")}
        assert {fact[2] for fact in graph} == {("Movie", "Ray")}
        assert graph.stats()["by_type"] == {"Movie": 1, "Person": 2, "Star": 1}


def test_missing_and_duplicate_keys_are_reported_and_keep_their_nodes_apart(driver, caplog):
    a, b, c = add_nodes(driver, [(["N"], {"name": "twin"}), (["N"], {"name": "twin"}), (["N"], {})])
    add_edges(driver, [(a, "p", c, {}), (b, "p", c, {})])
    assert len(read(driver, keys="name")) == 2
    assert "nodes without a key: 1" in caplog.text
    assert "nodes with a duplicate key: 2 ('N'), such as 'twin'" in caplog.text


def test_filters_choose_types_and_labels(driver):
    load_facts(driver, ["apb", "aqb", "apc"], [("a", "Kept"), ("b", "Kept")])
    assert names(read(driver, types="p")) == {tuple("apb"), tuple("apc")}
    assert names(read(driver, labels=["Kept"])) == {tuple("apb"), tuple("aqb")}
    with pytest.raises(KgLnnError, match="unknown label 'Kep'; nearest: 'Kept'"):
        read(driver, labels="Kep")
    with pytest.raises(KgLnnError, match="unknown label 'Kep'"):
        read(driver, keys="Kep=name")
    with pytest.raises(KgLnnError, match="unknown relationship type 'z'"):
        read(driver, types="z")


def test_a_property_supplies_truth_values(driver):
    load_facts(
        driver,
        [(*"apb", {"t": 0.2}), (*"apb", {"t": 0.7}), (*"apc", {"t": 0.4}), "apd", (*"aqd", {"t": "x"})],
    )
    graph = read(driver, types="p", truth_property="t")
    assert names(graph) == {tuple("apb"), tuple("apd")}
    assert graph._indexed.uncertain.truths.tolist() == [0.7, 0.4]
    with pytest.raises(KgLnnError, match="a 'q' relationship has t = 'x'"):
        read(driver, truth_property="t")
    with pytest.raises(KgLnnError, match="no relationship has the property 'truht'"):
        read(driver, truth_property="truht")


def test_the_settings_of_neosemantics_are_left_out(driver):
    load_facts(driver, ["apb"], label="Resource", key="uri")
    run(driver, "CREATE (:_MapDef)-[:_IN]->(:_MapNs), (:_GraphConfig)")
    assert list(read(driver)) == [(("Resource", "a"), "p", ("Resource", "b"))]


def test_a_model_remembers_how_its_source_was_read(driver, cli, family_graph, tmp_path):
    load_facts(driver, family_graph, unique=False)
    model = tmp_path / "rules.json"
    cli("learn", "--key", "name", "--type", "uncle", "--type", "brother", "--type", "parent", "-o", model)
    answers = cli("predict", model, "--relation", "uncle", "--head", "Ben Berg", "--top", 1).stdout
    assert "Entity:" in answers


def test_the_three_usual_faults_have_their_own_messages(driver, cli, neo4j_server, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        unreachable = cli(
            "stats", f"bolt://neo4j:hunter22@127.0.0.1:{unused.getsockname()[1]}", status=1
        ).output
    no_database = cli("stats", "--database", "absent", status=1).output
    monkeypatch.setenv("NEO4J_PASSWORD", "hunter22")
    refused = cli("enrich", status=1).output
    assert "cannot reach bolt://127.0.0.1" in unreachable
    assert "has no database named 'absent'" in no_database
    assert "refused the user name or password" in refused
    for message in (unreachable, no_database, refused):
        assert message.count("\n") == 1
        assert "hunter22" not in message
        assert neo4j_server.password not in message


def test_no_password_reaches_any_output_or_file(
    driver, cli, neo4j_server, family_graph, tmp_path, monkeypatch
):
    load_facts(driver, family_graph)
    monkeypatch.chdir(tmp_path)
    uri = neo4j_server.uri.replace("//", f"//neo4j:{neo4j_server.password}@")
    results = [
        cli("learn", uri, "--target", "uncle", "-o", "rules.json"),
        cli("enrich", uri, "--model", "rules.json", "--write", "--json"),
        cli("report", "rules.json", uri, "-o", "page.html"),
        cli("export", "rules.json", "--format", "cypher"),
        cli("stats", uri, "rules.json", status=1),
        cli("stats", uri.replace("bolt", "blot"), status=1),
        cli("stats", uri + "x/y", status=1),
        cli("infer", "rules.json", uri, "-o", uri, status=1),
        cli("infer", uri, status=1),
        cli("undo", uri, uri, status=2),
        cli("undo", uri),
    ]
    texts = [*(result.output for result in results), *(file.read_text() for file in tmp_path.iterdir())]
    assert not [text for text in [*texts, *neo4j_graphs.contents(driver)] if neo4j_server.password in text]


def test_an_empty_database_is_an_error(driver):
    with pytest.raises(KgLnnError, match="the graph is empty"):
        read(driver)


def test_options_for_neo4j_are_refused_elsewhere():
    with pytest.raises(KgLnnError, match="for Neo4j only"):
        read([tuple("apb")], keys="name")


@pytest.mark.parametrize("name", ["movies", "umls"])
def test_a_model_from_neo4j_is_as_good_as_one_from_a_file(driver, data, name, tmp_path):
    """The file has the same labels, but no values. Its names sort alike, so even the sampling is the same."""
    getattr(neo4j_graphs, f"load_{name}")(driver, data)
    graph = read(driver, values=False)
    rows = [(f"{h[0]}:{h[1]}", relation, f"{t[0]}:{t[1]}") for h, relation, t in graph]
    rows += [(f"{label}:{key}", "rdf:type", label) for label, key in graph.entities]
    (tmp_path / "same.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    targets = graph.relations[:6]
    stored, filed = (
        kg_lnn.learn(source, targets=targets, effort="quick")
        for source in (graph, read(tmp_path / "same.tsv"))
    )
    assert stored.summary() == filed.summary()
    # A constant from Neo4j goes by its key alone, where that is clear.
    from_store, from_file = (
        [(re.sub(r'"[A-Z]\w+:', '"', rule.text), rule.weight) for rule in model.rules()]
        for model in (stored, filed)
    )
    assert from_store == from_file
