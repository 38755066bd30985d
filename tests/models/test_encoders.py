"""The default encoder sees what decides the successor in a user's own table."""

import numpy as np
import pytest
import torch

import algolearn as al
from algolearn.models.encoders import Comparison, Standardized, Threshold
from algolearn.models.selection import choose_encoder


def table(rule, rows, seed, low=0, high=100):
    values = np.random.default_rng(seed).integers(low, high, (rows, 4))
    return al.Traces(values, ["test"] * rows, np.where(rule(*values.T), "yes", "no"))


@pytest.mark.parametrize(
    ("rule", "encoder", "least"),
    [
        (lambda a, b, c, d: a > 50, "threshold", 1),
        (lambda a, b, c, d: (a < b) & (c >= 20) & (c < 70), "threshold", 1),
        (lambda a, b, c, d: 2 * a + 3 * b - c > 200, "standardized", 0.98),
        (lambda a, b, c, d: a < b, "comparison", 1),
    ],
    ids=["threshold", "interval and comparison", "linear", "comparison"],
)
def test_the_default_finds_the_rule(rule, encoder, least, tmp_path):
    al.fit(table(rule, 2000, 0), steps=400, lr=0.01).save(tmp_path / "model")
    model = al.load_model(tmp_path / "model")
    assert model.encoder.name == encoder
    assert al.evaluate(model, table(rule, 2000, 1)).accuracy >= least


@pytest.mark.parametrize("extra", [[], [0.5]])
@pytest.mark.parametrize("limit", [7, -0.25, 1e300, 2**53 + 1, -(2**63) + 50, 2**63 - 50])
def test_thresholds_are_exact(extra, limit):
    step = limit * 1e-9 if isinstance(limit, float) else 1
    values = [limit + step * k for k in range(-20, 21)] * 5
    above = np.array([value > limit for value in values])
    features = al.Traces([[x, *extra] for x in values], [0] * len(values), above).features
    encoder = Threshold.fit(features, np.zeros(len(values), int), above.astype(int))
    assert np.array_equal(encoder(features)[:, 0] > 0, above)


@pytest.mark.parametrize(
    ("shares", "chosen"),
    [
        ({Comparison: 0.101, Threshold: 0.1, Standardized: 0.099}, Comparison),
        ({Comparison: 0.002, Threshold: 0.0}, Threshold),
        ({Comparison: 0.2, Threshold: 0.03, Standardized: 0.02}, Standardized),
    ],
    ids=["a tie", "a rare branch", "a point better"],
)
def test_an_encoder_that_carries_over_gives_way_only_to_a_clearly_better_one(shares, chosen):
    def trial(kind, kept, held):
        assert not set(kept.run) & set(held.run)
        return np.arange(len(held)) < shares.get(kind, 0.5) * len(held)

    rows = al.Traces(np.zeros((8000, 1)), [0] * 8000, [1, 2] * 4000, run=np.arange(8000) // 10)
    assert choose_encoder(rows, trial, seed=0) is chosen


def test_fitting_in_inference_mode():
    traces = table(lambda a, b, c, d: a < b, 300, 0)
    with torch.inference_mode():
        model = al.fit(traces, encoder="threshold", steps=100)
    assert al.evaluate(model, traces).accuracy == 1
