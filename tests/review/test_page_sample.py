"""The sample page promises what `infer --precision` grants, and nothing else."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from support.effort import examples
from support.pages import press, saved, tab

from kg_lnn import KgLnnError
from kg_lnn._review.binomial import judged_length, lowest_cutoff, more_needed

BEST = "uncle(X,Y) <- brother(X,A), parent(A,Y)"
STEPS = """([ranks, right, p]) =>
  [lastRank(ranks.slice(0, right.length), right, p), moreNeeded(ranks, right, p), judgedLength(right)]"""
IS_WHOLE = """all => all.every((one) =>
  one.scrollWidth <= one.clientWidth && (one.id != "precision" || one.scrollHeight <= one.clientHeight))"""


@pytest.fixture
def page(family_files, family_model, family_graph, open_page):
    family_model.sample(family_graph, "page.html", size=60, precision=0.85)
    return open_page("page.html")


def test_the_page_and_the_command_compute_the_same(page):
    @settings(max_examples=examples(200))
    @given(
        st.integers(0, 2**32), st.integers(1, 150), st.integers(1, 12), st.sampled_from([0.5, 0.8, 0.9, 0.95])
    )
    def check(seed, size, levels, precision):
        random = np.random.default_rng(seed)
        ranks, is_right = (
            random.integers(0, levels, 2 * size),
            random.random(size) < random.uniform(precision, 1),
        )
        cutoff = lowest_cutoff(-ranks[:size], -ranks[:size], is_right, precision)
        ours = [cutoff and -cutoff, more_needed(-ranks, is_right, precision), judged_length(is_right)]
        assert page.evaluate(STEPS, [ranks.tolist(), is_right.tolist(), precision]) == ours

    check()


def test_it_says_to_stop_just_when_the_command_agrees(page, family_model, family_graph):
    verdict = page.locator("#precision")
    for key in "aaaar":
        press(page, key, "ArrowDown")
    for _ in range(int(verdict.inner_text().partition(" more")[0].split()[-1]) - 1):
        press(page, "a", "ArrowDown")
    expect(verdict).to_contain_text("0.85 takes 1 more")
    with pytest.raises(KgLnnError, match="1 more judgement"):
        family_model.infer(family_graph, review=saved(page), precision=0.85)
    press(page, "a")
    stream = family_model.infer(family_graph, review=saved(page), precision=0.85)
    above = sum(one.confidence >= stream.support.min_confidence for one in family_model.infer(family_graph))
    expect(verdict).to_contain_text(re.compile(f"You can stop: that supports 0.85 for (the|all) {above} "))
    page.get_by_label("Target precision").fill("0.99")
    expect(verdict).to_contain_text("cannot show 0.99")


def test_it_promises_nothing_for_a_file_that_the_command_refuses(page, family_model, family_graph):
    press(page, *["a", "ArrowDown"] * 30)
    assert not page.locator("#fact-table th button").count()
    for is_on, text in ((False, "other rules off"), (True, "You can stop")):
        tab(page, "Rules")
        page.get_by_label(f"Use {BEST}", exact=True).set_checked(is_on)
        tab(page, "Inferred facts")
        expect(page.locator("#precision")).to_contain_text(text)
    family_model.sample(family_graph, "other.csv", size=5, seed=1)
    page.locator("#file").set_input_files("other.csv")
    expect(page.locator("#precision")).to_contain_text("another seed")
    with pytest.raises(KgLnnError, match="different seeds"):
        family_model.infer(family_graph, review=saved(page), precision=0.85)


def test_a_decision_from_elsewhere_is_not_the_end_of_the_sample(
    family_files, family_model, family_graph, open_page
):
    late = family_model.sample(family_graph, "s.csv", size=60)[40]
    Path("r.csv").write_text(
        f"decision,head,relation,tail\naccept,{late.head},{late.relation},{late.tail}", "utf-8"
    )
    family_model.sample(family_graph, "page.html", size=60, review="r.csv")
    expect(open_page("page.html").locator("#precision")).to_contain_text("Judge from the top")


@pytest.mark.parametrize("width", [1280, 1000, 910, 375])
def test_nothing_is_cut_and_no_decision_moves_the_list(page, width):
    page.set_viewport_size({"width": width, "height": 720})
    before = page.locator("#fact-table").bounding_box()
    for _ in range(30):
        press(page, "a", "ArrowDown")
        assert page.locator("#fact-table").bounding_box() == before
    assert page.locator("html, #fact-table, #precision, #tally").evaluate_all(IS_WHOLE)
    chooser = page.get_by_label("Relation")
    chooser.evaluate("one => one.add(new Option('a_relation_with_a_rather_long_name', 'long'))")
    assert chooser.bounding_box()["width"] > 240
    tab(page, "Quality")
    assert page.locator("html, #quality, #quality > div").evaluate_all(IS_WHOLE)
