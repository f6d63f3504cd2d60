import bz2
import gzip
import lzma

import pytest

from kg_lnn import Fact, KgLnnError
from kg_lnn.connectors import read, write

FACTS = [("007", "knows", "nan"), ("Zoë", "knows", "007"), ("nan", "likes", "1.0"), ("NULL", "likes", "Zoë")]


def table(pattern, above="", end="\n"):
    return above + "".join(pattern.format(h=h, r=r, t=t) + end for h, r, t in FACTS)


FORMS = {
    "tabs": table("{h}\t{r}\t{t}"),
    "commas": table("{h},{r},{t}"),
    "semicolons": table("{h};{r};{t}"),
    "bars": table("{h}|{r}|{t}"),
    "spaces": table("{h} {r}  {t}"),
    "quoted": table('"{h}","{r}","{t}"'),
    "quoted and spaced": table('"{h}" , "{r}", "{t}" '),
    "stray spaces": table(" {h} \t {r}\t{t}  "),
    "crlf": table("{h},{r},{t}", end="\r\n"),
    "cr": table("{h},{r},{t}", end="\r"),
    "no last newline": table("{h}\t{r}\t{t}").rstrip(),
    "byte-order mark": table("{h},{r},{t}", "\ufeffhead,relation,tail\n"),
    "empty rows": table("{h},{r},{t}", "\n,,\n", "\n\n,,\n"),
    "trailing separator": table("{h};{r};{t};"),
    "empty first column": table(",{h},{r},{t}"),
    "comment": table("{h}\t{r}\t{t}", "# people, as of May\n"),
    "upper-case header": table("{h}\t{r}\t{t}", "SUBJECT\tPredicate\tobject\n"),
    "relation last": table("{h},{t},{r}", "source,target,type\n"),
    "neo4j-admin": table("{h},{t},{r}", ":START_ID(Person),:END_ID(Person),:TYPE\n"),
    "neptune": table("e1,{h},{t},{r}", "~id,~from,~to,~label\n"),
    "pykeen": table(
        "0\t{h}\t1\t{r}\t2\t{t}", "head_id\thead_label\trelation_id\trelation_label\ttail_id\ttail_label\n"
    ),
    "extra columns": table("1,{t},note,{r},{h}", "id,Tail,remark,Relation,Head\n"),
    "title": table("{h};{r};{t}", "People, May 2026\n\nhead;relation;tail\n"),
    "padded title": table("{h},{r},{t}", "People,,\n,,\nhead,relation,tail\n"),
    "excel separator line": table("{h};{r};{t}", "sep=;\nhead;relation;tail\n"),
    "fenced": table("{h},{r},{t}", "```csv\n") + "```\n",
    "joined files": 2 * table("{h},{r},{t}", "head,relation,tail\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it_gives_the_clean_graph(tmp_path, form):
    (tmp_path / "g.csv").write_bytes(FORMS[form].encode())
    assert set(read(tmp_path / "g.csv")) == set(FACTS)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_tables(tmp_path, suffix, module):
    path, packed = tmp_path / f"g.tsv.{suffix}", module.compress(FORMS["tabs"].encode())
    path.write_bytes(packed)
    assert set(read(path)) == set(FACTS)
    path.write_bytes(packed[:-12])
    with pytest.raises(KgLnnError, match="damaged or cut short"):
        read(path)


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (table("{h},{t},{r},1").encode(), "columns=", {"columns": [1, 3, 2]}),
        (
            table("{h},{r},{t},x", "from,kind,to,note\n").encode(),
            "columns=",
            {"columns": ["from", "Kind", "to"]},
        ),
        (FORMS["tabs"].encode("utf-16"), "encoding=", {"encoding": "utf-16"}),
        (FORMS["tabs"].encode("cp1252"), "encoding=", {"encoding": "cp1252"}),
        (table("{h};{r};{t};a,b,c").encode(), "delimiter=", {"delimiter": ";", "columns": [1, 2, 3]}),
    ],
)
def test_an_ambiguous_table_names_the_option_that_settles_it(tmp_path, content, message, options):
    (tmp_path / "g.csv").write_bytes(content)
    with pytest.raises(KgLnnError, match=message):
        read(tmp_path / "g.csv")
    assert set(read(tmp_path / "g.csv", **options)) == set(FACTS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FORMS["tabs"] + "\na\tb\n", r"g.tsv:6: expected 3 columns, found 2"),
        (FORMS["tabs"] + "a\tb\tc\td\n", r"g.tsv:5: expected 3 columns, found 4"),
        (FORMS["tabs"] + "a\t\tc\n", r"g.tsv:5: the relation is empty"),
        (FORMS["commas"] + '"a,b,c\nd,e,f\n', r"g.tsv:5: a quoted cell is not closed"),
        ("", "the graph is empty"),
        ("head\trelation\ttail\n", "the graph is empty"),
        ("\x7fELF\0\0\0", "not UTF-8 text"),
        ("x" * 2_000_000, "longer than 1,000,000"),
    ],
    ids=range(8),
)
def test_a_malformed_table_is_reported_with_its_place(tmp_path, content, message):
    (tmp_path / "g.tsv").write_text(content, "utf-8")
    with pytest.raises(KgLnnError, match=message):
        read(tmp_path / "g.tsv")


@pytest.mark.parametrize("name", ["out.tsv", "out.csv", "out.tsv.gz"])
def test_written_facts_read_back(tmp_path, name):
    facts = [*FACTS, ('say "hi"', "a,b", "tab\there"), ("#1", "is", "# two")]
    assert write((Fact(*fact, 0.5, 1.0) for fact in facts), tmp_path / name) == len(facts)
    assert set(read(tmp_path / name)) == set(facts)


def test_a_spreadsheet_file_holds_no_formula(tmp_path):
    write([Fact("=1+1", "@r", "-2", 0.5, -1.0)], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines()[1] == "'=1+1,'@r,'-2,0.5000,-1.000000"


def test_a_failed_write_keeps_the_earlier_file(tmp_path):
    def failing():
        yield Fact("a", "r", "b", 0.5, 1.0)
        raise KeyboardInterrupt

    (tmp_path / "out.tsv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write(failing(), tmp_path / "out.tsv")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.tsv", "earlier")]
