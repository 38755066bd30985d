from contextlib import nullcontext

import pytest
import torch
from sweep_cases import write_study

import algolearn as al
from algolearn.cli import main
from algolearn.sweeps.workers import execute


@pytest.fixture(scope="session")
def left_alone(tmp_path_factory):
    """The result file of the shared study, from one worker that nothing disturbed."""
    folder = tmp_path_factory.mktemp("left_alone")
    al.sweep(write_study(folder), folder / "results.sqlite", workers=1)
    return folder / "results.sqlite"


@pytest.fixture
def inline(monkeypatch):
    """Jobs run in this process, which saves each test the seconds that loading torch takes."""

    def run(tasks):
        for task in tasks:
            yield task, execute(task.function, task.context, task.job.plan)

    for module in ("sweeps.driver", "experiments.ggd_runs"):
        target = f"algolearn.{module}.open_workers"
        monkeypatch.setattr(target, lambda *_: nullcontext(run))
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def shell(capsys, tmp_path, monkeypatch):
    """Run `algolearn` in an empty folder, and give its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def shell(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        return stopped.value.code, "".join(capsys.readouterr())

    return shell
