"""Planted rules on values come back as planted, and no rule uses values that were shuffled."""

import random
from datetime import date, timedelta

import company
import pytest
from sparql_tools import EX, literals, nquads

import kg_lnn
from kg_lnn._rules.formulas import comparisons_in
from kg_lnn._tables.options import TableOptions
from kg_lnn.connectors import read
from kg_lnn.connectors._read import read_facts


def graph_of(folder, facts, rows, types=()):
    (folder / "graph.nt").write_text(nquads(facts, types) + literals(rows))
    return read(folder / "graph.nt")


def world(seed):
    """People with values, who work at firms and know others at random, and districts with codes."""
    chance = random.Random(seed)
    codes = [a + b for a in "ABCDEF" for b in "KLMNP"]
    people = {
        f"p{i}": {
            "club": f"club {chance.randrange(120)}",
            "postcode": f"{chance.choice(codes)}{chance.randrange(1000)}",
            "hired": date(2000, 1, 1) + timedelta(chance.randrange(8000)),
            "age": chance.randrange(18, 90),
            "shoe": chance.randrange(36, 47),
        }
        for i in range(400)
    }
    firm = {person: f"f{chance.randrange(80)}" for person in people}
    knows = {(a, b) for a in people for b in chance.sample(sorted(people), 4) if a != b}
    facts = [*((p, "works_at", f) for p, f in firm.items()), *((a, "knows", b) for a, b in sorted(knows))]
    return people, {f"d{code}": {"code": code} for code in codes}, firm, knows, facts


PLANTED = {
    "r(X,Y) <- club(X) = club(Y)": lambda a, b, x, y, firm, knows: x["club"] == y.get("club"),
    "r(X,Y) <- postcode(X) starts with code(Y)": lambda a, b, x, y, firm, knows: (
        x["postcode"][:2] == y.get("code")
    ),
    "r(X,Y) <- works_at(X,A), works_at(Y,A), hired(X) < hired(Y)": lambda a, b, x, y, firm, knows: (
        firm[a] == firm.get(b) and x["hired"] < y["hired"]
    ),
    "r(X,Y) <- knows(X,Y), age(Y) >= 65": lambda a, b, x, y, firm, knows: (a, b) in knows and y["age"] >= 65,
    "r(X,Y) <- knows(X,Y), age(X) - age(Y) >= 18": lambda a, b, x, y, firm, knows: (
        (a, b) in knows and x["age"] - y["age"] >= 18
    ),
    'r(X,"f1") <- age(X) >= 67': lambda a, b, x, y, firm, knows: b == "f1" and x["age"] >= 67,
}


def planted_graph(folder, text, seed, *, shuffled=False):
    """A tenth of the planted facts are missing, and 2% more are noise."""
    people, districts, firm, knows, facts = world(seed)
    chance, ends = random.Random(seed), {**people, **districts, "f1": {}}
    true = [
        (a, "r", b)
        for a, x in people.items()
        for b, y in ends.items()
        if a != b and PLANTED[text](a, b, x, y, firm, knows)
    ]
    facts += [fact for fact in true if chance.random() > 0.1]
    facts += [(chance.choice(sorted(people)), "r", chance.choice(true)[2]) for _ in range(len(true) // 50)]
    if shuffled:
        people = dict(zip(people, chance.sample(list(people.values()), len(people)), strict=True))
    rows = [(node, name, thing) for node, own in (people | districts).items() for name, thing in own.items()]
    return graph_of(folder, facts, rows)


@pytest.mark.parametrize("text", PLANTED)
def test_a_planted_rule_on_values_comes_back(tmp_path, text):
    model = kg_lnn.learn(planted_graph(tmp_path, text, 0), targets="r")
    assert [rule.text for rule in model.rules() if rule.text != "r(X,Y) <- r(Y,X)"] == [text]


@pytest.mark.parametrize("text", PLANTED)
def test_no_rule_uses_shuffled_values(tmp_path, text):
    model = kg_lnn.learn(planted_graph(tmp_path, text, 0, shuffled=True), targets="r", rule_set="short")
    tests = [test for body in model._learned.relations[f"{EX}r"].bodies for test in comparisons_in(body)]
    assert not tests, [rule.text for rule in model.rules()]


def test_an_answer_that_follows_from_values_is_ranked_first(tmp_path):
    graph = planted_graph(tmp_path, "r(X,Y) <- postcode(X) starts with code(Y)", 1)
    model = kg_lnn.learn(graph, targets="r")
    for fact in list(model.infer(graph))[:5]:
        assert model.predict(graph, relation="r", head=fact.head, top=1)[0].entity == fact.tail


@pytest.fixture(scope="module")
def firm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("company")
    company.write_files(folder)
    graph = read(folder / "company.ttl")
    missing = list(read_facts(folder / "company-missing.ttl", TableOptions()))
    return graph, kg_lnn.learn(graph, targets=["mentors", "Lead", "office"]), missing


def test_a_link_a_class_and_a_value_are_each_learned_as_one_clause(firm):
    graph, model, missing = firm
    assert [rule.text for rule in model.rules()] == [
        "Lead(X) <- worked_on(X,A), budget(A) >= 500",
        "mentors(X,Y) <- works_at(X,A), works_at(Y,A), city(X) = city(Y), hired(X) < hired(Y)",
        "office(X) = Y <- works_at(X,A), site(A) = Y",
    ]
    assert {(fact.head, fact.relation, fact.tail) for fact in model.infer(graph)} == set(missing)
    measured = model.evaluate(graph, missing)
    assert (
        measured["hits@1"],
        measured["by_confidence"][3]["precision"],
        measured["by_confidence"][3]["recall"],
    ) == (1, 1, 1)


def test_the_rules_can_be_given_back_and_switched_off(firm, tmp_path):
    graph, model, _ = firm
    again = kg_lnn.learn(graph, rules=[rule.text for rule in model.rules()])
    assert [(r.text, r.support, r.confidence) for r in again.rules()] == [
        (r.text, r.support, r.confidence) for r in model.rules()
    ]
    for rule in model.rules():
        (tmp_path / "review.tsv").write_text(
            f"decision\thead\trelation\ttail\trule\noff\t\t\t\t{rule.text}\n"
        )
        assert not list(model.infer(graph, targets=rule.relation, review=tmp_path / "review.tsv"))


def test_a_value_is_explained_predicted_and_reviewed_by_the_names_that_people_know(firm, tmp_path):
    graph, model, _ = firm
    fact, other, *_ = model.infer(graph, targets="office")
    name = graph.label(fact.head)
    assert model.predict(graph, relation="office", head=name)[0].entity == fact.tail
    assert fact.head in [
        one.entity for one in model.predict(graph, relation="office", tail=str(fact.tail), top=30)
    ]
    why = model.explain(graph, (name, "office", str(fact.tail)))
    assert why.score == fact.score
    assert why.rules[0].paths[0][1][1:] == (f"{EX}site", fact.tail)
    assert model.explain(graph, (name, "office", "Moon")).score == 0
    (tmp_path / "review.csv").write_text(f"decision,head,relation,tail\nreject,{name},office,{fact.tail}\n")
    assert next(model.infer(graph, targets="office", review=tmp_path / "review.csv")) == other
    model.report(graph, tmp_path / "page.html")
    assert name in (tmp_path / "page.html").read_text()


def test_an_excluded_property_is_used_by_no_clause(firm):
    graph, _, _ = firm
    model = kg_lnn.learn(graph, targets="office", exclude="site")
    assert model.rules()
    assert not any("site" in rule.text for rule in model.rules())


def test_a_value_that_nothing_foretells_has_no_rule(firm):
    graph, _, _ = firm
    (entry,) = kg_lnn.learn(graph, targets="hired").summary().values()
    assert "no clause beats its most common value" in entry["no_rule"]


def test_values_follow_from_clauses_that_name_them_and_only_for_their_kind_of_node(tmp_path):
    people, _, _, _, facts = world(2)
    band = {p: "junior" if own["age"] < 40 else "senior" for p, own in people.items()}
    rows = [*((p, "age", own["age"]) for p, own in people.items()), *((f"f{i}", "age", i) for i in range(80))]
    rows += [(p, "band", band[p]) for p in list(people)[40:]]
    graph = graph_of(tmp_path, facts, rows, [(p, "Person") for p in people])
    model = kg_lnn.learn(graph, targets="band")
    assert sorted(rule.text for rule in model.rules()) == [
        'band(X) = "junior" <- Person(X), age(X) <= 39',
        'band(X) = "senior" <- Person(X), age(X) >= 40',
    ]
    assert {f.head.removeprefix(EX): f.tail for f in model.infer(graph)} == {
        p: band[p] for p in list(people)[:40]
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_random_class_has_no_rule(tmp_path, seed):
    people, _, _, _, facts = world(seed)
    chosen = random.Random(seed + 9).sample(sorted(people), 150)
    rows = [(node, name, thing) for node, own in people.items() for name, thing in own.items()]
    graph = graph_of(tmp_path, facts, rows, [(p, "K") for p in chosen])
    negatives = [(p, "rdf:type", "K") for p in people if p not in chosen]
    assert not kg_lnn.learn(graph, targets="K", negatives=negatives).rules()
    assert not list(kg_lnn.learn(graph, targets="K").infer(graph))


def test_a_name_means_a_relation_then_a_property_and_after_a_colon_a_class(tmp_path):
    graph = graph_of(tmp_path, ["apb"], [("a", "country", "NO")], [("b", "country")])
    kinds = {
        name: kg_lnn.learn(graph, targets=name).summary()[f"{EX}country"]["kind"]
        for name in ("country", ":country", "rdf:type")
    }
    assert kinds == {"country": "property", ":country": "class", "rdf:type": "class"}
    with pytest.raises(kg_lnn.KgLnnError, match="both a property and a class"):
        kg_lnn.learn(graph, targets=["country", ":country"])
    with pytest.raises(
        kg_lnn.KgLnnError, match="unknown relation, property or class 'contry'; nearest: 'country'"
    ):
        kg_lnn.learn(graph, targets="contry")


@pytest.mark.parametrize(("task", "least"), [("trains1", 0.98), ("trains3", 0.98), ("zendo2", 0.93)])
def test_the_ilp_tasks_are_solved_with_a_few_clauses(data, task, least):
    def facts(name):
        return list(read_facts(data / "ilp" / task / f"{name}.tsv", TableOptions()))

    graph = read(data / "ilp" / task / "graph.tsv.gz", facts("train"))
    model = kg_lnn.learn(graph, targets=facts("train")[0][2], negatives=facts("train_negatives"))
    inferred, true, false = {fact.head for fact in model.infer(graph)}, facts("test"), facts("test_negatives")
    right = sum(fact[0] in inferred for fact in true) + sum(fact[0] not in inferred for fact in false)
    assert right >= least * len(true + false)
    assert len(model.rules()) <= 6
