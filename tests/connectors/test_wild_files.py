"""Other tools' files are read rightly, or the message names the cause and a way on that works."""

import json
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import networkx
import pandas
import pytest
import rdflib
import torch
from support.guides import SAMPLES
from torch_geometric.data import Data

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn.connectors import read


@pytest.fixture(autouse=True)
def _among_the_files(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES / "wild", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def saved(name, text):
    Path(name).write_text(text, "utf-8")
    return name


def counts(cli, arguments):
    found = json.loads(cli("stats", *arguments.split(), "--json").stdout)
    return found["facts"], found["relations"], found["entities"], len(found["by_type"])


def values_of(graph, node):
    table, i = graph._indexed.values, graph._indexed.entity_ids[node]
    return {name: own[0].native() for name in table.properties if (own := table.at(name, i))}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    {
        "typed_ids.csv": (5, 3, 5, 3),
        "apostrophes_nodes.csv apostrophes_links.csv": (2, 1, 3, 3),
        "tripled_quotes.csv": (5, 3, 5, 0),
        "gephi_edges.csv --as-relation knows": (8, 1, 4, 0),
        "gephi_labelled.csv": (5, 3, 5, 0),
        "links_by_position.json": (5, 3, 5, 0),
        "undirected.json": (4, 1, 3, 0),
        "names_and_relations.json": (5, 3, 5, 0),
        "wrapped_obo.json": (5, 3, 5, 1),
        "wrapped_documents.json": (5, 3, 5, 3),
        "tinkerpop.graphml": (5, 3, 5, 3),
        "several_tails.sif": (3, 1, 5, 0),
        "query_header.csv": (5, 3, 5, 0),
        "plain_nodes.csv plain_links.csv": (5, 3, 5, 3),
        "plain_links.csv plain_nodes.csv": (5, 3, 5, 3),
        "select_results.tsv": (49, 3, 32, 1),
        "turtle_inside.txt": (5, 3, 5, 0),
        "turtle_inside.owl": (5, 3, 5, 0),
        "star.ttls": (5, 3, 5, 0),
        "quads_inside.nt --input-format nq": (5, 3, 5, 0),
    }.items(),
)
def test_a_file_is_read_rightly_and_without_a_warning(cli, caplog, arguments, expected):
    assert counts(cli, arguments) == expected
    assert not caplog.text


@pytest.mark.parametrize(
    ("arguments", "way_on"),
    {
        "stats gephi_edges.csv": "--as-relation",
        "stats wrapped_dict.json": '["head", "relation", "tail"]',
        "stats quads_inside.nt": "--input-format nq",
        "stats quads_inside.nt --lenient": "--input-format nq",
        "learn towns.tsv --rules word_variables.txt -o m.json": "A variable is one capital",
        "learn towns.tsv --rules arrow_rules.txt -o m.json": "r(X,Y) <- s(X,A), t(A,Y), or as AnyBURL or AMIE",
    }.items(),
)
def test_a_refusal_names_a_way_on(cli, arguments, way_on):
    output = cli(*arguments.split(), status=1).output
    assert way_on in output
    assert "--lenient" not in output


def test_quotes_are_no_part_of_a_name():
    graph = read("apostrophes_nodes.csv", "apostrophes_links.csv")
    assert (graph.relations, graph.label("d1"), list(graph.stats()["by_type"])) == (
        ("Makes",),
        "Bram's pie",
        ["Cook", "Dish", "Thing"],
    )
    assert "Orla" in read("tripled_quotes.csv").entities


def test_a_sparql_result_is_rdf(cli):
    cli("enrich", "select_results.tsv", "-o", "new.nt")
    assert len(rdflib.Graph().parse("new.nt")) == 3
    assert values_of(read("select_results.tsv"), "http://example.org/p1") == {
        "http://example.org/nick": "Pip"
    }


def test_size_is_not_blamed_in_a_tiny_graph():
    reason = kg_lnn.learn(read("round_robin.tsv"), targets="postponed").summary()["postponed"]["no_rule"]
    assert "predicts" in reason


def test_pyg_relations_are_found_or_named(caplog):
    ends, numbers = torch.tensor([[0, 1, 0], [2, 3, 4]]), torch.tensor([[0], [1], [2]])
    assert read(Data(edge_index=ends, edge_reltype=numbers, num_nodes=5)).relations == ("0", "1", "2")
    assert not caplog.text
    assert read(Data(edge_index=ends, edge_rel=numbers, num_nodes=5)).relations == ("0",)
    assert "if edge_rel numbers them" in caplog.text


def test_pyg_node_types_are_classes():
    ends, classes = torch.tensor([[0, 1], [2, 2]]), torch.tensor([0, 0, 1])
    graph = read(Data(edge_index=ends, node_type=classes, num_nodes=3))
    assert list(graph) == list(read(Data(edge_index=ends, num_nodes=3)))
    assert graph.stats()["by_type"] == {"entity": 3, "0": 2, "1": 1}
    with pytest.raises(KgLnnError, match="one number for each node"):
        read(Data(edge_index=ends, node_type=classes, num_nodes=4))


def test_stats_shows_how_each_file_was_read(cli):
    printed = cli(
        "stats",
        "plain_nodes.csv",
        "gephi_edges.csv",
        "plain_links.csv",
        "turtle_inside.txt",
        "--as-relation",
        "knows",
    ).stdout
    for text in (
        "node_id: id; label: class; name: property",
        "Type: direction; Weight: not used",
        "makes(0, 2)",
    ):
        assert text in printed
    assert "turtle_inside.txt was read as TriG" in printed
    assert [len(one["facts"]) for one in read("plain_nodes.csv", "plain_links.csv").files()] == [3, 3]


def test_each_file_has_its_own_columns_and_unmatched_ends_are_refused(cli):
    saved("people.csv", "People, 2026\n\nid,login,age\n1,orla,41\n2,bram,30\n".replace(",", ";", 1))
    saved("a.csv", "orla,bram,knows\n")
    saved("b.csv", "who,how,whom\nbram,helps,orla\n")
    files = "people.csv a.csv b.csv --columns a.csv=1,3,2 --columns b.csv=who,how,whom"
    assert "--columns people.csv=COLUMN" in cli("stats", *files.split(), status=1).output
    assert counts(cli, f"{files} --columns people.csv=login") == (2, 2, 2, 0)
    assert list(read("a.csv", columns={Path("a.csv"): [1, 3, 2]})) == [("orla", "knows", "bram")]
    assert "does not exist" in cli("stats", "a.csv", "--columns", "c.csv=1,2,3", status=1).output


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("g.csv", "0,Cook,Orla\n1,Cook,Bram\n2,Dish,stew\n3,Dish,pie\n4,Place,Inn", "the rows are nodes"),
        (
            "g.json",
            '[[0,"Cook","a"],[1,"Cook","b"],[2,"Dish","c"],[3,"Dish","d"],[4,"Inn","e"]]',
            "are nodes",
        ),
        ("g.csv", "who,relation,whom\na,likes,b\nb,likes,c", "if it is a header"),
        ("g.txt", "orla stew makes\norla inn works_at\ninn pie serves", "columns=[1, 3, 2]"),
        ("g.txt", "<http://a/x> <http://a/p> <http://a/y> .", "format='nq'"),
        ("g.csv", "s,p,o\nhttp://a/x,http://a/age,30", "'30' was read as a node"),
        ("g.csv", 'id,price\na,"4,5"', "'4,5' in the column 'price' was read as text"),
        ("g.csv", "id,price\na,4\nTotal,4", "'Total' was taken for a total"),
        ("g.json", '{"nodes": [{"id": 1, "a": 2}], "adjacency": [[{"id": 1}]]}', "'adjacency' was not read"),
    ],
)
def test_what_no_real_graph_looks_like_is_named(caplog, name, text, warning):
    assert "Total" not in read(saved(name, text)).entities
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("kind", "cell"),
    [("float", "4,5"), ("int", "1,950"), ("int", "4.5"), ("date", "30.01.2001"), ("boolean", "1")],
)
def test_a_cell_that_does_not_fit_its_type_is_refused(kind, cell):
    saved("g.csv", f':ID,x:{kind},name\na,"{cell}",Orla')
    with pytest.raises(KgLnnError, match=f"g.csv:2: '{cell}' in the column 'x' is no {kind}; write it like"):
        read("g.csv")
    assert values_of(read("g.csv", lenient=True), "a") == {"name": "Orla"}


def test_declared_types_and_options_are_obeyed():
    columns = {
        "uuid:ID{label:Person}": ("a", "a"),
        "zip:String(single)": ("02134", "02134"),
        "first:datetime{timezone:Europe/Stockholm}": (
            "2018-05-10T10:30",
            datetime(2018, 5, 10, 8, 30, tzinfo=UTC),
        ),
        "second:datetime": ("2018-05-10T10:30[Europe/Berlin]", datetime(2018, 5, 10, 8, 30, tzinfo=UTC)),
        "third:datetime": ("2018-05-10T10:30", datetime(2018, 5, 10, 10, 30, tzinfo=UTC)),
        "ok:boolean": ("TRUE", True),
        "dc:title": ("Stew", "Stew"),
        "place:point{crs:WGS-84}": ("{latitude:55.6}", None),
        "v:vector{coordinateType:byte,dimensions:3}": ("1;2;3", None),
    }
    graph = read(saved("g.tsv", "\t".join(columns) + "\n" + "\t".join(cell for cell, _ in columns.values())))
    names = ["uuid", "zip", "first", "second", "third", "ok", "dc:title"]
    assert values_of(graph, "a") == dict(zip(names, (value for _, value in columns.values()), strict=False))
    assert graph.stats()["by_type"] == {"Person": 1}
    assert list(read(saved("l.csv", ":START_ID:int,:END_ID:int,:TYPE\n1,2,KNOWS"))) == [("1", "KNOWS", "2")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.csv", "mailId:ID,subject,to,:LABEL\nm,Hello,bob@x.org,Email"),
        ("g.csv", "~id,~label,source,target\nm,Email,web,all"),
        ("g.jsonl", '{"id": "m", "labels": ["Email"], "start": "noon", "end": "night"}'),
        ("g.json", '{"nodes": [{"id": "m", "type": "Email", "start": "noon", "end": "night"}]}'),
    ],
)
def test_a_node_may_have_properties_that_are_named_like_ends(name, text):
    graph = read(saved(name, text))
    assert (graph.entities, len(graph), graph.stats()["by_type"]) == (("m",), 0, {"Email": 1})


def test_apocs_typed_and_gephi_exports_are_read():
    header = "_id:id,_labels:label,born,_start:id,_end:id,_type:label"
    graph = read(saved("g.csv", f"{header}\n0,:Cook,1980-01-30,,,\n1,:Dish,,,,\n,,,0,1,makes"))
    assert (list(graph), values_of(graph, "0")) == ([("0", "makes", "1")], {"born": date(1980, 1, 30)})
    assert read(networkx.DiGraph([("a", "b", {"label": "makes", "TYPE": "makes"})])).relations == ("makes",)


def test_kgx_goes_by_its_predicate():
    text = "id\tsubject\tpredicate\tobject\trelation\ne\tA:1\tbiolink:treats\tB:2\tRO:0002606"
    assert list(read(saved("edges.tsv", text))) == [("A:1", "biolink:treats", "B:2")]


@pytest.mark.parametrize("key", [":ID", "id"])
def test_a_frame_of_nodes_keeps_its_types(key):
    labels, when = ":LABEL" if key == ":ID" else "category", datetime(2020, 1, 2, 3, tzinfo=UTC)
    row = {"born": 999, "code": "1e3", "seen": when, "day": date(2001, 1, 30), "price": Decimal("4.5")}
    frame = pandas.DataFrame([{key: "a", labels: ["A", "B"], **row}, {key: "b", labels: ["A"]}])
    frame.to_parquet("g.parquet")
    for graph in (read("g.parquet"), read(frame), read(frame.set_index(key))):
        assert (values_of(graph, "a"), values_of(graph, "b")) == (row, {})
        assert (graph.stats()["by_type"], graph.stats()["values_left_out"]) == ({"A": 2, "B": 1}, {})


def test_graphml_has_defaults_nested_graphs_and_untyped_keys(recwarn):
    text = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
    <key id="c" for="node" attr.name="colour" attr.type="string"><default>red</default></key>
    <key id="a" for="node" attr.name="age"/><key id="l" for="edge" attr.name="label"/>
    <graph edgedefault="directed"><node id="inn"><graph edgedefault="directed">
      <node id="orla"><data key="a">41</data></node><node id="stew"/>
      <edge source="orla" target="stew"><data key="l">makes</data></edge>
    </graph></node></graph></graphml>"""
    graph = read(saved("g.graphml", text))
    assert (list(graph), values_of(graph, "orla")) == (
        [("orla", "makes", "stew")],
        {"age": 41, "colour": "red"},
    )
    assert not [one for one in recwarn if one.category is UserWarning]


@pytest.mark.parametrize(
    ("suffix", "text_of"),
    [
        ("csv", pandas.DataFrame.to_csv),
        ("json", lambda frame: frame.to_json(orient="split")),
        ("json", lambda frame: frame.to_json(orient="records")),
        ("json", lambda frame: json.dumps({"values": [list(frame), *frame.to_numpy().tolist()]})),
    ],
)
def test_a_frames_titles_are_heeded_wherever_they_are_saved(caplog, suffix, text_of):
    nodes = pandas.DataFrame({"id": ["orla", "stew"], "type": ["Cook", "Dish"], "year": [1971, 1901]})
    links = pandas.DataFrame({"source": ["orla"], "target": ["stew"], "relation": ["makes"]})
    graph = read([saved(f"nodes.{suffix}", text_of(nodes)), saved(f"links.{suffix}", text_of(links))])
    assert (list(graph), values_of(graph, "orla")) == ([("orla", "makes", "stew")], {"year": 1971})
    assert (graph.stats()["by_type"], caplog.text) == ({"Cook": 1, "Dish": 1}, "")


@pytest.mark.parametrize("own_id", ["edge ID", "relationship_id"])
def test_an_edges_own_id_gives_way_to_its_type(own_id):
    assert list(read(saved("g.csv", f"{own_id},source,target,type\n0,a,b,makes"))) == [("a", "makes", "b")]


def test_an_edges_own_id_is_no_relation():
    with pytest.raises(KgLnnError, match="as_relation"):
        read(saved("g.csv", "edge ID,source,target\n0,a,b"))
    assert list(read("g.csv", as_relation="makes")) == [("a", "makes", "b")]


def test_prolog_escapes_are_characters():
    graph = read(saved("g.pl", r"r('caf\u00e9', 'caf\xe9\'). r('caf\351\', 'a\\b')."))
    assert set(graph) == {("café", "r", "café"), ("café", "r", "a\\b")}


def test_what_networkx_writes_is_one_graph_or_is_called_by_its_name():
    source = networkx.MultiDiGraph([("orla", "stew", "makes"), ("bram", "stew", "likes")])
    networkx.set_node_attributes(
        source,
        {"orla": {"type": "Cook", "born": "1980-01-30"}, "bram": {"type": "Cook"}, "stew": {"type": "Dish"}},
    )
    for form in (networkx.node_link_data, networkx.cytoscape_data):
        graph = read(saved("g.json", json.dumps(form(source))))
        assert (set(graph), graph.stats()["by_type"]) == (set(read(source)), {"Cook": 2, "Dish": 1})
        assert values_of(graph, "orla")["born"] == date(1980, 1, 30)
    for name, write in {
        "GEXF": networkx.write_gexf,
        "GML": networkx.write_gml,
        "Pajek": networkx.write_pajek,
    }.items():
        write(source, "g.txt")
        with pytest.raises(KgLnnError, match=f"is {name}, which cannot be read; save"):
            read("g.txt")
