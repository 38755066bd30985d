"""A table reads alike as CSV, Parquet and DataFrame, however its writer typed and printed it."""

import csv
import gzip
import math
import random
from collections import Counter, OrderedDict, defaultdict
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import algolearn as al

UNSET = al.UNSET


def exact(log):
    """Each run's states and variables, as text that tells types apart."""
    runs = {name: [] for name in log.run_names}
    for step, run in enumerate(log.run):
        values = {name: column[step] for name, column in log.variables.items()}
        runs[log.run_names[run]].append((log.state_names[log.state[step]], repr(values)))
    return runs


def ints(rng):
    return [rng.randint(-9, 99) for _ in range(3)]


def array_of(dtype=None):
    return lambda value: np.array(value, dtype)


# For each kind of value: how to draw one, Arrow's types for it, and NumPy's forms of it.
KINDS = {
    "count": (
        lambda rng: rng.randint(0, 100),
        [pa.int8(), pa.uint64(), pa.int64(), pa.decimal128(9, 2)],
        [np.int32, np.float64],
    ),
    "real": (
        lambda rng: rng.randint(-999, 999) / 10,
        [pa.float32(), pa.float64()],
        [np.float32, np.float64],
    ),
    "truth": (lambda rng: rng.random() < 0.5, [pa.bool_()], [np.bool_]),
    "word": (
        lambda rng: rng.choice(["up", "a, b", "é", "[x"]),
        [pa.string(), pa.large_string(), pa.binary(), pa.dictionary(pa.int8(), pa.string())],
        [np.str_],
    ),
    "bits": (lambda rng: rng.choice(["0011", "011", "11"]), [pa.string()], [np.str_]),
    "list": (
        lambda rng: ints(rng)[: rng.randint(0, 3)],
        [pa.list_(pa.int64()), pa.large_list(pa.int16())],
        [array_of(int), lambda value: list(np.array(value, np.int8))],
    ),
    "reals": (
        lambda rng: [rng.choice([0.1, -2.0, math.inf, 1e-9]) for _ in range(2)],
        [pa.list_(pa.float32()), pa.list_(pa.float64(), 2)],
        [array_of(), array_of(np.float32), lambda value: list(np.array(value, np.float32))],
    ),
    "words": (
        lambda rng: rng.sample(["a", "b c", "it's", "]"], 2),
        [pa.list_(pa.string())],
        [array_of(), lambda value: list(np.array(value))],
    ),
    "flags": (lambda rng: [x > 40 for x in ints(rng)], [pa.list_(pa.bool_())], [array_of()]),
    "matrix": (
        lambda rng: [ints(rng), ints(rng)],
        [pa.list_(pa.list_(pa.int32())), pa.list_(pa.list_(pa.int64(), 3))],
        [array_of(), lambda value: list(np.array(value, np.int16))],
    ),
    "dict": (
        lambda rng: {key: ints(rng) for key in rng.choice(["a", "b", "ab"])},
        [
            pa.map_(pa.string(), pa.list_(pa.int64())),
            pa.struct([(key, pa.list_(pa.int8())) for key in "ab"]),
        ],
        [lambda value: {key: np.array(item) for key, item in value.items()}],
    ),
}


def random_steps(rng):
    """Twelve runs, so that run 10 must come after run 9. Some variables start unset."""
    late = {kind for kind in KINDS if rng.random() < 0.5}
    steps = []
    for run in range(12):
        for state in ("start", "work", "work", "done"):
            kinds = [kind for kind in KINDS if state != "start" or kind not in late]
            values = {kind: KINDS[kind][0](rng) for kind in kinds}
            steps.append({"run": run, "state": state} | values)
    return steps


def expected(steps):
    runs = {}
    for step in steps:
        values = {kind: step.get(kind, UNSET) for kind in KINDS}
        runs.setdefault(str(step["run"]), []).append((step["state"], repr(values)))
    return runs


def with_numpy(steps, rng):
    forms = {kind: rng.choice(own[2]) for kind, own in KINDS.items()}
    return [{key: forms.get(key, lambda x: x)(x) for key, x in step.items()} for step in steps]


def with_arrow(steps, rng):
    columns = {key: [step[key] for step in steps] for key in ("run", "state")}
    for kind, (_, types, _) in KINDS.items():
        columns[kind] = pa.array([step.get(kind) for step in steps], rng.choice(types))
    return pa.table(columns)


def sources(steps, rng, folder):
    """The steps as each of many writers would leave them."""
    names = ["run", "state", *KINDS]
    frame = pd.DataFrame(steps, columns=names)
    frames = {
        "plain": frame,
        "indexed": frame.set_index(["run", "state"]),
        "nullable": frame.convert_dtypes(),
        "category": frame.astype({"state": "category", "run": "category", "count": "category"}),
        "numpy": pd.DataFrame(with_numpy(steps, rng), columns=names),
    }
    for name, own in frames.items():
        yield name, own
        own.to_csv(path := folder / f"{name}.csv")
        yield path.name, path
        if name != "numpy":
            own.to_parquet(path := folder / f"{name}.parquet")
            yield path.name, path
            # pandas gives each dict the keys of all, which no reader can undo.
            again = pd.read_parquet(path).assign(dict=frame["dict"].to_numpy())
            yield f"{path.name} through pandas", again
    yield "CSV through pandas", pd.read_csv(folder / "plain.csv", dtype={"bits": str})
    with (path := folder / "repr.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, names, restval="<NA>")
        writer.writeheader()
        for step in with_numpy(steps, rng):
            writer.writerow({k: x if type(x) is str else repr(x) for k, x in step.items()})
    yield path.name, path
    table = with_arrow(steps, rng)
    pq.write_table(table, path := folder / "arrow.parquet", row_group_size=7)
    yield path.name, path
    yield "Arrow in pandas", table.to_pandas(types_mapper=pd.ArrowDtype)
    frame.to_parquet(path := folder / "by run", partition_cols=["run"])
    yield path.name, path
    (path := folder / "parts.parquet").mkdir()
    (path / "_SUCCESS").touch()
    for part in range(16):
        pq.write_table(table[3 * part : 3 * part + 3], path / f"part-{part}.parquet")
    yield path.name, path
    al.read_log(frame).save(path := folder / "own.parquet")
    yield path.name, path
    yield "our own through pandas", pd.read_parquet(path)


@pytest.mark.parametrize("seed", range(5))
def test_every_writer_gives_the_same_log(seed, tmp_path):
    steps = random_steps(rng := random.Random(seed))
    for name, source in sources(steps, rng, tmp_path):
        log = al.read_log(source)
        assert exact(log) == expected(steps), name
        assert log.run_names == tuple(map(str, range(12))), name


def three_ways(frame, folder):
    frame.to_csv(folder / "t.csv")
    frame.to_parquet(folder / "t.parquet")
    return [frame, folder / "t.csv", folder / "t.parquet"]


def everything(traces):
    return repr(traces.to_pandas().to_dict("list"))


@pytest.mark.parametrize("seed", range(4))
def test_every_writer_gives_the_same_traces(seed, tmp_path):
    rng = random.Random(seed)
    n, x = [rng.randint(0, 99) for _ in range(6)], [rng.randint(1, 99) / 100 for _ in range(6)]
    right = al.Traces(
        list(zip(n, x, strict=True)),
        ["a", "b", "c"] * 2,
        ["b", "c", "(end)"] * 2,
        run=[7, 7, 7, 10, 10, 10],
        feature_names=["n", "x"],
    )
    start = rng.choice([datetime(2021, 3, 4), timedelta(0)])
    frame = pd.DataFrame({"run": right.run, "state": right.state, "n": n, "x": x})
    frame["order_in_run"] = [start + timedelta(hours=9 * j) for j in range(6)]
    types = {
        "run": rng.choice(["uint8", "float64", "str", "category"]),
        "state": rng.choice(["string", "category", object]),
        "n": rng.choice(["Int16", "float32", "str", "int64[pyarrow]"]),
        "x": rng.choice(["float32", "Float64"]),
    }
    frame = (
        frame.astype(types)
        .iloc[[2, 0, 1, 4, 5, 3]]
        .set_index(rng.choice(["run", "state", "n", "order_in_run"]))
    )
    frame.reset_index().to_parquet(tmp_path / "by state", partition_cols=["state"])
    for source in [*three_ways(frame, tmp_path), tmp_path / "by state"]:
        found = al.read_traces(source)
        assert everything(found[np.lexsort((found.order, found.run))]) == everything(right)


def test_the_files_of_a_folder_may_differ_in_their_types(tmp_path):
    for part, x in enumerate([None, 1, 2.0]):
        pd.DataFrame({"state": ["s"], "x": [x]}).to_parquet(tmp_path / f"{part}.parquet")
    assert repr(al.read_log(tmp_path).variables["x"].tolist()) == "[UNSET, 1, 2]"


def test_a_range_as_the_index_gives_the_order(tmp_path):
    index = pd.RangeIndex(2, -1, -1, name="order_in_run")
    frame = pd.DataFrame({"state": ["close", "check", "open"], "n": [3, 2, 1]}, index)
    for source in three_ways(frame, tmp_path):
        assert al.read_log(source).variables["n"].tolist() == [1, 2, 3]


def test_times_and_decimals_are_as_pandas_prints_them(tmp_path):
    days = pd.to_datetime(["2021-03-04", None])
    frame = pd.DataFrame({"day": days, "price": [Decimal("1.50"), Decimal("2.25")], "state": 1})
    for source in three_ways(frame, tmp_path):
        found = al.read_log(source).variables
        assert (found["day"].tolist(), found["price"].tolist()) == (
            ["2021-03-04", UNSET],
            [1.5, 2.25],
        )


def test_an_index_with_no_name_is_dropped_only_if_it_numbers_the_rows(tmp_path):
    run = pd.DataFrame({"state": ["open", "close"], "n": [1, 2]})
    for source in three_ways(pd.concat([run, run]).set_axis([7, 7, 3, 3]), tmp_path):
        with pytest.raises(al.AlgolearnError, match="groups the rows by a level that has no name"):
            al.read_log(source)
    for source in three_ways(pd.concat({7: run, 3: run}, names=["run", None]), tmp_path):
        log = al.read_log(source)
        assert (log.run_names, list(log.variables)) == (("7", "3"), ["n"])


def test_a_decimal_comma_gives_the_reals_that_a_point_does(tmp_path):
    frame = pd.DataFrame({"state": "s", "x": [2.5, 3.0], "i": [None, 1]})
    frame.to_csv(path := tmp_path / "t.csv", sep=";", decimal=",")
    found = al.read_log(path).variables
    assert repr([x.tolist() for x in found.values()]) == "[[2.5, 3.0], [UNSET, 1]]"


def test_runs_that_a_table_does_not_keep_apart_are_refused(tmp_path):
    run = pd.DataFrame({"state": ["open", "close"], "n": [1, 2]})
    for source in three_ways(pd.concat({1: run, 2: run}), tmp_path):
        with pytest.raises(al.AlgolearnError, match="has no name"):
            al.read_log(source)
    run.assign(run=1).to_parquet(tmp_path / "by state", partition_cols=["state"])
    for read in (al.read_log, al.read_traces):
        with pytest.raises(al.FileError, match="one run lie in several files"):
            read(tmp_path / "by state")


def test_our_own_parquet_keeps_its_types_in_pandas(tmp_path):
    values = {
        "list": [1, 2],
        "tuple": (1, "a"),
        "text": "[1]",
        "real": 3.0,
        "nan": math.nan,
        "large": 2**53 + 1,
        "none": None,
    }
    log = al.read_log([{"state": 1}, {"state": 2} | values])
    log.save(tmp_path / "log.parquet")
    frame = pd.read_parquet(tmp_path / "log.parquet")
    assert exact(al.read_log(frame)) == exact(al.read_log(tmp_path / "log.parquet")) == exact(log)


def test_a_parquet_log_of_the_first_format_opens_whole(root):
    path = root / "tests" / "fixtures" / "log_v1.parquet"
    found = {name: own.tolist() for name, own in al.read_log(path).variables.items()}
    right = {"a": [[1, 2], (3,)], "text": ["[1]", "[]"], "x": [UNSET, 2.0], "n": [UNSET, 2**60 + 1]}
    assert repr(found) == repr(right)
    assert al.read_log(pd.read_parquet(path)).variables["a"].tolist() == right["a"]


def column(path, cells):
    path.write_text("run,state,x\n" + "".join(f"1,s,{cell}\n" for cell in cells))
    return path


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        (["0011", "011", "11"], ["0011", "011", "11"]),
        (["007", "7", ""], ["007", "7", UNSET]),
        (["00", "0"], ["00", "0"]),
        (["0011", "1100"], ["0011", "1100"]),
        (["-05", "-5"], ["-05", "-5"]),
        (["08", "09", "10", "100"], [8, 9, 10, 100]),
        (["-007", "0012"], [-7, 12]),
        ([f"{n:04}" for n in range(5000)], list(range(5000))),
        ([*map(str, range(5000)), "011"], [*map(str, range(5000)), "011"]),
        (["1.000000000000000000e+00", "-2.000000000000000000e+01"], [1, -20]),
    ],
)
def test_zeros_in_front_are_padding_or_else_kept(cells, right, tmp_path):
    found = al.read_log(column(tmp_path / "t.csv", cells)).variables["x"]
    assert repr(found.tolist()) == repr(right)


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        (["np.min(a)", "np.max(a)", "np.zeros(3)"], ["np.min(a)", "np.max(a)", "np.zeros(3)"]),
        (["[np.sqrt(4)]"], ["[np.sqrt(4)]"]),
        (["NaT", "ok"], ["NaT", "ok"]),
        (["NaT", "2021-03-04 10:00:00"], [UNSET, "2021-03-04 10:00:00"]),
    ],
)
def test_text_that_only_resembles_a_printed_value_stays_text(cells, right, tmp_path):
    assert al.read_log(column(tmp_path / "t.csv", cells)).variables["x"].tolist() == right


def test_kinds_of_dict_read_alike_when_pandas_has_printed_them(tmp_path):
    rows = defaultdict(lambda: defaultdict(list))
    rows[1]["a"].append(2)
    cells = [Counter("aab"), Counter(), OrderedDict(b=(1,), a=2), defaultdict(int, a=1), rows]
    pd.DataFrame({"state": "s", "x": cells}).to_csv(path := tmp_path / "t.csv", index=False)
    for source in (path, pd.read_csv(path)):
        assert al.read_log(source).variables["x"].tolist() == cells


def test_the_text_of_our_own_csv_survives_pandas(tmp_path):
    texts = ["007", "a, b", "", '"']
    al.read_log([{"state": "s", "x": x} for x in texts]).save(path := tmp_path / "t.csv")
    assert al.read_log(pd.read_csv(path)).variables["x"].tolist() == texts


def test_features_that_differ_only_in_zeros_are_refused(tmp_path):
    assert al.read_traces(column(tmp_path / "t.csv", ["08", "10"])).column(0).tolist() == [8, 10]
    with pytest.raises(al.FileError, match="line 3, column 'x': 0011 has zeros in front"):
        al.read_traces(column(tmp_path / "t.csv", ["11", "0011"]))


def test_an_array_that_numpy_shortened_is_refused(tmp_path):
    pd.DataFrame({"state": [1], "a": [np.arange(2000)]}).to_csv(tmp_path / "t.csv")
    with pytest.raises(al.FileError, match=r"line 2, column 'a': '\.\.\.' stands for items"):
        al.read_log(tmp_path / "t.csv")


def test_a_table_that_numpy_saved(tmp_path):
    np.savetxt(tmp_path / "t.csv", [[1, 5, 30], [1, 6, 4]], delimiter=",", header="run,state,n")
    assert exact(al.read_log(tmp_path / "t.csv")) == {"1": [("5", "{'n': 30}"), ("6", "{'n': 4}")]}
    assert al.read_traces(tmp_path / "t.csv").successor.tolist() == [6, -(2**31)]


@pytest.mark.parametrize("above", ["", "\n"], ids=["regular", "edited"])
@pytest.mark.parametrize("last", [list(range(50_000)), np.eye(2, dtype=int)], ids=["long", "lines"])
def test_a_whole_last_row_needs_no_line_break(above, last, tmp_path):
    (tmp_path / "t.csv").write_text(f'run,a,n\n{above}1,[],0\n1,"{last}",5')
    log = al.read_log(tmp_path / "t.csv")
    assert log.variables["a"].tolist() == [[], np.array(last).tolist()] and not log.cut.any()
    assert csv.field_size_limit() == 131_072


NAMES = ["run_id", "Episode", "state", "Run", "var:x", "", "Unnamed: 0", "a\nb", 'a"b', "=a", "'=a"]


@pytest.mark.parametrize("run", [None, [1, 2]])
@pytest.mark.parametrize("name", [*NAMES, "return", "function", "# x", "a;b|c"])
def test_a_feature_may_have_any_name(name, run, tmp_path):
    traces = al.Traces([[1, 2], [3, 4]], ["s", "s"], ["l", "r"], None, run, [name, "call_depth"])
    traces.save(tmp_path / "t.csv")
    for found in (al.read_traces(tmp_path / "t.csv"), al.Traces.from_pandas(traces.to_pandas())):
        assert (found.feature_names, found.features.tolist()) == (
            traces.feature_names,
            [[1, 2], [3, 4]],
        )
        assert found.run_known.all() == bool(run)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_variable_may_have_any_name(suffix, tmp_path):
    log = al.read_log([{"state": 1} | {f"var:{name}": 2 for name in NAMES}])
    log.save(tmp_path / f"t.{suffix}")
    assert list(al.read_log(tmp_path / f"t.{suffix}").variables) == NAMES
    with pytest.raises(al.InputError, match="spaces around the name 'x '"):
        al.read_log([{"x ": 1}]).save(tmp_path / f"t.{suffix}")


@pytest.mark.parametrize(
    "others",
    [
        {"desk": ["north", "south", "north", "north"]},
        {"desk": ["north", "south", "north", "north"], "n": [1, 2, 3, 4]},
        {"n": [None, 2, None, 4]},
        {"a": [[1], [], [2], []]},
        {"n": [1, 2, 3, 4], "return": [None, 0, None, 1]},
    ],
)
def test_a_table_with_what_only_logs_have_is_a_log(others, tmp_path):
    frame = pd.DataFrame({"run": [1, 1, 2, 2], "state": ["open", "close", "open", "drop"]} | others)
    for source in three_ways(frame, tmp_path):
        assert everything(al.read_traces(source)) == everything(al.read_log(frame).traces())


def test_a_title_may_stand_above_a_header_with_no_role(tmp_path):
    (tmp_path / "t.csv").write_text("Boiler, room 2\nExported;;\n\ntemp;set;on\n" + "18;19;1\n" * 5)
    assert list(al.read_log(tmp_path / "t.csv").variables) == ["temp", "set", "on"]
    (tmp_path / "t.txt").write_text("1 2\n1 3\n")
    with pytest.raises(al.FileError, match="must name the columns, but it is '1 2'"):
        al.read_log(tmp_path / "t.txt")


def test_a_gzipped_file_that_was_cut_short_gives_no_part_of_a_cell(tmp_path):
    text = "run,state,x\n" + "".join(f"1,s,{n}\n" for n in range(1000, 1100))
    packed = gzip.compress(text.encode(), compresslevel=0)
    (path := tmp_path / "t.csv.gz").write_bytes(packed[: packed.index(b"1050") + 2])
    log = al.read_log(path)
    assert log.variables["x"].tolist() == list(range(1000, 1050)) and log.cut.all()
    with pytest.raises(al.FileError, match="compressed data is cut short"):
        al.read_traces(path)
