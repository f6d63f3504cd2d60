"""What other tools export is read rightly, or the message names the cause and the way on."""

import gzip
import io
import json
import logging
import tarfile
import unicodedata
import uuid
from pathlib import Path

import networkx
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.guides import SAMPLES
from support.theories import theory_model

import kg_lnn
from kg_lnn import Fact, KgLnnError
from kg_lnn._review.decisions import read_review
from kg_lnn.connectors import read, write

EXPORTS = SAMPLES / "exports"


@pytest.fixture(autouse=True)
def _in_a_folder_of_exports(tmp_path, monkeypatch):
    for path in EXPORTS.iterdir():
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)


def saved(name, text):
    Path(name).write_bytes(text.encode())
    return name


def stats(cli, arguments):
    found = json.loads(cli("stats", *arguments.split(), "--json").stdout)
    return found["facts"], found["relations"], found["entities"]


@pytest.mark.parametrize(
    ("arguments", "counts"),
    [
        ("amie_dot.tsv", (17, 3, 18)),
        ("admin_id_spaces.csv", (4, 1, 6)),
        ("admin_nodes.csv admin_rels.csv", (5, 2, 6)),
        ("apoc_all.csv", (3, 2, 3)),
        ("apoc_all.json", (3, 2, 3)),
        ("cooks.graphml", (3, 2, 3)),
        ("popper_bk.pl", (5, 2, 5)),
        ("kgx_edges.jsonl", (5, 1, 6)),
        ("kgx_graph.json", (5, 1, 6)),
        ("sssom_labels.tsv", (4, 1, 8)),
        ("sssom_not.tsv --where predicate_modifier!=not", (2, 1, 4)),
        ("sssom_not.tsv --where predicate_modifier=", (2, 1, 4)),
        ("kgtk_strings.tsv --no-quoting", (4, 2, 5)),
        ("openke_train2id.txt --columns 1,3,2 --skip-rows 1", (6, 2, 6)),
        ("openke_train2id.txt --columns 1,3,2", (6, 2, 6)),
        ("conceptnet.csv --columns 3,2,4", (5, 2, 4)),
        ("leading_quote.tsv --no-quoting", (5, 2, 6)),
        ("quote.tsv --no-quoting", (4, 1, 8)),
    ],
)
def test_an_export_is_read_without_a_warning(cli, caplog, arguments, counts):
    assert stats(cli, arguments) == counts
    assert not caplog.text


@pytest.mark.parametrize(
    ("arguments", "facts", "warning"),
    [
        ("sssom_not.tsv", 2, "'predicate_modifier' has 'Not' in 2 rows, so those count as false"),
        ("kgtk_strings.tsv", 4, "if quotes mark texts in this file, give --no-quoting"),
        ("openke_no_count.txt", 6, "give --columns 1,3,2"),
        ("quote.tsv", 2, "quote.tsv:2: a quoted cell runs on to line 4"),
        ("hash.csv", 2, "hash.csv:2 begins with '# ' and was read as a fact"),
        ("owl_restrictions.ttl", 15, "5 links of eats are stated as OWL restrictions"),
    ],
)
def test_a_doubtful_export_gets_a_warning(cli, caplog, arguments, facts, warning):
    assert stats(cli, arguments)[0] == facts
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("g.csv", "head,relation,tail,label\na,r,b,1\nc,r,d,0", "where='label!=0'"),
        ("g.csv", "head,relation,tail,negated\na,r,b,FALSE\nc,r,d,TRUE", "count as false"),
        ("g.csv", "a,r,12345678901\n12345678901.0,r,b", "are two nodes"),
        ("g.csv", "Zo\u00eb,r,b\nb,r,zoe\u0308", "are two nodes; if they are one, spell them alike"),
        ("g.csv", "a,r,1.23457E+11", "rounded id"),
        ("g.csv", "a,r,b\n# c,r,d", "was read as a comment"),
        ("g.csv", "".join(f"user{i},item{i},{i % 2}\n" for i in range(30)), "columns=[1, 3, 2]"),
        ("g.pl", "r(a,b).\ns(X,Y) :- r(X,Y).\nt(a,b,c).", "g.pl:2: skipped this and 1 more"),
        ("g.ttl", '<urn:a> <urn:p> "text" .', "the graph is empty"),
    ],
)
def test_other_doubts_are_voiced(caplog, name, text, warning):
    read(saved(name, text))
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.csv", "source,target,weight\na,b,1", "as_relation="),
        ("g.csv", "a,b\nc,d", "as_relation="),
        ("g.tsv", '"Twas\tr\tb\nc\tr\td\n', "quoting=False"),
        ("g.tsv", "a\tr\tb\nc\tr\t\nd\tr\te", "lenient=True"),
        ("g.json", '{"name": "x"}', "columns"),
        ("g.jsonl", '{"s": 1, "p": 2, "o": 3}\n{"s": ', "g.jsonl:2: not valid JSON"),
        ("g.json", "[" * 100_000, "nested too deeply"),
        ("g.graphml", "<graphml><graph>", "not valid GraphML"),
        ("g.pl", "r(a,b).\nr(c,d)", "g.pl:2: this statement lacks its final dot"),
    ],
    ids=range(9),
)
def test_a_refusal_names_the_cause(name, text, message):
    with pytest.raises(KgLnnError, match=message):
        read(saved(name, text))


def test_a_filter_that_nothing_heeds_is_refused(cli):
    assert "for tables only" in cli("stats", "popper_bk.pl", "--where", "a=b", status=1).output
    assert "has no column 'a'" in cli("stats", "sssom_not.tsv", "--where", "a=b", status=1).output


def test_a_hint_suggests_no_columns_that_it_has_not_checked(cli):
    output = cli("stats", "conceptnet.csv", status=1).output
    assert "2: '/r/IsA'" in output
    assert "1,2,3" not in output


def test_an_archive_and_a_damaged_gzip_are_called_so():
    with tarfile.open("g.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("edges.tsv"), io.BytesIO())
    with pytest.raises(KgLnnError, match="is an archive"):
        read("g.tar.gz")
    packed = bytearray(gzip.compress(b"a\tr\tb\n" * 400_000, compresslevel=0))
    packed[100] = 0xFF
    Path("g.tsv.gz").write_bytes(packed)
    with pytest.raises(KgLnnError, match="damaged"):
        read("g.tsv.gz")


def test_node_files_give_labels_properties_and_names():
    files = [
        saved("cook_header.csv", "id:ID(Cook),name,born:int,code,tags:string[],x:IGNORE,:LABEL"),
        saved("cooks_1.csv", "1,Orla,1970,007,a;b;c;d;e;f;g;h,no,Cook;Person"),
        saved("cooks_2.csv", "2,Pim,1980,8,,no,Cook"),
        saved("dishes.csv", "Dishes\n:ID(Dish),:LABEL\n1,Dish;Hot;Cheap"),
        saved("header.csv", ":START_ID(Cook),type,:END_ID(Dish),:TYPE"),
        saved("links.csv", "1,often,1,MAKES\n2,never,1,MAKES"),
    ]
    graph = read(files)
    assert list(graph) == [(("Cook", key), "MAKES", ("Dish", "1")) for key in "12"]
    assert graph.label(("Cook", "2")) == "Pim"
    assert graph.stats()["by_type"] == {"Cheap": 1, "Cook": 2, "Dish": 1, "Hot": 1, "Person": 1}
    assert {value.datum for value in graph._indexed.values.distinct} == {
        "1",
        "2",
        "Orla",
        "Pim",
        1970,
        1980,
        "007",
        "8",
    }
    with pytest.raises(KgLnnError, match="only a header"):
        read(saved("short.csv", "1,1,MAKES"), "header.csv")


def test_what_kg_lnn_wrote_to_a_database_is_left_out_of_its_export():
    text = "_id,_labels,kg_lnn_owner_Lead,_start,_end,_type,kg_lnn_owner\n0,:Cook:Lead,default,,,,\n"
    graph = read(saved("g.csv", f"{text},,,0,1,KNOWS,\n,,,1,0,INFERRED_KNOWS,default"))
    assert (list(graph), graph.stats()["by_type"], graph.stats()["values"]) == (
        [("0", "KNOWS", "1")],
        {"Cook": 1},
        0,
    )


def test_ids_win_over_labels_which_become_names():
    graph = read("sssom_labels.tsv")
    assert (next(iter(graph)), graph.label("BB:1")) == (("AA:0", "skos:exactMatch", "BB:0"), "gill")
    header = "head_id,head_label,relation_id,relation_label,tail_id,tail_label"
    graph = read(saved("g.csv", f"{header}\n0,Orla,7,makes,1,Stew\n2,Orla,7,makes,1,Stew"))
    assert (list(graph), graph.label("7")) == ([("0", "7", "1"), ("2", "7", "1")], "makes")


def test_an_edge_list_gets_its_relation_from_the_user():
    frame = pandas.DataFrame({"id": ["e"], "source": ["a"], "target": ["b"], "text": ["one\n\ntwo"]})
    frame.to_parquet("g.parquet")
    frame.to_csv("g.csv")
    for source in (
        frame,
        "g.parquet",
        "g.csv",
        saved("g.txt", "# From To\na b"),
        networkx.DiGraph([("a", "b")]),
    ):
        assert list(read(source, as_relation="r")) == [("a", "r", "b")]
    assert list(read("g.csv", as_relation="r", columns=["target", "source"])) == [("b", "r", "a")]


def test_lenient_reading_skips_and_counts_rows_with_an_empty_end(caplog):
    graph = read(saved("g.csv", "head,relation,tail\na,r,b\n,r,c\nd,r,\n"), lenient=True)
    assert (len(graph), graph.stats()["left_out"]) == (1, {"bad": 2})
    assert "skipped 2 rows" in caplog.text


def test_networkx_graphs_keep_their_labels_and_properties():
    source = networkx.MultiDiGraph([(1, 2, "likes"), (1, 2, "knows")])
    source.add_node(1, labels=["Cook"], name="Orla", age=40)
    graph = read(source)
    assert (list(graph), graph.label("1")) == ([("1", "knows", "2"), ("1", "likes", "2")], "Orla")
    assert (graph.stats()["by_type"], graph.stats()["values"]) == ({"Cook": 1}, 2)
    assert list(read(networkx.Graph([("a", "b", {"type": "r", "source": "web"})]))) == [
        ("a", "r", "b"),
        ("b", "r", "a"),
    ]


def test_prolog_facts_may_be_quoted_commented_and_graded():
    text = """:- dynamic r/2. % r(no,no).\n/* r(no,no). */ r('It''s', "a. b"). t(a).\n0.7::r( a ,\n 1.5 )."""
    graph = read(saved("g.pl", text))
    assert set(graph) == {("It's", "r", "a. b"), ("a", "r", "1.5")}
    assert (graph.stats()["by_type"], graph._indexed.uncertain.truths.tolist()) == ({"t": 1}, [0.7])


def test_numbers_uuids_and_booleans_in_a_frame_keep_their_meaning():
    key = uuid.UUID(int=2**127 + 5)
    columns = {
        "head": pyarrow.array([key.bytes] * 2, pyarrow.binary(16)),
        "relation": pyarrow.array(["r", "s"]).dictionary_encode(),
        "tail": [12345678901.0, 2.5],
        "truth": [True, False],
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), "g.parquet")
    assert list(read("g.parquet")) == [(str(key), "r", "12345678901")]
    mixed = pandas.DataFrame({"head": [1, "a"], "relation": "r", "tail": [2.0, None]})
    assert list(read(mixed, lenient=True)) == [("1", "r", "2")]


def test_a_long_quoted_cell_is_a_cell():
    assert len(read(saved("g.csv", f'head,relation,tail,note\na,r,b,"{"x, " * 50_000}"'))) == 1


@pytest.mark.parametrize("graph", ["boats.tsv", "amie_dot.tsv"])
def test_amies_rules_may_be_separated_by_tabs(graph, caplog):
    assert len(kg_lnn.learn(read(graph), rules="amie_tab_rules.tsv").rules()) == 5
    assert not caplog.text


awkward = st.text("#'=-\" \t\r\n,;aé", min_size=1, max_size=5)


@pytest.mark.parametrize("name", ["out.tsv", "out.csv"])
def test_what_is_written_reads_back_the_same(name):
    @given(st.lists(st.tuples(awkward, awkward, awkward), min_size=1, max_size=4))
    def check(facts):
        write((Fact(*fact, 0.5, 1.0) for fact in facts), name)
        assert set(read(name)) == set(facts)

    check()


@pytest.mark.parametrize("name", ["sample.tsv", "sample.csv"])
def test_a_sample_of_awkward_names_can_be_judged(name):
    heads = ["# 1 Crush", "'=x", "=x", "two\rlines", "a", "a "]
    graph, model = (
        read([(head, "q", "b") for head in heads], [tuple("xpy")]),
        theory_model(["p(X,Y) <- q(X,Y)"]),
    )
    model.sample(graph, name, min_confidence=0.1)
    Path(name).write_bytes(Path(name).read_bytes().replace(b"\r\n", b"\r\nreject").removesuffix(b"reject"))
    assert {fact[0] for fact in read_review(name).rejected} == set(heads)


def test_a_review_matches_names_in_any_composition_and_loses_no_row(caplog):
    graph, model = read([("Zoë", "q", "b"), tuple("xpy")]), theory_model(["p(X,Y) <- q(X,Y)"])
    review = saved(
        "review.csv",
        unicodedata.normalize("NFD", "decision,head,relation,tail\n# accept,a,p,b\nreject,Zoë,p,b"),
    )
    with caplog.at_level(logging.WARNING):
        assert not list(model.infer(graph, min_confidence=0.1, review=review))
    assert not caplog.text
    with pytest.raises(KgLnnError, match=":2: a quoted cell runs on to line 3"):
        read_review("ditto-review.tsv")
