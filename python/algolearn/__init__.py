"""Learn algorithms from traces of their memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from algolearn import domains, graph, programs
from algolearn.abstraction.compactness import compactness
from algolearn.abstraction.cover import covers
from algolearn.abstraction.programs import at_level, black_box, levels
from algolearn.errors import (
    AlgolearnError,
    BackendError,
    CompileError,
    FileError,
    GraphError,
    InputError,
    LimitError,
    RunError,
    TrainingError,
)
from algolearn.files.snapshots import UNSET
from algolearn.logs.log import Log
from algolearn.logs.reading import read_log, read_traces
from algolearn.machine.program import Program, algorithm
from algolearn.sampling import PRESETS, Domain, sample, sample_runs, trace
from algolearn.traces import Traces
from algolearn.traces.runs import reconstruct
from algolearn.version import __version__ as __version__

if TYPE_CHECKING:
    from algolearn import methods, shift
    from algolearn.experiments.report import report
    from algolearn.kernels import ContrastiveLoss, GaussianKDE, contrastive_loss
    from algolearn.learning.curves import plot_history
    from algolearn.learning.learn import learn
    from algolearn.learning.result import Learned
    from algolearn.logs.recording.record import record
    from algolearn.methods import train
    from algolearn.models.api import fit, load_model
    from algolearn.models.closed_loop import run, solve
    from algolearn.models.drawing import draw
    from algolearn.models.model import Model
    from algolearn.models.refinement import refine
    from algolearn.models.scores import Scores, evaluate
    from algolearn.recovery.recover import recover
    from algolearn.recovery.result import Recovery
    from algolearn.sampling.checks import check_modular, check_structural
    from algolearn.shift import js_distance
    from algolearn.sweeps.driver import sweep
    from algolearn.sweeps.results import load_results

__all__ = [
    "PRESETS",
    "UNSET",
    "AlgolearnError",
    "BackendError",
    "CompileError",
    "ContrastiveLoss",
    "Domain",
    "FileError",
    "GaussianKDE",
    "GraphError",
    "InputError",
    "Learned",
    "LimitError",
    "Log",
    "Model",
    "Program",
    "Recovery",
    "RunError",
    "Scores",
    "Traces",
    "TrainingError",
    "algorithm",
    "at_level",
    "black_box",
    "check_modular",
    "check_structural",
    "compactness",
    "contrastive_loss",
    "covers",
    "domains",
    "draw",
    "evaluate",
    "fit",
    "graph",
    "js_distance",
    "learn",
    "levels",
    "load_model",
    "load_results",
    "methods",
    "plot_history",
    "programs",
    "read_log",
    "read_traces",
    "reconstruct",
    "record",
    "recover",
    "refine",
    "report",
    "run",
    "sample",
    "sample_runs",
    "shift",
    "solve",
    "sweep",
    "trace",
    "train",
]

# Names whose modules are slow to load, so that each waits for its first use.
_LAZY = {
    "ContrastiveLoss": "kernels",
    "GaussianKDE": "kernels",
    "Learned": "learning.result",
    "Model": "models.model",
    "Recovery": "recovery.result",
    "Scores": "models.scores",
    "check_modular": "sampling.checks",
    "check_structural": "sampling.checks",
    "contrastive_loss": "kernels",
    "draw": "models.drawing",
    "evaluate": "models.scores",
    "fit": "models.api",
    "js_distance": "shift",
    "learn": "learning.learn",
    "load_model": "models.api",
    "load_results": "sweeps.results",
    "methods": "methods",
    "plot_history": "learning.curves",
    "record": "logs.recording.record",
    "recover": "recovery.recover",
    "refine": "models.refinement",
    "report": "experiments.report",
    "run": "models.closed_loop",
    "shift": "shift",
    "solve": "models.closed_loop",
    "sweep": "sweeps.driver",
    "train": "methods",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'algolearn' has no attribute {name!r}")
    module = import_module(f"algolearn.{_LAZY[name]}")
    globals()[name] = module if name == _LAZY[name] else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
