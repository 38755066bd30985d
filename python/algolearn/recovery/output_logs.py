"""Recovers a program from a log of its inputs and outputs alone."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count
from typing import Any

from algolearn.errors import InputError
from algolearn.ir.expressions import Variable
from algolearn.logs.log import Log
from algolearn.recovery.fit.outputs import explained
from algolearn.recovery.infer.memory.table import VERSION, Table
from algolearn.recovery.observe.recoverable import as_log
from algolearn.recovery.observe.responses import Responses
from algolearn.recovery.result import REFUSAL, Recovery
from algolearn.recovery.statements import Assignment, RaiseStatement, Statement, refusal
from algolearn.recovery.transducer import Definition, Transducer
from algolearn.recovery.verify import output_findings
from algolearn.recovery.verify.findings import UnexplainedOutput
from algolearn.recovery.verify.output_findings import SourceReplay
from algolearn.recovery.verify.output_rivals import OutputRivals
from algolearn.recovery.verify.policy import has_gap
from algolearn.recovery.write.modes import modes_of
from algolearn.recovery.write.source import Source, loaded
from algolearn.recovery.write.transducer_source import Interface, transducer_source
from algolearn.recovery.write.usage import Usage
from algolearn.reporting.progress import announce
from algolearn.traces import Traces


def recover_outputs(
    log: Log, inputs: Sequence[str], outputs: Sequence[str], test: Log | None
) -> "OutputRecovery":
    responses = Responses.of(log, inputs, outputs)
    tests = Responses.of(test, inputs, outputs) if test else None
    search = explained(responses)
    holes = (Definition(x, (Assignment(Variable(x), None),)) for x in search.unexplained)
    program = Transducer((*search.program.definitions, *holes, *responses.assembly))
    announce("verifying")
    rivals = OutputRivals(search)
    if not search.unexplained:
        program = Transducer((*rivals.guarded.definitions, *responses.assembly))
    names = _plain_names(program, search.table)
    series = {names.get(x.name, x.name): search.table[x.name] for x in program.memory}
    series |= {x: search.table[x] for x in search.table.inputs}
    labels = {name: x.values for name, x in series.items() if x.is_label or x.is_mode}
    program = _renamed(program, names)
    interface = output_findings.interface_of(search)
    beside = tuple(
        (
            _renamed(Transducer((*x.program.definitions, *responses.assembly)), names),
            _worded(x.reason, names),
        )
        for x in rivals.beside
    )
    if not search.unexplained:
        usage = _usage(search.table, names, interface)
        readable = replace(interface, usage=usage, labels=tuple(labels))
        forms = dict.fromkeys([program, program.unguarded()])
        sources = ((transducer_source(x, readable), x) for x in forms)
        if not any(SourceReplay.of(*x, readable, responses).wrong for x in sources):
            interface = readable
    findings = [*output_findings.findings_of(search, program, interface, beside, tests)]
    findings += rivals.findings(lambda text: _worded(text, names))
    return OutputRecovery(
        modes_of(program, interface, labels),
        tuple(findings),
        {},
        transducer=program,
        interface=interface,
        rivals=beside,
    )


@dataclass(frozen=True, repr=False, kw_only=True)
class OutputRecovery(Recovery):
    """Its source also defines `run`. Its `draft` is the program by mode, to be drawn."""

    transducer: Transducer
    interface: Interface
    rivals: tuple[tuple[Transducer, str], ...] = ()

    @cached_property
    def _written(self) -> Source:
        if self.guess:
            return self._likeliest
        reason = REFUSAL if has_gap(self.findings) else ""
        return transducer_source(self.transducer, self.interface, self.rivals, reason)

    @cached_property
    def _likeliest(self) -> Source:
        return transducer_source(self.transducer.unguarded(), self.interface)

    @property
    def variables(self) -> tuple[str, ...]:
        return (*self.interface.inputs, *self.interface.outputs)

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.interface.parameters(self.transducer)

    @cached_property
    def run(self) -> Callable[[Iterable[dict[str, Any]]], Iterator[dict[str, Any]]]:
        """From one run's inputs, as dicts, to a dict of outputs for each."""
        self._check_runnable()
        return loaded(self.source, "run")

    @cached_property
    def step(self) -> Callable[..., Any]:
        """From the memory and the inputs to the outputs and the next memory."""
        return self.function

    def _check_runnable(self) -> None:
        if any(isinstance(x, UnexplainedOutput) for x in self.findings):
            raise InputError(f"the recovered program cannot run: {self.gaps[0]}")
        super()._check_runnable()

    def replay(self, runs: Log | Traces) -> tuple[int, int]:
        """How many of these runs get all their outputs, of how many. Guards play no part.

        If the program has no memory, each row counts as a run.
        """
        responses = Responses.of(as_log(runs), self.interface.inputs, self.interface.outputs)
        replay = SourceReplay.of(self._likeliest, self.transducer, self.interface, responses)
        return replay.runs - len(replay.wrong) - len(replay.stopped), replay.runs


def _usage(table: Table, names: dict[str, str], interface: Interface) -> Usage:
    """A number that the log rounds may be a real, whatever it looks like."""
    series = {
        names.get(x, x): y for x, y in table.series.items() if x in names or x not in names.values()
    }
    exact = {x: y for x, y in series.items() if not y.rounded and x not in interface.rounded}
    kinds = {x: tuple(y.kinds) for x, y in exact.items() if len(y.kinds) == 1}
    scalars = {x: 1 for x, y in series.items() if y.is_scalar}
    return Usage(scalars, interface.containers.difference(scalars), True, kinds)


def _plain_names(program: Transducer, table: Table) -> dict[str, str]:
    """Without the marks that told each hidden variable from those that were rejected."""
    names: dict[str, str] = {}
    for name in program.names:
        plain = re.sub(rf"{VERSION}\d+$", "", name)
        if plain != name and name in table.definitions:
            taken = {*program.names, *table.responses.columns, *names.values()}
            choices = chain([plain], (f"{plain}_{k}" for k in count(2)))
            names[name] = next(x for x in choices if x not in taken)
    return names


def _worded(text: str, names: dict[str, str]) -> str:
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)


def _renamed(program: Transducer, names: dict[str, str]) -> Transducer:
    def change(statement: Statement) -> list[Statement]:
        if isinstance(statement, RaiseStatement):
            return [refusal(_worded(statement.message, names))]
        return [statement]

    # A rival may have a variable of its own under the plain name.
    swapped = names | {y: x for x, y in names.items()}
    renamed = (x.renamed(swapped).edited(change) for x in program.definitions)
    return Transducer(tuple(replace(x, meaning=_worded(x.meaning, names)) for x in renamed))
