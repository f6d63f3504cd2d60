import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg_lnn._learning.calibration import calibrate

pair_lists = st.lists(st.tuples(st.integers(-5, 5), st.integers(0, 1), st.integers(1, 30)), min_size=1)


def fit_confidence(scores, truth, weight, pseudo_count=1.0):
    return calibrate(scores, weight * truth, weight * (1 - truth), pseudo_count)


def confidence_at(curve, scores):
    return np.interp(scores, curve.scores, curve.confidences)


def slow_isotonic(known, total):
    """Each level's value is the highest, over starts, of the lowest mean from that start to an end beyond it."""
    return [
        max(
            min(sum(known[a:b]) / sum(total[a:b]) for b in range(i + 1, len(total) + 1)) for a in range(i + 1)
        )
        for i in range(len(total))
    ]


@given(pair_lists)
def test_the_map_has_the_levels_of_an_isotonic_regression(pairs):
    scores, truth, weight = np.array(pairs, float).T
    known, total = (
        [own[scores == one].sum() for one in np.unique(scores)] for own in (weight * truth, weight)
    )
    total[-1] += 1.5
    curve = fit_confidence(scores, truth, weight, 1.5)
    assert confidence_at(curve, np.unique(scores)) == pytest.approx(slow_isotonic(known, total), abs=0.0101)
    assert list(curve.scores) == sorted(curve.scores)


def test_weighted_samples_recover_the_true_chance():
    random = np.random.default_rng(0)
    scores = random.random(200_000)
    truth = 1.0 * (random.random(len(scores)) < scores**2)
    kept = (truth == 1) | (random.random(len(scores)) < 0.1)
    curve = fit_confidence(scores[kept], truth[kept], np.where(truth[kept], 1.0, 10.0))
    points = np.linspace(0.1, 0.9, 9)
    assert confidence_at(curve, points) == pytest.approx(points**2, abs=0.04)


def test_a_few_facts_above_thinly_sampled_pairs_make_no_confidence():
    scores = np.arange(220.0)
    truth, weight = 1.0 * (scores >= 200), np.where(scores >= 200, 1.0, 500.0)
    assert max(fit_confidence(scores, truth, weight, 500).confidences) < 0.1
    assert max(fit_confidence(scores, truth, np.ones(220)).confidences) > 0.9
