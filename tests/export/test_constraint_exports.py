"""Exported queries under constraints and with undirected relations, against the engine."""

from dataclasses import replace

import neo4j_graphs
import pyshacl
import pytest
import rdflib
from comparing import assert_same_scores
from hypothesis import given, settings
from hypothesis import strategies as st
from sparql_tools import EX, LikeQlever, Oxigraph, Rdflib, nquads, with_iris
from support.constraints import constrained, exportable_texts, some_types, sparse_facts
from support.effort import examples
from support.strategies import changed, models
from support.templates import template_models
from support.theories import theory_model, theory_models

import kg_lnn
from kg_lnn._rules.tree import Is
from kg_lnn.connectors import read

_DENSE = ["p(X,Y) <- q(X,Y)", "p(X,Y) <- r(Y,X)", "p(X,Y) <- q(X,A), r(A,Y)"]
any_models = st.one_of(
    st.permutations(_DENSE).map(theory_model),
    theory_models,
    models,
    template_models(),
    st.just(theory_model(["T(X) <- q(X,_)"])),
)


def test_cypher_withholds_what_the_engine_does(driver):
    found = []

    def name(node):
        return node if isinstance(node, str) else ("Entity", node["name"])

    @settings(max_examples=examples(70))
    @given(sparse_facts, some_types, any_models, exportable_texts, st.sampled_from([None, None, "b"]))
    def check(facts, types, model, texts, start):
        neo4j_graphs.run(driver, "MATCH (n) DETACH DELETE n")
        neo4j_graphs.load_facts(driver, facts, types)
        graph = read(driver)
        keyed = changed(
            model._learned,
            lambda one: replace(one, node=("Entity", one.node)) if isinstance(one, Is) else None,
        )
        model = constrained(kg_lnn.Model(replace(keyed, origin=graph._indexed.origin)), texts)
        rows = neo4j_graphs.run(
            driver, model.export("cypher", min_confidence=0.3, from_node=bool(start)), head=start
        )
        scored = [(name(row["head"]), row["relation"], name(row["tail"]), row["score"]) for row in rows]
        found.append(
            assert_same_scores(scored, model, graph, heads=start and [("Entity", start)], min_confidence=0.3)
        )

    check()
    assert any(found)


def test_a_cypher_update_writes_the_winners(driver):
    neo4j_graphs.load_facts(driver, ["aqb", "aqc", "arc", "dqb", "dqc"])
    model = constrained(theory_model([_DENSE[0], "p(X,Y) <- r(X,Y)"]), ["false <- p(X,Y), p(X,A)"])
    neo4j_graphs.run(driver, model.export("cypher", form="update", min_confidence=0))
    assert list(
        map(tuple, neo4j_graphs.run(driver, "MATCH (x)-[:INFERRED_p]->(y) RETURN x.name, y.name"))
    ) == [("a", "c")]


@pytest.fixture(params=["fuseki", "pyoxigraph", "rdflib", "like QLever"])
def engine(request):
    if request.param == "fuseki":
        return request.getfixturevalue("endpoint")
    return {"pyoxigraph": Oxigraph, "rdflib": Rdflib, "like QLever": LikeQlever}[request.param]()


def test_sparql_withholds_what_the_engine_does(engine, tmp_path):
    found, is_slow = [], isinstance(engine, Rdflib)

    @settings(max_examples=examples(12) if is_slow else 100)
    @given(
        sparse_facts, some_types, st.permutations(_DENSE).map(theory_model) if is_slow else any_models,
        exportable_texts, st.sampled_from([None, None, f"{EX}b"]), st.sampled_from([None, None, "one"]),
    )  # fmt: skip
    def check(facts, types, model, texts, start, named):
        text = nquads(facts, types, named) + f'<{EX}a> <{EX}p> "text" .\n<{EX}b> <{EX}q> "text" .\n'
        (tmp_path / "graph.nq").write_text(text)
        engine.emptied().add(text)
        model = constrained(with_iris(model, has_named_graphs=bool(named)), texts, EX)
        (target,) = model.summary()
        query = model.export("sparql", min_confidence=0.3, from_node=bool(start)).replace(
            "<urn:kg-lnn:head>", f"<{start}>"
        )
        scored = [
            (row["head"], "rdf:type" if row["tail"] == target else target, row["tail"], float(row["score"]))
            for row in engine.select(query)
        ]
        found.append(
            assert_same_scores(
                scored, model, read(tmp_path / "graph.nq"), heads=start and [start], min_confidence=0.3
            )
        )

    check()
    assert any(found)


def test_shacl_and_datalog_walk_an_undirected_relation_both_ways():
    plain = theory_model(["p(X,Y) <- q(X,A), r(A,Y)"])
    model, data = (
        constrained(with_iris(plain), ["undirected q(X,Y)"], EX),
        rdflib.Graph().parse(data=nquads(["bqa", "brc"]), format="nt"),
    )
    pyshacl.validate(
        data, shacl_graph=rdflib.Graph().parse(data=model.export("shacl")), advanced=True, inplace=True
    )
    assert tuple(rdflib.URIRef(EX + name) for name in "apc") in data
    assert "q(Y,X) :- q(X,Y)." in constrained(plain, ["undirected q(X,Y)"]).export("datalog")
