import runpy
import signal
import textwrap
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import algolearn as al

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data is not in ../shared")
    return folder


@pytest.fixture(scope="session")
def define(tmp_path_factory):
    """Write source to a file of its own, and give the function `f` in it as a program."""
    folder, numbers = tmp_path_factory.mktemp("programs"), count()

    def define(source):
        path = folder / f"program_{next(numbers)}.py"
        path.write_text(textwrap.dedent(source).lstrip("\n"))
        return al.algorithm(runpy.run_path(str(path))["f"])

    return define


@pytest.fixture
def on_both(monkeypatch):
    """Call a function once for each back end, and give both results: the interpreter's first."""

    def on_both(function):
        results = []
        for name in "interpreter", "native":
            with monkeypatch.context() as patch:
                patch.setenv("ALGOLEARN_BACK_END", name)
                results.append(function())
        return results

    return on_both
