"""What a Python user has at hand works where a graph, facts or a name is expected."""

import numpy as np
import pandas
import pytest
import torch
from support.judges import triple
from support.theories import theory_model
from torch_geometric.data import Data

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn.connectors import read, write


def test_read_takes_a_pyg_graph(family_graph):
    assert list(read(family_graph.to_hetero_data())) == list(family_graph)
    assert list(read(Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2))) == [
        (("entity", 0), "0", ("entity", 1))
    ]


def test_whole_numbers_name_entities():
    graph, model = read([(1, "q", np.int64(2)), (3, "p", 4)]), theory_model(["p(X,Y) <- q(X,Y)"])
    assert model.predict(graph, relation="p", head=1, top=1)[0].entity == "2"
    assert model.score(graph, [(1, "p", torch.tensor(2))])[0].score > 0
    assert read(np.array([[1, 0, 2]])).relations == ("0",)
    with pytest.raises(KgLnnError, match="an entity must be"):
        model.predict(graph, relation="p", head=1.5)


def test_data_frames_give_facts_and_decisions(family_model, family_graph):
    facts = list(family_model.infer(family_graph, explain=True))
    frame, triples = pandas.DataFrame(facts), list(map(triple, facts))
    assert family_model.score(family_graph, frame) == family_model.score(family_graph, triples)
    assert family_model.evaluate(family_graph, frame, known=frame[:0]) == family_model.evaluate(
        family_graph, triples
    )
    frame["decision"] = frame.index < 3
    assert list(map(triple, family_model.infer(family_graph, review=frame))) == triples[:3]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_template_is_learned_and_explained_with_gradients_off(family_graph, mode):
    with mode():
        model = kg_lnn.learn(family_graph, template="uncle(X, Y) <- ?Q(X, A), parent(A, Y)", threads=1)
        assert len(model.explain(family_graph, next(model.infer(family_graph))).rules[0].paths[0]) == 2


def test_a_second_write_leaves_no_stale_edge(family_model, family_graph):
    data = family_graph.to_hetero_data()

    def edges():
        return sum(one.num_edges for key, one in data.edge_items() if key[1].startswith("inferred_"))

    aunts, uncles = (
        write(family_model.infer(family_graph, targets=name), data) for name in ("aunt", "uncle")
    )
    assert edges() == aunts + uncles
    write(family_model.infer(family_graph, targets="aunt", min_confidence=1), data)
    assert edges() == uncles
    write([next(family_model.infer(family_graph, targets="aunt"))], data)
    assert edges() == 1
