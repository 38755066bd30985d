"""Explains each output of a log by its inputs, by other outputs, and by what it remembers.

The sources of hidden state are asked tier by tier, the cheapest first. What one proposes is added
to the table, and a law is sought on the rows that are not held out. The law must then give the
held-out rows, and the program so far must replay the whole log on its own memory. Of the programs
that a tier finds, the shortest is taken, and the others are its rivals.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms, variables
from algolearn.recovery.fit.laws import LawRows, find_law, formula_of
from algolearn.recovery.infer.memory import earlier, filters, modes, registers, windows
from algolearn.recovery.infer.memory.table import Inquiry, Proposal, Source, Table
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.recovery.observe.responses import Responses
from algolearn.recovery.statements import (
    Assignment,
    IfStatement,
    Statement,
    mapped,
    nested,
    term_of,
    terms_of,
)
from algolearn.recovery.transducer import (
    Block,
    Definition,
    Transducer,
    assign,
    guard,
    when,
)
from algolearn.recovery.verify.findings import Finding, RoundedInputs
from algolearn.recovery.verify.output_replay import FAULTS, OutputReplay, is_close
from algolearn.reporting.progress import announce
from algolearn.rows import Mask
from algolearn.synthesis.pieces import Failure, Reason
from algolearn.synthesis.terms.building import NONE, ORDERS, ZERO, op, operands_of, rewritten
from algolearn.synthesis.terms.pricing import cost

_LEARNING_ROUNDS = 4
# A program that costs this much more is too unlikely to be a rival.
_RIVAL_COST = 12
# A register of three statements, with a law of four cases, costs about this much.
_BRIEF = 48
# A law that reads rounded reals may be off on a held-out row by this many times its worst error.
_WIDER = 1.5
# Before the name of an output whose value on a run's first row is given, and not explained.
FIRST = "first_"


def _inputs_alone(inquiry: Inquiry) -> Iterator[Proposal]:
    yield Proposal(widely=True)


def _inputs_thoroughly(inquiry: Inquiry) -> Iterator[Proposal]:
    yield Proposal(work=10, widely=True)


def _last_rows_thoroughly(inquiry: Inquiry) -> Iterator[Proposal]:
    yield Proposal(earlier.visible_memory(inquiry.table), work=4)


def _a_table_thoroughly(inquiry: Inquiry) -> Iterator[Proposal]:
    """A table that is sorted by an input would seem to have memory."""
    if len(inquiry.table.responses.bounds) == 1:
        yield from _inputs_thoroughly(inquiry)


Tier = tuple[Source, ...]
_VISIBLE: tuple[Tier, ...] = (
    (_inputs_alone,),
    (_a_table_thoroughly,),
    (earlier.last_outputs,),
    (windows.repeated_texts,),
    (modes.protocol_modes,),
    (earlier.last_rows,),
    (filters.linear_filters,),
)
_HIDDEN: tuple[Tier, ...] = (
    (earlier.earlier_rows, windows.windows, registers.simple_registers),
    (_inputs_thoroughly,),
    (_last_rows_thoroughly,),
    (registers.coupled_registers,),
    (modes.finite_modes,),
    (registers.deep_registers,),
)
# After so many of those tiers, a long program is taken too.
_SECOND_OPINIONS = 3


def explained(responses: Responses) -> "OutputSearch":
    """Inputs are taken to be exact, unless only their rounding can explain some scatter.

    In one long table, that is likelier than hidden memory.
    """
    search = OutputSearch(Table.of(responses), responses.split()).run(_VISIBLE)
    if len(responses.bounds) == 1 and (other := _with_rounded_inputs(search)):
        return other
    search.run((*_VISIBLE, *_HIDDEN))
    return (len(responses.bounds) > 1 and _with_rounded_inputs(search)) or search


def _with_rounded_inputs(search: "OutputSearch") -> "OutputSearch | None":
    responses = search.table.responses
    if not search.unexplained or not all(search.table[x].rounded for x in search.unexplained):
        return None
    table = Table.of(responses, rounded_inputs=True)
    rounded = [x for x in table.inputs if table[x].rounded]
    reasons = ({y.reason for y in search.failures(x)} for x in search.unexplained)
    if not rounded or not all(Reason.NOISE in x for x in reasons):
        return None
    other = OutputSearch(table, responses.split(), findings=[RoundedInputs(rounded)]).run(_VISIBLE)
    return None if other.unexplained else other


@dataclass(frozen=True)
class Candidate:
    """A program that replays the log, with a law for one more output."""

    program: Transducer
    target: str
    proposal: Proposal
    # As it was first found, with no guards.
    law: Transducer

    @cached_property
    def cost(self) -> int:
        return _cost(self.program)


def _cost(program: Transducer) -> int:
    own = program.unguarded()
    values = (term_of(x) for x in nested([*own.before, *own.after]))
    return sum(1 + cost(x) for x in (*values, *(x.initial for x in own.memory)) if x)


@dataclass
class OutputSearch:
    table: Table
    split: LogSplit
    # It defines the outputs that are explained so far, and reads the others from the log.
    program: Transducer = field(default_factory=lambda: Transducer(()))
    laws: dict[str, Definition] = field(default_factory=dict)
    # For each output, what the sources have learned of it.
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)
    # For each parameter that gives a run's first value of an output, that output.
    firsts: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # How many programs were checked on held-out rows and not taken.
    rejected: int = 0
    _runners_up: list[Candidate] = field(default_factory=list)
    _found: list[Candidate] = field(default_factory=list)
    _tried: set[tuple[Any, ...]] = field(default_factory=set)

    def run(self, tiers: Sequence[Tier]) -> "OutputSearch":
        """Each output that is explained may help with another, so the tiers then start again."""
        while self.unexplained:
            found: list[Candidate] = []
            for tier in tiers:
                found += self._candidates(tier, found)
                if found and (tier not in _HIDDEN[:_SECOND_OPINIONS] or self._is_brief(found)):
                    break
            if not found:
                break
            best, *others = sorted(found, key=lambda x: x.cost)
            rivals = (x for x in others if x.target == best.target)
            self._runners_up += (x for x in rivals if x.cost <= best.cost + _RIVAL_COST)
            self.rejected -= len({x.target for x in found})
            self.program = best.program
            self.laws = {x: best.program[x] for x in (*self.laws, best.target)}
            self.findings += best.proposal.findings
            if best.proposal.saw_all:
                self.split = replace(self.split, held_out=self.split.tests)
        return self

    def _is_brief(self, candidates: Sequence[Candidate]) -> bool:
        """A long program may only imitate one that a further search would find."""
        return any(x.cost <= _cost(self.program) + _BRIEF for x in candidates)

    def _candidates(self, tier: Tier, before: Sequence[Candidate]) -> list[Candidate]:
        """Where that is cheap, the outputs vie for the next place, since one may read another."""
        found: list[Candidate] = []
        for target in self.unexplained:
            # A part of an output is worked out only where the output's form has a place for it.
            if any(x in self.unexplained for x in variables(self.table[target].present or ZERO)):
                continue
            announce(f"searching for {'the memory behind ' if tier in _HIDDEN else ''}{target}")
            self._found = [x for x in before if x.target == target]
            count = len(self._found)
            for proposal in (x for source in tier for x in source(self._inquiry(target))):
                if candidate := self._candidate(target, proposal):
                    self._found.append(candidate)
                    if proposal.law:
                        break
            found += self._found[count:]
            if found and (tier in _HIDDEN or found[0].proposal.law):
                break
        return found

    @property
    def unexplained(self) -> list[str]:
        return [x for x in self.table.targets if x not in self.laws]

    def runners_up(self) -> Iterator[Transducer]:
        """The program with another explanation of one output."""
        for other in self._runners_up:
            laws = {**self.laws, other.target: other.program[other.target]}
            yield self._assembled(laws).redefined(*other.program.memory)

    def failures(self, target: str) -> list[Failure]:
        """Why no formula gives the output: with no memory, and with the last row in view."""
        found = []
        for offered in ((), earlier.visible_memory(self.table)):
            settled = self.table.settled(offered)
            rows = self._rows(target, (*self._known, *offered), settled, Proposal())
            if len(rows.rows) and self.table[target].is_scalar:
                found.append(formula_of(rows))
        return [x for x in found if isinstance(x, Failure)]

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
            lambda: self._is_brief(self._found),
        )

    @property
    def _known(self) -> tuple[str, ...]:
        """Earlier values are offered only by the sources that know of their guessed start."""
        hidden = (x for x in self.program.names if x in self.table.definitions)
        settled = (x for x in hidden if not self.table[x].warm_up and self.table[x].is_scalar)
        return tuple(dict.fromkeys([*self.table.inputs, *self.laws, *settled]))

    def _rows(
        self,
        target: str,
        offered: tuple[str, ...],
        rows: Mask,
        proposal: Proposal,
        exact: bool = False,
    ) -> LawRows:
        own, unit = (
            np.flatnonzero(rows & self.table.present(target)),
            self.split.group[self.split.unit],
        )
        return LawRows(
            self.table, target, offered, own, unit, proposal.work, exact, proposal.widely
        )

    def _candidate(self, target: str, proposal: Proposal) -> Candidate | None:
        offered = tuple(dict.fromkeys([*self._known, *proposal.offered]))
        settled = self.table.settled(offered)
        for _ in range(_LEARNING_ROUNDS):
            rows = self._rows(target, offered, settled & ~self.split.held_out, proposal)
            key = target, offered, len(rows.rows), proposal.work, proposal.law
            if not len(rows.rows) or key in self._tried:
                return None
            self._tried.add(key)
            if not (block := proposal.law or find_law(rows)):
                return None
            law = self._definition(target, block)
            alone = Transducer((law,)).unguarded()
            is_known = any(x.law == alone for x in self._found)
            if is_known or (not proposal.law and self._is_patched(law)):
                return None
            self.rejected += 1
            if not (wrong := self._wrong_rows(law, settled)):
                program = self._replaying(law, proposal)
                return Candidate(program, target, proposal, alone) if program else None
            # Held-out rows are not spent on a second explanation.
            if self._found or not (wider := self.split.learning_from(wrong)):
                return None
            self.split = wider
            if proposal.law:
                return None
        return None

    def _is_patched(self, law: Definition) -> bool:
        """Many thresholds can make a wrong register fit, where the right one needs few."""
        own = Transducer((law,)).unguarded()
        hidden = {x for x in own.given if x in self.table.definitions} - {*self.table.inputs}
        everything = Transducer(tuple(self.table.definitions.values()))
        hidden = {x for x in hidden if not earlier.origin_of(everything, x)}

        def tests(term: Term | None) -> set[Term]:
            orders = (x for x in subterms(term or ZERO) if operands_of(x, *ORDERS))
            return {x for x in orders if hidden & {*variables(x)}}

        arms: list[Term | None] = []
        for statement in nested(own.before):
            if isinstance(statement, IfStatement) and tests(statement.value):
                arms += (x.value for x in nested([statement]) if isinstance(x, Assignment))
        choices = [y for x in terms_of(own.before) for y in subterms(x) if operands_of(y, "choose")]
        arms += (y for x in choices for y in operands_of(x, "choose")[1:] if tests(x))
        values = {x for x in arms if not operands_of(x, "choose")}
        # Each kind of goods may have its own price.
        kinds = [len(self.table[x].coded[0]) for x in own.given if str in self.table[x].kinds]
        most = max(len(values), 2, *(kinds if self.table[law.name].is_label else ()))
        return len({y for x in terms_of(own.before) for y in tests(x)}) > most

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

    def _replaying(self, law: Definition, proposal: Proposal) -> Transducer | None:
        for laws, exact in self._roundings({**self.laws, law.name: law}, proposal):
            for program in self._completed(self._assembled(laws), law.name, proposal, exact):
                if self._replay(program).replays(program.unguarded()):
                    return program
        return None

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
            rows = self._rows(name, read, self.table.settled(read), proposal, exact=True)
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
            and not any(
                self.table[x].rounded and x in self.table.targets
                for x in program.needed_for([name]).given
            )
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
                rows = self._rows(target, read, everywhere, proposal, exact)
                block = None if proposal.law else find_law(replace(rows, table=table))
                if block and _shape(refitted := self._definition(target, block)) == _shape(law):
                    yield started.redefined(refitted)
                yield started
                break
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
        if late == 0 and (
            block := find_law(self._rows(target, self._known, firsts, proposal, exact))
        ):
            opening = self._definition(target, block).before
            yield self._assembled({**laws, target: _opened(law, is_first, opening)})
        rows = self._rows(target, (*read, counter), everywhere, proposal, exact)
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
