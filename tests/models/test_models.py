import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score

import algolearn as al
from algolearn.models.encoders import ENCODERS, MAX_COMPARISONS

INSERTION = al.programs.insertion_sort


@pytest.fixture(scope="module")
def traces():
    return al.sample(INSERTION, al.PRESETS["values"].train[:2], 3000, seed=0)


@pytest.fixture(scope="module")
def model(traces):
    return al.fit(traces, steps=400)


def ordered(values, **options):
    """Traces of one state whose successor tells whether the first column is the smaller."""
    less = [row[0] < row[1] for row in values]
    return al.Traces(values, ["test"] * len(less), np.where(less, "less", "other"), **options)


def test_comparisons_carry_over_to_other_values(model):
    scores = al.evaluate(model, al.sample(INSERTION, [al.Domain(10**15, 10**9)], 2000, seed=1))
    assert scores.accuracy > 0.999
    assert scores.unseen == tuple(scores.by_domain)


def test_scores_are_plain_shares(traces):
    model = al.fit(traces, encoder="standardized", steps=20)
    test = al.sample(INSERTION, rows=200, seed=1)
    scores, predicted = al.evaluate(model, test), model.predict(test)
    assert scores.accuracy == accuracy_score(test.successor, predicted) < 1
    for labels, shares in [(test.domain, scores.by_domain), (test.state, scores.by_state)]:
        assert shares == {
            label: accuracy_score(test.successor[labels == label], predicted[labels == label])
            for label in set(labels)
        }
    assert scores.worst_domain == min(scores.by_domain.values())
    usual = [np.bincount(traces.successor[traces.state == state]).argmax() for state in test.state]
    assert scores.baseline == accuracy_score(test.successor, usual)


def test_only_branching_rows_are_scored():
    program = al.programs.quick_sort
    whole = al.sample_runs(program, [al.Domain(length_mean=6, length_std=1)], 60, seed=0)
    model = al.fit(whole, steps=1)
    assert tuple(al.evaluate(model, whole).by_state) == program.graph.branching_states
    predicted = model.predict(whole)
    assert np.array_equal(predicted[~whole.branching], whole.successor[~whole.branching])
    pairs = zip(whole.state, predicted, strict=True)
    assert all(to in program.graph.nodes[state].successors for state, to in pairs)


def test_branches_that_training_missed_count_against_the_model():
    train = al.Traces([[0], [1], [0]], list("aab"), list("bcc"))
    model = al.fit(train, encoder="comparison", steps=1, validation=0)
    test = al.Traces([[0]] * 5, list("bbzzy"), list("caabb"))
    assert al.evaluate(model, test).by_state == {"b": 0.5, "z": 0.0}
    with pytest.raises(al.InputError, match="never seen the state 'z'"):
        model.predict(test)


@pytest.mark.parametrize("offset", [2**24, 2**53, 2**63 - 10])
@pytest.mark.parametrize("extra", [[], [0.5]])
def test_large_values_compare_exactly(offset, extra):
    steps = np.random.default_rng(0).integers(0, 3, (600, 2)).tolist()
    traces = ordered([[offset + x, offset + y, *extra] for x, y in steps])
    model = al.fit(traces[:400], encoder="comparison", steps=150)
    assert np.array_equal(model.predict(traces), traces.successor)


def test_a_wide_table_keeps_the_pair_that_matters():
    traces = ordered(np.random.default_rng(0).integers(-99, 99, (2500, 500)))
    order = np.random.default_rng(1).permutation(500)
    traces = al.Traces(traces.features[:, order], traces.state, traces.successor)
    model = al.fit(traces[:2000], encoder="comparison", steps=300)
    assert len(model.encoder.pairs) <= MAX_COMPARISONS
    assert al.evaluate(model, traces[2000:]).accuracy > 0.97


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_saved_model_predicts_the_same(traces, tmp_path, encoder):
    model = al.fit(traces, encoder=encoder, steps=30)
    model.save(tmp_path / "m")
    before = torch.get_rng_state()
    loaded = al.load_model(tmp_path / "m")
    assert torch.equal(before, torch.get_rng_state())
    assert np.array_equal(loaded.predict(traces), model.predict(traces))
    assert (loaded.schema, loaded.history) == (model.schema, model.history)


def test_a_seed_fixes_the_model(traces):
    first, again, other = (al.fit(traces, seed=s, steps=5).contents()[1] for s in (1, 1, 2))
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not all(np.array_equal(first[name], other[name]) for name in first)


def test_named_features_may_come_in_another_order():
    values = np.random.default_rng(0).integers(0, 9, (300, 2))
    traces = ordered(values, feature_names=["x", "y"])
    swapped = al.Traces(values[:, ::-1], traces.state, traces.successor, feature_names=["y", "x"])
    model = al.fit(traces, encoder="comparison", steps=100)
    assert al.evaluate(model, swapped).accuracy == 1
    with pytest.raises(al.InputError, match="needs the features y"):
        model.predict(ordered(values, feature_names=["x", "z"]))
    with pytest.raises(al.InputError, match="takes 2 features, but there are 3"):
        model.predict(ordered([[1, 2, 3]]))


def test_a_model_of_another_program_is_refused(model):
    with pytest.raises(al.InputError, match="fitted on insertion_sort, not on heap_sort"):
        al.evaluate(model, al.sample(al.programs.heap_sort, rows=5, seed=0))
    with pytest.raises(al.InputError, match="fitted on insertion_sort, not on heap_sort"):
        al.run(al.programs.heap_sort, [2, 1], model=model)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "magic"}, "magic"),
        ({"encoder": "magic"}, "unknown encoder"),
        ({"device": "magic"}, "device"),
        ({"hidden": []}, "hidden layer"),
        ({"validation": 2}, "between 0 and 1"),
    ],
)
def test_bad_options_are_refused(traces, options, cause):
    with pytest.raises(al.AlgolearnError, match=cause):
        al.fit(traces, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lr": -1}, "lr must be"),
        ({"steps": 0}, "steps"),
        ({"hidden": [10**5, 10**5]}, "limit is 8 GiB"),
        ({"method": "fish"}, "at least 2 training domains"),
    ],
)
def test_bad_options_are_refused_before_the_search_for_an_encoder(options, cause, monkeypatch):
    monkeypatch.delattr("algolearn.models.fitting.choose_encoder")
    with pytest.raises(al.AlgolearnError, match=cause):
        al.fit(ordered([[1, 2], [2, 1]] * 9), **options)


def test_traces_without_a_branch_cannot_be_fitted():
    with pytest.raises(al.TrainingError, match="nothing to learn"):
        al.fit(al.Traces([[1], [2]], [1, 2], [2, 3]))


@pytest.mark.parametrize(
    ("name", "least", "baseline"),
    [
        ("insertion_sort", 0.999, 0.552),
        ("quick_sort", 0.999, 0.648),
        ("heap_sort", 0.97, 0.564),
        ("top_down_merge_sort", 0.97, 0.667),
    ],
)
def test_the_reference_traces(shared, name, least, baseline):
    train, test = (
        al.read_traces(shared / "reference-traces" / name / p) for p in ("train", "test")
    )
    # benchmarks/test_method_comparison.py has the default encoder and the full training.
    scores = al.evaluate(al.fit(train, encoder="comparison", steps=600, lr=0.01), test)
    assert scores.worst_domain >= least
    assert scores.baseline_worst_domain == pytest.approx(baseline, abs=1e-3)
    assert (len(scores.by_domain), len(scores.unseen)) == (13, 7)
