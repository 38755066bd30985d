"""Logs: the memory of a program before each of its steps."""

from dataclasses import dataclass

from algolearn.traces.log_tables import steps_of
from algolearn.traces.snapshots import UNSET
from algolearn.traces.steps import Steps
from algolearn.traces.traces import Traces

__all__ = ["UNSET", "Log"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Log(Steps):
    """An immutable table of steps, from `record` or `read_log`. `Steps` explains its columns."""

    def __repr__(self) -> str:
        return (
            f"<Log: {len(self):,} steps of {len(self.variables)} variable(s) "
            f"in {len(self.run_names):,} run(s)>"
        )

    @classmethod
    def from_traces(cls, traces: Traces) -> "Log":
        """The log of traces that are whole runs. Their features are its variables."""
        return cls.of(steps_of(traces))
