"""Finds the law of an output: the statements that give it from other columns of the same row.

Each solver knows one kind of law. They are tried in turn, and the first that fits every row wins.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable, subterms, variables
from algolearn.recovery.infer.memory.table import FEW_VALUES, Table
from algolearn.recovery.transducer import Block, branches, guard, when
from algolearn.rows import Indices
from algolearn.synthesis.costs import is_threshold
from algolearn.synthesis.pieces import Failure, Formula, find_formula
from algolearn.synthesis.terms.building import ORDERS, is_among, negated, operands_of
from algolearn.synthesis.terms.effort import NORMAL, QUICK, OutOfBudget, WorkBudget
from algolearn.synthesis.terms.evidence import FittedTerm, contradicts_itself, lacks_support
from algolearn.synthesis.terms.examples import Examples, at_rows
from algolearn.synthesis.terms.solver import Solver
from algolearn.synthesis.words import laws as words
from algolearn.synthesis.words.open_cases import open_cases

# With more, two thresholds on one measure are likelier to be brackets.
_FEW_OUTCOMES = 3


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
    widely: bool = False

    @cached_property
    def examples(self) -> Examples:
        return self.table.examples(self.offered, self.unit).take(self.rows)

    @cached_property
    def wanted(self) -> list[object]:
        return at_rows(self.table[self.target].values, self.rows)

    def law(self, term: Term, guards: Sequence[tuple[Term, str]] = ()) -> Block:
        return (*(guard(test, reason) for test, reason in guards), *branches(self.target, term))


def find_law(rows: LawRows) -> Block | None:
    is_exact = rows.exact or not any(rows.table[x].rounded for x in rows.offered)
    if is_exact and contradicts_itself(rows.examples, rows.wanted):
        return None
    # A sum that wraps is also a formula in two pieces, which reads worse.
    is_a_word = {*map(type, wanted := rows.wanted)} == {int} and words.fills_a_word(wanted)
    solvers = dict.fromkeys([*([_word_law] if is_a_word else []), *_SOLVERS])
    return next((law for solver in solvers if (law := solver(rows))), None)


def formula_of(rows: LawRows) -> Formula | Failure:
    table = rows.table
    columns = [
        table[x].column(rows.rows) for x in (*rows.offered, rows.target) if table[x].is_scalar
    ]
    *columns, target = (replace(x, rounded=x.rounded and not rows.exact) for x in columns)
    # In a few long runs, or in a table, each different row is evidence.
    runs = None if table.responses.has_few_runs else rows.unit[rows.rows]
    return find_formula(columns, target, runs=runs, work=rows.work)


def _word_law(rows: LawRows) -> Block | None:
    budget = WorkBudget(math.inf) if rows.work > 1 else None
    term = words.find_law(rows.examples, rows.wanted, (), budget) if rows.widely else None
    return rows.law(term, list(open_cases(term, rows.examples))) if term else None


def _formula_law(rows: LawRows) -> Block | None:
    if not rows.table[rows.target].is_scalar or isinstance(found := formula_of(rows), Failure):
        return None
    key = _key_of_thresholds(found.term, rows)
    return (key and _by_category(rows, key)) or rows.law(
        found.term, [(x.test, x.reason) for x in found.guards]
    )


def _key_of_thresholds(term: Term, rows: LawRows) -> str | None:
    """The column of texts on which a threshold of the term depends, if there is one."""
    sides = (operands_of(x, *ORDERS) for x in set(subterms(term)))
    measures = Counter(x[0] for x in sides if x and isinstance(x[1], Constant))
    outcomes = len(rows.table[rows.target].coded[0])
    keys = (
        x for x in variables(term) if str in rows.table[x].kinds and len(rows.table[x].coded[0]) > 2
    )
    is_split = any(x > 1 for x in measures.values()) and outcomes <= _FEW_OUTCOMES
    return next(reversed([*keys]), None) if is_split else None


def _by_category(rows: LawRows, key: str) -> Block | None:
    """Where two kinds have prices of their own, no row of one tells the price of a third."""
    labels, codes = rows.table[key].coded
    arms = {}
    for code in np.unique(codes[rows.rows]).tolist():
        found = formula_of(replace(rows, rows=rows.rows[codes[rows.rows] == code]))
        if isinstance(found, Failure):
            return None
        arms[labels[code]] = rows.law(found.term, [(x.test, x.reason) for x in found.guards])
    *others, block = arms.values()
    for label, arm in reversed([*zip(arms, others, strict=False)]):
        block = when(is_among(Variable(key), [label]), *arm, otherwise=block)
    unseen = negated(is_among(Variable(key), list(arms)))
    return guard(unseen, f"no row has this value of `{key}`"), *block


def _term_law(rows: LawRows) -> Block | None:
    """The search that programs' logs have. It knows lists and texts, but no threshold."""
    series = [rows.table[x] for x in (*rows.offered, rows.target)]
    has_sequences = any(
        x.numbers is None and len(set(map(repr, x.values))) > FEW_VALUES for x in series
    )
    if not rows.widely or not (has_sequences or (rows.work > 1 and not series[-1].rounded)):
        return None
    examples, wanted = rows.examples, rows.wanted
    effort = NORMAL if rows.work > 1 and has_sequences else QUICK
    try:
        term = Solver(effort, WorkBudget(effort.work)).term(examples, wanted)
    except OutOfBudget:
        return None
    if term is None or lacks_support(FittedTerm(term, examples, wanted)):
        return None
    compared = (y for x in subterms(term) for y in operands_of(x, *ORDERS, "divide"))
    if any(is_threshold(y) for x in compared for y in subterms(x)):
        return None
    return rows.law(term, list(open_cases(term, examples)))


_SOLVERS: Sequence[Callable[[LawRows], Block | None]] = (_formula_law, _word_law, _term_law)
