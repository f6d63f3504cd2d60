import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import theories
from support.effort import examples
from support.theories import clause_texts, theory_model

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn.connectors import read

HOME = 'lives_in(X,"Accra") <- parent(X,"Ada Costa")'


def texts(model):
    return [rule.text for rule in model.rules()]


@settings(max_examples=examples(200))
@given(clause_texts(), st.sampled_from(["b", "B", "a b", 'a"), \\u000a', "X", "_", "\n"]))
def test_a_printed_clause_parses_back(text, name):
    text = text.replace(",b)", f",{json.dumps(name)})")
    (rule,) = theory_model([text]).rules()
    assert theories.clause(rule.text) == theories.clause(text)


@pytest.mark.parametrize("options", [[], ["--words", "--examples"]])
def test_what_rules_prints_can_be_given_back(family_files, family_model, cli, caplog, options):
    Path("edited.txt").write_text(cli("rules", "rules.json", *options).stdout, "utf-8")
    cli("learn", "family.tsv", "--rules", "edited.txt", "-o", "again.json")
    assert not caplog.text
    assert kg_lnn.load("again.json").rules() == family_model.rules()
    assert cli("infer", "again.json", "family.tsv").stdout == cli("infer", "rules.json", "family.tsv").stdout


def test_a_list_of_rules_is_the_theory(family_graph):
    mine = ["brother(X,Y) <- parent(A,X), parent(A,Y), not sister(X,_)", HOME]
    assert texts(kg_lnn.learn(family_graph, rules=mine)) == mine
    with pytest.raises(KgLnnError, match="must be text"):
        kg_lnn.learn(family_graph, rules=[3])


def test_of_many_given_rules_the_best_few_are_the_theory(family_graph):
    steps = ["brother", "sister", "parent", "spouse"]
    given = [f"uncle(X,Y) <- {a}(X,A), {b}(A,Y)" for a in steps for b in steps]
    model = kg_lnn.learn(family_graph, rules=given, rule_set="short")
    assert texts(model) == ["uncle(X,Y) <- brother(X,A), parent(A,Y)"]


@pytest.mark.parametrize(
    ("line", "text"),
    [
        (
            "9\t3\t0.3\tspeaks(X,english) <= born(X,Washington, D.C.)",
            'speaks(X,"english") <- born(X,"Washington, D.C.")',
        ),
        ("9\t3\t0.3\tspeaks(x1,Y) <= speaks(A,Y)", 'speaks("x1",Y) <- speaks(_,Y)'),
        (
            "9\t3\t0.3\tspeaks(X,english) <= born(X,A), born(x1,A)",
            'speaks(X,"english") <- born(X,A), born("x1",A)',
        ),
        ("9\t3\t0.3\tspeaks(X,me_myself_i) <= born(X,A)", "speaks(X,Y) <- X = Y, born(X,_)"),
        (
            "?a  born  <canada>   => ?a  speaks  <english>\t0.5\t0.5",
            'speaks(X,"english") <- born(X,"canada")',
        ),
        ("x1  speaks  ?b   => x2  speaks  ?b", 'speaks("x2",Y) <- speaks("x1",Y)'),
        ("speaks(P, english) :- born(P, canada).", 'speaks(X,"english") <- born(X,"canada")'),
    ],
)
def test_other_miners_rules_with_constants_are_read(line, text):
    facts = [(f"x{i}", "born", "canada" if i < 5 else "Washington, D.C.") for i in range(9)]
    assert texts(
        kg_lnn.learn(read(facts + [(f"x{i}", "speaks", "english") for i in range(8)]), rules=[line])
    ) == [text]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "p(X,Y) <- sister(X,A), ACTED_IN(A,Y), not hasOwner(X,_), Adult(Y)",
            "If X has a sister link to A and A acted in Y, and the graph does not say that X has owner something, "
            "and Y is an Adult, then X has a p link to Y.",
        ),
        (
            "p(X,english) <- at least 2 (part_of(X,A), lives_in(A,canada))",
            'If in at least 2 ways X is part of A and A lives in "canada", then X has a p link to "english".',
        ),
    ],
)
def test_a_clause_is_read_out(text, words):
    assert theory_model([text]).rules()[0].words == words


def test_a_wide_sums_conditions_are_adjustments_with_their_own_figures(wide_model, family_graph):
    facts, checked = set(family_graph), 0
    for rule in wide_model.rules("brother"):
        assert rule.adjustment == (" scores " in rule.text) == ("<-" not in rule.text)
        assert "not " not in rule.text
        if rule.text.endswith(" if sister(X,_)"):
            sisters = {head for head, relation, _ in facts if relation == "sister"}
            assert rule.negated and "lower" in rule.text
            assert rule.support == sum(
                head in sisters for head, relation, _ in facts if relation == "brother"
            )
            checked += 1
    assert checked


def test_rules_lists_the_rankings_apart(family_files, cli, family_model):
    printed = cli("rules", "rules.json", "--target", "uncle", "--ranking", "--top", 2).stdout
    assert "for ranking tails" in printed and "for ranking heads" in printed
    listed = json.loads(cli("rules", "rules.json", "--target", "uncle", "--ranking", "--json").stdout)
    assert {rule["ranks"] for rule in listed} == {"tail", "head"}
    assert len(listed) > 10 * len(family_model.rules("uncle"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"clause", "beta": 1', '"clause", "beta": 9', "not those of an AND"),
        ('{"match": [{"atom": ["spouse", "X", "A"]}, ', '{"match": [', "about one end only"),
        ('"rule_set": "auto"', '"rule_set": "long"', "Invalid enum value"),
    ],
)
def test_a_damaged_theory_is_refused(family_files, old, new, message):
    Path("rules.json").write_text(Path("rules.json").read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(KgLnnError, match=message):
        kg_lnn.load("rules.json")
