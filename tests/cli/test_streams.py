"""Commands in a shell's pipes and redirections, and writes to what is no plain file."""

import csv
import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import algolearn as al
from algolearn import storage, tensor_files

ASCII = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
SAMPLE = ("sample", "insertion_sort", "--rows", "20")
needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def process(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=None):
    command = [sys.executable, "-m", "algolearn", *arguments]
    return subprocess.run(command, stdout=stdout, stderr=stderr, env=os.environ | (env or {}))


def test_a_closed_pipe_loses_no_results():
    rows = [f"{run},7,{n}" for run in range(40) for n in range(run + 1, -1, -1)]
    Path("log.csv").write_text("\n".join(["run,state,n", *rows]))
    reader, writer = os.pipe()
    os.close(reader)
    done = process("learn", "log.csv", "-m", "rules", "-o", "out", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert {"scores.json", "recovered.py", "rules.model"} <= set(os.listdir("out"))


@needs_full_device
@pytest.mark.parametrize("arguments", [["--help"], ["show", "heap_sort"], SAMPLE])
def test_a_full_standard_output_is_one_error(arguments):
    with open("/dev/full", "wb") as full:
        done = process(*arguments, stdout=full, env=ASCII)
    assert done.returncode == 1
    assert done.stderr == b"error: cannot write to standard output: No space left on device\n"
    assert Path("insertion_sort.traces").exists() == (arguments == SAMPLE)


def test_an_ascii_locale_escapes_names_and_leaves_drawings_whole():
    names = ["größe", "中"] * 20
    al.Traces(np.arange(40)[:, None], [1] * 40, [2, 2, 3, 3] * 10, names).save("t")
    assert rb"gr\xf6\xdfe" in process("learn", "t", "-m", "rules", "--full", env=ASCII).stdout
    drawing = process("show", "heap_sort", "-o", "-", env=ASCII).stdout
    assert drawing.decode() == al.draw(al.programs.heap_sort).text("dot")
    assert not drawing.isascii()


def test_standard_output_gets_the_file_and_nothing_else(command):
    command(*SAMPLE, "-o", "t")
    done = process(*SAMPLE, "-o", "-")
    Path("piped").write_bytes(done.stdout)
    assert al.read_traces("piped").features.tolist() == al.read_traces("t").features.tolist()
    assert b"Wrote" in done.stderr
    table = process("shift", "insertion_sort", "--rows", "40", "--csv", "-").stdout
    assert len({len(row) for row in csv.reader(table.decode().splitlines())}) == 1
    assert sorted(os.listdir()) == ["piped", "t"]


def test_a_descriptor_keeps_what_the_shell_appends_to():
    Path("log").write_text("before\n")
    with open("log", "ab") as log:
        Path("link").symlink_to(f"/dev/fd/{log.fileno()}")
        storage.write_atomically("link", "after\n")
    assert Path("log").read_text() == "before\nafter\n"


def test_a_fifo_is_written_to(command):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        command("show", "insertion_sort", "-o", "pipe")
        assert reader.read().startswith(b"digraph")
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)
    for read in (al.load_model, al.load_results):
        with pytest.raises(al.FileError, match="not a regular file"):
            read("pipe")


def test_a_terminal_gets_text_but_no_binary_file():
    screen, terminal = os.openpty()
    storage.write_atomically(os.ttyname(terminal), "text")
    with pytest.raises(al.FileError, match="is a terminal"):
        storage.write_atomically(os.ttyname(terminal), b"\x1b")
    assert os.read(screen, 99) == b"text"
    os.close(screen)
    os.close(terminal)


def test_a_link_is_followed_and_the_mode_kept():
    Path("file").touch(0o600)
    Path("link").symlink_to("file")
    storage.write_atomically("link", "new")
    assert Path("link").is_symlink() and Path("file").read_text() == "new"
    assert stat.S_IMODE(os.stat("file").st_mode) == 0o600


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("kept", "it is read-only"),
        ("link", "it is read-only"),
        ("locked/new/t", "locked is read-only"),
        ("locked", "it is a folder"),
        ("kept/t", "Not a directory"),
        ("loop", "form a loop"),
        ("x" * 300, "File name too long"),
    ],
)
def test_what_cannot_be_written_is_refused_and_left(command, out, cause):
    Path("kept").write_text("old")
    Path("kept").chmod(0o444)
    Path("link").symlink_to("kept")
    Path("loop").symlink_to("loop")
    Path("locked").mkdir(0o555)
    assert cause in command(*SAMPLE, "-o", out, fails=True)
    with pytest.raises(al.FileError, match=cause):
        storage.write_atomically(out, "new")
    assert (Path("kept").read_text(), len(os.listdir())) == ("old", 4)


def test_a_header_that_could_not_be_read_back_is_not_written():
    # safetensors escapes each quote of the JSON text again, so that it takes four bytes.
    with pytest.raises(al.LimitError, match="the limit is 100,000,000"):
        tensor_files.store("t", "traces", {"name": '"' * 25_000_000}, {})
    assert not os.listdir()


def test_a_file_too_large_to_read_back_is_not_written():
    with pytest.MonkeyPatch.context() as patch, pytest.raises(al.LimitError, match="memory"):
        patch.setattr("algolearn.limits.MAX_BYTES", 8000)
        tensor_files.store("t", "traces", {}, {"x": np.zeros(1000)})
    assert not os.listdir()
