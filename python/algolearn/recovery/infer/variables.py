"""Adds to a log the numbers that the program keeps and the log lacks.

Where a quick fit leaves sites unexplained, their `clues` lead a search for `assignments`. A guess
counts once the usual search explains the clue with its help. It then becomes a column of the log,
and the fit is made again, which finds its assignments anew like those of any other variable. The
column is no evidence: a replay compares only what was logged.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from algolearn.files.object_columns import Objects, is_set
from algolearn.ir.expressions import Constant
from algolearn.logs.log import UNSET
from algolearn.logs.steps import filled
from algolearn.recovery.fit.explanation import Explainer, LogExplanation
from algolearn.recovery.fit.fitting import Fitting
from algolearn.recovery.fit.repair import has_stray_edges
from algolearn.recovery.fit.search_context import SearchContext
from algolearn.recovery.infer.assignments import (
    AssignmentSearch,
    Guess,
    Kind,
    columns_of,
    missed_rows,
    places_of,
)
from algolearn.recovery.infer.clues import Clue, beyond_plain_clauses, clues_of, open_sites
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.synthesis.terms.building import operands_of
from algolearn.synthesis.terms.effort import QUICK, ROUGH, SECOND, Effort, OutOfBudget, WorkBudget
from algolearn.synthesis.terms.evidence import contradicts_itself
from algolearn.synthesis.terms.solver import Solver

# How often the fit is made again, and how often a clue's runs are drawn.
_ROUNDS, _SAMPLES = 3, 3
# For all clues. One may take half.
_WORK = 3 * SECOND
_ROWS_LOOKED_AT = 1_000
# A guess that misses more of a clue than this is not worth a search for another use of it.
_MOST_MISSES = 0.25


def explain_with_variables(split: LogSplit) -> LogExplanation:
    """Variables are looked for before the thorough search, which takes far longer to fail.

    In a log that may have wrong rows they come last, since one could explain those away.
    """
    explainer = Explainer(SearchContext())
    first = explainer.first_fit(split)
    if first.was_run and not has_stray_edges(first):
        return _with_variables(split, first) or explainer.explain(split, first)
    explanation = explainer.explain(split, first)
    if explanation.repaired.wrong.any():
        return explanation
    return _with_variables(explanation.split, explanation.fitting) or explanation


def _with_variables(split: LogSplit, fitting: Fitting) -> LogExplanation | None:
    """None unless some variable leaves fewer sites unexplained."""
    if not (fewest := len(open_sites(fitting))):
        return None
    inference, best = _Inference(fitting), None
    for _ in range(_ROUNDS):
        if not inference.follow(clues_of(fitting)):
            break
        explainer, wider = Explainer(SearchContext(), trusted=True), inference.added_to(split)
        fitting = explainer.first_fit(wider)
        if (left := len(open_sites(fitting))) < fewest:
            best, fewest = (explainer, wider, fitting), left
    return best and best[0].explain(*best[1:])


class _Inference:
    """The guesses so far. They are made from the log as it was given."""

    def __init__(self, fitting: Fitting) -> None:
        self._fitting, self._places = fitting, list(places_of(fitting))
        self._guesses: list[Guess] = []
        self._columns: list[Mapping[str, Objects]] = []
        self._tried: set[tuple[object, ...]] = set()
        self._budget = WorkBudget(_WORK)

    def follow(self, clues: Sequence[Clue]) -> bool:
        """Says whether any guess came of them."""
        found = False
        for given in clues:
            clue = replace(given, graph=self._fitting.graphs[given.graph.rows.name])
            key = clue.graph.rows.name, clue.point, tuple(clue.wanted)
            if key in self._tried or self._budget.is_spent or not self._is_promising(clue):
                continue
            self._tried.add(key)
            telling = beyond_plain_clauses(clue)
            if self._explains(telling, self._columns, ROUGH):
                continue
            if self._columns and self._explains(clue, self._columns, QUICK):
                continue
            with suppress(OutOfBudget):
                found |= (is_solved := self._solve(clue, telling))
                # A plain clause may only have stood in for the variable's first value.
                if is_solved and not is_set(self._columns[-1][key[0]][clue.rows]).all():
                    self._solve(clue, clue)
        return found

    def _is_promising(self, clue: Clue) -> bool:
        """A branch says little and is often just hard, so it needs another sign of a variable."""
        if not clue.is_branch or self._guesses:
            return True
        few = clue.take(np.arange(min(len(clue.rows), _ROWS_LOOKED_AT)))
        return bool(clue.graph.idle) or contradicts_itself(few.examples, few.wanted)

    def _solve(self, clue: Clue, telling: Clue) -> bool:
        """A guess may be right on just the rows that it was scored on. Others then join those."""
        fitting, places = self._fitting, self._places
        missed: list[int] = []
        budget = WorkBudget(_WORK / 2, self._budget)
        for _ in range(_SAMPLES):
            search = AssignmentSearch(fitting, places, telling, missed, budget)
            found = search.best(self._guesses)
            if not found or found.misses > _MOST_MISSES * len(search.clue.rows):
                return False
            guess = self._tidied(replace(found.guess, clues=[*found.guess.clues, clue]))
            columns = columns_of(fitting, places, guess)
            if found.misses or not (more := missed_rows(telling, columns[clue.graph.rows.name])):
                break
            missed += more
        assert found is not None
        kept = [k for k, x in enumerate(self._guesses) if x.clues != found.guess.clues]
        known = [*(self._columns[k] for k in kept), columns]
        # An exact use may be one that only the thorough search finds.
        if is_sound := not (found.misses or more) or self._explains(clue, known, QUICK):
            self._guesses, self._columns = [*(self._guesses[k] for k in kept), guess], known
        return is_sound

    def _tidied(self, guess: Guess) -> Guess:
        """It is passed only to the functions that need it."""

        def at_clues(other: Guess) -> list[list[object]]:
            columns = columns_of(self._fitting, self._places, other)
            return [columns[x.graph.rows.name][x.rows].tolist() for x in guess.clues]

        if not any(x.kind is Kind.CALL for x in self._places):
            return guess
        wanted = at_clues(guess)
        for name in self._fitting.graphs:
            if at_clues(other := replace(guess, local=guess.local | {name})) == wanted:
                guess = other
        return guess

    def _explains(
        self, clue: Clue, columns: Sequence[Mapping[str, Objects]], effort: Effort
    ) -> bool:
        own = {f"<hidden {k}>": x[clue.graph.rows.name][clue.rows] for k, x in enumerate(columns)}
        offered = {name: x.tolist() for name, x in own.items() if is_set(x).any()}
        examples = clue.examples.take(np.arange(len(clue.rows)), offered)
        solver = Solver(effort, WorkBudget(effort.work), choices=0)
        with suppress(OutOfBudget):
            if clue.is_branch:
                return bool(solver.condition(examples, np.array(clue.wanted, bool)))
            return bool(solver.term(examples, clue.wanted))
        return False

    def added_to(self, split: LogSplit) -> LogSplit:
        log, functions = split.log, self._fitting.frames.functions
        variables, order, names = dict(log.variables), list(log.order), []
        for guess, columns in zip(self._guesses, self._columns, strict=True):
            name = next(x for x in _names(guess) if x not in (*variables, *log.function_names))
            names.append(name)
            variables[name] = filled(len(log), UNSET)
            for function, column in columns.items():
                steps, firsts = np.unique(functions[function].step, return_index=True)
                variables[name][steps] = column[firsts]
                if is_set(column).any():
                    order[log.function_names.index(function)] += (name,)
        wider = replace(log, variables=variables, order=tuple(order))
        return replace(split, log=wider, hidden=tuple(names))


def _names(guess: Guess) -> Iterator[str]:
    """For what the variable does."""
    updates = guess.updates.values()
    ways = {x.how for x in updates}
    loops = [x.term for x in updates if x.place.kind is Kind.LOOP]
    by_constants = all(isinstance(x.term, Constant) for x in updates if x.how != "=")
    roles = {
        "item": any(operands_of(x, "load_cell") for x in loops),
        "lowest": "min" in ways,
        "highest": "max" in ways,
        "index": loops or guess.is_position,
        "step": ways & {"*", "//"},
        "count" if by_constants else "total": ways & {"+", "-"},
        "given": any(x.place.kind is Kind.CALL for x in updates),
        "mode": all(isinstance(x.term, Constant) for x in updates),
        "saved": True,
    }
    name = next(x for x, holds in roles.items() if holds)
    yield name
    yield from (f"{name}_{k}" for k in count(2))
