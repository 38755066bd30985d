"""Build, check and time algolearn on a GPU: python benchmarks/kernels_gpu.py

It needs a CUDA build of PyTorch, nvcc, compute-sanitizer, CMake, Ninja, pybind11, pytest and
Hypothesis, and no network. It times KeOps too if that is installed. It installs nothing: the build
stays in build/gpu. Each stage has a time limit, and the others still run if one fails.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pybind11
import torch

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "gpu"
SITE = BUILD / "site"
JOBS = Path(__file__).resolve().with_name("kernels_gpu_jobs.py")
BUILD_SECONDS = 150

ENVIRONMENT = {
    **os.environ,
    "PYTHONPATH": os.pathsep.join(filter(None, [str(SITE), os.environ.get("PYTHONPATH")])),
    "PYTHONUNBUFFERED": "1",
    # The tests take any warning for an error, even that of a plugin which happens to be installed.
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}


def build_commands() -> list[list]:
    """CMake by itself, since pip would look for the build tools on the network."""
    folder = BUILD / "cmake"
    options = {
        "CMAKE_BUILD_TYPE": "Release",
        "ALGOLEARN_CUDA": "ON",
        "Python_EXECUTABLE": sys.executable,
        "pybind11_DIR": pybind11.get_cmake_dir(),
    }
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    return [
        ["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *definitions],
        ["cmake", "--build", folder],
        ["cmake", "--install", folder, "--prefix", SITE],
    ]


def stages(device: str) -> dict[str, tuple[int, list]]:
    """The seconds that each may take, and its command."""

    def job(name: str) -> list:
        return [sys.executable, JOBS, name, device]

    def sanitized(tool: str) -> list:
        # Under PyTorch's caching allocator, an access past a tensor would still hit valid memory.
        uncached = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"]
        options = ["--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=algolearn"]
        return [*uncached, "compute-sanitizer", *options, *job("edges")]

    return {
        "tests": (100, [sys.executable, "-m", "pytest", "-q", "tests/kernels", "-k", "gpu"]),
        **{tool: (45, sanitized(tool)) for tool in ("memcheck", "racecheck", "synccheck")},
        "methods": (70, job("methods")),
        "shift": (45, job("shift")),
        "speed": (240, [sys.executable, JOBS.with_name("kernels_gpu_speed.py"), device]),
    }


def run(name: str, seconds: int, *commands: list) -> bool:
    print(f"\n== {name}", flush=True)
    start, outcome = time.monotonic(), "passed"
    for command in commands:
        with subprocess.Popen(command, cwd=ROOT, env=ENVIRONMENT, process_group=0) as process:
            try:
                if process.wait(start + seconds - time.monotonic()):
                    outcome = f"FAILED with status {process.returncode}"
            except subprocess.TimeoutExpired:
                outcome = "FAILED: out of time"
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if outcome != "passed":
            break
    print(f"== {name} {outcome}, after {time.monotonic() - start:.0f} s", flush=True)
    return outcome == "passed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"of {', '.join(stages(''))}; default: all")
    parser.add_argument("--no-build", action="store_true", help="use the last run's build")
    parser.add_argument("--device", default="cuda", help="cpu rehearses methods, shift and speed")
    options = parser.parse_args()
    known = stages(options.device)
    if unknown := set(options.stages) - set(known):
        parser.error(f"there is no stage {', '.join(sorted(unknown))}")
    if options.device != "cpu" and not torch.cuda.is_available():
        sys.exit(
            f"PyTorch {torch.__version__} finds no GPU, so nothing was built, checked or timed."
        )

    ignored = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(ROOT / "python", SITE, ignore=ignored, dirs_exist_ok=True)
    if not options.no_build and not run("build", BUILD_SECONDS, *build_commands()):
        sys.exit(1)
    failed = [name for name in options.stages or known if not run(name, *known[name])]
    if failed:
        sys.exit(f"\nThese stages failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
