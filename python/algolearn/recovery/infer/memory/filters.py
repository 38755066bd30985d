"""Linear filters: any number of coupled reals, each a weighted sum of the others and the inputs.

Such an output is a weighted sum of its own earlier values and of recent inputs, which least squares
finds. But those earlier values are rounded, so the errors of neighbouring rows are correlated. The
weights tell how, and a second fit that allows for it is far more precise. That matters, since on
its own memory a filter adds up whatever its weights are off by.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product

import numpy as np

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.recovery.infer.memory import earlier
from algolearn.recovery.infer.memory.table import Inquiry, Proposal
from algolearn.recovery.transducer import assign
from algolearn.rows import Indices
from algolearn.synthesis.pieces.constants import as_ratio, number_bits, plain, simplest
from algolearn.synthesis.pieces.table import FUZZ, Floats, unit_of
from algolearn.synthesis.terms.building import op

_MOST_POLES, _MOST_TAPS = 4, 16
_MOST_ROWS, _ROWS_FOR_A_WEIGHT = 4000, 8
# Rows this far apart are taken to be independent.
_STRETCH = 100
# A weight may be this many standard errors from its estimate.
_REACH = 3.5


def linear_filters(inquiry: Inquiry) -> Iterator[Proposal]:
    table, series = inquiry.table, inquiry.table[inquiry.target]
    clocks = earlier.clocks(table)
    inputs = [x for x in table.inputs if table[x].numbers is not None and x not in clocks]
    if series.numbers is None or series.is_label or series.present or not inputs:
        return
    spread = unit_of(series.decimals) / 12**0.5 if series.rounded and series.decimals else 0
    spread = max(spread, FUZZ * np.abs(series.numbers).max())
    position, learning = table.responses.position, inquiry.learning()
    orders = [x for x in product(range(_MOST_POLES + 1), range(_MOST_TAPS)) if any(x)]
    for poles, taps in sorted(orders, key=lambda x: x[0] + len(inputs) * x[1]):
        # Each is a variable and how many rows back it is read.
        places = [(series.name, k + 1) for k in range(poles)]
        places += product(inputs, range(taps + 1))
        rows = np.flatnonzero(learning & (position >= max(poles, taps)))[:_MOST_ROWS]
        if (poles and taps > _MOST_POLES) or len(rows) < _ROWS_FOR_A_WEIGHT * len(places):
            continue
        columns = [np.asarray(table[name].numbers)[rows - lag] for name, lag in places]
        data = np.column_stack([*columns, np.ones(len(rows)), series.numbers[rows]])
        weights = np.linalg.lstsq(data[:, :-1], data[:, -1])[0]
        missed = (data[:, -1] - data[:, :-1] @ weights).std()
        if missed > 1.2 * spread * np.linalg.norm([1, *weights[:poles]]):
            continue
        for _ in range(3):
            whitened = _whitened(data, rows, weights[:poles])
            weights = np.linalg.lstsq(whitened[:, :-1], whitened[:, -1])[0]
        if (whitened[:, -1] - whitened[:, :-1] @ weights).std() > 1.1 * spread:
            continue
        *exact, constant = _snapped(whitened, spread)
        used = {
            earlier.earlier(table, name, lag) if lag else name: weight
            for (name, lag), weight in zip(places, exact, strict=True)
            if weight
        }
        if used:
            yield Proposal(tuple(used), law=(assign(series.name, _sum(used, constant)),))
        return


def _whitened(data: Floats, rows: Indices, poles: Floats) -> Floats:
    """The rows, mixed so that independent rounding leaves their errors independent too."""
    mixing = np.zeros((_STRETCH, _STRETCH + len(poles)))
    for k in range(_STRETCH):
        mixing[k, k : k + len(poles) + 1] = [*-poles[::-1], 1]
    unmixing = np.linalg.inv(np.linalg.cholesky(mixing @ mixing.T))
    spans = np.split(data, np.flatnonzero(np.diff(rows) > 1) + 1)
    stretches = (x[k : k + _STRETCH] for x in spans for k in range(0, len(x), _STRETCH))
    return np.vstack([unmixing[: len(x), : len(x)] @ x for x in stretches])


def _snapped(data: Floats, spread: float) -> list[Fraction]:
    """The simplest weight within its error is fixed, which narrows the others, and so on."""
    wanted, free, fixed = data[:, -1], list(range(data.shape[1] - 1)), {}
    while free:
        inverse = np.linalg.pinv(data[:, free])
        middles, errors = inverse @ wanted, _REACH * spread * np.linalg.norm(inverse, axis=1)
        choices = [simplest(x - y, x + y) for x, y in zip(middles, errors, strict=True)]
        best = min(range(len(free)), key=lambda k: (number_bits(choices[k]), errors[k]))
        fixed[free[best]] = choices[best]
        wanted = wanted - float(choices[best]) * data[:, free.pop(best)]
    return [fixed[k] for k in sorted(fixed)]


def _sum(weights: dict[str, Fraction], constant: Fraction) -> Term:
    parts: Sequence[tuple[Term | None, Fraction]] = [
        *((Variable(name), x) for name, x in weights.items()),
        *([(None, constant)] if constant else []),
    ]
    total: Term | None = None
    for variable, weight in parts:
        above, below = as_ratio(abs(weight) if total else weight)
        term: Term = Constant(plain(above))
        if variable:
            term = variable if above == 1 else op("multiply", term, variable)
        if below != 1:
            term = op("true_divide", term, Constant(plain(below)))
        total = op("subtract" if weight < 0 else "add", total, term) if total else term
    assert total
    return total
