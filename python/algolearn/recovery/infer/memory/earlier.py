"""The values of earlier rows, the time since the last row, and the values that a run starts with.

Much memory is in plain view: a balance, a mode or a smoothed reading is the last row's output. A
run's first rows have no earlier ones, so they are left out while a formula is sought. They then
tell the initial values.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.recovery.infer.memory.table import Inquiry, Proposal, Series, Table
from algolearn.recovery.statements import Assignment, nested
from algolearn.recovery.transducer import Definition, Transducer, assign, when
from algolearn.synthesis.terms.building import (
    NONE,
    ONE,
    ZERO,
    free_variables,
    literal,
    op,
    operands_of,
)
from algolearn.synthesis.terms.examples import at_rows
from algolearn.synthesis.words.laws import find_start, is_bitwise

# Choices of initial values that are tried, and the runs from which numbers are worked out for them.
_MOST_STARTS, _RUNS_SOLVED = 600, 8
_MOST_LABELS = 30


def last_outputs(inquiry: Inquiry) -> Iterator[Proposal]:
    table = inquiry.table
    yield Proposal(
        (*(earlier(table, x) for x in table.targets), *elapsed_times(table)), widely=True
    )


def last_rows(inquiry: Inquiry) -> Iterator[Proposal]:
    yield Proposal(visible_memory(inquiry.table))


def earlier_rows(inquiry: Inquiry) -> Iterator[Proposal]:
    yield from (Proposal(visible_memory(inquiry.table, depth)) for depth in (2, 3))


def visible_memory(table: Table, depth: int = 1) -> tuple[str, ...]:
    signals = [x for x in (*table.targets, *table.inputs) if x not in clocks(table)]
    signals = [x for x in signals if table[x].is_scalar or x in table.targets]
    lags = (earlier(table, x, k) for k in range(1, depth + 1) for x in signals)
    return (*lags, *elapsed_times(table))


def earlier(table: Table, name: str, lag: int = 1) -> str:
    """The variable that has this one's value of `lag` rows ago, of the rows that have a value."""
    series = table[name]
    source = name if lag == 1 else earlier(table, name, lag - 1)
    own = f"last_{name}" if lag == 1 else f"{name}_{lag}_back"
    initial: Any = None
    if series.kinds <= {int, float}:
        initial = 0.0 if float in series.kinds else 0
    elif not series.is_scalar:
        initial = type(series.values[0])()
    elif name in table.targets or series.kinds == {bool}:
        firsts = Counter(series.values[start] for start, _ in table.responses.bounds)
        initial = firsts.most_common(1)[0][0]
    update = when(series.present, assign(own, Variable(source)))
    meaning = f"the last `{name}`" if lag == 1 else f"`{name}` of {lag} rows ago"
    return table.add(
        Definition(own, (), update, literal(initial), meaning), warm_up=lag, bits=lag / 2
    )


def clocks(table: Table) -> list[str]:
    """The inputs that never fall within a run, and that rise on a good share of its rows."""
    within = table.responses.position[1:] > 0
    found = []
    for name in table.inputs:
        if (numbers := table[name].numbers) is not None and within.any():
            steps = np.diff(numbers)[within]
            if steps.min() >= 0 and (steps > 0).mean() > 0.1:
                found.append(name)
    return found


def elapsed_times(table: Table) -> list[str]:
    """For each clock, the time since the last row. On a run's first row it is 0."""
    found = []
    for name in clocks(table):
        now, own = Variable(name), f"last_{name}"
        kept = Definition(own, (), (assign(own, now),), meaning=f"the last `{name}`")
        elapsed = between(table, name, Variable(table.add(_starting_as(kept, now), warm_up=1)))
        found.append(table.add(Definition("elapsed", (assign("elapsed", elapsed),)), bits=0))
    return found


def between(table: Table, clock: str, then: Term) -> Term:
    """The time from then to now, without the error that the difference of two floats has."""
    elapsed, decimals = op("subtract", Variable(clock), then), table[clock].decimals
    return op("round", elapsed, Constant(decimals)) if decimals else elapsed


def rows_so_far(table: Table, most: int) -> str:
    update = assign(
        "rows_seen", op("minimum", op("add", Variable("rows_seen"), ONE), Constant(most))
    )
    meaning = f"the count of the earlier rows, up to {most}"
    return table.add(Definition("rows_seen", (), (update,), ZERO, meaning))


def _starting_as(definition: Definition, value: Term) -> Definition:
    """The variable starts with a constant, or takes the value of a term on the first row."""
    if isinstance(value, Constant):
        return replace(definition, before=(), initial=value)
    is_unset = op("identical", Variable(definition.name), NONE)
    return replace(definition, before=when(is_unset, assign(definition.name, value)), initial=NONE)


def origin_of(program: Transducer, name: str) -> str | None:
    """The variable whose earlier value this one is, if it is one."""
    if name not in program.names:
        return None
    match [x.value for x in nested(program[name].after) if isinstance(x, Assignment)]:
        case [Variable(source)] if source != name:
            return origin_of(program, source) or source
    return None


def starts(
    program: Transducer, table: Table, errors: Callable[[Transducer], Iterator[float]]
) -> Iterator[Transducer]:
    """The program with other initial values for its earlier values, the likeliest first.

    All that are earlier values of one variable start alike. `errors` gives, for each run, by how
    much a program's first numeric output is off.
    """
    yield program
    groups: dict[str, list[Definition]] = {}
    for definition in program.memory:
        origin = origin_of(program, definition.name)
        if origin in table.series and table[origin].is_scalar and table[definition.name].warm_up:
            groups.setdefault(origin, []).append(definition)

    def started(values: dict[str, Term]) -> Transducer:
        return program.redefined(*(_starting_as(y, values[x]) for x in values for y in groups[x]))

    choices: dict[str, list[Term]] = {}
    for origin, (first, *_) in groups.items():
        series = table[origin]
        values: list[Any] = list(series.coded[0][:_MOST_LABELS]) if series.is_label else []
        values += _register_starts(program, table, origin, first.name)
        seeds = [origin] if origin in table.inputs else []
        if series.numbers is not None:
            seeds = seeds or [x for x in table.inputs if table[x].numbers is not None]
            at = (list(errors(started({origin: Constant(x)}))) for x in _probes(series.numbers))
            values += _roots(_probes(series.numbers), at, series)
            values += [series.values[table.responses.bounds[0][0]], min(series.values)]
            values += [max(series.values)]
        current = [first.initial] if first.initial and not first.before else []
        terms = [*current, *map(Variable, seeds), *map(Constant, values)]
        choices[origin] = list(dict.fromkeys(terms))
    # A filter at rest has the same value in all its places.
    numbers = [x for x in groups if table[x].numbers is not None]
    if len(numbers) > 1:
        own = table[numbers[0]]
        probes = _probes(own.numbers)
        at = (list(errors(started(dict.fromkeys(numbers, Constant(x))))) for x in probes)
        roots = _roots(probes, at, own)[: 2 * _RUNS_SOLVED]
        yield from (started(dict.fromkeys(numbers, Constant(x))) for x in roots)
    ranks = islice(product(*(range(len(x)) for x in choices.values())), 100 * _MOST_STARTS)
    for picked in sorted(ranks, key=sum)[:_MOST_STARTS]:
        yield started({x: choices[x][k] for x, k in zip(choices, picked, strict=True)})


def _register_starts(program: Transducer, table: Table, output: str, last: str) -> Iterator[int]:
    """A checksum is not linear in its `last` value, and has more digits than a float."""
    firsts = np.flatnonzero(table.responses.position == 0)
    wanted = at_rows(table[output].values, firsts)
    for statement in nested(program[output].before) if output in program.names else ():
        law = statement.value if isinstance(statement, Assignment) else None
        if (
            law
            and (is_bitwise(law) or operands_of(law, "modulo"))
            and {*map(type, wanted)} == {int}
        ):
            rows = table.examples(x for x in free_variables(law) if x in table.series).take(firsts)
            if (start := find_start(law, last, rows, wanted)) is not None:
                yield start


def _probes(numbers: Any) -> tuple[int, int]:
    """Two usual values, between which a law is likely to be linear."""
    low, high = (int(x) for x in np.quantile(numbers, [0.25, 0.75]))
    return low, max(high, low + 1)


def _roots(probes: tuple[int, int], errors: Iterable[list[float]], series: Series) -> list[Any]:
    """The values at which the errors would vanish, were they linear; rounded ones first."""
    (low, high), (first, second) = probes, errors
    decimals, is_real = series.decimals, series.is_real
    pairs = islice(((x, y) for x, y in zip(first, second, strict=True) if x != y), _RUNS_SOLVED)
    roots = [low + (high - low) * x / (x - y) for x, y in pairs if np.isfinite(x - y)]
    places = range(-1, (6 if decimals is None else decimals + is_real) + 1)
    found = Counter(round(x, k) for k in places for x in roots)
    if is_real:
        return [float(x) for x in found]
    return [int(x) + k for k in (0, 1, -1) for x in found]
