"""TPE in rounds, and the statistics, against SciPy and closed forms."""

import math

import numpy as np
import pytest
from scipy import stats

from algolearn.sweeps.search import suggest
from algolearn.sweeps.statistics import holm, mean_of, paired_tests

SPACE = {
    "lr": {"min": 1e-6, "max": 1.0, "log": True},
    "layers": {"min": 1, "max": 4, "log": False},
    "schedule": ["constant", "one_cycle"],
}


def search(space, score, budget, seed):
    tried = []
    while len(tried) < budget:
        found = suggest(space, tried, min(4, budget - len(tried)), budget, [seed])
        tried += [(configuration, score(configuration)) for configuration in found]
    return [configuration for configuration, _ in tried]


def nearness(configuration):
    return -abs(math.log10(configuration["lr"]) + 2)


def test_a_seed_fixes_the_suggestions_and_they_lie_in_the_space():
    found = search(SPACE, nearness, 16, 0)
    assert found == search(SPACE, nearness, 16, 0) != search(SPACE, nearness, 16, 1)
    assert all(1e-6 <= own["lr"] <= 1 and type(own["layers"]) is int for own in found)
    assert {own["layers"] for own in found} == {1, 2, 3, 4}


def test_later_rounds_gather_near_the_optimum():
    late = [nearness(own) for seed in range(8) for own in search(SPACE, nearness, 32, seed)[16:]]
    # By chance, the exponent would lie (4² + 2²) / 12 = 1.67 away on average.
    assert stats.ttest_1samp(late, -20 / 12, alternative="greater").pvalue < 0.01


@pytest.mark.parametrize("budget", [11, 12])
def test_no_configuration_is_tried_twice(budget):
    space = {"width": [1, 2, 3], "layers": {"min": 1, "max": 4, "log": True}}
    found = search(space, lambda own: own["width"], budget, 0)
    assert len({tuple(own.values()) for own in found}) == budget


def test_intervals_and_tests_agree_with_scipy():
    a, b = np.random.default_rng(0).normal([[0.8], [0.7]], 0.1, (2, 6))
    expected = stats.ttest_rel(a, b)
    (test,) = paired_tests([a - b])
    value, margin = test.difference
    assert test.p == test.corrected == pytest.approx(expected.pvalue)
    assert (value - margin, value + margin) == pytest.approx(expected.confidence_interval())


def test_holm_steps_down_and_never_reverses_the_order():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]
    assert holm([]) == []


def test_twenty_useless_methods_rarely_give_a_winner():
    families = [paired_tests(own) for own in np.random.default_rng(0).normal(size=(300, 20, 5))]
    assert np.mean([any(t.p < 0.05 for t in tests) for tests in families]) > 0.5
    assert np.mean([any(t.verdict() != "within noise" for t in tests) for tests in families]) < 0.08


def test_repeats_without_spread_prove_nothing():
    tests = paired_tests([[0.2], [0.1, 0.1, 0.1], [0, 0], [0.1, 0.11, 0.1], [-0.1, -0.11, -0.1]])
    assert [t.verdict() for t in tests] == ["no test", "no test", "within noise", "better", "worse"]
    assert mean_of([0.2]) == (0.2, None)
