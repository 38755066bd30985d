"""The default encoder beside each of the others, on tables such as users bring."""

import numpy as np
import pytest

import algolearn as al
from algolearn.models.encoders import DEFAULT_ENCODER, ENCODERS

# A rule on six columns of integers from 0 to 99, and the share of training labels that are flipped.
TABLES = {
    "threshold": (lambda x: x[0] > 50, 0),
    "noisy threshold": (lambda x: x[0] > 50, 0.1),
    "comparison and interval": (lambda x: (x[0] < x[1]) & (x[2] > 20) & (x[2] < 70), 0),
    "linear": (lambda x: 2 * x[0] + 3 * x[1] - x[2] > 200, 0),
    "disc": (lambda x: (x[0] - 50) ** 2 + (x[1] - 50) ** 2 < 1500, 0),
}


def table(rule, rows, noise, rng):
    values = rng.integers(0, 100, (rows, 6))
    labels = rule(values.T) ^ (rng.random(rows) < noise)
    return al.Traces(values, ["test"] * rows, np.where(labels, "yes", "no"))


@pytest.mark.parametrize("name", TABLES)
def test_the_default_is_within_a_point_of_the_best(name, report):
    (rule, noise), rng = TABLES[name], np.random.default_rng(7)
    train, test = table(rule, 2000, noise, rng), table(rule, 10_000, 0, rng)
    scores = {e: 100 * al.evaluate(al.fit(train, encoder=e), test).accuracy for e in ENCODERS}
    report(**scores)
    assert scores[DEFAULT_ENCODER] >= max(scores.values()) - 1
