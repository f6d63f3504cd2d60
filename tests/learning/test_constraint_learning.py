"""Constraints that are learned, stated in OWL or given, and undirected relations."""

import itertools
import random

import pytest
from support.strategies import graph_of

import kg_lnn
from kg_lnn._learning.constraints.finding import find_constraints
from kg_lnn.connectors import read


def found_in(graph):
    return {
        (one.kind, *one.predicates)
        for one in find_constraints(graph._indexed, graph._indexed, True, (), ())[0]
    }


def clubs(seed, orient):
    """People of one club know each other, but for a tenth of the pairs. Returns the graph's facts, and those pairs."""
    chance = random.Random(seed)
    club = {f"p{i}": f"c{chance.randrange(50)}" for i in range(300)}
    pairs = [
        orient(pair, chance) for pair in itertools.combinations(club, 2) if club[pair[0]] == club[pair[1]]
    ]
    missing = set(chance.sample(pairs, len(pairs) // 10))
    facts = [
        *((p, "member", c) for p, c in club.items()),
        *((a, "knows", b) for a, b in pairs if (a, b) not in missing),
    ]
    return facts, set(map(frozenset, missing))


@pytest.mark.parametrize("seed", range(10))
def test_a_random_graph_has_no_constraint(seed):
    chance, nodes = random.Random(seed), [f"n{i}" for i in range(50 + 100 * seed)]
    weights = [(1 + i) ** -(seed % 2 / 2) for i in range(len(nodes))]
    facts = [
        (*chance.choices(nodes, weights), f"r{r}", *chance.choices(nodes, weights))
        for r in range(8)
        for _ in range(10 * 2**r)
    ]
    types = [(node, f"K{k}") for k in range(5) for node in chance.sample(nodes, len(nodes) // (2 + k))]
    assert not found_in(graph_of(facts, types))


def test_each_kind_is_learned_despite_a_few_violations():
    chance, people = random.Random(0), [f"p{i}" for i in range(300)]
    facts = [(p, "born_in", f"t{chance.randrange(100)}") for p in [*people, *people[:3]]]
    facts += [(chance.choice(people), "owns", f"car{i}") for i in range(200)]
    for a, b in itertools.combinations(people[:60], 2):
        facts.append(
            (a, chance.choice(["likes", "hates", "avoids"]), b) if chance.random() < 0.5 else (b, "likes", a)
        )
    facts += [
        (p, "cites", q)
        for i, p in enumerate(people)
        for q in chance.sample(people[i + 1 : i + 12], min(8, 299 - i))
    ]
    types = [*((p, "Person") for p in people), *((f"t{i}", "Town") for i in range(100)), ("p0", "Town")]
    found = found_in(graph_of(facts, types))
    assert found >= {
        ("one tail", "born_in"), ("one head", "owns"), ("irreflexive", "likes"), ("asymmetric", "likes"),
        ("exclusive", "avoids", "hates", "likes"), ("disjoint", "Person", "Town"),
        ("domain", "owns", "Person"), ("range", "born_in", "Town"),
    }  # fmt: skip
    assert not found & {("one head", "born_in"), ("one tail", "owns"), ("one tail", "cites")}


@pytest.mark.parametrize(
    "orient",
    [lambda pair, chance: tuple(chance.sample(pair, 2)), lambda pair, _: pair],
    ids=["coin", "order"],
)
def test_a_relation_that_is_stored_once_for_a_pair_is_noticed_and_inferred_once(orient):
    facts, missing = clubs(0, orient)
    model = kg_lnn.learn(graph_of(facts), targets="knows")
    assert model.constraints()[0].text == "undirected knows(X,Y)"
    assert [rule.text for rule in model.rules()] == ["knows(X,Y) <- member(X,A), member(Y,A)"]
    inferred = [frozenset((fact.head, fact.tail)) for fact in model.infer(graph_of(facts))]
    assert (set(inferred), len(inferred)) == (missing, len(missing))
    test = [(a, "knows", b) for a, b in map(sorted, missing)]
    measured = model.evaluate(graph_of(facts), [fact[::-1] for fact in test])["by_confidence"][3]
    assert (measured["precision"], measured["recall"]) == (1, 1)


@pytest.mark.parametrize(("step", "least"), [(1, 1), (-1, 0.8)], ids=["to newer", "to older"])
def test_with_ids_in_time_order_new_links_keep_the_direction(step, least):
    """Links to older ids stay directed, so only the rules tell their direction, and may err."""
    facts, _ = clubs(0, lambda pair, _: pair[::step])
    inferred = list(kg_lnn.learn(graph_of(facts), targets="knows").infer(graph_of(facts), min_confidence=0.6))
    kept = sum(step * (int(fact.tail[1:]) - int(fact.head[1:])) > 0 for fact in inferred)
    assert kept >= least * len(inferred) > 30


def test_no_clause_takes_its_direction_from_the_stored_reverse():
    chance = random.Random(0)
    topics = [sorted(chance.sample(range(100_000), 12)) for _ in range(60)]
    pairs = [pair for topic in topics for pair in itertools.combinations(topic, 2) if chance.random() < 0.72]
    graph = graph_of([(f"p{new:06}", "cites", f"p{old:06}") for old, new in pairs])
    inferred = list(kg_lnn.learn(graph).infer(graph, min_confidence=0.6))
    assert len(inferred) > 500
    assert all(fact.head > fact.tail for fact in inferred)


def test_a_limit_counts_and_may_be_for_one_class():
    chance = random.Random(0)
    facts = [
        (f"{kind}{chance.randrange(9)}", "contains", f"a{i}") for i in range(200) for kind in ("land", "zone")
    ]
    types = [(f"{kind}{i}", kind.title()) for kind in ("land", "zone") for i in range(9)]
    graph = graph_of(facts, [*types, *((f"a{i}", "Airport") for i in range(200))])
    assert {one.text: one.words for one in kg_lnn.learn(graph).constraints() if one.kind == "one head"} == {
        "false <- at least 3 (contains(A,Y))": "At most 2 contains links enter a node.",
        "false <- at least 2 (contains(A,Y), Land(A))": "At most one contains link enters a node from a Land.",
        "false <- at least 2 (contains(A,Y), Zone(A))": "At most one contains link enters a node from a Zone.",
    }


@pytest.mark.parametrize("with_badge", [True, False])
def test_a_limit_gives_way_only_if_the_rules_foretell_its_violations(with_badge, cli, tmp_path):
    """Of 1,500 people, 20 have a second job. Five more have a second badge, and no such job yet."""
    facts = [
        (f"p{i}", name, f"f{i % 40}")
        for i in range(1500)
        for name in ("badge", "works_at")[: 1 + (i % 10 < 9)]
    ]
    facts += [
        (f"p{10 * i}", name, "f1") for i in range(20) for name in ("works_at", "badge")[: 1 + with_badge]
    ]
    facts += [(f"p{10 * i}", "badge", "f1") for i in range(20, 25)]
    (tmp_path / "g.tsv").write_text("".join("\t".join(fact) + "\n" for fact in facts))
    cli("learn", tmp_path / "g.tsv", "--target", "works_at", "-o", tmp_path / "m.json")
    result = cli("infer", tmp_path / "m.json", tmp_path / "g.tsv", "--min-confidence", 0.6)
    assert ("p200\tworks_at\tf1" in result.stdout) == with_badge
    assert (
        "5 facts of works_at that would break false <- works_at(X,Y), works_at(X,A)" in result.stderr
    ) != with_badge


def test_a_direction_that_something_tells_is_kept_unless_the_user_says_otherwise():
    facts, _ = clubs(1, lambda pair, _: pair)
    facts += [(a, "older", b) for a, r, b in facts[::2] if r == "knows"]
    assert {("asymmetric", "knows"), ("undirected", "knows")} & found_in(graph_of(facts)) == {
        ("asymmetric", "knows")
    }
    listed = kg_lnn.learn(
        graph_of(facts), targets="member", undirected="knows", constraints=False, effort="quick"
    ).constraints()
    assert [(one.text, one.source) for one in listed] == [("undirected knows(X,Y)", "given")]


def test_owl_states_constraints_without_any_evidence(tmp_path):
    (tmp_path / "g.ttl").write_text("""
        @prefix : <urn:x:> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
        @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        :father a owl:FunctionalProperty, owl:AsymmetricProperty ; owl:propertyDisjointWith :wed ;
          rdfs:domain :Person ; rdfs:range :Unstated .
        :wed a owl:SymmetricProperty, owl:InverseFunctionalProperty ; rdfs:domain :Town .
        :unused a owl:FunctionalProperty . :Man rdfs:subClassOf :Person . :Person rdfs:subClassOf :Man .
        [] a owl:AllDisjointClasses ; owl:members (:Man :Town :Woman) . :Person owl:disjointWith :Town .
        :a a :Man ; :father :b, :c ; :wed :d . :d a :Woman, :Person . :t a :Town .""")
    model = kg_lnn.learn(read(tmp_path / "g.ttl"), targets="father")
    assert {one.source for one in model.constraints()} == {"owl"}
    assert [one.text for one in model.constraints()] == [
        "undirected wed(X,Y)",
        "false <- father(X,Y), father(X,A)",
        "false <- wed(X,Y), wed(A,Y)",
        "false <- father(X,X)",
        "false <- father(X,Y), father(Y,X)",
        "false <- father(X,Y), wed(X,Y)",
        "false <- at least 2 (Man(X) or Town(X) or Woman(X))",
        "false <- Person(X), Town(X)",
        "false <- father(X,_), not Man(X), not Person(X)",
    ]
    assert [len(one.facts) for one in model.check(read(tmp_path / "g.ttl"))] == [2]


def test_what_rules_prints_can_be_edited_and_given_back_and_a_review_switches_one_off(cli, family_files):
    printed = cli("rules", "rules.json", "--constraints", "--words").stdout
    (family_files / "own.txt").write_text(f"{printed}\n  FALSE :- parent(B,A) and parent(A,B).\r\n")
    (family_files / "off.csv").write_text('decision,rule\noff,"false <- spouse(X,X)"\n')
    cli(
        "learn",
        "family.tsv",
        "--target",
        "spouse",
        "--constraints",
        "own.txt",
        "--review",
        "off.csv",
        "-o",
        "own.json",
    )
    before, after = (
        {one.text: one.source for one in kg_lnn.load(name).constraints()}
        for name in ("rules.json", "own.json")
    )
    assert after == dict.fromkeys(
        {*before, "false <- parent(X,Y), parent(Y,X)"} - {"false <- spouse(X,X)"}, "given"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("false <- parnet(X,X)", "constraints:1: unknown relation 'parnet'; nearest: 'parent'"),
        ("false <- parent(X,A), parent(A,Y)", "no kind of constraint"),
        ('false <- parent(X,"Ada Costa"), parent(X,Y)', "no kind of constraint"),
        ("false <- at least 3 (parent(A,B))", "no kind of constraint"),
        ("false <- at least 3 (parent(X,A), spouse(X,A))", "no kind of constraint"),
        ("false <- not parent(X,Y)", "no kind of constraint"),
        ("parent(X,Y) <- spouse(X,Y)", "constraints:1"),
    ],
)
def test_a_bad_constraint_is_refused(family_graph, text, message):
    with pytest.raises(kg_lnn.KgLnnError, match=message):
        kg_lnn.learn(family_graph, constraints=[text])
