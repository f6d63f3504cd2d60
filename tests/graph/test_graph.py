import pickle

import pytest
import torch
from hypothesis import given
from support.guides import SAMPLES
from support.strategies import fact_lists, graph_of, type_sets
from torch_geometric.data import HeteroData

import kg_lnn
from kg_lnn import Graph, KgLnnError
from kg_lnn.connectors import read


def contents(graph):
    arrays = graph._indexed
    return list(graph), graph.entities, arrays.types, arrays.typed.tolist(), arrays.vocabulary


@given(fact_lists, type_sets)
def test_hetero_data_loses_nothing(facts, types):
    graph = graph_of(facts, types)
    data = graph.to_hetero_data()
    assert data.validate()
    assert contents(Graph.from_hetero_data(data)) == contents(graph)


def test_labels_and_awkward_names_survive_hetero_data(tmp_path):
    (tmp_path / "g.ttl").write_text(
        """@prefix e: <http://e.example/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        e:a e:x.y e:b ; <http://e.example/x#y> e:c ; e:x__y e:a ; a e:T, e:keys ; rdfs:label "Zoë" ."""
    )
    graph = read(tmp_path / "g.ttl", [(("Person", "Ray"), "acted in", ("Movie", "Ray"))])
    data = graph.to_hetero_data()
    assert all(
        name.isidentifier() and "__" not in name for edge_type in data.edge_types for name in edge_type
    )
    assert contents(Graph.from_hetero_data(data)) == contents(graph)
    assert len(graph.entities) == 5


def test_any_hetero_data_can_be_learned_from():
    data = HeteroData()
    data["author"].x, data["paper"].num_nodes = torch.zeros(12, 1), 12
    data["author", "writes", "paper"].edge_index = torch.arange(12).repeat(2, 1)
    data["paper", "by", "author"].edge_index = torch.arange(11).repeat(2, 1)
    (fact,) = kg_lnn.learn(data).infer(data)
    assert (fact.head, fact.relation, fact.tail) == (("paper", 11), "by", ("author", 11))


def test_an_edge_to_a_missing_node_is_refused():
    data = HeteroData()
    data["a"].num_nodes = 2
    data["a", "r", "a"].edge_index = torch.tensor([[0], [2]])
    with pytest.raises(KgLnnError, match="does not exist"):
        Graph.from_hetero_data(data)


@pytest.mark.parametrize("item", [("a", "b"), ("a", "", "c"), ("a", "r", 1.5), ("a", "r", None), 7])
def test_a_malformed_triple_is_refused(item):
    with pytest.raises(KgLnnError, match="must be"):
        read([item])


def test_hetero_data_that_release_0_1_saved_loads_and_converts_back():
    graph = Graph.from_hetero_data(torch.load(SAMPLES / "hetero-0.1.pt", weights_only=False))
    assert list(graph) == [("http://example.org/a", "http://example.org/p", "http://example.org/b")]
    assert graph._indexed.origin.kind == "rdf"
    assert b"kg_lnn" not in pickle.dumps(graph.to_hetero_data())
    assert Graph.from_hetero_data(graph.to_hetero_data())._indexed.origin == graph._indexed.origin
