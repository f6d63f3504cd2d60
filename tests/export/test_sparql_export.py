import io
import random
import re

import family
import pyshacl
import pytest
import rdflib
from comparing import assert_same_scores
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sparql_tools import EX, LikeQlever, Oxigraph, Rdflib, nquads, turtle_as_nquads, with_iris
from support import slow, theories
from support.effort import examples
from support.strategies import fact_lists, model_of, models, nodes, relations, type_sets
from support.templates import template_models
from support.theories import theory_models

import kg_lnn
from kg_lnn._export import dispatch
from kg_lnn._export.sparql.text import RDF_TYPE
from kg_lnn._graph.marks import INFERRED_GRAPH
from kg_lnn._rules.listing import listed_bodies
from kg_lnn._rules.tree import And, Grade, chain_of, steps_of
from kg_lnn.connectors import read, undo

START = "<urn:kg-lnn:head>"
PUBLIC_GRAPHS = ["rdf/physh/physh.ttl", "rdf/nobel/nobel.ttl.gz"]


@st.composite
def datasets(draw):
    """N-Quads with literals that several nodes share, and with triples in two graphs."""
    facts, types = draw(fact_lists), draw(type_sets)
    cut = draw(st.integers(0, len(facts)))
    literals = draw(st.lists(st.tuples(nodes, relations), max_size=4))
    return "".join(
        [
            nquads(facts[: cut + 2], types),
            nquads(facts[cut:], sorted(types)[:2], "one"),
            nquads(facts[::3], graph="two"),
            *(f'<{EX}{node}> <{EX}{relation}> "text" .\n' for node, relation in literals),
        ]
    )


def graph_of(text, **options):
    dataset = rdflib.Dataset()
    dataset.parse(io.StringIO(text), format="nquads")
    return read(dataset, **options)


def scored(engine, model, start=None, **options):
    rows = []
    for target in model._targets(options.pop("targets", None)):
        query = model.export("sparql", targets=target, from_node=bool(start), **options)
        for row in engine.select(query.replace(START, " ".join(f"<{node}>" for node in start or ()))):
            relation = "rdf:type" if row["tail"] == target else target
            rows.append((row["head"], relation, row["tail"], float(row["score"])))
    return rows


def loaded(engine, text):
    engine.emptied().add(text)
    return engine


@pytest.fixture(params=["fuseki", "pyoxigraph", "pyoxigraph with a union", "rdflib", "like QLever"])
def engine(request):
    if request.param == "fuseki":
        return request.getfixturevalue("endpoint")
    others = {"rdflib": Rdflib(), "like QLever": LikeQlever()}
    return others.get(request.param) or Oxigraph(union="union" in request.param)


@pytest.mark.parametrize(
    "kind", [models, template_models(), template_models(unary=True)], ids=["paths", "template", "type"]
)
def test_queries_give_the_engines_scores_on_random_graphs(engine, kind):
    found = []

    @settings(max_examples=examples(12) if isinstance(engine, Rdflib) else 40)
    @given(
        datasets(), kind, st.sampled_from([0, 0, 0.5]), st.sampled_from([None, None, [f"{EX}a", f"{EX}b"]])
    )
    def check(text, model, least, start):
        model = with_iris(model, has_named_graphs=True)
        rows = scored(loaded(engine, text), model, start, min_confidence=least)
        found.append(assert_same_scores(rows, model, graph_of(text), heads=start, min_confidence=least))

    check()
    assert any(found)


@pytest.mark.parametrize("has_named_graphs", [False, True])
def test_a_theory_gives_the_engines_scores_on_random_graphs(engine, has_named_graphs):
    """A job has written too. Where all graphs are merged, its triples show in the default graph."""
    found, job = [], "<urn:kg-lnn:job:other:facts>"

    @settings(max_examples=examples(15) if isinstance(engine, Rdflib) else 80)
    @given(
        datasets(),
        theory_models,
        st.sampled_from([0, 0.5]),
        st.sampled_from([None, None, [f"{EX}a", f"{EX}c"]]),
    )
    def check(text, model, least, start):
        text += nquads(["aqb", "brc"])
        text = text if has_named_graphs else re.sub(r" <\S+/(one|two)> \.", " .", text)
        model, graph = with_iris(model, has_named_graphs=has_named_graphs), graph_of(text)
        inferred = [
            fact
            for fact in ("apb", "cqa", "dre", "bpd")
            if tuple(EX + name for name in fact) not in set(graph)
        ]
        text += nquads(inferred).replace(" .", f" {job} .")
        text += f"{job} <{RDF_TYPE}> <{INFERRED_GRAPH}> <urn:kg-lnn:job:other:marks> .\n"
        rows = scored(loaded(engine, text), model, start, min_confidence=least)
        found.append(assert_same_scores(rows, model, graph, heads=start, min_confidence=least))

    check()
    assert any(found)


@settings(max_examples=examples(40))
@given(theories.clause_texts(), theories.facts_with_constants, type_sets)
@example("p(X,Y) <- q(X,Y), at least 2 r(Y,_)", ["aqb", "aqc", "brd", "bre", "crd"], set())
def test_a_shacl_rule_adds_what_its_clause_holds_for(text, facts, types):
    model, triples = with_iris(theories.theory_model([text])), nquads(facts, types)
    data = rdflib.Graph().parse(data=triples, format="nt")
    before, shapes = set(data), rdflib.Graph().parse(data=model.export("shacl"), format="turtle")
    # pySHACL does not hold a rule to this demand of SHACL's.
    assert all("$this" in part for part in re.findall("SELECT (.*) WHERE", model.export("shacl")))
    pyshacl.validate(data, shacl_graph=shapes, advanced=True, inplace=True)
    assert {tuple(map(str, triple)) for triple in set(data) - before} == {
        (fact.head, fact.relation, fact.tail) for fact in model.infer(graph_of(triples), min_confidence=0)
    }


def test_a_jobs_triple_between_two_constants_is_no_evidence(engine):
    model, job = (
        with_iris(theories.theory_model(["p(a,Y) <- r(a,Y), q(a,b)"])),
        "<urn:kg-lnn:job:other:facts>",
    )
    text = nquads(["arc"]) + nquads(["aqb"]).replace(" .", f" {job} .")
    text += f"{job} <{RDF_TYPE}> <{INFERRED_GRAPH}> <urn:kg-lnn:job:other:marks> .\n"
    assert scored(loaded(engine, text), model, min_confidence=0) == []
    assert len(scored(loaded(engine, nquads(["arc", "aqb"])), model, min_confidence=0)) == 1


@pytest.fixture(scope="module")
def family_rdf():
    """Five families, since rdflib takes long over more."""
    known = [
        fact for fact in family.known_and_missing()[0] if fact[0].split()[1] < "F" and fact[1] != "lives_in"
    ]
    facts = [[name.replace(" ", "_") for name in fact] for fact in known]
    text = nquads(facts)
    graph = graph_of(text)
    return text, graph, kg_lnn.learn(graph, targets=["uncle", "aunt"], max_length=2, max_rules=4)


def inferred(model, graph):
    return {(fact.head, fact.relation, fact.tail) for fact in model.infer(graph)}


def test_construct_and_select_cover_several_targets(engine, family_rdf):
    text, graph, model = family_rdf
    rows = loaded(engine, text).select(model.export("sparql"))
    assert {(row["head"], row["relation"], row["tail"]) for row in rows} == inferred(model, graph) != set()
    assert engine.construct(model.export("sparql", form="construct")) == inferred(model, graph)


@pytest.mark.parametrize("store", ["endpoint", "union_endpoint"])
def test_an_update_does_not_feed_on_itself_and_can_be_undone(request, store, family_rdf):
    text, graph, model = family_rdf
    endpoint = loaded(
        request.getfixturevalue(store),
        text.replace(" .\n", f" <{EX}data> .\n" if "union" in store else " .\n"),
    )
    before = endpoint.contents()
    for _ in range(2):
        endpoint.update(model.export("sparql", form="update", min_confidence=0.6))
        written = "CONSTRUCT { ?s ?p ?o } WHERE { GRAPH <urn:kg-lnn:job:export:facts> { ?s ?p ?o } }"
        assert endpoint.construct(written) == inferred(model, graph)
    assert assert_same_scores(scored(endpoint, model), model, graph)
    assert set(read(endpoint.url)) == set(graph)
    undone = undo(endpoint.url, owner="export", write=True)
    assert undone["retracted"] == len(inferred(model, graph))
    assert endpoint.contents() == before


def test_a_query_reads_only_the_graphs_that_the_model_was_learned_from(engine):
    text = nquads(["aqb", "bqc", "cpa"], graph="one") + nquads(["bqd"], graph="two") + nquads(["bqe"])
    model = model_of({Grade(chain_of([("q", False), ("q", False)]), None): 2.0})
    rows = scored(loaded(engine, text), with_iris(model, graphs=(f"{EX}one",)), min_confidence=0.5)
    assert rows == [(f"{EX}a", f"{EX}p", f"{EX}c", 1.0)]


def test_a_plain_rdflib_graph_runs_the_query(family_rdf):
    text, graph, model = family_rdf
    plain = rdflib.Graph().parse(data=text, format="nt")
    found = {tuple(map(str, triple)) for triple in plain.query(model.export("sparql", form="construct"))}
    assert found == inferred(model, graph)


@settings(max_examples=examples(25))
@given(fact_lists, st.lists(st.tuples(relations, st.booleans()), min_size=1, max_size=3))
def test_a_single_rule_scores_what_it_adds(facts, steps):
    body = chain_of(steps)
    model = with_iris(model_of({Grade(body, None): 1.5, Grade(body, 3): 2.0}))
    rows = scored(loaded(Oxigraph(), nquads(facts)), model, rule=1)
    walks = {(h, t): slow.walks(facts, steps, h, t) for h in "abcdef" for t in "abcdef" if h != t}
    expected = {
        (EX + h, EX + t): 1.5 + 2 * (n - 1) / (n + 3)
        for (h, t), n in walks.items()
        if n and (h, "p", t) not in facts
    }
    assert {(head, tail): score for head, _, tail, score in rows} == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [{"rule_set": "short"}, {"rule_set": "wide", "max_length": 2}], ids=["short", "wide"]
)
@pytest.mark.parametrize("name", PUBLIC_GRAPHS)
def test_queries_give_the_engines_scores_on_public_graphs(data, endpoint, name, options):
    graph = read(data / name)
    model = kg_lnn.learn(graph, effort="quick", **options)
    for engine in (endpoint, Oxigraph()):
        rows = scored(loaded(engine, turtle_as_nquads(data / name)), model, min_confidence=0.1)
        assert assert_same_scores(rows, model, graph, min_confidence=0.1) > 50


@pytest.mark.parametrize(("name", "target"), list(zip(PUBLIC_GRAPHS, ["broader", "birthPlace"], strict=True)))
def test_a_wide_model_runs_from_given_nodes(data, endpoint, name, target):
    graph = read(data / name)
    model = kg_lnn.learn(graph, targets=target, rule_set="wide", constraints=False)
    heads = random.Random(0).sample(sorted({fact.head for fact in model.infer(graph, min_confidence=0.1)}), 3)
    for engine in (endpoint, Oxigraph()):
        rows = scored(loaded(engine, turtle_as_nquads(data / name)), model, heads, min_confidence=0.1)
        assert assert_same_scores(rows, model, graph, heads=heads, min_confidence=0.1) >= 3


def test_a_query_that_joins_too_much_comes_with_a_warning(family_rdf, caplog, monkeypatch):
    model = family_rdf[2]
    model.export("sparql")
    monkeypatch.setitem(dispatch._PAIRS_IN_A_MINUTE, "sparql", 10)
    model.export("sparql", from_node=True)
    assert not caplog.text
    model.export("sparql")
    assert "max_length=" in caplog.text


def test_a_model_that_infers_nothing_gives_a_valid_query(engine, family_rdf, caplog):
    text, _, model = family_rdf
    assert loaded(engine, text).select(model.export("sparql", min_confidence=1)) == []
    assert "finds nothing" in caplog.text


def test_names_that_are_no_iris_are_refused(family_model):
    with pytest.raises(kg_lnn.KgLnnError, match="is not an IRI"):
        family_model.export("sparql")


def test_pyshacl_adds_what_each_confident_rule_concludes_in_turn(family_rdf):
    text, graph, _ = family_rdf
    model = kg_lnn.learn(graph, targets=["uncle", "aunt"], max_length=2, max_rules=4, rule_set="wide")
    shapes = rdflib.Graph().parse(data=model.export("shacl", min_confidence=0.7), format="turtle")
    data = rdflib.Graph().parse(data=text + f'<{EX}x> <{EX}brother> "text" .\n', format="nt")
    before = set(data)
    pyshacl.validate(data, shacl_graph=shapes, advanced=True, inplace=True)
    added = {tuple(map(str, triple)) for triple in set(data) - before}

    facts = set(graph)
    paths = [
        (rule.confidence, relation, body)
        for relation, rules in model._learned.relations.items()
        for rule, (body, weight) in zip(model.rules(relation), listed_bodies(rules), strict=True)
        if weight > 0 and rule.confidence >= 0.7 and isinstance(body, And)
    ]
    for _, relation, body in sorted(paths, key=lambda path: -path[0]):
        pairs = {(node, node) for node in graph.entities}
        for name, backwards in steps_of(body):
            edges = [(t, h) if backwards else (h, t) for h, r, t in facts if r == name]
            pairs = {(x, there) for x, node in pairs for here, there in edges if here == node}
        facts |= {(x, relation, y) for x, y in pairs if x != y}
    assert added == facts - set(graph) != set()
