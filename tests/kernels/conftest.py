"""`backend` runs a test on each instruction set, under the shim for CUDA, and on a GPU."""

import ctypes
import os
import shlex
import struct
import subprocess
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from threadpoolctl import threadpool_limits

from algolearn.kernels import cpu, cuda

ROOT = Path(__file__).parents[2]
SHIM = Path(__file__).parent / "shim"


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """SciPy's references take ten times as long if its BLAS threads have to share the cores."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(scope="session")
def shim_library(tmp_path_factory):
    path = tmp_path_factory.mktemp("shim") / "shim.so"
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    flags = ["-std=c++20", "-O1", "-shared", "-fPIC"]
    includes = [f"-I{folder}" for folder in (SHIM, ROOT / "cuda", ROOT / "cpp")]
    subprocess.run([*compiler, *flags, *includes, SHIM / "exports.cpp", "-o", path], check=True)
    library = ctypes.CDLL(str(path))
    library.last_message.restype = library.obstacle.restype = ctypes.c_char_p
    library.last_stream_is.argtypes = [ctypes.c_int64]
    library.last_stream_is.restype = ctypes.c_bool
    return library


@pytest.fixture
def shim(shim_library, monkeypatch):
    """Sends CPU tensors down the CUDA path, into the kernels as compiled for the host."""
    state = SimpleNamespace(device=0, stream=0, launches=0)

    def call(name, *arguments):
        *_, workspace, _device, _stream = arguments
        state.launches += bool(workspace)
        function = getattr(shim_library, name)
        function.restype = ctypes.c_int64
        result = function(b"".join(struct.pack("qd", int(own), own) for own in arguments))
        if result < 0:
            raise {-1: RuntimeError, -2: ValueError}[result](shim_library.last_message().decode())
        return result

    names = [f"{kernel}_float{bits}" for kernel in ("kde", "loss") for bits in (32, 64)]
    functions = {name: partial(call, name) for name in names}
    monkeypatch.setattr(cuda, "native_module", lambda: SimpleNamespace(**functions))
    monkeypatch.setattr(cuda, "runs_on", lambda device: True)
    monkeypatch.setattr(cuda, "current_stream", lambda _: nullcontext((state.device, state.stream)))
    return state


@pytest.fixture(params=["avx512", "avx2", "baseline", "shim", "gpu"])
def backend(request, monkeypatch):
    """The device on which a test must put its tensors."""
    if request.param == "gpu":
        if not torch.cuda.is_available():
            pytest.skip("no GPU")
        return "cuda"
    if request.param == "shim":
        request.getfixturevalue("shim")
    elif request.param in cpu.INSTRUCTION_SETS:
        monkeypatch.setenv("ALGOLEARN_SIMD", request.param)
    else:
        pytest.skip(f"this processor lacks {request.param}")
    return "cpu"
