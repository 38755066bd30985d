"""Reading logs beside pandas, and recording beside a bare `sys.settrace`. Times are CPU times."""

import copy
import json
import sys
import tracemalloc

import numpy as np
import pandas
import pytest

import algolearn as al
from timing import best_times, cpu_times


def peak_bytes(function):
    """Of Python and NumPy. Arrow's buffers are not seen."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def gcd(a, b):
    while a != b:
        if a > b:
            a -= b
        else:
            b -= a
    return a


def two_numbers(rng):
    return tuple(rng.integers(1, 2000, 2).tolist())


# A function, its inputs, and enough runs for 25,000 steps or more.
CASES = {
    "numbers": (gcd, two_numbers, 1000),
    "list": (al.programs.quick_sort, al.Domain(), 150),
    "tables": (al.programs.lcs_length, None, 50),
}


@pytest.fixture(scope="module", params=CASES)
def log(request):
    function, inputs, runs = CASES[request.param]
    return al.record(function, inputs, runs, seed=0)


def test_reading_json_lines(log, tmp_path, report):
    log.save(path := tmp_path / "log.jsonl")
    own, peer = cpu_times(
        lambda: al.read_log(path), lambda: pandas.read_json(path, lines=True), rounds=3
    )
    report(steps=len(log), seconds=own, times_pandas=own / peer)
    assert own <= 2 * peer


def test_reading_csv(log, tmp_path, report):
    """pandas leaves a list as text unless it is given a converter, so it is timed both ways."""
    log.save(path := tmp_path / "log.csv")
    columns = {**log.variables, "return": log.returned}
    lists = [name for name, column in columns.items() if {list, tuple} & set(map(type, column))]
    converters = dict.fromkeys(lists, lambda text: text and json.loads(text))
    own, peer, as_text = cpu_times(
        lambda: al.read_log(path),
        lambda: pandas.read_csv(path, converters=converters, low_memory=False),
        lambda: pandas.read_csv(path, low_memory=False),
    )
    report(steps=len(log), seconds=own, times_pandas=own / peer, times_text_only=own / as_text)
    assert own <= 4 * peer


@pytest.mark.parametrize("kind", ["sampled", "whole runs", "reals", "reals in runs"])
def test_reading_traces_as_csv(kind, tmp_path, report):
    path, rng, rows = tmp_path / "traces.csv", np.random.default_rng(0), 150_000
    if kind == "sampled":
        al.sample(al.programs.quick_sort, rows=rows // 6, seed=0).save(path)
    elif kind == "whole runs":
        al.sample_runs(al.programs.quick_sort, runs=50, seed=0).save(path)
    else:
        frame = pandas.DataFrame(rng.normal(size=(rows, 6)), columns=list("abcdef"))
        frame["state"] = rng.integers(0, 5, rows)
        if kind == "reals":
            frame["successor"] = rng.integers(0, 5, rows)
        else:
            frame["run"] = np.arange(rows) // 50
        frame.to_csv(path, index=False)
    # On the clock, since both use all cores.
    own, peer = best_times(lambda: al.read_traces(path), lambda: pandas.read_csv(path))
    report(seconds=own, over_pandas=peer / own, goal=1.5)
    assert own <= 4 * peer


@pytest.mark.parametrize("step", ["record", "jsonl", "csv", "parquet", "traces"])
def test_ten_times_the_runs(step, tmp_path, report):
    def work(runs):
        def record():
            return al.record(al.programs.quick_sort, al.Domain(), runs, seed=0)

        if step == "record":
            return record
        if step == "traces":
            return lambda log=record(): log.select(slice(None)).traces()  # noqa: B008
        record().save(path := tmp_path / f"{runs}.{step}")
        return lambda: al.read_log(path)

    small, large = work(20), work(200)
    short, long = cpu_times(small, large, rounds=3)
    memory = peak_bytes(large) / peak_bytes(small)
    report(time_ratio=long / short, memory_ratio=memory)
    assert long <= 15 * short and memory <= 12


def bare_trace(function, inputs):
    steps = []

    def trace(frame, event, argument):
        if event in ("line", "return"):
            steps.append((frame.f_lineno, copy.deepcopy(dict(frame.f_locals))))
        return trace

    for arguments in copy.deepcopy(inputs):
        sys.settrace(trace)
        function(*arguments)
        sys.settrace(None)
    return steps


@pytest.mark.parametrize("case", CASES)
def test_recording(case, report):
    function, domains, runs = CASES[case]
    log = al.record(function, domains, runs // 5, seed=0)
    plain = getattr(function, "function", function)
    names = log.order[0][: plain.__code__.co_argcount]
    firsts = np.flatnonzero(np.diff(log.run, prepend=-1))
    inputs = [tuple(log.variables[name][step] for name in names) for step in firsts]
    own, peer = cpu_times(lambda: al.record(plain, inputs), lambda: bare_trace(plain, inputs))
    report(microseconds_a_step=1e6 * own / len(log), times_as_fast=peer / own, goal=2)
    assert 1.4 * own <= peer
