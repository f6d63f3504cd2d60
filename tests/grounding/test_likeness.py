"""The measures of likeness and the index of candidates, against slow and obvious ones."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.records import graph_of

from kg_lnn._grounding.likeness.aliases import alias
from kg_lnn._grounding.likeness.candidates import Search, nearest
from kg_lnn._grounding.likeness.measures import likeness_of

WORDS = ["ab", "abc", "bcd", "x1", "x12", "7", "é"]
texts = st.lists(st.sampled_from(WORDS), max_size=3).map(" ".join)
tables = st.lists(st.tuples(texts.filter(bool), texts), min_size=2, max_size=8)


def graph_with(rows):
    return graph_of([[":ID", "p", "q"], *([f"n{i}", *row] for i, row in enumerate(rows))])._indexed


def tokens(text, kind):
    words = set(text.replace("é", "e").split())
    if kind == "trigrams":
        return {f" {word} "[i : i + 3] for word in words for i in range(len(word))}
    return {word for word in words if kind == "words" or any(map(str.isdigit, word))}


def slow_overlap(first, second, population, measure):
    kind = measure.split()[0]
    sets = list(filter(None, (tokens(text, kind) for text in population)))

    def weight(own):
        return sum(math.log(1 + len(sets) / sum(token in one for one in sets)) ** 2 for token in own)

    left, right = tokens(first, kind), tokens(second, kind)
    whole = (
        min(weight(left), weight(right)) if "within" in measure else math.sqrt(weight(left) * weight(right))
    )
    return weight(left & right) / whole if whole else 0


@given(tables, st.sampled_from([0, 1]))
def test_overlaps_are_those_of_sets_weighted_by_rarity(rows, other):
    names = [kind + how for kind in ("words", "trigrams", "codes") for how in ("", " within")]
    pairs = np.array(list(itertools.product(range(len(rows)), repeat=2)))
    found = likeness_of(graph_with(rows), ("p", "pq"[other])).measures([*names, "absent"], *pairs.T)
    population = [row[column] for row in rows for column in {0, other}]
    expected = [
        [*(slow_overlap(rows[x][0], rows[y][other], population, name) for name in names), not rows[y][other]]
        for x, y in pairs
    ]
    assert found == pytest.approx(np.array(expected, float), abs=1e-5)


@given(tables)
def test_the_index_finds_each_nodes_best_candidates_on_the_other_side(rows):
    found, texts = nearest(graph_with(rows), Search(("p", "p"), apart="q")), [row[0] for row in rows]
    for x, (text, side) in enumerate(rows):
        others = [other for y, (other, its) in enumerate(rows) if y != x and not (side and side == its)]
        best = sorted(
            filter(None, (slow_overlap(text, one, texts, "trigrams") for one in others)), reverse=True
        )
        assert found.likeness[found.heads == x][:4] == pytest.approx(best[:4], abs=1e-5)


@pytest.mark.parametrize(
    "values",
    [["1", "2", "3", "50", "900"], ["2001-01-01", "2001-01-02", "2001-02-01", "2005-01-01", "2030-01-01"]],
)
def test_numbers_and_dates_are_near_by_the_share_of_values_between_them(values):
    graph = graph_with([(value, "") for value in values])
    near = likeness_of(graph, ("p", "p")).measures(["near"], np.zeros(5, int), np.arange(5))[:, 0]
    assert near == pytest.approx(np.exp(-2 * np.arange(5)), abs=1e-6)


@pytest.mark.parametrize(
    ("first", "second", "truth"),
    [
        ("john f kennedy", "john kennedy", 1),
        ("kennedy john", "john kennedy", 1),
        ("face book", "facebook", 1),
        ("jonathan smith", "jonathon smith", 0.8),
        ("j smith", "john smith", 0.6),
        ("george w bush", "george h bush", 0),
        ("george h w bush", "george w bush", 0),
        ("henry v", "henry viii", 0),
        ("paul smith", "paula smith", 0.5),
        ("new york", "new york times", 0),
        ("vitamin", "vitamin c", 0),
        ("rocky ii", "rocky iii", 0),
        ("boeing 747", "boeing 737", 0),
        ("iceland", "ireland", 0),
        ("", "", 0),
    ],
)
def test_an_alias_is_another_spelling_and_not_another_name(first, second, truth):
    assert alias(first, second) == alias(second, first) == pytest.approx(truth)
