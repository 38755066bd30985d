"""The columns that a formula is fitted to, and the value and cost of a term on them.

Within the search every value is a float: a truth value is 0 or 1, and a label is a code beyond all
numbers. A column is the variable `#k` until the formula is handed out.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.ir.expressions import Constant, Operation, Term, Variable, substitute, variables
from algolearn.rows import Indices, Mask, number_rows
from algolearn.synthesis.costs import Evidence
from algolearn.synthesis.pieces.constants import exactly, number_bits
from algolearn.synthesis.terms.building import ORDERS, operands_of

Floats = NDArray[np.float64]
Inputs = Mapping[str, Floats]

# Floats hold every whole number below this, with room for a sum. Labels' codes lie above it.
LARGEST = 2.0**52
# Two reals are the same if they differ by less than this share, which arithmetic may have lost.
FUZZ = 1e-11
# Reals of ordinary size that are closer than this are a tie, which their last bits break.
TIE = 1e-9
# A number is a category too if its column has no more values than this.
FEW_VALUES = 12
_MOST_DECIMALS = 8
_MADE_UP_ROWS = 20_000
_LABEL_BITS = 3.0
# A test of a product or a quotient often imitates two plain tests, which people write sooner.
_COINCIDENCE_BITS = 12.0
# An operation is one of about eight common ones. The others cost more, and these less.
_OPERATION_BITS = dict.fromkeys(("add", "subtract", "multiply", "and", "or", "choose"), 2.0)
_OPERATION_BITS |= dict.fromkeys(("make_tuple", "make_list", "make_dict", "not"), 1.0)
_OPERATION_BITS |= dict.fromkeys(("modulo", "power", "math.sqrt", "math.log", "math.exp"), 6.0)


@dataclass(frozen=True, eq=False)
class Column:
    """Reals lie on a grid of `decimals`, unless that is None.

    If they are `rounded`, each stands for any number within half a step of the grid. `bits` is what
    reading the column costs beyond reading a plain input.
    """

    term: Term
    values: NDArray[Any]
    decimals: int | None = None
    rounded: bool = False
    bits: float = 0.0

    @property
    def is_whole(self) -> bool:
        return self.values.dtype.kind in "iub"

    @property
    def unit(self) -> float:
        """The step of its grid, or 0 if it has none."""
        return 1.0 if self.is_whole else unit_of(self.decimals)

    @property
    def error(self) -> float:
        return self.unit / 2 if self.rounded else 0.0


def column_of(
    term: Term, values: Sequence[Any], rounded: bool = False, bits: float = 0.0
) -> Column:
    """A column of Python's values. Only reals can be `rounded`."""
    kinds = set(map(type, values))
    numbers = [x for x in values if _is_number(x)]
    decimals = decimals_of(np.array(numbers, np.float64)) if numbers else None
    if len(numbers) < len(values):
        array = np.fromiter(values, object, len(values))
    elif kinds <= {int, bool}:
        return Column(term, np.array(values, bool if kinds == {bool} else np.int64), bits=bits)
    else:
        array = np.array(values, np.float64)
    return Column(term, array, decimals, rounded and float in kinds, bits)


def decimals_of(values: Floats) -> int | None:
    """The fewest decimals that write all of these, or None if they have all their digits."""
    for decimals in range(_MOST_DECIMALS + 1):
        scaled = values * 10.0**decimals
        if (np.abs(scaled - np.rint(scaled)) <= np.minimum(FUZZ * np.abs(scaled), 1e-3)).all():
            return decimals
    return None


def unit_of(decimals: int | None) -> float:
    """The step of a grid of so many decimals, or 0 if there is no grid."""
    return 0.0 if decimals is None else 10.0**-decimals


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < LARGEST


class Table:
    """The distinct rows. `counts` has how often each occurs, and `rows` that of each given row."""

    def __init__(self, columns: Sequence[Column], target: Column, runs: Indices | None) -> None:
        self.columns = {f"#{k}": column for k, column in enumerate(columns)}
        self.target = target
        self._codes: dict[Any, float] = {}
        self._labels: dict[float, Any] = {}
        *given, wanted = arrays = [self._encoded(x.values) for x in (*columns, target)]
        self.rows, self.examples = number_rows(arrays)
        self.counts = np.bincount(self.rows).astype(np.float64)
        self.inputs = {x: y[self.examples] for x, y in zip(self.columns, given, strict=True)}
        self.wanted = wanted[self.examples]
        self.is_number: Mask = self.wanted < LARGEST
        self.seen = {name: np.unique(values) for name, values in self.inputs.items()}
        varying = [name for name, seen in self.seen.items() if len(seen) > 1]
        self.numbers = [x for x in varying if self.seen[x][-1] < LARGEST and not self.is_flag(x)]
        self.categories = [
            x for x in varying if x not in self.numbers or len(self.seen[x]) <= FEW_VALUES
        ]
        self._evidence = None if runs is None else Evidence(np.unique(runs, return_inverse=True)[1])
        sizes = np.abs(self.wanted) * self.is_number
        self.fuzz: Floats = FUZZ * (sizes + np.quantile(sizes, 0.9))
        if target.unit:
            self.fuzz = np.minimum(self.fuzz + FUZZ, target.unit / 100)

    def __len__(self) -> int:
        return len(self.wanted)

    def is_flag(self, name: str) -> bool:
        return self.columns[name].values.dtype.kind == "b"

    def support(self, rows: Mask) -> int:
        """How many runs these rows are from, or how many rows they are if there are no runs."""
        given = rows[self.rows]
        return self._evidence.support(given) if self._evidence else int(given.sum())

    def constant(self, code: float, column: Column) -> Constant:
        """The value of this column that the float stands for."""
        if code >= LARGEST:
            return Constant(self._labels[code])
        if column.values.dtype.kind == "b":
            return Constant(bool(code))
        is_real = column.values.dtype.kind == "f" or column.decimals or code != int(code)
        return Constant(float(code) if is_real else int(code))

    def constants(self, name: str, codes: Floats) -> list[Constant]:
        return [self.constant(x, self.columns[name]) for x in codes.tolist()]

    def values(self, term: Term, inputs: Inputs | None = None) -> Floats:
        """The term on each row, as Python would have it. It is NaN where Python raises."""
        inputs = self.inputs if inputs is None else inputs
        with np.errstate(all="ignore"):
            values = np.asarray(self._evaluated(term, inputs), np.float64)
        if values.ndim:
            return values
        return np.full(len(next(iter(inputs.values()), self.wanted)), values)

    def holds(self, test: Term, inputs: Inputs | None = None) -> Mask:
        return np.asarray(self.values(test, inputs) != 0)

    def errors(self, term: Term, values: Floats) -> Floats:
        """How far the rounding of the columns may have moved the term's values."""
        errors = np.zeros(len(self))
        for name in dict.fromkeys(variables(term)):
            if error := self.columns[name].error:
                moved = ({**self.inputs, name: self.inputs[name] + x} for x in (error, -error))
                errors += np.fmax(*(np.abs(self.values(term, x) - values) for x in moved))
        return errors

    def matches(self, term: Term, values: Floats) -> Mask:
        slack = self.fuzz + self.target.error + self.errors(term, values)
        return np.isfinite(values) & (np.abs(values - self.wanted) <= slack)

    def fits(self, term: Term) -> Mask:
        return self.matches(term, self.values(term))

    def bits(self, term: Term) -> float:
        """The description length of a term."""
        match term:
            case Variable(name):
                return 1 + math.log2(len(self.columns)) + self.columns[name].bits
            case Constant(value):
                return 1 + number_bits(exactly(value)) if _is_number(value) else _LABEL_BITS
        own = _OPERATION_BITS.get(term.function, 3.0)
        if term.function in ORDERS and operands_of(term.operands[0], "multiply", "true_divide"):
            own += _COINCIDENCE_BITS
        return own + sum(map(self.bits, term.operands))

    def written(self, term: Term) -> Term:
        """The term over the columns' own terms."""
        return substitute(term, lambda x: self.columns[x.name].term)

    @cached_property
    def made_up(self) -> Inputs:
        """Inputs like the logged ones, each drawn by itself, and with values between theirs too."""
        rng = np.random.default_rng(0)
        inputs = {}
        for name, values in self.inputs.items():
            drawn = values[rng.integers(len(values), size=_MADE_UP_ROWS)]
            if name in self.numbers and name not in self.categories:
                column, half = self.columns[name], _MADE_UP_ROWS // 2
                drawn[:half] = rng.uniform(values.min(), values.max(), half)
                drawn = rng.permutation(drawn.round(column.decimals or 0) if column.unit else drawn)
            inputs[name] = drawn
        return inputs

    def _code(self, value: Any) -> float:
        if _is_number(value):
            return float(value)
        code = self._codes.setdefault(value, LARGEST * (2 + len(self._codes)))
        self._labels.setdefault(code, value)
        return code

    def _encoded(self, values: NDArray[Any]) -> Floats:
        if values.dtype.kind in "iubf" and (np.abs(floats := values.astype(float)) < LARGEST).all():
            return floats
        items = values.tolist()
        codes = {x: self._code(x) for x in sorted(set(items), key=repr)}
        return np.fromiter(map(codes.__getitem__, items), np.float64, len(items))

    def _evaluated(self, term: Term, inputs: Inputs) -> Any:
        match term:
            case Variable(name):
                return inputs[name]
            case Constant(value):
                return np.float64(value if isinstance(value, float) else self._code(value))
            case Operation("load_cell", (Operation("make_dict", entries), key)):
                keys, *items = (self._evaluated(x, inputs) for x in (key, *entries))
                return np.select([keys == x for x in items[::2]], items[1::2], math.nan)
        return FUNCTIONS[term.function](*(self._evaluated(x, inputs) for x in term.operands))


def _rounded(values: Any, decimals: Any = None) -> Any:
    if decimals is None:
        return np.rint(values)
    # NumPy scales before it rounds, and so breaks a near tie otherwise than Python does.
    return np.array([round(x, int(decimals)) for x in values.tolist()])


def _is_member(item: Any, items: Sequence[Any]) -> Any:
    return reduce(np.logical_or, (item == x for x in items))


def _folded(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *operands: reduce(function, operands)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": lambda x, y: np.add(x, y, dtype=np.float64),
    "subtract": lambda x, y: np.subtract(x, y, dtype=np.float64),
    "multiply": lambda x, y: np.multiply(x, y, dtype=np.float64),
    "true_divide": lambda x, y: x / np.where(y == 0, math.nan, y),
    "divide": lambda x, y: np.floor_divide(x, np.where(y == 0, math.nan, y)),
    "modulo": np.mod,
    "power": np.power,
    "negate": np.negative,
    "absolute": np.abs,
    "minimum": _folded(np.minimum),
    "maximum": _folded(np.maximum),
    "int": np.trunc,
    "round": _rounded,
    "math.floor": np.floor,
    "math.ceil": np.ceil,
    "math.sqrt": np.sqrt,
    "math.log": np.log,
    "math.log10": np.log10,
    "math.exp": np.exp,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "is_member": _is_member,
    "is_no_member": lambda item, items: ~_is_member(item, items),
    "and": _folded(np.logical_and),
    "or": _folded(np.logical_or),
    "not": np.logical_not,
    "choose": np.where,
    "make_tuple": lambda *items: items,
    "make_list": lambda *items: items,
    "sorted": lambda items: np.sort(np.broadcast_arrays(*items), axis=0),
    "load_cell": lambda items, position: items[int(position)],
}
