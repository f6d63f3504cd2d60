"""Data frames, Parquet files and PyG objects, in and out."""

import pandas
import pytest
import torch
from torch_geometric.data import Data, HeteroData

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn.connectors import read, write


def truths(graph):
    return graph._indexed.graded_edges()[1].tolist()


def test_a_frame_and_its_parquet_file_give_the_same_graph(tmp_path):
    frame = pandas.DataFrame(
        {
            "Target": [7, 8],
            "note": [None, 1.5],
            "Source": ["007", " nan "],
            "Type": pandas.Categorical(["r", "s"]),
            "truth": [0.7, None],
        },
        index=["x", "y"],
    )
    frame.to_parquet(tmp_path / "g.parquet")
    for graph in (read(frame), read(tmp_path / "g.parquet")):
        assert list(graph) == [("007", "r", "7"), ("nan", "s", "8")]
        assert truths(graph) == [0.7, 1]
    assert list(read(pandas.DataFrame([("a", "r", "b")]))) == [("a", "r", "b")]
    assert list(read(frame, columns=["target", "type", "source"])) == [("7", "r", "007"), ("8", "s", "nan")]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"head": ["a", None], "relation": "r", "tail": "b"}, "the data frame:2: the head is empty"),
        ({"a": ["a"], "b": "r"}, "expected 3 columns, found 2"),
        ({"a": ["a"], "b": "r", "c": "b", "d": "e"}, "columns="),
    ],
)
def test_an_unclear_frame_is_refused(columns, message):
    with pytest.raises(KgLnnError, match=message):
        read(pandas.DataFrame(columns))


def test_a_tables_truth_column_grades_its_facts(tmp_path):
    (tmp_path / "named.csv").write_text("head;Truth;relation;tail\na;0,25;r;b\na;0.75;r;b\nb;;r;c\n")
    (tmp_path / "bare.tsv").write_text("a\tr\tb\t0.75\nb\tr\tc\t1\n")
    assert (
        truths(read(tmp_path / "named.csv"))
        == truths(read(tmp_path / "bare.tsv", columns=[1, 2, 3, 4]))
        == [0.75, 1]
    )
    (tmp_path / "bare.tsv").write_text("a\tr\tb\t75\n")
    with pytest.raises(KgLnnError, match=r"bare\.tsv:1: the truth must be"):
        read(tmp_path / "bare.tsv", columns=[1, 2, 3, 4])


def test_results_become_data_frames(family_model, family_graph):
    facts = pandas.DataFrame(family_model.infer(family_graph))
    assert len(read(facts.drop(columns=["rule", "path"]))) == len(facts) > 50
    assert (
        pandas.DataFrame(family_model.rules("uncle"))["support"][0] == family_model.rules("uncle")[0].support
    )


def test_a_data_with_edge_types_is_learned_from():
    pairs = torch.arange(40).view(2, 20)
    data = Data(
        edge_index=torch.cat([pairs, pairs.flip(0)[:, :-1]], 1),
        edge_type=torch.tensor([0] * 20 + [1] * 19),
        num_nodes=40,
    )
    (fact,) = kg_lnn.learn(data).infer(data)
    assert (fact.head, fact.relation, fact.tail) == (("entity", 39), "1", ("entity", 19))


def test_inferred_facts_become_edge_types_that_later_reads_ignore():
    data, pairs = HeteroData(), torch.arange(20).repeat(2, 1)
    data["user"].num_nodes = data["film"].num_nodes = 20
    data["user", "bought", "film"].edge_index, data["user", "likes", "film"].edge_index = pairs, pairs[:, :-1]
    model = kg_lnn.learn(data)
    for _ in range(2):
        assert write(model.infer(data), data) == 1
        assert data["user", "inferred_likes", "film"].edge_index.tolist() == [[19], [19]]
    assert data["user", "inferred_likes", "film"].confidence > 0.6
    assert kg_lnn.Graph.from_hetero_data(data).relations == ("bought", "likes")
    assert data.validate()
