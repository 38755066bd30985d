"""Learn algorithms from traces of their memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
from algolearn.version import __version__ as __version__

if TYPE_CHECKING:
    from algolearn import domains, graph, methods, programs, shift
    from algolearn.abstraction.compactness import compactness
    from algolearn.abstraction.cover import covers
    from algolearn.abstraction.programs import at_level, black_box, levels
    from algolearn.binaries.function import binary
    from algolearn.experiments.report import report
    from algolearn.files.snapshots import UNSET
    from algolearn.kernels import ContrastiveLoss, GaussianKDE, contrastive_loss
    from algolearn.learning.curves import plot_history
    from algolearn.learning.learn import learn
    from algolearn.learning.result import Learned
    from algolearn.logs.log import Log
    from algolearn.logs.reading import read_log, read_traces
    from algolearn.logs.recording.record import record
    from algolearn.machine.program import Program, algorithm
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
    from algolearn.sampling.domains import PRESETS, Domain
    from algolearn.sampling.sampler import sample, sample_runs, trace
    from algolearn.shift import js_distance
    from algolearn.sweeps.driver import sweep
    from algolearn.sweeps.results import load_results
    from algolearn.traces import Traces
    from algolearn.traces.runs import reconstruct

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
    "binary",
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

# The module of each name, which loads at its first use.
_LAZY = {
    "ContrastiveLoss": "kernels",
    "Domain": "sampling.domains",
    "GaussianKDE": "kernels",
    "Learned": "learning.result",
    "Log": "logs.log",
    "Model": "models.model",
    "PRESETS": "sampling.domains",
    "Program": "machine.program",
    "Recovery": "recovery.result",
    "Scores": "models.scores",
    "Traces": "traces",
    "UNSET": "files.snapshots",
    "algorithm": "machine.program",
    "at_level": "abstraction.programs",
    "binary": "binaries.function",
    "black_box": "abstraction.programs",
    "check_modular": "sampling.checks",
    "check_structural": "sampling.checks",
    "compactness": "abstraction.compactness",
    "contrastive_loss": "kernels",
    "covers": "abstraction.cover",
    "domains": "domains",
    "draw": "models.drawing",
    "evaluate": "models.scores",
    "fit": "models.api",
    "graph": "graph",
    "js_distance": "shift",
    "learn": "learning.learn",
    "levels": "abstraction.programs",
    "load_model": "models.api",
    "load_results": "sweeps.results",
    "methods": "methods",
    "plot_history": "learning.curves",
    "programs": "programs",
    "read_log": "logs.reading",
    "read_traces": "logs.reading",
    "reconstruct": "traces.runs",
    "record": "logs.recording.record",
    "recover": "recovery.recover",
    "refine": "models.refinement",
    "report": "experiments.report",
    "run": "models.closed_loop",
    "sample": "sampling.sampler",
    "sample_runs": "sampling.sampler",
    "shift": "shift",
    "solve": "models.closed_loop",
    "sweep": "sweeps.driver",
    "trace": "sampling.sampler",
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
