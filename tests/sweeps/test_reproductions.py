"""The papers' experiments, from command to report, on budgets of a few steps."""

import csv
import gzip
import json
import runpy
import struct
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy import stats
from sweep_cases import rows_of

import algolearn as al
from algolearn.experiments import ggd_runs, image_networks, irm, reference_traces, thesis
from algolearn.experiments.ggd_report import ggd_report
from algolearn.sweeps.store import Job
from algolearn.sweeps.study import make_study


def shrink(monkeypatch, name, **changes):
    study = getattr(thesis, name)()
    methods = {key: own | {"steps": 2, "record_every": 2} for key, own in study["methods"].items()}
    small = {"rows": 24, "test_rows": 8, "repeats": 2, "encoders": "comparison"}
    study |= small | {"methods": methods, "training": {"width": 8}} | changes
    monkeypatch.setattr(thesis, name, lambda full: study)
    # Drawing takes longer than all the trials, and has tests of its own.
    monkeypatch.setattr("algolearn.sweeps.reports.document._address", lambda picture: "")


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("full", [False, True])
def test_the_studies_are_valid_and_have_five_seeds(full):
    methods, ablation = (make_study(s(full)) for s in (thesis.methods_study, thesis.ablation_study))
    assert min(methods.repeats, ablation.repeats) >= 5
    assert len(methods.cells(methods.sources)) == 4 * 2 * 2 * 4 * (1 + full)
    whole = ablation.methods["dibe"].space
    for name, switch in thesis.ABLATIONS.items():
        space = ablation.methods[name].space
        assert {key for key in space if space[key] != whole.get(key)} <= {*switch, "batch_size"}


def test_methods_are_compared_over_all_sorts(inline, shell, monkeypatch, tmp_path):
    shrink(monkeypatch, "methods_study", methods={"erm": {"steps": 2}, "fish": {"steps": 2}})
    code, printed = shell("reproduce", "methods")
    assert not code and "32 of 32 trials are done" in printed
    frame = al.load_results(tmp_path / "results/methods/results.sqlite").to_frame()
    lengths = frame[frame.source.str.endswith("lengths")]
    worst = lengths.groupby(["method", "repeat", "source"]).accuracy.min()
    means = worst.groupby(["method", "repeat"]).mean()
    row = read_csv(tmp_path / "results/methods/sorts.csv")[-1]
    assert (row["shift"], row["method"]) == ("lengths", "fish")
    assert float(row["worst domain"]) == pytest.approx(100 * means["fish"].mean())
    assert float(row["p"]) == pytest.approx(stats.ttest_rel(means["fish"], means["erm"]).pvalue)


def test_the_ablations_are_tested_against_the_whole(inline, shell, monkeypatch, tmp_path):
    shrink(monkeypatch, "ablation_study", sources=["insertion_sort"])
    code, printed = shell("reproduce", "ablation", "--out", "here")
    assert not code and "Difference from dibe" in printed
    assert [r["method"] for r in read_csv(tmp_path / "here/tests.csv")] == [
        "erm",
        *thesis.ABLATIONS,
    ]


def test_the_thesis_runs_on_stored_traces_beside_its_tables(inline, shell, monkeypatch, tmp_path):
    assert "--traces" in shell("reproduce", "thesis")[1]
    domains = [al.Domain(0, 9), al.Domain(5, 9)]
    for sort, (seed, part) in product(thesis.SORTS, enumerate(("train", "test"))):
        (tmp_path / "reference-traces" / sort / part).mkdir(parents=True)
        traces = al.sample(al.programs.insertion_sort, domains, 40, seed=seed)
        for name in traces.domains:
            own = traces[traces.domain == name]
            stem = tmp_path / "reference-traces" / sort / part / str(traces.domains.index(name))
            np.save(f"{stem}_pred.npy", np.column_stack([own.features, own.state]))
            np.save(f"{stem}_response.npy", own.successor[:, None])
    whole = reference_traces.reference_study
    widths = [make_study(whole("reference-traces", sort)).methods["dibe"] for sort in thesis.SORTS]
    assert [arm.space["bottleneck"] for arm in widths] == [[3], [5], [15], [11]]
    small = {"candidates": 1, "repeats": 2, "training": {"width": 8, "steps": 2}}
    monkeypatch.setattr(reference_traces, "reference_study", lambda *a: whole(*a) | small)
    monkeypatch.setattr("algolearn.sweeps.reports.document._address", lambda picture: "")
    code, printed = shell("reproduce", "thesis")
    assert not code and "32 of 32 trials are done" in printed
    frame = al.load_results(tmp_path / "results/thesis/heap_sort.sqlite").to_frame()
    a_min = frame.groupby(["method", "domain"]).accuracy.mean().groupby("method").min()
    published, here = read_csv(tmp_path / "results/thesis/thesis.csv")[4:6]
    assert (published["A_min"], float(here["A_min"])) == ("34.33", pytest.approx(100 * a_min.max()))
    assert here[a_min.idxmax()] == "1"


def write_digits(folder, count, side=28):
    """Noise, in which every other pixel of the first row is 100 more than the digit."""
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True)
    for part in ("train", "t10k"):
        pixels, digits = rng.integers(100, size=(count, side, side)), np.arange(count) % 10
        pixels[:, 0, ::2] = 100 + digits[:, None]
        for name, array in {"images-idx3": pixels, "labels-idx1": digits}.items():
            header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
            content = gzip.compress(header + array.astype(np.uint8).tobytes(), 1)
            (folder / f"{part}-{name}-ubyte.gz").write_bytes(content)


def write_images(folder):
    rng = np.random.default_rng(0)
    write_digits(folder / "mnist", 200, side=4)
    (folder / "cifar10").mkdir()
    for name in ("data_batch_1.bin", "test_batch.bin"):
        rng.integers(10, size=(100, 3073), dtype=np.uint8).tofile(folder / "cifar10" / name)


def test_ggd_runs_beside_its_controls_and_resumes(inline, shell, monkeypatch, tmp_path):
    assert "--download" in shell("reproduce", "ggd")[1]
    write_images(tmp_path / "images")
    monkeypatch.setattr(image_networks, "WIDTHS", (8,) * 6)
    monkeypatch.setattr(ggd_runs, "Budget", partial(ggd_runs.Budget, 1, steps=6, checkpoints=3))
    code, printed = shell("reproduce", "ggd")
    assert not code and "48 of 48 runs are done" in printed
    assert all(f"Table {number}:" in printed for number in (1, 2, 3, 4))
    folder = tmp_path / "results/ggd"
    assert "Figure 1" in (folder / "report.html").read_text("utf-8")
    before = rows_of(folder / "results.sqlite", "*")
    last = json.loads(before[-1][4])
    assert last["steps"] == [2, 4, 6] and {len(own) for own in last["accuracy"].values()} == {3}
    ggd_runs.run_ggd("images", folder / "results.sqlite", ggd_runs.Budget(), ggd_runs.Reading())
    assert rows_of(folder / "results.sqlite", "*") == before
    with pytest.raises(al.FileError, match="not those of a sweep"):
        al.load_results(folder / "results.sqlite")


def test_ggd_out_of_distribution_takes_ten_epochs_and_label_noise(
    inline, shell, monkeypatch, tmp_path
):
    write_images(tmp_path / "images")
    monkeypatch.setattr(image_networks, "WIDTHS", (8,) * 6)
    monkeypatch.setattr(ggd_runs, "SHIFTED", {"red 90%": ("red", 0.9)})
    monkeypatch.setattr(ggd_runs, "EPOCHS", ggd_runs.Budget(1, None, checkpoints=2, images=11))
    options = "--out-of-distribution", "--label-noise", "1", "--classifier-only"
    code, printed = shell("reproduce", "ggd", *options)
    assert not code and "6 of 6 runs" in printed and "Table 1" not in printed
    result = json.loads(rows_of(tmp_path / "results/ggd-ood/results.sqlite", "*")[-1][4])
    # Ten training images make two batches an epoch.
    assert result["steps"] == [10, 20]
    clean, noisy = (
        ggd_runs._task(tmp_path / "images", ggd_runs.EPOCHS, noise, "red 90%", 0)
        for noise in (0, 1)
    )
    assert (clean.domains["training"][1] != noisy.domains["training"][1]).all()
    assert "label_noise" in shell("reproduce", "ggd", "--out-of-distribution")[1]


def test_the_ggd_tables_tell_best_from_final_and_pair_by_seed():
    rng, jobs, curves = np.random.default_rng(0), [], {}
    tasks = ["digits", "red 80%", "red 90%"]
    for (seed, task), method in product(enumerate(tasks * 4), ("GGD", "random", "plain")):
        parts = ["training", *(["test"] if task == "digits" else ["unseen colour", "reversed"])]
        accuracy = {part: rng.random(4).tolist() for part in parts}
        plan = {"task": task, "network": "net", "method": method, "seed": seed}
        result = {"steps": [1, 2, 3, 4], "ratio": [-a for a in accuracy[parts[-1]]]}
        # One run of the last seed is missing, so its partners must not count either.
        status = "planned" if (seed, method) == (11, "plain") else "done"
        jobs.append(
            Job(len(jobs), "run", plan, status, result | {"accuracy": accuracy}, None, {}, 1)
        )
        if seed < 11:
            curves.setdefault((method, parts[-1]), []).append(accuracy[parts[-1]])
    curves = {key: 100 * np.array(own) for key, own in curves.items()}
    tables = {table.name: table.rows for table in ggd_report(jobs).tables}

    best, final = curves["GGD", "test"].max(1).mean(), curves["GGD", "test"][:, -1].mean()
    assert [tables["table1"][0][index].value for index in (4, 6)] == pytest.approx([best, final])
    assert tables["table2"][0][5].value == pytest.approx((best + final) / 2)
    (row,) = (row for row in tables["table4"] if row[1:3] == ["reversed, best (oracle)", "GGD"])
    gain = curves["GGD", "reversed"].max(1) - curves["plain", "reversed"].max(1)
    assert row[-1].value == pytest.approx(gain.mean())
    (row,) = (row for row in tables["tests"] if row[:4] == ["reversed", "net", "final", "random"])
    expected = stats.ttest_rel(*(curves[name, "reversed"][:, -1] for name in ("GGD", "random")))
    assert (row[4], row[6].value) == (7, pytest.approx(expected.pvalue))
    assert tables["correlations"][0][-2].value == pytest.approx(-1)


def test_the_example_writes_the_table_of_rotated_mnist(inline, root, monkeypatch, tmp_path):
    write_digits(tmp_path / "mnist", 60)
    monkeypatch.setattr("algolearn.sweeps.reports.document._address", lambda picture: "")
    small = ["--images", "10", "--steps", "1", "--repeats", "2", "--out", str(tmp_path / "out")]
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "mnist"), *small])
    runpy.run_path(str(root / "examples/rotated_mnist.py"), run_name="__main__")
    lines = (tmp_path / "out/table.tex").read_text("utf-8").splitlines()
    assert "method & 0° & 15° & 30° & 45° & 60° & 75° & mean & worst" in lines[3]
    rows = {line.split()[0]: line.count(r"\pm") for line in lines if r"\pm" in line}
    assert rows == {"erm": 8, "groupdro": 8, "coral": 8}


def test_colored_mnist_has_the_published_agreements_and_noise(tmp_path):
    write_digits(tmp_path / "mnist", 6000)
    study = irm.irm_study(tmp_path / "mnist")
    agreements = {}
    for part in ("domains", "test"):
        for name, (images, labels) in study[part].items():
            colour = images.sum((2, 3)).argmax(1)
            agreements[part, name] = (colour == labels[:, 0]).double().mean().item()
            digit = (255 * images.amax((1, 2, 3))).round() - 100
            assert ((digit >= 5) == labels[:, 0]).double().mean() == pytest.approx(0.75, abs=0.03)
            assert images.shape[1:] == (2, 14, 14)
    assert agreements == pytest.approx(
        {(part, name): int(name[:2]) / 100 for part, name in agreements}, abs=0.03
    )
    assert list(agreements) == [
        *product(["domains"], ["80%", "90%"]),
        *product(["test"], ["90%", "10%"]),
    ]


def test_the_control_runs_every_method_and_tests_on_the_reversed_colours(
    inline, shell, monkeypatch, tmp_path
):
    write_digits(tmp_path / "images/mnist", 120)
    monkeypatch.setattr("algolearn.sweeps.reports.document._address", lambda picture: "")
    monkeypatch.setattr(irm, "_WIDTH", 8)
    monkeypatch.setattr(irm, "_BATCH_SIZES", dict.fromkeys(irm._ORDER, 16))
    monkeypatch.setitem(irm._TRAINING, "steps", 2)
    monkeypatch.setitem(irm._PENALTY, "anneal_steps", 1)
    code, printed = shell("reproduce", "irm", "--bfloat16")
    assert not code and "27 of 27 trials are done" in printed
    assert "Difference from erm on 10%" in printed
    assert len(read_csv(tmp_path / "results/irm/comparison.csv")) == 9
