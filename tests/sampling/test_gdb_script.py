"""The gdb script of examples/c writes the right log, or none."""

import shutil
import subprocess
from pathlib import Path

import pytest

import algolearn as al

pytestmark = pytest.mark.skipif(
    not (shutil.which("gcc") and shutil.which("gdb")), reason="needs gcc and gdb"
)
HERE = Path(__file__).parent


@pytest.fixture
def logged(tmp_path):
    """The log, or else what gdb said."""

    def logged(function, lengths="", argument="0", flag="-O0"):
        subprocess.run(["gcc", "-g", flag, HERE / "logged.c", "-o", "c"], cwd=tmp_path, check=True)
        script = HERE.parents[1] / "examples/c/log_memory.py"
        command = f"log-memory {function} log.jsonl {lengths}"
        debug = ["gdb", "-q", "-batch", "-x", script, "-ex", command, "--args", "./c", argument]
        done = subprocess.run(debug, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        if "ptrace" in done.stderr or "scripting is not supported" in done.stderr.lower():
            pytest.skip("this gdb may not trace programs, or has no Python")
        assert (tmp_path / "log.jsonl").exists() == (done.returncode == 0)
        return done.stderr if done.returncode else al.read_log(tmp_path / "log.jsonl")

    return logged


def values(log, name):
    """What a variable held in turn, without repeats."""
    own = log.variables[name].tolist()
    return [x for i, x in enumerate(own) if not i or x != own[i - 1]]


def ends(log):
    steps = zip(log.depth.tolist(), log.variables["n"], log.returned, strict=True)
    return [step for step in steps if step[2] is not al.UNSET]


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@pytest.mark.parametrize("flag", ["-O0", "-fstack-protector-all"])
def test_recursive_calls_are_frames(logged, flag):
    assert ends(logged("fibonacci", flag=flag)) == ends(al.record(fibonacci, [4]))
    assert ends(logged("count_down", flag=flag)) == [(2, 0, None), (1, -1, None), (0, -2, None)]


def test_locals_are_unset_until_they_are_assigned(logged):
    log = logged("sum")
    assert values(log, "a") == [[4, 4, 6], [4, 6]]
    assert values(log, "s") == [al.UNSET, 0, 4, 8, 14, al.UNSET, 0, 4, 10]
    assert values(log, "i") == [al.UNSET, 0, 1, 2, 3, al.UNSET, 0, 1, 2]
    assert values(log.select([0]), "state")[1::2] == [4, 4, 6]
    assert values(logged("halves"), "parts") == [al.UNSET, [1.5, None], [1.5, 0.75]]


def test_a_byte_may_equal_the_marker_and_a_pointer_may_move(logged):
    log = logged("last_byte")
    if isinstance(log, str) and "watchpoint" in log:
        pytest.skip("this machine has no watchpoints")
    data = log.variables["data"][0]
    assert len(data) == 8 and values(log.select([0]), "data") == [data]
    assert values(log.select([0]), "data.at") == list(range(9))
    for name in ("last", "byte"):
        assert [x for x in values(log, name) if x is not al.UNSET] == data + data


def test_a_length_may_be_given_and_an_exit_cuts_the_run(logged):
    assert values(logged("find", "a[last+1]"), "a") == [[4, 4, 6]]
    assert logged("misbehave", argument="3").cut.tolist() == [True]


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (["find"], "cannot tell how long a is"),
        (["square"], "cannot tell how long out is"),
        (["square", "out[1]"], "last line changes an array"),
        (["spell"], "which cells of word"),
        (["through"], "p holds a int *"),
        (["misbehave", "", "1"], "longjmp"),
        (["misbehave", "", "2"], "SIGABRT"),
        (["sum", "", "0", "-O2"], "optimized"),
    ],
)
def test_it_stops_where_it_cannot_be_right(logged, request_, cause):
    assert cause in logged(*request_)
