"""Time and memory at ten times the usual rows, length and domains, beside the usual."""

import json
import subprocess
import sys
from functools import cache

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")

SCRIPT = """
import json, re, sys, tempfile, time
from pathlib import Path
import algolearn as al

rows, length, count = map(int, sys.argv[1:])
sort, folder = al.programs.quick_sort, Path(tempfile.mkdtemp())
domains = [al.Domain(50 * i, 100, length) for i in range(count)]

def kibibytes(field):
    return int(re.search(field + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1])

def jobs(rows, steps):
    traces = al.sample(sort, domains, rows, seed=0)
    yield "sample", lambda: al.sample(sort, domains, rows, threads=1)
    for name, file in (("file", folder / "a.traces"), ("csv", folder / "a.csv")):
        yield name, lambda: (traces.save(file), al.read_traces(file))
        file.unlink()
    yield "rules", lambda: al.fit(traces, "rules")
    yield "erm", lambda: al.evaluate(al.fit(traces, "erm", steps=steps), traces)

for _, job in jobs(64, 2):
    job()
figures = {}
for name, job in jobs(rows, 1000):
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = kibibytes("VmRSS"), time.process_time()
    job()
    figures[name] = time.process_time() - start, kibibytes("VmHWM") - before
folder.rmdir()
print(json.dumps(figures))
"""
USUAL = {"rows": 8192, "length": 20, "domains": 6}


@cache
def measure(*sizes):
    # With a fixed threshold malloc maps large blocks afresh, so none hides in memory freed earlier.
    command = ["env", "MALLOC_MMAP_THRESHOLD_=65536", sys.executable, "-c", SCRIPT]
    return json.loads(subprocess.check_output([*command, *map(str, sizes)]))


@pytest.mark.parametrize("job", ["sample", "file", "csv", "rules", "erm"])
@pytest.mark.parametrize("axis", USUAL)
def test_ten_times(report, axis, job):
    seconds, memory = measure(*USUAL.values())[job]
    more_seconds, more_memory = measure(*(USUAL | {axis: 10 * USUAL[axis]}).values())[job]
    report(
        seconds=seconds,
        mib=memory / 1024,
        time_growth=more_seconds / seconds,
        memory_growth=more_memory / memory,
    )
    # Sorting rows takes n log n, and so does a run of quicksort. The rest is noise.
    assert more_seconds < (25 if axis != "length" or job == "sample" else 3) * seconds
    assert more_memory < (2 if axis == "length" else 13) * memory
