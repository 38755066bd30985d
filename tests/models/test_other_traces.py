"""Test traces that spell things otherwise, or that share runs with the training traces."""

import numpy as np
import pandas as pd
import pytest

import algolearn as al
from algolearn.sampling.partition import sample_train_and_test, without_training_runs


def table(seed, names=("x0", "x1"), arms=("left", "right"), domains=(1, 2)):
    x = np.random.default_rng(seed).integers(0, 99, (300, 2))
    frame = pd.DataFrame(x, columns=list(names)).assign(state="s", domain=np.resize(domains, 300))
    return frame.assign(successor=np.where(x[:, 0] < x[:, 1], *arms))


def scores(train, test):
    model = al.fit(al.Traces.from_pandas(train), "rules")
    return al.evaluate(model, al.Traces.from_pandas(test))


def test_names_decide_before_positions():
    assert scores(table(0), table(1).iloc[:, ::-1]).accuracy > 0.98


def test_letter_case_makes_no_difference():
    train = table(0, "ab", domains=["near", "far"])
    found = scores(train, table(1, "AB", ("Left", "Right"), ["Near", "Far", "Huge"]).iloc[:, ::-1])
    assert found.accuracy > 0.98
    assert found.unseen == ("Huge",)


def test_a_numbered_domain_stays_seen_beside_a_named_one():
    assert scores(table(0), table(1, domains=["1", "2", "big"])).unseen == ("big",)
    parts = [al.Traces.from_pandas(table(0, domains=own)) for own in ([1, 2], ["1", "big"])]
    joined = al.Traces.concatenate(parts)
    assert (joined.domains, (joined.domain == "1").sum()) == (["1", "2", "big"], 300)


@pytest.mark.parametrize("rare", [-1, "exit"])
def test_the_end_of_a_run_is_the_same_whichever_states_a_file_has(rare):
    kind = type(rare)
    rows = [(run, kind(7), n) for run in range(9) for n in range(run, -1, -1)]
    train = pd.DataFrame([*rows, (99, rare, 0)], columns=["run", "state", "n"])
    assert scores(train, train[:-1].astype({"state": int})).accuracy == 1


def test_a_domain_that_repeats_training_runs_leaves_the_test():
    program, domains = al.programs.insertion_sort, {1: al.Domain(0, 1, 4, 0), 2: al.Domain(9, 1)}
    for train in (
        al.sample(program, {1: domains[1]}, 200, seed=0),
        al.sample(program, {"1": domains[1]}, 200, balanced=True, seed=0),
        al.sample_runs(program, {1: domains[1]}, 50, seed=0),
    ):
        for take in (al.sample, al.sample_runs):
            assert without_training_runs(take(program, domains, 60, 0), train).domains == [2]
            assert without_training_runs(take(program, domains, 60, 1), train).domains == [1, 2]


def test_whole_runs_with_few_features_are_not_taken_for_copies():
    def walks(seed):
        states = np.random.default_rng(seed).integers(0, 2, 600)
        return al.Traces.from_pandas(pd.DataFrame({"run": np.arange(600) // 60, "state": states}))

    assert len(without_training_runs(walks(0), walks(1))) == 600


@pytest.mark.parametrize(("state", "arms"), [("s", (0, 1)), (0, ("yes", "no"))])
def test_names_beside_integers_survive_a_csv_file(state, arms, tmp_path):
    traces = al.Traces.from_pandas(table(0, arms=arms).assign(state=state))
    traces.save(tmp_path / "a.csv")
    assert al.evaluate(al.fit(traces, "rules"), al.read_traces(tmp_path / "a.csv")).accuracy == 1


def test_logs_with_numbered_and_named_states_share_one_end():
    logs = [pd.DataFrame({"run": [n, n], "state": [1, last]}) for n, last in enumerate([2, "x"])]
    joined = al.Traces.concatenate(
        [al.Traces.from_pandas(logs[0]), al.Traces.from_pandas(logs[1].astype(str))]
    )
    assert joined.successor.tolist() == ["2", "(end)", "x", "(end)"]


def test_an_input_in_several_lists_is_held_out_of_all():
    inputs = [[n, 0, 1] for n in range(30)]
    train, test = sample_train_and_test(
        al.programs.insertion_sort, {"a": inputs, "b": inputs + inputs}, None, 300, 0
    )
    assert len(train) and len(test)
    assert not set(train.run % 30) & set(test.run % 30)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": 5}, "unknown option 'epochs'"),
        ({"hidden": 64}, "hidden must list"),
        ({"validation": [1]}, "share of runs"),
    ],
)
def test_options_of_the_wrong_kind_are_named(options, message):
    with pytest.raises(al.InputError, match=message):
        al.fit(al.Traces.from_pandas(table(0)), **options)
