import json
import random
from dataclasses import replace

import neo4j_graphs
import pytest
from comparing import assert_same_scores
from hypothesis import given, settings
from hypothesis import strategies as st
from neo4j_graphs import load_facts, run
from support import slow
from support.effort import examples
from support.strategies import changed, fact_lists, model_of, models, relations, type_sets
from support.templates import template_models
from support.theories import theory_model, theory_models

import kg_lnn
from kg_lnn._rules.tree import Grade, Is, chain_of
from kg_lnn.connectors import enrich, read, undo


def node_of(node, graph):
    if isinstance(node, str):
        return node
    return next((label, node[key]) for label, key in graph._indexed.origin.keys if label in node.labels)


def scored(driver, query, graph, **parameters):
    return [
        (node_of(row["head"], graph), row["relation"], node_of(row["tail"], graph), row["score"])
        for row in run(driver, query, **parameters)
    ]


def as_if_learned_from(model, graph):
    def keyed(part):
        return replace(part, node=("Entity", part.node)) if isinstance(part, Is) else None

    return kg_lnn.Model(replace(changed(model._learned, keyed), origin=graph._indexed.origin))


def reload(driver, facts, types=()):
    run(driver, "MATCH (n) DETACH DELETE n")
    load_facts(driver, facts, types)


@pytest.mark.parametrize(
    "kind",
    [models, theory_models, template_models(), template_models(unary=True)],
    ids=["paths", "theory", "template", "type"],
)
def test_queries_give_the_engines_scores_on_random_graphs(driver, kind):
    """The graphs have self-loops, parallel edges, truth values and another job's edges."""
    found = []

    @settings(max_examples=examples(100) if kind is theory_models else 30)
    @given(fact_lists, type_sets, kind, st.randoms(), st.sampled_from([0, 0, 0.5]), st.booleans())
    def check(facts, types, model, chance, least, from_node):
        properties = [{}, {}, {"truth": 0.75}, {"truth": 0.25}, {"kg_lnn_owner": "other"}]
        reload(driver, [*facts[:3], *((*fact, chance.choice(properties)) for fact in facts[2:])], types)
        graph = read(driver, truth_property=chance.choice([None, "truth"]))
        model = as_if_learned_from(model, graph)
        query = model.export("cypher", min_confidence=least, from_node=from_node)
        heads = [("Entity", facts[0][0])] if from_node else None
        rows = scored(driver, query, graph, head=facts[0][0])
        found.append(assert_same_scores(rows, model, graph, heads=heads, min_confidence=least))

    check()
    assert any(found)


@pytest.mark.parametrize(
    "name", ["b", "it's", "\\u0027}) DETACH DELETE x //", "\n MATCH (n) DETACH DELETE n //\u2028"]
)
def test_a_constant_from_a_table_is_found_by_any_property_and_stays_text(driver, name):
    reload(driver, [("a", "q", name), ("d", "q", "c"), ("d", "p", "c")])
    before = neo4j_graphs.contents(driver)
    query = theory_model([f"p(X,c) <- q(X,{json.dumps(name)})"]).export("cypher", min_confidence=0)
    assert [(row["head"]["name"], row["tail"]["name"], row["confidence"]) for row in run(driver, query)] == [
        ("a", "c", 0.3)
    ]
    assert neo4j_graphs.contents(driver) == before


def test_a_single_rule_scores_what_it_adds(driver):
    @settings(max_examples=examples(20))
    @given(fact_lists, st.lists(st.tuples(relations, st.booleans()), min_size=1, max_size=3))
    def check(facts, steps):
        reload(driver, facts)
        body = chain_of(steps)
        query = model_of({Grade(body, None): 1.5, Grade(body, 3): 2.0}).export("cypher", rule=1)
        walks = {(h, t): slow.walks(facts, steps, h, t) for h in "abcdef" for t in "abcdef" if h != t}
        expected = {
            (h, t): 1.5 + 2 * (n - 1) / (n + 3)
            for (h, t), n in walks.items()
            if n and (h, "p", t) not in facts
        }
        found = {(row["head"]["name"], row["tail"]["name"]): row["score"] for row in run(driver, query)}
        assert found == pytest.approx(expected)

    check()


def test_a_learned_template_runs_whole_and_by_branch(driver, family_graph):
    load_facts(driver, family_graph)
    graph = read(driver)
    template = "uncle(X, Y) <- (?P(X, Z) and ?Q(Z, Y)) or (brother(X, Z) and aunt(Z, Y))"
    model = kg_lnn.learn(graph, template=template)
    assert assert_same_scores(scored(driver, model.export("cypher"), graph), model, graph)
    first = scored(driver, model.export("cypher", rule=1), graph)
    assert first
    for head, relation, tail, score in first[:10]:
        shares = {part.rule: part.contribution for part in model.explain(graph, (head, relation, tail)).rules}
        assert shares[model.rules("uncle")[0].text] == pytest.approx(score, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("movies", {}),
        ("movies", {"rule_set": "wide"}),
        ("umls", {"targets": ["affects", "isa", "causes", "location_of"]}),
        ("umls", {"targets": "isa", "rule_set": "wide"}),
    ],
)
def test_queries_give_the_engines_scores_on_public_graphs(driver, data, name, options):
    getattr(neo4j_graphs, f"load_{name}")(driver, data)
    graph = read(driver)
    model = kg_lnn.learn(graph, **options)
    rows = scored(driver, model.export("cypher", min_confidence=0.1), graph)
    assert assert_same_scores(rows, model, graph, min_confidence=0.1) > 10


def test_queries_start_from_sampled_airports(driver, data):
    neo4j_graphs.load_air_routes(driver, data)
    graph = read(driver)
    model = kg_lnn.learn(graph, targets="route")
    heads = random.Random(0).sample(sorted({fact.head for fact in model.infer(graph, min_confidence=0.3)}), 3)
    query = model.export("cypher", min_confidence=0.3, from_node=True)
    rows = [row for _, code in heads for row in scored(driver, query, graph, head=code)]
    assert assert_same_scores(rows, model, graph, heads=heads, min_confidence=0.3) >= 3


def test_an_update_writes_what_infer_gives_and_can_be_undone(driver, family_graph):
    load_facts(driver, family_graph)
    graph, before = read(driver), neo4j_graphs.contents(driver)
    model = kg_lnn.learn(graph, targets=["uncle", "aunt"], max_length=2)
    expected = {(f.head[1], f"INFERRED_{f.relation}", f.tail[1]): f.confidence for f in model.infer(graph)}
    enrich(driver, model, same_type=True, write=True)
    for _ in range(2):
        counts = run(driver, model.export("cypher", form="update", min_confidence=0.6))
        assert sum(row["written"] for row in counts) == len(expected) > 0
    written = run(
        driver, "MATCH (h)-[r {kg_lnn_owner: 'export'}]->(t) RETURN h.name, type(r), t.name, r.confidence"
    )
    assert len(written) == len(expected)
    assert {tuple(row[:3]): row[3] for row in written} == pytest.approx(expected)
    undo(driver, write=True)
    assert undo(driver, owner="export", write=True)["retracted"] == len(expected)
    assert neo4j_graphs.contents(driver) == before


def test_a_query_keeps_to_the_labels_and_types_that_were_read(driver, family_graph):
    people = sorted({fact[0] for fact in family_graph})
    load_facts(driver, family_graph, [(name, "Kept") for i, name in enumerate(people) if i % 7])
    graph = read(driver, labels="Kept", types=["uncle", "brother", "parent", "aunt"])
    model = kg_lnn.learn(graph, targets="uncle", exclude="aunt", max_length=3)
    rows = scored(driver, model.export("cypher", min_confidence=0), graph)
    assert assert_same_scores(rows, model, graph, min_confidence=0)


@pytest.mark.parametrize("form", ["select", "update"])
def test_a_model_that_infers_nothing_gives_a_valid_query(driver, form):
    model = model_of({Grade(chain_of([("q", False)]), None): -1.0})
    assert run(driver, model.export("cypher", form=form, min_confidence=0.6)) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--format cypher --form construct", "only select and update"),
        ("--format shacl --from-node", "only a Cypher or SPARQL query"),
        ("--format cypher --rule 1", "exactly one target"),
        ("--format cypher --target uncle --rule 9999", "there is no rule 9999"),
        ("--format cypher --target uncel", "nearest: 'uncle'"),
    ],
)
def test_a_wrong_export_is_refused(cli, family_files, arguments, message):
    assert message in cli("export", "rules.json", *arguments.split(), status=1).output
