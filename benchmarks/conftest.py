from pathlib import Path

import pytest

_LINES = []


@pytest.fixture
def report(request):
    """Takes named figures, which are printed at the end of the run.

    A `goal` is what the figure before it should reach. Tests assert only what the product holds on
    every processor that it was measured on, which may be less.
    """

    def report(**figures):
        shown = (f"{k} {v:,.0f}" if v >= 1000 else f"{k} {v:.4g}" for k, v in figures.items())
        _LINES.append(f"{request.node.name}: {', '.join(shown)}")

    return report


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data is not in ../shared")
    return folder


def pytest_terminal_summary(terminalreporter):
    if _LINES:
        terminalreporter.section("figures")
        terminalreporter.write_line("\n".join(_LINES))
