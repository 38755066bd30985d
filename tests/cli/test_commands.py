import json
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import algolearn as al

QUICKLY = ("--method", "erm", "--steps", 300, "--rows", 1000)


def worst(output):
    return float(re.search(r"worst domain +\S+ +(\S+)", output)[1])


def test_learn_a_sort_then_run_the_model(command):
    output = command("learn", "insertion_sort", *QUICKLY, "--out", "out")
    assert Path("out/tables.txt").read_text().count("unseen") == 7
    scores = json.loads(Path("out/scores.json").read_text())["erm"]
    _, *figures, solved, _, tried = next(x for x in output.splitlines() if x[:3] == "erm").split()
    baseline = min(scores["baseline_by_domain"].values())
    expected = [100 * scores["worst_domain"], 100 * baseline]
    assert list(map(float, figures[-2:])) == pytest.approx(expected, abs=0.01)
    shares = scores["solved"]
    assert (int(solved), tried) == (
        round(200 * shares["length 20"] + 100 * shares["length 64"]),
        "300",
    )
    assert scores["worst_domain"] > 0.99
    assert Path("out/erm.png").stat().st_size > 1000
    assert command("run", "insertion_sort", "--model", "out/erm.model", 30, -10, 20) == (
        "[-10, 20, 30]\n"
    )


@pytest.mark.parametrize("name", ["gcd", "binary_search"])
def test_learn_an_example_on_its_own_domains(command, root, name):
    output = command("learn", f"{root}/examples/{name}.py:{name}", *QUICKLY, "--full")
    assert output.count("unseen") == 2
    assert worst(output) > 99


def test_sample_then_learn_on_held_out_runs(command):
    command("sample", "heap_sort", "--runs", 30, "--domain", "0,9,6,1", "--domain", "5,9,6,1")
    traces = al.read_traces("heap_sort.traces")
    assert (len(traces.domains), traces.run_index.max()) == (2, 59)
    output = command("learn", "heap_sort.traces", "--steps", 20)
    assert "held-out 20% of the runs" in output
    lines = output.splitlines()
    assert [x.split()[0] for x in lines[5:11]] == ["erm", "mldg", "fish", "dibe", "ggd", "rules"]
    assert len(lines) < 20


def test_inputs_from_a_list_are_never_scored_after_training_on_them():
    from algolearn.sampling.partition import sample_train_and_test

    inputs = np.random.default_rng(0).integers(0, 99, (50, 6))
    train, test = sample_train_and_test(al.programs.quick_sort, inputs, None, 500, seed=0)
    assert (len(set(train.run)), len(set(test.run) - set(train.run))) == (40, 10)


def test_names_are_printed_as_they_are(command):
    names = ["[bold]x[/red]", ":smile:"] * 20
    al.Traces(np.arange(40)[:, None], [1] * 40, [2, 2, 3, 3] * 10, names).save("t")
    output = command("learn", "t", "-m", "erm", "--encoder", "raw", "--steps", 2, "--full")
    assert all(name in output for name in names)


@pytest.mark.parametrize(
    "values",
    [
        ["3", "-1", "2"],
        ["3,-1,2"],
        ["[3,", "-1,", "2]"],
        ["3; -1; 2.0;"],
        ["+3\t-1\n2"],
        ["\ufeff(3, -1, 2)\r\n"],
    ],
)
def test_values_as_people_type_them(command, values):
    assert command("run", "quick_sort", *values) == "[-1, 2, 3]\n"


@pytest.mark.parametrize(
    "literal",
    [
        "2.0",
        "-0.0",
        "-1e-3",
        "None",
        "True",
        "'a, [b]; 1,000'",
        '"it\'s"',
        "[]",
        "[[1, 2.5], [], [None]]",
        "[(1, 'x'), (2, 'y')]",
        "(7,)",
        "{1: [2], 3: []}",
        "{4}",
        "[inf, -math.inf, float('nan'), -float('inf')]",
    ],
)
def test_run_takes_any_literal(command, literal):
    Path("p.py").write_text("def f(x, y):\n    return [x, y]")
    expected = eval(literal, {"inf": math.inf, "math": math})
    assert command("run", "p.py", literal, -3) == f"{[expected, -3]}\n"


def test_run_takes_bare_reals_strings_and_defaults(command):
    Path("p.py").write_text(
        "import algolearn as al\n"
        "def scaled(a, factor=2):\n    return [x * factor for x in a]\n"
        "def joined(a: str, b: str):\n    return a + b\n"
        "@al.algorithm(domains=[('ab',)])\ndef last(text):\n    return text[-1]\n"
    )
    assert command("run", "p.py:scaled", "1.0", "-2.0") == "[2.0, -4.0]\n"
    assert command("run", "p.py:scaled", "[1.5]", 3) == "[4.5]\n"
    assert command("run", "p.py:joined", "a b", "007") == "a b007\n"
    assert command("run", "p.py:last", "xyz") == command("run", "p.py:last", "'z'") == "z\n"


def test_run_finds_a_cached_function(command):
    Path("p.py").write_text(
        "import functools\n"
        "@functools.cache\ndef fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\n"
    )
    assert command("run", "p.py:fib", 50) == command("run", "p.py", 50) == "12586269025\n"


def test_run_with_several_arguments_or_none(command, root):
    search = f"{root}/examples/binary_search.py"
    assert command("run", search, "[1,3,5]", 5) == command("run", search, 1, 3, 5, 5) == "2\n"
    assert command("run", f"{root}/examples/gcd.py:gcd", 12, 18) == "6\n"
    assert command("run", "quick_sort") == "[]\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("learn quik_sort", "did you mean quick_sort"),
        ("learn quick_sort --domain 0,-1", "std must not be negative"),
        ("learn quick_sort --domain wide", "neither two or four numbers"),
        ("learn quick_sort --rows 9 -m magic", "magic"),
        ("learn quick_sort --test nowhere", "no file or folder nowhere"),
        ("learn quick_sort --rows 9 --out p.py", "cannot make the folder p.py"),
        ("learn p.py:endless", "p.py, line 2: the run took more than"),
        ("run p.py:halves 1 2", "p.py, line 5: division by zero"),
        ("learn p.py:absent", "it defines endless, halves"),
        ("learn broken.py:f", "broken.py, line 2: NameError"),
        ("sample nowhere.py:f", "no file nowhere.py"),
        ("run quick_sort abc", "'abc' is not a Python literal"),
        ("run quick_sort 1.000", "could mean 1 or 1000"),
        ("run quick_sort 18446744073709551617", "not a 64-bit integer"),
        ("run quick_sort {[1]:2}", "not a row of Python literals"),
        ("run quick_sort --fast", "there is no option --fast"),
        ("run quick_sort 1,000", "separator of thousands"),
        ("run quick_sort 1,234 5", "1,234 could be one number or two"),
        ("run quick_sort [1 2", "look at its brackets"),
        ("run quick_sort 1 --model p.py", "not an algolearn model file"),
    ],
)
def test_an_error_is_one_message(command, arguments, cause):
    source = "def endless(a):\n    while len(a) >= 0:\n        pass\ndef halves(a):\n    a[0] /= 0"
    Path("p.py").write_text(source)
    Path("broken.py").write_text("pass\noops")
    error = command(*arguments.split(), fails=True)
    assert error.startswith("error: ")
    assert cause in error


def test_mixed_widths_name_both_files(command, shared):
    error = command("learn", shared / "samples" / "mixed-width", fails=True)
    assert re.search(
        r"0_20_quick_sort_pred.npy has \d0 col.*0_50_quick_sort_pred.npy has \d0", error
    )
    assert " 10" in error and " 20" in error


def test_the_package_and_its_help_do_not_load_torch():
    for option in ("--help", "--version"):
        arguments = [sys.executable, "-X", "importtime", "-m", "algolearn", option]
        result = subprocess.run(arguments, capture_output=True, text=True, check=True)
        assert "algolearn" in result.stdout
        assert not re.search(r"\| +(torch|matplotlib|sklearn|pandas)$", result.stderr, re.MULTILINE)


def test_show_lists_the_sorts_and_draws_one(command):
    assert all(name in command("show") for name in al.programs.ALL)
    assert command("show", "heap_sort").startswith("digraph")
    command("show", "heap_sort", "--box", "sift_down", "--level", "statements", "--out", "a.mmd")
    assert Path("a.mmd").read_text().count("<br/>sift_down(a") == 2
    assert "names no format" in command("show", "heap_sort", "--out", "a.png", fails=True)


def test_every_command_takes_the_names_of_columns(command):
    traces = al.sample(al.programs.insertion_sort, [al.Domain(0, 1), al.Domain(9, 1)], 200, seed=0)
    traces.to_pandas().rename(columns={"state": "pc"}).to_csv("log.csv", index=False)
    assert "Shift in features" in command("shift", "log.csv", "--column", "state=pc")
    assert command("show", "log.csv", "--column", "state=pc").startswith("digraph")


def test_an_output_never_replaces_the_source(command, root):
    source = (root / "examples/gcd.py").read_text()
    Path("p.py").write_text(source)
    assert "is the source" in command("sample", "p.py:gcd", "-o", "./p.py", fails=True)
    command("sample", "p.py", "--rows", 50, "-o", "log.csv")
    assert "is the source" in command("shift", "log.csv", "--csv", "log.csv", fails=True)
    assert (Path("p.py").read_text(), len(al.read_traces("log.csv"))) == (source, 100)


def test_test_traces_from_the_training_seed_are_not_scored_as_new(command):
    command("sample", "insertion_sort", "--rows", 100, "-o", "train")
    command("sample", "insertion_sort", "--rows", 100, "-o", "copy")
    command("sample", "insertion_sort", "--rows", 150, "--unseen", "-o", "test")
    rules = ("-m", "rules", "--test")
    assert "repeat training runs: N(0,100)" in command("learn", "train", *rules, "test")
    assert "every test domain repeats" in command("learn", "train", *rules, "copy", fails=True)
    assert "the training rows themselves" in command("learn", "train", *rules, "train")
    assert "Scoring on test." in command("learn", "insertion_sort", "--rows", 100, *rules, "test")


def test_with_test_traces_only_the_training_domains_are_sampled(command):
    Path("p.py").write_text(
        "import algolearn as al\n"
        "def draw(rng):\n    return [int(rng.integers(1, 50))]\n"
        "@al.algorithm(domains={'ends': draw}, test_domains={'endless': lambda rng: [-1]})\n"
        "def f(n):\n    while n != 0:\n        n -= 1\n    return n\n"
    )
    command("sample", "p.py", "--rows", 50, "-o", "test")
    learn = ("learn", "p.py", "-m", "rules", "--rows", 50, "--max-steps", 1000)
    assert "the run took more than" in command(*learn, fails=True)
    assert "Scoring on test" in command(*learn, "--test", "test")


def test_the_end_of_a_run_is_printed_by_name(command):
    rows = [f"{d},{run},7,{n}" for d in (1, 4) for run in range(30) for n in range(d, -1, -1)]
    Path("log.csv").write_text("\n".join(["domain,run,state,n", *rows]))
    for output in (command("shift", "log.csv"), command("learn", "log.csv", "-m", "rules")):
        assert "2147483648" not in output
    assert "go to (end)" in output


@pytest.mark.parametrize("option", [[], ["--column", "features="]])
def test_a_log_of_words_is_drawn_with_all_its_states(option, command, tmp_path):
    rows = "1,open,north\n1,check,south\n1,close,south\n2,open,north\n2,drop,north\n"
    (tmp_path / "tickets.csv").write_text(f"run,state,desk\n{rows}")
    drawn = command("show", "tickets.csv", *option)
    assert all(state in drawn for state in ("open", "check", "close", "drop"))
