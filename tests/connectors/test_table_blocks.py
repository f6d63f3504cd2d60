"""Tables read in blocks give the graph, the warnings and the errors of the same tables read row by row."""

import gzip
import logging
import subprocess
import sys
from logging.handlers import BufferingHandler
from unittest.mock import patch

import pyarrow
import pyarrow.compute
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.effort import examples

from kg_lnn import KgLnnError
from kg_lnn._base.delimited import SAMPLE_ROWS
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._tables import blocks, frames
from kg_lnn._tables.blocks import Blocks
from kg_lnn.connectors import read
from kg_lnn.connectors._tables import lines

# A header, each column's kind of cell, and options.
PLAIN = [
    ("", "n r n", {}),
    ("", "n r n -", {}),
    ("", "n n", {"as_relation": "knows"}),
    ("", "n n r w", {"columns": [1, 3, 2, 4]}),
    ("", "n r n y", {"columns": [1, 2, 3]}),
    ("head relation tail", "n r n", {}),
    ("head relation tail", "n r n", {"where": ["relation!=r1"]}),
    ("note target type source truth", "n n r n w", {}),
    ("head relation tail negated", "n r n -", {}),
    ("head relation tail split", "n r n s", {"where": ["split=train"]}),
    (":START_ID(A) :END_ID(B) :TYPE", "n n r", {}),
    (":START_ID(A) :END_ID :TYPE", "n n r", {}),
]
OTHERS = [
    ("", "n r n .", {}),
    ("", "n r n", {"skip_rows": 3, "columns": [1, 2, 3, 5]}),
    ("subject_id predicate object_id subject_label", "n r n n", {}),
    ("head relation tail confidence score", "n r n w w", {}),
    ("_id _start _end _type", "- n n r", {}),
    (":ID name", "n n", {}),
]
CELLS = {
    "r": ["r0", "r1", " r1", "rdf:type"],
    "w": ["1", "0.75", "", "0.25", "0"],
    "s": ["train", "Train ", "test"],
    "y": ["1"],
    "-": [""],
    ".": ["."],
}
ODD_CELLS = [
    *(
        "",
        " ",
        "\xa0",
        " n1\u2003",
        "\x1cn1",
        "a\x0bb",
        "a\u2028b",
        "\ufeffn1",
        "Zoë",
        "N1",
        "NULL",
        "nan",
        "a\\",
    ),
    *(
        '"n1"',
        '"',
        'a"b',
        '"a\nb"',
        "a\nb",
        "a\rb",
        "a,b",
        "a\tb",
        "# a",
        "#a",
        "C# a",
        "'=a",
        "\0",
        "\udcff",
    ),
    *("not", "0", "2", "true", "0,5", "head", "rdf:type", "x" * 10_000, "x" * 10_001, "x" * 1_000_001),
]


def clean_rows(kinds, count=SAMPLE_ROWS + 40):
    def cell(kind, row, column):
        return f"n{row * (column + 2) % 229}" if kind == "n" else CELLS[kind][row % len(CELLS[kind])]

    return [[cell(kind, row, i) for i, kind in enumerate(kinds.split())] for row in range(count)]


@st.composite
def tables(draw):
    header, kinds, options = draw(st.sampled_from(PLAIN + OTHERS))
    rows, odd = clean_rows(kinds), st.integers(0, len(ODD_CELLS) - 1).map(ODD_CELLS.__getitem__)
    for at in draw(st.sets(st.integers(SAMPLE_ROWS - 2, len(rows) - 1), max_size=4)):
        row, change = rows[at], draw(st.integers(0, 9))
        others = [[], header.split(), row[:-1], [*row, ""], [*row, "n1"]]
        if change < len(others):
            rows[at] = others[change]
        else:
            row[draw(st.integers(0, len(row) - 1))] = draw(odd)
    options = {**options, "lenient": draw(st.booleans()), "quoting": draw(st.booleans())}
    return header.split(), rows, options


def outcome(path, options):
    handler, logger = BufferingHandler(1000), logging.getLogger("kg_lnn")
    logger.addHandler(handler)
    try:
        graph = read(path, **options)._indexed
        arrays = graph.edges, graph.typed, *graph.uncertain
        result = graph.entities, graph.relations, graph.types, graph.left_out, graph.vocabulary
        result += tuple(array.tolist() for array in arrays)
    except KgLnnError as error:
        result = str(error)
    finally:
        logger.removeHandler(handler)
    return result, [record.getMessage() for record in handler.buffer]


def compare(path, options, size=4):
    """Returns how many times blocks were added."""
    with (
        patch.object(lines.Lines, "offer", return_value=0),
        patch.object(Blocks, "take_batch", return_value=False),
    ):
        expected = outcome(path, options)
    with (
        patch.multiple(lines, _BLOCK=1, _LINES_AT_ONCE=size),
        patch.multiple(blocks, _WAITING_BYTES=300, _BYTES_FOR_NAME=0),
        patch.object(frames, "_ROWS_AT_ONCE", size),
        patch.object(GraphBuilder, "add_block", autospec=True, side_effect=GraphBuilder.add_block) as added,
    ):
        assert outcome(path, options) == expected
    return added.call_count


def write_text(folder, header, rows, delimiter="\t", end="\n", last=True, packed=False):
    text = end.join(delimiter.join(row) for row in [header] * bool(header) + rows) + end * last
    data, path = text.encode(errors="surrogateescape"), folder / f"g.csv{'.gz' * packed}"
    path.write_bytes(gzip.compress(data, 1) if packed else data)
    return path


def write_parquet(folder, header, rows, group=1000):
    titles = header or [f"c{i}" for i in range(len(rows[0]))]
    cells = [[cell.replace("\udcff", "?") or None for cell in row] + [None] * len(titles) for row in rows]
    table = pyarrow.table({title: [row[i] for row in cells] for i, title in enumerate(titles)})
    pyarrow.parquet.write_table(table, folder / "g.parquet", group)
    return folder / "g.parquet"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("blocks")


@settings(max_examples=examples(120))
@given(
    tables(),
    st.sampled_from("\t,\t;| §"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
    st.booleans(),
    st.integers(1, 9),
)
def test_messy_text(folder, table, delimiter, end, last, packed, size):
    header, rows, options = table
    path = write_text(folder, header, rows, delimiter, end, last, packed)
    compare(path, {**options, "delimiter": delimiter}, size)


@given(tables(), st.sampled_from([70, 1000]), st.integers(1, 9))
def test_messy_parquet(folder, table, group, size):
    header, rows, options = table
    compare(write_parquet(folder, header, rows, group), options, size)


@pytest.mark.parametrize("write", [write_text, write_parquet])
@pytest.mark.parametrize("cell", ODD_CELLS, ids=range(len(ODD_CELLS)))
def test_each_odd_cell_at_the_start_of_a_block(folder, write, cell):
    rows = clean_rows("n r n")
    rows[SAMPLE_ROWS + 20][0] = cell
    compare(write(folder, ["head", "relation", "tail"], rows), {}, 1)


@pytest.mark.parametrize("write", [write_text, write_parquet])
@pytest.mark.parametrize(("header", "kinds", "options"), PLAIN)
def test_plain_tables_are_read_in_blocks(folder, write, header, kinds, options):
    if write is write_parquet and kinds == "n r n -" and not header:
        options = {"columns": [1, 2, 3]}
    assert compare(write(folder, header.split(), clean_rows(kinds)), options) >= 2


def test_a_bad_row_is_reported_before_bad_bytes_later_in_its_block(folder):
    rows = clean_rows("n r n", 3000)
    rows[300], rows[-1] = ["a", "b"], ["a", "b", "\udcff"]
    with pytest.raises(KgLnnError, match=r"g.csv:301: expected 3 columns"):
        read(write_text(folder, [], rows))


@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_each_float_becomes_its_own_text(kind):
    column = pyarrow.chunked_array([[7.0, None, 0.1], [], [float("nan"), -0.0, 7.0, 1e300]], kind)
    rows = list(frames.frame_rows([pyarrow.table({"a": column, "b": ["x"] * 7})], "f"))[1:]
    assert [cells[0] for _, cells in rows] == list(map(frames.cell_text, column.to_pylist()))


def test_parquet_text_that_is_not_utf8_is_refused(folder):
    table = pyarrow.table(
        dict.fromkeys(["head", "relation", "tail"], pyarrow.array([b"\xff"]).view("string"))
    )
    pyarrow.parquet.write_table(table, folder / "g.parquet")
    with pytest.raises(KgLnnError, match="Invalid UTF8"):
        read(folder / "g.parquet")


def test_arrow_trims_what_python_strips():
    letters = [chr(code) for code in range(0x10000) if not 0xD800 <= code < 0xE000]
    trimmed = pyarrow.compute.utf8_trim_whitespace(pyarrow.array(letters))
    assert trimmed.to_pylist() == list(map(str.strip, letters))


def test_a_small_table_is_read_without_arrow(folder):
    code = "import sys, kg_lnn.connectors as c; c.read(sys.argv[1]); assert 'pyarrow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, write_text(folder, [], clean_rows("n r n"))], check=True)
