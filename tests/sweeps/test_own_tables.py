"""Studies of a table with a label and a domain for each row."""

import numpy as np
import pytest
import torch
from own_cases import patients
from sklearn.preprocessing import StandardScaler
from torch import nn

import algolearn as al
from algolearn.sweeps.study import make_study
from algolearn.sweeps.user_tasks.parts import parts_of

pytestmark = pytest.mark.usefixtures("inline")

COLUMNS = {"label": "outcome", "domain": "site"}
SAVED = {
    "plain.csv": lambda frame, path: frame.to_csv(path, index=False),
    "numbered.csv.gz": lambda frame, path: frame.to_csv(path),
    "tabs.tsv": lambda frame, path: frame.rename(columns=str.upper).to_csv(path, sep="\t"),
    "european.csv": lambda frame, path: frame.to_csv(
        path, sep=";", decimal=",", index=False, encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "titled.csv": lambda frame, path: path.write_text(f"Ward 3\n\n{frame.to_csv(index=False)}\n"),
    "real sites.csv": lambda frame, path: frame.astype({"site": float}).to_csv(path, index=False),
    "typed.parquet": lambda frame, path: frame.astype({"smokes": "category"}).to_parquet(path),
}


def table_study(table, **changes):
    study = {"domains": table, "columns": COLUMNS, "methods": ["erm"], "hold_out": "each"}
    return study | changes


@pytest.mark.parametrize("name", SAVED)
def test_a_table_is_the_same_however_it_was_saved(tmp_path, name):
    SAVED[name](patients(), tmp_path / name)
    saved = make_study(table_study(name), tmp_path).task
    assert saved.description() == make_study(table_study(patients())).task.description()
    assert list(saved.domains) == ["2", "9", "10"] and saved.table.classes == ("ill", "well")


def test_numbers_are_scaled_by_the_training_rows_alone():
    frame = patients()
    frame.loc[frame.site == 2, "weight"] += 1e6
    frame.loc[frame.site == 2, "smokes"] = "unknown"
    task = make_study(table_study(frame, validation=0.01)).task
    parts = parts_of(task, seed=0, test_seed=0, held_out="2")
    kept = torch.cat([own.tensors[0] for own in parts.training.values()])
    assert np.allclose(StandardScaler().fit_transform(kept[:, :1]), kept[:, :1], atol=1e-5)
    tested = parts.test["2"].tensors[0]
    assert tested[:, 0].min() > 50 and not tested[:, 1:].any()
    assert set(kept[:, 1:].sum(1).tolist()) == {1}


def test_the_rows_of_a_group_stay_together():
    frame = patients().assign(site=1, patient=np.arange(120) // 4)
    frame["outcome"] = frame.patient
    columns = {"target": "outcome", "domain": "site", "group": "patient"}
    task = make_study({"domains": frame, "columns": columns, "methods": ["erm"]}).task
    parts = parts_of(task, seed=1, test_seed=2)[:3]
    found = [set(part["1"].tensors[1].flatten().tolist()) for part in parts]
    assert list(map(len, found)) == [19, 5, 6] and len(set().union(*found)) == 30
    assert len(task.table.is_number) == 3


def test_a_group_in_two_domains_is_refused():
    frame = patients().assign(site=np.arange(120) // 62, patient=np.arange(120) // 4)
    columns = {"label": "outcome", "domain": "site", "group": "patient"}
    with pytest.raises(al.InputError, match="group '15' has rows in the domains '0' and '1'"):
        make_study({"domains": frame, "columns": columns, "methods": ["erm"]})


def test_a_study_file_and_a_table_need_no_python(shell, tmp_path):
    patients().to_csv(tmp_path / "patients.csv", index=False)
    (tmp_path / "s.toml").write_text(
        'domains = "patients.csv"\ncolumns = { label = "outcome", domain = "site" }\n'
        'unseen = 9\nmethods = ["erm", "dibe"]\nrepeats = 1\n'
        "[training]\nsteps = 60\nrecord_every = 30\nbatch_size = 16\nlr = 0.05\nwidth = 16"
    )
    code, printed = shell("sweep", "s.toml")
    assert not code and "Test accuracy (%) by domain" in printed
    assert al.load_results(tmp_path / "s.sqlite").to_frame().accuracy.min() > 0.85


@pytest.mark.parametrize("ending", [nn.Identity(), nn.Flatten(0)], ids=["column", "flat"])
def test_a_network_is_told_the_sizes_and_a_target_is_a_number(tmp_path, ending):
    frame = patients().assign(dose=lambda own: (own.weight / 10_000).round().astype(int))
    columns = {"target": "dose", "domain": "site", "features": ["weight", "smokes"]}

    def line(inputs, outputs):
        assert (inputs, outputs) == (3, 1)
        return nn.Sequential(nn.Linear(inputs, outputs), ending)

    training = {"steps": 100, "record_every": 100, "lr": 0.5, "batch_size": 32}
    study = table_study(frame, columns=columns, network=line, hold_out=2, repeats=1)
    # Rounding leaves a twelfth.
    assert al.sweep(study | {"training": training}, tmp_path / "r").to_frame().loss.item() < 0.15


def test_several_outputs_for_one_target_are_refused(tmp_path):
    columns = {"target": "weight", "domain": "site"}
    study = table_study(patients(), columns=columns, network=lambda inputs: nn.Linear(inputs, 2))
    with pytest.raises(al.InputError, match="one number for each row"):
        al.sweep(study, tmp_path / "r")


def test_brackets_of_numbers_are_names():
    task = make_study(table_study(patients().assign(age=["20-29", "30-39", "40+"] * 40))).task
    assert task.table.is_number == (True, *[False] * 5)


def spoiled(column, value):
    frame = patients().astype({column: object})
    frame.loc[7, column] = value
    return frame


@pytest.mark.parametrize("saved", [False, True], ids=["frame", "csv"])
@pytest.mark.parametrize(
    ("frame", "columns", "message"),
    [
        (spoiled("weight", None), {}, "(row 7|line 9), column 'weight': .*fill it in"),
        (spoiled("outcome", None), {}, "(row 7|line 9), column 'outcome': .*fill it in"),
        (spoiled("smokes", " "), {}, "(row 7|line 9), column 'smokes': .*fill it in"),
        (patients().assign(fee=["$12", "$7"] * 60), {}, r"column 'fee': '\$12' is not a number"),
        (spoiled("weight", "?"), {}, r"column 'weight': '\?' is not a number"),
        (spoiled("weight", np.inf), {}, "'weight' holds inf"),
        (spoiled("outcome", "Ill"), {}, "differ only in letter case"),
        (patients().assign(id=[f"p{n}" for n in range(120)]), {}, "'id' has 120 different texts"),
        (patients().assign(outcome="ill"), {}, "all rows have the label 'ill'"),
        (patients(), {"label": "weight"}, "call its column the target"),
        (patients(), {"domain": "ward"}, "there is no column 'ward', only weight, smokes"),
        (patients(), {"features": ["weight", "outcome"]}, "must be different columns"),
        (patients(), {"target": "weight"}, "either a label"),
        (patients()[:0], {}, "no row"),
    ],
)
def test_a_fault_in_a_table_is_named(tmp_path, frame, columns, message, saved):
    frame.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(al.InputError, match=message):
        make_study(table_study("t.csv" if saved else frame, columns=COLUMNS | columns), tmp_path)
