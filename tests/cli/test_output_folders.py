"""A reused `--out` loses no model and none of the user's files, and mixes no results."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import algolearn as al
from algolearn.folders import OutputFolder

LEARN = ("learn", "insertion_sort", "--rows", 60, "--domain", "0,9,5,1", "--steps", 2)
RULES_FILES = {"rules.model", "rules.txt", "scores.json", "tables.txt"}


def contents(folder="out"):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def visible(folder="out"):
    return {name for name in os.listdir(folder) if not name.startswith(".")}


def write(files, kind="test"):
    with OutputFolder("out", kind).replacing(files) as scratch:
        for name, text in files.items():
            (scratch / name).write_text(text)


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def test_a_second_run_spares_the_models_of_other_methods_and_other_files(command):
    command(*LEARN, "-m", "erm", "-o", "out")
    first = contents()
    assert visible() == {"erm.model", "erm.png", "scores.json", "tables.txt"}
    mine = {"notes.txt": b"mine", "fish.model": first["erm.model"], "recovered.py": b"pass"}
    for name, content in mine.items():
        Path("out", name).write_bytes(content)
    for _ in range(2):
        command(*LEARN, "-m", "rules", "-o", "out")
    assert visible() == RULES_FILES | {*mine, "erm.model", "erm.png"}
    assert (mine | {"erm.model": first["erm.model"]}).items() <= contents().items()
    scores = json.loads(contents()["scores.json"])
    assert list(scores) == ["erm", "rules"]
    assert scores["erm"] == json.loads(first["scores.json"])["erm"]
    assert not list(Path().glob("algolearn-*"))


def test_scores_on_other_rows_never_share_a_folder(command):
    command(*LEARN, "-m", "erm", "-o", "out")
    before, other = contents(), (*LEARN, "--seed", 1, "-m", "rules", "-o", "out")
    assert "scored on other rows: erm" in command(*other, fails=True)
    assert contents() == before
    Path("out/erm.model").unlink()
    command(*other)
    assert visible() == RULES_FILES and list(json.loads(contents()["scores.json"])) == ["rules"]


KILLED_RUN = """
import itertools, os, sys
from algolearn.folders import OutputFolder

def replace(*paths, real=os.replace, count=itertools.count()):
    if next(count) == int(sys.argv[1]):
        os.kill(os.getpid(), 9)
    real(*paths)

names = ["a.model", "a.png", "scores.json", "z.model"]
with OutputFolder("out", "test").replacing(names) as scratch:
    for name in names:
        (scratch / name).write_text("new")
    os.replace = replace
"""


@pytest.mark.parametrize("renames", range(6))
def test_a_kill_leaves_no_scores_of_other_models_and_no_draft_for_good(renames, tmp_path):
    names = ["a.model", "a.png", "scores.json", "z.model"]
    write(dict.fromkeys(names, "old"))
    command = [sys.executable, "-c", KILLED_RUN, str(renames)]
    assert subprocess.run(command, env=os.environ | {"TMPDIR": str(tmp_path)}).returncode == -9
    left = {name: contents()[name] for name in visible()}
    assert {"a.model", "z.model"} <= set(left)
    assert len(left) == 2 or len(set(left.values())) == 1
    write(dict.fromkeys(names, "third"))
    assert set(contents()) == {*names, ".algolearn-test.json"}


def test_a_file_of_the_user_is_refused_before_training(command, monkeypatch):
    monkeypatch.setattr("algolearn.learning.learn.fit", None)
    Path("scores.json").write_text("mine")
    assert "would overwrite scores.json" in command(*LEARN, "-m", "rules", "-o", ".", fails=True)
    assert contents(".") == {"scores.json": b"mine"}


def test_an_edited_result_belongs_to_the_user():
    write({"a": "1", "b": "1"})
    Path("out/a").write_text("edited")
    with pytest.raises(al.FileError, match="would overwrite a in out"):
        write({"a": "2"})
    write({"c": "2"})
    assert (visible(), contents()["a"]) == ({"a", "c"}, b"edited")


def test_a_result_that_is_the_source_stays(command, root):
    write({"recovered.py": (root / "examples/gcd.py").read_text()}, "learn")
    command("learn", "out/recovered.py:gcd", "--rows", 60, "-m", "rules", "-o", "out")
    assert visible() == RULES_FILES | {"recovered.py"}


def test_kinds_of_results_share_a_folder():
    write({"a": "1"}, "learn")
    write({"b": "1"}, "report")
    assert visible() == {"a", "b"}


def test_a_failed_run_loses_neither_its_own_files_nor_earlier_ones(command):
    # These traces cannot be scored, which shows only once the rules are fitted.
    width = len(al.sample(al.programs.ALL[LEARN[1]], rows=1).feature_names)
    al.Traces([[0] * width] * 2, [9998, 9998], [9998, 9999]).save("other")
    failing = (*LEARN, "-m", "rules", "--test", "other", "-o", "out")
    command(*failing, fails=True)
    assert visible() == {"rules.model", "rules.txt"}
    command(*LEARN, "-m", "rules", "--seed", 1, "-o", "out")
    before = contents()
    kept = command(*failing, fails=True).split("had finished are in ")[1].strip()
    assert contents() == before
    assert visible(kept) == {"rules.model", "rules.txt"}


@pytest.mark.parametrize("room", range(3))
def test_a_disk_that_fills_up_leaves_the_earlier_results(monkeypatch, room):
    def fsync(_):
        if next(written) == room:
            raise OSError(28, "No space left on device")

    write({"a": "1", "c": "1"})
    before, written = contents(), iter(range(9))
    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(al.FileError, match="No space left"):
        write({"a": "2", "b": "2"})
    assert contents() == before


@pytest.mark.parametrize("files", [{"a": "2"}, {"b": "2"}], ids=["replaced", "removed"])
def test_a_read_only_result_stays(files):
    write({"a": "1"})
    Path("out/a").chmod(0o444)
    before = contents()
    with pytest.raises(al.FileError, match="read-only"):
        write(files)
    assert contents() == before


def test_a_link_in_the_folder_is_followed_and_never_removed():
    Path("out").mkdir()
    Path("out/a").symlink_to("../elsewhere")
    write({"a": "1"})
    write({"a": "2"})
    with pytest.raises(al.FileError, match="links to an earlier result"):
        write({"b": "3"})
    assert Path("out/a").is_symlink() and Path("elsewhere").read_text() == "2"


def test_a_report_replaces_the_tables_of_another(command, root):
    (results,) = (root / "tests/fixtures").rglob("*.sqlite")
    write({"table1.csv": "of another report"}, "report")
    Path("out/mine.csv").write_text("mine")
    command("report", results, "-o", "out")
    assert "table1.csv" not in visible() and {"mine.csv", "accuracy.csv"} < visible()


@pytest.mark.parametrize("out", ["-", "/dev/stdout", "/dev/null"])
@pytest.mark.parametrize("arguments", [LEARN, ("reproduce", "methods")])
def test_a_stream_is_no_folder(command, arguments, out):
    assert "name a folder" in command(*arguments, "-o", out, fails=True)
    assert not os.listdir()
