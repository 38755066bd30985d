"""Features that are infinite or NaN: in files, in networks, and in distances."""

import math
import warnings

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon

import algolearn as al
from algolearn.models.encoders import ENCODERS
from algolearn.models.schema import row_digests

VALUES = [-math.inf, -2.5, 0.5, 3.0, 7.25, math.inf, math.nan]


@al.algorithm
def kind_of(x, y, big):
    if math.isnan(x):
        return 0
    if math.isinf(y):
        return 1
    if x <= y:
        return 2
    return 3 if big > 0 else 4


def pairs(big):
    return lambda rng: (*rng.choice(VALUES, 2).tolist(), big)


@pytest.fixture(scope="module", params=[1, 2**53 + 1], ids=["reals", "objects"])
def traces(request):
    domains = {"a": pairs(request.param), "b": pairs(request.param)}
    return al.sample(kind_of, domains, 400, seed=0)


def columns(traces):
    return [repr(traces.column(j).tolist()) for j in range(len(traces.feature_names))]


def test_every_round_trip_keeps_the_values(traces, tmp_path):
    assert "nan" in "".join(columns(traces)) and "-inf" in "".join(columns(traces))
    traces.save(tmp_path / "t")
    traces.save(tmp_path / "t.csv")
    for again in (
        al.read_traces(tmp_path / "t"),
        al.read_traces(tmp_path / "t.csv"),
        al.Traces.from_pandas(traces.to_pandas()),
        al.Traces.concatenate([traces[:9], traces[9:]]),
    ):
        assert columns(again) == columns(traces)


def test_a_missing_value_is_still_refused(traces, tmp_path):
    frame = traces.to_pandas()
    frame.to_csv(tmp_path / "t.csv", index=False, na_rep="NaN")
    with pytest.raises(al.FileError, match=r"line \d+, column '[xy]': 'NaN' .* write math.nan"):
        al.read_traces(tmp_path / "t.csv")
    with pytest.raises(al.InputError, match="feature 'z' of row 1 is nan"):
        al.Traces.from_pandas(frame[:2].assign(z=[math.inf, math.nan]))


def test_rows_have_one_digest_exactly_if_they_are_equal(traces):
    rows = zip(traces.state.tolist(), traces.features.tolist(), strict=True)
    texts, digests = list(map(repr, rows)), row_digests(traces, traces.flow).tolist()
    assert len(set(texts)) == len(set(digests)) == len(set(zip(texts, digests, strict=True)))
    both = al.Traces([[math.nan], [-math.nan]], [0, 0], [0, 0], flow=traces.flow)
    assert len(set(row_digests(both, both.flow))) == 1


@pytest.mark.parametrize("encoder", ENCODERS)
def test_every_encoder_learns_them(traces, encoder, tmp_path):
    if encoder == "raw":
        # It is blind to all else beside a number of 16 digits.
        traces = al.sample(kind_of, {"a": pairs(1)}, 800, seed=0)
    al.fit(traces, encoder=encoder, steps=250, lr=0.01, hidden=[48, 48]).save(tmp_path / "m")
    assert al.evaluate(al.load_model(tmp_path / "m"), traces).accuracy > 0.97


@pytest.mark.parametrize("method", ["mldg", "fish", "dibe", "ggd"])
def test_every_method_has_a_finite_loss(method):
    traces = al.sample(kind_of, {"a": pairs(1), "b": pairs(1)}, 100, seed=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "dibe's codes")
        model = al.fit(traces, method, encoder="mixed", steps=10, hidden=[8])
    assert np.isfinite(model.history.to_dict()["curves"]["loss"]["values"]).all()


def test_a_threshold_keeps_unseen_numbers_apart_from_infinity():
    x = np.random.default_rng(0).choice([1.0, 2.0, 3.0, math.inf], (300, 1))
    model = al.fit(al.Traces(x, [0] * 300, np.isinf(x[:, 0])), encoder="threshold", steps=100)
    assert model.predict(al.Traces([[1e300], [math.inf]], [0, 0], [0, 0])).tolist() == [0, 1]


@pytest.mark.parametrize("estimator", ["kde", "frequency"])
def test_each_is_a_value_of_its_own_in_a_distance(estimator):
    shares = {"a": [0.7, 0.1, 0.1, 0.1], "b": [0.1, 0.1, 0.3, 0.5]}
    values = [math.inf, -math.inf, 1.5, math.nan]
    domains = {
        name: lambda rng, p=p: (rng.choice(values, p=p), 0.5, 1) for name, p in shares.items()
    }
    runs = al.sample_runs(kind_of, domains, 2000, seed=0)
    first = runs[runs.state == runs.flow.branching[0]]
    distance = al.shift.distance_matrix(first, estimator=estimator).distance
    assert distance[0, 1] == pytest.approx(jensenshannon(*shares.values(), base=2), abs=0.04)
    assert distance.diagonal().max() < 0.1


@pytest.mark.parametrize("scale", [1, 1e307])
def test_infinity_among_continuous_values(scale):
    a, b, c = np.random.default_rng(0).normal(size=(3, 2000, 1)) * scale
    b[::2] = c[1::2] = math.inf
    exact = jensenshannon([1, 0], [0.5, 0.5], base=2)
    assert al.js_distance(a, b) == pytest.approx(exact, abs=0.04)
    assert al.js_distance(b, c) < 0.1


def test_logs_without_runs_or_successors_are_read_and_split(traces):
    frame = traces.to_pandas()
    unknown = al.Traces.from_pandas(frame.drop(columns=["run", "order_in_run"]))
    assert sum(map(len, unknown.split(seed=0))) == len(traces)
    assert al.shift.distance_matrix(unknown).distance[0, 1] < 0.2
    whole = al.sample_runs(kind_of, {"a": pairs(1)}, 50, seed=0).to_pandas()
    assert len(al.Traces.from_pandas(whole.drop(columns="successor"))) == len(whole)
