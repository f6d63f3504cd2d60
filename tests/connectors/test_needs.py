"""Reading only what a model needs gives the results of reading everything."""

import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from neo4j_graphs import run
from pyoxigraph import RdfFormat
from sparql_tools import EX, literals, nquads, with_iris
from store_tools import Neo4j, changes, copying_model, joint, pairs, review_of
from support import values
from support.constraints import constrained, text_lists
from support.strategies import fact_lists, model_of, models, nodes, type_sets
from support.theories import models_on_values, theory_model, theory_models

from kg_lnn import Fact, Graph, KgLnnError
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._graph.values import value_of
from kg_lnn._review.decisions import Review
from kg_lnn._rules.needs import needs_of
from kg_lnn._rules.tree import Edges, Grade, chain_of
from kg_lnn.connectors import _stores, enrich
from kg_lnn.connectors._rdf.writing import RdfOutput
from kg_lnn.connectors._stores import StoreOptions

COPY = theory_model(["p(X,Y) <- q(X,Y)"])
# Of the four facts of p, the relation m mirrors all, and the rule gives all and two more.
MIRRORED = [*pairs(6), *pairs(4, "p"), *(fact[::-1] for fact in pairs(4, "m"))]
IDLE = [(f"a{i}", "idle", f"c{i}") for i in range(30)]


def inferred(model, graph):
    facts = model.infer(graph, min_confidence=0, explain=True, threads=1)
    return list(facts), facts.by_relation


def both_ways(monkeypatch, work):
    """What the work gives if it reads what is needed, and if it reads everything."""
    narrow = work()
    with monkeypatch.context() as patch:
        patch.setattr(_stores, "needs_of", lambda _: None)
        return narrow, work()


@given(
    st.one_of(theory_models, models, *map(models_on_values, values.HEADS)),
    text_lists,
    fact_lists,
    type_sets,
    values.value_lists,
    st.lists(
        st.tuples(nodes, st.sampled_from("st"), st.sampled_from("abgh"), st.sampled_from([0.3, 0.8, 1]))
    ),
    st.sampled_from([0, 1, -1]),
)
def test_inference_is_that_on_the_whole_graph(model, texts, facts, types, valued, others, mirror):
    model = constrained(model, texts)
    mirrors = [(h, "m", t)[::mirror] for h, r, t in facts if r == "p" and mirror]

    def graph(needs):
        builder = GraphBuilder(needs=needs)
        for fact in (*others, *facts, *mirrors):
            builder.add_fact(*fact)
        for node, name in types:
            builder.add_type(node, name)
        for node, name, thing in (*valued, ("i", "w", "aa"), ("a", "w", 3)):
            if value := value_of(thing):
                builder.add_value(node, name, value)
        return Graph(builder.build("test"))

    assert inferred(model, graph(needs_of(model._learned))) == inferred(model, graph(None))


def test_a_mirror_that_no_rule_names_is_read_since_it_changes_probabilities():
    model, draw = joint(COPY, theory_model(["r(X,Y) <- s(X,Y)"])), random.Random(0)
    needs, mattered = needs_of(model._learned), 0

    def links(count):
        return [(f"n{draw.randrange(30)}", f"n{draw.randrange(30)}") for _ in range(count)]

    def results(by_relation, needs):
        builder = GraphBuilder(needs=needs)
        for name, own in by_relation.items():
            for head, tail in own:
                builder.add_fact(head, name, tail)
        return inferred(model, Graph(builder.build("test")))

    for _ in range(20):
        q, s = links(draw.choice([8, 40])), links(60)
        p = q[: draw.randrange(len(q))] + links(10)
        graph = {"p": p, "q": q, "r": s[: draw.choice([30, 60])], "s": s, "m": [pair[::-1] for pair in p]}
        whole = results(graph, None)
        assert results(graph, needs) == whole
        mattered += results(graph, needs._replace(mirrored=())) != whole
    assert mattered


def test_a_model_needs_its_targets_premises_and_constraints_but_not_its_rankings():
    ranked = model_of({Grade(chain_of([("s", False)])): 1.0, Grade(Edges("X")): 1.0})
    model = theory_model(["p(X,Y) <- q(X,Y), u(X) = 1"], ranked)
    model = constrained(model, ["false <- p(X,Y), r(X,Y)", "false <- t(X,X)"])
    assert needs_of(model._learned) == (set("pqru"), ("p",))
    assert needs_of(ranked._learned) is None


@pytest.mark.parametrize(
    ("options", "passes", "review", "is_narrow"),
    [
        ({}, 1, Review(rejected=(("a", "p", "b"), ("a", "rdf:type", "S"))), True),
        ({}, 1, Review(rejected=(("a", "other", "b"),)), False),
        ({}, 1, Review(rules_off={"p(X,Y) <- twin(Y,X)": ""}), False),
        ({}, 2, Review(), False),
        ({"merge": (("a", "same_as", "b"),)}, 1, Review(), False),
        ({"exclude": ("other",)}, 1, Review(), False),
    ],
)
def test_a_run_that_depends_on_the_rest_reads_it(options, passes, review, is_narrow):
    assert bool(StoreOptions(**options).for_inference(COPY._learned, passes, review).needs) == is_narrow


def test_a_file_gives_the_same_output_and_warnings(cli, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    many = [(f"a{i}", f"idle{i % 25}", f"c{i}") for i in range(200)]
    (tmp_path / "links.tsv").write_text("".join("\t".join(fact) + "\n" for fact in [*MIRRORED, *many]))
    (tmp_path / "nodes.csv").write_text("id:ID,age\na0,1\na1,2\n")
    theory_model(["p(X,Y) <- q(X,Y)"], copying_model("idle0")).save("rules.json")
    for command in (["infer", "rules.json", "--explain"], ["enrich", "--model", "rules.json"]):

        def work(command=command):
            caplog.clear()
            return cli(*command, "links.tsv", "nodes.csv", "--min-confidence", 0).output, caplog.messages

        narrow, whole = both_ways(monkeypatch, work)
        assert narrow == whole
        assert "a5\tp\tb5" in narrow[0]
    summary = cli("enrich", "--model", "rules.json", "links.tsv", "nodes.csv", "--json").output
    assert '"unneeded": 200' in summary
    assert '"values": 0' in summary


def test_an_rdf_file_gives_the_same_bytes(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known = f"<{EX}a0> <http://xmlns.com/foaf/0.1/knows> <{EX}z> .\n"
    (tmp_path / "graph.nt").write_text(nquads(MIRRORED + IDLE) + literals([("z", "age", 1)]) + known)
    with_iris(COPY).save("rules.json")
    options = ["--min-confidence", 0, "--output-format", "ttl", "--provenance"]
    narrow, whole = both_ways(monkeypatch, lambda: cli("infer", "rules.json", "graph.nt", *options).output)
    assert narrow == whole


def test_provenance_does_not_hold_the_facts(tmp_path):
    def peak(count):
        facts = (Fact(f"{EX}a{i}", f"{EX}p", f"{EX}b", 0.9, 1.0, "rule" * 100 + str(i)) for i in range(count))
        tracemalloc.start()
        with (tmp_path / "new.nt").open("wb") as file:
            RdfOutput(facts, None, provenance=True).to_file(file, RdfFormat.N_TRIPLES, {})
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(6000) < 1.3 * peak(2500)


def add_values(store, rows):
    if not isinstance(store, Neo4j):
        return store.endpoint.add(literals(rows, "data"))
    query = "UNWIND $rows AS row MERGE (n:Entity {name: row[0]}) SET n[row[1]] = row[2]"
    return run(store.driver, query, rows=[list(row) for row in rows])


@pytest.fixture
def arrivals(monkeypatch):
    """The relations and properties of which something reached a builder."""
    names = set()

    def spy(method, named):
        real = getattr(GraphBuilder, method)

        def noting(builder, *arguments):
            names.update(name.removeprefix(EX) for name in named(*arguments))
            return real(builder, *arguments)

        monkeypatch.setattr(GraphBuilder, method, noting)

    spy("add_fact", lambda _, name, *rest: [name])
    spy("add_value", lambda _, name, *rest: [name])
    spy("add_values", lambda name, *rest: [name])
    spy("add_facts", lambda relations, *rest: relations)
    return names


def test_a_store_sends_only_what_is_needed_and_the_plan_is_the_same(store, arrivals, monkeypatch, caplog):
    store.add([*MIRRORED, *IDLE])
    add_values(store, [("a5", "u", 1), ("a5", "title", "Five"), ("lone", "age", 3), ("a0", "password", "x")])
    texts = ["p(X,Y) <- q(X,Y)", "p(X,c7) <- u(X) = 1", "p(X,lone) <- u(X) = 1"]
    model = theory_model(texts[:1] if isinstance(store, Neo4j) else texts, copying_model("idle"))
    model = store.model(joint(model, theory_model(["r(X,Y) <- q(X,Y), u(X) = 1"])))

    def work():
        arrivals.clear()
        caplog.clear()
        summary = enrich(store.address, model, min_confidence=0)
        source = summary.pop("source")
        return (summary, caplog.messages, source["entities"], source["credentials"]), set(arrivals)

    (narrow, sent), (whole, everything) = both_ways(monkeypatch, work)
    assert narrow == whole
    assert narrow[0]["added"] >= 3
    assert everything - sent == {"idle", "age"}


def test_a_model_of_classes_fetches_no_link(store, arrivals):
    store.add(IDLE)
    add_values(store, [("a5", "u", 1)])
    assert (
        enrich(store.address, store.model(theory_model(["S(X) <- u(X) = 1"])), min_confidence=0)["added"] == 1
    )
    assert "idle" not in arrivals


def test_a_store_without_the_models_relations_is_refused_as_such(store):
    store.add(IDLE)
    with pytest.raises(KgLnnError, match="none of the model's relations"):
        enrich(store.address, store.model(COPY))


def test_a_job_keeps_its_decisions_and_records_nothing_of_the_needs(store, arrivals, tmp_path):
    store.add([*MIRRORED, *IDLE])
    row = "reject,Entity:a5,p,Entity:b5," if isinstance(store, Neo4j) else f"reject,{EX}a5,{EX}p,{EX}b5,"
    model, review = store.model(COPY), review_of(tmp_path, row)
    assert changes(enrich(store.address, model, write=True, min_confidence=0, review=review)) == (1, 0, 0)
    again = enrich(store.address, model, write=True)
    assert (changes(again), again["guards"]) == ((0, 0, 0), {"min_confidence": 0})
    assert "idle" not in arrivals


def test_an_earlier_models_facts_that_the_user_now_states_are_no_mass_retraction(store):
    store.add([*pairs(12, "s"), ("x", "q", "y")])
    enrich(store.address, store.model(copying_model("s", "r")), write=True, min_confidence=0)
    store.add(pairs(12, "r"))
    assert changes(enrich(store.address, store.model(COPY), write=True)) == (1, 0, 12)
