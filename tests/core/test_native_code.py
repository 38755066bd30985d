"""When native code is compiled, and how it lives in a process."""

import runpy
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import algolearn as al

# Its `digest()` samples a program that has not been compiled, and says whether native code ran.
PRELUDE = """
import hashlib, os, sys
import algolearn as al
from algolearn.sampling.inputs import specialize_for

def digest(program=al.programs.quick_sort, domain=al.Domain()):
    program = specialize_for(al.algorithm(program), domain)
    traces = al.sample(program, domain, 500, seed=0)
    text = hashlib.sha256(traces.features.tobytes() + traces.order.tobytes()).hexdigest()
    return text, program.machine.executable.native_runs > 0

os.environ["ALGOLEARN_BACK_END"] = "interpreter"
expected, _ = digest()
os.environ["ALGOLEARN_BACK_END"] = "native"
"""


def run(script):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def output(script):
    result = run(script)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def program(monkeypatch):
    """One that has not run yet, with the choice of the back end left to the machine."""
    monkeypatch.delenv("ALGOLEARN_BACK_END", raising=False)
    return al.algorithm(al.programs.insertion_sort)


def compilations(program):
    return program.machine.compiler.compilations


def test_a_small_job_does_not_load_llvm():
    script = """
        del os.environ["ALGOLEARN_BACK_END"]
        al.sample(al.programs.heap_sort, al.Domain(), 2000)
        print("llvmlite" in sys.modules)
    """
    assert output(script) == "False\n"


def test_a_large_job_is_compiled_early_and_once(program):
    for _ in range(2):
        al.sample(program, al.Domain(length_mean=200), 10_000, threads=1)
    assert compilations(program) == 1
    assert program.machine.executable.native_runs > 19_900


def test_small_jobs_add_up(program):
    for _ in range(100):
        al.sample(program, al.Domain(length_mean=200), 100, threads=1)
    assert compilations(program) == 1
    assert 0 < program.machine.executable.native_runs < 9_900


def test_native_code_takes_over_a_long_run(program):
    assert al.run(program, list(range(12_000, 0, -1))) == list(range(1, 12_001))
    assert program.machine.executable.native_runs == 1


def test_an_unknown_back_end_is_refused(program, monkeypatch):
    monkeypatch.setenv("ALGOLEARN_BACK_END", "fast")
    with pytest.raises(al.BackendError, match="must be interpreter, native or unset"):
        al.sample(program, al.Domain(), 8)


def test_several_threads_compile_and_share_code(on_both):
    def sampling():
        sorts = al.programs.insertion_sort, al.programs.shell_sort
        programs = [al.algorithm(sort) for sort in sorts]
        assert all(program.machine for program in programs)
        with ThreadPoolExecutor(6) as pool:
            jobs = [pool.submit(al.sample, x, al.Domain(), 20_000, 0, 2) for x in programs * 3]
        return programs, [job.result().features for job in jobs]

    (_, interpreted), (programs, native) = on_both(sampling)
    assert all(map(np.array_equal, interpreted, native))
    assert [compilations(program) for program in programs] == [1, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="only there is a fork safe")
def test_after_a_fork():
    script = """
        import threading, time
        compiled = al.programs.heap_sort
        before = al.sample(compiled, al.Domain(), 500, seed=0).features
        stop = threading.Event()
        def keep_compiling():
            while not stop.is_set():
                digest()
        thread = threading.Thread(target=keep_compiling)
        thread.start()
        for _ in range(4):
            time.sleep(0.05)
            if (child := os.fork()) == 0:
                same = (al.sample(compiled, al.Domain(), 500, seed=0).features == before).all()
                os._exit(0 if same and digest() == (expected, True) else 1)
            print(os.waitpid(child, 0)[1], end=" ")
        stop.set()
        thread.join()
    """
    assert output(script) == "0 0 0 0 "


def test_beside_numba():
    pytest.importorskip("numba")
    script = """
        import threading, numba
        results = []
        def compile_some():
            results.extend(numba.njit(lambda x: x * k)(2) for k in range(3))
        thread = threading.Thread(target=compile_some)
        thread.start()
        same = [digest() == (expected, True) for _ in range(4)]
        thread.join()
        compile_some()
        print(all(same), results)
    """
    assert output(script) == "True [0, 2, 4, 0, 2, 4]\n"


@pytest.mark.skipif(sys.platform != "linux", reason="it asks Linux to deny executable memory")
def test_the_interpreter_runs_where_executable_memory_is_denied():
    script = """
        import ctypes
        PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1
        if ctypes.CDLL(None).prctl(PR_SET_MDWE, *map(ctypes.c_ulong, [REFUSE_EXEC_GAIN, 0, 0, 0])):
            print("unsupported")
        else:
            print(digest() == (expected, False))
    """
    if (printed := output(script)) == "unsupported\n":
        pytest.skip("this needs Linux 6.3")
    assert printed == "True\n"


@pytest.mark.parametrize(
    "call",
    [
        "al.run(program, list(range(10**6, 0, -1)), max_steps=2**62)",
        "al.sample(program, al.Domain(length_mean=10**6), 4, threads=2, max_steps=2**62)",
    ],
)
def test_ctrl_c_stops_native_code(call):
    script = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        program = al.programs.insertion_sort
        al.sample(program, al.Domain(), 100)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        {call}
    """
    result = run(script)
    assert result.returncode == -signal.SIGINT
    assert "KeyboardInterrupt" in result.stderr


@pytest.mark.parametrize("back_end", ["interpreter", "native"])
@pytest.mark.parametrize(
    "statement", ["return a == b", "if a < b:\n        return 1", "n = b in [a]"]
)
def test_ctrl_c_stops_one_long_call_of_the_library(tmp_path, monkeypatch, statement, back_end):
    """Were it not stopped, the call would go on to its limit of work, and fault."""
    monkeypatch.setenv("ALGOLEARN_BACK_END", back_end)
    (path := tmp_path / "shared.py").write_text(
        "def f(n):\n    a, b = [0], [0]\n    for _ in range(n):\n        a, b = [a, a], [b, b]\n"
        f"    {statement}\n"
    )
    program = al.algorithm(runpy.run_path(str(path))["f"])
    before = al.run(program, 3)

    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            al.run(program, 60)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
    assert caught.value.__context__ is None
    assert al.run(program, 3) == before


def test_vector_lanes_draw_what_single_draws_do(monkeypatch):
    script = """
        from algolearn.domains import Graphs, Integers, Lists
        os.environ["ALGOLEARN_BACK_END"] = "interpreter"
        for domain in al.Domain(3.5, 1e6, 90, 60), Lists(Integers(-3, 5), Integers(1, 40)):
            print(digest(domain=domain))
        for directed in False, True:
            print(digest(al.programs.CLRS["bfs"], al.domains.Arguments(
                Graphs(Integers(1, 20), 0.3, directed=directed), 0
            )))
    """
    monkeypatch.delenv("ALGOLEARN_SIMD", raising=False)
    widest = output(script)
    monkeypatch.setenv("ALGOLEARN_SIMD", "baseline")
    assert output(script) == widest
