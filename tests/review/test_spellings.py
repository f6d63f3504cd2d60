"""A rule that is switched off stays off, however it is spelled."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import theories
from support.guides import SAMPLES
from support.judges import triple
from support.strategies import graph_of, type_sets

import kg_lnn
from kg_lnn import KgLnnError
from kg_lnn._review.decisions import Review, read_review
from kg_lnn._rules.spellings import RuleSet
from kg_lnn._rules.switching import ModelNames
from kg_lnn._rules.tree import Step
from kg_lnn.connectors import read

TWINS = {"q": [Step("s", True)], "r": [Step("r", True)], "p": [Step("t", True)]}
NAMES = ModelNames(theories.theory_model(["p(X,Y) <- q(X,Y)"])._learned)


@pytest.mark.parametrize(
    ("off", "other", "is_off", "is_the_same_or_narrower"),
    [
        ("p(X,Y) <- q(X,A), r(A,Y)", "p(A,B) <- r(C,B), q(A,C)", True, True),
        ("p(X,Y) <- q(X,A), r(A,Y)", "p(X,Y) <- q(X,A), r(A,Y), T(A), not r(X,_)", True, True),
        ("p(X,Y) <- q(X,A), r(A,Y)", "p(X,Y) <- at least 2 (q(X,A), r(A,Y))", True, True),
        ("p(X,Y) <- at least 2 (q(X,A), r(A,Y))", "p(X,Y) <- q(X,A), r(A,Y)", True, False),
        ("p(X,Y) <- q(X,A), r(A,Y)", "p(X,Y) <- s(A,X), r(Y,A)", True, False),
        ("p(X,Y) <- q(X,A), r(A,Y)", "t(X,Y) <- r(X,A), s(A,Y)", True, False),
        ("p(X,Y) <- q(X,A), r(A,Y)", "p(X,Y) <- s(X,A), r(A,Y)", False, False),
        ("p(X,Y) <- q(X,A), r(A,Y)", "p(X,Y) <- q(X,A), r(A,B), r(B,Y)", False, False),
        ("p(X,Y) <- q(X,Y), T(X)", "p(X,Y) <- q(X,Y)", False, False),
        ("p(X,Y) <- r(X,Y), not q(X,_)", "p(X,Y) <- r(Y,X), not s(_,X)", True, False),
        ("p(X,Y) <- q(X,Y), u(X) < v(Y)", "p(X,Y) <- q(X,Y), v(Y) > u(X)", True, True),
        ("p(X,Y) <- q(X,Y), u(X) < v(Y)", "p(X,Y) <- q(X,Y), u(X) > v(Y)", False, False),
        ("T(X) <- u(X) >= 65", "T(X) <- u(X) > 63", True, False),
        ("T(X) <- u(X) = 65", "T(X) <- u(X) = 63", False, False),
    ],
)
def test_what_a_rule_covers(off, other, is_off, is_the_same_or_narrower):
    def twins(name):
        return TWINS.get(name, [])

    assert RuleSet([off], NAMES, twins).covers_text(other) == is_off
    assert RuleSet([off], NAMES).covers_text(other) == is_the_same_or_narrower
    assert is_the_same_or_narrower or not RuleSet([off], NAMES, twins, spared=[other]).covers_text(other)


@given(st.lists(theories.clause_texts(), min_size=6, max_size=6), theories.facts_with_constants, type_sets)
def test_an_accepted_rule_covers_only_rules_whose_facts_are_its_own(texts, facts, types):
    graph = graph_of(facts, types)

    def inferred(text):
        return set(map(triple, theories.theory_model([text]).infer(graph, min_confidence=0.25)))

    for wide, narrow in itertools.product(texts, repeat=2):
        rules = RuleSet([wide], NAMES)
        if wide == narrow or rules.covers_text(narrow):
            assert rules.covers_text(narrow.replace(" <- ", "<-"))
            assert wide == narrow or inferred(narrow) <= inferred(wide)


@pytest.fixture(scope="module")
def staff():
    """Employment is stored both ways, and so is who sits with whom."""
    facts = []
    for i in range(120):
        facts += [(f"e{i}", "works_at", f"f{i % 20}"), (f"f{i % 20}", "employs", f"e{i}")]
        facts += [(f"e{i}", "lives_in", f"t{i % 20}")] * bool(i % 7) + [
            (f"f{i % 20}", "based_in", f"t{i % 20}")
        ]
    return read(facts)


@pytest.mark.parametrize("options", [{}, {"rule_set": "wide"}, {"template": "chain:2"}])
def test_a_rule_does_not_come_back_through_a_stored_inverse(staff, options):
    off = Review(rules_off={"lives_in(X,Y) <- works_at(X,A), based_in(A,Y)": ""})
    for review in (None, off):
        model = kg_lnn.learn(staff, targets="lives_in", max_length=2, review=review, **options)
        assert any("based_in" in rule.text and not rule.adjustment for rule in model.rules()) == (
            review is None
        )


def test_a_model_loses_the_other_spellings_and_tells_unless_they_are_accepted(staff, caplog):
    texts = [f"lives_in(X,Y) <- {step}, based_in(A,Y)" for step in ("works_at(X,A)", "employs(A,X)")]
    model, off = theories.theory_model(texts), {texts[0]: "review.csv:2"}
    assert not list(model.infer(staff, min_confidence=0.25, review=Review(rules_off=off)))
    assert f"review.csv:2: this switches off, unless you accept it: {texts[1]}" in caplog.text
    spared = Review(rules_off=off, rules_accepted=(texts[1],))
    assert len(list(model.infer(staff, min_confidence=0.25, review=spared))) == 18


def test_a_review_file_decides_on_rules(tmp_path):
    review = read_review(SAMPLES / "review-4.csv")
    assert review.rules_accepted == ("parent(X,Y) <- spouse(X,A), parent(A,Y)",)
    assert list(review.rules_off) == ["parent(X,Y) <- parent(X,A), sister(A,Y)"]
    (tmp_path / "both.csv").write_text('decision,rule\nyes,"p(X,Y) <- q(X,Y)"\noff,"p(X,Y) <- q(X,Y)"')
    with pytest.raises(KgLnnError, match=r"both.csv:3: this rule has the opposite decision in .*:2"):
        read_review(tmp_path / "both.csv")
