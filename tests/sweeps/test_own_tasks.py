"""Sweeps of a user's own network, data, loss and method, and each domain held out in turn."""

import csv
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import torch
from own_cases import domains, network, own_study
from scipy import stats
from sweep_cases import TINY, rows_of
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, default_collate

import algolearn as al
from algolearn.sweeps import driver, trial, workers
from algolearn.sweeps.user_tasks import trial as own_trial

pytestmark = pytest.mark.usefixtures("inline")


@dataclass
class Scaled(al.methods.Method):
    factor: float = 1.0

    def step(self, training):
        training.descend(self.factor * training.objective(training.draw())["loss"])
        training.history.details["factor"] = torch.tensor(self.factor)
        return {}


@pytest.fixture
def trainings(monkeypatch):
    """The arguments of each call of `train`."""
    calls = []

    def spy(network, domains, method, **options):
        calls.append({"network": network, "domains": domains, "method": method, **options})
        return al.train(network, domains, method, **options)

    monkeypatch.setattr(own_trial, "train", spy)
    return calls


def marks(part):
    """What tells each row of these datasets from every other."""
    return {mark for own in part.values() for mark in own.tensors[0][:, 1].tolist()}


def test_a_trial_is_a_training_with_its_seed_and_a_count_of_right_answers(tmp_path):
    data = domains()
    study = own_study(domains={"a": data["a"]}, validation={"b": data["b"]}, test={"c": data["c"]})
    job = al.sweep(study, tmp_path / "r").jobs[1]
    torch.manual_seed(job.plan["seed"])
    options = study["training"] | {"validation": study["validation"], "seed": job.plan["seed"]}
    history = al.train(own := network(), study["domains"], **options)
    right = {name: (own(x).argmax(1) == y).double().mean().item() for name, (x, y) in data.items()}
    assert job.result["curves"]["loss"]["values"] == history.curves["loss"].values
    assert job.result["validation"] == pytest.approx(right["b"])
    assert job.result["domains"]["c"]["accuracy"] == pytest.approx(right["c"])


@pytest.mark.parametrize("selection", ["validation", "leave-one-domain-out"])
def test_a_held_out_domain_is_in_the_test_alone(tmp_path, trainings, selection):
    results = al.sweep(own_study(hold_out="each", selection=selection, repeats=1), tmp_path / "r")
    assert len(trainings) == (3 if selection == "validation" else 9)
    for job, call in zip(results.jobs, trainings, strict=True):
        held_out, left_out = results.origin(job.plan["source"])[1], job.plan["left_out"]
        kept, validation = marks(call["domains"]), marks(call["validation"])
        expected = set("abc") - {held_out, left_out}
        assert {"abc"[int(mark)] for mark in kept | validation} == expected
        assert (len(kept), len(validation - kept)) == (40 * len(expected), 10 * len(expected))
        tested = {name: own["rows"] for name, own in job.result.get("domains", {}).items()}
        assert tested == ({held_out: 50} if left_out is None else {})


@pytest.mark.parametrize("validation", [0.2, "given"])
def test_the_search_and_the_choice_ignore_the_held_out_domain(tmp_path, validation):
    frames = []
    for flipped in (False, True):
        data = domains()
        data["c"] = data["c"][0], data["c"][1] ^ flipped
        study = own_study(domains=data, hold_out="c", candidates=4, round_size=1, repeats=1)
        study["training"]["lr"] = {"min": 1e-3, "max": 1, "log": True}
        study["validation"] = data if validation == "given" else validation
        frames.append(al.sweep(study, tmp_path / str(flipped)).to_frame())
    decided = ["lr", "validation", "chosen"]
    assert frames[0][decided].equals(frames[1][decided])
    assert np.allclose(frames[0].accuracy + frames[1].accuracy, 1)


def test_with_no_test_domain_a_share_of_each_is_the_test(tmp_path, trainings):
    frame = al.sweep(own_study(rows=[20, 100], repeats=1), tmp_path / "r").to_frame()
    assert [len(marks(call["domains"])) for call in trainings] == [3 * 16, 3 * 32]
    assert set(frame.test_rows) == {10} and not frame.unseen.any()
    assert al.load_results(tmp_path / "r").table().header[:2] == ["rows", "method"]


@pytest.mark.parametrize("selection", ["validation", "leave-one-domain-out"])
def test_no_repeat_trains_or_selects_on_what_any_repeat_tests(tmp_path, monkeypatch, selection):
    def spy(*arguments, real=own_trial.parts_of):
        found.append(real(*arguments))
        return found[-1]

    found = []
    monkeypatch.setattr(own_trial, "parts_of", spy)
    al.sweep(own_study(repeats=3, selection=selection), tmp_path / "r")
    tested = set().union(*(marks(parts.test) for parts in found))
    seen = [marks(own.training) | marks(own.validation) | marks(own.selection) for own in found]
    assert len(tested) == 30 and not tested & set().union(*seen)
    assert len({frozenset(marks(parts.validation)) for parts in found}) >= 3


@pytest.mark.parametrize("key", ["unseen", "test"])
def test_a_domain_that_no_turn_trains_on_is_in_the_table_and_can_be_the_worst(tmp_path, key):
    data = domains(names="abcd")
    data["d"] = data["d"][0], 1 - data["d"][1]
    given = {"unseen": "d"} if key == "unseen" else {"test": {"d": data.pop("d")}}
    study = own_study(domains=data, hold_out="each", training={"steps": 30}, **given)
    results = al.sweep(study, tmp_path / "r")
    table, frame = al.report(results, tmp_path / "report").tables[0], results.to_frame()
    assert table.header == ["method", *"abcd", "mean", "worst"]
    flipped = 100 * frame[frame.domain == "d"].accuracy.mean()
    assert flipped < 50
    assert [table.rows[0][j].value for j in (4, 6)] == pytest.approx([flipped] * 2)


def test_the_table_has_methods_by_held_out_domain_in_every_format(tmp_path):
    study = own_study(hold_out="each", repeats=3, methods={"erm": {"lr": [1e-4, 0.05]}, "vrex": {}})
    study["domains"] = dict(zip(["a_1", "=b", "<c>"], domains().values(), strict=True))
    results = al.sweep(study, tmp_path / "r")
    frame = results.to_frame().query("chosen")
    report = al.report(results, tmp_path / "report")
    with open(tmp_path / "report/comparison.csv", encoding="utf-8-sig") as file:
        written = {row["method"]: row for row in csv.DictReader(file)}
    means = {}
    for method, rows in frame.groupby("method"):
        scores = 100 * rows.pivot(index="repeat", columns="held_out", values="accuracy")
        means[method] = scores.mean(axis=1)
        columns = {"a_1": scores["a_1"], "mean": means[method], "worst": scores.min(axis=1)}
        for name, own in columns.items():
            ends = stats.t.interval(0.95, 2, own.mean(), stats.sem(own))
            found = [float(written[method][name + end]) for end in ("", " low", " high")]
            assert found == pytest.approx([own.mean(), *ends])
    (tests,) = (table for table in report.tables if table.name == "tests")
    assert tests.rows[0][2].value == pytest.approx(stats.ttest_rel(*means.values()).pvalue)
    assert results.table().header == ["method", "a_1", "=b", "<c>", "mean", "worst"]
    assert "'=b" in written["erm"] and r"a\_1" in (tmp_path / "report/tables.tex").read_text()
    for page in (results._repr_html_(), (tmp_path / "report/report.html").read_text()):
        assert "&lt;c&gt;" in page and "<c>" not in page and "held-out domain" in page
    assert str(al.report(tmp_path / "r")) == str(report)


def test_an_unfinished_table_has_no_mean(tmp_path):
    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        al.sweep(own_study(hold_out="each"), tmp_path / "r", progress=stop)
    (row,) = al.report(tmp_path / "r", tmp_path / "report").tables[0].rows
    assert [entry is None for entry in row[1:]] == [False, True, True, True, True]


def test_options_reach_the_network_the_method_and_the_training(tmp_path, trainings):
    options = {"factor": [0.5, 2], "activation": [nn.Tanh, nn.GELU], "width": 3}
    sgd = partial(torch.optim.SGD, momentum=0.9)
    methods = {
        "searched": {"method": Scaled, **options},
        "instance": {"method": Scaled(7), "optimizer": sgd, "keep": "last"},
        "second order": al.methods.MLDG(second_order=True),
    }
    results = al.sweep(own_study(methods=methods, repeats=1), tmp_path / "r")
    *searched, instance, second = trainings
    found = [
        (c["method"].factor, type(c["network"][1]), c["network"][0].out_features) for c in searched
    ]
    assert found == [(f, a, 3) for a in (nn.Tanh, nn.GELU) for f in (0.5, 2)]
    assert (instance["method"].factor, instance["optimizer"].keywords) == (7, {"momentum": 0.9})
    assert instance["keep"] == "last" and second["method"].second_order
    stored = results.jobs[0]
    assert (stored.plan["configuration"]["activation"], stored.result["details"]["factor"]) == (
        "Tanh",
        0.5,
    )


def test_every_method_trains_a_network_of_ones_own(tmp_path):
    def coder():
        return al.methods.EncoderDecoder(nn.Linear(2, 3), nn.Linear(3, 2))

    methods = [*al.methods.METHODS, Scaled]
    results = al.sweep(own_study(network=coder, methods=methods, repeats=1), tmp_path / "r")
    assert [cell.method for cell in results.chosen] == [*al.methods.METHODS, "scaled"]


def test_arrays_and_loaders_give_what_tensors_do(tmp_path):
    def doubled(items):
        inputs, labels = default_collate(items)
        return 2 * inputs, labels

    data = domains()
    forms = {
        "tensors": [(2 * x, y) for x, y in data.values()],
        "arrays": [(2 * x.double().numpy(), y.numpy()) for x, y in data.values()],
        "loaders": [
            DataLoader(TensorDataset(*own), 4, collate_fn=doubled) for own in data.values()
        ],
    }
    for name, form in forms.items():
        al.sweep(own_study(domains=form, unseen=2, repeats=1), tmp_path / name)
    ((status, result),) = rows_of(tmp_path / "tensors", "status, result")
    assert status == "done"
    assert [rows_of(tmp_path / name, "result") for name in forms] == [[(result,)]] * 3


def test_no_trial_sees_what_another_did_to_a_shared_network(tmp_path):
    shared = network()
    before = shared[0].weight.clone()
    study = own_study(network=lambda: shared, methods={"one": "erm", "two": "erm"}, repeats=1)
    one, two = al.sweep(study, tmp_path / "r").jobs
    assert one.result == two.result and torch.equal(before, shared[0].weight)


def test_without_classes_the_lowest_loss_is_best(tmp_path):
    data = {name: (x, 3 * x[:, :1]) for name, (x, _) in domains().items()}
    methods = {"erm": {"lr": 1e-6}, "tuned": {"method": "erm", "lr": [1e-6, 1e18, 0.3, 1e-5]}}
    study = own_study(network=lambda: nn.Linear(2, 1), domains=data, loss=nn.MSELoss(), unseen="c")
    study |= {"methods": methods, "repeats": 3, "training": {"steps": 40, "record_every": 40}}
    results = al.sweep(study, tmp_path / "r")
    assert [own.configuration["lr"] for own in results.chosen.values()] == [1e-6, 0.3]
    table, tests, *_ = al.report(results, tmp_path / "report").tables
    assert table.title == "Test loss by domain" and table.rows[1][1].value < 0.5
    assert tests.rows[0][1].value < 0 and tests.rows[0][-1] == "better"


def test_an_infinite_test_loss_neither_moves_the_choice_nor_gets_a_verdict(tmp_path):
    data = {name: (x, x[:, :1]) for name, (x, _) in domains().items()}
    data["c"] = data["c"][0], torch.full((50, 1), 1e30)
    study = own_study(network=lambda: nn.Linear(2, 1), domains=data, loss=nn.MSELoss(), unseen="c")
    results = al.sweep(study | {"methods": ["erm", "vrex"]}, tmp_path / "r")
    table, tests, *_ = al.report(results, tmp_path / "report").tables
    assert [str(row[1]) for row in table.rows] == ["inf"] * 2 and tests.rows[0][-1] == "no test"


def test_traces_can_hold_out_each_domain_too(tmp_path, monkeypatch):
    fitted = []

    def spy(traces, *arguments, **options):
        fitted.append(traces.domains)
        return al.fit(traces, *arguments, **options)

    monkeypatch.setattr(trial, "fit", spy)
    means = {"low": al.Domain(0, 10), "middle": al.Domain(20, 10), "high": al.Domain(40, 10)}
    traces = al.sample(al.programs.insertion_sort, means, 64, seed=0)
    study = TINY | {"sources": [traces], "methods": [Scaled], "encoders": "comparison"}
    results = al.sweep(study | {"hold_out": ["high", "low"], "repeats": 1}, tmp_path / "r")
    assert fitted == [["low", "middle"], ["middle", "high"]]
    table = al.report(results, tmp_path / "report").tables[0]
    assert table.header == ["method", "high", "low", "mean", "worst"]
    assert [row[0] for row in table.rows] == ["(baseline)", "scaled"]


def test_the_device_reaches_every_job_and_is_recorded(tmp_path, trainings, monkeypatch):
    seen = []
    for module, name in ((trial, "fit"), (trial, "DistanceEstimator")):

        def spy(*arguments, real=getattr(module, name), **options):  # noqa: B008
            seen.append(options["device"])
            return real(*arguments, **options)

        monkeypatch.setattr(module, name, spy)
    al.sweep(own_study(repeats=1), tmp_path / "own", device="cpu:0")
    source = {"domains": {"mean": 0}}
    study = TINY | {"sources": {"insertion_sort": source}, "repeats": 1, "test_rows": 256}
    results = al.sweep(study | {"rows": 256}, tmp_path / "r", device=torch.device("cpu:0"))
    assert [trainings[0]["device"], *seen] == ["cpu:0"] * 3
    assert "device cpu:0" in str(al.report(results))


def test_a_device_that_is_not_there_is_refused(shell, tmp_path):
    (tmp_path / "s.toml").write_text('sources = ["quick_sort"]\nmethods = ["erm"]')
    code, printed = shell("sweep", "s.toml", "--device", "cuda:99")
    assert code and "cannot use the device 'cuda:99'" in printed
    assert not (tmp_path / "s.sqlite").exists()


def test_few_workers_share_a_gpu(monkeypatch):
    monkeypatch.setattr(workers.loky, "cpu_count", lambda: 64)
    assert [workers.usual_workers(name) for name in ("cpu", "cuda", "cuda:1")] == [64, 4, 4]


def test_a_trial_that_finds_the_memory_full_runs_again_alone(tmp_path, monkeypatch):
    order = []

    def crowded(context, plan):
        order.append(plan["repeat"])
        if plan["repeat"] == 1 or order == [0]:
            raise torch.cuda.OutOfMemoryError("full")
        return trial.run_trial(context, plan)

    monkeypatch.setitem(driver._WORK, "trial", crowded)
    al.sweep(TINY | {"repeats": 3}, tmp_path / "r")
    assert order == [0, 1, 2, 0, 1]
    found = rows_of(tmp_path / "r", "status", "kind = 'trial'")
    assert found == [("done",), ("failed",), ("done",)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network": network()}, "network: give the class, or a function"),
        ({"network": None}, "network: give a class or a function"),
        ({"network": lambda: 3}, "must return a torch.nn.Module, not a int"),
        ({"network": lambda: nn.Linear(5, 2)}, "fails on its first rows.*shapes"),
        ({"network": lambda depth: None}, "network's parameter depth has no default"),
        ({"network": lambda steps=1: None}, "steps is an option of the network and of the train"),
        ({"training": {"widht": 3}}, "unknown key 'widht'; did you mean width"),
        ({"training": {"optimizer": "lion"}}, "optimizer must be one of"),
        ({"loss": nn.MSELoss}, r"loss: give an instance, as in MSELoss\(\)"),
        ({"loss": "nothing.py:loss"}, "there is no file nothing.py"),
        ({"domains": {}}, "domains: "),
        ({"domains": lambda: 1 / 0}, "raised ZeroDivisionError"),
        ({"domains": domains(1), "hold_out": "each"}, "too few rows"),
        ({"methods": [nn.Linear]}, "a method is a name, a subclass of Method"),
        ({"methods": [Scaled, Scaled(2)]}, "two methods have the name scaled"),
        ({"methods": {"s": {"method": Scaled, "fact": 1}}}, "did you mean factor"),
        ({"methods": ["rules"]}, "rules are learned from traces"),
        ({"sources": ["quick_sort"]}, "both sources and network"),
        ({"hold_out": ["d"]}, "hold_out: unknown training domain 'd'"),
        ({"hold_out": "each", "unseen": "a", "methods": ["irm"]}, "irm needs at least 2"),
        ({"hold_out": "each", "validation": domains(names="x")}, "'x' is none of the domains"),
        ({"validation": domains(names="ax"), "test": domains(names="x")}, "'x' is tested as an"),
        ({"unseen": ["a", "b", "c"]}, "no domain to train on"),
        ({"test": "c"}, "named by unseen or hold_out"),
        ({"test": 0}, "nothing is tested"),
        ({"validation": 1}, "a share lies from 0 to below 1"),
        ({"columns": {"label": "y"}}, "columns are for a table"),
    ],
)
def test_a_mistake_in_a_task_is_refused_before_a_file_is_begun(tmp_path, changes, message):
    with pytest.raises(al.AlgolearnError, match=message):
        al.sweep(own_study(**changes), tmp_path / "r")
    assert not list(tmp_path.iterdir())
