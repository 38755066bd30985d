"""How hard a search tries. Work is counted, not timed, so a log always gives the same result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from algolearn.ir.expressions import Term
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.examples import Examples

# The unit of work is about a nanosecond on one core.
SECOND = 10**9


class OutOfBudget(Exception):
    """A search has done all the work that it was allowed."""


@dataclass
class Budget:
    """Work that is spent here is spent in the `whole` too."""

    left: float
    whole: "Budget | None" = None

    def spend(self, work: float) -> None:
        self.left -= work
        if self.whole:
            self.whole.spend(work)
        if self.left < 0:
            raise OutOfBudget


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


QUICK = Effort(4_000, 100_000, ((1_500, 4), (25_000, 3)), 0.6 * SECOND)
NORMAL = Effort(50_000, 2_000_000, ((3_000, 6), (30_000, 5), (200_000, 2)), 4 * SECOND, True)
DEEP = Effort(400_000, 20_000_000, ((10_000, 7), (120_000, 5), (600_000, 3)), 8 * SECOND, True)
# For a first look at a few rows.
ROUGH = Effort(1_500, 20_000, ((1_500, 1),), 0.1 * SECOND)
EFFORTS = (QUICK, NORMAL, DEEP)


class Search(Protocol):
    """What a template for a larger term needs, to have its parts found."""

    @property
    def effort(self) -> Effort: ...

    @property
    def budget(self) -> Budget: ...

    @property
    def known(self) -> Sequence[Term]: ...

    def term(self, examples: Examples, wanted: Sequence[Any]) -> Term | None: ...

    def terms(self, examples: Examples, wanted: Sequence[Any]) -> Iterator[Term]: ...

    def condition(self, examples: Examples, wanted: Mask) -> Term | None: ...

    def containers(self, examples: Examples) -> list[tuple[Term, list[Any]]]: ...

    def lighter(self) -> "Search": ...
