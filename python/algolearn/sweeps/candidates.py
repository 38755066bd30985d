"""Trials grouped by configuration, and the one score by which configurations are chosen."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from algolearn.sweeps.statistics import Measure
from algolearn.sweeps.store import Job

# The kinds of job in a sweep.
TRIAL, SHIFT = "trial", "shift"


class Cell(NamedTuple):
    """What one search is run for, and one row of a report. A task may leave two fields empty."""

    source: str
    encoder: str | None
    rows: int | None
    method: str


@dataclass
class Candidate:
    """One configuration of a cell, with its trials: one for each repeat and domain left out."""

    configuration: dict[str, Any]
    trials: list[Job] = field(default_factory=list)

    @property
    def complete(self) -> bool:
        return all(trial.status == "done" for trial in self.trials)

    @property
    def tested(self) -> list[Job]:
        """The trials that trained on every training domain, in the order of their repeats."""
        return [trial for trial in self.trials if trial.plan["left_out"] is None]

    @property
    def validation(self) -> float:
        """The mean score on the domains left out, if any were, else on the validation rows."""
        left_out = [trial for trial in self.trials if trial.plan["left_out"] is not None]
        return fmean(trial.result["validation"] for trial in left_out or self.trials)

    def merit(self, measure: Measure) -> float:
        """What a search and a choice maximize."""
        return measure.sign * self.validation if self.complete else -math.inf


def group_trials(jobs: Iterable[Job]) -> dict[Cell, list[Candidate]]:
    """Each cell's candidates in the order of their suggestion, finished or not."""
    cells: dict[Cell, dict[int, Candidate]] = {}
    for job in jobs:
        if job.kind == TRIAL:
            own = cells.setdefault(Cell(*(job.plan[key] for key in Cell._fields)), {})
            new = Candidate(job.plan["configuration"])
            own.setdefault(job.plan["candidate"], new).trials.append(job)
    return {cell: list(own.values()) for cell, own in cells.items()}
