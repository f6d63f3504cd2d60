"""What `check` finds, and what a review does to it."""

import json
import re
from pathlib import Path

import company
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.guides import SAMPLES
from support.ports import ERRORS, EX, graph_with, short, turtle, with_all_errors

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._learning.schema.patterns import patterns_for
from kg_lnn._learning.schema.ranges import bounds_of
from kg_lnn._review.decisions import read_review
from kg_lnn.connectors import read


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_graph_without_errors_has_no_finding(ports_model):
    assert ports_model.check(graph_with()) == []


@pytest.mark.parametrize("name", ERRORS)
def test_one_mistake_makes_one_finding(ports_model, name):
    remove, add, kind, doubt, expected = ERRORS[name]
    (finding,) = ports_model.check(graph_with(remove, add))
    assert (finding.kind, short(finding.doubt)) == (kind, doubt)
    assert expected is None or expected in map(short, finding.expected)
    assert EX + [*remove, *add][0].split()[0][1:] in finding.nodes
    assert all(one.words and one.source == "learned" and one.cases >= 20 for one in finding.reasons)


@pytest.mark.parametrize("targets", [None, "ferry"])
def test_errors_are_found_in_the_graph_that_was_learned_from_whatever_the_targets(targets):
    names = ["too deep", "pattern", "no value", "second link", "year as text"]
    graph = graph_with(*([line for name in names for line in ERRORS[name][part]] for part in (0, 1)))
    findings = kg_lnn.learn(graph, targets=targets).check(graph)
    ports = [[node for node in one.nodes if node.startswith(f"{EX}p")] for one in findings]
    assert sorted(map(short, ports)) == ["p13", "p15", "p5", "p7", "p9"]


def test_a_value_that_goes_against_its_rule_names_the_expected_one():
    areas = [f':p{i} :area "A{i % 24}"' for i in range(1, 120)] + [f':r{i} :zone "A{i}"' for i in range(24)]
    graph = graph_with(add=[*areas, ':p0 :area "A7"'])
    (finding,) = kg_lnn.learn(graph, targets="area").check(graph)
    assert (short(finding.doubt), list(map(short, finding.expected))) == ("p0 area A7", ["p0 area A0"])


def test_a_value_that_was_not_read_is_not_missing(ports_model):
    assert ports_model.check(graph_with([":p1 :code"], [f':p1 :code "{"A" * 300}"'])) == []


def test_a_class_is_doubted_by_evidence_and_not_by_the_alphabet(cli):
    known = company.PREFIXES + "\n".join(line.rstrip(" .") + " ." for line in company.known_and_missing()[0])
    Path("g.ttl").write_text(known)
    model = kg_lnn.learn(read("g.ttl"), targets="mentors", constraints=["false <- Person(X), Team(X)"])
    Path("g.ttl").write_text(f"{known}\n:p3 a :Team .\n")
    assert short(model.check(read("g.ttl"))[0].doubt) == "p3 rdf:type Team"
    bare = read([("x", "rdf:type", "A"), ("x", "rdf:type", "B"), ("y", "p", "z"), ("z", "p", "y")])
    kg_lnn.learn(bare, constraints=["false <- A(X), B(X)"]).save("m.json")
    Path("g.tsv").write_text("x\trdf:type\tA\nx\trdf:type\tB\ny\tp\tz\n")
    printed = cli("check", "m.json", "g.tsv").stdout
    assert all(
        text in printed for text in ("Nothing in the graph tells", "Stated by you", "at most one of the")
    )


def test_one_kind_does_not_crowd_out_the_others(ports_model):
    crowd = range(30, 110)
    graph = graph_with(
        [":p15 :land", *(f":p{i} :code" for i in crowd)], [f':p{i} :code "none"' for i in crowd]
    )
    assert "missing" in [one.kind for one in ports_model.check(graph)[:8]]


def test_a_pipeline_fails_on_new_findings_alone(ports_model, cli):
    ports_model.save("m.json")
    Path("g.ttl").write_text(turtle(*with_all_errors()))
    check = ["check", "m.json", "g.ttl"]
    cli(*check, "-o", "found.csv", "--fail-on", len(ERRORS), status=1)
    rows = Path("found.csv").read_text("utf-8-sig").splitlines()
    decided = [rows[0], "Confirm" + rows[1], *("dismiss" + row for row in rows[2:])]
    Path("found.csv").write_text("\n".join(decided), "utf-8")
    (confirmed,) = json.loads(cli(*check, "--review", "found.csv", "--fail-on", 1, "--json").stdout)
    assert confirmed["decision"] == "confirm"
    assert "holds decisions" in cli(*check, "-o", "found.csv", status=1).output
    with Path("g.ttl").open("a") as file:
        file.write(':p6 :code "ZZZZ" .\n')
    cli(*check, "--review", "found.csv", "-o", "next.csv", "--fail-on", 1, status=1)
    assert read_review("next.csv").findings == read_review("found.csv").findings
    assert sum(row.startswith(",") for row in Path("next.csv").read_text("utf-8").splitlines()) == 1


def test_a_decision_outlasts_learning_again(ports_model):
    graph = graph_with(*ERRORS["too deep"][:2])
    Path("r.csv").write_text(f"decision,finding\ndismiss,{ports_model.check(graph)[0].id}")
    assert kg_lnn.learn(graph, targets="ferry").check(graph, review="r.csv") == []


def test_decisions_on_facts_and_shapes_count_too(ports_model, caplog):
    graph = graph_with(*ERRORS["too deep"][:2])

    def decisions(row):
        Path("r.tsv").write_text(f"decision\thead\trelation\ttail\trule\n{row}")
        return [one.decision for one in ports_model.check(graph, review="r.tsv")]

    assert decisions("reject\tp7\tdepth\t950") == ["confirm"]
    assert decisions("accept\tp7\tdepth\t950") == decisions("off\t\t\t\tshape Port(X): range depth(X)") == []
    assert kg_lnn.learn(graph, targets="ferry", review="r.tsv").check(graph) == []
    assert not caplog.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("dismiss,", "needs an id"),
        ("dismiss,3", "needs an id"),
        ("yes,f0123456789", "write confirm or dismiss"),
        ("dismiss,f0123456789\nconfirm,F0123456789", "opposite decision"),
    ],
)
def test_an_unclear_decision_on_a_finding_is_refused(rows, message):
    Path("r.csv").write_text(f"decision,finding\n{rows}")
    with pytest.raises(KgLnnError, match=message):
        read_review("r.csv")


def test_a_stored_review_of_findings_still_holds():
    model, graph = kg_lnn.load(SAMPLES / "model-6-schema.json"), read(SAMPLES / "ports.ttl")
    assert len(model.check(graph)) > 1
    assert [one.decision for one in model.check(graph, review=SAMPLES / "review-5.csv")] == ["confirm"]


@pytest.mark.parametrize("draw", ["normal", "lognormal", "exponential", "uniform", "poisson"])
def test_a_range_seldom_leaves_out_an_ordinary_number_and_always_a_far_one(draw):
    outside = []
    for seed in range(100):
        numbers = getattr(np.random.default_rng(seed), draw)(size=500).astype(float)
        low, high = bounds_of(np.append(numbers, [1e6, -1e6]), 11)
        assert -1e6 < low < high < 1e6
        outside.append(np.any((numbers < low) | (numbers > high)))
    assert np.mean(outside) <= (0.1 if draw == "lognormal" else 0.05)


@given(st.lists(st.text(max_size=8), min_size=1, max_size=20))
def test_a_pattern_of_choices_matches_just_those(texts):
    patterns = list(patterns_for(texts * 5))
    assert all(map(re.compile, patterns))
    if patterns[0].startswith("^(") and len(patterns) > 1 and "[0-9]{1,15}" not in patterns[0]:
        assert all(re.search(patterns[0], text) for text in texts)
        assert not re.search(patterns[0], "".join(texts) + "longer than any")


def staff(without=()):
    rows = [(f"boss{i}", "heads", f"team{i}") for i in range(12)]
    for i in range(240):
        own = {"works_in": f"team{i % 12}", "reports_to": f"boss{i % 12}", "badge": f"b{i}"}
        rows += [(f"p{i}", relation, tail) for relation, tail in own.items()]
    return read([row for row in rows if row[:2] not in without])


@pytest.mark.parametrize("relation", ["works_in", "reports_to", "badge"])
def test_a_missing_link_gets_no_true_fact_doubted_in_a_graph_without_classes(relation):
    (finding,) = kg_lnn.learn(staff(), effort="quick").check(staff([("p7", relation)]))
    assert (finding.kind, finding.doubt, "p7" in finding.nodes) == ("missing", None, True)


def test_second_home_pages_are_ordinary_if_many_have_one():
    pages = [(f"p{i}", "homepage", f"page{i}") for i in range(1500)]
    graph = read(
        [
            *pages,
            *((f"p{i}", "homepage", f"blog{i}") for i in range(26)),
            *((f"p{i}", "in", "club") for i in range(1500)),
        ]
    )
    model = kg_lnn.learn(graph, effort="quick")
    assert "false <- homepage(X,Y), homepage(X,A)" in map(str, model.constraints())
    assert model.check(graph) == []
    assert "homepage(X,Y), homepage(X,A)" not in model.export("shapes")


def test_links_without_their_nodes_do_not_pass(ports_model):
    with pytest.raises(KgLnnError, match="none of the classes"):
        ports_model.check(read(list(graph_with())))


def test_a_scale_of_marks_and_a_single_year_have_bounds():
    lines = [
        f':p{i} :stars {1 + i % 5} ; :seen "2024-03-01T10:{i % 60:02}:00Z"^^xsd:dateTime'
        for i in range(2, 120)
    ]
    graph = graph_with(add=[*lines, ":p0 :stars 9", ':p1 :seen "1066-10-14T09:00:00Z"^^xsd:dateTime'])
    doubted = {short(one.doubt) for one in kg_lnn.learn(graph, targets="ferry").check(graph)}
    assert doubted == {"p0 stars 9", "p1 seen 1066-10-14T09:00:00Z", None}


def test_dismissing_every_finding_brings_up_no_other(data, cli):
    files = sorted((data / "neo4j/air-routes").glob("*.csv"), reverse=True)
    kg_lnn.learn(read(files), effort="quick").save("m.json")
    cli("check", "m.json", *files, "-o", "found.csv", "--fail-on", 100, status=1)
    Path("found.csv").write_text(Path("found.csv").read_text("utf-8").replace("\n,f", "\ndismiss,f"), "utf-8")
    assert cli("check", "m.json", *files, "--review", "found.csv", "--fail-on", 1).stdout == ""
