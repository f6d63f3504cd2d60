"""Past 46,341 nodes a pair's key no longer fits in 32 bits. Unrelated nodes that come first must change no answer."""

from unittest import mock

import family
import pytest

import kg_lnn
from kg_lnn._review import report
from kg_lnn.connectors import read

KNOWN, MISSING = family.known_and_missing()


@pytest.fixture(scope="module")
def graphs():
    return read(KNOWN), read([*KNOWN, *((f"!{i}", "beside", f"!!{i}") for i in range(35_000))])


def test_new_facts_and_their_precision(family_model, graphs, tmp_path):
    rows = ["\t".join([("accept", "reject")[i % 2], *fact]) for i, fact in enumerate(MISSING[:20])]
    (tmp_path / "review.tsv").write_text("\n".join(["decision\thead\trelation\ttail", *rows]))
    small, large = (
        (
            list(family_model.infer(graph, review=tmp_path / "review.tsv", passes=2)),
            family_model.evaluate(graph, MISSING)["by_confidence"],
            [one.facts for one in family_model.check(graph)],
        )
        for graph in graphs
    )
    assert small == large
    assert small[0]


def test_the_reports_counts_of_right_facts(family_model, graphs, tmp_path):
    with mock.patch.object(report, "write_report") as write:
        for graph in graphs:
            family_model.report(graph, tmp_path / "page.html", test=MISSING)
    small, large = (repr(call.args[5]) for call in write.call_args_list)
    assert small == large


def test_a_template(graphs):
    model = kg_lnn.learn(graphs[0], template="uncle(X, Y) <- ?Q(X, A), parent(A, Y)")
    small, large = (list(model.infer(graph, min_confidence=0.5)) for graph in graphs)
    assert small == large != []
