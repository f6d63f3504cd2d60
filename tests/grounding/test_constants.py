"""Rules with a constant in their head, against counting each rule by its definition."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import graph_of

import kg_lnn
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.constants import _MOST_FOR_STEP, ConstantRules, _listed_for_rules
from kg_lnn._grounding.queries import hiding, hiding_nothing
from kg_lnn._rules.tree import FIGURES

NODES = [f"n{i}" for i in range(8)]


def random_graph(seed):
    """Dense enough for many rules to have support."""
    random = np.random.default_rng(seed)
    facts = {(h, r, t) for h in NODES for r in "pqr" for t in NODES if random.random() < 0.25}
    return facts | {("n0", "p", "n1")}, {(node, "A") for node in NODES if random.random() < 0.5}


def conditions(facts, types):
    """Each as (relation, whether the node is the tail, the other end or None), or a type, with its holders."""
    holders = {}
    for head, relation, tail in facts:
        for node, is_tail, other in ((head, False, tail), (tail, True, head)):
            for named in (other, None):
                holders.setdefault((relation, is_tail, named), set()).add(node)
    for node, name in types:
        holders.setdefault((name, None, None), set()).add(node)
    return holders


def slow_figures(facts, types, hidden, node, constant, node_is_head):
    """Of the rules that join `node` to `constant`. Only their support, and what `node` meets, lose the hidden fact."""
    pairs = {(h, t) if node_is_head else (t, h) for h, r, t in facts if r == "p"}
    shown = {(h, t) if node_is_head else (t, h) for h, r, t in facts - hidden if r == "p"}
    still_met, found = conditions(facts - hidden, types), ([], [])
    for condition, holders in conditions(facts, types).items():
        is_listed = condition[2] is None or (len(holders) >= 3 and condition[2] != constant)
        support = sum((one, constant) in shown for one in holders)
        if is_listed and support >= 2 and node in still_met.get(condition, ()):
            others = holders - {node}
            found[0].append(support / (len(others) + 5))
            found[1].append(support / (len(others & {one for one, _ in pairs}) + 5))
    return [x for own in found for x in (*sorted([*own, 0, 0, 0])[:-4:-1], sum(c * c for c in own) / 4)]


@given(st.integers(0, 10_000), st.booleans(), st.booleans())
def test_figures_equal_those_of_each_rule_counted_alone(seed, from_tail, hides):
    facts, types = random_graph(seed)
    graph = graph_of(facts, types)._indexed
    relation, names, ids = graph.relation_ids["p"], graph.entities, graph.entity_ids
    queries = hiding(graph.adjacency, np.array([ids["n0"]]), np.array([ids["n1"]]), [step_of(relation)])
    queries = queries.turned() if from_tail else queries
    queries, hidden = (queries, {("n0", "p", "n1")}) if hides else (hiding_nothing(queries.start), set())
    start, rules = names[queries.start[0]], ConstantRules(graph, relation)
    expected = np.array(
        [
            slow_figures(facts, types, hidden, start, end, not from_tail)
            + slow_figures(facts, types, hidden, end, start, from_tail)
            for end in names
        ]
    )
    ends = np.array([[*range(len(names)), -1]], np.int32)
    cell, figure, value = rules.figures(queries, ends, from_tail=from_tail)
    found = np.zeros(expected.shape)
    found[cell, figure] = value
    np.testing.assert_allclose(found, expected, atol=1e-6)

    weights = dict(zip("XY", np.random.default_rng(seed).normal(size=(2, len(FIGURES), 2)), strict=True))
    holds, graded = np.vstack([weights[end] for end in ("XY" if from_tail else "YX")]).T
    sums = (expected > 0) @ holds + 1000 * expected / (1000 * expected + 61) @ graded
    rows, partner = np.zeros((1, len(names))), np.zeros(1)
    for scores in (rows, partner):
        rules.add_scores(queries, weights, np.array([60.0]), scores, from_tail=from_tail)
    np.testing.assert_allclose(rows[0], sums, atol=1e-4)
    np.testing.assert_allclose(partner, sums[queries.partner], atol=1e-4)


def test_a_hub_meets_only_so_many_conditions():
    facts = [(fan, "likes", f"film{i}") for i in range(200) for fan in ("hub", f"a{i}", f"b{i}")]
    graph = graph_of([*facts, ("c", "likes", "film199")])._indexed
    listed, hub = _listed_for_rules(graph), graph.entity_ids["hub"]
    named = [node for node in listed.node[listed.held[slice(*listed.node_start[hub : hub + 2])]] if node >= 0]
    assert len(named) == _MOST_FOR_STEP
    assert graph.entity_ids["film199"] in named


@pytest.fixture(scope="module")
def migrants():
    """Half of those born in a country speak its language, and few others speak any."""
    random, facts = np.random.default_rng(0), []
    for country, i in itertools.product(range(6), range(40)):
        facts.append((f"person{country}-{i}", "born_in", f"country{country}"))
        if random.random() < 0.4:
            facts.append((f"person{country}-{i}", "speaks", f"language{country}"))
    graph = graph_of(facts)
    silent = [head for head, count in Counter(fact[0] for fact in facts).items() if count == 1]
    return graph, kg_lnn.learn(graph, targets="speaks", max_length=1), silent


def test_rules_with_a_constant_rank_what_no_path_reaches(migrants):
    graph, model, silent = migrants
    best = [model.predict(graph, relation="speaks", head=person)[0].entity for person in silent]
    assert best == [f"language{person[len('person')]}" for person in silent]


def test_an_answer_names_its_rule_with_a_constant(migrants):
    graph, _, silent = migrants
    model = kg_lnn.learn(graph, targets="speaks", max_length=1, rule_set="wide")
    answer = model.predict(graph, relation="speaks", head=silent[0], explain=True)[0]
    assert answer.rule == 'speaks(X,"language0") <- born_in(X,"country0")'
    assert answer.path == ((silent[0], "born_in", "country0"),)


def test_they_survive_saving(migrants, tmp_path):
    graph, model, silent = migrants
    model.save(tmp_path / "model.json")
    again = kg_lnn.load(tmp_path / "model.json")
    assert again.predict(graph, relation="speaks", head=silent[0]) == model.predict(
        graph, relation="speaks", head=silent[0]
    )
    assert "speaks(X,Y) scores higher if constants(Y)" in [rule.text for rule in again.rules(ranking=True)]
