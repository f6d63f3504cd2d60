"""Exported queries that test values, or infer classes and values, against the engine."""

import itertools
import json
from dataclasses import replace

import clingo
import neo4j_graphs
import pyshacl
import pytest
import rdflib
from comparing import assert_same_scores
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sparql_tools import EX, Oxigraph, Rdflib, literals, nquads, with_iris
from support import theories, values
from support.effort import examples
from support.strategies import fact_lists, type_sets

import kg_lnn
from kg_lnn._export.sparql.text import RDF_TYPE
from kg_lnn._graph.names import Vocabulary
from kg_lnn._graph.values import literal_value, value_of
from kg_lnn._rules.formulas import rebuilt
from kg_lnn._rules.model import ConfidenceMap, Learned, Rules, Settings, Statistics
from kg_lnn._rules.network import with_template
from kg_lnn._rules.parser import parse
from kg_lnn._rules.tree import And, ClassHead, Or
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

# Few random examples may find no fact at all. These models find one in the graph below.
_SURE = {
    "relation": theories.theory_model(["p(X,Y) <- u(X) = v(Y)"]),
    "class": theories.theory_model(["K(X) <- u(X) = 1"]),
    "property": theories.theory_model(["u(X) = Y <- v(X) = Y"]),
    "template": template_model("q(X,Y), u(X) = v(Y)"),
}
_SURE_GRAPH = [("a", "q", "b")], set(), [("a", "u", 1), ("b", "v", 1)]
_EACH_TEST = [
    f"{head} <- {test}".replace("%", "v").replace("①", "X").replace("②", "Y")
    for head, tests in (("K(X)", values.ON_ONE), ("p(X,Y)", values.ON_TWO))
    for test in dict.fromkeys(tests)
    if "u(" not in test
] + ["u(X) = Y <- v(X) = Y", "u(X) = Y <- at least 2 (q(X,A), v(A) = Y)"]


def graph_of(text, folder):
    (folder / "graph.nq").write_text(text)
    return read(folder / "graph.nq")


def compare_in_cypher(driver, model, graph):
    def name(thing):
        if hasattr(thing, "labels"):
            return "Entity", thing["name"]
        return value_of(thing.to_native() if hasattr(thing, "to_native") else thing).text

    model = kg_lnn.Model(replace(model._learned, origin=graph._indexed.origin))
    answers = neo4j_graphs.run(driver, model.export("cypher", min_confidence=0.1))
    scored = [(name(row["head"]), row["relation"], name(row["tail"]), row["score"]) for row in answers]
    return assert_same_scores(scored, model, graph, min_confidence=0.1)


def compare_in_sparql(engine, model, graph):
    (name,), is_class = model.summary(), bool(model._learned.targets_of(ClassHead))
    query = model.export("sparql", min_confidence=0.1).replace(
        "SELECT ?head ?tail ?score", 'SELECT ?head ?tail ?score (COALESCE(DATATYPE(?tail), "") AS ?type)', 1
    )
    scored = [
        (
            row["head"],
            "rdf:type" if is_class else name,
            literal_value(row["tail"].replace("inf", "INF"), row["type"]).text,
            float(row["score"]),
        )
        for row in engine.select(query)
    ]
    return assert_same_scores(scored, model, graph, min_confidence=0.1)


def set_values(driver, rows):
    query = "UNWIND $rows AS row MATCH (n {name: row[0]}) SET n[row[1]] = row[2]"
    neo4j_graphs.run(driver, query, rows=list(map(list, rows)))


def with_each(things):
    """Each has a node of its own, and one more node links to each pair of them that may be equal."""
    rows = [(f"n{i}", "v", thing) for i, thing in enumerate(things)]
    starts = [str(getattr(thing, "text", thing))[:2] for thing in things]
    pairs = itertools.combinations(range(len(things)), 2)
    facts = [(f"n{i}_{j}", "q", f"n{end}") for i, j in pairs if starts[i] == starts[j] for end in (i, j)]
    return [*facts, *(("all", "r", node) for node, _, _ in rows)], rows


@pytest.mark.parametrize("kind", MODELS)
def test_cypher_gives_the_engines_facts(driver, kind):
    found = []

    @settings(max_examples=examples(40))
    @given(MODELS[kind], fact_lists, type_sets, values.value_lists, st.booleans())
    @example(_SURE[kind], *_SURE_GRAPH, False)
    def check(model, facts, types, rows, has_lists):
        neo4j_graphs.run(driver, "MATCH (n) DETACH DELETE n")
        neo4j_graphs.load_facts(driver, facts, types)
        set_values(driver, [*rows, *[("a", "v", [1]), ("b", "v", [1]), ("c", "u", [1])] * has_lists])
        found.append(compare_in_cypher(driver, model, read(driver)))

    check()
    assert any(found)


def test_cypher_agrees_on_each_test_of_each_awkward_value(driver):
    others = [
        "datetime('2020-01-01T00:00:00.0000001Z')", "datetime('2020-01-01T09:00[UTC]')", "date('-0044-03-15')",
        "localdatetime('2020-01-05T09:00:00.0000001')", "datetime('+999999999-12-31T23:59-18:00')", "[1]",
        "datetime('1960-01-01T00:00:00.5+01:00')", "point({x: 1, y: 1})", "duration('P1D')",
    ]  # fmt: skip
    facts, rows = with_each([*values.ALL_THINGS, *(other.partition("'")[2] for other in others)])
    neo4j_graphs.load_facts(driver, facts)
    set_values(driver, rows)
    for (node, _, _), other in zip(rows[-len(others) :], others, strict=True):
        neo4j_graphs.run(driver, f"MATCH (n {{name: $node}}) SET n.v = {other}", node=node)
    graph = read(driver)
    for text in _EACH_TEST:
        assert compare_in_cypher(driver, theories.theory_model([text]), graph), text


@pytest.fixture(params=["fuseki", "pyoxigraph", "rdflib"])
def engine(request):
    if request.param == "fuseki":
        return request.getfixturevalue("endpoint")
    return Rdflib() if request.param == "rdflib" else Oxigraph()


@pytest.mark.parametrize("kind", MODELS)
def test_sparql_gives_the_engines_facts(engine, kind, tmp_path):
    found = []

    # rdflib rewrites some literals as it loads them, and cannot cast the hour 24.
    @settings(max_examples=examples(10) if isinstance(engine, Rdflib) else 50)
    @given(
        MODELS[kind],
        fact_lists,
        type_sets,
        values.value_lists if isinstance(engine, Rdflib) else values.literal_lists,
        st.sampled_from([None, None, "one"]),
    )
    @example(_SURE[kind], *_SURE_GRAPH, None)
    def check(model, facts, types, rows, named):
        text = nquads(facts, types) + literals(rows, named)
        engine.emptied().add(text)
        found.append(
            compare_in_sparql(
                engine, with_iris(model, has_named_graphs=bool(named)), graph_of(text, tmp_path)
            )
        )

    check()
    assert any(found)


@pytest.mark.parametrize("engine", ["fuseki", "pyoxigraph"], indirect=True)
def test_sparql_agrees_on_each_test_of_each_awkward_value(engine, tmp_path):
    facts, rows = with_each([*values.ALL_THINGS, *values.AWKWARD_LITERALS])
    engine.emptied().add(text := nquads(facts) + literals(rows))
    graph = graph_of(text, tmp_path)
    for text in _EACH_TEST:
        assert compare_in_sparql(engine, with_iris(theories.theory_model([text])), graph), text


def test_virtuoso_agrees_on_each_test_of_ordinary_values(virtuoso, tmp_path):
    facts, rows = with_each(values.THINGS)
    virtuoso.add(text := nquads(facts, (), "data") + literals(rows, "data"))
    graph = graph_of(text, tmp_path)
    models = (with_iris(theories.theory_model([text]), has_named_graphs=True) for text in _EACH_TEST)
    assert sum(compare_in_sparql(virtuoso, model, graph) for model in models)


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
    assert "Datalog has no fractions, prefixes, letter case" in caplog.text


@pytest.mark.parametrize(
    "text", ["K(X) <- u(X) >= {}", "K(X) <- q(X,A), u(X) - u(A) < -{}", "u(X) = {} <- S(X)"]
)
def test_datalog_leaves_out_an_integer_that_clingo_would_wrap(text, caplog):
    assert "2147483647" in theories.theory_model([text.format(2**31 - 1)]).export("datalog")
    assert "left out" not in caplog.text
    assert ":-" not in theories.theory_model([text.format(3_000_000_000)]).export("datalog")
    assert "integers past 32 bits" in caplog.text
