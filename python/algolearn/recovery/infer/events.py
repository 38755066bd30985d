"""What one function's frames show with no states: changes in order, and the updates behind them.

A step that changes nothing fits any statement, so those are left out, whether the log has them or
not. An assignment of the value that a variable has already is then silent, and is put back later.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algolearn.files.object_columns import is_set, numbered
from algolearn.ir.expressions import Term
from algolearn.logs.log import UNSET
from algolearn.recovery.fit.search_context import SearchContext
from algolearn.recovery.fit.updates import Change, find_action
from algolearn.recovery.observe.frames import Frames
from algolearn.recovery.observe.observed_graph import changes_between
from algolearn.recovery.statements import (
    ReturnStatement,
    Statement,
    terms_of,
    unexplained_assignments,
    written_by,
)
from algolearn.recovery.verify.interpreter import action_of
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import column_codes
from algolearn.synthesis.terms.coincidence import may_be_chance
from algolearn.synthesis.terms.effort import NORMAL, QUICK, ROUGH, Effort, OutOfBudget, WorkBudget
from algolearn.synthesis.terms.examples import Examples, at_rows, subsample
from algolearn.synthesis.terms.pricing import constant_cost, cost
from algolearn.synthesis.terms.solver import Solver, rough_solver
from algolearn.synthesis.terms.values import NUMBERS, same, unshared

# The kinds of event, in the order in which a step has them.
_CHANGE, _RESULT, _END = range(3)
_ROWS = 200
_FEW_ROWS = 8
_FEWEST_ROWS = 4
_DRAWS = 24
_MOST_UPDATES = 80
_MOST_RESULTS = 8
# An update must explain this share of its group, or this many times the rows that it was fitted to.
_LEAST_SHARE = 0.35
_BEYOND = 3


@dataclass(frozen=True)
class Symbol:
    """A kind of event: an update, some calls, or unexplained changes to some variables.

    `matches` has the events that it may be, and `silent` those before which it changes nothing.
    """

    statements: Sequence[Statement]
    calls: tuple[str, ...]
    matches: Mask
    silent: Mask


class Events:
    """Each leads from step `before` to step `after`. A frame's last are its result and end."""

    def __init__(
        self, frames: Frames, function: str, chosen: Mask, search_context: SearchContext
    ) -> None:
        """`chosen` says which runs to learn from."""
        log = self.log = frames.log
        self._search_context = search_context
        number = log.function_names.index(function)
        self.names = log.variables_of(number)
        calls: dict[int, tuple[str, ...]] = {}
        for frame in np.flatnonzero(frames.caller_step >= 0).tolist():
            step = int(frames.caller_step[frame])
            calls[step] = (*calls.get(step, ()), frames.name_of(frame))
        included = (log.function == number) & chosen[log.run]
        after = np.flatnonzero(included & (log.previous >= 0))
        before = log.previous[after]
        changed = np.array(
            [changes_between(log.variables[x][before], log.variables[x][after]) for x in self.names]
        )
        changed = changed.reshape(len(self.names), len(after))
        kept = changed.any(axis=0) | np.isin(before, list(calls))
        lasts = frames.last_step[included[frames.last_step]]
        returning = lasts[is_set(log.returned[lasts])]
        kinds = np.repeat([_CHANGE, _RESULT, _END], [kept.sum(), len(returning), len(lasts)])
        before, after = (np.concatenate([x[kept], returning, lasts]) for x in (before, after))
        order = np.lexsort((kinds, after, frames.of_step[after]))
        self.before = before[order]
        self.after = after[order]
        self.results = kinds[order] == _RESULT
        self.ends = kinds[order] == _END
        self.changed = np.hstack(
            [changed[:, kept], np.zeros((len(self.names), len(returning) + len(lasts)), bool)]
        )[:, order]
        self.calls = [
            calls.get(step, ()) if kind == _CHANGE else ()
            for step, kind in zip(self.before.tolist(), kinds[order], strict=True)
        ]
        self.frame = frames.of_step[self.after]
        calling = np.array(list(map(bool, self.calls)), bool)
        self._updating = ~(self.ends | self.results | calling)

    def __len__(self) -> int:
        return len(self.after)

    @cached_property
    def _variables(self) -> list[dict[str, object]]:
        columns = (self.log.variables[name][self.before].tolist() for name in self.names)
        return [
            {x: y for x, y in zip(self.names, row, strict=True) if y is not UNSET}
            for row in zip(*columns, strict=True)
        ]

    def symbols(self) -> list[Symbol]:
        """Enough of them to match every event but the ends."""
        nothing = np.zeros(len(self), bool)
        symbols = []
        kinds, kind = numbered(self.calls)
        symbols += [Symbol((), calls, kind == k, nothing) for k, calls in enumerate(kinds) if calls]
        covered = ~self._updating
        new = (
            changed & ~is_set(self.log.variables[x][self.before])
            for x, changed in zip(self.names, self.changed, strict=True)
        )
        signature = column_codes(np.vstack([self.changed, covered, *new]))
        context = column_codes([np.roll(signature, 1), signature, np.roll(signature, -1)])
        width = self.changed.sum(axis=0)
        while not covered.all():
            # An update of several variables goes first, since it may show in only some of them.
            left = ~covered & (width == width[~covered].max())
            group = np.flatnonzero(left & (context == np.bincount(context[left]).argmax()))
            alike = ~covered & (signature == signature[group[0]])
            symbol = self._update(group, covered) if len(symbols) < _MOST_UPDATES else None
            symbols.append(symbol or Symbol((), (), alike, nothing))
            covered = covered | symbols[-1].matches
        symbols = [
            replace(x, silent=self._silent(x.statements)) if x.statements else x for x in symbols
        ]
        return [*symbols, *self._results(np.roll(signature, 1))]

    def _results(self, context: Indices) -> Iterator[Symbol]:
        """A function may return different things from different places."""
        log = self.log
        left = self.results.copy()
        nothing = np.zeros(len(self), bool)
        rows = np.flatnonzero(self.results)
        costs = {
            name: 1 for name in self.names if is_set(log.variables[name][self.after[rows]]).any()
        }
        examples = Examples(costs, log.run, log.variables).take(self.after[rows])
        wanted = log.returned[self.after[rows]].tolist()
        for _ in range(_MOST_RESULTS):
            if not left.any():
                return
            pending = np.flatnonzero(left[rows])
            group = pending[context[rows][pending] == np.bincount(context[rows][pending]).argmax()]
            draws = (
                pending,
                group,
                *(subsample(group, _FEW_ROWS - k % 4, seed=k) for k in range(_DRAWS // 2)),
            )
            solver = rough_solver()
            terms = {solver.term(examples.take(x), at_rows(wanted, x)): None for x in draws}
            hits = {term: examples.hits(term, wanted) for term in terms if term}
            best = max(hits, key=lambda x: hits[x][pending].sum() / (cost(x) + 3), default=None)
            if best is None or hits[best][group].mean() < _LEAST_SHARE:
                break
            matches = nothing.copy()
            matches[rows] = hits[best]
            left &= ~matches
            yield Symbol([ReturnStatement(best)], (), matches, nothing)
        if left.any():
            yield Symbol([ReturnStatement(None)], (), left, nothing)

    def _update(self, group: Indices, covered: Mask) -> Symbol | None:
        """One that explains much of the group, which has the same changes before and after it."""
        best, gain = None, 0.0
        tried = set()
        for rows, effort, choices in self._attempts(group):
            if best and (effort is not ROUGH or best.matches[group].mean() > 0.9):
                break
            statements = self._fitted(rows, effort, choices)
            if not statements or tuple(statements) in tried:
                continue
            tried.add(tuple(statements))
            matches = self._matches(statements)
            terms = list(terms_of(statements))
            matching = self._examples(subsample(np.flatnonzero(matches), _ROWS))
            # What fits a few rows that were drawn must fit many more.
            borne_out = matches[group].sum() >= min(_LEAST_SHARE * len(group), _BEYOND * len(rows))
            worth = (matches & ~covered).sum() - sum(map(cost, terms)) / 100
            if (
                worth > gain
                and borne_out
                and (choices or not any(_hides_a_branch(x, matching) for x in terms))
            ):
                best, gain = Symbol(statements, (), matches, matches), worth
        return best

    def _attempts(self, group: Indices) -> Iterator[tuple[Indices, Effort, int]]:
        yield subsample(group, _ROWS), QUICK, 0
        if len(group) > _FEW_ROWS:
            orders = self._orders(group)
            rng = np.random.default_rng(0)
            for draw in range(_DRAWS):
                size = max(_FEW_ROWS - draw // 2, _FEWEST_ROWS)
                if draw % 2 and orders:
                    start = rng.integers(len(group) - size + 1)
                    yield orders[draw // 2 % len(orders)][start : start + size], ROUGH, 0
                else:
                    yield subsample(group, size, seed=draw), ROUGH, 0
        yield subsample(group, _ROWS), QUICK, 2
        yield subsample(group, _ROWS), NORMAL, 2

    def _orders(self, group: Indices) -> list[Indices]:
        """The events, sorted by each number. Neighbours there are likely to share their update."""
        columns = (self.log.variables[name][self.after[group]] for name in self.names)
        return [group[np.argsort(x)] for x in columns if set(map(type, x)) <= NUMBERS]

    def _examples(self, rows: Indices) -> Examples:
        log, before = self.log, self.before[rows]
        costs = {name: 1 for name in self.names if is_set(log.variables[name][before]).all()}
        return Examples(costs, log.run, log.variables).take(before)

    def _fitted(self, rows: Indices, effort: Effort, choices: int) -> list[Statement] | None:
        changes = {
            name: Change(self.log.variables[name][self.after[rows]].tolist(), changed[rows])
            for name, changed in zip(self.names, self.changed, strict=True)
        }
        budget = WorkBudget(2 * effort.work, self._search_context.budget(effort))
        try:
            statements = find_action(
                Solver(effort, budget, choices=choices), self._examples(rows), changes, levels=0
            )
        except OutOfBudget:
            return None
        return None if unexplained_assignments(statements) else statements

    def _outcomes(self, statements: Sequence[Statement], rows: Indices, steps: Indices) -> Mask:
        """On which of these events the update leads to the memory of that step."""
        action = action_of(statements)
        log = self.log
        written = list({name for x in statements for name in written_by(x)} & {*self.names})
        edited = {name for x in statements for name in written_by(x, rebinding=False)}
        outcomes = np.zeros(len(self), bool)
        for row, *wanted in zip(
            rows.tolist(), *(log.variables[x][steps[rows]].tolist() for x in written), strict=True
        ):
            variables = self._variables[row].copy()
            try:
                variables.update({name: unshared(variables[name]) for name in edited})
                action(variables)
            except Exception:
                continue
            outcomes[row] = same([variables[name] for name in written], wanted)
        return outcomes

    def _matches(self, statements: Sequence[Statement]) -> Mask:
        written = {name for x in statements for name in written_by(x)}
        others = self.changed[[name not in written for name in self.names]].any(axis=0)
        return self._outcomes(statements, np.flatnonzero(self._updating & ~others), self.after)

    def _silent(self, statements: Sequence[Statement]) -> Mask:
        return self._outcomes(statements, np.arange(len(self)), self.before)


def _hides_a_branch(term: Term, examples: Examples) -> bool:
    """Two constants are two updates, however one long term may give them both."""
    values = examples.values(term)
    two = set(map(type, values)) <= {int, float} and len(set(values)) == 2
    return (two and cost(term) > 2 * max(map(constant_cost, values))) or may_be_chance(
        term, examples
    )
