"""Past each limit comes a clear error, in a process with little memory and time to spare."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps rely on /proc")

SCRIPT = """
import re, resource, time
from pathlib import Path
import numpy as np
import algolearn as al
{imports}

def endless_loop(n):
    while n >= 0:
        n = n % 7

def endless_recursion(n):
    return endless_recursion(n)

def long_array(n):
    a = [0] * n
    return a[0]

def many_arrays(n):
    a = [0] * n
    return many_arrays(n) + a[0]

def zeros(*shape):
    return np.broadcast_to(np.int8(0), shape)

def sparse_file(name, size):
    with open(name, "wb") as file:
        file.truncate(size)
    return name

def fork(states):
    return al.Traces(zeros(2 * states, 1), np.arange(2 * states) // 2, np.arange(2 * states) % 2)

sort = al.programs.quick_sort
mapped = 1024 * int(re.search(r"VmSize:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
resource.setrlimit(resource.RLIMIT_AS, (mapped + (2 << 30),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 20,) * 2)
try:
    {request}
except (al.LimitError, al.RunError) as error:
    print(error)
"""

REQUESTS = {
    "al.run(endless_loop, 1)": "more than 200,000,000 steps",
    "al.run(endless_recursion, 1)": "more than 100,000 deep",
    "al.run(long_array, 2**24 + 1)": "limit of 16,777,216",
    "al.run(sort, range(10**12))": "limit is 16,777,216",
    "al.Domain(length_mean=10**12)": "limit of 16,777,216",
    "al.run(many_arrays, 10**6)": "more than 67,108,864 cells",
    "al.sample(sort, rows=10**9)": "limit is 100,000,000",
    "al.sample(sort, rows=15 * 10**6)": "limit is 8 GiB",
    "al.sample_runs(sort, [al.Domain(length_mean=10**4)], 10**4)": "limit is 100,000,000",
    "al.Traces(zeros(10**9, 1), [], [])": "limit is 100,000,000",
    "al.Traces(zeros(10**5, 2001), [], [])": "limit is 2,000",
    "al.read_traces(sparse_file('a.csv', 3 << 30))": "limit is 8 GiB",
    "al.load_model(sparse_file('a.model', 9 << 30))": "limit is 8 GiB",
    "al.fit(fork(4097), 'rules')": "limit is 4,096",
    "al.fit(al.Traces(zeros(8193, 1), [0] * 8193, range(8193)), 'rules')": "limit is 8,192",
    "al.fit(fork(9), hidden=[10**5, 10**5])  # methods": "limit is 8 GiB",
    "al.fit(fork(9), batch_size=10**12)  # methods": "limit is 1,048,576",
    "al.GaussianKDE(zeros(10**9, 9))  # kernels": "limit is 8 GiB",
    "al.shift.distance_matrix(al.Traces(zeros(65, 1), *[range(65)] * 3))  # shift": "limit is 64",
}


@pytest.mark.parametrize("request_", REQUESTS)
def test_a_request_past_a_limit_is_refused(request_, tmp_path):
    # A comment names a large module, which is loaded before the caps are set.
    module = request_.partition("# ")[2]
    script = SCRIPT.format(request=request_, imports=module and f"import algolearn.{module}")
    (tmp_path / "request.py").write_text(script)
    output = subprocess.check_output([sys.executable, "request.py"], cwd=tmp_path, text=True)
    assert REQUESTS[request_] in output
