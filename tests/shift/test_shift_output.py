"""The commands, and the files that they write."""

import csv
import os
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import algolearn as al
from algolearn.cli import main
from algolearn.cli.shift import print_matrix
from algolearn.reporting.spreadsheets import write_csv
from algolearn.shift import DistanceMatrix
from algolearn.shift.heat_map import draw_matrix, short_labels

NAMES = ["=1+1", r"[bold]$\nope$", "@a,\x1b[0m"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Gives the exit status and all that was printed, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        return stopped.value.code, "".join(capsys.readouterr())

    return run


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def matrix_of(names):
    figures = np.add.outer(*[np.arange(len(names))] * 2) / 100
    return DistanceMatrix("title", tuple(names), figures, figures, figures)


def test_a_program_gets_tables_a_csv_and_a_picture(run):
    status, out = run(
        "shift insertion_sort --domain 0,1,5,0 --domain 2,1,5,0 --rows 500 --csv d.csv --plot d.png"
    )
    domains = [al.Domain(mean, 1, 5, 0) for mean in (0, 2)]
    expected = al.shift.distance_matrix(al.sample(al.programs.insertion_sort, domains, 500, seed=0))
    header, *rows = read_csv("d.csv")
    assert status == 0
    assert header == ["domain_a", "domain_b", "distance", "low", "high"]
    assert rows[1][:2] == [domain.name for domain in domains]
    assert [float(row[2]) for row in rows] == pytest.approx(expected.distance.ravel(), abs=1e-4)
    assert f"500  {expected.distance[0, 0]:.2f}  {expected.distance[0, 1]:.2f}" in out
    assert "(at least)" in out and "while j > 0" in out and "No two rows" in out
    assert out.split("Features that shift most between 1 and 2")[1].splitlines()[3].startswith("a[")
    assert imread("d.png").std() > 0.1


def test_names_stay_text_and_conflicts_are_shown(run, rng):
    x, domain = rng.integers(0, 4, 300), np.repeat([0, 1, 2], 100)
    successor = np.where((x > 1) == (domain < 2), "[red]yes", "[red]no")
    traces = al.Traces(
        x[:, None], ["[/x]"] * 300, successor, np.array(NAMES)[domain], None, ["[i]"]
    )
    traces.save("odd.traces")
    status, out = run("shift odd.traces --csv d.csv --plot d.png --between 3 1 --metric tv")
    assert status == 0
    assert all(text in out for text in (*NAMES[:2], "[/x]", "[red]", "[i]", "between 3 and 1"))
    assert "\x1b" not in out
    assert ["1", "and", "3", "200", "200"] in [line.split() for line in out.splitlines()]
    assert {row[0] for row in read_csv("d.csv")[1:]} == {"'=1+1", NAMES[1], f"'{NAMES[2]}"}


def test_traces_that_never_branch(run, rng):
    al.Traces(rng.random((60, 1)), [0] * 60, [1] * 60, [0, 1] * 30).save("straight.traces")
    status, out = run("shift straight.traces")
    assert status == 0
    assert "Unknown: no two rows" in out


def test_settling_prints_its_steps(run):
    status, out = run(
        "shift insertion_sort --domain 0,1,3,0 --domain 1,1,3,0 --estimator frequency "
        "--settle 0.01 --rows 2048"
    )
    assert status == 0
    assert "1,024" in out and "2,048" in out and "have not settled" in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("insertion_sort --domain 0,1", "two domains or more, but this source has 1"),
        ("insertion_sort --rows 5", "has 5 rows, which is too few"),
        ("insertion_sort --between 1 7", "numbers from 1 to 6"),
        ("insertion_sort --metric kl", "js, hellinger, tv"),
        ("insertion_sort --plot d.svg", "should end in .png"),
        ("some.traces --rows 50", "need a program"),
        ("nothing", "neither a file nor a built-in"),
    ],
)
def test_errors_are_one_message(run, small_traces, line, message):
    small_traces.save("some.traces")
    status, out = run(f"shift {line}")
    assert status == 1
    assert out.startswith("error: ") and message in out and out.count("\n") == 1


def test_a_narrow_terminal_loses_no_figure(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setitem(os.environ, "COLUMNS", "80")
    print_matrix("title", matrix_of([f"a rather long name of a domain, {i}" for i in range(13)]))
    out = capsys.readouterr().out
    assert out.count(" 0.") == 13 * 13
    assert "…" not in out


def test_the_heat_map_labels_each_cell():
    matrix, axes = matrix_of(["a_sort", "b_sort"]), Figure().add_subplot()
    image = draw_matrix(axes, matrix)
    assert image.get_clim() == (0, 1)
    assert [text.get_text() for text in axes.texts] == ["0.00", "0.01", "0.01", "0.02"]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b"]
    assert short_labels(["a_sort", "_sort", 3]) == (["a_sort", "_sort", "3"], "")


def test_a_csv_keeps_numbers_and_disarms_formulas(tmp_path):
    write_csv(tmp_path / "t.csv", ["+h", "é"], [[-1.5, " -2+3"], [None, 'a,"b"\nc']])
    assert read_csv(tmp_path / "t.csv") == [["'+h", "é"], ["-1.5", "' -2+3"], ["", 'a,"b"\nc']]


def test_experiment_one(run):
    status, out = run("reproduce shift --rows 128 --out here")
    errors = {(row[0], int(row[1])): float(row[2]) for row in read_csv("here/errors.csv")[1:]}
    distances = np.array([float(row[2]) for row in read_csv("here/kde.csv")[1:]]).reshape(6, 6)
    assert status == 0
    assert "the thesis reports 1 for every pair" in out
    assert list(errors) == [(e, rows) for e in ("frequency", "kde") for rows in (32, 64, 128)]
    assert errors["frequency", 128] > 0.9 and errors["kde", 128] < 0.15
    assert distances[0, 1] < 0.7 and distances[0, 4] > 0.9
    assert all(imread(f"here/figure-5.{k}.png").std() > 0.05 for k in (1, 2))


def test_a_log_without_runs_shows_no_false_shift_and_says_what_is_unknown(run, rng):
    walks = rng.standard_normal((2, 1000)).cumsum(axis=1).ravel()
    rows = [["ab"[i // 1000], 0, i % 2, value] for i, value in enumerate(walks.tolist())]
    write_csv("log.csv", ["domain", "state", "successor", "x"], rows)
    status, out = run("shift log.csv --csv d.csv --plot d.png")
    assert status == 0
    assert read_csv("d.csv")[2][2:] == ["", "0.0", "1.0"]
    assert " ?" in out and "nan" not in out
    assert "Runs are unknown" in out
    assert "Too few independent rows to tell whether these differ: 1 and 2" in out
