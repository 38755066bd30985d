"""A hidden mode, one of finitely many, as a protocol has: found by merging states.

An event is a row's values of those inputs that are labels. The machine is written as its modes,
and within each as its events. An edge that no run took, or whose target is unsettled, is a guard.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from algolearn.files.object_columns import numbered
from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.recovery.infer.memory.state_merging import MealyMachine, Run, judged, merged
from algolearn.recovery.infer.memory.table import Inquiry, Proposal, Table
from algolearn.recovery.statements import Statement
from algolearn.recovery.transducer import Block, Definition, assign, guard, when
from algolearn.recovery.verify.findings import UnsettledModes
from algolearn.rows import Mask
from algolearn.synthesis.terms.building import ZERO, is_among, literal, negated, tupled

# Of modes, of events and of outputs. A machine with more cannot be read, and is slow to rule out.
_MOST = 100
# A counter tells no more than these apart: below its limit, at it, above it, and reset.
_FEW_REPLIES = 4


def protocol_modes(inquiry: Inquiry) -> Iterator[Proposal]:
    """Where the replies are many texts, modes are likelier than a counter, and are sought first."""
    series = inquiry.table[inquiry.target]
    if series.kinds == {str} and len(series.coded[0]) > _FEW_REPLIES:
        yield from finite_modes(inquiry)


def finite_modes(inquiry: Inquiry) -> Iterator[Proposal]:
    table, target = inquiry.table, inquiry.target
    inputs = [x for x in table.inputs if table[x].is_label and len(table[x].coded[0]) <= _MOST]
    outputs = [x for x in table.targets if table[x].is_scalar and len(table[x].coded[0]) <= _MOST]
    if target not in outputs or not inputs or table[target].is_real:
        return
    # One machine for all outputs is shorter than one for each.
    for shown in dict.fromkeys([tuple(outputs), (target,)]):
        steps = _Steps.of(table, inputs, shown)
        for saw_all in (False, True):
            rows = inquiry.learnable if saw_all else inquiry.learning()
            runs = steps.runs(table, rows)
            machine = merged(runs, _MOST) if len(steps.events) <= _MOST else None
            if not machine or not _pays_for_itself(machine, runs, len(steps.outputs)):
                continue
            # Rows that the search did not see may still lift a guard.
            runs = steps.runs(table, inquiry.learnable)
            machine = machine if saw_all else judged(machine, runs)
            doubtful = sum(not machine.unsettled.isdisjoint(machine.path(x)) for x in runs)
            proposal = _Writer(machine, steps).proposal(table, target)
            yield replace(
                proposal, saw_all=saw_all, findings=(UnsettledModes(doubtful / len(runs)),)
            )


@dataclass(frozen=True)
class _Steps:
    """The different events and outputs, and each row's positions among them."""

    inputs: Sequence[str]
    shown: Sequence[str]
    events: Sequence[tuple[Any, ...]]
    outputs: Sequence[tuple[Any, ...]]
    rows: list[tuple[int, int]]

    @classmethod
    def of(cls, table: Table, inputs: Sequence[str], shown: Sequence[str]) -> "_Steps":
        (events, event), (outputs, output) = (numbered(table.rows(x)) for x in (inputs, shown))
        rows = list(zip(event.tolist(), output.tolist(), strict=True))
        return cls(inputs, shown, events, outputs, rows)

    def runs(self, table: Table, rows: Mask) -> list[Run]:
        """Each as far as its rows may be learned from, since the mode is unknown after a break."""
        bounds = table.responses.bounds
        return [self.rows[a : a + int(np.append(rows[a:b], False).argmin())] for a, b in bounds]


def _pays_for_itself(machine: MealyMachine, runs: Sequence[Run], outputs: int) -> bool:
    """Whether its edges take fewer bits than the different runs' outputs, given the events."""
    steps = Counter(step for run in set(map(tuple, runs)) for step in run)
    events: Counter[int] = Counter()
    for (event, _), count in steps.items():
        events[event] += count
    saved = sum(count * math.log2(events[event] / count) for (event, _), count in steps.items())
    return machine.seen * math.log2(outputs * machine.modes) < saved


@dataclass(frozen=True)
class _Writer:
    machine: MealyMachine
    steps: _Steps

    def proposal(self, table: Table, target: str) -> Proposal:
        machine, position = self.machine, self.steps.shown.index(target)

        def moves(mode: int) -> Block:
            targets = {x: machine.targets[mode, x] for x in self._events}
            return self._by_event(
                targets, lambda x: () if x == mode else (assign("mode", Constant(x)),)
            )

        meaning = f"one of {machine.modes} modes, which only the events change"
        name = table.add(Definition("mode", (), self._by_mode("mode", moves), ZERO, meaning))
        table.series[name] = replace(table[name], is_mode=True)

        def answers(mode: int) -> Block:
            outputs = {
                x: self.steps.outputs[machine.outputs[mode, x]][position] for x in self._events
            }
            return self._by_event(outputs, lambda x: (assign(target, literal(x)),))

        law = (*self._guards(name), *self._by_mode(name, answers))
        return Proposal((name,), law=law)

    @property
    def _events(self) -> list[int]:
        return [event for mode, event in self.machine.outputs if mode == 0]

    @property
    def _event(self) -> Term:
        return tupled([Variable(x) for x in self.steps.inputs])

    def _value(self, event: int) -> Any:
        values = self.steps.events[event]
        return values[0] if len(values) == 1 else values

    def _guards(self, name: str) -> Iterator[Statement]:
        events = [self._value(x) for x in self._events]
        yield guard(negated(is_among(self._event, events)), "no run had this event")
        pair = tupled([Variable(name), self._event])
        for edges, reason in (
            (self.machine.unseen, "no run had this event in this mode"),
            (self.machine.unsettled, "too few runs show the mode to which this event leads"),
        ):
            if edges:
                yield guard(is_among(pair, [(x, self._value(y)) for x, y in sorted(edges)]), reason)

    def _by_mode(self, name: str, arm: Callable[[int], Block]) -> Block:
        arms = {mode: arm(mode) for mode in range(self.machine.modes)}
        return _chain(Variable(name), arms, with_else=False)

    def _by_event(self, results: Mapping[int, Any], arm: Callable[[Any], Block]) -> Block:
        return _chain(self._event, {self._value(x): arm(y) for x, y in results.items()})


def _chain(subject: Term, arms: Mapping[Any, Block], with_else: bool = True) -> Block:
    """An `if` for each different arm that is not empty. The commonest may be the `else`."""
    values: dict[Block, list[Any]] = defaultdict(list)
    for value, arm in arms.items():
        values[arm].append(value)
    last: Block = ()
    if with_else and last not in values:
        last = max(reversed(values), key=lambda x: len(values[x]))
    block = last
    for arm in (x for x in reversed(values) if x != last):
        block = when(is_among(subject, values[arm]), *arm, otherwise=block)
    return block
