"""Traces as data: tables of visits to states, their splits, and their files."""

from algolearn.traces.control_flow import ControlFlow
from algolearn.traces.traces import Traces

__all__ = ["ControlFlow", "Traces"]
