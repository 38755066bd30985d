"""Scores count the test rows that training had too, and give the accuracy on the others."""

import json
from dataclasses import replace

import numpy as np
import pytest

import algolearn as al
from algolearn.cli.learn import learn


def table(seed, limits, noise=0.0):
    rng = np.random.default_rng(seed)
    limit = np.repeat(limits, 200)
    x = rng.integers(0, limit[:, None], (len(limit), 2))
    successor = (x[:, 0] < x[:, 1]) ^ (rng.random(len(x)) < noise)
    return al.Traces(x, rng.integers(0, 2, len(x)), successor, limit, feature_names="ab")


def inputs(traces):
    return list(zip(traces.state.tolist(), map(tuple, traces.features.tolist()), strict=True))


@pytest.mark.parametrize(
    "options", [{"method": "rules"}, {"method": "rules", "balanced": True}, {"steps": 20}]
)
def test_the_figures_are_those_of_plain_python(options, tmp_path):
    train, test = table(0, [3, 20]), table(1, [3, 20, 10**6], noise=0.2)
    al.fit(train, **options).save(tmp_path / "m")
    model, seen = al.load_model(tmp_path / "m"), set(inputs(train))
    new = np.array([row not in seen for row in inputs(test)])
    right, scores = model.predict(test) == test.successor, al.evaluate(model, test)
    middle, large = new & (test.domain == 20), test.domain == 10**6
    assert 0 < middle.sum() < 200
    assert scores.repeated_by_domain == {3: 200, 20: 200 - middle.sum(), 10**6: 0}
    assert scores.new_by_domain == {3: None, 20: right[middle].mean(), 10**6: right[large].mean()}
    assert scores.new_accuracy == right[new].mean()


def test_a_row_is_the_same_in_any_type_and_order_of_columns():
    train = table(0, [1000])
    other = train.to_pandas().astype({"a": float}).iloc[:, ::-1]
    model = al.fit(train, "rules")
    scores = al.evaluate(model, al.Traces.from_pandas(other))
    assert (scores.repeated_by_domain, scores.new_accuracy) == ({1000: 200}, None)
    moved = al.Traces.from_pandas(other.assign(a=other.a + 0.5))
    assert al.evaluate(model, moved).repeated_by_domain == {1000: 0}


def test_the_command_prints_and_saves_them(tmp_path, capsys):
    train, test = table(0, [3]), table(1, [3, 10**6])
    train.save(tmp_path / "train")
    test[test.domain != 3].save(tmp_path / "far")
    learn(str(tmp_path / "train"), method=["rules"], full=True, out=tmp_path / "out")
    assert ["3", "40", "0", "-"] in map(str.split, capsys.readouterr().out.splitlines())
    saved = json.loads((tmp_path / "out/scores.json").read_text())["rules"]
    assert (saved["repeated_by_domain"], saved["new_by_domain"]) == ({"3": 40}, {"3": None})
    learn(str(tmp_path / "train"), tmp_path / "far", ["rules"], full=True)
    assert "None of these rows also occurs in training" in capsys.readouterr().out


def test_without_digests_the_count_is_unknown():
    train = table(0, [9])
    model = al.fit(train, "rules")
    model.schema = replace(model.schema, digests=None)
    scores = al.evaluate(model, train)
    assert (scores.repeated_by_domain, scores.new_accuracy, scores.new_by_domain) == (None,) * 3
