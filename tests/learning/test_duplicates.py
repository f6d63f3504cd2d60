"""Finding duplicates with labels and without, and graded clauses for any relation."""

import gzip
import random
from itertools import combinations, groupby, product
from pathlib import Path

import messy
import numpy as np
import pytest
import torch
from support.records import f1, graph_of, pairs_of

import kg_lnn
from kg_lnn._learning import priors
from kg_lnn._learning.graded.gates import Examples, Network, _slopes
from kg_lnn.connectors import read


@pytest.fixture(scope="module")
def customers():
    rows = list(messy.customers(1500))
    people = groupby((row[0] for row in rows[1:]), lambda key: key.partition("-")[0])
    return rows, [(a, "same_as", b) for _, keys in people for a, b in combinations(keys, 2)]


def test_the_gates_gradient_is_autograds():
    chance, literal_of = np.random.default_rng(0), np.array([0, 0, 1, 2, 2])
    network = Network(*(chance.random(shape) / 2 for shape in [(2, 5), (2, 3), 2, 1]))
    examples = Examples(
        chance.random((40, 5)),
        literal_of,
        None,
        chance.random((2, 40)) < 0.8,
        chance.random(40),
        chance.random(40),
    )
    gates, biases, weights, offset = parts = [torch.tensor(part, requires_grad=True) for part in network]
    gated = torch.tensor(examples.measures)[:, None] * gates
    literals = biases + torch.stack([gated[..., literal_of == i].sum(-1) for i in range(3)], -1)
    truths = (1 - (1 - literals).relu().sum(-1)).relu() * torch.tensor(examples.allowed.T)
    shares = torch.tensor(examples.counts / examples.counts.sum())
    log_odds = priors.GRADED_STEEPNESS * (truths @ weights + offset)
    torch.binary_cross_entropy_with_logits(
        log_odds, torch.tensor(examples.labels), shares, reduction=2
    ).backward()
    assert gates.grad.any()
    for found, part in zip(_slopes(network, examples, 1e-9), parts, strict=True):
        assert found == pytest.approx(part.grad.numpy(), abs=1e-5)


def test_spellings_of_a_name_are_found_and_look_alikes_are_not():
    same = [
        ("Apple", "Apple Inc."),
        ("John F. Kennedy", "John Kennedy"),
        ("Zoë Ng", "ZOE NG"),
        ("The Beatles", "Beatles"),
        ("Q42", "q42"),
    ]
    others = [
        "Apple Store",
        "Robert Kennedy",
        "New York",
        "New York Times",
        "Rocky II",
        "Rocky III",
        "Iran",
        "Iraq",
    ]
    found = kg_lnn.resolve(read([(name, "in", "news") for name in [*np.ravel(same).tolist(), *others]]))
    assert pairs_of(found) == set(map(frozenset, same))
    assert [one.cluster for one in found] == [1, 2, 3, 4, 5]
    assert "name “Apple” ~ “Apple Inc.”" in [one.reason for one in found]


def test_a_value_that_differs_speaks_against_a_name():
    graph = graph_of(
        "id,title,year\na1,Solaris,1972\na2,Solaris,2002\na3,Stalker,1979\na4,STALKER,1979\na5,Heat,"
    )
    assert kg_lnn.resolve(graph).clusters == [["a3", "a4"]]


def test_a_table_without_links_is_resolved_and_its_rules_are_kept(customers, tmp_path):
    rows, same = customers
    found = kg_lnn.resolve(graph_of(rows))
    assert f1(pairs_of(found), pairs_of(same)) > 0.95
    found.model.save(tmp_path / "model.json")
    assert kg_lnn.resolve(graph_of([rows[0], *rows[:0:-1]]), kg_lnn.load(tmp_path / "model.json")) == found


def test_a_table_without_duplicates_gives_none(customers):
    assert not kg_lnn.resolve(graph_of([row for row in customers[0] if not row[0].endswith(("-1", "-2"))]))


VARIANTS = [
    (f"{brand} {kind} {colour} {size}", brand, colour, size)
    for brand, kind, colour, size in product(
        ["Nike", "Puma", "Fila"],
        ["Running Shirt", "Rain Jacket", "Cap"],
        ["Red", "Blue", "Black"],
        ["S", "M", "L", "XL"],
    )
]


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        (["name", "brand", "colour", "size"], VARIANTS),
        (["name", "size"], [(name, size) for name in messy.words(random.Random(0), 60) for size in "SML"]),
        (["name", "date"], [(f"Flight LH{i}", f"2024-05-0{day}") for i in range(100, 200) for day in (1, 2)]),
        (
            ["sensor", "time", "value"],
            [(f"S{i % 4}", f"2024-01-01 {i // 4:02}:00", f"2{i % 3}.5") for i in range(96)],
        ),
        (["first_name", "last_name", "town"], list(product(["Ann", "Bob"], ["Hall", "Lee"], ["York"]))),
        (["name", "town"], [("unknown", "York"), ("Unknown", "York"), ("N/A", "Ely"), ("n/a", "Ely")]),
        (["name"], [("Ann Lee",), ("Ann B. Lee",), ("Ann C. Lee",)]),
    ],
)
def test_variants_repeats_relatives_and_placeholders_are_no_duplicates(columns, rows):
    assert not kg_lnn.resolve(graph_of([[":ID", *columns], *([f"n{i}", *row] for i, row in enumerate(rows))]))


@pytest.mark.parametrize(
    "table",
    [
        "id,name,town\n1,Ann Lee,York\n2,Ann Lee,York",
        "id,name,created,source\n1,Ann Lee,2020-01-01,crm\n2,Ann Lee,2021-03-04,shop",
        "id,name,mail,born\n1,John Smith,js@x.org,1980-04-02\n2,Jon Smith,JS@x.org,02.04.1980",
        "name,town,id\nAnn Lee,York,1\nAnn B. Lee,York,2",
        "customer_id,full name,town\n1,Ann Lee,York\n2,Ann B. Lee,York",
        "id,name\n1,OpenAI\n2,Open AI",
    ],
)
def test_two_rows_are_enough(table):
    assert kg_lnn.resolve(graph_of(table)).clusters == [["1", "2"]]


def test_a_label_in_any_language_may_match(tmp_path):
    (path := tmp_path / "towns.ttl").write_text(
        "@prefix r: <http://www.w3.org/2000/01/rdf-schema#> .\n"
        '<urn:1> a <urn:T> ; r:label "Vienna"@en, "Wien"@de . <urn:2> a <urn:T> ; r:label "Wien"@de .'
    )
    assert kg_lnn.resolve(read(path)).clusters == [["urn:1", "urn:2"]]


def test_a_given_literal_is_false_where_nothing_is_alike(customers):
    rows = [*customers[0], ["x", "Qq", "Xx", *customers[0][1][3:]]]
    graph = graph_of(rows, customers[1])
    model = kg_lnn.learn(graph, rules=["same_as(X,Y) <- last_name(X) ~ last_name(Y), born(X) = born(Y)"])
    assert model.score(graph, [("x", "same_as", rows[1][0])])[0].confidence == 0


def test_two_sources_are_noticed_and_each_node_gets_one_match():
    chance, rows = random.Random(0), [[":ID", "shop", "title"]]
    names = messy.words(chance, 700)
    for i in range(200):
        family = f"{names[i // 4]} {names[100 + i // 4]} {names[200 + i]}"
        rows += [
            [f"a{i}", "north", f"{family} camera"],
            [f"b{i}", "south", f"new {family} {chance.choice(names[500:])}"],
        ]
    found = kg_lnn.resolve(graph_of(rows))
    assert "not (shop(X) = shop(Y))" in found.model.rules()[0].text
    assert pairs_of(found) == {frozenset([f"a{i}", f"b{i}"]) for i in range(200)}


def test_neighbours_decide_among_namesakes():
    nodes, links, same = messy.namesakes(600)
    rows = [list(nodes[0]), *(list(node.values()) for node in nodes)]
    alone, linked = (kg_lnn.resolve(graph_of(rows, own)) for own in ([], links))
    assert f1(pairs_of(linked), pairs_of(same)) > max(0.85, f1(pairs_of(alone), pairs_of(same)) + 0.1)
    assert "studies(X,A), studies(Y,A)" in linked.model.rules()[0].text


def test_decisions_teach_the_next_run(tmp_path):
    names = messy.words(random.Random(0), 300)
    rows = [[":ID", "name"], *([f"n{i}", f"{name} Hotel"] for i, name in enumerate(names))]
    rows += [[f"slip{i}", f"{names[i][:2]}y{names[i][2:]} Hotel"] for i in range(15)] + [
        [f"copy{i}", f"{names[i]} HOTEL"] for i in range(20, 25)
    ]
    assert len(kg_lnn.resolve(graph_of(rows))) > 15
    (review := tmp_path / "review.csv").write_text(
        "decision,head,relation,tail\n" + "".join(f"reject,n{i},same_as,slip{i}\n" for i in range(10))
    )
    assert pairs_of(kg_lnn.resolve(graph_of(rows), review=review)) == {
        frozenset([f"n{i}", f"copy{i}"]) for i in range(20, 25)
    }


def test_labelled_rules_print_parse_explain_and_refuse_export(customers):
    rows, same = customers
    graph = graph_of(rows, same[::2])
    model = kg_lnn.learn(graph, targets="same_as")
    (rule, *_), new = model.rules(), list(model.infer(graph))
    assert "X is like Y" in rule.words and rule.formula.startswith("# In rule 1, X ~ Y is ")
    assert len(pairs_of(new) & pairs_of(same)) > 0.95 * len(new) > 0.8 * len(same) / 3
    assert [one.score for one in model.score(graph, new)] == pytest.approx([one.score for one in new])
    again = kg_lnn.learn(graph, rules=["same_as(A,B) <- street(B) ~ street(A), born(A) ~ born(B)"])
    assert again.rules()[0].text == "same_as(X,Y) <- street(X) ~ street(Y), born(X) ~ born(Y)"
    fact = next(again.infer(graph))
    why, by_key = again.explain(graph, fact), {row[0]: row for row in rows}
    assert why.score == pytest.approx(why.bias + why.rules[0].contribution)
    assert {(key, "street", by_key[key][4]) for key in (fact.head, fact.tail) if by_key[key][4]} <= set(
        why.rules[0].paths[0]
    )
    for format in ("cypher", "sparql", "shacl", "datalog", "anyburl"):
        with pytest.raises(
            kg_lnn.KgLnnError, match=rf"{format} cannot express ~, as in same_as\(X,Y\) <- street"
        ):
            again.export(format)


def test_any_relation_may_compare_values():
    chance = random.Random(0)
    firms = [f"{a} {b}" for a, b in zip(*(messy.words(chance, 60) for _ in range(2)), strict=True)]
    rows = [[":ID", "name", "vendor"], *([f"f{i}", f"{firm} Ltd", ""] for i, firm in enumerate(firms))]
    rows += [[f"bill{i}", "", firms[i % 60][:-1].upper()] for i in range(300)]
    facts = [(f"bill{i}", "paid_to", f"f{i % 60}") for i in range(300)]
    graph = graph_of(rows, facts[:55] + facts[115:])
    model = kg_lnn.learn(graph, targets="paid_to", rules=["paid_to(X,Y) <- vendor(X) ~ name(Y)"])
    assert pairs_of(model.infer(graph, min_confidence=0.6)) == pairs_of(facts[55:115])
    once = graph_of(rows[:121], facts[:50])
    model = kg_lnn.learn(once, targets="paid_to")
    assert model.rules()[0].text == "paid_to(X,Y) <- vendor(X) ~ name(Y)"
    assert model.predict(once, relation="paid_to", head="bill55")[0].entity == "f55"


@pytest.mark.parametrize(
    "body", ["not (p(X) ~ p(Y)), same_as(Y,X)", "same_as(X,A), p(A) ~ p(Y)", 'p(X) ~ "a"']
)
def test_other_uses_of_the_literal_are_refused(body):
    with pytest.raises(kg_lnn.KgLnnError, match="no usable rule"):
        kg_lnn.learn(graph_of("id,p\na,x\nb,y", [("a", "same_as", "b")]), rules=[f"same_as(X,Y) <- {body}"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Q1\tp\tQ2\nQ2\tp\tQ3\n", "no values to compare"),
        (":ID,name\n" + "".join(f"n{i},item\n" for i in range(50)), "no value tells the nodes apart"),
    ],
)
def test_a_source_with_nothing_to_compare_gets_the_cause(cli, text, message):
    assert message in cli("resolve", "-", input=text, status=1).stderr


def test_the_file_of_pairs_reads_back_and_users_text_stays_text(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("graph.tsv").write_text("=Acme\tin\tUS\n=Acme Inc.\towns\tZeta\n")
    cli("resolve", "graph.tsv", "-o", "same.csv")
    header, row = Path("same.csv").read_text("utf-8-sig").splitlines()
    assert header.startswith("head,relation,tail,probability,cluster,reason") and row.startswith(
        "'=Acme,same_as,'=Acme Inc.,"
    )
    assert read("graph.tsv", merge="same.csv").entities == ("=Acme", "US", "Zeta")
    assert (
        "would be overwritten"
        in cli("resolve", "graph.tsv", "--merge", "same.csv", "-o", "same.csv", status=2).stderr
    )


def test_relations_are_synonyms_or_inverses_by_names_pairs_and_types():
    deals = [(f"a{i}", f"b{i}") for i in range(12)]
    facts = [
        (a, name, b)
        for name, own in {"acquired": deals[:9], "bought": deals[3:], "ACQUIRES": [("c", "d")]}.items()
        for a, b in own
    ]
    facts += [
        ("f", "acquired_by", "e"),
        ("g", "acquiring", "h"),
        ("g", "rdf:type", "Pupil"),
        ("a0", "rdf:type", "Firm"),
    ]
    facts += [
        (f"{sex}{i}", name, f"c{i}")
        for i in range(9)
        for sex, name in (("m", "mother"), ("m", "parent"), ("f", "parent"))
    ]
    found = {
        (one.head, one.relation, one.tail)
        for one in kg_lnn.resolve(read(facts), relations=True)
        if one.tail in ("acquired", "bought", "parent")
    }
    assert found == {
        ("ACQUIRES", "synonym_of", "acquired"),
        ("acquired_by", "inverse_of", "acquired"),
        ("acquired", "synonym_of", "bought"),
    }


@pytest.mark.parametrize(
    ("name", "least"), [("whole-dblp-acm", 0.97), ("whole-abt-buy", 0.85), ("whole-cora", 0.8)]
)
def test_public_records_are_resolved_without_labels(data, name, least):
    with gzip.open(data / "matching" / name / "truth.tsv.gz", "rt") as file:
        true = pairs_of(tuple(line.split()) for line in file)
    assert f1(pairs_of(kg_lnn.resolve(read(data / "matching" / name / "nodes.csv.gz"))), true) >= least


def test_a_public_graph_without_duplicates_gives_none(data):
    assert not kg_lnn.resolve(read(*sorted((data / "neo4j/air-routes").glob("*.csv"))))


def test_a_review_adds_synonyms_that_nothing_shows(tmp_path):
    (review := tmp_path / "review.csv").write_text(
        "decision,head,relation,tail\naccept,bought,synonym_of,acquired\n"
    )
    found = kg_lnn.resolve(
        read([("a", "bought", "b"), ("c", "acquired", "d")]), relations=True, review=review
    )
    assert found.clusters == [["bought", "acquired"]]


def test_a_few_copies_do_not_make_look_alikes_duplicates():
    names = messy.words(random.Random(0), 1500)
    towns = [f"{name} Heights" for name in names] + [f"West {name} Heights" for name in names[:40]]
    rows = [[":ID", "name"], *([f"n{i}", town] for i, town in enumerate([*towns, *towns[100:160]]))]
    found = kg_lnn.resolve(graph_of(rows))
    assert not [one for one in found if "West" in one.reason]
    assert pairs_of(found) >= {frozenset([f"n{100 + i}", f"n{len(towns) + i}"]) for i in range(60)}
