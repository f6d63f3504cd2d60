import itertools
import random
from pathlib import Path

import countries
import gridworld
import pytest
import toy_database
from hypothesis import given, settings
from hypothesis import strategies as st
from support import templates as slow
from support.effort import examples
from support.gpu import watched_gpu
from support.strategies import fact_lists, type_sets

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn.connectors import read
from kg_lnn.templates import Predicate, Slot, Template

UNCLE = "uncle(X, Y) <- ?P(X, Z) and ?Q(Z, Y)"


@st.composite
def graded_graphs(draw):
    """A graph, and the truth of each of its facts and types."""
    facts, types = draw(fact_lists), draw(type_sets) | {("a", "S")}
    rows = [(*fact, draw(st.sampled_from([1, 1, 0.8, 0.3]))) for fact in facts]
    truths = {fact: max(row[3] for row in rows if row[:3] == fact) for fact in facts} | dict.fromkeys(
        types, 1
    )
    return read([*rows, *((node, "rdf:type", name) for node, name in types)]), truths


def without(truths, fact):
    return {key: truth for key, truth in truths.items() if key != fact}


def test_the_toy_database_gives_its_facts_at_every_node():
    both, joined = {("1", "2"), ("1", "5")}, "?P(X,Y), ?Q(Y,Z)"
    assert toy_database.TEMPLATE.ground(read(toy_database.FACTS)) == {
        "?P(X,Y)": both,
        "?Q(Y,Z)": {("2", "5")},
        joined: {("1", "2", "5")},
        f"exists Y: {joined}": {("1", "5")},
        "?O(X,Z)": both,
        f"({joined}) or ?O(X,Z)": both,
        "S(X,Z)": both,
    }


@settings(max_examples=examples(120))
@given(slow.template_models(), graded_graphs())
def test_message_passing_equals_trying_every_assignment(model, graded):
    (graph, truths), rules = graded, model._learned.relations["p"]
    nodes, pairs = graph.entities, list(itertools.product(graph.entities, repeat=2))
    expected = {(h, t): slow.score(rules, without(truths, (h, "p", t)), nodes, h, t) for h, t in pairs}
    assert [fact.score for fact in model.score(graph, [(h, "p", t) for h, t in pairs])] == pytest.approx(
        list(expected.values())
    )
    generated = {
        (h, t): expected[h, t]
        for h, t in pairs
        if (h, "p", t) not in truths
        and (h != t or rules.self_loops)
        and slow.generated_score(slow.formula_of(rules), truths, nodes, {"X": h, "Y": t}) is not None
    }
    assert {(f.head, f.tail): f.score for f in model.infer(graph, min_confidence=0)} == pytest.approx(
        generated
    )
    for answer in model.predict(graph, relation="p", tail=nodes[0]):
        if (answer.entity, "p", nodes[0]) not in truths:
            assert answer.score == pytest.approx(expected[answer.entity, nodes[0]])


@given(slow.template_models(unary=True), graded_graphs())
def test_a_type_is_scored_as_by_trying_every_assignment(model, graded):
    (graph, truths), rules = graded, model._learned.relations["T"]
    found = model.score(graph, [(node, "rdf:type", "T") for node in graph.entities])
    expected = [
        slow.score(rules, without(truths, (node, "T")), graph.entities, node) for node in graph.entities
    ]
    assert [fact.score for fact in found] == pytest.approx(expected)


@given(slow.template_models(), graded_graphs())
def test_a_templates_explanation_adds_up_and_shows_real_facts(model, graded):
    graph, truths = graded
    for fact in itertools.islice(model.infer(graph, min_confidence=0, explain=True), 4):
        why = model.explain(graph, fact)
        assert why.bias + sum(one.contribution for one in why.rules) == pytest.approx(fact.score)
        for path in [fact.path, *(path for one in why.rules for path in one.paths)]:
            assert all((h, r, t) in truths or (r == "rdf:type" and (h, t) in truths) for h, r, t in path)


@given(slow.template_models() | slow.template_models(unary=True))
def test_a_template_model_loads_as_it_was_saved(tmp_path, model):
    model.save(tmp_path / "model.json")
    assert kg_lnn.load(tmp_path / "model.json")._learned == model._learned


def planted(seed):
    """t(X,Y) <- (a(X,Z), b(Z,Y), not c(X,Y)) or d(X,Y), among 20 distractors, with a tenth of the labels flipped."""
    chance, nodes = random.Random(seed), [f"n{i}" for i in range(120)]

    def pairs(count):
        return {(chance.choice(nodes), chance.choice(nodes)) for _ in range(count)}

    edges = {name: pairs(200) for name in ["a", "b", "d", *(f"other{i}" for i in range(20))]}
    chained = sorted({(x, y) for x, z in edges["a"] for w, y in edges["b"] if z == w})
    edges["c"] = set(chance.sample(chained, len(chained) // 3)) | pairs(100)
    true = (set(chained) - edges["c"]) | edges["d"]
    labels = {
        pair: (pair in true) != (chance.random() < 0.1) for pair in sorted({*chained, *true, *pairs(1000)})
    }
    facts = [(x, name, y) for name, listed in edges.items() for x, y in listed]
    return facts, *(
        [(x, "t", y) for (x, y), label in labels.items() if label == kind] for kind in (True, False)
    )


@pytest.mark.slow
def test_a_planted_rule_with_and_or_and_not_is_recovered():
    template, found = "t(X, Y) <- (?P(X, Z) and ?Q(Z, Y) and not ?N(X, Y)) or ?O(X, Y)", []
    for seed in range(10):
        facts, positives, negatives = planted(seed)
        model = kg_lnn.learn(read(facts + positives), template=template, negatives=negatives, seed=seed)
        found.append([rule.text for rule in model.rules()])
    assert found.count(["t(X,Y) <- a(X,Z), b(Z,Y), not c(X,Y)", "t(X,Y) <- d(X,Y)"]) >= 9, found


@pytest.mark.slow
def test_gridworld_learns_to_go_where_the_target_is_and_no_obstacle():
    model = gridworld.learn_policy(gridworld.random_cells(20, 3, random.Random(1)))
    assert {rule.text for rule in model.rules()} == {
        f"go_{way}(X) <- cell(X), not obstacle_{way}(X), target_{way}(X)" for way in gridworld.MOVES
    }
    unseen = gridworld.random_cells(50, 12, random.Random(2))
    by_rule = gridworld.rule_reward(unseen)
    assert gridworld.learned_reward(model, unseen) >= by_rule - 0.01 * abs(by_rule)


@pytest.mark.parametrize(
    ("task", "least", "body"),
    [
        ("s1", 0.99, "locatedIn(A,Y)"),
        ("s2", 0.9, "neighborOf("),
        ("s3", 0.9, "neighborOf(X,V1), locatedIn(V1,V3), locatedIn(V3,Y)"),
    ],
)
def test_countries_are_located(data, task, least, body):
    precision, rule = countries.solve(data, task, seed=0, split="valid")
    assert precision >= least
    assert body in rule


def test_a_template_file_works_with_every_command(family_files, cli):
    Path("uncle.txt").write_text(
        f"# Two steps\r\n{UNCLE}\r\n?P in {{brother, sister}}\r\n?Q in {{parent, spouse}}", "utf-8-sig"
    )
    cli("learn", "family.tsv", "-o", "m.json", "--template", "uncle.txt")
    printed = cli("rules", "m.json").stdout
    assert "uncle(X,Y) <- brother(X,Z), parent(Z,Y)" in printed
    assert "AND, beta" in printed
    missing = [line for line in Path("missing.tsv").read_text("utf-8").splitlines() if "\tuncle\t" in line]
    inferred = cli("infer", "m.json", "family.tsv").stdout
    assert sum(line in inferred for line in missing) >= 0.7 * len(missing)
    head, _, tail = next(line for line in missing if line in inferred).split("\t")
    assert (
        tail
        in cli("predict", "m.json", "family.tsv", "--relation", "uncle", "--head", head, "--top", 3).stdout
    )
    assert f"brother({head}, " in cli("explain", "m.json", "family.tsv", "--fact", head, "uncle", tail).stdout
    Path("asked.tsv").write_text("\n".join(missing), "utf-8")
    assert len(cli("score", "m.json", "family.tsv", "--facts", "asked.tsv").stdout.splitlines()) == 1 + len(
        missing
    )
    assert kg_lnn.load("m.json").evaluate(read("family.tsv"), read("asked.tsv"))["mrr"] > 0.7


def test_a_template_built_in_python_equals_its_text(family_graph):
    first = Slot("P", ["brother", Predicate("sister").inverse])
    built = Template(
        Predicate("uncle")("X", "Y")
        << (first("X", "Z") & Slot("Q")("Z", "Y") & ~Predicate("parent")("X", "Y"))
    )
    text = f"{UNCLE} and not parent(X, Y)\n?P in {{brother, sister^-1}}"
    assert (
        kg_lnn.learn(family_graph, template=built)._learned
        == kg_lnn.learn(family_graph, template=text)._learned
    )


def test_an_intermediate_predicate_is_learned_through_its_use(family_graph):
    template = "step(A, B) <- ?P(A, B)\ngrandparent(X, Y) <- step(X, Z) and step(Z, Y)\n?P in {spouse, parent, brother}"
    (rule,) = kg_lnn.learn(family_graph, template=template).rules()
    assert rule.text == "grandparent(X,Y) <- parent(X,Z), parent(Z,Y)"


@pytest.mark.gpu
def test_chains_are_learned_on_a_gpu_with_no_tensor_on_the_wrong_device(family_graph):
    options = {"targets": "uncle", "template": "chain:2", "threads": 1}
    with watched_gpu() as gpu:
        on_gpu = kg_lnn.learn(family_graph, device="cuda", **options)
    on_cpu = kg_lnn.learn(family_graph, device="cpu", **options)
    assert gpu.operations > 1000
    assert [rule.text for rule in on_gpu.rules()] == [rule.text for rule in on_cpu.rules()]
    assert "brother(X,A)" in on_cpu.rules()[0].text


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("uncle(X, Y) <- ?P(X, Z) and\n and ?Q(Z, Y)", "template:2:2: expected"),
        ("uncle(X, Y) <- brohter(X, Y)", "template:1:16: unknown relation 'brohter'; nearest: 'brother'"),
        (f"{UNCLE}\n?P in {{brother, sistr}}", "template:2:17: unknown relation 'sistr'"),
        ("\nuncle(X, Y) <- ?P(X, Z)", "template:2:1: the head's variable Y is unbound"),
        ("uncle(X, Y) <- not parent(X, Y)", "template:1:1: X is unbound"),
        (f"{UNCLE}\nalpha = 0.6", "template:1:16: .* 0.67 is the smallest"),
        ("uncle(X, Y) <- " + "not " * 30 + "parent(X, Y)", "limited to 20 levels"),
        ("chain:9", "from 1 to 6 slots"),
    ],
)
def test_a_bad_template_is_refused_with_its_place(family_graph, template, message):
    with pytest.raises(KgLnnError, match=message):
        kg_lnn.learn(family_graph, template=template)


def test_a_join_too_large_for_memory_is_refused_with_its_place():
    graph = read([(f"n{i}", name, "hub") for i in range(5000) for name in "rt"])
    with pytest.raises(KgLnnError, match=r"template:1:\d+: the join at r\(.*too large for memory"):
        kg_lnn.learn(
            graph,
            template="t(X, Y) <- r(X, Y), r(A, Y), r(B, Y), r(C, Y), not t(A, B), not t(B, C), not t(A, C)",
        )


_words = ["p(X,Y)", "<-", "q(X,Z)", "?P(Z,Y)", "and", "or", "not", "(", ")", ",", "?P in {q, not p^-1}",
          "X in S", "S(X)", '"\\', "\n", "h(A,B)", "h(X,Y)", "alpha = 1", "r(_,Y)"]  # fmt: skip


@settings(max_examples=examples(400))
@given(st.lists(st.sampled_from(_words), max_size=9).map(" ".join) | st.text(max_size=20), st.booleans())
def test_any_text_is_a_template_or_a_clear_error(text, with_head):
    graph = read([("a", "p", "b"), ("a", "q", "c"), ("c", "r", "b"), ("a", "rdf:type", "S")])
    try:
        assert Template("p(X,Y) <- " * with_head + text).ground(graph)
    except KgLnnError as error:
        assert str(error).startswith("template")
