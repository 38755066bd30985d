"""Traces: sampled from programs, or read from files."""

from algolearn.traces.domains import PRESETS, Domain, Preset
from algolearn.traces.files import read_traces
from algolearn.traces.flow import ControlFlow
from algolearn.traces.sampling import sample, sample_runs, trace
from algolearn.traces.traces import Traces

__all__ = [
    "PRESETS",
    "ControlFlow",
    "Domain",
    "Preset",
    "Traces",
    "read_traces",
    "sample",
    "sample_runs",
    "trace",
]
