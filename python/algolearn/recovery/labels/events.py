"""What one function's frames show with no states: changes in order, and the updates behind them.

A step that changes nothing fits any statement, so those are left out, whether the log has them or
not. An assignment of the value that a variable has already is then silent, and is put back later.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algolearn.recovery.fitting import Memory
from algolearn.recovery.frames import Frames
from algolearn.recovery.graphs import changes_between
from algolearn.recovery.labels.columns import column_codes
from algolearn.recovery.replay import action_of, unshared
from algolearn.recovery.sequencing import written_by
from algolearn.recovery.statements import Assign, Return, Statement, mapped, nested, terms_of
from algolearn.recovery.updates import Change, find_action
from algolearn.rows import Indices
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.building import cost, operands_of
from algolearn.synthesis.terms.effort import NORMAL, QUICK, ROUGH, Budget, Effort, OutOfBudget
from algolearn.synthesis.terms.examples import Examples, picked, same, some
from algolearn.synthesis.terms.solver import Solver
from algolearn.traces.log import UNSET
from algolearn.traces.steps import is_set, numbered

_ROWS, _FEW_ROWS, _FEWEST_ROWS, _DRAWS = 200, 8, 4, 24
_MOST_UPDATES, _MOST_RESULTS, _LEAST_SHARE = 80, 8, 0.35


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

    def __init__(self, frames: Frames, function: str, chosen: Mask, memory: Memory) -> None:
        """`chosen` says which runs to learn from."""
        log = self.log = frames.log
        self._memory, self.function = memory, function
        number = log.function_names.index(function)
        self.names = log.variables_of(number)
        calls: dict[int, tuple[str, ...]] = {}
        for frame in np.flatnonzero(frames.caller_step >= 0).tolist():
            step = int(frames.caller_step[frame])
            calls[step] = (*calls.get(step, ()), frames.name_of(frame))
        own = (log.function == number) & chosen[log.run]
        after = np.flatnonzero(own & (log.previous >= 0))
        before = log.previous[after]
        changed = np.array(
            [changes_between(log.variables[x][before], log.variables[x][after]) for x in self.names]
        )
        changed = changed.reshape(len(self.names), len(after))
        kept = changed.any(axis=0) | np.isin(before, list(calls))
        lasts = frames.last_step[own[frames.last_step]]
        returning = lasts[is_set(log.returned[lasts])]
        kinds = np.repeat([0, 1, 2], [kept.sum(), len(returning), len(lasts)])
        before, after = (np.concatenate([x[kept], returning, lasts]) for x in (before, after))
        order = np.lexsort((kinds, after, frames.of_step[after]))
        self.before, self.after = before[order], after[order]
        self.results, self.ends = kinds[order] == 1, kinds[order] == 2
        self.changed = np.hstack(
            [changed[:, kept], np.zeros((len(self.names), np.count_nonzero(kinds)), bool)]
        )[:, order]
        self.calls = [
            () if kind else calls.get(step, ())
            for step, kind in zip(self.before.tolist(), kinds[order], strict=True)
        ]
        self.frame = frames.of_step[self.after]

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
        nothing, symbols = np.zeros(len(self), bool), []
        kinds, kind = numbered(self.calls)
        symbols += [Symbol((), calls, kind == k, nothing) for k, calls in enumerate(kinds) if calls]
        covered = self.ends | self.results | np.array(list(map(bool, self.calls)), bool)
        new = (
            own & ~is_set(self.log.variables[x][self.before])
            for x, own in zip(self.names, self.changed, strict=True)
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
        log, left, nothing = self.log, self.results.copy(), np.zeros(len(self), bool)
        rows = np.flatnonzero(self.results)
        costs = {
            name: 1 for name in self.names if is_set(log.variables[name][self.after[rows]]).any()
        }
        examples = Examples(costs, log.run, log.variables).take(self.after[rows])
        wanted = log.returned[self.after[rows]].tolist()
        for _ in range(_MOST_RESULTS):
            if not left.any():
                return
            own = np.flatnonzero(left[rows])
            group = own[context[rows][own] == np.bincount(context[rows][own]).argmax()]
            draws = (
                own,
                group,
                *(some(group, _FEW_ROWS - k % 4, seed=k) for k in range(_DRAWS // 2)),
            )
            solver = Solver(ROUGH, Budget(math.inf), choices=0)
            terms = {solver.term(examples.take(x), picked(wanted, x)): None for x in draws}
            hits = {term: examples.hits(term, wanted) for term in terms if term}
            best = max(hits, key=lambda x: hits[x][own].sum() / (cost(x) + 3), default=None)
            if best is None or hits[best][group].mean() < _LEAST_SHARE:
                break
            matches = nothing.copy()
            matches[rows] = hits[best]
            left &= ~matches
            yield Symbol([Return(best)], (), matches, nothing)
        if left.any():
            yield Symbol([Return(None)], (), left, nothing)

    def _update(self, group: Indices, covered: Mask) -> Symbol | None:
        """One that explains much of the group, which has the same changes before and after it."""
        best, gain = None, 0
        for rows, effort, choices in self._attempts(group):
            if best and (
                effort is not ROUGH
                or best.matches[group].mean() > (0.9 if len(rows) > _FEWEST_ROWS else 0)
            ):
                break
            if statements := self._fitted(rows, effort, choices):
                matches = self._matches(statements)
                # `i = (i + 1) % n` more likely stands for `i += 1` and `i = 0` than for itself.
                plain = mapped(statements, lambda x: (operands_of(x, "modulo") or [x])[0])
                if plain != statements and (own := self._matches(plain))[group].mean() > 0.5:
                    statements, matches = plain, own
                worth = (matches & ~covered).sum() - sum(map(cost, terms_of(statements))) / 100
                # What fits a few rows that were drawn must fit many more.
                if worth > gain and (len(rows) > _FEW_ROWS or matches[group].mean() > _LEAST_SHARE):
                    best, gain = Symbol(statements, (), matches, matches), worth
        return best

    def _attempts(self, group: Indices) -> Iterator[tuple[Indices, Effort, int]]:
        yield some(group, _ROWS), QUICK, 0
        if len(group) > _FEW_ROWS:
            for draw in range(_DRAWS):
                yield some(group, max(_FEW_ROWS - draw // 2, _FEWEST_ROWS), seed=draw), ROUGH, 0
        yield some(group, _ROWS), QUICK, 2
        yield some(group, _ROWS), NORMAL, 2

    def _fitted(self, rows: Indices, effort: Effort, choices: int) -> list[Statement] | None:
        log, before = self.log, self.before[rows]
        costs = {name: 1 for name in self.names if is_set(log.variables[name][before]).all()}
        examples = Examples(costs, log.run, log.variables).take(before)
        changes = {
            name: Change(log.variables[name][self.after[rows]].tolist(), own[rows])
            for name, own in zip(self.names, self.changed, strict=True)
        }
        budget = Budget(2 * effort.work, self._memory.budgets[effort.thorough])
        try:
            statements = find_action(
                Solver(effort, budget, choices=choices), examples, changes, levels=0
            )
        except OutOfBudget:
            return None
        if any(isinstance(x, Assign) and x.value is None for x in nested(statements)):
            return None
        return statements

    def _outcomes(self, statements: Sequence[Statement], rows: Indices, steps: Indices) -> Mask:
        """On which of these events the update leads to the memory of that step."""
        action, log = action_of(statements), self.log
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
        calling = np.array(list(map(bool, self.calls)), bool)
        return self._outcomes(
            statements, np.flatnonzero(~others & ~self.ends & ~self.results & ~calling), self.after
        )

    def _silent(self, statements: Sequence[Statement]) -> Mask:
        return self._outcomes(statements, np.arange(len(self)), self.before)
