"""What the visible columns leave open about an output, and how much a hidden variable settles.

A search for a formula is too slow to judge thousands of variables, so they are judged by bits. Each
row is labelled with the piece of a formula that gives it, and a tree on the visible columns sorts
the rows into cells. A variable is good if thresholds on it tell the labels apart within each cell,
and if a line in it gives the numbers that no piece does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from algolearn import _search
from algolearn.ir.expressions import Constant, Term, Variable, variables
from algolearn.recovery.infer.memory import earlier
from algolearn.recovery.infer.memory.table import FEW_VALUES, Inquiry, Series, Table
from algolearn.rows import Indices, Mask, number_rows
from algolearn.synthesis.costs import LEAST_SUPPORT, label_bits
from algolearn.synthesis.pieces import Failure, find_pieces
from algolearn.synthesis.pieces.constants import roundest
from algolearn.synthesis.pieces.table import Floats, unit_of
from algolearn.synthesis.terms.building import ONE, ZERO, op
from algolearn.synthesis.terms.examples import at_rows

# More rows slow each trial down, and tell little more.
_MOST_ROWS = 3000
# A value or a piece is common if it has this share of the rows.
_COMMON = 0.04
# A split in the tree must save this many bits.
_SPLIT_BITS = 25
_MOST_CELLS, _LEAST_ROWS = 14, 20
# Of more numbers than this, only the first are paired.
_MOST_PAIRED = 4


class Quantity(NamedTuple):
    """A term that a register may read. A `late` one needs the row's outputs."""

    term: Term
    values: Floats
    is_flag: bool = False
    is_source: bool = True
    late: bool = False
    unit: float = 0
    # What it costs beyond a plain input.
    bits: float = 0


class View(NamedTuple):
    """One way to look at the output. None suits every program, so searches take turns with them."""

    # Whether labels are a formula's pieces, and not just the common values.
    by_pieces: bool
    # Whether the tree may test anything, or only labels and what leaves no doubt on one side.
    fine: bool
    # Whether a line may read the earlier outputs.
    recursive: bool


# A fine tree can make a wrong register look right, by a threshold of its own in each cell.
VIEWS = (View(True, False, True), View(False, False, False))
OTHER_VIEWS = (View(True, True, False), View(False, True, True))


@dataclass(frozen=True, eq=False)
class Doubt:
    """`hidden` are variables that count as visible here, since they were found before."""

    inquiry: Inquiry
    view: View
    hidden: tuple[str, ...] = ()

    @property
    def _table(self) -> Table:
        return self.inquiry.table

    @cached_property
    def offered(self) -> tuple[str, ...]:
        """The visible columns that are not known already."""
        return (*self.hidden, *earlier.visible_memory(self._table))

    @cached_property
    def rows(self) -> Indices:
        """The first rows of the log, of the runs that may be learned from, step by step."""
        responses, learning = self._table.responses, self.inquiry.learning()
        run = responses.log.run
        rows = np.flatnonzero(np.isin(run, run[learning]))[:_MOST_ROWS]
        lengths = np.bincount(run[rows])[run[rows]]
        return rows[np.lexsort((run[rows], -lengths, responses.position[rows]))]

    @cached_property
    def quantities(self) -> list[Quantity]:
        found = _quantities(self._table, (*self.inquiry.known, *self.offered))
        distinct: dict[bytes, Quantity] = {}
        for quantity in sorted(found, key=lambda x: x.bits):
            values = np.asarray(quantity.values[self.rows], np.float64)
            if values.min() < values.max():
                key = values.tobytes() + bytes([quantity.is_flag])
                distinct.setdefault(key, quantity._replace(values=values))
        return [Quantity(ONE, np.ones(len(self.rows)), is_source=False), *distinct.values()]

    @cached_property
    def native(self) -> "_search.RegisterSearch":
        table, series = self._table, self._table[self.inquiry.target]
        scored = (self.inquiry.learning() & table.settled(self.offered))[self.rows]
        fits = self._cases()
        rest = scored & ~fits.any(axis=0)
        labelled = np.flatnonzero(scored & (fits.sum(axis=0) < 2))
        labels = np.vstack([fits, rest]).argmax(axis=0)[labelled]
        cells, hints = self._tree(labelled, labels)
        unit = _unit(series)
        # Rounding leaves a twelfth of the unit's square. A whole number may be exact.
        variance = unit**2 / (8 if series.rounded else 200) if unit else 1e-12
        return _search.RegisterSearch(
            [(x.values, *x[2:]) for x in self.quantities],
            np.bincount(table.responses.position[self.rows]).tolist(),
            hints,
            np.column_stack([labelled, cells, labels])[cells >= 0],
            list(self._lines(np.flatnonzero(rest))) if series.numbers is not None else [],
            variance,
        )

    @cached_property
    def bits(self) -> float:
        """What the output takes with no further variable."""
        return self.native.output_bits(np.zeros(len(self.rows)), False)

    def bits_with(self, column: Floats) -> float:
        return self.native.output_bits(column[self.rows], True)

    def _cases(self) -> Mask:
        """For each case of the output, the rows that it fits."""
        series = self._table[self.inquiry.target]
        if self.view.by_pieces and series.numbers is not None and len(fits := self._pieces()):
            return _without_spare(fits[: _search.MOST_LABELS - 1])
        codes = series.coded[1][self.rows]
        counts = np.bincount(codes)
        common = np.argsort(-counts, kind="stable")[: _search.MOST_LABELS - 1]
        if not series.is_label:
            common = common[counts[common] >= _least_common(counts)]
        return np.asarray(codes == common[:, None])

    def _pieces(self) -> Mask:
        """Those that vary come first. Constants may hide one more, as 2, 4 and 8 hide doubling."""
        table, series = self._table, self._table[self.inquiry.target]
        names = [
            x for x in dict.fromkeys([*self.inquiry.known, *self.offered]) if table[x].is_scalar
        ]

        def among(rows: Indices) -> list[tuple[Term, Mask]]:
            found = find_pieces([table[x].column(rows) for x in names], series.column(rows))
            pieces = found.partial if isinstance(found, Failure) else found
            pairs = zip(pieces.terms, pieces.fits, strict=True) if pieces else ()
            return [x for x in pairs if pieces is found or x[1].mean() >= _COMMON]

        first = among(self.rows)
        varying = [fits for term, fits in first if not isinstance(term, Constant)]
        constant = [fits for term, fits in first if isinstance(term, Constant)]
        if len(constant) > LEAST_SUPPORT and not series.is_real:
            examples = table.examples(names).take(self.rows)
            left = ~np.any([*varying, constant[0]], axis=0)
            terms = (x for x, _ in among(self.rows[left]) if not isinstance(x, Constant))
            varying += (examples.hits(x, at_rows(series.values, self.rows)) for x in terms)
        return np.array([*varying, *constant], bool)

    def _is_visible(self, quantity: Quantity) -> bool:
        unknown = set(self._table.targets) - set(self.inquiry.known)
        return not quantity.late or unknown.isdisjoint(variables(quantity.term))

    def _tree(self, rows: Indices, labels: Indices) -> tuple[Indices, list[Any]]:
        """Each row's cell, or -1 if that has just one label. And the tests that make the cells."""
        visible = [k for k, x in enumerate(self.quantities) if k and self._is_visible(x)]
        counts = np.eye(labels.max(initial=0) + 1)[labels]

        def split(own: Indices) -> tuple[float, int, float, float]:
            options: list[tuple[float, int, float, float]] = []
            for k in visible if len(set(labels[own].tolist())) > 1 else ():
                quantity = self.quantities[k]
                is_free = self.view.fine or (quantity.is_flag and not quantity.bits)
                gain, low, high = _best_cut(quantity.values[rows[own]], counts[own], is_free)
                options.append((gain - _SPLIT_BITS - 2 * quantity.bits, k, low, high))
            return max(options, key=lambda x: x[0], default=(0, 0, 0, 0))

        everything = np.arange(len(rows))
        leaves, hints = [(split(everything), everything)], []
        while len(leaves) < _MOST_CELLS:
            leaves.sort(key=lambda x: x[0][0])
            (gain, k, low, high), own = leaves[-1]
            if gain <= 0:
                break
            bound = 0.0 if self.quantities[k].is_flag else float(roundest(low, high))
            hints.append((k, bound, bound > low, False))
            above = self.quantities[k].values[rows[own]] > low
            leaves[-1:] = [(split(x), x) for x in (own[above], own[~above])]
        cells = np.full(len(rows), -1)
        for cell, (_, own) in enumerate(leaves):
            if len(set(labels[own].tolist())) > 1:
                cells[own] = cell
        return cells, hints

    def _lines(self, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
        """For each value of the known labels: the rows, and what `_search` needs of their line."""
        table, places = self._table, self.rows[rows]
        wanted, known = table[self.inquiry.target].numbers, self.inquiry.known
        if wanted is None or len(rows) < _LEAST_ROWS:
            return
        cells = np.zeros(len(rows), np.int64)
        for series in (table[x] for x in known if table[x].is_label):
            if series.numbers is None or len(series.coded[0]) < 4:
                finer = number_rows([cells, series.coded[1][places]])[0]
                cells = finer if finer.max() < min(_MOST_CELLS, len(rows) / _LEAST_ROWS) else cells
        recursive = {earlier.earlier(table, x) for x in table.targets if not self.view.recursive}
        names = [
            x for x in (*known, *self.offered) if x not in {*recursive, *earlier.clocks(table)}
        ]
        columns = [np.ones(len(table)), *(x for y in names if (x := table[y].numbers) is not None)]
        design = np.column_stack([x[places] for x in columns[: _search.LINE_WIDTH - 1]])
        for own in (cells == x for x in range(cells.max() + 1)):
            basis, sizes, _ = np.linalg.svd(design[own], full_matrices=False)
            basis, values = basis[:, sizes > 1e-10 * sizes[0]], wanted[places[own]]
            if own.sum() > 2 * basis.shape[1]:
                yield rows[own], np.column_stack([values - basis @ (basis.T @ values), basis])


def _without_spare(fits: Mask) -> Mask:
    """A piece that has no row to itself would only leave rows without a label."""
    for k in reversed(range(len(fits))):
        if (fits[:, fits[k]].sum(axis=0) > 1).all():
            fits = np.delete(fits, k, axis=0)
    return fits


def _best_cut(values: Floats, counts: Floats, is_free: bool) -> tuple[float, float, float]:
    """The bits that a threshold saves, and the values on its two sides."""
    order = np.argsort(values, kind="stable")
    values, running = values[order], np.cumsum(counts[order], axis=0)
    cuts = np.flatnonzero(np.diff(values) > 1e-9)
    if not len(cuts):
        return 0, 0, 0
    left, right = label_bits(running[cuts]), label_bits(running[-1] - running[cuts])
    gains = label_bits(running[-1]) - left - right
    if not is_free:
        gains[np.minimum(left, right) > 1e-9] = 0
    best = cuts[gains.argmax()]
    return gains.max(), values[best], values[best + 1]


def _unit(*series: Series) -> float:
    return min(unit_of(x.decimals) for x in series)


def _least_common(counts: Indices) -> Any:
    """How many rows a value must have to be common, if the values have these."""
    return max(_COMMON * counts.sum(), 3 * np.median(counts))


def flags_of(series: Series) -> Iterator[tuple[Term, Mask]]:
    """A test for each value of a label, or for each common value of a number."""
    if not series.is_scalar:
        return
    (values, codes), variable = series.coded, Variable(series.name)
    counts = np.bincount(codes)
    least = 0 if series.is_label else _least_common(counts)
    common = [k for k in np.argsort(-counts, kind="stable")[:FEW_VALUES] if counts[k] >= least]
    # Of two values, the rarer is the event.
    for k in common[len(values) == 2 :]:
        is_truth = type(values[k]) is bool and len(values) == 2
        test = variable if values[k] else op("not", variable)
        yield test if is_truth else op("==", variable, Constant(values[k])), codes == k


def _flag(test: Term, holds: Mask, late: bool, bits: float) -> Quantity:
    return Quantity(test, holds.astype(float), is_flag=True, is_source=False, late=late, bits=bits)


def _quantities(table: Table, names: Sequence[str]) -> Iterator[Quantity]:
    clocks, targets, times = earlier.clocks(table), table.targets, earlier.elapsed_times(table)
    signals = [x for x in (*table.inputs, *targets) if x not in clocks and table[x].is_scalar]
    last = {x: earlier.earlier(table, x) for x in signals}
    prices = {y: 2 + (x not in targets) for x, y in last.items()}
    own = [x for x in dict.fromkeys([*names, *targets]) if x not in clocks]
    for name in own:
        series, late, bits = table[name], name in targets, prices.get(name, 0)
        for test, holds in flags_of(series):
            is_odd = series.numbers is not None and len(series.coded[0]) > 2
            yield _flag(test, holds, late, bits + (1.5 if is_odd and not late else 0))
        if series.numbers is not None:
            yield Quantity(Variable(name), series.numbers, late=late, unit=_unit(series), bits=bits)

    def paired(function: str, x: str, y: str, bits: float) -> Quantity:
        first, second = table[x].numbers, table[y].numbers
        assert first is not None and second is not None
        values = first - second if function == "subtract" else first * second
        term, late = op(function, Variable(x), Variable(y)), x in targets or y in targets
        return Quantity(term, values, late=late, unit=_unit(table[x], table[y]), bits=bits)

    for name, before in last.items():
        if table[name].is_label:
            changed = np.array([x != y for x, y in table.rows([name, before])])
            test = op("!=", Variable(name), Variable(before))
            yield _flag(test, changed, late=name in targets, bits=1)
        if table[name].numbers is not None:
            yield (change := paired("subtract", name, before, 3))
            yield change._replace(term=op("absolute", change.term), values=np.abs(change.values))
    numbers = [x for x in own if table[x].numbers is not None and len(table[x].coded[0]) > 2]
    given = [x for x in numbers if x not in (*targets, *prices, *times)][:_MOST_PAIRED]
    for x, y in combinations(given, 2):
        yield from (paired("subtract", x, y, 1), paired("multiply", x, y, 4))
    for x in given:
        yield from (paired("multiply", x, y, 2) for y in times)
        for y in [y for y in targets if y in numbers][:_MOST_PAIRED]:
            yield from (paired("subtract", x, y, 3), paired("subtract", x, last[y], 4))
    is_first = op("==", Variable(earlier.rows_so_far(table, 1)), ZERO)
    yield _flag(is_first, table.responses.position == 0, late=False, bits=4)
