"""How hard a search tries, and when it must stop.

An effort sets the sizes of a search: how many terms it builds, and how many pairs of them it tries.
A budget bounds its work. Work is counted and not timed, so a log always gives the same result.
"""

from dataclasses import dataclass, replace
from enum import Enum

# The unit of work is about a nanosecond on one core.
SECOND = 10**9


class Stop(Enum):
    """Why a search stopped."""

    FOUND = "found"
    # Nothing fits among all that it can propose.
    NONE_EXISTS = "none exists"
    OUT_OF_BUDGET = "out of budget"


class OutOfBudget(Exception):
    """A search has done all the work that it was allowed."""


@dataclass
class WorkBudget:
    """Work that is spent here is spent in the `whole` too."""

    left: float
    whole: "WorkBudget | None" = None
    # Whether a search that drew on it gave up before it had tried all that it could.
    cut_short: bool = False

    def spend(self, work: float) -> None:
        self.left -= work
        if self.whole:
            self.whole.spend(work)
        if self.left < 0:
            self.note(Stop.OUT_OF_BUDGET)
            raise OutOfBudget

    def note(self, stop: Stop) -> None:
        self.cut_short |= stop is Stop.OUT_OF_BUDGET
        if self.whole:
            self.whole.note(stop)

    @property
    def is_spent(self) -> bool:
        return self.left < 0 or (self.whole is not None and self.whole.is_spent)


@dataclass(frozen=True)
class Effort:
    # The terms in a bank, and the pairs that are tried as the operands of one more operation.
    terms: int
    pairs: int
    # For each table of comparisons: its pairs of terms, and the most that a formula joins.
    tables: tuple[tuple[int, int], ...]
    # For one statement.
    work: float
    # Whether it tries the forms that take long to rule out.
    thorough: bool = False
    # Whether it may make up a constant table. A formula holds beyond the log, and so goes first.
    tabulates: bool = False


QUICK = Effort(4_000, 100_000, ((1_500, 4), (25_000, 3)), 0.25 * SECOND)
NORMAL = Effort(
    50_000, 2_000_000, ((3_000, 6), (30_000, 5), (200_000, 2)), 1.2 * SECOND, thorough=True
)
DEEP = Effort(
    400_000,
    20_000_000,
    ((10_000, 7), (120_000, 5), (600_000, 3)),
    2.5 * SECOND,
    thorough=True,
    tabulates=True,
)
TABULATING = replace(QUICK, work=2 * QUICK.work, tabulates=True)
# For a first look at a few rows.
ROUGH = Effort(1_500, 20_000, ((1_500, 1),), 0.05 * SECOND)
EFFORTS = (QUICK, NORMAL, DEEP)
