"""What all the searches of one recovery share.

They draw on the same budgets, so the whole recovery is bounded. They also share their results: a
term that was found at one site is offered cheaply at the others, and is tried first when its own
site is fitted again to more rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from algolearn.ir.expressions import Constant, Term, subterms
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.synthesis.terms.building import operands_of
from algolearn.synthesis.terms.effort import SECOND, Effort, WorkBudget
from algolearn.synthesis.terms.evidence import FittedTerm
from algolearn.synthesis.terms.pricing import constant_cost, cost
from algolearn.synthesis.terms.solver import Solver
from algolearn.synthesis.words.spelling import Helper
from algolearn.synthesis.words.tables import look_ups

_QUICK_WORK = 2 * SECOND
_THOROUGH_WORK = 5 * SECOND
_WORK_FOR_A_ROW = 4_000
# A site may take this many times the work of one term.
_TERMS_IN_A_SITE = 2
# The terms with these operations are worth offering at other sites.
_REUSED = (
    "load_cell",
    "add",
    "subtract",
    "multiply",
    "divide",
    "modulo",
    "true_divide",
    "absolute",
    "minimum",
    "maximum",
    "bit_and",
    "bit_or",
    "bit_xor",
    "shift_left",
    "shift_right",
    "apply",
    "make_tuple",
    "round",
)


class FittingSite(NamedTuple):
    """A place that needs terms: what happens at a point, or on the way from it to `target`."""

    function: str
    point: ProgramPoint
    target: ProgramPoint | None = None


@dataclass
class SearchContext:
    """What the fits of one recovery share: the budget, and the terms found for each site so far."""

    # Quick searches have their own budget, so that an easy site never fails for a hard one's sake.
    quick: WorkBudget = field(default_factory=lambda: WorkBudget(_QUICK_WORK))
    tabulating: WorkBudget = field(default_factory=lambda: WorkBudget(_QUICK_WORK))
    thorough: WorkBudget = field(default_factory=lambda: WorkBudget(_THOROUGH_WORK))
    earlier: dict[FittingSite, list[Term]] = field(default_factory=dict)
    # The sites that a search of some effort failed on, with the rows and known terms that it had.
    failures: set[tuple[FittingSite, Effort, int, int]] = field(default_factory=set)
    known: dict[str, dict[Term, None]] = field(default_factory=dict)
    constants: dict[Term, None] = field(default_factory=dict)
    # The decimals of the variables whose reals are taken to have been rounded.
    rounded: dict[str, int] = field(default_factory=dict)

    def budget(self, effort: Effort) -> WorkBudget:
        if effort.thorough:
            return self.thorough
        return self.tabulating if effort.tabulates else self.quick

    def solver(self, site: FittingSite, effort: Effort, rows: int) -> Solver:
        # Checking on all rows comes on top, or a long log would fail where a short one does not.
        whole = self.budget(effort)
        checking = _WORK_FOR_A_ROW * rows
        if whole.left > 0:
            whole.left += checking
        effort = replace(effort, work=effort.work + checking / 2)
        if any(map(look_ups, self.earlier.get(site, ()))):
            effort = replace(effort, tabulates=True)
        budget = WorkBudget(_TERMS_IN_A_SITE * effort.work, whole)
        known = [*self.constants, *self.known.get(site.function, ())]
        return Solver(effort, budget, known, self.earlier.get(site, ()), rounded=self.rounded)

    def learn(self, site: FittingSite, fitted_terms: Sequence[FittedTerm]) -> None:
        self.earlier[site] = sorted(dict.fromkeys(x.term for x in fitted_terms), key=cost)
        known = self.known.setdefault(site.function, {})
        for part in (part for term in self.earlier[site] for part in subterms(term)):
            if isinstance(part, Constant) and isinstance(part.value, Helper):
                continue
            if isinstance(part, Constant) and constant_cost(part.value) > 2:
                self.constants[part] = None
            elif operands_of(part, *_REUSED) and cost(part) > 2:
                known[part] = None
