"""No run lands on both sides of a split, whether or not the table names its runs."""

import numpy as np
import pandas as pd
import pytest

import algolearn as al

SORT = al.programs.insertion_sort


def coin_tosses(runs, length, seed=0):
    """Each run has a point of its own, and a successor that nothing but the run explains."""
    rng = np.random.default_rng(seed)
    run = np.repeat(np.arange(runs), rng.integers(length // 2, 3 * length // 2, runs))
    points = rng.normal(size=(runs, 2))[run] + rng.normal(0, 0.01, (len(run), 2))
    table = pd.DataFrame(points, columns=["u", "v"])
    return table.assign(state="toss", successor=rng.integers(0, 2, runs)[run]), run


def shared_runs(traces, run):
    rest, held = traces.split(0.2, seed=0)
    assert 0.1 < len(held) / len(traces) < 0.35
    return set(run[rest.run]) & set(run[held.run])


@pytest.mark.parametrize(("runs", "length"), [(200, 10), (40, 50), (10, 200)])
def test_unknown_runs_are_held_out_whole(runs, length):
    table, run = coin_tosses(runs, length)
    traces = al.Traces.from_pandas(table)
    assert not traces.run_known.any()
    assert not shared_runs(traces, run)


def test_independent_rows_are_split_in_the_share_asked_for():
    rng = np.random.default_rng(0)
    traces = al.Traces(rng.normal(size=(500, 2)), [0] * 500, rng.integers(0, 2, 500))
    assert traces.group_index.tolist() == [row // 25 for row in range(500)]
    assert [len(part) for part in traces.split(0.3, seed=0)] == [350, 150]


def test_a_table_sorted_by_decision_has_each_on_both_sides():
    rng, decision = np.random.default_rng(0), np.repeat(np.arange(60), 20)
    traces = al.Traces(rng.normal(size=(1200, 2)), decision // 2, decision % 2)
    assert np.bincount(decision[traces.split(0.2, seed=0)[1].run]).tolist() == [4] * 60


@pytest.mark.parametrize("name", ["run_id", "Run ID", "runId", "run-no", "trace", "Episode"])
def test_other_names_for_the_run(name, tmp_path):
    table, run = coin_tosses(30, 6)
    table.assign(**{name: run}).to_csv(tmp_path / "a.csv", index=False)
    frame = pd.read_csv(tmp_path / "a.csv")
    for traces in (al.read_traces(tmp_path / "a.csv"), al.Traces.from_pandas(frame)):
        assert (traces.feature_names, traces.run.tolist()) == (("u", "v"), run.tolist())
    assert al.Traces.from_pandas(frame, features=[name]).feature_names == (name,)


def test_several_columns_that_could_hold_the_run():
    table, run = coin_tosses(30, 6)
    both = table.assign(run=run, episode_id=run, trace=1)
    assert al.Traces.from_pandas(both).feature_names == ("u", "v", "trace")
    with pytest.raises(al.InputError, match="'episode_id' and 'trace' could each hold the run"):
        al.Traces.from_pandas(both.drop(columns="run"))


@pytest.mark.parametrize(("name", "runs"), [("job", 60), ("patient_id", 15)])
def test_an_identifier_of_any_name_keeps_shuffled_rows_together(name, runs):
    table, run = coin_tosses(runs, 20)
    rows = np.random.default_rng(0).permutation(len(run))
    traces = al.Traces.from_pandas(table.assign(**{name: 1000 + 7 * run}).iloc[rows])
    assert not shared_runs(traces, run[rows])


@pytest.mark.parametrize("rule", [lambda n: n > 50, lambda n: n % 2, lambda n: n % 7 < 3])
def test_a_quantity_is_no_identifier(rule):
    n = np.random.default_rng(0).integers(0, 100, 2000)
    traces = al.Traces(n[:, None], [0] * 2000, rule(n))
    assert traces.group_index.tolist() == [row // 100 for row in range(2000)]


def test_groups_survive_selection_concatenation_and_files(tmp_path):
    table, run = coin_tosses(40, 20)
    traces = al.Traces.from_pandas(table)
    groups, rows = traces.group_index, np.random.default_rng(0).permutation(2 * len(run)) // 2
    assert traces[rows].group_index.tolist() == groups[rows].tolist()

    named = al.Traces.from_pandas(table.assign(run=[f"r{number}" for number in run]))
    joined = al.Traces.concatenate([traces, named, traces])
    assert joined.run_known.tolist() == np.repeat([False, True, False], len(run)).tolist()
    truth = np.concatenate([run, 100 + run, 200 + run])
    assert len(set(zip(truth, joined.group_index, strict=True))) == 120
    for name in ("a.traces", "a.csv"):
        for original in (traces, joined):
            original.save(tmp_path / name)
            read = al.read_traces(tmp_path / name)
            pairs = set(zip(original.group_index, read.group_index, strict=True))
            assert len(pairs) == len(set(read.group_index)) == len(set(original.group_index))


@pytest.mark.parametrize(
    "draw",
    [
        lambda **seed: al.sample(SORT, al.Domain(), 50, **seed),
        lambda **seed: al.sample_runs(SORT, al.Domain(), 3, **seed),
        lambda **seed: al.sample(SORT, al.Domain(), 500, seed=0).split(**seed)[1],
    ],
)
def test_only_a_seed_repeats_the_rows(draw):
    assert draw().features.tolist() != draw().features.tolist()
    assert draw(seed=0).features.tolist() == draw(seed=0).features.tolist()
