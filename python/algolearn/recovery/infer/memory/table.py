"""The columns of a log of inputs and outputs, and those that are inferred and added to it.

A hidden variable's column is worked out from the logged inputs and the logged outputs. So a wrong
guess at one output does not spread, and each can be explained on its own.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.files.object_columns import numbered, objects
from algolearn.ir.expressions import Term, Variable
from algolearn.recovery.observe.responses import Responses, shown_decimals
from algolearn.recovery.transducer import Block, Definition, Row, Transducer
from algolearn.recovery.verify.findings import Finding
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.pieces import Column, column_of
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.rounding import logged_decimals

# A number with at most this many values may be a code, as a status is.
FEW_VALUES = 12
# What tells a variable from others that were proposed under the same name.
VERSION = "__v"
# A program has one or two uses for a hidden variable, and a formula that patches a wrong one many.
_HIDDEN_BITS = 5


@dataclass(frozen=True, eq=False)
class Series:
    """A variable's value on each row, as the outputs see it."""

    name: str
    values: list[Any]
    # Where it has a value of its own, if not everywhere.
    present: Term | None = None
    # Whether it comes of logged reals that may have lost digits.
    rounded: bool = False
    # On so many of a run's first rows it depends on an initial value that is a mere guess.
    warm_up: int = 0
    # Whether its numbers only name the modes of a machine.
    is_mode: bool = False
    # What each use of it costs beyond that of an input.
    bits: float = 0

    @cached_property
    def kinds(self) -> frozenset[type]:
        return frozenset(map(type, self.values))

    @cached_property
    def numbers(self) -> NDArray[np.float64] | None:
        if not self.kinds <= {int, float} or max(map(abs, self.values)) > 2**53:
            return None
        return np.array(self.values, np.float64)

    @property
    def is_real(self) -> bool:
        return float in self.kinds and self.numbers is not None

    @property
    def is_scalar(self) -> bool:
        return self.kinds <= {int, float} or self.kinds <= {str, bool, type(None)}

    @cached_property
    def decimals(self) -> int | None:
        return shown_decimals(self.values) if float in self.kinds else 0

    @cached_property
    def coded(self) -> tuple[tuple[Any, ...], Indices]:
        """Its different values, and each row's position among them."""
        return numbered(self.values)

    @cached_property
    def _column(self) -> Column:
        return column_of(Variable(self.name), self.values, self.rounded, self.bits)

    def column(self, rows: Indices | slice = slice(None)) -> Column:
        return replace(self._column, values=self._column.values[rows])

    @property
    def is_label(self) -> bool:
        return self.is_scalar and (self.numbers is None or len(self.coded[0]) <= FEW_VALUES)


@dataclass
class Table:
    responses: Responses
    series: dict[str, Series] = field(default_factory=dict)
    # Of the columns that were added, in an order in which they can be worked out.
    definitions: dict[str, Definition] = field(default_factory=dict)

    @classmethod
    def of(cls, responses: Responses, rounded_inputs: bool = False) -> "Table":
        table = cls(responses)
        for signal in responses.input_signals:
            table.series[signal.name] = Series(
                signal.name,
                signal.values,
                signal.present,
                rounded_inputs and bool(logged_decimals(signal.values)),
            )
            if signal.definition:
                table.definitions[signal.name] = signal.definition
        for signal in responses.targets:
            rounded = bool(logged_decimals(signal.values))
            table.series[signal.name] = Series(signal.name, signal.values, signal.present, rounded)
        return table

    def __getitem__(self, name: str) -> Series:
        return self.series[name]

    def __len__(self) -> int:
        return len(self.responses)

    @property
    def inputs(self) -> list[str]:
        return [x.name for x in self.responses.input_signals]

    @property
    def targets(self) -> list[str]:
        return [x.name for x in self.responses.targets]

    def add(
        self, definition: Definition, warm_up: int = 0, wish: str = "", bits: float | None = None
    ) -> str:
        """Adds the column, unless it is there. It gives a name like the `wish`, or like its own."""
        wish = wish or definition.name
        for name in chain([wish], (f"{wish}{VERSION}{k}" for k in count(2))):
            own = (
                definition
                if name == definition.name
                else definition.renamed({definition.name: name})
            )
            if self.definitions.get(name) == own:
                return name
            if name not in self.series and name not in self.responses.columns:
                break
        read = [self[x] for x in own.reads if x != name]
        self.definitions[name] = own
        self.series[name] = Series(
            name,
            self._worked_out(name),
            rounded=any(x.rounded for x in read),
            warm_up=max([warm_up, *(x.warm_up for x in read)]),
            bits=_HIDDEN_BITS if bits is None else bits,
        )
        return name

    def add_copy(self, name: str, original: str) -> str:
        """Adds a logged column again, as one that is given exactly."""
        while name in self.responses.columns or name in self.definitions:
            name += "_"
        self.series[name] = Series(name, self[original].values)
        return name

    def with_start(self, program: Transducer) -> "Table":
        """The table with the program's own definitions of its hidden variables."""
        own = {x.name: x for x in program.definitions if x.name in self.definitions}
        table = Table(self.responses, dict(self.series), self.definitions | own)
        for name in own:
            table.series[name] = replace(self[name], values=table._worked_out(name), warm_up=0)
        return table

    def without_memory(self, name: str) -> NDArray[np.float64]:
        """What an added number would be if each row were the first of a run."""
        return np.array(self._worked_out(name, pairwise(range(len(self) + 1))), np.float64)

    def _worked_out(self, name: str, bounds: Iterable[tuple[int, int]] | None = None) -> list[Any]:
        program = Transducer(tuple(self.definitions.values())).needed_for([name]).unguarded()
        given = program.given
        run, rows = program.runner(given, [name]), self.rows(given)
        return [x for a, b in bounds or self.responses.bounds for (x,) in run(rows[a:b])]

    def rows(self, names: Sequence[str]) -> list[Row]:
        if not names:
            return [()] * len(self)
        return list(zip(*(self[x].values for x in names), strict=True))

    def examples(self, names: Iterable[str], unit: Indices | None = None) -> Examples:
        columns = {x: objects(self[x].values) for x in names}
        runs = self.responses.log.run if unit is None else unit
        return Examples(dict.fromkeys(columns, 1), runs, columns)

    def present(self, name: str) -> Mask:
        if (test := self[name].present) is None:
            return np.ones(len(self), bool)
        return self.examples([*self.inputs, *self.targets]).truths(test)[0]

    def settled(self, names: Iterable[str]) -> Mask:
        """The rows on which none of these variables depends on a guessed initial value.

        An event that comes only on first rows is taken to start a run, and to read no memory.
        """
        rows = self.responses.position >= max((self[x].warm_up for x in names), default=0)
        events = (self[x].coded[1] for x in self.inputs if self[x].kinds == {str})
        starting = [~np.isin(x, x[rows]) & (np.bincount(x)[x] >= LEAST_SUPPORT) for x in events]
        return np.asarray(np.any([rows, *starting], axis=0))


@dataclass(frozen=True)
class Proposal:
    """Columns to offer the solvers, beside the known ones. `work` is their budget.

    A source that has found the target's statements as well gives them as the `law`.
    """

    offered: tuple[str, ...] = ()
    work: float = 1
    law: Block | None = None
    # Whether to try the solvers that are slow to fail too, which know words, lists and texts.
    widely: bool = False
    # Whether the source found that law on all `learnable` rows, so that none is left to check it.
    saw_all: bool = False
    # What the verdict must know if it is adopted.
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Inquiry:
    """What a source is asked: what else, beside the `known` columns, explains the `target`?"""

    table: Table
    target: str
    known: tuple[str, ...]
    # The rows that may be learned from. They grow when a proposal fails on the others.
    learning: Callable[[], Mask]
    # Those, and the others that are not the user's own test.
    learnable: Mask
    # What each source wants to keep for a later call about this target.
    notes: dict[str, Any]
    # The laws of the outputs that are explained so far.
    laws: Mapping[str, Definition]
    # Whether some proposal has explained the target briefly. A further one may still be shorter.
    is_explained: Callable[[], bool]


Source = Callable[[Inquiry], Iterator[Proposal]]
