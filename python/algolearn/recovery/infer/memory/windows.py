"""What the recent rows add up to: the sums, means, extremes and medians of windows.

A window has the last few rows, or those of the last few seconds, or those since a period began, or
those with this row's key. Every size is worked out at once from a matrix of earlier rows, and the
few that tell most about the output are written as variables.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, product

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable, variables
from algolearn.recovery.infer.memory import earlier
from algolearn.recovery.infer.memory.doubt import VIEWS, flags_of
from algolearn.recovery.infer.memory.registers import Progress
from algolearn.recovery.infer.memory.table import Inquiry, Proposal, Table
from algolearn.recovery.statements import Assignment
from algolearn.recovery.transducer import Definition, assign, when
from algolearn.recovery.write.printing import term_text
from algolearn.synthesis.pieces.table import Floats
from algolearn.synthesis.terms.building import (
    NONE,
    ONE,
    ZERO,
    cell,
    literal,
    negated,
    op,
    operands_of,
    sliced,
)

_SIZES = (*range(2, 13), 14, 15, 16, 20, 24, 25, 30, 32, 40, 48, 50, 60)
_LONGEST_MEDIAN = 11
# Spans of time, in any unit: people choose round numbers, and whole minutes, hours and days.
_SPANS = sorted(
    {x * 10**k for x in (*range(1, 10), 12, 15, 25, 45) for k in range(8)}
    | {0.1, 0.2, 0.25, 0.5, 14, 24, 180, 240, 1800, 3600, 7200, 86_400, 604_800, 3_600_000}
)
_MOST_SIGNALS, _TURNS = 10, 4
# A window is proposed if it is among the best few, and leaves at most this share of the bits.
_PROPOSED, _PROMISING = 3, 0.7

# A column on the log's first rows, and what adds its variables to the table, in each way to start.
_Candidate = tuple[Floats, Callable[[], Iterator[tuple[str, ...]]]]


def windows(inquiry: Inquiry) -> Iterator[Proposal]:
    """If no window will do alone, a second is sought with the best in view, and so on in turn."""
    table, progress = inquiry.table, Progress.of(inquiry.notes)
    if not table[inquiry.target].is_scalar:
        return
    hidden: tuple[str, ...] = ()
    for _ in range(_TURNS):
        doubts = dict.fromkeys(progress.doubt(inquiry, view, hidden) for view in VIEWS)
        if not (open_doubts := [x for x in doubts if x.bits]):
            return
        count, shares = int(open_doubts[0].rows.max()) + 1, []
        signals = islice(_signals(table, count), _MOST_SIGNALS)
        for column, add in chain(
            *(x.candidates() for x in signals), _held_texts(table, count, table.inputs)
        ):
            shares.append((min(x.bits_with(column) / x.bits for x in open_doubts), add))
        best = [add for x, add in sorted(shares, key=lambda x: x[0])[:_PROPOSED] if x < _PROMISING]
        for add in best:
            for names in add():
                yield Proposal((*hidden, *names))
                if not inquiry.is_explained():
                    yield Proposal((*names, *open_doubts[0].offered))
            if inquiry.is_explained():
                break
        if not best or inquiry.is_explained():
            return
        hidden = next(best[0]())[:1]


def repeated_texts(inquiry: Inquiry) -> Iterator[Proposal]:
    """An output may give back a text that some earlier event stored."""
    table = inquiry.table
    if not table[inquiry.target].is_scalar:
        return
    labels, codes = table[inquiry.target].coded
    for name in (x for x in table.inputs if str in table[x].kinds and table[x].is_scalar):
        own = {x: k for k, x in enumerate(table[name].coded[0])}
        if len(own.keys() & {*labels}) > 2:
            wanted = np.array([own.get(x, -1) for x in labels])[codes]
            for column, add in _held_texts(table, len(table), [name]):
                if (column == wanted)[wanted >= 0].mean() > _PROMISING:
                    yield from map(Proposal, add())


def _signals(table: Table, count: int) -> Iterator["_Signal"]:
    clocks = earlier.clocks(table)
    for name in (x for x in (*table.inputs, *table.targets) if x not in clocks):
        series, late = table[name], name in table.targets
        if series.numbers is not None:
            yield _Signal(table, name, Variable(name), series.numbers[:count], late)
        if (series.is_label and set(series.coded[0]) != {0, 1}) or bool in series.kinds:
            for test, holds in flags_of(series):
                yield _Signal(table, "events", op("int", test), holds[:count].astype(float), late)
                if len(series.coded[0]) == 2:
                    other = op("int", negated(test))
                    yield _Signal(table, "events", other, (~holds[:count]).astype(float), late)
    if clocks or _keys(table):
        yield _Signal(table, "rows", ONE, np.ones(count), False)


def _held_texts(table: Table, count: int, names: Sequence[str]) -> Iterator[_Candidate]:
    """A text as it was at the last event of some kind. Registers hold only numbers."""

    def add(name: str, test: Term) -> Iterator[tuple[str, ...]]:
        update = when(test, assign("<held>", Variable(name)))
        meaning = f"`{name}` of the last row with `{term_text(test)}`"
        yield (table.add(Definition("<held>", (), update, NONE, meaning), wish=f"held_{name}"),)

    rows = np.arange(count)
    firsts = rows - table.responses.position[:count]
    for name in (x for x in names if str in table[x].kinds and table[x].is_scalar):
        for other in (x for x in (*table.inputs, *table.targets) if x != name):
            for test, holds in flags_of(table[other]):
                last = np.maximum.accumulate(np.append(-1, np.where(holds[:count], rows, -1)))[:-1]
                codes = np.where(last >= firsts, table[name].coded[1][last], -1)
                yield codes.astype(float), partial(add, name, test)


def _keys(table: Table) -> list[str]:
    """The inputs that may name a user or an account: each value comes many times."""
    own = (table[x] for x in table.inputs if table[x].kinds <= {str, int})
    return [x.name for x in own if 2 < len(x.coded[0]) < len(table) / 10]


@dataclass(frozen=True, eq=False)
class _Signal:
    """A number on each row. A `late` one is an output, so no window has its own row's."""

    table: Table
    word: str
    term: Term
    values: Floats
    late: bool

    def _back(self, values: Floats) -> Floats:
        """Its row k has the values of k rows ago, or NaN before a run's start."""
        lags, rows = np.arange(_SIZES[-1] + 1)[:, None], np.arange(len(values))
        within = lags <= self.table.responses.position[: len(values)]
        return np.where(within, values[np.maximum(rows - lags, 0)], np.nan)

    @cached_property
    def _earlier(self) -> Floats:
        return self._back(self.values)

    @property
    def _is_count(self) -> bool:
        return bool(np.isin(self.values, (0, 1)).all())

    def candidates(self) -> Iterator[_Candidate]:
        if self.term != ONE:
            for late in {self.late, not self._is_count or self.late}:
                yield from self._of_rows(late)
            yield from self._of_cycles()
        for clock in earlier.clocks(self.table):
            yield from self._of_times(clock)
        for key in (x for x in _keys(self.table) if x not in variables(self.term)):
            yield self._of_key(key), partial(self._add_keyed, key)

    def _of_cycles(self) -> Iterator[_Candidate]:
        """The sum since the last multiple of some number of rows, and the mean of the whole run."""
        position, rows = (
            self.table.responses.position[: len(self.values)],
            np.arange(len(self.values)),
        )
        sums = np.append(0, np.cumsum(self.values))
        ends = sums[rows + (not self.late)]
        for size in (x for x in _SIZES if x <= position.max()):
            yield ends - sums[rows - position % size], partial(self._add_cycle, size)
        if not self.late:
            yield (ends - sums[rows - position]) / (position + 1), partial(self._add_cycle, None)

    def _add_cycle(self, size: int | None) -> Iterator[tuple[str, ...]]:
        following: Term = op("add", Variable("row_number"), ONE)
        following = op("modulo", following, Constant(size)) if size else following
        meaning = "the count of the earlier rows" + (f", modulo {size}" if size else "")
        counter = Definition("row_number", (), (assign("row_number", following),), ZERO, meaning)
        row = Variable(self.table.add(counter))
        total = self._add_total(op("==", row, ZERO) if size else None)
        mean = assign("mean", op("true_divide", Variable(total), op("add", row, ONE)))
        yield (total, row.name) if size else (self.table.add(Definition("mean", (mean,))),)

    def _add_total(self, is_new: Term | None) -> str:
        """The sum since the last row on which a period was new."""
        own = Variable("<total>")
        reset = when(is_new, assign(own.name, ZERO)) if is_new else ()
        amount = ONE if self._is_count else self.term
        added = when(self._test, assign(own.name, op("add", own, amount)))
        before, after = (reset, added) if self.late else ((*reset, *added), ())
        meaning = f"the sum of {self._what} {'in this period' if is_new else 'so far'}"
        definition = Definition(own.name, before, after, ZERO, meaning)
        return self.table.add(definition, wish=f"total_{self.word}")

    def _of_key(self, key: str) -> Floats:
        """The sum over the run's earlier rows that have this row's key."""
        sums: dict[tuple[object, ...], float] = {}
        column, runs = [], self.table.responses.log.run.tolist()
        for value, *own in zip(self.values.tolist(), runs, self.table[key].values, strict=False):
            column.append(sums.get(tuple(own), 0))
            sums[tuple(own)] = column[-1] + value
        return np.array(column, np.float64)

    def _add_keyed(self, key: str) -> Iterator[tuple[str, ...]]:
        own, amount = Variable("<sums>"), ONE if self._is_count else self.term
        more = op("add", op(".get", own, Variable(key), ZERO), amount)
        update = when(self._test, Assignment(cell(own, Variable(key)), more))
        meaning = f"for each `{key}`, the sum of {self._what} so far"
        definition = Definition(own.name, (), update, literal({}), meaning)
        sums = Variable(self.table.add(definition, wish=f"{self.word}_by_{key}"))
        so_far = assign("so_far", op(".get", sums, Variable(key), ZERO))
        yield (self.table.add(Definition("so_far", (so_far,))),)

    def _of_rows(self, late: bool) -> Iterator[_Candidate]:
        back = self._earlier[late:]
        sums = np.nancumsum(back, axis=0)
        kinds = {"sum": sums, "oldest": back}
        if not self._is_count:
            high, low = np.fmax.accumulate(back), np.fmin.accumulate(back)
            mean = sums / np.maximum(np.cumsum(~np.isnan(back), axis=0), 1)
            kinds |= {"mean": mean, "highest": high, "lowest": low, "range": high - low}
        for size in (x for x in _SIZES if x <= self.table.responses.position.max()):
            columns = {kind: x[size - 1] for kind, x in kinds.items()}
            if size % 2 and size <= _LONGEST_MEDIAN and not self._is_count:
                columns["median"] = np.sort(np.nan_to_num(back[:size]), axis=0)[size // 2]
            for kind, column in columns.items():
                yield np.nan_to_num(column), partial(self._add_rows, kind, size, late)

    def _add_rows(self, kind: str, size: int, late: bool) -> Iterator[tuple[str, ...]]:
        """At first the window is empty, or full of zeros, or full of the first value."""
        own = Variable("<window>")
        longer = op("add", own, op("make_list", self.term))
        update = (assign(own.name, sliced(longer, Constant(-size))),)
        filled = op("multiply", op("make_list", self.term), Constant(size))
        meaning = f"the last {size} values of `{term_text(self.term)}`"
        starts: list[Term] = [literal([]), op("multiply", literal([0]), Constant(size))]
        if not any(x in self.table.targets for x in variables(self.term)):
            starts.append(NONE)
        for initial in starts:
            before = when(op("identical", own, NONE), assign(own.name, filled))
            before = (*(before if initial == NONE else ()), *(() if late else update))
            definition = Definition(own.name, before, update if late else (), initial, meaning)
            name = self.table.add(definition, wish=f"recent_{self.word}")
            items: Term = Variable(name)
            if late and initial == literal([]):
                items = op("or", items, literal([0]))
            summaries = _summaries(kind, items, self.table[name].values[-1]).items()
            names = [self.table.add(Definition(x, (assign(x, value),))) for x, value in summaries]
            yield tuple(names)
            # Or the program waits until the window is full.
            if initial == literal([]):
                yield (*names, earlier.rows_so_far(self.table, size))

    def _of_times(self, clock: str) -> Iterator[_Candidate]:
        times = np.asarray(self.table[clock].numbers)[: len(self.values)]
        back, values = self._back(times)[self.late :], np.nan_to_num(self._earlier[self.late :])
        ages = (times - back).round(6)
        steps = np.diff(times)[self.table.responses.position[1 : len(times)] > 0]
        spans = [x for x in _SPANS if np.median(steps) < x < steps.mean() * _SIZES[-1] / 2]
        for span, relation in product(spans, ("<", "<=")):
            within = ages < span if relation == "<" else ages <= span
            yield (values * within).sum(axis=0), partial(self._add_sliding, clock, span, relation)
        for span, is_aligned in product(spans, (True, False)):
            periods = times // span if is_aligned else _periods(self.table, times, span)
            within = self._back(periods)[self.late :] == periods
            yield (values * within).sum(axis=0), partial(self._add_period, clock, span, is_aligned)

    def _add_sliding(self, clock: str, span: float, relation: str) -> Iterator[tuple[str, ...]]:
        own, now, item = Variable("<window>"), Variable(clock), Variable("<x>")
        then = item if self._is_count else cell(item, ZERO)
        entry = op("make_list", now if self._is_count else op("make_tuple", now, self.term))
        is_recent = op(relation, earlier.between(self.table, clock, then), Constant(span))
        kept = assign(own.name, op("comprehension", item, op("for", item, own, is_recent)))
        added = when(self._test, assign(own.name, op("add", own, entry)))
        before, after = ((kept,), added) if self.late else ((kept, *added), ())
        meaning = f"the times of {self._what} within the last {span} of `{clock}`"
        definition = Definition(own.name, before, after, literal([]), meaning)
        name = self.table.add(definition, wish=f"recent_{self.word}")
        total = op("sum", op("generator", cell(item, ONE), op("for", item, Variable(name))))
        total = op("length", Variable(name)) if self._is_count else total
        yield (self.table.add(Definition("in_window", (assign("in_window", total),))),)

    def _add_period(self, clock: str, span: float, is_aligned: bool) -> Iterator[tuple[str, ...]]:
        """A period starts at a multiple of the span, or with the first row after the last one."""
        now, start = Variable(clock), Variable("period_start")
        value: Term = op("subtract", now, op("modulo", now, Constant(span))) if is_aligned else now

        def is_over(since: Term) -> Term:
            passed = op(">=", earlier.between(self.table, clock, since), Constant(span))
            return op("or", op("identical", since, NONE), passed)

        meaning = f"the `{clock}` at which this period of {span} began"
        update = when(is_over(start), assign(start.name, value))
        since = Variable(self.table.add(Definition(start.name, (), update, NONE, meaning)))
        yield (self._add_total(is_over(since)),)

    @property
    def _test(self) -> Term | None:
        if self.term == ONE or not self._is_count:
            return None
        return next(iter(operands_of(self.term, "int")), self.term)

    @property
    def _what(self) -> str:
        if not self._is_count:
            return f"`{term_text(self.term)}`"
        return f"the rows with `{term_text(self._test)}`" if self._test else "the rows"


def _summaries(kind: str, items: Term, example: list[float]) -> Mapping[str, Term]:
    total, length = op("sum", items), op("length", items)
    high, low = op("largest", items), op("smallest", items)
    means = {"mean": op("true_divide", total, length), "window_sum": total}
    if all(type(x) is int for x in example):
        means["whole_mean"] = op("divide", total, length)
    return {
        "sum": means,
        "mean": means,
        "oldest": {"oldest": cell(items, ZERO)},
        "highest": {"highest": high},
        "lowest": {"lowest": low},
        "range": {"highest": high, "lowest": low},
        "median": {"median": cell(op("sorted", items), op("divide", length, Constant(2)))},
    }[kind]


def _periods(table: Table, times: Floats, span: float) -> Floats:
    starts, start = [], 0.0
    for position, now in zip(table.responses.position.tolist(), times.tolist(), strict=False):
        if not position or now - start >= span - 1e-6:
            start = now
        starts.append(start)
    return np.array(starts)
