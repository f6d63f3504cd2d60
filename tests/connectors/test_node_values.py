"""Values and display names are read alike from every source, and inferred classes and values are written back."""

from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

import company
import neo4j_graphs
import pyoxigraph as ox
import pytest
import rdflib
from hypothesis import given
from neo4j_graphs import add_edges, add_nodes, run
from sparql_tools import EX, Oxigraph, literals, nquads, with_iris
from support import theories, values

import kg_lnn
from kg_lnn._graph.values import ValueName, literal_value, value_of
from kg_lnn._inference.engine import Engine
from kg_lnn.connectors import enrich, read, undo, write
from kg_lnn.connectors._neo4j.reading import graph_query

TURTLE = f"""{company.PREFIXES}@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:a :p :b, [ :n 7 ; :p :a ] ; :n "01"^^xsd:integer, 1.0 ; :t "x"@en, "", "{values.LONG}" ; :name "Anna"@de, "Ann"@en ;
  :d "2020-01-31"^^xsd:date, "2020-01-31T10:00:00+01:00"^^xsd:dateTime ; :ok true ; :odd "1942-10-21"^^:made_up .
:b rdfs:label "Bee" ; :name "B" ; :code "b7" ; a :T .
:c :title "Sea" .
:p rdfs:label "pee" .
"""


def values_in(graph):
    table, names = graph._indexed.values, graph.entities
    return {
        (names[node], table.properties[name].removeprefix(EX), table.distinct[value].native())
        for name, node, value in table.rows.tolist()
    }


@pytest.fixture
def turtle(tmp_path):
    (tmp_path / "graph.ttl").write_text(TURTLE)
    return tmp_path / "graph.ttl"


def test_a_file_gives_each_value_once_and_counts_the_rest(turtle):
    graph = read(turtle)
    assert {row[1:] for row in values_in(graph) if row[0] == f"{EX}a"} == {
        ("n", 1), ("t", "x"), ("name", "Anna"), ("name", "Ann"), ("d", date(2020, 1, 31)),
        ("d", datetime(2020, 1, 31, 9, tzinfo=UTC)), ("ok", True), ("odd", "1942-10-21"),
    }  # fmt: skip
    assert ("_:b0", "n", 7) in values_in(graph)
    stats = graph.stats()
    assert (stats["facts"], stats["values"], stats["values_left_out"]) == (
        3,
        13,
        {"long_texts": 1, "others": 1},
    )
    assert f"{EX}p" not in graph.entities
    assert not values_in(read(turtle, values=False))
    assert list(read(turtle, values=False)) == list(graph)


def test_rdflib_and_an_endpoint_give_what_the_file_does(turtle, endpoint):
    parsed, graph = rdflib.Graph().parse(turtle), read(turtle)
    endpoint.add(parsed.serialize(format="nt"))
    for other in (read(parsed), read(endpoint.url)):
        assert values_in(other) == values_in(graph)
        assert other.stats()["values_left_out"] == graph.stats()["values_left_out"]
        assert other.label(f"{EX}a") == "Ann"
    assert read(endpoint.url, values=False).label(f"{EX}a") == "Ann"


@given(values.value_lists)
def test_values_and_names_survive_hetero_data(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "values.nt"
    path.write_text(nquads(["apb"], [("a", "T")]) + literals([*rows, ("a", "name", "Ann")]))
    graph = read(path)
    back = kg_lnn.Graph.from_hetero_data(graph.to_hetero_data())
    assert values_in(graph) == {
        (EX + node, name, thing)
        for node, name, thing in [*rows, ("a", "name", "Ann")]
        if values.is_read(thing)
    }
    assert back._indexed.values.distinct == graph._indexed.values.distinct
    assert (values_in(back), back.label(f"{EX}a")) == (values_in(graph), "Ann")


def test_a_node_is_shown_by_the_chosen_property_its_label_its_name_or_its_title(turtle):
    def shown(**options):
        return [read(turtle, **options).label(EX + node) for node in "abc"]

    assert shown() == ["Ann", "Bee", "Sea"]
    assert shown(display="T=code") == shown(display=f"{EX}code") == ["Ann", "b7", "Sea"]
    with pytest.raises(kg_lnn.KgLnnError, match="unknown property 'cod'"):
        shown(display="cod")
    with pytest.raises(kg_lnn.KgLnnError, match="unknown label 'U'"):
        shown(display="U=code")


def test_neo4j_sends_values_but_no_long_text_or_list(driver):
    kept = {
        "id": 7608,
        "name": "Quay",
        "ok": False,
        "x": 2.5,
        "day": date(2020, 1, 31),
        "at": datetime(2020, 1, 1, tzinfo=UTC),
    }
    ids = add_nodes(
        driver,
        [(["Location"], {**kept, "text": values.LONG, "vector": [0.5] * 9}), (["Location"], {"id": 1})],
    )
    add_edges(driver, [(ids[0], "NEAR", ids[1], {})])
    run(driver, "MATCH (n {id: 1}) SET n.spot = point({x: 1, y: 2}), n.until = date('+999999999-12-31')")
    graph, node = read(driver, keys="id"), ("Location", 7608)
    assert values_in(graph) == {*((node, *item) for item in kept.items()), (("Location", 1), "id", 1)}
    assert graph.stats()["values_left_out"] == {"lists": 1, "long_texts": 1, "others": 2}
    sent = repr(run(driver, graph_query(graph._indexed.origin)))
    assert values.LONG not in sent and "0.5" not in sent
    without = read(driver, keys="id", values=False)
    assert (values_in(without), without.label(node), graph.label(node)) == (set(), "Quay", "Quay")
    assert read(driver, keys="id", values=False, display="Location=day").label(node) == "2020-01-31"


class InNeo4j:
    def __init__(self, driver):
        self.address = driver
        neo4j_graphs.load_facts(driver, ["aqb", "cqd", "eqb"], [("b", "S"), ("e", "K")])

    def model(self, model):
        return model

    def state(self, node, name, thing):
        run(self.address, "MATCH (n {name: $node}) SET n[$name] = $thing", node=node, name=name, thing=thing)

    def inferred(self):
        labelled = run(self.address, "MATCH (n:INFERRED_K) RETURN n.name, 'K'")
        valued = run(
            self.address, "MATCH (n) WHERE n.inferred_u IS NOT NULL RETURN n.name, toString(n.inferred_u)"
        )
        return sorted(map(tuple, labelled + valued))

    def contents(self):
        return neo4j_graphs.contents(self.address)


class InSparql:
    def __init__(self, endpoint):
        self.endpoint, self.address, self.model, self.contents = (
            endpoint,
            endpoint.url,
            with_iris,
            endpoint.contents,
        )
        endpoint.add(nquads(["aqb", "cqd", "eqb"], [("b", "S"), ("e", "K")]))

    def state(self, node, name, thing):
        self.endpoint.update(f"DELETE WHERE {{ <{EX}{node}> <{EX}{name}> ?old }}")
        self.endpoint.add(literals([(node, name, thing)]))

    def inferred(self):
        rows = self.endpoint.select("SELECT * { GRAPH <urn:kg-lnn:job:default:facts> { ?s ?p ?o } }")
        return sorted((row["s"].removeprefix(EX), row["o"].removeprefix(EX)) for row in rows)


@pytest.fixture(params=["neo4j", "sparql"])
def store(request):
    fixture = request.getfixturevalue
    store = InNeo4j(fixture("driver")) if request.param == "neo4j" else InSparql(fixture("endpoint"))
    for row in [("b", "v", "it's"), ("d", "v", date(2020, 1, 31)), ("e", "u", "mine")]:
        store.state(*row)
    return store


def node_model():
    models = [
        theories.theory_model([text]) for text in ("K(X) <- q(X,A), S(A)", "u(X) = Y <- q(X,A), v(A) = Y")
    ]
    return kg_lnn.Model(
        replace(models[0]._learned, relations=models[0]._learned.relations | models[1]._learned.relations)
    )


def changes(summary):
    return [summary[key] for key in ("added", "updated", "retracted", "unchanged")]


def test_classes_and_values_are_written_once_kept_in_step_and_undone_exactly(store):
    def job(**options):
        return enrich(store.address, store.model(node_model()), min_confidence=0.1, **options)

    before = store.contents()
    assert changes(job()) == [3, 0, 0, 0]
    assert store.contents() == before
    job(write=True)
    assert store.inferred() == [("a", "K"), ("a", "it's"), ("c", "2020-01-31")]
    written = store.contents()
    assert changes(job(write=True)) == [0, 0, 0, 3]
    assert store.contents() == written
    assert undo(store.address, write=True)["retracted"] == 3
    assert store.contents() == before

    job(write=True)
    store.state("b", "v", 2.5)
    store.state("c", "u", "stated")
    second = job(write=True)
    assert changes(second) == [1, 0, 2, 1]
    assert store.inferred() == [("a", "2.5"), ("a", "K")]
    assert changes(job(write=True)) == [0, 0, 0, 2]
    undo(store.address, run=second["run"], write=True)
    assert store.inferred() == [("a", "K")]


def test_a_slot_of_the_user_or_of_another_job_is_never_written_over(driver):
    store = InNeo4j(driver)
    for row in [("b", "v", 1), ("d", "v", 2), ("c", "inferred_u", "my own")]:
        store.state(*row)
    first = enrich(driver, node_model(), min_confidence=0.1, write=True, owner="first")
    assert (first["added"], first["skipped"]) == (3, {"taken": 1})
    held = store.contents()
    assert enrich(driver, node_model(), min_confidence=0.1, write=True)["skipped"] == {"taken": 4}
    undo(driver, write=True)
    assert store.contents() == held
    assert not any("INFERRED_" in name for name in read(driver).stats()["by_type"])
    undo(driver, write=True, owner="first")
    assert store.inferred() == [("c", "my own")]


def test_the_marks_of_a_released_version_are_read_and_undone(driver):
    run(driver, (Path(__file__).parent.parent / "samples" / "marks-1-nodes.cypher").read_text())
    assert changes(enrich(driver, node_model(), keys="name", min_confidence=0.1, write=True)) == [0, 2, 0, 0]
    assert run(driver, "MATCH (n {name: 'a'}) RETURN n.kg_lnn_probability_INFERRED_K")[0][0] is not None
    assert undo(driver, write=True)["retracted"] == 2
    assert [list(row) for row in run(driver, "MATCH (n {name: 'a'}) RETURN labels(n), keys(n)")] == [
        [["Entity"], ["name"]]
    ]


SPELLINGS = [
    '"Köln"@de', '"Gift"@de', '"Gift"@en', '"Gift"', '"Cork"@en', '"سلام"@ar--rtl', '"1990"^^xsd:gYear', '"unknown"',
    '"1.5"^^xsd:double', '"1.5"^^xsd:decimal', '"2"^^xsd:decimal', '"2"^^xsd:nonNegativeInteger', '"0.1"^^xsd:float',
    '"1e19"^^xsd:double', "10000000000000000001",
    '"0.0000001"^^xsd:decimal', '"2020-01-01T09:00:00Z"^^xsd:dateTimeStamp', '"2020-02-30"^^xsd:date',
]  # fmt: skip
COPYING = with_iris(theories.theory_model(["u(X) = Y <- q(X,A), v(A) = Y"]))


def saved(folder, text):
    (folder / "in.ttl").write_text(company.PREFIXES + text, "utf-8")
    return folder / "in.ttl"


def triples(text, syntax=ox.RdfFormat.TURTLE):
    return {quad.triple for quad in ox.parse(company.PREFIXES + text, syntax)}


def written(facts, folder):
    write(list(facts), folder / "out.ttl")
    return triples((folder / "out.ttl").read_text("utf-8"))


def sources(spellings):
    return ':c :u "y"@en . ' + "".join(
        f":a{i} :q :b{i} . :b{i} :v {one} .\n" for i, one in enumerate(spellings)
    )


def copies(spellings, name="u"):
    return triples("".join(f":a{i} :{name} {one} .\n" for i, one in enumerate(spellings)))


def as_nquads(text):
    return "".join(f"{triple} .\n" for triple in triples(text))


def test_a_copied_literal_keeps_its_own_language_and_datatype(tmp_path):
    graph = read(saved(tmp_path, sources(SPELLINGS)))
    for own in (graph, kg_lnn.Graph.from_hetero_data(graph.to_hetero_data())):
        assert written(COPYING.infer(own, min_confidence=0.1), tmp_path) == copies(SPELLINGS)
    write(list(COPYING.infer(graph, min_confidence=0.1)), out := rdflib.Graph())
    assert {rdflib.Literal("Köln", lang="de"), rdflib.Literal(1.5)} < set(out.objects())


def test_a_copy_of_a_copy_keeps_them_too(tmp_path):
    again = with_iris(theories.theory_model(["w(X) = Y <- u(X) = Y"]))._learned.relations
    model = kg_lnn.Model(replace(COPYING._learned, relations=COPYING._learned.relations | again))
    facts = model.infer(read(saved(tmp_path, sources(SPELLINGS))), min_confidence=0.1, passes=2)
    assert written(facts, tmp_path) == copies(SPELLINGS) | copies(SPELLINGS, "w") | triples(':c :w "y"@en .')


def test_copies_that_were_written_with_provenance_are_not_read_back(tmp_path):
    graph = read(source := saved(tmp_path, sources(SPELLINGS)))
    write(list(COPYING.infer(graph, min_confidence=0.1)), tmp_path / "out.ttl", provenance=True)
    assert values_in(read([source, tmp_path / "out.ttl"])) == values_in(graph)


def constructed(endpoint, model):
    query = model.export("sparql", form="construct", min_confidence=0.1)
    return triples(endpoint._post({"query": query}, {"Accept": "application/n-triples"}).content.decode())


def test_an_export_copies_the_literal_itself(endpoint):
    endpoint.add(as_nquads(sources(SPELLINGS)))
    assert constructed(endpoint, COPYING) == copies(SPELLINGS)


def test_a_named_value_is_spelled_as_the_property_has_it(endpoint, tmp_path):
    spellings = {"S": '"1990"^^xsd:gYear', "T": '"unknown"', "U": '"2"^^xsd:double'}
    text = "".join(
        f":{kind}{i} a :{kind} ; :q :z {f'; :u {one}' * bool(i)} .\n"
        for size, (kind, one) in zip((30, 20, 20), spellings.items(), strict=True)
        for i in range(size)
    )
    graph, expected = (
        read(saved(tmp_path, text)),
        triples("".join(f":{k}0 :u {one} ." for k, one in spellings.items())),
    )
    kg_lnn.learn(graph, targets="u").save(tmp_path / "model.json")
    model = kg_lnn.load(tmp_path / "model.json")
    assert written(model.infer(graph, min_confidence=0.1), tmp_path) == expected
    endpoint.add(as_nquads(text))
    assert constructed(endpoint, model) == expected


@pytest.mark.parametrize("server", ["endpoint", "union_endpoint", "virtuoso", "reasoner"])
def test_a_job_neither_doubles_nor_loses_a_literal_that_it_spelled_otherwise(server, request, monkeypatch):
    endpoint, data, facts = request.getfixturevalue(server), f"{EX}data", "urn:kg-lnn:job:default:facts"
    texts = ['"Bonn"@de', '"1990"^^xsd:gYear', '"Cork"@en']
    others = [
        '"1.5"^^xsd:double',
        '"2.0"^^xsd:decimal',
        '"7"^^xsd:nonNegativeInteger',
        '"0.5"^^xsd:float',
        "true",
    ]
    endpoint.add(as_nquads(sources(texts + others)).replace(" .\n", f" <{data}> .\n"))
    before = endpoint.contents()
    rescored = with_iris(
        theories.theory_model(["u(X) = Y <- r(X,A), v(A) = Y", "u(X) = Y <- q(X,A), v(A) = Y"])
    )

    def job(model, **options):
        return changes(enrich(endpoint.url, model, write=True, **{"min_confidence": 0.1, **options}))

    def terms(graph):
        found = f"GRAPH <{graph}> {{ ?s ?p ?o }} FILTER(isLiteral(?o) && ?s != <{EX}c>)"
        rows = endpoint.select(
            f"SELECT (STR(?o) AS ?text) (DATATYPE(?o) AS ?type) (LANG(?o) AS ?tag) {{ {found} }}"
        )
        return sorted((row["text"].removesuffix(".0"), row.get("type"), row["tag"]) for row in rows)

    def with_the_propertys_tag(engine, target, heads, tails):
        found = (engine.graph.node(i).value for i in tails)
        return [ValueName(value, "@en" * (value.kind == "text")) for value in found]

    with monkeypatch.context() as earlier:
        earlier.setattr(Engine, "tails", with_the_propertys_tag)
        assert job(COPYING) == [8, 0, 0, 0]
    assert job(rescored) == [2, 6, 2, 0]
    assert job(rescored) == [0, 0, 0, 8]
    assert len(terms(facts)) == 8
    assert {(text, tag) for text, _, tag in terms(facts)} >= {("Bonn", "de"), ("1990", ""), ("Cork", "en")}
    undo(endpoint.url, write=True)

    assert job(COPYING) == [8, 0, 0, 0]
    assert terms(facts) == terms(data)
    assert job(rescored) == [0, 8, 0, 0]
    assert job(rescored, min_confidence=1, allow_mass_retraction=True) == [0, 0, 8, 0]
    assert [line for line in endpoint.contents() if ":decisions" not in str(line)] == before


@pytest.mark.parametrize(
    "unread", ['"-0044-03-15"^^xsd:date', '"NaN"^^xsd:double', '""', f'"{values.LONG}"'], ids=range(4)
)
def test_a_node_whose_literal_is_not_read_gets_no_second_one(unread, tmp_path):
    text = sources(["1", "2"]) + f":a0 :u {unread} . :twin :q :b0, :z, :y ."
    graph = read(path := saved(tmp_path, text))
    store = Oxigraph().emptied()
    store.add(as_nquads(text))
    for own in (graph, kg_lnn.Graph.from_hetero_data(graph.to_hetero_data())):
        assert {fact.head for fact in COPYING.infer(own, min_confidence=0.1)} == {f"{EX}a1", f"{EX}twin"}
    assert {row["head"] for row in store.select(COPYING.export("sparql", min_confidence=0.1))} == {
        f"{EX}a1",
        f"{EX}twin",
    }
    merged = read(path, merge=[(f"{EX}a0", "same_as", f"{EX}twin")])
    assert [fact.head for fact in COPYING.infer(merged, min_confidence=0.1)] == [f"{EX}a1"]


def test_no_value_is_inferred_where_none_was_read(tmp_path):
    model, path = (
        with_iris(theories.theory_model(['u(X) = "x" <- q(X,_)'])),
        saved(tmp_path, ":a :q :b ; :u 1 . :b :q :a ."),
    )
    assert [fact.head for fact in model.infer(read(path), min_confidence=0.1)] == [f"{EX}b"]
    assert not list(model.infer(read(path, values=False), min_confidence=0.1))


def test_an_accepted_value_is_not_written_beside_a_stated_one(store, tmp_path):
    (review := tmp_path / "review.csv").write_text(
        "decision,head,relation,tail\naccept,e,u,it's\naccept,d,u,it's\n"
    )
    enrich(store.address, store.model(node_model()), min_confidence=0.1, write=True, review=review)
    assert {node for node, _ in store.inferred()} == {"a", "c", "d"}


def test_a_job_retracts_its_value_when_the_node_gets_one_that_is_not_read(driver):
    store = InNeo4j(driver)
    store.state("b", "v", 1)
    enrich(driver, node_model(), min_confidence=0.1, write=True)
    store.state("a", "u", [1, 2])
    store.state("e", "u", float("nan"))
    assert changes(enrich(driver, node_model(), min_confidence=0.1, write=True)) == [0, 0, 2, 1]
    assert not list(node_model().infer(read(driver), targets="u", min_confidence=0.1))


@pytest.mark.parametrize(
    ("text", "datatype", "expected"),
    [
        ("2019-12-31T24:00:00", "dateTime", datetime(2020, 1, 1)),
        ("2020-01-01T10:00:00+01:00", "dateTimeStamp", datetime(2020, 1, 1, 9, tzinfo=UTC)),
        ("9007199254740993.0", "decimal", 2**53 + 1),
        ("-0044-03-15", "date", None),
        ("12020-01-01T00:00:00", "dateTime", None),
        ("2019-12-31T24:30:00", "dateTime", "2019-12-31T24:30:00"),
        ("0000-00-00", "date", "0000-00-00"),
        ("1.5", "integer", "1.5"),
    ],
)
def test_a_valid_literal_is_read_or_left_out_and_an_ill_formed_one_is_its_text(text, datatype, expected):
    assert literal_value(text, values.XSD + datatype) == value_of(expected)
