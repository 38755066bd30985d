import json

import numpy as np
import pytest
from safetensors.numpy import save_file

import algolearn as al

BIG = 2**53


def contents(traces):
    fields = ("features", "state", "successor", "domain", "run", "run_known", "order")
    rows = [getattr(traces, name).tolist() for name in fields]
    return repr(rows), traces.feature_names, traces.real, traces.flow


def named():
    features = [[BIG + 1, 0.5], [-(2**63), 1.0], [3, -2.5]]
    states = ["loop", "loop", "é"]
    return al.Traces(features, states, ["é", "end", "loop"], [7, 7, 2], list("aab"), ["n", "t"])


@pytest.mark.parametrize(
    "make",
    [
        named,
        lambda: named()[:0],
        lambda: al.Traces([[1, 0.5], [2, 1.5]], [1, 1], [2, 3]),
        lambda: al.sample(al.programs.quick_sort, rows=20, seed=0),
        lambda: al.trace(al.programs.heap_sort, [2**63 - 1, -128, 128]),
    ],
)
def test_a_saved_file_holds_everything(make, tmp_path):
    make().save(tmp_path / "new" / "t")
    assert contents(al.read_traces(tmp_path / "new" / "t")) == contents(make())


def test_names_take_no_room_in_the_header(tmp_path):
    names = [f"run {number} é\N{SNOWMAN}\n" for number in range(5000)]
    al.Traces(np.zeros((5000, 0)), names, names, names, names).save(tmp_path / "t")
    assert int.from_bytes((tmp_path / "t").read_bytes()[:8], "little") < 2000
    assert al.read_traces(tmp_path / "t").run.tolist() == names


def test_large_integers_stay_exact_beside_reals():
    assert named().column(0).tolist() == [BIG + 1, -(2**63), 3]
    assert named().real == (False, True)
    assert named().order.tolist() == [0, 1, 0]


def test_traces_keep_their_own_copy():
    features, state = np.zeros((2, 1), np.int64), np.zeros(2, np.int64)
    traces = al.Traces(features, state, [1, 2])
    features[0], state[0] = 5, 5
    assert (traces.features.sum(), traces.state.sum()) == (0, 0)


def test_a_split_holds_out_whole_runs_of_each_domain():
    traces = al.sample_runs(al.programs.heap_sort, al.PRESETS["small"].train, 20, seed=0)
    rest, held = traces.split(0.25, seed=1)
    runs = [set(zip(part.domain, part.run, strict=True)) for part in (rest, held)]
    assert (len(runs[0]), len(runs[1]), runs[0] & runs[1]) == (90, 30, set())
    assert len(rest) + len(held) == len(traces)
    assert held.domains == traces.domains


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"features": [1, 2]}, "shape"),
        ({"features": [[1], [1, 2]]}, "differ in length"),
        ({"features": [[1], [np.nan]]}, "feature 0 of row 1 is nan"),
        ({"features": [[1], [None]]}, "feature 0 of row 1 is None"),
        ({"features": [[1], [2**63]]}, "64-bit"),
        ({"features": [[0.5], [BIG + 1]]}, "exact"),
        ({"features": np.zeros((2, 2001))}, "limit is 2,000"),
        ({"state": [1]}, "state must have one entry for each of the 2 rows"),
        ({"state": [1, "a"]}, "only integers or only names"),
        ({"successor": [1.5, 2]}, "row 0 has 1.5"),
        ({"feature_names": ["a", "b"]}, "2 names for 1 features"),
    ],
)
def test_bad_tables_are_refused(change, cause):
    with pytest.raises(al.AlgolearnError, match=cause):
        al.Traces(**{"features": [[1], [2]], "state": [1, 1], "successor": [2, 3], **change})


def test_damaged_foreign_and_newer_files_are_named(tmp_path):
    path = tmp_path / "t"
    named().save(path)
    whole = path.read_bytes()
    for content in (b"", whole[:40], whole[:-3], b"\x80\x04\x95 a pickle"):
        path.write_bytes(content)
        with pytest.raises(al.FileError, match="not an algolearn traces file"):
            al.read_traces(path)
    for header, cause in [
        ({"kind": "traces", "version": 99}, "upgrade algolearn"),
        ({"kind": "model", "version": 1}, "is a model file"),
        ({"kind": "traces", "version": 1}, "damaged"),
    ]:
        save_file({"x": np.zeros(1)}, path, {"algolearn": json.dumps(header)})
        with pytest.raises(al.FileError, match=cause):
            al.read_traces(path)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "t").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(al.FileError, match="No space left"):
        named().save(tmp_path / "t")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def write_pair(folder, name, table, response):
    np.save(folder / f"{name}_pred.npy", np.array(table))
    np.save(folder / f"{name}_response.npy", np.array(response))


def test_npy_pairs(tmp_path):
    write_pair(tmp_path, "d10", np.array([[70000, 5]], np.int32), [7])
    write_pair(tmp_path, "d9", np.array([[1, 5], [2, 5]], np.int16), [[6], [7]])
    traces = al.read_traces(tmp_path)
    assert traces.features.tolist() == [[1], [2], [70000]]
    assert traces.domain.tolist() == ["d9", "d9", "d10"]
    assert traces.flow.successors == {5: (6, 7)}
    assert len(al.read_traces(tmp_path / "d9_pred.npy")) == 2


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "d_response.npy").unlink(), "no d_response.npy"),
        (lambda folder: (folder / "d_pred.npy").write_text("text"), "d_pred.npy is not"),
        (lambda folder: write_pair(folder, "d", [[1, 2]], [1, 2]), "d_response.npy must have one"),
        (lambda folder: write_pair(folder, "d", [[{}, 2]], [1]), "d_pred.npy is not"),
        (lambda folder: write_pair(folder, "e", [[1, 2, 3]], [1]), "2 columns, but .*e_pred.* 3"),
    ],
)
def test_broken_pairs_are_named(tmp_path, damage, cause):
    write_pair(tmp_path, "d", [[1, 2]], [3])
    damage(tmp_path)
    with pytest.raises(al.FileError, match=cause):
        al.read_traces(tmp_path)
