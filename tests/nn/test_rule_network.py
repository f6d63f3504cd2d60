"""The torch module against the engine, the exported queries, autograd, and PyG's usual recipe."""

import copy
import itertools
import random

import numpy as np
import pyoxigraph
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sparql_tools import EX, nquads, with_iris
from support import theories
from support.gpu import GPU, watched_gpu
from support.strategies import damped_models, graph_of, models, type_sets
from support.templates import template_models
from torch_geometric.data import HeteroData
from torch_geometric.transforms import RandomLinkSplit, ToUndirected

import kg_lnn
from kg_lnn._base.feasible_region import classical_constraints
from kg_lnn._rules.formulas import nodes_in
from kg_lnn._rules.tree import And, Branch, Clause, Or
from kg_lnn.nn import RuleNetwork

ranked_theories = st.builds(
    theories.theory_model,
    st.lists(
        theories.clause_texts(), min_size=1, max_size=3, unique_by=lambda t: frozenset(theories.clause(t))
    ),
    damped_models,
)
any_models = models | theories.theory_models | ranked_theories | template_models()
LIKES, UNCLE = ("user", "likes", "film"), ("entity", "uncle", "entity")
CHAIN = "uncle(X,Y) <- (?P(X,A), ?Q(A,Y)) or ?R(X,Y)"


def in_one_store(graph):
    """As a HeteroData with a single node type, so that one call can ask about all pairs."""
    data, indexed = HeteroData(), graph._indexed
    data["entity"].num_nodes, data["entity"].name = len(graph.entities), list(graph.entities)
    data["entity"].types = [
        tuple(name for name in indexed.types if i in indexed.members_of(name))
        for i in range(len(graph.entities))
    ]
    for i, name in enumerate(graph.relations):
        data["entity", name, "entity"].edge_index = torch.tensor(indexed.pairs(i).T).long()
    return data


def with_truths(data):
    for edges in data.edge_stores:
        edges.truth = torch.ones(edges.edge_index.shape[1], dtype=torch.float64, requires_grad=True)
    return data


def all_pairs(graph):
    return torch.tensor(list(itertools.product(range(len(graph.entities)), repeat=2))).T


def scores(model, graph, relation, pairs):
    facts = [(graph.entities[h], relation, graph.entities[t]) for h, t in pairs.T.tolist()]
    return [fact.score for fact in model.score(graph, facts)]


@given(any_models, theories.facts_with_constants, type_sets)
def test_the_module_the_engine_and_a_query_give_equal_scores(model, facts, types):
    graph = graph_of(facts, types)
    network, pairs = RuleNetwork(model, ("entity", "p", "entity")).eval(), all_pairs(graph)
    expected = scores(model, graph, "p", pairs)
    for data in (in_one_store(graph), with_truths(in_one_store(graph))):
        logits = network(data, pairs).tolist()
        assert logits == pytest.approx(expected, abs=1e-4)
    store = pyoxigraph.Store()
    store.load(nquads(facts, types), pyoxigraph.RdfFormat.N_QUADS)
    queried = {
        tuple(row[end].value.removeprefix(EX) for end in ("head", "tail")): float(row["score"].value)
        for row in store.query(with_iris(model).export("sparql", min_confidence=0))
    }
    by_pair = dict(zip(itertools.product(graph.entities, repeat=2), logits, strict=True))
    assert queried == pytest.approx(
        {(f.head, f.tail): by_pair[f.head, f.tail] for f in model.infer(graph, min_confidence=0)}, abs=1e-4
    )


@pytest.fixture(scope="module")
def uncle_models(family_graph, family_model, wide_model):
    return {
        "theory": family_model,
        "wide": wide_model,
        "template": kg_lnn.learn(family_graph, template=CHAIN),
    }


def labelled(graph):
    known = torch.tensor(graph._indexed.pairs(graph.relations.index("uncle")).T).long()
    others = torch.randint(len(graph.entities), known.shape, generator=torch.Generator().manual_seed(0))
    return torch.cat([known, others], 1), torch.cat([torch.ones(known.shape[1]), torch.zeros(known.shape[1])])


@pytest.mark.parametrize("kind", ["theory", "wide", "template"])
def test_any_steps_keep_the_constraints_and_the_model_gives_the_networks_scores(
    kind, uncle_models, family_graph, tmp_path
):
    network, data, (pairs, labels) = (
        RuleNetwork(uncle_models[kind], UNCLE),
        in_one_store(family_graph),
        labelled(family_graph),
    )
    assert network.to_model().rules() == uncle_models[kind].rules()
    network(data, pairs)
    torch.manual_seed(0)
    network.free.data += 0.3 * torch.randn_like(network.free)
    optimiser = torch.optim.SGD(network.parameters(), lr=0.5)
    torch.nn.functional.binary_cross_entropy_with_logits(network(data, pairs), labels).backward()
    assert network.free.grad.abs().sum() > 0
    optimiser.step()

    network.to_model().save(tmp_path / "model.json")
    trained = kg_lnn.load(tmp_path / "model.json")
    assert network(data, pairs).tolist() == pytest.approx(
        scores(trained, family_graph, "uncle", pairs), abs=1e-4
    )
    rules = trained._learned.relations["uncle"]
    operators = [
        *rules.weights(Clause),
        *(n for one in rules.weights(Branch) for n in nodes_in(one) if isinstance(n, And | Or)),
    ]
    assert operators or kind == "wide"
    for one in operators:
        rows, bounds = classical_constraints(len(one.weights), rules.alpha)
        assert (rows @ [one.beta, *one.weights] <= bounds + 1e-9).all()
    assert rules.confidence != uncle_models[kind]._learned.relations["uncle"].confidence
    assert copy.deepcopy(network)(data, pairs).tolist() == network(data, pairs).tolist()


def test_a_clause_is_the_constrained_and_of_its_graded_literals():
    model = theories.theory_model(["p(X,Y) <- q(X,A), r(A,Y), r(Y,X)"])
    graph = graph_of([tuple(fact) for fact in ("aqb", "brc", "cra", "bpa")])
    data = with_truths(in_one_store(graph))
    data["q"].truth.data[:], data["r"].truth.data[:] = 0.9, torch.tensor([0.8, 0.7])
    (clause,) = model._learned.relations["p"].weights(Clause)
    logit = RuleNetwork(model, ("entity", "p", "entity"))(data, torch.tensor([[0], [2]]))
    (weight, _), truths = clause.weights, np.array([0.9 * 0.8, 0.7])
    assert 0 < logit.item() == pytest.approx((clause.beta - weight * (1 - truths).sum()) / 8, abs=1e-6)
    logit.backward()
    assert data["q"].truth.grad.tolist() == pytest.approx([weight * 0.8 / 8])
    assert data["r"].truth.grad.tolist() == pytest.approx([weight * 0.9 / 8, weight / 8])


@pytest.mark.parametrize("kind", ["theory", "wide", "template"])
def test_gradients_reach_edges_that_are_wholly_true(kind, uncle_models, family_graph):
    data, (pairs, _) = with_truths(in_one_store(family_graph)), labelled(family_graph)
    network = RuleNetwork(uncle_models[kind], UNCLE)
    with torch.inference_mode():  # This must leave nothing behind that autograd refuses.
        network(data, pairs)
    network(data, pairs).sum().backward()
    assert data["brother"].truth.grad.max() > 0


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["theory", "wide", "template"])
def test_data_on_a_gpu_is_scored_there(kind, uncle_models, family_graph):
    network, data, (pairs, _) = (
        RuleNetwork(uncle_models[kind], UNCLE),
        in_one_store(family_graph),
        labelled(family_graph),
    )
    expected = network(data, pairs).tolist()
    with watched_gpu(), torch.no_grad():
        logits = network(data.apply(lambda tensor: tensor.to(GPU), "edge_index"), pairs.to(GPU))
        assert logits.device == GPU
        assert logits.tolist() == pytest.approx(expected, abs=1e-5)


@pytest.fixture(scope="module")
def splits():
    """Users like most films of their own genre."""
    chance, data = random.Random(0), HeteroData()
    data["user"].num_nodes, data["film"].num_nodes, data["genre"].num_nodes = 80, 40, 8
    likes = [
        (user, film)
        for user in range(80)
        for film in range(40)
        if film % 8 == user % 8 and chance.random() < 0.9
    ]
    data[LIKES].edge_index = torch.tensor(likes).T
    data["film", "in", "genre"].edge_index = torch.stack([torch.arange(40), torch.arange(40) % 8])
    torch.manual_seed(0)
    random.seed(0)
    return RandomLinkSplit(edge_types=LIKES, rev_edge_types=("film", "rev_likes", "user"))(
        ToUndirected()(data)
    )


def test_reversed_copies_are_learned_from_only_if_they_are_named(splits):
    model = kg_lnn.learn(splits[0], effort="quick")
    assert set(model.summary()) == {"likes", "in"}
    assert model.rules("likes") and not any("rev_" in rule.text for rule in model.rules(ranking=True))
    assert (
        kg_lnn.learn(splits[0], targets="rev_likes", effort="quick").rules()[0].text
        == "rev_likes(X,Y) <- likes(Y,X)"
    )


def test_a_template_trains_in_pygs_recipe_with_an_optimiser_that_was_made_before_it_saw_data(splits):
    (train, _, test), network = splits, RuleNetwork("likes(X,Y) <- likes(X,A), ?P(A,B), ?Q(B,Y)", LIKES)
    optimiser, losses = torch.optim.Adam(network.parameters(), lr=0.1), []
    for _ in range(10):
        optimiser.zero_grad()
        logits = network(train, train[LIKES].edge_label_index)
        losses.append(torch.nn.functional.binary_cross_entropy_with_logits(logits, train[LIKES].edge_label))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.8 * losses[0]
    logits, is_true = network(test, test[LIKES].edge_label_index), test[LIKES].edge_label > 0
    assert (logits[is_true][:, None] > logits[~is_true]).float().mean() > 0.85


def test_edges_that_change_in_place_are_read_again(family_graph, family_model):
    network, data, (pairs, _) = (
        RuleNetwork(family_model, UNCLE),
        in_one_store(family_graph),
        labelled(family_graph),
    )
    before = network(data, pairs)
    data["brother"].edge_index[1] = 0
    assert not torch.equal(before, network(data, pairs))


@pytest.mark.parametrize(
    ("edge_type", "pairs", "message"),
    [
        (UNCLE, torch.tensor([[0], [10**6]]), "does not exist"),
        (UNCLE, torch.zeros(3, 2, dtype=torch.long), r"shape \[2, pairs\]"),
        (("entity", "unkle", "entity"), torch.tensor([[0], [1]]), "no edge type"),
        ("uncle", None, "an edge type is"),
    ],
)
def test_a_wrong_call_names_its_cause(edge_type, pairs, message, family_graph, family_model):
    with pytest.raises(kg_lnn.KgLnnError, match=message):
        RuleNetwork(family_model, edge_type)(in_one_store(family_graph), pairs)
