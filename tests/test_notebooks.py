"""Programs that are defined in IPython's cells, and what a notebook shows of results."""

import subprocess
import sys

import algolearn as al

PROGRAM = """
@al.algorithm
def count(a):
    n = 0
    for x in a:
        if x > limit():
            n += {step}
    return n
"""
SHELL = """
import sys
from IPython.core.interactiveshell import InteractiveShell
for cell in sys.argv[1:]:
    InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()
"""


def test_programs_and_helpers_may_be_defined_under_a_cell_magic(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cells = [
        "import algolearn as al",
        "%%time\ndef limit():\n    return 2",
        f"%%time\n\n{PROGRAM.format(step=1)}\nfirst = count",
        f"%%time\n{PROGRAM.format(step=10)}",
        "print('counts', al.run(first, [1, 3, 4]), al.run(count, [1, 3, 4]))",
    ]
    done = subprocess.run([sys.executable, "-c", SHELL, *cells], capture_output=True, text=True)
    assert "counts 2 20" in done.stdout, done.stdout + done.stderr


def test_a_cell_may_import_what_its_program_calls(tmp_path, monkeypatch):
    """A cell is compiled statement by statement, and with the `__future__` of earlier ones."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    root = """import math
def root(n):
    def half(x: int) -> int:
        return x // 2
    return math.isqrt(
        half(n))
print("found", al.run(al.algorithm(root), 34), len(al.record(root, [34])))"""
    future = "from __future__ import annotations"
    cells = ["import algolearn as al", root, f"%%time\n{root}", f"{future}\n{root}", root]
    done = subprocess.run([sys.executable, "-c", SHELL, *cells], capture_output=True, text=True)
    assert done.stdout.count("found 4 5") == 4, done.stdout + done.stderr


def test_a_log_shows_its_first_steps_and_its_text_stays_text():
    steps = [{"run": 0, "state": "<b>", "i": i, "a": [i] * 99} for i in range(30)]
    shown = al.read_log([*steps, {"run": 1, "state": "end", "late": 1}])._repr_html_()
    assert "31 steps" in shown and shown.count("&lt;b&gt;") == 10 and "<b>" not in shown
    assert ">[9, 9, 9" in shown and ">[10, 10" not in shown and len(shown) < 5000


def test_traces_rules_and_recoveries_show_their_content():
    program = al.programs.insertion_sort
    traces = al.sample(program, al.Domain(0, 9), 500, seed=0)
    assert traces._repr_html_().count("<tr>") == 11 and ">a[j-1]<" in traces._repr_html_()
    assert "key &lt; a[j-1]: go to" in al.fit(traces, "rules")._repr_html_()
    found = al.recover(al.record(program, al.Domain(0, 9, 5, 2), runs=60, seed=0))
    assert "# Verified" in found._repr_html_() and "def recovered(a):" in found._repr_html_()
