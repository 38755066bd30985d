"""Explains each output of a log by its inputs, by other outputs, and by what it remembers.

The sources of hidden state are asked in turn, the cheapest first. What one proposes is added to the
table, and a law is sought on the rows that are not held out. The law must then give the held-out
rows, and the program so far must replay the whole log on its own memory, or the search goes on.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable
from algolearn.recovery.fit.laws import LawRows, find_law
from algolearn.recovery.infer.memory import earlier, modes
from algolearn.recovery.infer.memory.table import Inquiry, Proposal, Source, Table
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.recovery.statements import Assignment, Statement, mapped
from algolearn.recovery.transducer import (
    Block,
    Definition,
    Transducer,
    assign,
    guard,
    when,
)
from algolearn.recovery.verify.findings import Finding
from algolearn.recovery.verify.output_replay import FAULTS, OutputReplay, is_close
from algolearn.rows import Mask
from algolearn.synthesis.terms.building import NONE, ZERO, op, rewritten

_LEARNING_ROUNDS = 4
# A law that reads rounded reals may be off on a held-out row by this many times its worst error.
_WIDER = 1.5
# Before the name of an output whose value on a run's first row is given, and not explained.
FIRST = "first_"


def _inputs_alone(inquiry: Inquiry) -> Iterator[Proposal]:
    yield Proposal()


def _inputs_thoroughly(inquiry: Inquiry) -> Iterator[Proposal]:
    yield Proposal(work=10)


SOURCES: tuple[Source, ...] = (
    _inputs_alone,
    earlier.last_outputs,
    modes.protocol_modes,
    earlier.last_rows,
    _inputs_thoroughly,
    modes.finite_modes,
)


@dataclass
class OutputSearch:
    table: Table
    split: LogSplit
    # It defines the outputs that are explained so far, and reads the others from the log.
    program: Transducer = field(default_factory=lambda: Transducer(()))
    laws: dict[str, Definition] = field(default_factory=dict)
    # For each output, what the sources and solvers have learned of it.
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)
    # For each parameter that gives a run's first value of an output, that output.
    firsts: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def run(self) -> "OutputSearch":
        """Each output that is explained may help with another, so the sources then start again."""
        asked: set[tuple[Source, str, int]] = set()
        while self.unexplained:
            turns = ((x, y, len(self.laws)) for x in SOURCES for y in self.unexplained)
            if (turn := next((x for x in turns if x not in asked), None)) is None:
                break
            asked.add(turn)
            source, target, _ = turn
            proposals = source(self._inquiry(target))
            any(self._explains(target, x) for x in proposals)
        return self

    @property
    def unexplained(self) -> list[str]:
        return [x for x in self.table.targets if x not in self.laws]

    def _inquiry(self, target: str) -> Inquiry:
        present = self.table.present(target)
        return Inquiry(
            self.table,
            target,
            self._known,
            lambda: present & ~self.split.held_out,
            present & ~self.split.tests,
            self.notes.setdefault(target, {}),
            self.laws,
        )

    @property
    def _known(self) -> tuple[str, ...]:
        """Earlier values are offered only by the sources that know of their guessed start."""
        hidden = (x for x in self.program.names if x in self.table.definitions)
        settled = (x for x in hidden if not self.table[x].warm_up and self.table[x].is_scalar)
        return tuple(dict.fromkeys([*self.table.inputs, *self.laws, *settled]))

    def _rows(self, target: str, offered: tuple[str, ...], rows: Mask, **more: Any) -> LawRows:
        rows = rows & self.table.present(target)
        unit = self.split.group[self.split.unit]
        return replace(LawRows(self.table, target, offered, np.flatnonzero(rows), unit), **more)

    def _explains(self, target: str, proposal: Proposal) -> bool:
        offered = tuple(dict.fromkeys([*self._known, *proposal.offered]))
        settled, work = self.table.settled(offered), proposal.work
        for _ in range(_LEARNING_ROUNDS):
            rows = self._rows(target, offered, settled & ~self.split.held_out, work=work)
            if not len(rows.rows) or not (block := proposal.law or find_law(rows)):
                return False
            law = self._definition(target, block)
            if not (wrong := self._wrong_rows(law, settled)):
                if not self._adopts(law, proposal):
                    return False
                if proposal.saw_all:
                    self.split = replace(self.split, held_out=self.split.tests)
                self.findings += proposal.findings
                return True
            if not (wider := self.split.learning_from(wrong)):
                return False
            self.split = wider
            if proposal.law:
                return False
        return False

    def _definition(self, target: str, block: Block) -> Definition:
        series = self.table[target]
        filler = assign(target, Constant("" if series.numbers is None else 0))
        return Definition(target, when(series.present, *block, otherwise=[filler]))

    def _wrong_rows(self, law: Definition, settled: Mask) -> list[int]:
        """The rows on which the law, given the table's columns, answers otherwise than the log."""
        alone, series = Transducer((law,)), self.table[law.name]
        run, given = alone.runner(alone.given, [law.name]), self.table.rows(alone.given)
        answered: dict[int, Any] = {}
        for row in np.flatnonzero(settled).tolist():
            try:
                (answered[row],) = next(run([given[row]]))
            except NotImplementedError:
                continue
            except FAULTS:
                return [row]
        (tolerance,) = OutputReplay(self.table, (), [law.name]).tolerances
        if series.is_real:
            learned = (x for x in answered if not self.split.held_out[x])
            errors = (abs(answered[x] - series.values[x]) for x in learned)
            tolerance = max(tolerance, _WIDER * max(errors, default=0))
        return [x for x, y in answered.items() if not is_close(y, series.values[x], tolerance)]

    def _adopts(self, law: Definition, proposal: Proposal) -> bool:
        for laws, exact in self._roundings({**self.laws, law.name: law}, proposal):
            for program in self._completed(self._assembled(laws), law.name, proposal, exact):
                if self._replay(program).replays(program.unguarded()):
                    self.program, self.laws = program, {x: program[x] for x in laws}
                    return True
        self.split = replace(self.split, attempts=self.split.attempts + 1)
        return False

    def _roundings(
        self, laws: Mapping[str, Definition], proposal: Proposal
    ) -> Iterator[tuple[Mapping[str, Definition], bool]]:
        """A program may keep more digits than it logs, or go on from the rounded values."""
        yield laws, False
        if not (reals := [x for x in laws if self.table[x].is_real and self.table[x].rounded]):
            return
        refitted = {}
        for name in reals:
            read = self._read_by(laws[name])
            rows = self._rows(name, read, self.table.settled(read), work=proposal.work, exact=True)
            if block := find_law(rows):
                refitted[name] = self._definition(name, block)
        if refitted:
            yield {**laws, **refitted}, True
        yield {**laws, **{x: _rounded(laws[x], self.table[x].decimals) for x in reals}}, True

    def _read_by(self, law: Definition) -> tuple[str, ...]:
        read = Transducer((law,)).unguarded().given
        return tuple(dict.fromkeys([*self.table.inputs, *read]))

    def _assembled(self, laws: Mapping[str, Definition]) -> Transducer:
        """No hidden variable reads an output of its own row before the outputs are all there."""
        own = {x.name: x for x in self.program.definitions}
        hidden = (own.get(name, x) for name, x in self.table.definitions.items())
        return Transducer((*hidden, *laws.values())).needed_for(laws)

    def _replay(self, program: Transducer) -> OutputReplay:
        """What depends on a rounded output is compared only once that is explained too."""
        shown = [
            name
            for name in self.table.targets
            if name in program.names
            and not any(self.table[x].rounded for x in program.needed_for([name]).given)
        ]
        return OutputReplay(self.table, program.given, shown)

    def _completed(
        self, program: Transducer, target: str, proposal: Proposal, exact: bool
    ) -> Iterator[Transducer]:
        """The program with its initial values, and with the guards that all rows leave needed."""
        law, everywhere = program[target], np.ones(len(self.table), bool)
        read = self._read_by(law)
        warm_up = max((self.table[x].warm_up for x in program.names), default=0)
        replay = self._replay(program)
        errors = OutputReplay(self.table, program.given, [target]).first_errors
        for started in earlier.starts(program, self.table, lambda x: errors(x.unguarded())):
            if not warm_up or replay.replays(started.unguarded(), warm_up):
                table = self.table.with_start(started) if started != program else self.table
                rows = self._rows(target, read, everywhere, table=table, work=proposal.work)
                block = None if proposal.law else find_law(replace(rows, exact=exact))
                if block and _shape(refitted := self._definition(target, block)) == _shape(law):
                    yield started.redefined(refitted)
                yield started
                break
        if proposal.law and warm_up > 1:
            return
        # The first rows have a law of their own.
        late = int(
            self.table.responses.position[~self.table.settled(proposal.offered)].max(initial=-1)
        )
        if late < 0:
            return
        counter = earlier.rows_so_far(self.table, late + 1)
        is_first = op("==", Variable(counter), ZERO)
        laws = {x: program[x] for x in (*self.laws, target)}
        firsts = self.table.responses.position == 0
        if late == 0 and (block := find_law(self._rows(target, self._known, firsts, exact=exact))):
            opening = self._definition(target, block).before
            yield self._assembled({**laws, target: _opened(law, is_first, opening)})
        rows = self._rows(target, (*read, counter), everywhere, work=proposal.work, exact=exact)
        if block := find_law(rows):
            yield self._assembled({**laws, target: self._definition(target, block)})
        if late == 0 and target in self.table.responses.outputs:
            yield self._assembled({**laws, target: _opened(law, is_first, self._given(target))})

    def _given(self, target: str) -> Block:
        """As a loan starts with a balance of its own."""
        name = self.table.add_copy(FIRST + target, target)
        self.firsts[name] = target
        reason = f"no input explains a run's first `{target}`, so its first row must give that"
        is_missing = op("identical", Variable(name), NONE)
        return guard(is_missing, reason), assign(target, Variable(name))


def _opened(law: Definition, is_first: Term, opening: Block) -> Definition:
    return replace(law, before=when(is_first, *opening, otherwise=law.before))


def _rounded(law: Definition, decimals: int | None) -> Definition:
    def change(statement: Statement) -> list[Statement]:
        match statement:
            case Assignment(_, value) if value and not isinstance(value, Constant | Variable):
                return [assign(law.name, op("round", value, Constant(decimals)))]
        return [statement]

    return law.edited(change)


def _shape(law: Definition) -> str:
    """What two laws share if they differ only in their guards and in where their thresholds lie."""

    def masked(term: Term) -> Term:
        match term:
            case Constant():
                return ZERO
            case Operation("<=" | ">=" as relation, operands):
                return op(relation[0], *operands)
        return term

    return repr(mapped(Transducer((law,)).unguarded().before, lambda x: rewritten(x, masked)))
