import csv
import gzip
import io
import json
import math
import pickle
import sys
from collections import deque
from itertools import pairwise

import numpy as np
import pandas
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import algolearn as al
from algolearn.logs import reading as files

SUFFIXES = ["jsonl", "jsonl.gz", "csv", "tsv.gz", "parquet"]


def summing(run, a):
    """The steps of a loop that adds up a list."""
    steps, total = [{"run": run, "state": "start", "a": a}], 0
    for i, x in enumerate(a):
        steps.append({"run": run, "state": "add", "a": a, "total": total, "i": i})
        total += x
    return [*steps, {"run": run, "state": "done", "a": a, "total": total}]


RUNS = [summing(run, [1000 + run * j for j in range(2 + run % 4)]) for run in range(12)]
STEPS = [step for run in RUNS for step in run]


def lines(steps):
    return "".join(json.dumps(step) + "\n" for step in steps)


def table(steps, **options):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(x for step in steps for x in step)), **options)
    writer.writeheader()
    writer.writerows(steps)
    return text.getvalue()


def exact(value):
    """Text that tells types apart, and does not depend on the order in a set."""
    if isinstance(value, set | frozenset):
        return f"{type(value).__name__}{sorted(map(exact, value))}"
    if isinstance(value, list | tuple | deque | dict):
        items = value.items() if isinstance(value, dict) else value
        return f"{type(value).__name__}{list(map(exact, items))}"
    return repr(value)


def content(log):
    def names(labels, column):
        return None if column is None else [labels[j] if j >= 0 else None for j in column]

    return (
        log.run.tolist(),
        names(log.state_names, log.state),
        names(log.state_names, log.successor),
        names(log.function_names, log.function),
        (log.depth.tolist(), log.raised.tolist(), log.cut.tolist(), log.domains),
        list(map(exact, log.returned)),
        {name: list(map(exact, column)) for name, column in log.variables.items()},
    )


@pytest.fixture
def read(tmp_path):
    def read(text, name="log.jsonl", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return al.read_log(tmp_path / name, **options)

    return read


@pytest.fixture
def clean(read):
    return content(read(lines(STEPS)))


def test_a_log_has_the_columns_of_its_lines(read):
    log = read(lines(RUNS[0]))
    assert [log.state_names[j] for j in log.state] == ["start", "add", "add", "done"]
    assert log.variables["total"].tolist() == [al.UNSET, 0, 1000, 2000]
    assert (log.order, log.source_row.tolist()) == ((("a", "total", "i"),), [1, 2, 3, 4])
    assert (log.successor, log.domains, log.function_names) == (None, None, ("main",))
    with pytest.raises(ValueError, match="read-only"):
        log.variables["i"][0] = 1
    with pytest.raises(TypeError):
        log.variables["j"] = log.run
    assert content(pickle.loads(pickle.dumps(log))) == content(log)


def test_every_source_gives_the_same_log(read, clean, tmp_path, monkeypatch):
    frame = pandas.DataFrame(STEPS)
    frame.astype({"total": "Int64", "i": "Int64"}).to_parquet(tmp_path / "log.parquet")
    logs = [
        al.read_log(STEPS),
        al.read_log(frame),
        al.read_log(tmp_path / "log.parquet"),
        read(json.dumps(STEPS, indent=1), "log.json"),
        read("\ufeff\n" + lines(STEPS).replace("\n", "\r\n\r\n").rstrip()),
        read(lines(STEPS), "program.out", format="jsonl"),
        read(table(STEPS), "log.csv"),
        read("Sums\n\n" + table(STEPS, delimiter=";"), "log.csv"),
        read(frame.to_csv(), "log.csv"),
        read(gzip.compress(table(STEPS).encode()), "log.CSV.gz"),
    ]
    for data in (lines(STEPS).encode(), gzip.compress(table(STEPS).encode())):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        logs.append(al.read_log("-"))
    for position, log in enumerate(logs):
        assert content(log) == clean, position


def namesakes(state, run):
    """Its variables have the names of roles."""
    function, successor = {1: (2.0, None)}, deque(["=1+1", "12"])
    while run:
        run = 1 // state and run - 1
    return function, {successor[0]}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_saved_log_reads_back_the_same(tmp_path, suffix):
    gcd = pandas.DataFrame({"run": [1, 1, 2, 2], "state": [5, 6, 5, 6], "x": [0.5, 1, 2, 3]})
    for log in (
        al.record(al.programs.top_down_merge_sort, runs=1, seed=0),
        al.record(al.programs.lcs_length, runs=1, seed=0),
        al.record(namesakes, [(1, 2), (0, 1), (-1, 99)], max_steps=20),
        al.Log.from_traces(al.Traces.from_pandas(gcd)),
    ):
        log.save(path := tmp_path / f"log.{suffix}")
        again = al.read_log(path)
        assert content(again) == content(log)
        assert again.order[0] == log.order[0] and again.run_names == log.run_names
        assert again.order == log.order or "jsonl" not in suffix
        steps = np.flatnonzero(again.previous >= 0)
        for column in again.variables.values():
            for old, new in zip(column[again.previous[steps]], column[steps], strict=True):
                assert (old is new) == (exact(old) == exact(new))
                if type(old) is type(new) is list and old and type(old[0]) is list:
                    assert all((a is b) == (a == b) for a, b in zip(old, new, strict=True))


SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=5),
    st.sampled_from(["null", "inf", "True", "1", "[1]", "$set", "a b", "-x", "'=", 2**70, 3.0]),
)
KEYS = st.one_of(st.integers(), st.text(max_size=2), st.just("$tuple"), st.tuples(st.booleans()))
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.lists(inner, max_size=3).map(tuple),
        st.lists(inner, max_size=3).map(deque),
        st.sets(KEYS, max_size=3),
        st.dictionaries(KEYS, inner, max_size=3),
    ),
    max_leaves=6,
)


@settings(max_examples=60)
@given(st.lists(st.one_of(SCALARS, VALUES), min_size=1, max_size=4))
def test_values_keep_their_types(tmp_path_factory, values):
    log = al.read_log([{"state": 1, "x": value} for value in values])
    assert list(map(exact, log.variables["x"])) == list(map(exact, values))
    for suffix in ("jsonl", "csv", "parquet"):
        log.save(path := tmp_path_factory.getbasetemp() / f"values.{suffix}")
        assert content(al.read_log(path)) == content(log), suffix


def test_cells_as_python_prints_them(read):
    values = [(1, "a"), {2: [None, math.inf]}, {3}, set(), deque([True]), [-math.inf], None, 2**80]
    log = read(table([{"state": 1, "x": repr(value)} for value in values]), "log.csv")
    assert exact(log.variables["x"].tolist()) == exact(values)
    log = read("event,x,y\nSYN,1,0xFF\ninf,2.0,[a\n[INFO] up,2.5,\n", "log.csv")
    assert log.variables["event"].tolist() == ["SYN", "inf", "[INFO] up"]
    assert exact(log.variables["x"].tolist()) == exact([1, 2.0, 2.5])
    assert log.variables["y"].tolist() == ["0xFF", "[a", al.UNSET]
    assert (log.state, log.run_names) == (None, ("0",))


def test_long_columns_of_distinct_numbers_share_what_stays(read):
    x = np.random.default_rng(0).normal(size=500).repeat(2)
    frame = pandas.DataFrame(
        {
            "run": np.arange(1000) % 2,
            "x": x[np.argsort(np.arange(1000) // 4 * 2 + np.arange(1000) % 2, kind="stable")],
        }
    )
    frame["n"] = (frame.x * 1e12).astype(int)
    log = read(frame.to_csv(index=False), "log.csv")
    for name, column in log.variables.items():
        assert column.tolist() == frame.sort_values("run", kind="stable")[name].tolist()
        assert [a is b for a, b in pairwise(column[:500])] == [
            True,
            False,
        ] * 249 + [True]


def test_a_cell_may_be_long(read):
    steps = [{"run": 0, "a": list(range(start, 300_000))} for start in range(3)]
    assert read(table(steps), "log.csv").variables["a"].tolist() == [x["a"] for x in steps]


def test_runs_may_interleave_and_start_again(read, clean):
    turns = sorted(((j, step["run"], step) for run in RUNS for j, step in enumerate(run)))
    assert content(read(lines(step for _, _, step in turns))) == clean
    appended = [step | {"run": step["run"] % 6} for step in STEPS]
    assert content(read(lines(appended))) == clean
    half = sum(map(len, RUNS[:6]))
    log = read(table(appended[:half]) + table(appended[half:]), "log.csv")
    assert content(log) == clean and log.run_names[5:7] == ("5", "0#2")
    ended = [x | {"run": 0} | ({"return": 1} if x["state"] == "done" else {}) for x in STEPS]
    assert read(lines(ended)).run.tolist() == clean[0]


@pytest.mark.parametrize(
    "time",
    [
        lambda j: 1_700_000_000_000_000_000 + j,
        lambda j: 1 + j / 64,
        lambda j: f"2021-03-04T10:00:{j // 10:02}.{j % 10}Z",
        lambda j: f"2021-03-04 {10 + j % 2}:00:00,{j:03}+0{j % 2}:00",
    ],
)
def test_a_time_gives_the_order(read, clean, time):
    timed = [step | {"at": time(j), "note": f"step {j}"} for j, step in enumerate(STEPS)]
    rng = np.random.default_rng(0)
    mixed = [timed[j] for j in np.lexsort((rng.random(len(STEPS)), clean[0]))]
    assert content(read(lines(mixed), order="at", ignore="note")) == clean
    assert content(read(table(mixed), "log.csv", order="at", ignore=["note"])) == clean
    frame = pandas.DataFrame(mixed)[["run", "state", "at"]].assign(x=0)
    edges = al.reconstruct(al.Traces.from_pandas(frame, order="at")).edges
    assert set(edges) == {("start", "add"), ("add", "add"), ("add", "done")}


def test_equal_times_keep_an_order_that_the_file_has(read, clean):
    timed = [step | {"at": j // 3} for j, step in enumerate(STEPS)]
    assert content(read(lines(timed), order="at")) == clean
    with pytest.raises(al.FileError, match="same run and time"):
        read(lines(timed[::-1]), order="at")


def test_a_last_line_that_is_cut_off_is_left_out(read):
    whole = content(read(lines(STEPS[:-1])))
    for text, name in ((lines(STEPS)[:-25], "log.jsonl"), (table(STEPS)[:-15], "log.csv")):
        log = read(text, name)
        assert log.cut.tolist() == [False] * 11 + [True]
        assert content(log)[-1] == whole[-1]
    packed = gzip.compress(lines(STEPS).encode())
    assert 0 < len(read(packed[:-30], "log.jsonl.gz")) < len(STEPS)


def test_frames_come_from_any_depths(read):
    shown = [("f", 7, 0), ("g", 9, 0), ("g", 12, 1), ("g", 12, 2), ("g", 9, 3), ("f", 7, 4)]
    log = read(
        lines(
            {"state": 1, "function": f, "call_depth": depth, "return": value or None}
            for f, depth, value in shown
        )
    )
    assert log.depth.tolist() == [0, 1, 2, 2, 1, 0]
    assert log.previous.tolist() == [-1, -1, -1, -1, 1, 0]
    assert log.returned.tolist() == [al.UNSET, al.UNSET, 1, 2, 3, 4]


def test_a_variable_may_be_called_successor(read):
    log = read(lines([{"state": 1, "x": 4}, {"state": 2, "x": 4, "successor": 5}]))
    assert (log.successor, log.variables["successor"].tolist()) == (None, [al.UNSET, 5])


def test_selecting_joining_and_leaving_out(read, clean):
    log = read(lines(STEPS))
    assert (
        content(
            al.Log.concatenate([log.select(range(5)), read(lines(STEPS)).select(slice(5, None))])
        )
        == clean
    )
    assert content(log.select([3, 1])) == content(al.read_log(RUNS[3] + RUNS[1]))
    assert content(log.without("i")) == content(read(lines(STEPS), features=["a", "total"]))
    with pytest.raises(al.InputError, match="did you mean total"):
        log.without("totl")
    with pytest.raises(al.InputError, match="12 runs"):
        log.select([12])


def test_whole_runs_of_traces_are_a_log(read, tmp_path):
    text = "run,state,successor,n\n" + "".join(
        f"{run},test,{'down' if n else 'exit'},{n}\n" + f"{run},down,test,{n}\n" * (n > 0)
        for run in range(1, 30)
        for n in range(run, -1, -1)
    )
    direct = read(text + "30,test,down,2\n", "log.csv")
    log = al.Log.from_traces(al.read_traces(tmp_path / "log.csv"))
    assert content(log) == content(direct)
    assert [log.state_names[j] for j in log.successor[:3]] == ["down", "test", "exit"]
    assert log.cut.tolist() == [False] * 29 + [True]
    with pytest.raises(al.InputError, match="not whole runs"):
        al.Log.from_traces(al.sample(al.programs.heap_sort, rows=20, seed=0))


@pytest.mark.parametrize(
    ("text", "name", "options", "cause"),
    [
        ("", "a.jsonl", {}, "no step"),
        ('{"x": 1}\n{"x": nan}\n', "a.jsonl", {}, "line 2, column 7 is not JSON"),
        ('{"x": 1}\n\n7\n', "a.jsonl", {}, "line 3 holds 7"),
        ('{"run": 1}\n{"x": 1}\n', "a.jsonl", {}, "line 2 has no 'run'"),
        ('{"call_depth": "top"}\n', "a.jsonl", {}, "line 1 has 'top' for 'call_depth'"),
        ('{"function": "f"}\n{"function": "g"}\n', "a.jsonl", {}, "no 'call_depth'"),
        ('{"x": 1}\n{"x": {"$set": [[1]]}}\n', "a.jsonl", {}, "line 2, key 'x'.*not make a set"),
        ('{"x": 1}\n', "a.jsonl", {"ignore": "y"}, "no column 'y'"),
        ('{"t": "04/03/2021"}\n', "a.jsonl", {"order": "t"}, "year first"),
        ('{"x": 1}\n'.encode("utf-16"), "a.jsonl", {}, "not UTF-8"),
        ("run,x\n1,5\n1,n/a\n", "a.csv", {}, "line 3, column 'x': 'n/a' is text, but line 2"),
        ('run,x\n1,"1,234"\n', "a.csv", {}, "line 2, column 'x': 1,234 could be"),
        ("run,x,y\n1,5\n1,5,6\n", "a.csv", {}, "line 2, column 'y': the row ends"),
        ("1,5\n1,6\n", "a.csv", {}, "must name the columns"),
        ("run,x,x\n1,5,6\n", "a.csv", {}, "2 columns have the name 'x'"),
        ("run,x\n1,5\n1,(5)\n", "a.csv", {}, r"'\(5\)' is text"),
        ("run,x\n1,5\nn/a,5\n1,6\n", "a.csv", {}, "line 3, column 'run': 'n/a' is not"),
        ('{"run": 1}\n{"run": "?"}\n{"run": 1}\n', "a.jsonl", {}, "line 2 alone has the run"),
        ('{"state": "up"}\n{"state": "Up."}\n', "a.jsonl", {}, "differ only in letter case"),
        ("function,call_depth\nf,0\nF,0\n", "a.csv", {}, "functions 'f' and 'F' differ only"),
        ("PAR1", "a.parquet", {}, "not a whole Parquet file"),
        ("x", "a.xlsx", {}, r"jsonl \(\.jsonl.*csv.*parquet"),
    ],
)
def test_faults_are_named(read, text, name, options, cause):
    with pytest.raises(al.FileError, match=cause):
        read(text, name, **options)


@pytest.mark.parametrize("depth", [33, 500, 100_000])
def test_deep_values_are_refused(read, depth):
    value = "[" * depth + "]" * depth
    for text, name in ((f'{{"x": {value}}}\n', "a.jsonl"), (f"run,x\n1,{value}\n", "a.csv")):
        with pytest.raises(al.LimitError, match=r"line [12].*limit of 32"):
            read(text, name)
    assert len(read(f'{{"x": {"[" * 32}{"]" * 32}}}\n')) == 1


def test_large_logs_are_refused(read, tmp_path, monkeypatch):
    with (tmp_path / "large.jsonl").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(al.LimitError, match="1,073,741,824 bytes"):
        al.read_log(tmp_path / "large.jsonl")
    with pytest.raises(al.LimitError, match="10,000,000"):
        read("{}\n" * 10_000_001)
    with pytest.raises(al.LimitError, match="2,001 variables"):
        read(lines([dict.fromkeys(map(str, range(2001)), 0)]))
    with pytest.raises(al.LimitError, match="integer is too long"):
        read(f'{{"x": {"9" * 5000}}}\n')
    monkeypatch.setattr(files, "MAX_LOG_BYTES", 10_000)
    with pytest.raises(al.LimitError, match="10,000 bytes"):
        read(gzip.compress(b"{}\n" * 10_000), "log.jsonl.gz")


def test_parquet_in_many_row_groups(tmp_path):
    """Each group has a dictionary of its own. A dot in a name does not make a nested column."""
    steps = [
        {**step, "self.word": f"w{j // 7}", "x": -0.0 if j % 3 else 0.0} if j % 5 else step
        for j, step in enumerate(STEPS)
    ]
    log, path = al.read_log(steps), tmp_path / "log.parquet"
    log.save(path)
    pyarrow.parquet.write_table(pyarrow.parquet.read_table(path), path, row_group_size=4)
    found = al.read_log(path)
    assert content(found) == content(log)
    words = found.variables["self.word"]
    assert len(set(map(id, words))) == len(set(words))
