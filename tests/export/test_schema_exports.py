"""The exported schema, run by a SHACL validator, an OWL reasoner and Neo4j."""

import re
from dataclasses import replace

import neo4j_graphs
import owlrl
import pyshacl
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from rdflib.namespace import OWL, RDF, RDFS, SH
from sparql_tools import nquads, with_iris
from support.constraints import TEXTS, constrained, some_types, text_lists
from support.effort import examples
from support.ports import EX, graph_with, turtle, with_all_errors
from support.strategies import fact_lists
from support.theories import theory_model

import kg_lnn
from kg_lnn._export.integer_patterns import range_pattern
from kg_lnn._learning.schema.shapes import find_shapes
from kg_lnn.connectors import read

PLAIN = theory_model(["p(X,Y) <- r(X,Y)"])
# A pair is broken at either of its ends, and each tool picks its own.
ON_PAIRS = {TEXTS[3], TEXTS[4], TEXTS[5]}


def by_shacl(model, data):
    shapes = rdflib.Graph().parse(data=model.export("shapes"), publicID=EX)
    report = pyshacl.validate(data, shacl_graph=shapes)[1]

    def text(shape):
        return str(shapes.value(shapes.value(None, SH.property, shape) or shape, RDFS.label))

    results = report.objects(None, SH.result)
    return {
        (text(report.value(one, SH.sourceShape)), str(report.value(one, SH.focusNode))) for one in results
    }


def by_check(model, graph):
    texts = {one.text for one in (*model.constraints(), *model.shapes())}
    reasons = (reason for one in model.check(graph) for reason in one.reasons if reason.rule in texts)
    return {(reason.rule, node) for reason in reasons for node in reason.nodes}


def comparable(violations):
    return {(text, text in ON_PAIRS or node) for text, node in violations}


def with_every_shape(model, graph):
    """Also those that repeat a constraint."""
    return kg_lnn.Model(replace(model._learned, shapes=find_shapes(graph._indexed, (), ())))


def test_shacl_finds_what_check_does(ports_model):
    ports_model = with_every_shape(ports_model, graph_with())
    data = rdflib.Graph().parse(data=turtle(*with_all_errors()))
    found = by_shacl(ports_model, data)
    assert found == by_check(ports_model, read(data))
    assert len({match[1] for text, _ in found if (match := re.search(r": (\w+) ", text))}) == 6
    text = ports_model.export("shapes")
    assert text.count("Exceptions: 0.") == len(ports_model.shapes()) + len(ports_model.constraints())
    assert pyshacl.validate(rdflib.Graph().parse(data=turtle()), shacl_graph=text, meta_shacl=True)[0]


@settings(max_examples=examples(60))
@given(fact_lists, some_types, text_lists)
def test_shacl_breaks_each_kind_of_constraint_where_check_does(facts, types, texts):
    model = constrained(with_iris(PLAIN), texts, EX)
    # To SHACL, a self-loop is its own reverse.
    facts = [one for one in facts if one[0] != one[2] or TEXTS[3] not in texts]
    data = rdflib.Graph().parse(data=nquads([*facts, "arb"], types), format="nt")
    assert comparable(by_shacl(model, data)) == comparable(by_check(model, read(data)))


def test_shapes_of_a_class_reach_its_subclasses_in_both(ports_model):
    marina = [":p1 a :Marina", f":Marina <{RDFS.subClassOf}> :Port"]
    data = rdflib.Graph().parse(data=turtle([":p1 a", ":p1 :code"], marina))
    expected = {("shape Port(X): required code(X)", f"{EX}p1")}
    assert by_shacl(ports_model, data) == by_check(ports_model, read(data)) == expected


def test_names_that_are_no_iris_stay_text():
    odd = 'a "b" > . c\n#'
    graph = read([(f"n{i}", name, f"m{i}") for i in range(60) for name in (odd, "q")])
    model = kg_lnn.learn(graph)
    for language in ("shapes", "owl"):
        parsed = rdflib.Graph().parse(data=model.export(language), publicID=EX)
        assert rdflib.URIRef(EX + "a%20%22b%22%20%3E%20.%20c%0A%23") in parsed.all_nodes()


@given(st.integers(-3000, 3000), st.integers(0, 3000), st.lists(st.integers(-4000, 7000)))
def test_a_range_pattern_matches_just_its_numbers(low, width, numbers):
    pattern = re.compile(range_pattern(low, low + width))
    for number in [*numbers, low - 1, low, low + width, low + width + 1]:
        for text in (str(number), f"{number:06}", f"{number}.75", f"{number}-01-31"):
            assert bool(pattern.search(text)) == (low <= number <= low + width)


def entailed(model, data):
    """The new statements about the graph's own nodes, and what the reasoner finds inconsistent."""
    closed = data + rdflib.Graph().parse(data=model.export("owl"), publicID=EX)
    stated, nodes = set(closed), set(data.subjects())
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(closed)
    new = {one for one in set(closed) - stated if one[0] in nodes and isinstance(one[2], rdflib.URIRef)}
    errors = [value for _, name, value in closed if name.endswith("error")]
    return {one for one in new if one[1] != OWL.sameAs and one[2] != OWL.Thing}, errors


def test_a_reasoner_adds_nothing_by_the_axioms():
    below = [f":n{i} :below :n{j}" for i in range(8) for j in range(i)]
    near = [f":p{i} :near :r{i % 24}" for i in range(120)] + [":p0 :near :r5"]
    data = rdflib.Graph().parse(data=turtle(add=[*below, *near]))
    model = kg_lnn.learn(read(data))
    kinds = {one.kind for one in model._learned.axioms}
    assert kinds == {"inverse", "symmetric", "transitive", "subproperty", "chain", "domain", "range"}
    assert entailed(model, data) == (set(), [])
    data.remove((rdflib.URIRef(EX + "p2"), rdflib.URIRef(EX + "land"), None))
    assert len(entailed(model, data)[0]) == 1


def test_one_exception_costs_the_axiom():
    def axioms(*remove):
        owl = kg_lnn.learn(graph_with(remove), targets="ferry").export("owl")
        return {
            ":in owl:inverseOf :has" in owl.replace(f"<{EX}", ":").replace(">", ""),
            "SymmetricProperty" in owl,
        }

    assert (axioms(), axioms(":p1 :ferry", ":p2 :in")) == ({True}, {False})


def test_a_model_without_a_schema_says_so(caplog):
    assert len(rdflib.Graph().parse(data=PLAIN.export("owl"))) == 1
    assert "the model has no axiom" in caplog.text


def by_cypher(model, driver, key):
    rows = neo4j_graphs.run(driver, model.export("cypher", form="violations"))
    return {(row["constraint"], row["node"][key]) for row in rows}


def load_ports(driver, text):
    data, names = rdflib.Graph().parse(data=text), {}
    for subject, predicate, value in sorted(data):
        labels, properties = names.setdefault(subject, ([], {"id": subject.removeprefix(EX)}))
        if predicate == RDF.type:
            labels.append(value.removeprefix(EX))
        elif isinstance(value, rdflib.Literal):
            thing = float(value) if value.datatype and value.datatype.endswith("decimal") else value.value
            properties[predicate.removeprefix(EX)] = str(value) if thing is None else thing
    neo4j_graphs.clear(driver)
    ids = dict(zip(names, neo4j_graphs.add_nodes(driver, names.values()), strict=True))
    neo4j_graphs.add_edges(driver, [(ids[s], p.removeprefix(EX), ids[o], {}) for s, p, o in data if o in ids])
    return read(driver, keys=dict.fromkeys(("Port", "Region", "Land"), "id"))


def test_cypher_finds_what_check_does(driver):
    graph = load_ports(driver, turtle())
    model = with_every_shape(kg_lnn.learn(graph, targets="ferry"), graph)
    assert by_cypher(model, driver, "id") == set()
    graph = load_ports(driver, turtle(*with_all_errors()))
    found = by_cypher(model, driver, "id")
    assert found == {(text, node[1]) for text, node in by_check(model, graph)}
    assert len(found) > 20


def test_cypher_breaks_each_kind_of_constraint_where_check_does(driver):
    @settings(max_examples=examples(60))
    @given(fact_lists, some_types, text_lists)
    def check(facts, types, texts):
        neo4j_graphs.run(driver, "MATCH (n) DETACH DELETE n")
        neo4j_graphs.load_facts(driver, [*facts, "arb"], types)
        model = constrained(PLAIN, texts)
        expected = {(text, node[1]) for text, node in by_check(model, read(driver))}
        assert comparable(by_cypher(model, driver, "name")) == comparable(expected)

    check()
