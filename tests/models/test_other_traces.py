"""Test traces that spell things otherwise, or that share runs with the training traces."""

import numpy as np
import pandas as pd
import pytest

import algolearn as al
from algolearn.traces.partition import sample_train_and_test, without_training_runs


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


def test_only_copies_of_training_runs_leave_the_test():
    program, domains = al.programs.insertion_sort, [al.Domain(0, 1, 3, 0), al.Domain(9, 1, 3, 0)]
    train = al.sample(program, domains[:1], 200)
    kept = without_training_runs(al.sample(program, domains, 300), train)
    assert kept.run.tolist() == [*range(200, 300), *range(300)]
    assert len(without_training_runs(al.sample(program, domains, 300, seed=1), train)) == 600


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
