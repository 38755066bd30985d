"""What the log shows of each function's variables, beyond what the draft says.

A draft can be written as source in many ways. These observations decide which of them read well,
and which would change its meaning: `x + y - x` is `y` among integers, but not among reals.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.logs.log import UNSET
from algolearn.recovery.draft import DraftRoutine
from algolearn.recovery.fit.explanation import LogExplanation
from algolearn.recovery.observe.frames import IMPLICIT_EXCEPTIONS, FunctionRows
from algolearn.recovery.observe.observed_graph import ObservedGraph
from algolearn.recovery.statements import IfStatement, nested
from algolearn.synthesis.terms.building import (
    BITWISE,
    OPPOSITES,
    SHIFTS,
    free_variables,
    is_fresh,
    negated,
)
from algolearn.synthesis.terms.examples import Examples, subsample
from algolearn.synthesis.terms.values import CONTAINERS, NUMBERS

# A value's type, then that of its items, and so on, as far as each is always the same. Numbers of
# several types are `Real`, and the items of a dict are its values.
Kind = tuple[type, ...]
INTEGER: Kind = (int,)
BOOLEAN: Kind = (bool,)
TEXT: Kind = (str,)
SEQUENCES = ((list,), (tuple,), TEXT)
_NUMBERS = {INTEGER, BOOLEAN, (float,), (Real,)}
SCALARS = {*_NUMBERS, TEXT}

_ROWS_LOOKED_AT = 500
# The registers of x86, and numbered variables. With `p_`, one holds a pointer.
_REGISTER = re.compile(r"(p_)?([re]([abcd]x|[sd]i|[sb]p)|r(8|9|1[0-5])[dwb]?|xmm\d+)|v\d+")
_MARK = "%"
_COUNTS = ("length", "ord", "int", ".count", ".index", "math.gcd", "math.ceil", "math.floor")
_TRUTHS = (*OPPOSITES, "not", "bool", "any", "all", "isinstance")
# These give an integer of truth values too, and those give the kind that their operands share.
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "modulo", "negate", "absolute", "invert")
_CLOSED = ("minimum", "maximum", "and", "or", *BITWISE, "add")


@dataclass(frozen=True)
class Usage:
    """What the log shows of one function's variables, by which the source is made to read well."""

    # How often each gets a new value.
    activity: Mapping[str, int]
    # Those that hold a container or a text.
    containers: frozenset[str]
    # Whether of `x < y` and `x >= y` one held wherever a test compared them. With NaN neither does.
    total_order: bool
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    # Those whose names say nothing: the registers and stack slots of machine code.
    registers: frozenset[str] = frozenset()
    # Whether some run failed on an invalid input. A read that may fail is then never idle.
    faults: bool = False
    # In machine code, the parameter that gives each array's length.
    lengths: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_scalars(cls, names: Iterable[str]) -> "Usage":
        """Of variables of which nothing is known, but that none is changed in place."""
        return cls(dict.fromkeys(names, 1), frozenset(), True)

    def with_variables(self, models: Mapping[str, Term]) -> "Usage":
        """With further variables, each of which holds values like those of its model."""
        activity, containers, kinds = dict(self.activity), set(self.containers), dict(self.kinds)
        for name, model in models.items():
            kinds[name] = self.kind(model)
            names = free_variables(model)
            activity[name] = max((self.activity.get(x, 0) for x in names), default=0)
            containers.discard(name)
            if self.containers.intersection(names) and kinds[name] not in _NUMBERS:
                containers.add(name)
        return replace(self, activity=activity, containers=frozenset(containers), kinds=kinds)

    def is_mutable(self, name: str) -> bool:
        if kind := self.kinds.get(name):
            return issubclass(kind[0], CONTAINERS)
        return name in self.containers or name not in self.activity

    def is_integer(self, *terms: Term) -> bool:
        """Truth values count as integers."""
        return all(self.kind(x) in (INTEGER, BOOLEAN) for x in terms)

    def is_number(self, *terms: Term) -> bool:
        return all(self.kind(x) in _NUMBERS for x in terms)

    def kind(self, term: Term) -> Kind:
        match term:
            case Variable(name):
                return self.kinds.get(name, ())
            case Constant(value):
                return _kind([value])
            case Operation(function) if function in _COUNTS:
                return INTEGER
            case Operation(function) if function in _TRUTHS:
                return BOOLEAN
            case Operation("load_cell", (container, _)):
                kind = self.kind(container)
                return kind if kind == TEXT else kind[1:]
            case Operation("load_slice", (container, *_)):
                return self.kind(container)
        function = term.function
        kinds = set(map(self.kind, term.operands[function == "choose" :]))
        if function in (*_ARITHMETIC, *SHIFTS) and kinds <= {INTEGER, BOOLEAN}:
            return INTEGER
        if function in (*_CLOSED, "choose") and len(kinds) == 1:
            return kinds.pop()
        is_numeric = function in (*_ARITHMETIC, *_CLOSED, "true_divide", "choose")
        return (Real,) if is_numeric and kinds <= _NUMBERS else ()


def usage_of(explanation: LogExplanation) -> dict[str, Usage]:
    graphs = explanation.fitting.graphs
    faults = not set(explanation.repaired.log.raised.tolist()).isdisjoint(IMPLICIT_EXCEPTIONS)
    return {
        name: _usage(graphs[name], routine, faults)
        for name, routine in explanation.draft.routines.items()
    }


def _usage(graph: ObservedGraph, routine: DraftRoutine, faults: bool) -> Usage:
    rows = graph.rows
    drawn = subsample(np.arange(len(rows.step)), _ROWS_LOOKED_AT)
    samples = {name: [*x[drawn], *x[rows.last]] for name, x in rows.columns.items()}
    types = {name: set(map(type, x.tolist())) - {type(UNSET)} for name, x in rows.columns.items()}
    containers = frozenset(
        name for name, own in types.items() if any(issubclass(x, (*CONTAINERS, str)) for x in own)
    )
    kinds = {
        name: _kind([x for x in samples[name] if x is not UNSET], own)
        for name, own in types.items()
    }
    activity = {x: int(graph.changed(x).sum()) for x in rows.variables if x not in containers}
    activity |= dict.fromkeys(rows.results, len(rows.step))
    total_order = not _compares_unordered(rows, routine)
    registers = _registers(routine)
    lengths = _lengths(rows, kinds) if registers else {}
    return Usage(activity, containers, total_order, kinds, registers, faults, lengths)


def _lengths(rows: FunctionRows, kinds: Mapping[str, Kind]) -> dict[str, str]:
    given = {x: rows.columns[x][rows.first].tolist() for x in rows.parameters}
    arrays = {x: y for x, y in given.items() if set(map(type, y)) == {list}}
    numbers = [x for x in reversed(given) if kinds.get(x) == INTEGER and len(set(given[x])) > 1]
    # An array keeps its length, which a list of a program that is not compiled may not.
    arrays = {x: y for x, y in arrays.items() if _keeps_its_length(rows, x)}
    return {x: n for x, y in arrays.items() for n in numbers if list(map(len, y)) == given[n]}


def _keeps_its_length(rows: FunctionRows, name: str) -> bool:
    ends = zip(rows.columns[name][rows.first], rows.columns[name][rows.last], strict=True)
    return all(last is UNSET or len(last) == len(first) for first, last in ends)


def _kind(values: Sequence[Any], others: Iterable[type] = ()) -> Kind:
    """`others` are the types of further values, which are too many to look into."""
    types = {*map(type, values), *others}
    if len(types) != 1:
        return (Real,) if types and types <= NUMBERS else ()
    if types <= {list, tuple, dict}:
        # A log's rows share the lists that did not change between them.
        different = {id(x): x.values() if type(x) is dict else x for x in values}.values()
        return (*types, *_kind([item for x in different for item in x]))
    return tuple(types)


def _registers(routine: DraftRoutine) -> frozenset[str]:
    """Those that are marked as such. A person may write `rsi` or `v1` too, but not only those."""
    logged = [x for x in routine.variables if not is_fresh(x)]
    if all(_REGISTER.fullmatch(x) for x in logged if x not in routine.parameters):
        return frozenset(x for x in logged if x.startswith(_MARK) or _REGISTER.fullmatch(x))
    return frozenset(x for x in logged if x.startswith(_MARK))


def _compares_unordered(rows: FunctionRows, routine: DraftRoutine) -> bool:
    """Whether on some row a test comes out as it does with its comparisons turned round."""
    every_row = Examples({}, rows.run, rows.columns)
    for point, node in routine.nodes.items():
        statements = nested(x for edge in node.edges for x in edge.statements)
        tests = [*node.tests, *(x.value for x in statements if isinstance(x, IfStatement))]
        for test in filter(None, tests):
            examples = every_row.take(rows.point == rows.points.index(point))
            truths, defined = examples.truths(test)
            opposite, _ = examples.truths(negated(test, total_order=True))
            if (defined & (truths == opposite)).any():
                return True
    return False
