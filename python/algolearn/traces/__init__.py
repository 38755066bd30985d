"""Traces as data: tables of visits to states, their splits, and their files."""

from algolearn.traces.files import read_traces
from algolearn.traces.flow import ControlFlow
from algolearn.traces.traces import Traces

__all__ = ["ControlFlow", "Traces", "read_traces"]
