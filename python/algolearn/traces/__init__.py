"""Traces and logs as data: tables of visits to states, their splits, and their files."""

from algolearn.traces.control_flow import ControlFlow
from algolearn.traces.files import read_log, read_traces
from algolearn.traces.log import UNSET, Log
from algolearn.traces.traces import Traces

__all__ = ["UNSET", "ControlFlow", "Log", "Traces", "read_log", "read_traces"]
