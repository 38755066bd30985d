"""What a sweep trains, on which rows, and what it stores."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from sweep_cases import INPUTS, PROGRAM, STUDY, TINY, rows_of, write_study

import algolearn as al
from algolearn.sweeps import driver, trial
from algolearn.sweeps.data import open_data
from algolearn.sweeps.source import StudySource
from algolearn.sweeps.store import reading

pytestmark = pytest.mark.usefixtures("inline")


def halved(n: int):
    if n > 30:
        return n // 2
    return n


def trials(results):
    return [job for job in results.jobs if job.kind == "trial"]


def runs(traces):
    return set(zip(traces.domain.tolist(), traces.run.tolist(), strict=True))


def test_a_trial_is_a_fit_with_its_stored_configuration_and_seed(tmp_path):
    study = TINY | {"test_rows": 64, "methods": {"fish": {"meta_lr": 0.7, "layers": 1}}}
    job = trials(al.sweep(study, tmp_path / "r.sqlite"))[1]
    program, seed, preset = al.programs.insertion_sort, job.plan["seed"], al.PRESETS["values"]
    train = al.sample(program, preset.train, 64, seed).split(0.2, seed)[0]
    model = al.fit(train, al.methods.Fish(meta_lr=0.7), seed, steps=6, hidden=[8])
    scores = al.evaluate(model, al.sample(program, preset.test, 64, seed ^ 2**62))
    assert {key: own["accuracy"] for key, own in job.result["domains"].items()} == scores.by_domain
    assert job.result["curves"]["loss"]["values"] == model.history.curves["loss"].values
    assert job.versions["algolearn"] == al.__version__


def test_every_method_runs_at_every_size(tmp_path):
    methods = [*al.methods.DEFAULT_METHODS, "rules"]
    study = TINY | {"methods": methods, "rows": [32, 64], "repeats": 1}
    frame = al.sweep(study, tmp_path / "r.sqlite").to_frame()
    assert set(frame.status) == {"done"}
    assert frame.groupby(["method", "rows"]).size().to_dict() == {
        (method, rows): 13 for method in methods for rows in (32, 64)
    }
    assert frame[frame.method == "rules"].accuracy.min() > 0.9


def test_the_search_and_the_choice_ignore_the_test_data(tmp_path):
    domains = [al.Domain(0, 10), al.Domain(20, 10)]
    al.sample(al.programs.insertion_sort, domains, 64, seed=0).save(tmp_path / "train")
    searched = {"erm": {"lr": {"min": 1e-4, "max": 1, "log": True}}}
    frames = []
    for mean in (0, 10**6):
        al.sample(al.programs.insertion_sort, al.Domain(mean), 64, 1).save(tmp_path / "test")
        source = {"source": tmp_path / "train", "test": tmp_path / "test"}
        study = TINY | {"sources": {"s": source}, "methods": searched, "encoders": "raw"}
        study |= {"candidates": 6, "round_size": 2, "repeats": 1}
        frames.append(al.sweep(study, tmp_path / f"{mean}.sqlite").to_frame())
    decided = ["lr", "validation", "chosen"]
    assert frames[0][decided].equals(frames[1][decided])
    assert not frames[0].accuracy.equals(frames[1].accuracy)


@pytest.mark.parametrize("kind", ["runs", "rows", "listed inputs", "listed and drawn inputs"])
def test_no_repeat_trains_or_selects_on_what_any_repeat_tests(tmp_path, monkeypatch, kind):
    def inputs(traces):
        traces = traces[traces.domain == "a"]
        return set(traces.features[:, traces.feature_names.index("n")].tolist())

    def spy(context, plan, real=trial._split):
        splits.append(real(context, plan))
        return splits[-1]

    splits, numbers = [], np.arange(300)
    if kind in ("runs", "rows"):
        run = numbers // 2 if kind == "runs" else None
        source = al.Traces(numbers[:, None], 0 * numbers, 1 + numbers % 2, ["a"] * 300, run, ["n"])
    else:
        drawn = {"b": lambda rng: [int(rng.integers(9))]} if "drawn" in kind else {}
        source = {"source": halved, "domains": {"a": [(n,) for n in range(60)], **drawn}}
    monkeypatch.setattr(trial, "_split", spy)
    study = {"sources": {"s": source}, "methods": ["rules"], "rows": 200, "test_rows": 200}
    assert set(al.sweep(study, tmp_path / "r").to_frame().status) == {"done"}
    tested = set().union(*(inputs(split.test) for split in splits))
    assert tested and not any(tested & inputs(split.train) for split in splits)


def test_a_rare_change_to_a_function_that_draws_inputs_is_noticed(tmp_path):
    def described(rare):
        domains = {"a": lambda rng: [rare if rng.random() < 1e-6 else int(rng.integers(9))]}
        return open_data(StudySource(halved, domains=domains), tmp_path)[1]

    assert described(100) == described(100) != described(101)


@pytest.mark.parametrize(
    ("methods", "lacking"),
    [
        ({"irm": {}}, "methods.irm.keep"),
        ({"erm": {"optimizer": "adamw", "weight_decay": 0.1}}, "methods.erm.weight_decay"),
        ({"erm": {}}, "sources.traces.test_split"),
    ],
)
def test_no_trial_joins_those_of_0_1_0_that_meant_something_else(tmp_path, methods, lacking):
    traces = al.sample(al.programs.insertion_sort, [al.Domain(), al.Domain(9)], 64, seed=0)
    study = TINY | {"sources": [traces], "methods": methods, "encoders": "raw", "repeats": 1}
    al.sweep(study, out := tmp_path / "r")
    with closing(sqlite3.connect(out)) as database, database:
        database.execute(f"UPDATE study SET description = json_remove(description, '$.{lacking}')")
        database.execute("UPDATE jobs SET versions = json_set(versions, '$.algolearn', '0.1.0')")
    with pytest.raises(al.FileError, match=rf"differs in {lacking}\. .* algolearn 0\.1\.0"):
        al.sweep(study, out)
    assert "1 of 1 trials" in str(al.report(out))


def test_a_round_is_stored_before_it_runs(tmp_path, monkeypatch):
    out, seen = tmp_path / "r.sqlite", []

    def spy(context, plan):
        seen.append(len(rows_of(out, where="kind = 'trial'")))
        return trial.run_trial(context, plan)

    monkeypatch.setitem(driver._WORK, "trial", spy)
    methods = {"erm": {"lr": {"min": 0.01, "max": 0.1}}}
    al.sweep(TINY | {"methods": methods, "candidates": 3, "round_size": 2}, out)
    assert seen == [4, 4, 4, 4, 6, 6]


def test_leaving_one_domain_out_chooses_by_the_domains_left_out(tmp_path, monkeypatch):
    fitted = []

    def spy(traces, *arguments, **options):
        fitted.append(traces.domains)
        return al.fit(traces, *arguments, **options)

    monkeypatch.setattr(trial, "fit", spy)
    domains = [{"mean": mean} for mean in (0, 50, 100)]
    study = TINY | {"sources": {"insertion_sort": {"domains": domains}}, "repeats": 1}
    results = al.sweep(study | {"selection": "leave-one-domain-out"}, tmp_path / "r.sqlite")
    names = [al.Domain(**domain).name for domain in domains]
    assert fitted == [names, *([name for name in names if name != out] for out in names)]
    whole, *partial = trials(results)
    assert "domains" in whole.result and all(set(job.result) == {"validation"} for job in partial)
    (chosen,) = results.chosen.values()
    assert chosen.validation == pytest.approx(np.mean([j.result["validation"] for j in partial]))


def test_a_trial_that_fails_is_recorded_and_the_rest_go_on(tmp_path):
    out = tmp_path / "r.sqlite"
    results = al.sweep(TINY | {"methods": {"erm": {"lr": [1e18, 0.01]}}}, out)
    failed = [job for job in trials(results) if job.status == "failed"]
    assert [job.plan["configuration"]["lr"] for job in failed] == [1e18] * 2
    assert "cannot go on" in failed[0].error
    assert [own.configuration["lr"] for own in results.chosen.values()] == [0.01]
    assert "failures" in [table.name for table in al.report(out).tables]


def test_only_retry_runs_a_failed_trial_again(tmp_path, monkeypatch):
    out = tmp_path / "r.sqlite"
    with monkeypatch.context() as broken:
        broken.setattr(trial, "fit", lambda *_, **__: 1 / 0)
        al.sweep(TINY, out)
    assert {job.error for job in trials(al.sweep(TINY, out))} == {
        "ZeroDivisionError: division by zero"
    }
    al.sweep(TINY, out, retry=True)
    al.sweep(TINY, tmp_path / "fresh.sqlite")
    assert rows_of(out) == rows_of(tmp_path / "fresh.sqlite")


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("s.toml", STUDY.replace("steps = 12", "steps = 13"), "methods.erm.space.steps"),
        ("s.toml", f"seed = 1\n{STUDY}", "seed"),
        ("s.toml", f"{STUDY}\n[methods.rules]", "methods.rules"),
        ("s.toml", STUDY.replace('["wide"]', '["low"]'), "sources.stored"),
        ("euclid.py", PROGRAM.replace("a > b", "a >= b"), "sources.gcd.digest"),
        ("euclid_inputs.py", INPUTS.replace("(1, limit", "(10, limit"), "sources.gcd.digest"),
    ],
    ids=["option", "seed", "method", "unseen", "program", "inputs"],
)
def test_a_changed_study_is_refused(left_alone, tmp_path, file, text, named):
    study, out = write_study(tmp_path), tmp_path / "r.sqlite"
    out.write_bytes(left_alone.read_bytes())
    (tmp_path / file).write_text(text)
    with pytest.raises(al.FileError, match=f"another study: it differs in {named}"):
        al.sweep(study, out)
    assert out.read_bytes() == left_alone.read_bytes()


def test_one_changed_number_in_traces_or_in_a_list_of_inputs_changes_the_digest(tmp_path):
    digests = []
    for last in (7, 8):
        traces = al.sample(al.programs.insertion_sort, al.Domain(), 5000, seed=0)
        features = traces.features.copy()
        features[-1, 0] = last
        traces.replace(features=features).save(tmp_path / "t")
        inputs = f"[(n, 5) for n in range(6, 3000)] + [(5, {last})]"
        (tmp_path / "euclid_inputs.py").write_text(
            f"def pairs_below(_): return {inputs} #{last * '.'}"
        )
        (tmp_path / "euclid.py").write_text(PROGRAM)
        digests += [
            open_data(StudySource(name), tmp_path)[1]["digest"] for name in ("t", "euclid.py")
        ]
    assert len(set(digests)) == 4


def test_a_study_that_moved_or_gained_comments_is_the_same(left_alone, tmp_path):
    study, out = write_study(tmp_path), tmp_path / "r.sqlite"
    out.write_bytes(left_alone.read_bytes())
    study.write_text(f"# A note.\n{STUDY}")
    (tmp_path / "euclid.py").write_text(f"# A note.\n{PROGRAM}")
    assert al.sweep(study, out).jobs == al.load_results(left_alone).jobs


def test_stored_traces_keep_whole_runs_and_unseen_domains_out_of_training(tmp_path):
    domains = {"a": al.Domain(), "b": al.Domain(50), "c": al.Domain(99)}
    al.sample_runs(al.programs.insertion_sort, domains, 20, seed=0).save(tmp_path / "t")
    data, description = open_data(StudySource("t", unseen=("c",)), tmp_path)
    split = data.make(100, 30, seed=3, test_seed=4)
    train, test = split.train, split.test
    assert (description["training"], description["unseen"]) == (["a", "b"], ["c"])
    assert not runs(train) & runs(test)
    assert np.bincount(train.domain_index[train.branching]).tolist() == [100, 100]
    assert np.bincount(test.domain_index[test.branching]).tolist() == [30, 30, 30]


def test_a_csv_file_with_its_own_column_names_is_a_source(tmp_path):
    lines = [
        f"{n % 7},{n},test,{'big' if n % 7 > 3 else 'small'},{'ab'[n % 2]}" for n in range(400)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["x,serial,here,then,site", *lines]))
    columns = {"state": "here", "successor": "then", "domain": "site", "features": ["x"]}
    source = {"source": tmp_path / "t.csv", "columns": columns, "unseen": "b"}
    study = TINY | {"sources": {"t": source}, "methods": ["rules"]}
    frame = al.sweep(study, tmp_path / "r.sqlite").to_frame()
    assert set(zip(frame.domain, frame.unseen, frame.accuracy, strict=True)) == {
        ("a", False, 1.0),
        ("b", True, 1.0),
    }


def test_a_domain_outside_the_training_data_has_the_largest_shift(left_alone):
    shifts = al.load_results(left_alone).shifts["stored"]
    assert shifts["wide"] > 0.5 and max(shifts, key=shifts.get) == "wide" and len(shifts) > 1


def test_the_command_runs_the_example(shell, root, tmp_path):
    text = (root / "examples/study.toml").read_text()
    (tmp_path / "study.toml").write_text(text.replace("= 300", "= 4").replace("1024", "48"))
    (tmp_path / "gcd.py").write_bytes((root / "examples/gcd.py").read_bytes())
    code, printed = shell("sweep", "study.toml")
    assert not code and "54 of 54 trials are done" in printed and "(baseline)" in printed
    with reading(tmp_path / "study.sqlite") as store:
        assert list(store.description["sources"]) == ["quick_sort", "gcd"]


def test_the_command_fails_if_nothing_succeeds(shell, tmp_path):
    (tmp_path / "s.toml").write_text(
        'methods = ["mldg"]\nrows = 32\ntest_rows = 32\n[sources.quick_sort]\ndomains = {mean = 0}'
    )
    code, printed = shell("sweep", "s.toml")
    assert code and "at least 2 training domains" in printed


def test_a_program_with_infinities_choices_and_rejected_inputs(inline, tmp_path):
    (tmp_path / "p.py").write_text(
        "import math, algolearn as al\n"
        "@al.algorithm(domains={'a': lambda rng: rng.choice([-1, 2.5, 7, math.inf], 2)})\n"
        "def f(a):\n"
        "    if a[0] < 0:\n        raise ValueError\n"
        "    return min(a) if a[0] < a[1] else 0\n"
    )
    study = TINY | {"sources": [str(tmp_path / "p.py")], "encoders": "raw", "repeats": 1}
    frame = al.sweep(study, tmp_path / "r.sqlite").to_frame()
    assert set(frame.status) == {"done"} and frame.repeated.min() > 0
    text = str(al.report(tmp_path / "r.sqlite"))
    assert "not learned: min(a)" in text and "raises an exception on some inputs" in text
