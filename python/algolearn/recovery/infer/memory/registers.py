"""Hidden registers: latches, counters, timers, sums, extremes, buckets and integrators.

`_search` anneals the statements of one register. If it helps but does not explain the output, a
second is sought with the first in view, and then the first again with the second in view.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from algolearn.ir.expressions import Constant, Term, Variable, variables
from algolearn.recovery.infer.memory.doubt import OTHER_VIEWS, VIEWS, Doubt, Quantity, View
from algolearn.recovery.infer.memory.table import Inquiry, Proposal, Table
from algolearn.recovery.statements import Statement
from algolearn.recovery.transducer import Definition, assign, when
from algolearn.recovery.write.printing import term_text
from algolearn.synthesis.terms.building import ONE, ZERO, joined, negated, op, operands_of, plus
from algolearn.synthesis.terms.effort import SECOND

# A register is worth building on if it leaves at most this share of the output's bits, and worth a
# search for a formula if it leaves at most that.
_HELPFUL, _PROMISING = 0.9, 0.6
_PROPOSED = 2
# In bits. A longer register has odd constants, and only imitates the true one.
_LONGEST = 85
_OWN = -1


class _Update(IntEnum):
    """As in cpp/search/registers.hpp."""

    KEEP, SET, ADD, DRAIN, MIN, MAX, BLEND, QUOTIENT, REMAINDER = range(9)


def simple_registers(inquiry: Inquiry) -> Iterator[Proposal]:
    return _rounds(inquiry, VIEWS, 0.4 * SECOND, coupled=False)


def coupled_registers(inquiry: Inquiry) -> Iterator[Proposal]:
    return _rounds(inquiry, (*VIEWS, *OTHER_VIEWS), 0.4 * SECOND)


def deep_registers(inquiry: Inquiry) -> Iterator[Proposal]:
    """Only where some register has helped. The outputs that are left share its budget."""
    if Progress.of(inquiry.notes).share > _HELPFUL:
        return iter(())
    left = len(inquiry.table.targets) - len(inquiry.laws)
    return _rounds(inquiry, (*VIEWS, *OTHER_VIEWS), 0.8 * SECOND / left)


@dataclass
class Progress:
    """What the rounds for one output have come to."""

    rounds: int = 0
    # The least share of the output's bits that any register has left, and that register.
    share: float = 1
    best: str | None = None
    proposed: set[tuple[str, ...]] = field(default_factory=set)
    # A search goes on where it stopped, as long as it has the same rows and columns.
    doubts: dict[tuple[Any, ...], Doubt] = field(default_factory=dict)

    @staticmethod
    def of(notes: dict[str, Any]) -> "Progress":
        progress: Progress = notes.setdefault("registers", Progress())
        return progress

    def doubt(self, inquiry: Inquiry, view: View, hidden: tuple[str, ...] = ()) -> Doubt:
        if inquiry.table[inquiry.target].numbers is None:
            view = view._replace(by_pieces=False, recursive=False)
        key = view, hidden, inquiry.known, inquiry.learning().sum()
        return self.doubts.setdefault(key, Doubt(inquiry, view, hidden))


def _rounds(
    inquiry: Inquiry, views: Sequence[View], work: float, coupled: bool = True
) -> Iterator[Proposal]:
    table, progress = inquiry.table, Progress.of(inquiry.notes)
    if not table[inquiry.target].is_scalar:
        return
    for turn, view in enumerate(views):
        if turn and inquiry.is_explained():
            return
        hidden: tuple[str, ...] = ()
        for _ in range(3 if coupled else 1):
            doubt = progress.doubt(inquiry, view, hidden)
            if not doubt.bits or (hidden and inquiry.is_explained()):
                break
            progress.rounds += 1
            found = doubt.native.search(work / 2 if hidden else work, progress.rounds)
            helpful = []
            for register, length, bits in found[:_PROPOSED]:
                reader = _Reader(table, doubt.quantities, register)
                # A register can also spell out a formula of its own row, which is no memory.
                if length + bits < _HELPFUL * doubt.bits and bits < _HELPFUL * (
                    alone := min(doubt.bits, doubt.bits_with(table.without_memory(reader.add())))
                ):
                    helpful.append((reader, length, bits))
                    if not hidden and bits / alone < progress.share:
                        progress.share, progress.best = bits / alone, reader.add()
            if not helpful:
                break
            for reader, length, bits in helpful:
                # One that is far behind another explains no more, and nor does a weak second one.
                limit = _PROMISING * (_PROMISING if hidden else 1) * doubt.bits
                is_promising = bits < min(limit, 2 * helpful[0][2] + _LONGEST) and length < _LONGEST
                for names in reader.columns() if is_promising else ():
                    key = (*inquiry.known, *hidden, *names)
                    if key not in progress.proposed:
                        progress.proposed.add(key)
                        yield Proposal((*names, *doubt.offered))
            hidden = (helpful[0][0].add(),)


@dataclass(frozen=True)
class _Reader:
    """Turns a register, as `_search` gives it, into a definition."""

    table: Table
    quantities: Sequence[Quantity]
    register: Any

    def columns(self) -> Iterator[tuple[str, ...]]:
        """A sum of amounts may be kept in whole cents, where a sum of floats would stray."""
        _, _, beside, _, weight = self.register
        name = self.add()
        names = [name]
        if self.table[name].is_real and self.table[name].decimals is None:
            column = self.table[name].column()
            names += [self.add(column.decimals)] if column.decimals else []
        for own in names:
            source = self.quantities[beside].term
            if not beside or (abs(weight) == 1 and isinstance(source, Variable)):
                yield (own,)
            else:
                margin = assign("margin", _sum(Variable(own), weight, source))
                yield own, self.table.add(Definition("margin", (margin,)))

    def add(self, decimals: int | None = None) -> str:
        initial, statements, *_ = self.register
        wish, meaning = self._role()
        own = Variable("<register>")
        blocks: tuple[list[Statement], list[Statement]] = [], []
        for tests, then, otherwise, late in statements:
            arms = [self._assignment(own, x, decimals) for x in (then, otherwise)]
            parts = [self._test(own, *x) for x in tests]
            test = joined("and", *parts) if parts else None
            if test and not arms[0]:
                test, arms = negated(test, total_order=True), arms[::-1]
            blocks[late].extend(when(test, *arms[0], otherwise=arms[1]) if arms[0] else ())
        before, after = map(tuple, blocks)
        return self.table.add(
            Definition(own.name, before, after, _number(initial), meaning), wish=wish
        )

    def _term(self, own: Term, quantity: int) -> Term:
        return own if quantity == _OWN else self.quantities[quantity].term

    def _test(self, own: Term, quantity: int, bound: float, or_equal: bool, is_not: bool) -> Term:
        test = self._term(own, quantity)
        if quantity == _OWN or not self.quantities[quantity].is_flag:
            sides = (not bound and operands_of(test, "subtract")) or (test, _number(bound))
            test = op(">=" if or_equal else ">", *sides)
        return negated(test, total_order=True) if is_not else test

    def _assignment(self, own: Variable, action: Any, decimals: int | None) -> list[Statement]:
        update, quantity, constant = action
        source = self._term(own, quantity)
        value = {
            _Update.KEEP: None,
            _Update.SET: _product(constant, source),
            _Update.ADD: _sum(own, constant, source),
            _Update.DRAIN: op("maximum", ZERO, _sum(own, -constant, source)),
            _Update.MIN: op("minimum", own, _product(constant, source)),
            _Update.MAX: op("maximum", own, _product(constant, source)),
            _Update.BLEND: _sum(own, constant, op("subtract", source, own)),
            _Update.QUOTIENT: op("divide", source, _number(constant)),
            _Update.REMAINDER: op("modulo", own, _number(constant)),
        }[update]
        if value and decimals and update in (_Update.ADD, _Update.DRAIN):
            value = op("round", value, Constant(decimals))
        return [assign(own.name, value)] if value else []

    def _actions(self, *updates: _Update) -> list[tuple[Term, float, bool]]:
        """The source and the constant of each, and whether it has a condition."""
        return [
            (self._term(ONE, quantity), constant, bool(tests))
            for tests, *actions, _ in self.register[1]
            for update, quantity, constant in actions
            if update in updates
        ]

    def _is_time(self, source: Term) -> bool:
        name = source.name if isinstance(source, Variable) else ""
        return name.startswith("elapsed") and name in self.table.definitions

    def _role(self) -> tuple[str, str]:
        """Its name and its meaning, by the first kind of statement that it has."""
        added = self._actions(_Update.ADD, _Update.DRAIN)
        amounts = [x for x, _, _ in added if x != ONE and not self._is_time(x)]
        for update, word, meaning in (
            (_Update.BLEND, "average", "a running average of"),
            (_Update.MAX, "highest", "the highest"),
            (_Update.MIN, "lowest", "the lowest"),
        ):
            for source, _, _ in self._actions(update):
                if source != ONE and not amounts:
                    return f"{word}_{_word(source)}", f"{meaning} `{term_text(source)}`"
        if amounts:
            rises = any(x > 0 for _, x, _ in self._actions(_Update.ADD))
            falls = self._actions(_Update.DRAIN) or any(x < 0 for _, x, _ in added)
            if rises and falls:
                return "level", f"a level that `{term_text(amounts[0])}` raises or lowers"
            name = (
                "integral" if operands_of(amounts[0], "subtract") else f"total_{_word(amounts[0])}"
            )
            return name, f"a running sum of `{term_text(amounts[0])}`"
        if any(self._is_time(x) for x, _, _ in added):
            return "timer", "a timer, which runs with the clock"
        if any(is_conditional for _, _, is_conditional in added):
            return "count", "a count of the rows on which a condition held"
        if added:
            return "age", "a timer, which runs with the rows"
        for source, _, _ in self._actions(_Update.SET, _Update.QUOTIENT):
            if source != ONE:
                return f"held_{_word(source)}", f"a value that is taken from `{term_text(source)}`"
        return "latch", "a latch, which conditions set"


def _word(source: Term) -> str:
    if isinstance(source, Variable):
        return source.name.removeprefix("last_")
    return "difference" if operands_of(source, "subtract") else variables(source)[0]


def _number(value: float) -> Constant:
    return Constant(int(value) if value.is_integer() else value)


def _product(constant: float, source: Term) -> Term:
    if source == ONE or not constant:
        return _number(constant)
    if abs(constant) == 1:
        return source if constant > 0 else op("negate", source)
    if len(repr(constant)) > len(repr(1 / constant)) + 2 and (1 / constant).is_integer():
        return op("true_divide", source, _number(1 / constant))
    return op("multiply", _number(constant), source)


def _sum(term: Term, constant: float, source: Term) -> Term:
    if source == ONE:
        return plus(term, _number(constant).value)
    return op("subtract" if constant < 0 else "add", term, _product(abs(constant), source))
