import gzip

import numpy as np
import pandas
import pytest

import algolearn as al

CLEAN = """run,domain,state,a,b
0,small,loop,4,-2
0,small,step,4,-2
0,small,done,9007199254740993,2
1,large,loop,3,3
1,large,done,3,3
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **columns):
        path = tmp_path / "t.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return al.read_traces(path, **columns)

    return read


def everything(traces):
    return repr(traces.to_pandas().to_dict("list")), traces.real


def test_whole_runs_get_their_successors(read):
    traces = read(CLEAN)
    assert traces.successor.tolist() == ["step", "done", "(end)", "done", "(end)"]
    assert traces.column(0).tolist() == [4, 4, 2**53 + 1, 3, 3]
    assert (traces.feature_names, traces.domains) == (("a", "b"), ["small", "large"])
    assert traces.flow.branching == ("loop",)


def test_interleaved_runs_and_numbered_states(read):
    traces = read("run,state,x\na,1,0\nb,1,0\na,2,0\nb,3,0\n")
    assert traces.successor.tolist() == [2, 3, -(2**31), -(2**31)]


def header(change):
    first, rest = CLEAN.split("\n", 1)
    return f"{change(first)}\n{rest}"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.rstrip(),
        header(str.upper),
        header(str.title),
        header(lambda line: f" {line.replace(',', ' , ')} "),
        'Runs of gcd, "by state\n,,,,\n\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",3", ",3.0").replace("993", "993.0").replace("\n1,", "\n1.0,"),
        CLEAN.replace(",", ";").replace(";3", ";3,0"),
        CLEAN.replace("-", "\N{MINUS SIGN}").replace("9007199254740993", "9 007 199 254 740 993"),
        CLEAN.replace("loop", '"loop"').replace(
            "1,large,loop", "run,domain,state,a,b\n1,large,loop"
        ),
        "".join(f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(read, text):
    assert everything(read(text)) == everything(read(CLEAN))


def test_options_name_other_columns(read):
    text = "PC,next,state,x,note\n1,2,7,0.5,hello\n1,3,8,True,there\n"
    traces = read(text, state="PC", successor="Next", features=["state", "x"])
    assert (traces.feature_names, traces.real) == (("state", "x"), (False, True))
    assert (traces.features.tolist(), traces.successor.tolist()) == ([[7, 0.5], [8, 1]], [2, 3])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("step,4", "step,"), "line 3, column 'a': the cell is empty"),
        (CLEAN.replace("step", ""), "line 3, column 'state': the cell is empty"),
        ("title\n\n" + CLEAN.replace("step,4", "step,four"), "line 5, column 'a': 'four' is not"),
        (CLEAN.replace("step,4", "step,nan"), "line 3, column 'a': 'nan' is not a number"),
        (CLEAN.replace("step,4,-2", "step,4"), "line 3, column 'b': the row ends after 4"),
        (CLEAN.replace("step,4", "step,4,5"), "line 3, column 6: the row has 6 cells"),
        (CLEAN.replace("step,4", 'step,"4,000"'), "line 3, column 'a': 4,000 could be 4000"),
        (CLEAN.replace(",", ";").replace("step;4", "step;4.000"), "4.000 could be 4000"),
        (CLEAN.replace("step,4", "step," + "9" * 20), "line 3, column 'a': 9+ does not fit"),
        (CLEAN.replace("step", '"step'), "line 3: .*quotation mark"),
        (CLEAN.replace("step", "Loop"), "'loop' and 'Loop' differ only in letter case"),
        (CLEAN.replace("a,b", "a,a"), "2 features have the name 'a'"),
        (CLEAN.replace("a,b", "a,"), "line 2 has a value in column 5, which has no name"),
        (CLEAN.replace("state", "place"), "no header names the column 'state'"),
        (CLEAN.replace("run", "trial"), "either a successor column or a run column"),
        (CLEAN + "".join(f"{r},x,y,1,1\n" for r in (2, 3, "n/a")), "line 9, column 'run': 'n/a'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("run,state,a\n", "no row below the header"),
        ("\n", "empty"),
    ],
)
def test_faults_are_named_by_line_and_column(read, text, cause):
    with pytest.raises(al.FileError, match=rf"t\.csv.*{cause}"):
        read(text)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv"])
def test_csv_and_pandas_round_trips(tmp_path, name):
    domains = {"=1+1": al.Domain(), "b,c": al.Domain(2**60)}
    traces = al.sample(al.programs.heap_sort, domains, 30, seed=0)
    traces.save(tmp_path / name)
    assert "'=1+1" in (tmp_path / name).read_text()
    assert everything(al.read_traces(tmp_path / name)) == everything(traces)
    assert everything(al.Traces.from_pandas(traces.to_pandas())) == everything(traces)


def test_a_data_frame_keeps_each_columns_type():
    frame = pandas.DataFrame({"State": ["a", "a"], "successor": ["b", "c"], "n": [2**62 + 1, 0]})
    traces = al.Traces.from_pandas(frame.assign(t=[0.5, 1]))
    assert (traces.column(0).tolist(), traces.real) == ([2**62 + 1, 0], (False, True))
    with pytest.raises(al.InputError, match="feature 't' of row 1 is nan"):
        al.Traces.from_pandas(frame.assign(t=[0.5, np.nan]))


def test_labels_that_differ_only_in_leading_zeros_are_not_merged(tmp_path):
    (tmp_path / "a.csv").write_text("state,successor,x\n01,1,5\n1,2,6\n")
    with pytest.raises(al.FileError, match="states 01 and 1 are the same number"):
        al.read_traces(tmp_path / "a.csv")


def test_two_logs_in_one_file_do_not_share_runs(tmp_path):
    log = "run,state,x\n1,a,5\n1,b,6\n2,a,7\n2,b,8\n"
    (tmp_path / "a.csv").write_text(log + log)
    assert al.read_traces(tmp_path / "a.csv").run[::2].tolist() == ["1#1", "2#1", "1#2", "2#2"]
    (tmp_path / "a.csv").write_text(log + log.replace("\n1,", "\n3,").replace("\n2,", "\n4,"))
    assert al.reconstruct(al.read_traces(tmp_path / "a.csv")).edges == {("a", "b"): 4}


def test_row_numbers_in_a_data_frame_are_no_feature(tmp_path):
    pandas.DataFrame({"state": [1, 1], "x": [4, 5], "successor": [2, 3]}).to_csv(tmp_path / "a.csv")
    assert al.Traces.from_pandas(pandas.read_csv(tmp_path / "a.csv")).feature_names == ("x",)
    assert al.read_traces(tmp_path / "a.csv", features="x").feature_names == ("x",)
    with pytest.raises(al.InputError, match="unknown role of a column 'label'"):
        al.read_traces(tmp_path / "a.csv", label="x")


def test_gzipped_files_and_our_own_under_any_name(read, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    read(CLEAN).save(tmp_path / "a.json")
    for name in ("a.csv.gz", "a.json"):
        assert everything(al.read_traces(tmp_path / name)) == everything(read(CLEAN))


@pytest.mark.parametrize("times", [("1.002", "1.001"), ("2021-03-04 10:00", "2021-03-04 09:59")])
def test_a_time_gives_the_order(read, times):
    traces = read("run,state,x,at\n1,close,0,{}\n1,open,0,{}\n".format(*times), order="at")
    assert al.reconstruct(traces).edges == {("open", "close"): 1}
