"""Run numbers that start again give separate runs, and runs that take turns stay whole."""

import random

import pandas as pd
import pytest

import algolearn as al


def gcd(a, b):
    while a != b:
        yield "loop", a, b
        yield "shrink", a, b
        a, b = (a - b, b) if a > b else (a, b - a)
    yield "loop", a, b
    yield "done", a, b


def euclid(a, b):
    yield "loop", a, b
    while b:
        a, b = b, a % b
        yield "loop", a, b


def endless(a, b):
    for step in range(8 + a % 9):
        yield ("idle", "work")[step % 2], step, b + step


def log(program, seed, turn=None, runs=20):
    """A table in which runs take turns of so many rows, or none."""
    rng, waiting = random.Random(seed), []
    for run in range(runs):
        steps = list(program(rng.randint(2, 60), rng.randint(2, 60)))
        successors = [state for state, _, _ in steps[1:]] + ["exit"]
        waiting.append([(run, *step, successors[i], i) for i, step in enumerate(steps)])
    rows = []
    while waiting:
        run = waiting.pop(rng.randrange(len(waiting)) if turn == "random" else 0)
        count = 1 if turn == "random" else turn or len(run)
        rows += run[:count]
        if run[count:]:
            waiting.append(run[count:])
    return pd.DataFrame(rows, columns=["run", "state", "a", "b", "successor", "order_in_run"])


def read(logs, form, tmp_path):
    kept = ["run", "state", "a", "b", *([form] if form in logs[0] else [])]
    if form == "frame":
        return al.Traces.from_pandas(pd.concat(logs)[kept])
    headers = [form == "header" or not i for i in range(len(logs))]
    texts = [log[kept].to_csv(index=False, header=h) for log, h in zip(logs, headers, strict=True)]
    (tmp_path / "log.csv").write_text("".join(texts))
    return al.read_traces(tmp_path / "log.csv")


def assert_runs(traces, logs):
    """A run that was cut off may have lost its last row, so the rest of each is compared."""
    table = traces.to_pandas()
    found = sorted(run[["a", "b"]].to_numpy().tolist() for _, run in table.groupby("run"))
    runs = [run[["a", "b"]].to_numpy().tolist() for log in logs for _, run in log.groupby("run")]
    assert len(found) == len(runs)
    assert all(run in found or run[:-1] in found for run in runs)


FORMS = ["plain", "header", "frame", "successor", "order_in_run"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("program", [gcd, euclid, endless])
@pytest.mark.parametrize("turn", [None, 1, "random"])
def test_appended_logs_keep_their_runs_apart(program, turn, form, tmp_path):
    for seeds in ([0, 1], [2, 2], [3, 4, 5]):
        logs = [log(program, seed, turn) for seed in seeds]
        assert_runs(read(logs, form, tmp_path), logs)


@pytest.mark.parametrize("form", ["plain", "successor", "order_in_run"])
@pytest.mark.parametrize("program", [gcd, euclid, endless])
@pytest.mark.parametrize("turn", [1, 2, 5, "random"])
def test_interleaved_runs_stay_whole(program, turn, form, tmp_path):
    for runs in (3, 30):
        logs = [log(program, 0, turn, runs)]
        traces = read(logs, form, tmp_path)
        assert_runs(traces, logs)
        assert set(traces.run.tolist()) == set(range(runs))


@pytest.mark.parametrize("turn", [None, 1])
def test_a_header_on_each_page_cuts_no_run(turn, tmp_path):
    whole = log(gcd, 0, turn)
    pages = [whole[start : start + 25] for start in range(0, len(whole), 25)]
    assert_runs(read(pages, "header", tmp_path), [whole])


@pytest.mark.parametrize("form", ["header", "successor", "order_in_run"])
def test_logs_of_one_run_each(form, tmp_path):
    logs = [log(gcd, seed, runs=1) for seed in range(4)]
    assert list(dict.fromkeys(read(logs, form, tmp_path).run)) == ["0#1", "0#2", "0#3", "0#4"]


def test_a_log_that_was_cut_off_before_the_next_began(tmp_path):
    logs = [log(gcd, 0)[:-3], log(gcd, 1, runs=25)]
    assert_runs(read(logs, "plain", tmp_path), logs)


def test_a_clock_that_runs_on_does_not_join_two_logs():
    logs = [log(gcd, 0), log(gcd, 1)]
    table = pd.concat(logs, ignore_index=True)[["run", "state", "a", "b"]]
    assert_runs(al.Traces.from_pandas(table.assign(at=10 * table.index), order="at"), logs)


def test_rows_that_do_not_tell_are_refused():
    rng = random.Random(0)
    rows = [(run, "s", rng.randrange(999)) for run in [*range(30)] * 2 for _ in range(4)]
    with pytest.raises(al.InputError, match=r"run 0 starts again in row 121 .*order_in_run"):
        al.Traces.from_pandas(pd.DataFrame(rows, columns=["run", "state", "x"]))


def test_interleaved_logs_of_a_machine_that_never_ends_are_not_merged():
    """It often comes back to its start, but not all sessions at once and after a long pause."""

    def breaker(a, b):
        rng, failures = random.Random(a * 100 + b), 0
        for _ in range(10 + a):
            yield "open" if failures == 3 else "closed", failures, rng.randrange(99)
            failures = min(failures + 1, 3) if rng.random() < 0.7 else 0

    logs = [log(breaker, seed, "random")[["run", "state", "a", "b"]] for seed in (0, 1)]
    assert set(al.Traces.from_pandas(logs[0]).run.tolist()) == set(range(20))
    with pytest.raises(al.InputError, match=r"starts again .* together with other runs"):
        al.Traces.from_pandas(pd.concat(logs))


def test_a_table_sorted_by_state_keeps_its_runs():
    table = log(gcd, 0).sort_values("state", kind="stable")[["run", "state", "a", "b", "successor"]]
    assert al.Traces.from_pandas(table).run.tolist() == table.run.tolist()


def test_sampled_rows_of_one_input_stay_one_run():
    traces = al.sample(al.programs.insertion_sort, [[2, 1], [3, 1, 2], [1]], 60, seed=0)
    assert al.Traces.from_pandas(traces.to_pandas()).run.tolist() == traces.run.tolist()


@pytest.mark.parametrize("program", [gcd, euclid, endless])
def test_concatenation_keeps_whole_runs_apart(program, tmp_path):
    logs = [log(program, 0), log(program, 1)]
    parts = [read([own], "frame", tmp_path) for own in logs]
    assert_runs(al.Traces.concatenate(parts), logs)
    assert_runs(al.Traces.concatenate([parts[0][:50], parts[0][50:]]), logs[:1])


def test_traced_runs_can_be_concatenated():
    runs = [al.trace(al.programs.insertion_sort, a) for a in ([2, 1], [3, 1, 2])]
    assert sum(al.reconstruct(al.Traces.concatenate(runs)).starts.values()) == 2
