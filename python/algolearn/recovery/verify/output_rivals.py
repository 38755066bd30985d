"""Finds the other programs that replay a log of inputs and outputs, and guards against them.

The solvers guard each law. Here each part of the hidden variables is changed in turn: a constant as
far as the log allows, a test, a variable that is read, an initial value. A change that replays the
log is a rival, and so is each other explanation that the search found. It matters if it gives other
outputs on made-up runs. The program then refuses where the changed part differs. If that happens on
logged rows too, with no effect, the rival is run beside the program instead.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms, variables
from algolearn.recovery.fit.outputs import OutputSearch
from algolearn.recovery.infer.memory.doubt import flags_of
from algolearn.recovery.infer.memory.earlier import clocks, origin_of
from algolearn.recovery.infer.memory.table import Table
from algolearn.recovery.statements import Assignment, IfStatement, Statement, nested, terms_of
from algolearn.recovery.transducer import Definition, Row, Transducer, assign, guard
from algolearn.recovery.verify.findings import Finding, OpenCase, ThinUpdate
from algolearn.recovery.verify.idle_guards import without_idle_guards
from algolearn.recovery.verify.output_replay import OutputReplay, answers
from algolearn.recovery.write.printing import statements_text, term_text
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.pieces.constants import printed_places
from algolearn.synthesis.terms.building import (
    ORDERS,
    is_among,
    joined,
    negated,
    op,
    operands_of,
    tupled,
    variants,
)

_MADE_UP_ROWS, _LONGEST_RUN = 15_000, 200
# A made-up run is pieced together from stretches of the log, of about so many rows.
_STRETCH = 12
_MOST_RIVALS = 30
# A constant that can move by 2 to this power of its steps can move without limit.
_FARTHEST = 24


class Rival(NamedTuple):
    """If it differs in one statement, `guarded` is the program with a guard before that one."""

    program: Transducer
    reason: str
    guarded: Callable[[Transducer], Transducer] | None = None
    # Whether it only moves a threshold or a limit. Made-up runs may miss so narrow a difference.
    is_margin: bool = False


@dataclass(frozen=True)
class OutputRivals:
    search: OutputSearch

    @property
    def guarded(self) -> Transducer:
        return self._settled[0]

    @property
    def beside(self) -> list[Rival]:
        """Those that are to run beside the program."""
        return [x for x, _ in self._settled[1]]

    def findings(self, worded: Callable[[str], str]) -> Iterator[Finding]:
        """`worded` puts the names of the written program into a text."""
        yield from (OpenCase(worded(x.reason), share) for x, share in self._settled[1])
        yield from (
            ThinUpdate(worded(statements_text([x])), LEAST_SUPPORT)
            for _, x in self._thin
            if not _is_limit(x)
        )

    @property
    def _table(self) -> Table:
        return self.search.table

    @cached_property
    def _program(self) -> Transducer:
        return self.search.program.unguarded()

    @cached_property
    def _replay(self) -> OutputReplay:
        given = (*self._table.responses.inputs, *self.search.firsts)
        return OutputReplay(self._table, given, self._table.targets)

    @cached_property
    def _hidden(self) -> list[Definition]:
        """A machine's modes come with guards of their own."""
        own = (x for x in self._program.definitions if x.name not in self._table.targets)
        own = (x for x in own if x.name not in self._table.inputs)
        return (
            [] if self.search.unexplained else [x for x in own if not self._table[x.name].is_mode]
        )

    @cached_property
    def _settled(self) -> tuple[Transducer, list[tuple[Rival, float]]]:
        program, beside = without_idle_guards(self.search.program, self._table), []
        if not self._hidden:
            return program, []
        program = program.redefined(*self._with_unseen_moves(program))
        program = self._with_unseen_events(program)
        refused: set[tuple[int, int]] = set()
        answered, seen = None, {self._program}
        for rival in islice((x for x in self._rivals() if x.program not in seen), _MOST_RIVALS):
            seen.add(rival.program)
            answered = answered or self._answers(program)
            differing = {*self._differences(answered, self._answers(rival.program))} - refused
            local = rival.guarded(program) if rival.guarded else None
            if not differing and not rival.is_margin:
                continue
            if rival.guarded and local and self._replay.replays(rival.guarded(self._program)):
                program, answered = local, None
            elif differing or not rival.guarded:
                refused |= {(run, x) for run, row in differing for x in range(row, _LONGEST_RUN)}
                alike = sum(run % 2 == 0 for run, _ in differing)
                beside.append((rival, alike / sum(map(len, self._made_up[::2]))))
        return program, beside

    def _with_unseen_events(self, program: Transducer) -> Transducer:
        """A law guards the texts that it tests. Others are tested only by a hidden variable."""
        terms = terms_of(y for x in self._hidden for y in (*x.before, *x.after))
        tests = (operands_of(y, "==", "!=") for x in terms for y in subterms(x))
        tested = variables(*(x[0] for x in tests if x and isinstance(x[1], Constant)))
        law = program[self._table.targets[0]]
        for name in (x for x in self._table.inputs if x in tested and str in self._table[x].kinds):
            if (reason := f"no row has this value of `{name}`") not in program.guards:
                seen = is_among(Variable(name), sorted(self._table[name].coded[0], key=repr))
                law = replace(law, before=(guard(negated(seen), reason), *law.before))
        return program.redefined(law)

    def _with_unseen_moves(self, program: Transducer) -> Iterator[Definition]:
        """An output that is a mode may go from one value to another as it did in no run."""
        for hidden in self._hidden:
            name = origin_of(program, hidden.name)
            if name not in self._table.targets or hidden.after != (
                assign(hidden.name, Variable(name)),
            ):
                continue
            values = (x.value for x in nested(program[name].before) if isinstance(x, Assignment))
            if not all(isinstance(x, Constant) or x == Variable(hidden.name) for x in values):
                continue
            run = program.runner(self._replay.given, [hidden.name, name])
            logged, made_up = (
                {x for rows in runs for x in answers(run, rows)}
                for runs in (self._replay.inputs_by_run, self._made_up)
            )
            if moves := sorted(made_up - logged, key=repr):
                test = is_among(tupled([Variable(hidden.name), Variable(name)]), moves)
                check = guard(test, f"no run has `{name}` go from this value to that one")
                yield replace(program[name], before=(*program[name].before, check))

    @cached_property
    def _made_up(self) -> list[list[Row]]:
        return list(_made_up_runs(self._table, self._replay.given))

    def _answers(self, program: Transducer) -> list[list[Row]]:
        run = program.runner(self._replay.given, self._replay.shown)
        return [answers(run, rows) for rows in self._made_up]

    def _differences(
        self, own: Sequence[list[Row]], others: Sequence[list[Row]]
    ) -> Iterator[tuple[int, int]]:
        for run, (first, second) in enumerate(zip(own, others, strict=True)):
            if first != second[: len(first)]:
                pairs = enumerate(zip(first, second, strict=False))
                yield from ((run, row) for row, pair in pairs if not self._replay.agree(*pair))

    def _rivals(self) -> Iterator[Rival]:
        for hidden in self._hidden:
            yield from self._other_starts(hidden)
            yield from self._other_limits(hidden)
            for statement in _statements(hidden):
                yield from self._other_constants(hidden, statement)
        for hidden, limit in (x for x in self._thin if _is_limit(x[1])):
            reason = f"too few runs bear out `{statements_text([limit])}`"
            yield Rival(self._changed(hidden, limit), reason, is_margin=True)
        for other in (x.unguarded() for x in self.search.runners_up()):
            if self._replay.replays(other):
                new = [x for x in other.memory if x not in self._program.memory]
                has = f", which remembers {new[0].meaning}," if new else ""
                yield Rival(other, f"another program{has} fits every run too")
        for hidden in self._hidden:
            for statement in _statements(hidden):
                others = dict.fromkeys(self._other_terms(hidden, statement))
                rivals = (self._rival(hidden, statement, x) for x in others if x != statement.value)
                yield from (x for x in rivals if self._replay.replays(x.program))

    def _changed(self, hidden: Definition, old: Statement, *new: Statement) -> Transducer:
        return self._program.redefined(hidden.edited(lambda x: new if x == old else [x]))

    def _rival(self, hidden: Definition, old: Assignment | IfStatement, term: Term) -> Rival:
        assert old.value
        margin = _margin(old.value, term)
        test = margin or op("!=", old.value, term)
        reason = f"no run tells `{term_text(old.value)}` from `{term_text(term)}`"
        reason = f"no run decides the case of `{term_text(margin)}`" if margin else reason

        def guarded(program: Transducer) -> Transducer:
            def change(statement: Statement) -> list[Statement]:
                # An `if` may have got a guard within it by now.
                is_old = statement == old or (
                    isinstance(statement, IfStatement) and statement.value == old.value
                )
                return [guard(test, reason), statement] if is_old else [statement]

            return program.redefined(program[hidden.name].edited(change))

        return Rival(
            self._changed(hidden, old, replace(old, value=term)), reason, guarded, bool(margin)
        )

    def _other_starts(self, hidden: Definition) -> Iterator[Rival]:
        initial, series = hidden.initial, self._table[hidden.name]
        if not isinstance(initial, Constant) or not series.is_scalar:
            return

        def started(value: Any) -> Transducer:
            return self._program.redefined(replace(hidden, initial=Constant(value)))

        values: list[Any] = []
        # Many runs that allow a start at 0 are taken to show one.
        is_zero = initial.value in (0, False) and not self._table.responses.has_few_runs
        if series.is_label and series.warm_up:
            others = (x for x in series.coded[0] if x != initial.value)
            values = [x for x in others if self._replay.replays(started(x))]
        elif type(initial.value) in (int, float) and not is_zero:
            values = [*self._extremes(initial.value, series.decimals, started)]
        for value in values:
            other = "another value" if len(values) > 1 or not series.is_label else repr(value)
            reason = f"no run tells whether `{hidden.name}` starts as {initial} or as {other}"
            yield Rival(started(value), reason)

    def _other_constants(
        self, hidden: Definition, old: Assignment | IfStatement
    ) -> Iterator[Rival]:
        assert old.value
        for value, decimals, put in _constants(old.value, self._table, hidden.name):

            def changed(value: float, put: Callable[[float], Term] = put) -> Transducer:
                return self._changed(hidden, old, replace(old, value=put(value)))

            yield from (
                self._rival(hidden, old, put(x)) for x in self._extremes(value, decimals, changed)
            )

    def _extremes(
        self, value: float, decimals: int | None, program: Callable[[float], Transducer]
    ) -> Iterator[float]:
        """The farthest values on each side that replay the log, if there are others."""
        decimals = 6 if decimals is None else decimals
        for sign in (-1, 1):

            def moved(steps: int, sign: int = sign) -> float:
                return (
                    round(value + sign * steps / 10**decimals, decimals)
                    if decimals
                    else value + sign * steps
                )

            good, bad = 0, 1
            while bad < 2**_FARTHEST and self._replay.replays(program(moved(bad))):
                good, bad = bad, 2 * bad
            while bad < 2**_FARTHEST and bad - good > 1:
                middle = (good + bad) // 2
                good, bad = (
                    (middle, bad)
                    if self._replay.replays(program(moved(middle)))
                    else (good, middle)
                )
            if good:
                yield moved(good)

    def _other_terms(self, hidden: Definition, old: Assignment | IfStatement) -> Iterator[Term]:
        """With another variable, with another event, or with one test less."""
        assert old.value
        table = self._table
        if not table[hidden.name].is_scalar or self._is_plain(hidden):
            return
        is_late = any(x is old for x in nested(hidden.after))
        names = [*table.responses.inputs, *(table.targets if is_late else ())]
        flags = [test for x in names for test, _ in flags_of(table[x])]

        def others(part: Term) -> Iterator[Term]:
            if (
                isinstance(part, Variable)
                and part.name in table.series
                and table[part.name].numbers is not None
            ):
                yield from (Variable(x) for x in names if table[x].numbers is not None)
            if operands_of(part, "==", "!=", *ORDERS):
                yield from (y for x in flags for y in (x, negated(x)))
            yield from operands_of(part, "and", "or", "minimum", "maximum")

        yield from variants(old.value, others)
        if isinstance(old, IfStatement):
            yield from (Constant(True), Constant(False))

    @cached_property
    def _thin(self) -> list[tuple[Definition, Assignment | IfStatement]]:
        """A statement or a test that only one or two runs need may be a mere patch."""
        found: list[tuple[Definition, Assignment | IfStatement]] = []
        if self._table.responses.has_few_runs:
            return found
        for hidden in (x for x in self._hidden if x.initial and not self._is_plain(x)):
            for old in _statements(hidden):
                simpler = [self._changed(hidden, old)]
                tests = operands_of(old.value, "and", "or")
                simpler += (self._changed(hidden, old, replace(old, value=x)) for x in tests)
                if any(map(self._is_nearly_right, simpler)):
                    found.append((hidden, old))
        return found

    def _is_nearly_right(self, program: Transducer) -> bool:
        """A number that is right to its last digit on many rows is no patch, even in one run."""
        if not 0 < len([*islice(self._replay.departures(program), LEAST_SUPPORT)]) < LEAST_SUPPORT:
            return False
        pairs = (y for _, *x in self._replay.runs(program) for y in zip(*x, strict=False))
        wrong = {logged for given, logged in pairs if not self._replay.agree(given, logged)}
        return len(wrong) < LEAST_SUPPORT or all(
            self._table[x].is_label for x in self._table.targets
        )

    def _other_limits(self, hidden: Definition) -> Iterator[Rival]:
        """An integrator that is held at one end may be held at the other, where no run came."""
        values = [x.value for x in _statements(hidden) if x.value]
        limits = {x.function for x in values if isinstance(x, Operation)} & {"minimum", "maximum"}
        numbers, own = self._table[hidden.name].numbers, Variable(hidden.name)
        added = [
            y
            for x in values
            for y in operands_of(x, "add", "subtract")[1:]
            if own in operands_of(x, "add", "subtract")
        ]
        examples = self._table.examples(variables(*added))
        if (
            len(limits) != 1
            or numbers is None
            or not any(min(x) < 0 < max(x) for x in map(examples.values, added))
        ):
            return
        sign, function = (1, "minimum") if limits == {"maximum"} else (-1, "maximum")

        def held(end: float) -> Transducer:
            limit = assign(hidden.name, op(function, own, Constant(end)))
            return self._program.redefined(replace(hidden, before=(*hidden.before, limit)))

        end: float = sign * math.ceil((sign * numbers).max())
        end = next((x for x in self._extremes(end, 0, held) if sign * (end - x) > 0), end)
        reason = f"no run shows whether `{hidden.name}` can go past {end}"
        yield Rival(held(end), reason, is_margin=True)

    def _is_plain(self, hidden: Definition) -> bool:
        """Whether it is just an earlier value, of the rows that have one."""
        origin = self._table.series.get(origin_of(self._program, hidden.name) or "")
        tests = {x.value for x in nested(hidden.after) if isinstance(x, IfStatement)}
        return origin is not None and tests <= {origin.present}


def _statements(hidden: Definition) -> list[Assignment | IfStatement]:
    own = nested([*hidden.before, *hidden.after])
    return [x for x in own if isinstance(x, Assignment | IfStatement)]


def _is_limit(statement: Assignment | IfStatement) -> bool:
    """It acts only past some value, so a guard can refuse just there."""
    parts = operands_of(statement.value, "minimum", "maximum")
    return (
        isinstance(statement, Assignment)
        and statement.target in parts
        and any(isinstance(x, Constant) for x in parts)
    )


def _constants(
    term: Term, table: Table, own: str
) -> Iterator[tuple[float, int | None, Callable[[float], Term]]]:
    """Each number in the term, the decimals of its steps, and what puts another in its place."""
    match term:
        case Constant(value) if type(value) in (int, float):
            decimals = table[own].column().decimals if table[own].is_real else 0
            yield value, _own_decimals(value) if decimals is None else decimals, Constant
        case Operation(function, operands) if function not in ("load_slice", "load_cell"):
            for k, operand in enumerate(operands[:1] if function == "round" else operands):
                for value, decimals, put in _constants(operand, table, own):
                    if isinstance(operand, Constant) and function in (*ORDERS, "==", "!="):
                        grids = [table[x].decimals for x in variables(term) if x in table.series]
                        decimals = None if None in grids else max(filter(None, grids), default=0)
                    elif isinstance(operand, Constant) and function == "multiply":
                        decimals = _own_decimals(value)

                    def within(value: float, k: int = k, put: Any = put) -> Term:
                        return op(function, *operands[:k], put(value), *operands[k + 1 :])

                    yield value, decimals, within


def _own_decimals(value: float) -> int:
    """Off any grid, a rival is likely only if it takes hardly more digits to write."""
    return printed_places(value) + (type(value) is float)


def _margin(own: Term, other: Term) -> Term | None:
    """Where two tests differ, if they are the same but for a threshold."""
    pairs = zip(subterms(own), subterms(other), strict=False)
    match next(((x, y) for x, y in pairs if x != y and operands_of(x, *ORDERS)), None):
        case Operation(relation, (x, Constant(first))), Operation(also, (y, Constant(second))) if (
            x,
            relation,
        ) == (y, also):
            low, high = sorted([first, second])
            above, below = (">", "<=") if relation in (">", "<=") else (">=", "<")
            margin = op("and", op(above, x, Constant(low)), op(below, x, Constant(high)))
            rest = [z for z in operands_of(own, "and") if z in operands_of(other, "and")]
            return joined("and", margin, *rest)
    return None


def _made_up_runs(table: Table, names: Sequence[str]) -> Iterator[list[Row]]:
    """In every other run, each input has stretches of its own, and a number may move a little."""
    rng, responses, times = np.random.default_rng(0), table.responses, clocks(table)
    length = min(max(stop - start for start, stop in responses.bounds), _LONGEST_RUN)
    starts = np.array([start for start, _ in responses.bounds])

    def pieced() -> Any:
        jumps = rng.random(length) < 1 / _STRETCH
        offsets = np.append(rng.choice(starts), rng.integers(len(table), size=length))
        return (offsets[np.cumsum(jumps)] + np.arange(length)) % len(table)

    for run in range(_MADE_UP_ROWS // length):
        shared, columns = pieced(), []
        for series in map(table.__getitem__, names):
            rows = pieced() if run % 2 else shared
            values, numbers = [series.values[x] for x in rows.tolist()], series.numbers
            if numbers is not None and series.name in times:
                steps = (numbers[rows] - numbers[rows - 1]) * (responses.position[rows] > 0)
                moved = numbers[rows[0]] + np.cumsum(steps)
            elif numbers is not None and run % 2 and not series.is_label:
                moved = numbers[rows] + rng.normal(0, numbers.std() / 50, length)
                moved = moved.clip(numbers.min(), numbers.max())
            else:
                columns.append(values)
                continue
            moved = moved if series.decimals is None else moved.round(series.decimals)
            columns.append((moved if series.is_real else moved.astype(np.int64)).tolist())
        yield list(zip(*columns, strict=True)) if columns else [()] * length
