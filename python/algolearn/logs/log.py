"""Logs: the memory of a program before each of its steps."""

from dataclasses import dataclass

from algolearn.files.snapshots import UNSET
from algolearn.logs.decisions import decisions
from algolearn.logs.from_traces import steps_of
from algolearn.logs.steps import Steps
from algolearn.logs.writing import file_columns, write_log
from algolearn.reporting.previews import PREVIEW_ROWS, rows_html
from algolearn.storage import PathLike
from algolearn.traces.traces import Traces

__all__ = ["UNSET", "Log"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Log(Steps):
    """An immutable table of steps, from `record` or `read_log`, run after run.

    For each step, `run`, `state`, `successor` and `function` are positions in `run_names`,
    `state_names` and `function_names`. `depth` counts calls, `previous` is the step before in the
    frame or -1, and `source_row` its place in the file. `returned` and `raised` are set on a
    frame's last step. Each run has `cut` and `domains`, and each function its variables' `order`.
    """

    def __repr__(self) -> str:
        return (
            f"<Log: {len(self):,} steps of {len(self.variables)} variable(s) "
            f"in {len(self.run_names):,} run(s)>"
        )

    def _repr_html_(self) -> str:
        columns = file_columns(self.select(list(dict.fromkeys(self.run[:PREVIEW_ROWS]))))
        rows = zip(*(x.cells(slice(PREVIEW_ROWS)) for x in columns.values()), strict=True)
        cells = (["" if value is UNSET else value for value in row] for row in rows)
        return rows_html(self, list(columns), cells)

    @classmethod
    def from_traces(cls, traces: Traces) -> "Log":
        """The log of traces that are whole runs. Their features are its variables."""
        return cls.of(steps_of(traces))

    def traces(self, like: Traces | None = None) -> Traces:
        """The decisions at branching states, with features that are derived from the memory.

        With `like`, the result of this method for another log of the program, they have the same
        features as those, and rows at all their states: so a model of one can score the other.
        """
        return decisions(self, like)

    def save(self, path: PathLike) -> None:
        """Write JSON Lines, CSV or Parquet, as the suffix says. A further .gz compresses it."""
        write_log(path, self)
