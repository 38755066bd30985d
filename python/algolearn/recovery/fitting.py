"""Fits a program to a log in which runs may be cut off and rows may be wrong.

A rough program, whose terms may miss some rows, shows which rows are wrong. The final one is fitted
exactly, to the log with those rows mended.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from algolearn.ir.expressions import Constant, Term
from algolearn.recovery.draft import Draft, by_edge, fit_draft
from algolearn.recovery.faults import Faults, find_faults
from algolearn.recovery.log import Log
from algolearn.recovery.updates import fits, rough_term, unexplained
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.learner import explained
from algolearn.synthesis.rule import Rule
from algolearn.synthesis.table import distinct_rows

# With fewer distinct starts than this, what looks like a fixed starting value may be chance.
_STARTS_FOR_A_CONSTANT, _STARTS_FOR_A_TERM = 4, 10


def fit_program(log: Log, given: Mapping[int, Rule], report: Callable[[int, int], object]) -> Draft:
    """`given` are rules that have been fitted to these rows already."""
    decisions = ~log.held_out & (~log.set_aside | _true_ends(log))
    if (decisions & log.set_aside).any():
        given = {}
    # Where a successor is not the next row's state, either row may be the wrong one.
    broken = ~log.last & (log.successor != np.roll(log.state, -1))
    draft = fit_draft(log, decisions & ~broken & ~np.roll(broken, 1), True, given, report)
    faults = find_faults(log, draft)
    if (faults.wrong | faults.departures).any() or any(map(unexplained, draft.actions.values())):
        broken = ~log.last & (faults.mended.successor != np.roll(faults.mended.state, -1))
        decisions &= ~broken & ~faults.excused & ~_unsupported(faults)
        decisions &= ~(faults.wrong & log.last)
        draft = fit_draft(faults.mended, decisions, False, {}, report)
        faults = find_faults(log, draft)
    return replace(draft, starting=_starting_values(faults, draft))


def _true_ends(log: Log) -> Mask:
    """The rows that were set aside as cut off, but for whose end a condition accounts."""
    ends = np.zeros(len(log), bool)
    # Runs of one length that stop in several states stop for the logger, whatever counts steps.
    limited = log.longest & (len(np.unique(log.state[log.longest])) > 1)
    for state in np.unique(log.state[log.set_aside]):
        rows = ~log.held_out & (log.state == state) & (~log.last | log.set_aside) & ~limited
        if rows.any():
            ends[rows] = explained(log.features[rows], log.set_aside[rows], log.run[rows])
    return ends


def _unsupported(faults: Faults) -> Mask:
    """The departures that too few runs share for anything to be learned from them."""
    log, lone = faults.mended, np.zeros(len(faults.mended), bool)
    for _, rows in by_edge(log.state, log.successor, np.flatnonzero(faults.departures)):
        lone[rows] = len(np.unique(log.run[rows])) < LEAST_SUPPORT
    return lone


def _starting_values(faults: Faults, draft: Draft) -> dict[int, Term]:
    """The variables whose first value is a constant, or follows from earlier variables.

    The others are the parameters.
    """
    log = faults.mended
    usable = log.first & (log.state == draft.start) & ~log.held_out
    rows = np.flatnonzero(usable & ~faults.excused & ~faults.departures)
    rows = rows[distinct_rows(log.features[rows])[0]]
    starts, steps = log.features[rows], np.flatnonzero(~log.last)
    changes = (log.features[steps] != log.features[steps + 1]).any(axis=0)
    # The runs that surely have their first rows, if that is most of them.
    whole = ~log.at_head[rows] | (2 * log.at_head[rows].sum() > len(rows))
    values: dict[int, Term] = {}
    for column, target in enumerate(starts.T if len(rows) >= _STARTS_FOR_A_CONSTANT else ()):
        free = [j for j in range(column) if j not in values]
        if (target == target[0]).all():
            values[column] = Constant(int(target[0]))
        elif len(rows) >= _STARTS_FOR_A_TERM and (
            term := rough_term(starts[whole], free, target[whole], most=2)
        ):
            others = ~fits(term, starts, target)
            varied = len(distinct_rows(starts[:, free])[0]) >= _STARTS_FOR_A_TERM
            # A run that lacks its first rows starts at other values, but only of what changes.
            odd = np.count_nonzero(others & ~log.at_head[rows])
            borne_out = not others.any() or (changes[column] and odd < LEAST_SUPPORT)
            if borne_out and (varied or isinstance(term, Constant)):
                values[column] = term
    return values
