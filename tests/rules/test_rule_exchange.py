import itertools
from pathlib import Path

import clingo
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import slow, theories
from support import templates as slow_templates
from support.effort import examples
from support.strategies import fact_lists, graph_of, models, type_sets

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._learning.given_rules import import_rules
from kg_lnn._rules.formulas import crisp
from kg_lnn._rules.listing import body_text, listed_bodies
from kg_lnn._rules.printer import rule_text
from kg_lnn._rules.rule_lines import body_of, parse_line
from kg_lnn._rules.tree import And, Not

BEST = "uncle(X,Y) <- brother(X,A), parent(A,Y)"


@pytest.mark.parametrize(
    "line",
    [
        BEST,
        "uncle(A, B) :- parent(C, B) AND brother(A, C).",
        "70\t62\t0.885\tuncle(X,Y) <= brother(X,A), parent(A,Y)",
        "?a  brother  ?f  ?f  parent  ?b   => ?a  uncle  ?b\t0.87\t0.88\t0.88\t62\t70\t70\t-1",
        "?f  <parent>  ?b  ?a  <brother>  ?f   => ?a  <uncle>  ?b",
    ],
)
def test_a_rule_in_any_spelling_gets_a_weight(tmp_path, family_graph, line):
    (tmp_path / "rules.txt").write_text(f"# mine\r\n\r\n {line} \r\n", "utf-8-sig")
    model = kg_lnn.learn(family_graph, rules=tmp_path / "rules.txt")
    assert list(model.summary()) == ["uncle"]
    assert [rule.text for rule in model.rules() if "), " in rule.text] == [BEST]
    assert len(list(model.infer(family_graph))) >= 5


def test_skipped_rules_are_counted_by_kind(family_files, cli, caplog):
    skipped = [
        "lives_in(X,Y) <= spouse(X,A), lives_in(B,Y)",
        "9\t3\t0.3\tlives_in(X,Lima) <= ",
        "uncle(X,Y) <= brother(X,A)",
        "uncle(X,Y) <- brother(X,Y) or parent(X,Y)",
        "uncle(X,Y) <- borther(X,Y)",
        "Rule\tHead Coverage",
    ]
    Path("mine.txt").write_text("\n".join([BEST, *skipped]))
    cli("learn", "family.tsv", "--rules", "mine.txt", "-o", "mine.json")
    for part in (
        "took 1 ",
        "1 that do not link X to Y (first in line 2)",
        "1 with an empty or wholly negated body",
        "1 about one end",
        "1 of a shape that needs a template",
        "1 unreadable",
        "nearest: 'brother'",
    ):
        assert part in caplog.text


@given(models, st.sampled_from(["q", "a b", "a(b), c", '"', "not", "<x>", "é/1.5"]))
def test_a_printed_rule_parses_back(model, name):
    shown = {"p": "p", "q": name, "r": "r", "S": "S", "T": "T"}
    for body, weight in listed_bodies(model._learned.relations["p"]):
        # Review files of format 1 spell a body that lowers a score with `not`.
        for text in (body_text("p", body, weight, shown), rule_text("p", Not(body), shown)):
            assert body_of(parse_line(text), lambda typed, _: "q" if typed == name else typed) == body


_pieces = ["p(X,Y)", "q(X,A)", "r(A,Y)", "<-", "<=", "=>", "?a", "?b", "p", ",", "not", "(", ")",
           '"\\', "\t", "1", "X = Y", "at least 2", "q(X,b)", "p(a,Y)", "q()", "r(X,X,X)", "\n"]  # fmt: skip


@settings(max_examples=examples(400))
@given(
    st.sampled_from(["", "p(X,Y) <- "]),
    st.lists(st.sampled_from(_pieces), max_size=9).map(" ".join).map(str.encode) | st.binary(),
)
def test_any_file_gives_rules_or_a_clear_error(tmp_path, head, rest):
    (tmp_path / "rules.txt").write_bytes(head.encode() + rest)
    try:
        assert import_rules(
            tmp_path / "rules.txt", graph_of([("a", r, "b") for r in "pqr"])._indexed, 6, paths_only=False
        )
    except KgLnnError as error:
        assert "rules.txt" in str(error)


def test_the_anyburl_export_reads_back_as_the_supporting_paths(family_files, cli, wide_model, caplog):
    wide_model.save("rules.json")
    cli("export", "rules.json", "--format", "anyburl", "--target", "uncle", "-o", "uncle.txt")
    assert "are lost" in caplog.text
    rows = [line.split("\t") for line in Path("uncle.txt").read_text().splitlines()]
    rules = [rule for rule in wide_model.rules("uncle") if not rule.adjustment]
    assert [row[3].replace("<=", "<-") for row in rows] == [rule.text for rule in rules]
    assert [int(row[1]) / int(row[0]) for row in rows] == [rule.confidence for rule in rules]


def test_the_anyburl_export_keeps_constants_and_counts_what_it_cannot(caplog):
    model = theories.theory_model(["p(X,c) <- q(X,_)", "p(X,Y) <- q(Y,X)", "p(X,Y) <- q(X,Y), not r(X,_)"])
    assert [line.split("\t")[3] for line in model.export("anyburl").splitlines()] == [
        "p(X,c) <= q(X,A)",
        "p(X,Y) <= q(Y,X)",
    ]
    assert "left out 1 rules" in caplog.text


def datalog_answers(model, facts, types):
    program = [f"{r}({h},{t})." for h, r, t in facts] + [f"{name.lower()}({node})." for node, name in types]
    control, found = clingo.Control(["--warn=none"]), set()
    control.add("base", [], "\n".join([*program, model.export("datalog", min_confidence=0)]))
    control.ground([("base", [])])
    control.solve(on_model=lambda answer: found.update(answer.symbols(atoms=True)))
    return {tuple(map(str, atom.arguments)) for atom in found if atom.name == "inferred_p"}


def absent_or_not(model, nodes):
    return [
        pair
        for pair in itertools.product(nodes, repeat=2)
        if pair[0] != pair[1] or model._learned.relations["p"].self_loops
    ]


@given(models, fact_lists)
def test_clingo_derives_the_pairs_that_a_supporting_path_joins(model, facts):
    chains = [
        body
        for body, weight in listed_bodies(model._learned.relations["p"])
        if weight > 0 and isinstance(body, And)
    ]
    pairs = absent_or_not(model, graph_of(facts).entities)
    assert datalog_answers(model, facts, ()) == {
        pair for pair in pairs if any(slow.count(facts, (), chain, *pair) for chain in chains)
    }


@given(slow_templates.template_models(), fact_lists, type_sets)
def test_clingo_derives_the_pairs_for_which_a_templates_plain_rule_is_true(model, facts, types):
    nodes, truths = graph_of(facts, types).entities, dict.fromkeys([*facts, *types], 1)
    formula = crisp(slow_templates.formula_of(model._learned.relations["p"]))
    scores = {
        (h, t): slow_templates.generated_score(formula, truths, nodes, {"X": h, "Y": t})
        for h, t in absent_or_not(model, nodes)
    }
    assert datalog_answers(model, facts, types) == {
        pair for pair, score in scores.items() if score is not None and score >= 1
    }


@settings(max_examples=examples(200))
@given(theories.theory_models, theories.facts_with_constants, type_sets)
def test_clingo_derives_the_pairs_that_a_clause_holds_for(model, facts, types):
    theory, pairs = (
        model._learned.relations["p"].outputs["fact"],
        itertools.product(graph_of(facts, types).entities, repeat=2),
    )
    assert datalog_answers(model, facts, types) == {
        pair for pair in pairs if theories.score(set(facts), types, theory, *pair)
    }
