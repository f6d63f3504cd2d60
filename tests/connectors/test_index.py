"""A stored index is the graph that reading gives, and one that cannot be trusted is refused."""

import json
import os
import pickle
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from sparql_tools import EX
from support.guides import SAMPLES

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._graph import adjacency
from kg_lnn.connectors import read, write
from kg_lnn.connectors._index import spilling, writing
from kg_lnn.connectors._tables import lines, reading

NODES = st.sampled_from(
    [
        "a",
        "b",
        "A",
        "007",
        "7",
        "é",
        "\U0001f600",
        "\uffff",
        "a\0",
        "\ud800",
        ("P", 10),
        ("P", 9),
        ("P", "9"),
        ("", "a"),
    ]
)
ROWS = st.tuples(NODES, st.sampled_from(["p", "q", "rdf:type"]), NODES, st.sampled_from([1, 1, 1, 0.7, 0.2]))
TURTLE = f"""@prefix e: <{EX}> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
e:a e:p e:b, e:c, e:d . e:d e:q e:e, _:x . e:f e:p e:g . e:g a e:T ; rdfs:label "Gé" ; e:size 1.5 .
e:g e:size 12345678901234567890 .
e:e e:name "Eve"@en ; e:born "2001-02-03"^^<http://www.w3.org/2001/XMLSchema#date> ; e:password "x" .
e:f e:notes "{"long " * 50}" ; rdfs:label "F" . e:p rdfs:label "pee" . e:nobody rdfs:label "N" .
"""


@pytest.fixture(autouse=True)
def few_rows_at_once(monkeypatch):
    for module in (spilling, writing):
        monkeypatch.setattr(module, "ROWS_AT_ONCE", 3)


def contents(graph):
    own, table = graph._indexed, graph._indexed.values
    arrays = [own.edges, *own.uncertain, own.typed, table.rows, table.tag_ids, *own.adjacency]
    unread = {name: sorted(nodes.tolist()) for name, nodes in table.unread.items()}
    names = (
        graph.entities,
        own.relations,
        own.types,
        table.properties,
        table.distinct,
        table.tags,
        table.naming,
    )
    return (
        [(one.dtype, one.tolist()) for one in arrays],
        names,
        unread,
        own.vocabulary,
        own.origin,
        graph.stats(),
    )


def assert_same_when_indexed(folder, *sources, **options):
    read(*sources, index=folder / "index", **options)
    assert contents(read(folder / "index")) == contents(read(*sources, **options))


@given(st.lists(ROWS, max_size=25))
def test_an_index_is_the_graph_that_reading_gives(rows):
    with tempfile.TemporaryDirectory() as folder:
        assert_same_when_indexed(Path(folder), rows := [("a", "p", "b", 1), *rows])
        stored, plain = read(Path(folder) / "index")._indexed, read(rows)._indexed
        assert dict(stored.entity_ids) == plain.entity_ids
        assert (stored.entities[-1], stored.entities[1:3]) == (plain.entities[-1], plain.entities[1:3])
        assert not any(absent in stored.entity_ids for absent in ("", "aa", ("Z", 1)))


def test_labels_and_values_reach_nodes_whose_links_are_on_disk(tmp_path):
    (tmp_path / "g.ttl").write_text(TURTLE, "utf-8")
    assert_same_when_indexed(tmp_path, tmp_path / "g.ttl")
    assert read(tmp_path / "index").label(f"{EX}f") == "F"


def test_earlier_inferences_are_withdrawn_from_the_links_on_disk(tmp_path):
    (tmp_path / "g.ttl").write_text(TURTLE, "utf-8")
    facts = [kg_lnn.Fact(f"{EX}{head}", f"{EX}p", f"{EX}b", 0.9, 1.0, "r", ()) for head in "az"]
    write(facts, tmp_path / "new.nt", provenance=True)
    assert_same_when_indexed(tmp_path, tmp_path / "g.ttl", tmp_path / "new.nt")
    assert read(tmp_path / "index").stats()["facts"] == 6


@pytest.mark.parametrize("spaces", [("", ""), ("(A)", "(B)")])
@pytest.mark.parametrize("tail", ["n", "m"])
def test_blocks_of_a_table_are_indexed(tmp_path, monkeypatch, spaces, tail):
    monkeypatch.setattr(lines, "_BLOCK", 200)
    monkeypatch.setattr("kg_lnn._tables.blocks._WAITING_BYTES", 1)
    monkeypatch.setattr(spilling, "ROWS_AT_ONCE", 50)
    monkeypatch.setattr(writing, "ROWS_AT_ONCE", 50)
    rows = [f"n{i % 701},{tail}{i * i % 97},{('p', 'q', 'rdf:type')[i % 3]}" for i in range(2500)]
    (tmp_path / "g.csv").write_text("\n".join([":START_ID{},:END_ID{},:TYPE".format(*spaces), *rows]))
    with mock.patch.object(
        spilling.SpillingBuilder, "add_block", autospec=True, side_effect=spilling.SpillingBuilder.add_block
    ) as add:
        assert_same_when_indexed(tmp_path, tmp_path / "g.csv")
    assert add.call_count > 1


@pytest.mark.parametrize("text", ["", f"<{EX}a> <{EX}size> 1 .", f"<{EX}a> a <{EX}T> ."])
def test_a_graph_without_links(tmp_path, text):
    (tmp_path / "g.ttl").write_text(text)
    assert_same_when_indexed(tmp_path, tmp_path / "g.ttl")


def test_id_spaces_are_dropped_beside_labelled_nodes_whose_links_are_on_disk(tmp_path):
    (tmp_path / "a.csv").write_text(
        ":START_ID(A),:END_ID(B),:TYPE\n" + "".join(f"a{i},b{i},p\n" for i in range(5))
    )
    (tmp_path / "g.ttl").write_text(TURTLE, "utf-8")
    assert_same_when_indexed(tmp_path, tmp_path / "a.csv", tmp_path / "g.ttl")
    assert "a4" in read(tmp_path / "index").entities


def test_parquet_is_read_in_parts(tmp_path, monkeypatch):
    facts = [(f"n{i}", "p", f"n{i // 2}") for i in range(20)]
    parquet.write_table(
        pyarrow.table(list(zip(*facts, strict=True)), ["head", "relation", "tail"]), tmp_path / "g.parquet"
    )
    monkeypatch.setattr(reading, "_ROWS_AT_ONCE", 7)
    assert list(read(tmp_path / "g.parquet", index=tmp_path / "index")) == sorted(facts)


@pytest.mark.parametrize("store", ["neo4j", "sparql"], indirect=True)
def test_a_database_is_indexed_and_recorded_without_credentials(store, tmp_path):
    store.add([(f"a{i}", "q", f"b{i % 3}") for i in range(9)])
    assert_same_when_indexed(tmp_path, store.address)
    (source,) = json.loads((tmp_path / "index/index.json").read_text())["sources"]
    assert source["name"].startswith(("bolt://127.0.0.1", "http://"))
    assert "@" not in source["name"]


def test_nodes_are_merged_before_or_after_indexing(tmp_path):
    facts, same = [(f"n{i}", "p", f"n{i + 1}") for i in range(9)], [("n1", "same_as", "n8")]
    assert_same_when_indexed(tmp_path, facts, merge=same)
    read(facts, index=tmp_path / "index")
    assert contents(read(tmp_path / "index", merge=same)) == contents(read(facts, merge=same))


@pytest.mark.parametrize("has_directory", [True, False])
def test_every_command_gives_what_the_file_does(family_files, cli, monkeypatch, has_directory):
    monkeypatch.setattr(writing, "ROWS_AT_ONCE", 500)
    with mock.patch.object(adjacency, "_DIRECTORY_BYTES", 10**8 if has_directory else -(10**9)):
        assert "of 8 relations in index" in cli("index", "family.tsv", "-o", "index").output
    assert bool(read("index")._indexed.adjacency.directory.size) == has_directory
    cli("learn", "index", "-o", "same.json")
    assert Path("same.json").read_bytes() == Path("rules.json").read_bytes()
    for command, *options in (
        ("infer", "--explain", "--passes", 2),
        ("predict", "--relation", "uncle", "--tail", "ada costa".title()),
        ("evaluate", "--test", "missing.tsv"),
        ("check",),
    ):
        assert len({cli(command, "rules.json", one, *options).output for one in ("index", "family.tsv")}) == 1


@pytest.fixture
def index(tmp_path):
    (tmp_path / "g.ttl").write_text(TURTLE, "utf-8")
    read(tmp_path / "g.ttl", index=tmp_path / "index")
    return tmp_path / "index"


def test_an_index_in_format_1_opens(tmp_path):
    (tmp_path / "g.ttl").write_text(TURTLE, "utf-8")
    assert contents(read(SAMPLES / "index-1")) == contents(read(tmp_path / "g.ttl"))


@pytest.mark.parametrize("harm", [lambda text: text[:-1], lambda text: text[:-1] + b"\x7f", None])
def test_damage_to_any_file_is_refused(index, harm):
    for path in [one for one in index.rglob("*") if one.is_file() and one.stat().st_size]:
        whole = path.read_bytes()
        path.write_bytes(harm(whole)) if harm else path.unlink()
        with pytest.raises(KgLnnError, match=r"is damaged|is no folder that"):
            read(index)
        path.write_bytes(whole)
    assert len(read(index)) == 6


def test_a_large_file_is_checked_once_it_was_touched(index, monkeypatch):
    monkeypatch.setattr("kg_lnn.connectors._index.folder._BYTES_AT_ONCE", 1)
    with mock.patch("zlib.crc32", side_effect=pytest.fail):
        read(index)
    (path,) = index.rglob("targets")
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, (1, 1))
    with pytest.raises(KgLnnError, match="targets fails its checksum"):
        read(index)


def test_a_later_version_is_refused(index):
    (index / "index.json").write_text(json.dumps({"format": "kg-lnn index", "version": 2}))
    with pytest.raises(KgLnnError, match="needs a newer kg-lnn"):
        read(index)


def test_only_a_source_that_has_changed_gets_a_warning(index, caplog):
    def is_stale():
        caplog.clear()
        read(index)
        return "older than its source" in caplog.text

    source = index.parent / "g.ttl"
    assert not is_stale()
    os.utime(source, (0, source.stat().st_mtime + 100))
    assert is_stale()
    source.unlink()
    assert not is_stale()


def test_a_run_that_fails_leaves_the_earlier_index_and_one_that_ends_replaces_it(index, tmp_path):
    before = sorted(index.rglob("*"))
    for folder in (index, tmp_path / "new"):
        with (
            mock.patch.object(writing, "node_arrays", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            read([("x", "p", "y")], index=folder)
    assert (sorted(index.rglob("*")), (tmp_path / "new").exists()) == (before, False)
    assert list(read([("x", "p", "y")], index=index)) == [("x", "p", "y")]
    assert len(list(index.iterdir())) == 2


@pytest.mark.parametrize("name", ["notes.txt", "index.json"])
def test_a_folder_with_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(KgLnnError, match="holds other files"):
        read([("x", "p", "y")], index=tmp_path)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["{}"]


@pytest.mark.parametrize(
    "options",
    [
        {"values": False},
        {"include": "password"},
        {"display": "size"},
        {"graphs": "default"},
        {"where": "a=b"},
        {"types": "p"},
        {"columns": [3, 2, 1]},
        {"delimiter": ";"},
        {"encoding": "latin-1"},
        {"quoting": False},
        {"base": EX},
        {"format": "nt"},
    ],
)
def test_an_option_that_comes_too_late_is_refused(index, options):
    with pytest.raises(KgLnnError, match="indexed without"):
        read(index, **options)


def test_the_options_that_it_was_made_with_may_be_repeated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("g.csv").write_text("a,b,r,split\nx,y,p,train\ny,z,p,test")
    options = {"columns": {"g.csv": ["a", "r", "b"]}, "where": "split=train", "values": False}
    read("g.csv", index="index", **options)
    assert list(read("index", **options)) == list(read("index")) == [("x", "p", "y")]
    for other in ({"columns": {"g.csv": ["b", "r", "a"]}}, {"where": "split=test"}):
        with pytest.raises(KgLnnError, match="indexed without"):
            read("index", **other)


def test_options_for_tables_go_to_the_commands_other_files(family_files, cli):
    cli("index", "family.tsv", "-o", "index")
    rows = (line.split("\t")[::-1] for line in Path("missing.tsv").read_text().splitlines())
    Path("turned.tsv").write_text("\n".join(map("\t".join, rows)))
    turned = cli("evaluate", "rules.json", "index", "--test", "turned.tsv", "--columns", "3,2,1")
    assert turned.stdout == cli("evaluate", "rules.json", "index", "--test", "missing.tsv").stdout


def test_no_output_replaces_an_index_or_its_source(family_files, cli):
    cli("index", "family.tsv", "-o", "index")
    for file in (Path("family.tsv"), Path("index/index.json"), *Path("index").glob("*/edges")):
        before = file.read_bytes()
        assert "an input too" in cli("infer", "rules.json", "index", "-o", file, status=2).output
        assert file.read_bytes() == before


def test_another_process_is_sent_the_folder_and_not_the_arrays(index, tmp_path):
    graph = read(index)
    sent = pickle.dumps(graph._indexed)
    assert len(sent) < 500
    assert np.array_equal(pickle.loads(sent).edges, graph._indexed.edges)
    narrower = pickle.dumps(graph._indexed.without([f"{EX}p"]))
    shutil.rmtree(index)
    assert len(list(pickle.loads(narrower).triples())) == 2
    read([("x", "p", "y")], index=index)
    with pytest.raises(KgLnnError, match="indexed again during this run"):
        pickle.loads(sent)
