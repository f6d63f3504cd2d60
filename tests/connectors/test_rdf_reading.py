import bz2
import codecs
import gzip
import json
import lzma
import socket
import tarfile

import pyoxigraph as ox
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from sparql_tools import EX
from support.effort import examples

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn.connectors import read

TRIG = """@prefix : <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
:ann a :Person ; :knows :bob , :bob ; :age 41 ; rdfs:label "Anne"@fr , "Ann"@en .
:bob :knows :cy ; rdfs:label "Robert" ; skos:prefLabel "Bob" .
:one { :cy :likes :ann . :ann :knows :bob }
:two { :cy :likes :bob }
"""
FACTS = {
    (EX + h, EX + r, EX + t)
    for h, r, t in map(str.split, ["ann knows bob", "bob knows cy", "cy likes ann", "cy likes bob"])
}
SYNTAXES = {
    "ttl": ox.RdfFormat.TURTLE,
    "nt": ox.RdfFormat.N_TRIPLES,
    "nq": ox.RdfFormat.N_QUADS,
    "trig": ox.RdfFormat.TRIG,
    "rdf": ox.RdfFormat.RDF_XML,
    "jsonld": ox.RdfFormat.JSON_LD,
}
COMPRESSIONS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
XML = '<?xml version="1.0"?>\n{}<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="http://e/">\n{}\n</rdf:RDF>'


def sample(suffix):
    syntax, quads = SYNTAXES[suffix], ox.parse(TRIG, ox.RdfFormat.TRIG)
    return ox.serialize(quads if syntax.supports_datasets else (quad.triple for quad in quads), format=syntax)


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("compression", COMPRESSIONS)
@pytest.mark.parametrize("suffix", SYNTAXES)
def test_every_syntax_is_read_from_a_file_and_from_a_pipe(file, cli, suffix, compression):
    content = COMPRESSIONS[compression](codecs.BOM_UTF8 + sample(suffix))
    graph = read(file(f"data.{suffix}{compression}", content))
    assert set(graph) == FACTS
    assert [graph.label(EX + name) for name in ("ann", "bob", "cy")] == ["Ann", "Bob", f"{EX}cy"]
    piped = json.loads(cli("stats", "-", "--json", input=content).stdout)
    assert (piped["facts"], piped["by_type"]) == (4, {f"{EX}Person": 1})


def test_every_triple_is_accounted_for(file, cli):
    path = file("data.trig", TRIG + ":ann :said <<( :a :b :c )>> .\n:ann :oops .\n")
    output = cli("stats", path, "--lenient", "--graph", "default", "--graph", f"{EX}one").stdout
    assert "triples: 14 = 3 used + 1 types + 5 literals + 2 duplicates + 2 filtered + 1 bad" in output


def test_a_graph_that_is_not_there_is_an_error(file):
    with pytest.raises(KgLnnError, match=f"unknown graph '{EX}on'; nearest: '{EX}one'"):
        read(file("data.trig", TRIG), graphs=f"{EX}on")


def test_a_dump_of_a_store_is_read_without_the_jobs_graphs(file):
    assert set(read(file("dump.trig", TRIG + "<urn:kg-lnn:job:default:facts> { :ann :knows :cy }"))) == FACTS


def test_rdf_without_links_is_counted_but_not_learned_from(file, cli):
    path = file("names.ttl", '<a> <name> "Ann" .')
    assert "triples: 1 = 0 used + 0 types + 1 literals" in cli("stats", path).stdout
    assert "no fact links two entities (left out: 1 literals)" in cli("enrich", path, status=1).output


def test_blank_nodes_of_two_files_stay_apart_and_are_numbered_repeatably(file):
    paths = [file(name, "_:a <p> [ <q> _:a ] .") for name in ("one.ttl", "two.ttl")]
    graph = read(*paths)
    assert graph.entities == ("_:b0", "_:b1", "_:b2", "_:b3")
    assert list(graph) == list(read(paths))


def test_relative_iris_do_not_depend_on_where_the_file_is(file):
    turtle, json_ld = (
        file("a.ttl", f"<ann> <{EX}p> <#b> ."),
        file("b.jsonld", f'{{"@id": "ann", "{EX}p": {{"@id": "#b"}}}}'),
    )
    assert list(read(turtle)) == list(read(json_ld))
    assert list(read(turtle, base=EX)) == [(f"{EX}ann", f"{EX}p", f"{EX}#b")]
    with pytest.raises(KgLnnError, match="must be an absolute IRI"):
        read(turtle, base="folder/")


@pytest.mark.parametrize("union", [False, True])
def test_rdflib_graphs_and_datasets_are_read(union):
    dataset = rdflib.Dataset(default_union=union)
    dataset.parse(data=TRIG, format="trig")
    assert set(read(dataset)) == FACTS
    assert read(dataset).prefixes[""] == EX
    assert len(read(dataset, graphs="default")) == 2
    assert list(read(dataset.graph(rdflib.URIRef(f"{EX}two")))) == [(f"{EX}cy", f"{EX}likes", f"{EX}bob")]


def test_rdflibs_random_blank_nodes_are_numbered_repeatably():
    text = "@prefix : <http://e/> . :a :p [ :q :b ], [ :q [ :r :c ] ], [ :q :d ] ."
    assert len({tuple(read(rdflib.Graph().parse(data=text))) for _ in range(5)}) == 1


def test_a_relation_goes_by_iri_prefixed_name_or_local_name(file):
    graph = read(file("data.trig", TRIG + "@prefix o: <http://other.org/> . :ann o:likes :bob ."))
    for name in (f"{EX}knows", f"<{EX}knows>", ":knows", "knows"):
        assert list(kg_lnn.learn(graph, targets=name).summary()) == [f"{EX}knows"]
    with pytest.raises(KgLnnError, match="'likes' is ambiguous"):
        kg_lnn.learn(graph, targets="likes")


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.ttl", "<a> <p> <b> .\n\n<a> <p> .\n", 3),
        ("a.nt", "<e:a> <e:p> <e:b> .\n<e:a> <e:p> <e:b c> .\n", 2),
        ("a.rdf", XML.format("", '<rdf:Description rdf:about="a"></e:other>'), 3),
        ("a.rdf", XML.format("", '<rdf:Description rdf:about="a b"/>'), 3),
        ("a.rdf", XML.format("", "")[:-10], 4),
        ("a.jsonld", '{"@id": "e:a",\n "e:p": }', 2),
    ],
)
def test_a_syntax_error_gives_file_and_line(file, cli, name, text, line):
    message = cli("stats", file(name, text), status=1).output
    assert f"{name}:{line}: not valid" in message
    assert message.count("\n") == 1


@pytest.mark.parametrize("suffix", ["nt", "ttl"])
@pytest.mark.parametrize(
    "bad", ["<e:a> <e:p> .", "<e:a> <e:p> <e:b c> .", '<e:a> <e:p> "unclosed .', "nonsense here ."]
)
def test_lenient_skips_only_the_bad_statement(file, suffix, bad, caplog):
    text = f'<e:a> <e:p> <e:b> .\n{bad}\n<e:a> <e:p> <e:c> .\n<e:a> <e:name> "A" .\n<e:a> <e:p> <e:d> .\n'
    graph = read(file(f"a.{suffix}", text), lenient=True)
    assert {fact[2] for fact in graph} == {"e:b", "e:c", "e:d"}
    assert graph.stats()["left_out"] == {"bad": 1, "literals": 1}
    assert f"a.{suffix}:2:" in caplog.text


@pytest.mark.parametrize("ending", ["", " ;"])
def test_a_lost_dot_is_blamed_on_its_own_line(file, ending):
    start = f"@base <{EX}> . @prefix : <{EX}> .\n" + ":x :p :y .\n" * 100_000
    path = file("a.ttl", f"{start}:a :p :b{ending}\n\n# next\n:c\n  :p <d> .\n:e :p .\n:e :p :f .")
    with pytest.raises(KgLnnError, match=r"a\.ttl:100002: .* lack its final dot"):
        read(path)
    graph = read(path, lenient=True)
    assert {(head[-1], tail[-1]) for head, _, tail in graph} == set(map(tuple, ["xy", "ab", "cd", "ef"]))
    assert graph.stats()["left_out"]["bad"] == 2


@pytest.mark.parametrize("filling", [0, 60_000])
@pytest.mark.parametrize("opening", ["<e:g> {", "GRAPH e:g\n{", "e:g{"])
def test_lenient_keeps_to_the_graph_that_a_bad_statement_is_in(file, opening, filling):
    bad, literal = "e:a e:p <b c> .\n", 'e:a e:p "} {" . # }\n'
    inside = f"{literal * filling}{bad}{literal}{bad}e:a e:p e:in .\n"
    path = file("a.trig", f"@prefix e: <e:> .\n{opening}\n{inside}}}\n{bad}e:a e:p e:out .")
    assert [fact[2] for fact in read(path, lenient=True, graphs="e:g")] == ["e:in"]
    outside = read(path, lenient=True, graphs="default")
    assert ([fact[2] for fact in outside], outside.stats()["left_out"]["bad"]) == (["e:out"], 3)


@settings(max_examples=examples(300))
@given(
    st.lists(
        st.sampled_from([*'{}.;,[]"#<\n\n\n', '"""', "e:a", "e:a e:p e:b .\n", "bad:g", "GRAPH"]), max_size=25
    )
)
def test_lenient_gets_through_any_jumble_and_never_hides_a_loss(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "jumble.trig"
    path.write_text(f"@prefix e: <e:> .\n{' '.join(pieces)}\ne:x e:y e:z .\n")
    graph = read(path, lenient=True)
    assert ("e:x", "e:y", "e:z") in set(graph) or graph.stats()["left_out"]["bad"]


def test_a_compressed_file_that_is_cut_short_is_an_error_even_if_lenient(file):
    lines = "".join(f"<e:a> <e:p> <e:{i}> .\n" for i in range(5000))
    for suffix in ("nt", "ttl"):
        with pytest.raises(KgLnnError, match="damaged or cut short"):
            read(file(f"a.{suffix}.gz", gzip.compress(lines.encode())[:-100]), lenient=True)


def test_flat_xml_entities_are_read(file):
    doctype, body = (
        '<!DOCTYPE rdf:RDF [<!ENTITY e "http://e/">]>',
        '<e:T rdf:about="&e;a"><e:p rdf:resource="&e;b"/></e:T>',
    )
    assert list(read(file("a.owl", XML.format(doctype, body)))) == [
        ("http://e/a", "http://e/p", "http://e/b")
    ]


def test_nested_xml_entities_are_refused_before_they_expand(file):
    entities = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(30))
    text = XML.format(f"<!DOCTYPE rdf:RDF [{entities}]>", "<e:T><e:p>&e30;</e:p></e:T>")
    with pytest.raises(KgLnnError, match="XML entity is nested"):
        read(file("a.rdf", text))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.jsonld", '{"@context": "URL", "@id": "e:a"}', "remote JSON-LD context"),
        (
            "a.jsonld",
            '{"@context": {"@version": 1.1, "@import": "URL"}, "@id": "e:a"}',
            "remote JSON-LD context",
        ),
        (
            "a.rdf",
            XML.format('<!DOCTYPE rdf:RDF [<!ENTITY e SYSTEM "URL">]>', "<e:T><e:p>&e;</e:p></e:T>"),
            "external",
        ),
    ],
)
def test_reading_a_file_never_touches_the_network(file, name, text, cause):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with pytest.raises(KgLnnError, match=cause):
            read(file(name, text.replace("URL", f"http://127.0.0.1:{listener.getsockname()[1]}/x")))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("suite", ["w3c-turtle", "w3c-ntriples"])
def test_the_w3c_syntax_tests(data, tmp_path, suite):
    with tarfile.open(data / "rdf/w3c-syntax-tests.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    manifest = ox.Store()
    manifest.load(path=tmp_path / suite / "manifest.ttl", base_iri="file:///")
    cases = (
        "SELECT * { ?test a ?kind ; <http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#action> ?file }"
    )
    expected, accepted = {}, {}
    for case in manifest.query(cases):
        path = tmp_path / suite / case["file"].value.removeprefix("file:///")
        assert path.exists()
        expected[path.name] = "Negative" not in case["kind"].value
        try:
            accepted[path.name] = read(path) is not None
        except KgLnnError:
            accepted[path.name] = False
    assert accepted == expected
    assert len(expected) >= 70


def test_the_four_syntaxes_of_physh_give_the_same_model(data, tmp_path):
    models = []
    for name in ("physh.ttl", "physh.nt.gz", "physh.rdf.gz", "physh.json.gz"):
        graph = read(data / "rdf/physh" / name)
        assert graph.stats()["triples"] == 23_590
        kg_lnn.learn(graph, max_length=2, effort="quick").save(tmp_path / "rules.json")
        models.append(
            json.loads((tmp_path / "rules.json").read_text()) | {"prefixes": "as each file declares"}
        )
    assert models == models[:1] * 4


def test_public_files_load_with_no_flags(data):
    nobel = read(data / "rdf/nobel/nobel.ttl.gz")
    assert nobel.stats()["used"] == 14_457
    json_ld, quads = (
        read(data / f"rdf/schemaorg/schemaorg-current-https.{end}.gz") for end in ("jsonld", "nq")
    )
    assert json_ld.stats()["triples"] == quads.stats()["triples"] == 17_949
    assert list(json_ld) == list(quads)
    assert list(read(data / "rdf/nobel/nobel-broken.ttl.gz", lenient=True)) == list(nobel)
    with pytest.raises(KgLnnError, match=r"nobel-broken\.ttl\.gz:38: "):
        read(data / "rdf/nobel/nobel-broken.ttl.gz")
