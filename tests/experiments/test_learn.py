"""`al.learn`: its sources, its result, and programs that choose or raise by themselves."""

import json
import random
import re
from collections import deque

import numpy as np
import pytest

import algolearn as al
from algolearn.cli import main
from algolearn.models.encoders import Standardized
from algolearn.sampling.partition import plain_text, sample_train_and_test


def knapsack(weights, values, capacity):
    best = [0] * (capacity + 1)
    for weight, value in zip(weights, values):  # noqa: B905
        for room in range(capacity, weight - 1, -1):
            best[room] = max(best[room], best[room - weight] + value)
    return best[capacity]


def items(rng):
    return rng.integers(1, 6, 4).tolist(), rng.integers(1, 50, 4).tolist(), 9


def halvings(n):
    if n < 0:
        raise ValueError("negative")
    count = 0
    while n > 1:
        n //= 2
        count += 1
    return count


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_result_prints_and_saves_what_the_command_does(tmp_path, capsys):
    options = ["-m", "erm,rules", "--rows", "100", "--steps", "5", "--domain", "0,9,5,1"]
    with pytest.raises(SystemExit):
        main(["learn", "bubble_sort", *options, "--out", str(tmp_path / "a")])
    printed = capsys.readouterr().out
    result = al.learn(
        al.programs.bubble_sort, ["erm", "rules"], domains=al.Domain(0, 9, 5, 1), rows=100, steps=5
    )
    assert capsys.readouterr().out == ""
    assert printed == f"{result}\n\nWrote the results to {tmp_path / 'a'}\n"
    result.save(tmp_path / "b")
    ours, theirs = files(tmp_path / "b"), files(tmp_path / "a")
    assert ours.keys() == theirs.keys() and ours["scores.json"] == theirs["scores.json"]
    assert result.scores["rules"] == al.evaluate(result.models["rules"], result.test)
    assert result.solved["rules"]["length 64"] == 1 and result.recovery is None
    assert result._repr_html_().count("<table>") == 1 and len(result.tables) >= 4
    assert all(repr(table) in ours["tables.txt"].decode() for table in result.tables)


def test_traces_and_their_path_give_one_result(tmp_path):
    domains = {"<b>": al.Domain(0, 9, 5, 1), "far": al.Domain(99, 9, 5, 1)}
    traces = al.sample(al.programs.insertion_sort, domains, 200, seed=0)
    traces.save(tmp_path / "t")
    result = al.learn(traces, "rules", unseen="far", full=True)
    assert str(result) == str(al.learn(tmp_path / "t", ["rules"], unseen=["far"], full=True))
    assert (result.train.domains, result.scores["rules"].unseen) == (["<b>"], ("far",))
    assert result.solved == {"rules": {}} and "<b>" not in result._repr_html_()
    assert "the training rows themselves" in str(al.learn(traces, "rules", test=traces))


def test_the_encoder_is_chosen_once_for_all_methods(monkeypatch):
    answers = iter([Standardized])
    monkeypatch.setattr("algolearn.models.fitting.choose_encoder", lambda *_: next(answers))
    x = np.arange(200)
    traces = al.Traces(x[:, None], 0 * x, x > 50, x % 2, run=x)
    models = al.learn(traces, ["erm", "rules", "fish"], steps=2).models
    assert models["erm"].encoder.name == models["fish"].encoder.name == "standardized"


def test_whole_runs_give_their_program(tmp_path):
    rows = [f"{n},{state},{k}" for n in range(3, 30) for k in range(n, -1, -1) for state in "ab"]
    (tmp_path / "log.csv").write_text("\n".join(["run,state,k", *rows]))
    result = al.learn(tmp_path / "log.csv", "rules", out=tmp_path / "out")
    assert result.recovery.source in (tmp_path / "out/recovered.py").read_text()
    assert result.recovery.source.strip() in str(result)


def test_every_score_names_the_choices_made_without_the_model(tmp_path):
    result = al.learn(knapsack, "rules", domains={"few": items}, rows=300, out=tmp_path)
    choice = "max(best[room], best[room - weight] + value)"
    assert result.scores["rules"].choices == (choice,)
    assert json.loads((tmp_path / "scores.json").read_text())["rules"]["choices"] == [choice]
    named = [table.title for table in result.tables if choice in table.note]
    assert [title.split()[0] for title in named] == [
        "Accuracy",
        "Inputs",
        "Accuracy",
    ] and choice in str(result)
    model = al.load_model(tmp_path / "rules.model")
    assert al.evaluate(model, result.test).choices == (choice,)
    assert choice in repr(al.solve(knapsack, model, [([1, 2], [3, 4], 2)]))


@pytest.mark.parametrize(
    "inputs",
    [lambda rng: int(rng.integers(-100, 300)), list(range(-100, 300))],
    ids=["drawn", "listed"],
)
def test_inputs_that_the_program_rejects_are_left_out_and_counted(inputs):
    result = al.learn(halvings, "rules", domains={"some": inputs}, rows=300)
    share = re.search(r"raises an exception on some inputs \((\S+)% of some\)", str(result))[1]
    assert float(share) == pytest.approx(25, abs=4)
    assert result.train.column(result.train.feature_names.index("n")).min() >= 0
    assert list(result.solved["rules"].values()) == [1]


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (halvings, {"domains": [-1, -2]}, "raises an exception on 2 of 2 inputs of domain"),
        (3, {}, "a source is a program"),
        ("quick_sort", {"domains": "value"}, "did you mean values"),
        ("quick_sort", {"test": 3}, "test must be Traces"),
        ("quick_sort", {"methods": []}, "no method to fit"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(source, options, cause):
    with pytest.raises(al.InputError, match=cause):
        al.learn(source, rows=9, **options)


def test_inputs_of_any_type_are_told_apart():
    distinct = [1, 1.5, "1", None, np.inf, np.nan, [1], {1}, {1: 1}, {"1": 1}, {(1, 2): 1}, [[1]]]
    assert len(set(map(plain_text, distinct))) == len(distinct)
    assert len(set(map(plain_text, [[1, 2], (1, 2), deque([1, 2]), np.array([1, 2])]))) == 1
    assert plain_text({0, 8}) == plain_text({8, 0})


def test_a_listed_input_that_stands_twice_is_never_on_both_sides(define):
    program = define("def f(table, seen):\n    return 1 if table[1, 2] in seen else 0")
    inputs = [({(1, 2): n % 20}, {n % 20, 50}) for n in range(100)]
    train, test = sample_train_and_test(program, inputs, None, 100, seed=0)
    assert len(test) and not set(train.run % 20) & set(test.run % 20)


def door_log(path):
    rng, rows = random.Random(0), []
    for run in range(10):
        state, count = "shut", 0
        for event in rng.choices(["push", "pull", "knock"], k=40):
            logger = {"ts": f"2024-03-01T00:00:00.{len(rows):03}Z", "level": "info"}
            logger["msg"] = f"the door is {state}"
            rows.append(logger | {"run": run, "state": state, "event": event, "count": count})
            state = {"push": "open", "pull": "shut"}.get(event, state)
            count = (count + 1) % 3
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_a_machine_is_learned_from_its_events_and_not_from_its_messages(tmp_path):
    result = al.learn(door_log(tmp_path / "door.jsonl"), "rules")
    assert not re.search("ts|msg|level", " ".join(result.train.feature_names))
    assert result.scores["rules"].accuracy > 0.97 and result.recovery is None
    assert len(str(result).splitlines()) < 60


def test_ignored_columns_are_no_features(tmp_path):
    (tmp_path / "t.csv").write_text(
        "x,count,state,successor\n" + "".join(f"{n},{n % 3},a,{'bc'[n > 9]}\n" for n in range(40))
    )
    for file in (door_log(tmp_path / "door.jsonl"), tmp_path / "t.csv"):
        with pytest.raises(SystemExit) as stopped:
            main(["learn", str(file), "-m", "rules", "--ignore", "count", "-o", f"{file}.out"])
        assert not stopped.value.code
        assert "count" not in " ".join(
            al.load_model(f"{file}.out/rules.model").schema.feature_names
        )
    with pytest.raises(al.InputError, match="can be ignored"):
        al.learn("quick_sort", columns={"ignore": ["i"]})
