"""Exported queries that test values, or infer classes and values, against the engine."""

import json
from dataclasses import replace

import clingo
import neo4j_graphs
import pyshacl
import pytest
import rdflib
from comparing import assert_same_scores
from hypothesis import given, settings
from hypothesis import strategies as st
from sparql_tools import EX, Oxigraph, Rdflib, literals, nquads, with_iris
from support import theories, values
from support.effort import examples
from support.strategies import fact_lists, type_sets

import kg_lnn
from kg_lnn._export.sparql.text import RDF_TYPE
from kg_lnn._graph.names import Vocabulary
from kg_lnn._graph.values import value_of
from kg_lnn._rules.formulas import rebuilt
from kg_lnn._rules.model import ConfidenceMap, Learned, Rules, Settings, Statistics
from kg_lnn._rules.network import with_template
from kg_lnn._rules.parser import parse
from kg_lnn._rules.tree import And, Or
from kg_lnn.connectors import read

_BODIES = ["q(X,Y), [XY]", "q(X,Y), not [YX]", "q(X,A), r(A,Y), [A]", "q(X,Y), ([X] or [XY])"]


def template_model(body):
    """Every weight is 1."""
    (definition,) = parse(f"p(X,Y) <- {body}", "test").definitions
    body = rebuilt(
        definition.body,
        lambda n: replace(n, weights=(1.0,) * len(n.operands)) if isinstance(n, And | Or) else n,
    )
    counts, confidence = (Statistics(2, 1, 1, 1, False),), ConfidenceMap((0.0, 1.0), (0.0, 1.0))
    rules = with_template(Rules(5, confidence=confidence), (replace(definition, body=body),), counts)
    return kg_lnn.Model(Learned(Settings(4, 0, ()), Vocabulary(), {"p": rules}))


MODELS = {kind: theories.models_on_values(kind) for kind in values.HEADS}
MODELS["template"] = st.sampled_from(_BODIES).flatmap(values.filled).map(template_model)


def graph_of(text, folder):
    (folder / "graph.nq").write_text(text)
    return read(folder / "graph.nq")


@pytest.mark.parametrize("kind", MODELS)
def test_cypher_gives_the_engines_facts(driver, kind):
    found = []

    def tail(thing):
        if hasattr(thing, "labels"):
            return "Entity", thing["name"]
        return value_of(thing.to_native() if hasattr(thing, "to_native") else thing).text

    @settings(max_examples=examples(40))
    @given(MODELS[kind], fact_lists, type_sets, values.value_lists, st.booleans())
    def check(model, facts, types, rows, has_lists):
        neo4j_graphs.run(driver, "MATCH (n) DETACH DELETE n")
        neo4j_graphs.load_facts(driver, facts, types)
        rows = [*rows, *[("a", "v", [1]), ("b", "v", [1])] * has_lists]
        neo4j_graphs.run(
            driver,
            "UNWIND $rows AS row MATCH (n {name: row[0]}) SET n[row[1]] = row[2]",
            rows=list(map(list, rows)),
        )
        graph = read(driver)
        model = kg_lnn.Model(replace(model._learned, origin=graph._indexed.origin))
        answers = neo4j_graphs.run(driver, model.export("cypher", min_confidence=0.1))
        scored = [(tail(row["head"]), row["relation"], tail(row["tail"]), row["score"]) for row in answers]
        found.append(assert_same_scores(scored, model, graph, min_confidence=0.1))

    check()
    assert any(found)


@pytest.fixture(params=["fuseki", "pyoxigraph", "rdflib"])
def engine(request):
    if request.param == "fuseki":
        return request.getfixturevalue("endpoint")
    return Rdflib() if request.param == "rdflib" else Oxigraph()


@pytest.mark.parametrize("kind", MODELS)
def test_sparql_gives_the_engines_facts(engine, kind, tmp_path):
    found = []

    @settings(max_examples=examples(10) if isinstance(engine, Rdflib) else 50)
    @given(MODELS[kind], fact_lists, type_sets, values.value_lists, st.sampled_from([None, None, "one"]))
    def check(model, facts, types, rows, named):
        text = nquads(facts, types) + literals(rows, named)
        model, graph = with_iris(model, has_named_graphs=bool(named)), graph_of(text, tmp_path)
        engine.emptied().add(text)
        (name,) = model.summary()
        relation = "rdf:type" if kind == "class" else name
        answers = engine.select(model.export("sparql", min_confidence=0.1))
        scored = [
            (row["head"], relation, row["tail"].replace("+00:00", "Z"), float(row["score"]))
            for row in answers
        ]
        found.append(assert_same_scores(scored, model, graph, min_confidence=0.1))

    check()
    assert any(found)


@settings(max_examples=examples(30))
@given(
    st.sampled_from(["relation", "class"]).flatmap(values.clause_texts),
    fact_lists,
    type_sets,
    values.value_lists,
)
def test_shacl_adds_the_engines_facts(tmp_path_factory, text, facts, types, rows):
    model, triples = with_iris(theories.theory_model([text])), nquads(facts, types) + literals(rows)
    data = rdflib.Graph().parse(data=triples, format="nt")
    before, shapes = set(data), rdflib.Graph().parse(data=model.export("shacl"), format="turtle")
    pyshacl.validate(data, shacl_graph=shapes, advanced=True, inplace=True)
    inferred = model.infer(graph_of(triples, tmp_path_factory.getbasetemp()), min_confidence=0)
    assert {tuple(map(str, triple)) for triple in set(data) - before} == {
        (f.head, RDF_TYPE if f.relation == "rdf:type" else f.relation, f.tail) for f in inferred
    }


def test_a_quote_in_a_value_stays_text_in_every_query(driver, tmp_path):
    nasty = '\\u0027 """ \' } DETACH DELETE x //\n#'
    model = theories.theory_model([f"K(X) <- u(X) = {json.dumps(nasty)}"])
    neo4j_graphs.load_facts(driver, ["aqb"])
    neo4j_graphs.run(driver, "MATCH (n {name: 'a'}) SET n.u = $text", text=nasty)
    assert [
        row["head"]["name"] for row in neo4j_graphs.run(driver, model.export("cypher", min_confidence=0))
    ] == ["a"]
    store, text = Oxigraph().emptied(), nquads(["aqb"]) + literals([("a", "u", nasty)])
    store.add(text)
    assert [row["head"] for row in store.select(with_iris(model).export("sparql", min_confidence=0))] == [
        f"{EX}a"
    ]
    shapes = rdflib.Graph().parse(data=with_iris(model).export("shacl"), format="turtle")
    (query,) = shapes.objects(None, rdflib.SH.construct)
    assert store.construct(str(query)) == {(f"{EX}a", RDF_TYPE, f"{EX}K")}


def test_datalog_compares_whole_numbers_and_leaves_out_what_it_cannot(caplog):
    model = theories.theory_model(["K(X) <- q(X,A), u(A) >= 2, u(X) < u(A)", 'K(X) <- u(X) starts with "a"'])
    control, answers = clingo.Control(), []
    control.add(model.export("datalog") + 'q(a,b). q(b,c). q(c,d). u(a,1). u(b,2). u(c,1). u(d,"x").')
    control.ground([("base", [])])
    control.solve(on_model=lambda found: answers.extend(map(str, found.symbols(shown=True))))
    assert [one for one in answers if "inferred" in one] == ["inferred_k(a)"]
    assert "Datalog has no fractions, prefixes or letter case" in caplog.text
