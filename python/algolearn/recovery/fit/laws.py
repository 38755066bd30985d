"""Finds the law of an output: the statements that give it from other columns of the same row.

Each solver knows one kind of law. They are tried in turn, and the first that fits every row wins.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from algolearn.ir.expressions import Term, subterms
from algolearn.recovery.infer.memory.table import Table
from algolearn.recovery.transducer import Block, branches, guard
from algolearn.rows import Indices
from algolearn.synthesis.costs import is_threshold
from algolearn.synthesis.terms.building import ORDERS, operands_of
from algolearn.synthesis.terms.effort import NORMAL, QUICK, OutOfBudget, WorkBudget
from algolearn.synthesis.terms.evidence import FittedTerm, contradicts_itself, lacks_support
from algolearn.synthesis.terms.examples import Examples, at_rows
from algolearn.synthesis.terms.solver import Solver


@dataclass(frozen=True)
class LawRows:
    """The `rows` on which the target is to be given from the `offered` columns."""

    table: Table
    target: str
    offered: tuple[str, ...]
    rows: Indices
    # Each row's unit of evidence.
    unit: Indices
    work: float = 1
    # Whether logged reals are the very values that the program held, as amounts of money are.
    exact: bool = False

    @property
    def examples(self) -> Examples:
        return self.table.examples(self.offered, self.unit).take(self.rows)

    @property
    def wanted(self) -> list[object]:
        return at_rows(self.table[self.target].values, self.rows)

    def law(self, term: Term, guards: Sequence[tuple[Term, str]] = ()) -> Block:
        return (*(guard(test, reason) for test, reason in guards), *branches(self.target, term))


def find_law(rows: LawRows) -> Block | None:
    return next((law for solver in _SOLVERS if (law := solver(rows))), None)


def _term_law(rows: LawRows) -> Block | None:
    """The search that programs' logs have. It knows lists and texts, but no threshold."""
    examples, wanted = rows.examples, rows.wanted
    if contradicts_itself(examples, wanted):
        return None
    effort = NORMAL if rows.work > 1 else QUICK
    try:
        term = Solver(effort, WorkBudget(effort.work)).term(examples, wanted)
    except OutOfBudget:
        return None
    if term is None or lacks_support(FittedTerm(term, examples, wanted)):
        return None
    compared = (y for x in subterms(term) for y in operands_of(x, *ORDERS, "divide"))
    return None if any(is_threshold(y) for x in compared for y in subterms(x)) else rows.law(term)


_SOLVERS: Sequence[Callable[[LawRows], Block | None]] = (_term_law,)
