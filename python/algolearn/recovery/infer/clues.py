"""What a log shows of a variable that it lacks.

Where no term explains a site, the log still shows a number there: the new value of a variable, the
position of a store, an argument, a loop's bound, or which way a branch went. Each is a clue. A
*use* is a plain way for a variable to give that number, as in `h + 1`, `a[h]` or `a[h] < key`. Uses
work on arrays, so that thousands of guesses at the variable are scored at once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, permutations, product
from typing import Any, NamedTuple

import numpy as np

from algolearn.ir.expressions import Term, Variable
from algolearn.recovery.fit.fitting import Fitting
from algolearn.recovery.fit.plain_terms import Floats, PlainTerms, as_floats
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.fit.stores import changed_keys
from algolearn.recovery.observe.frames import RETURN, ProgramPoint
from algolearn.recovery.observe.observed_graph import ObservedGraph
from algolearn.recovery.statements import unexplained_assignments, written_by
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import ENOUGH_RUNS, FEW_RUNS
from algolearn.synthesis.terms.building import ONE, ZERO, free_variables, op, operands_of
from algolearn.synthesis.terms.coincidence import lossy_parts
from algolearn.synthesis.terms.evidence import FittedTerm, fitting_rows, is_weak, row_keys
from algolearn.synthesis.terms.examples import Examples, at_rows, subsample
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.values import NUMBERS

_RELATIONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal)
# How many clauses of a condition are set aside, if each settles this share of the rows.
_CLAUSES, _LEAST_SHARE = 2, 0.05
# A use combines the variable with one of so many plain numbers.
_MOST_OPERANDS = 24
# The cost of two plain comparisons.
_LONG = 8
_MOST_ROWS = 600


@dataclass(frozen=True, eq=False)
class Clue:
    """The numbers that are `wanted` of the variables on some `rows` at one point of a graph."""

    graph: ObservedGraph
    point: ProgramPoint
    rows: Indices
    wanted: Sequence[Any]
    is_branch: bool = False
    # Whether the numbers are positions in a list.
    is_position: bool = False

    @property
    def examples(self) -> Examples:
        return self.graph.examples(self.point, self.rows)

    @property
    def runs(self) -> Indices:
        return self.graph.rows.run[self.rows]

    def take(self, positions: Any) -> "Clue":
        rows, wanted = self.rows[positions], at_rows(self.wanted, positions)
        return replace(self, rows=rows, wanted=wanted)


def open_sites(fitting: Fitting) -> list[FittingSite]:
    """Those with no term. If a step does nothing, also those with a long one that may be chance."""
    sites = [task.site for task in fitting.pending]
    for site, found in fitting.fitted_terms.items():
        if fitting.graphs[site.function].idle and any(map(may_imitate_a_variable, found)):
            sites.append(site)
    return sites


def may_imitate_a_variable(fitted: FittedTerm) -> bool:
    """Whether the term is long or rounds, and its rows say little of it or of one of its cases."""
    if cost(fitted.term) <= _LONG and not any(lossy_parts(fitted.term)):
        return False
    arms = () if fitted.is_condition else operands_of(fitted.term, "choose")[1:]
    needing = (fitted.examples.support(~fitting_rows(fitted, x)) for x in arms)
    return any(x < FEW_RUNS for x in needing) or is_weak(_as_it_reads(fitted))


def _as_it_reads(fitted: FittedTerm) -> FittedTerm:
    """Rows that differ only in what the term does not read say no more of its form than one."""
    examples = fitted.examples.offering(dict.fromkeys(free_variables(fitted.term), 1))
    rows = subsample(np.arange(len(examples)), _MOST_ROWS)
    rows = rows[[*{x: k for k, x in enumerate(row_keys(examples.take(rows)))}.values()]]
    return fitted._replace(examples=examples.take(rows), wanted=at_rows(fitted.wanted, rows))


def clues_of(fitting: Fitting) -> list[Clue]:
    """Those that say the most go first: numbers before branches, and many rows before few."""
    sites = open_sites(fitting)
    clues = [x for site in sites for x in _clues_at(fitting, fitting.graphs[site.function], site)]
    clues = [x for x in clues if len(np.unique(x.runs)) >= ENOUGH_RUNS]
    return sorted(clues, key=lambda x: (x.is_branch, -len(x.rows)))


def _clues_at(fitting: Fitting, graph: ObservedGraph, site: FittingSite) -> Iterator[Clue]:
    builder, frames, point = fitting.builder, fitting.frames, site.point
    if call := builder.calls.get(site):
        rows = graph.edges[point, site.target or point]
        callee, firsts = frames.functions[call.function], frames.first_row[graph.rows.callee[rows]]
        for name in (name for name, term in call.arguments.items() if term is None):
            yield from _numbers(graph, point, rows, callee.columns[name][firsts])
        return
    if (end := site.target or point).role == RETURN and site._replace(
        point=end, target=None
    ) not in builder.results:
        rows = graph.at(end)
        yield from _numbers(graph, end, rows, frames.log.returned[graph.rows.step[rows]])
    if site.target:
        yield from _updates(fitting, graph, site)
    elif (targets := graph.loop_targets(point)) and site in builder.loops:
        executions = graph.executions(point, *targets)
        for sequences, k in product(executions.items.values(), (0, -1)):
            # A loop that was left early does not show its last item.
            kept = np.array(list(map(bool, sequences))) & (np.array(executions.whole) | (k == 0))
            ends = [x[k] for x in at_rows(sequences, kept)]
            yield from _numbers(graph, point, executions.entry_rows[kept], ends)
    else:
        if targets:
            yield from _updates(fitting, graph, site._replace(target=targets[0]))
        following = (x for x in graph.successors.get(point, ()) if not x.exception)
        if len(taking := [graph.edges[point, x] for x in following]) > 1:
            rows = np.sort(np.concatenate(taking))
            yield Clue(graph, point, rows, np.isin(rows, taking[0]).tolist(), is_branch=True)


def _updates(fitting: Fitting, graph: ObservedGraph, site: FittingSite) -> Iterator[Clue]:
    rows, action = (
        graph.edges[site.point, site.target or site.point],
        fitting.builder.actions.get(site),
    )
    holes = unexplained_assignments(action or ())
    names = {x for hole in holes for x in written_by(hole)} if holes else graph.changes(rows)
    for name in (x for x in graph.rows.variables if x in names):
        own, column = rows[graph.changed(name)[rows]], graph.rows.columns[name]
        yield from _numbers(graph, site.point, own, list(map(_shown, column[own], column[own + 1])))


class _Position(int):
    pass


def _shown(old: Any, new: Any) -> Any:
    """Of a change to a list: the first and the last position that changed, and the new item."""
    if type(old) is not list or type(new) is not list:
        return new
    if len(new) == len(old) + 1 and new[:-1] == old:
        return new[-1]
    if len(new) != len(old) or not (keys := changed_keys(old, new)):
        return None
    return _Position(keys[0]), _Position(keys[-1]), _shown(old[keys[0]], new[keys[0]])


def _numbers(
    graph: ObservedGraph, point: ProgramPoint, rows: Indices, values: Any
) -> Iterator[Clue]:
    """A clue for each different field that holds a number on every row."""
    kinds = set(map(type, values))
    if kinds <= NUMBERS:
        yield Clue(graph, point, rows, list(values), is_branch=kinds == {bool})
    elif kinds == {_Position}:
        yield Clue(graph, point, rows, list(map(int, values)), is_position=True)
    elif kinds == {tuple} and len(set(map(len, values))) == 1:
        fields = list(zip(*values, strict=True))
        for k, field in enumerate(fields):
            if field not in fields[:k]:
                yield from _numbers(graph, point, rows, field)


def beyond_plain_clauses(clue: Clue) -> Clue:
    """Without the rows on which the logged variables settle a branch, as `i < 0` does."""
    for _ in range(_CLAUSES if clue.is_branch else 0):
        examples, wanted = clue.examples, np.array(clue.wanted, bool)
        terms = (ZERO, *PlainTerms(examples).numbers())
        columns = [as_floats(examples.values(x)) for x in terms]
        tests = (test(x, y) for x, y in combinations(columns, 2) for test in _RELATIONS)
        sure = (
            x
            for x in tests
            for side in (wanted, ~wanted)
            if not (x & side).any() and (~x & ~side).any()
        )
        settled = max(sure, key=np.count_nonzero, default=None)
        if settled is None or settled.mean() < _LEAST_SHARE:
            break
        clue = clue.take(~settled)
    return clue


class Use(NamedTuple):
    """What is read by way of the variable, and for each form of the use its cost and its test.

    The functions take an array with a row for each guess at the variable.
    """

    read: Callable[[Floats], Floats]
    forms: Sequence[tuple[int, Callable[[Floats], Mask]]]
    is_position: bool = False


def uses_of(clue: Clue) -> Iterator[Use]:
    examples, wanted = clue.examples, as_floats(clue.wanted)
    plain = PlainTerms(examples)
    others = {x: as_floats(examples.values(x)) for x in (ZERO, ONE, *plain.numbers())}
    different = {others[x].tobytes(): x for x in sorted(others, key=cost)[::-1]}
    others = {x: others[x] for x in sorted(different.values(), key=cost)[:_MOST_OPERANDS]}

    def forms(price: int, operands: Sequence[Term]) -> list[tuple[int, Callable[[Floats], Mask]]]:
        if clue.is_branch:
            pairs = product(others.items(), _RELATIONS, (wanted == 1, wanted == 0))
            return [(price + cost(x), partial(_goes, test, y, way)) for (x, y), test, way in pairs]
        sums = [(price, wanted)]
        with np.errstate(invalid="ignore"):
            for term in filter(others.__contains__, operands):
                column = np.where(np.isfinite(others[term]), others[term], np.nan)
                needed = (wanted - column, wanted + column, column - wanted)
                sums += [(price + cost(term) + 1, x) for x in needed]
        return [(total, partial(_equals, x)) for total, x in sums]

    yield Use(np.asarray, forms(0, list(others)), clue.is_position)
    if not clue.is_branch:
        yield Use(partial(np.multiply, 2), forms(2, [ONE]))
    for column in (others[x] for x in plain.integers if x in others and not clue.is_branch):
        yield Use(partial(_mean, column), forms(3, ()))
    sequences = [examples.values(x) for x in plain.lists]
    for matrix, index in product(plain.tables, plain.integers):
        pairs = examples.values(op("make_tuple", matrix, index))
        sequences.append([_column(*x) if type(x) is tuple else () for x in pairs])
    tables = list(map(_padded, sequences))
    whole = tables[: sum(isinstance(x, Variable) for x in plain.lists)]
    for k, table in enumerate(tables):
        yield Use(partial(_cells, table, 0), forms(1, plain.scalars), is_position=True)
        for offset in (1, -1) if k < len(whole) or not clue.is_branch else ():
            yield Use(partial(_cells, table, offset), forms(3, ()), is_position=True)
    for outer, inner in permutations(whole, 2):
        # Of a list of positions: `outer[inner[h]]`.
        nested = _cells(outer, 0, inner.T).T
        if np.array_equal(np.isnan(nested), np.isnan(inner)) and np.nanmax(inner, initial=0) > 1:
            for offset in (0, -1):
                yield Use(partial(_cells, nested, offset), forms(3, ()), is_position=True)


def _equals(wanted: Floats, values: Floats) -> Mask:
    """But for how a sum of reals rounds."""
    if not (wanted[np.isfinite(wanted)] % 1).any():
        return np.asarray(values == wanted)
    slack = 1e-9 * (1 + np.abs(np.nan_to_num(wanted, posinf=0, neginf=0)))
    return np.asarray((values >= wanted - slack) & (values <= wanted + slack))


def _goes(test: np.ufunc, other: Floats, way: Mask, values: Floats) -> Mask:
    """A test on a cell that is not there fails, as when another clause looks out for that."""
    return np.asarray(test(values, other) == way)


def _mean(other: Floats, guesses: Floats) -> Floats:
    return np.floor((guesses + other) / 2)


def _column(table: Any, index: Any) -> list[Any]:
    """`table[h][index]` for each `h`."""
    try:
        return [row[index] for row in table]
    except (LookupError, TypeError):
        return []


def _padded(sequences: Sequence[Any]) -> Floats:
    """With NaN after the end of each."""
    lists = [x if type(x) in (list, tuple) else () for x in sequences]
    table = np.full((len(lists), max(map(len, lists)) + 1), np.nan)
    for row, items in zip(table, lists, strict=True):
        row[: len(items)] = as_floats(items)
    return table


def _cells(table: Floats, offset: int, guesses: Floats) -> Floats:
    index, beyond = guesses + offset, table.shape[1] - 1
    is_valid = (index >= 0) & (index < beyond) & (index == np.floor(index))
    return table[np.arange(len(table)), np.where(is_valid, index, beyond).astype(np.intp)]
