"""A user's code reaches workers that cannot read it, and a change to it is noticed."""

import json
import linecache
import os
import shutil
import subprocess
import sys
import threading

import pytest
from own_cases import FILES, own_study, write_own_study
from sweep_cases import TINY, rows_of
from torch import nn

import algolearn as al
from algolearn.sweeps.digests import digest
from algolearn.sweeps.store import reading

# The study of `FILES` from a script that holds its code, and then from the study file.
SCRIPT = """
if __name__ == "__main__":
    study = {"network": Net, "domains": load(), "loss": smooth, "hold_out": "each", "repeats": 1}
    study["training"] = {"steps": 2, "batch_size": 4, "width": 3}
    study["methods"] = {"scaled": {"method": Scaled, "factor": [0.5, 2]}}
    al.sweep(study, "begun.sqlite", workers=1, progress=lambda done, total: print(done))
"""
NOTEBOOK = [
    "import functools, math\nimport algolearn as al\nLIMIT = 3",
    "@functools.cache\ndef halved(n):\n    return n // 2",
    "def collatz(n: int, steps=0):\n"
    "    if n < LIMIT:\n        return steps\n"
    "    return collatz(halved(n) if n % 2 == 0 else 3 * n + 1, steps + 1)",
    "collatz = al.algorithm(collatz, domains={'small': lambda rng: [int(rng.integers(1, 30))]})",
]


def run_cells(cells):
    """As IPython does it: the text of a cell is in linecache, and nowhere else."""
    names = {"__name__": "__main__"}
    for cell in cells:
        file = f"<cell {digest(cell)}>"
        linecache.cache[file] = len(cell), None, f"{cell}\n".splitlines(keepends=True), file
        exec(compile(cell, file, "exec"), names)
    return names


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The results of the study file, from a worker that cannot import the user's modules."""
    folder = tmp_path_factory.mktemp("own")
    al.sweep(write_own_study(folder), folder / "r.sqlite", workers=1)
    return folder / "r.sqlite"


def test_a_script_in_another_process_resumes_what_a_study_file_began(finished, tmp_path, inline):
    def stop(done, total):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        al.sweep(write_own_study(tmp_path), tmp_path / "begun.sqlite", progress=stop)
    (tmp_path / "script.py").write_text(f"# Other lines.\n\n{FILES['mine.py']}{SCRIPT}")
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    command = [sys.executable, "script.py"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert printed.split() == ["5", "6"]
    assert rows_of(tmp_path / "begun.sqlite") == rows_of(finished)
    assert {status for (status,) in rows_of(finished, "status")} == {"done"}


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("nn.Tanh()", "nn.ReLU()", "task.network"),
        ("DEPTH = 1", "DEPTH = 2 ", "task.network"),
        ('"d"}', '"d", "e"}', "task.network"),
        ("smoothing=0.1", "smoothing=0.2", "task.loss"),
        ("self.factor * ", "self.factor + ", "methods.scaled.code"),
        ("Noisy(0.2)", "Noisy(0.21)", "task.domains.high"),
        (
            "row // 15",
            "(row + 1) // 15",
            "task.domains.low, task.domains.middle, task.domains.high",
        ),
    ],
)
def test_changed_code_or_data_is_refused(finished, tmp_path, inline, old, new, named):
    out = shutil.copy(finished, tmp_path)
    with pytest.raises(al.FileError, match=rf"it differs in {named}\. "):
        al.sweep(write_own_study(tmp_path, old, new), out)
    assert rows_of(out) == rows_of(finished)


@pytest.mark.parametrize("reader", ["network", "second choice", "setting", "loss", "method"])
def test_a_changed_file_that_the_code_reads_is_refused(tmp_path, inline, reader):
    file = tmp_path / "number"

    def read(by):
        return float(file.read_text()) if by == reader else 0.5

    def network(kind="network"):
        made = nn.Sequential(nn.Linear(2, 2), nn.Dropout(read("setting")))
        nn.init.constant_(made[0].bias, read(kind))
        return made

    class Reading(al.methods.ERM):
        def __init__(self):
            self.factor = read("method")

    def loss(output, target):
        return read("loss") * nn.functional.cross_entropy(output, target)

    study = own_study(network=network, loss=loss, methods=[Reading], repeats=1)
    study["training"]["kind"] = ["network", "second choice"]
    file.write_text("0.25")
    assert al.sweep(study, tmp_path / "r").jobs == al.sweep(study, tmp_path / "r").jobs
    file.write_text("0.26")
    with pytest.raises(al.FileError, match=r"differs in task\.(weights|losses)"):
        al.sweep(study, tmp_path / "r")


def test_the_result_file_holds_data_only(finished):
    with reading(finished) as store:
        assert len(json.dumps(store.description)) < 2000
    assert b"cloudpickle" not in finished.read_bytes()


def test_a_digest_follows_all_that_code_reads():
    cells = [
        "import functools, torch\nRATE = 0.1\nOTHER = 1",
        "@torch.no_grad()\ndef helper(x, shift=1):\n    return [RATE * own + shift for own in x]",
        "class Base(torch.nn.Module):\n    size = 3\n"
        "    @property\n    def twice(self):\n        return 2 * self.size\n"
        "    @staticmethod\n    def act(x):\n        return torch.relu(helper(x))",
        "class Net(Base):\n    def again(self):\n        return Net()",
        "def closed(factor):\n    return lambda kind, weights: factor * kind()",
        "made = functools.partial(closed(5), Net, weights=torch.arange(9.0)[::2])",
    ]
    changes = {"0.1": "0.2", "shift=1": "shift=2", "= 3": "= 4", "2 *": "3 *", "relu": "tanh"}
    changes |= {"(5)": "(5.0)", "::2": "1::2", "no_grad": "enable_grad"}

    def digest_with(old, new):
        assert old in "".join(cells)
        return digest(run_cells([cell.replace(old, new) for cell in cells])["made"])

    same = {"OTHER = 1": "OTHER = 2", "class Net": "\n# A note.\nclass Net", "RATE": "RATE"}
    assert len({digest_with(*change) for change in same.items()}) == 1
    assert len({digest_with(*change) for change in (changes | same).items()}) == len(changes) + 1


def test_a_digest_ignores_the_line_of_a_class():
    cell = "def make():\n{}    class Net:\n        size: int = {}\n    return Net\n"
    cell += "made = make, make()"
    first, moved, changed = (
        digest(run_cells([cell.format(*parts)])["made"])
        for parts in [("", 2), ("    # A note.\n" * 300, 2), ("", 3)]
    )
    assert first == moved != changed


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_an_annotation_may_name_what_is_not_defined(tmp_path):
    cell = """import dataclasses, torch, algolearn as al
@al.algorithm
def halvings(n: Count, least: Count = 1) -> Count:
    count = 0
    while n > least:
        n //= 2
        count += 1
    return count
def network(width: Size = 3, depth: int = 1) -> Module:
    return torch.nn.Linear(2, 2)
@dataclasses.dataclass
class Plain(al.methods.Method):
    factor: Scale = 1.0
    def step(self, training: Training):
        loss = self.factor * training.objective(training.draw())["loss"]
        training.descend(loss)
        return {"loss": loss}
"""
    names = run_cells([cell])
    assert al.run(names["halvings"], 8) == al.record(names["halvings"], [8]).returned[-1] == 3
    assert al.recover(names["halvings"].function).function(64) == 6
    study = own_study(network=names["network"], methods=[names["Plain"]], repeats=1)
    assert len(al.sweep(study, tmp_path / "r", workers=1).to_frame())
    with pytest.raises(NameError):
        names["network"].__annotations__  # noqa: B018


def test_a_digest_follows_a_functions_attributes():
    cell = "def loss(x):\n    return loss.weight * x\nloss.weight = {}"
    first, again, changed = (digest(run_cells([cell.format(n)])["loss"]) for n in (1, 1, 2))
    assert first == again != changed


def test_a_program_from_a_notebook_reaches_a_worker(tmp_path):
    names = run_cells(NOTEBOOK)
    source = {"source": names["collatz"], "unseen": {"large": [(n,) for n in range(100, 140)]}}
    study = TINY | {"sources": {"collatz": source}, "methods": ["rules"], "repeats": 1}
    frame = al.sweep(study, tmp_path / "r", workers=1).to_frame()
    assert list(zip(frame.domain, frame.unseen, frame.accuracy, strict=True)) == [
        ("small", False, 1.0),
        ("large", True, 1.0),
    ]
    source["source"] = run_cells(NOTEBOOK)["collatz"]
    assert al.sweep(study, tmp_path / "r").to_frame().equals(frame)
    source["source"] = run_cells([cell.replace("= 3", "= 2") for cell in NOTEBOOK])["collatz"]
    with pytest.raises(al.FileError, match=r"differs in sources\.collatz\.digest"):
        al.sweep(study, tmp_path / "r", workers=1)


def test_what_cannot_travel_is_named(tmp_path):
    lock = threading.Lock()
    with pytest.raises(al.InputError, match=r"network: it cannot be sent to a worker.*lock"):
        al.sweep(own_study(network=lambda: lock and nn.Linear(2, 2)), tmp_path / "r")
