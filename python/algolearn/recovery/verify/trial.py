"""Tries a draft, or one with a part changed, on the logged runs and on made-up ones.

The draft is run once with a probe before each part, which keeps the variables there. Another term
can then be compared with the part's own on those rows, without running the program again. This is
the one place that counts evidence: `objectors` gives the different runs that rule a term out.
"""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, repeat
from typing import Any

import numpy as np

from algolearn.files.object_columns import Objects, objects
from algolearn.files.snapshots import SCALARS
from algolearn.ir.expressions import Term
from algolearn.logs.log import UNSET
from algolearn.recovery.ask.fuzzing import Arguments, InputFuzzer, distinct
from algolearn.recovery.draft import Draft
from algolearn.recovery.fit.explanation import LogExplanation
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.recovery.observe.log_steps import first_steps, run_bounds
from algolearn.recovery.statements import IfStatement
from algolearn.recovery.verify.interpreter import (
    DraftInterpreter,
    Raised,
    Unexplained,
    Variables,
    probe,
)
from algolearn.recovery.verify.parts import Part, Role, is_idle, parts_of, with_checks, with_term
from algolearn.recovery.verify.replay import ReplayStatus
from algolearn.recovery.write.step_function import is_machine
from algolearn.rows import Indices, Mask
from algolearn.synthesis.costs import FEW_RUNS
from algolearn.synthesis.terms.building import free_variables
from algolearn.synthesis.terms.evidence import FittedTerm, fitting_rows
from algolearn.synthesis.terms.examples import Examples, at_rows, subsample
from algolearn.synthesis.terms.guarded_execution import Failed
from algolearn.synthesis.terms.values import unshared
from algolearn.traces.runs import RowName

# A rival is harmless if it differs in so many runs, and never changes how they come out.
HARMLESS_RUNS = 20
# Made-up runs stop at whichever of these comes first.
_INPUTS, _STEPS = 2_000, 20_000
_STEPS_OF_A_MACHINE = 200
# A made-up run that is so many times as long as any logged one is taken not to end.
_FAR_LONGER = 10
# A wrong term is usually wrong on one of this many rows.
_FIRST_LOOK = 24

# The rows of each part. Their `runs` are positions among the runs that were made.
Rows = Mapping[Part, FittedTerm]


def differing(rows: FittedTerm, term: Term, among: Indices) -> Indices:
    """Those of some rows on which a term does otherwise than the part's own."""
    few = rows._replace(examples=rows.examples.take(among), wanted=at_rows(rows.wanted, among))
    return among[~fitting_rows(few, term)]


@dataclass
class Trial:
    """`follows` says whether a program replays a run of the `split`'s log.

    If the states were inferred, that log is the one without them, and the draft may be a smaller
    one than the explanation's.
    """

    explanation: LogExplanation
    draft: Draft
    split: LogSplit
    follows: Callable[[DraftInterpreter, int], bool]

    @classmethod
    def of(cls, explanation: LogExplanation) -> "Trial":
        def follows(interpreter: DraftInterpreter, run: int) -> bool:
            replay, own = explanation.replayer.replay(interpreter, run), explanation.replays[run]
            stopped = replay.status in (ReplayStatus.DEPARTS, ReplayStatus.UNEXPLAINED)
            return not stopped and (replay.status, replay.step) == (own.status, own.step)

        return cls(explanation, explanation.draft, explanation.split, follows)

    def __post_init__(self) -> None:
        self.inferred = self.explanation.split.inferred
        self.log = self.split.log if self.inferred else self.explanation.repaired.log
        self.firsts = first_steps(self.log)
        self.lengths = np.diff(run_bounds(self.log))
        self.is_test = self.split.tests[self.firsts]
        # A machine that goes round a short circle shows all that it does, however alike the rounds.
        self.circling = self.split.in_stretches or self.split.is_machine or self.draft.endless

    def row_name(self, step: Any) -> RowName:
        log, run = self.log, self.log.run[step]
        domain = log.domains[run] if log.domains else None
        return RowName(domain, log.run_names[run], int(step - self.firsts[run]))

    def steps_of(self, steps: Indices) -> Indices:
        """The steps of this log that some of the explanation's were made from."""
        if not self.inferred:
            return steps
        sources = self.explanation.repaired.log.source_row[steps]
        return np.array([np.argmax(self.log.source_row == x) for x in sources], np.int64)

    def run_names(self, runs: Any) -> tuple[str, ...]:
        return tuple(self.row_name(self.firsts[run]).run_name for run in runs)

    @cached_property
    def copies(self) -> dict[int, int]:
        """The different runs that may be learned from, with how often the log has each."""
        runs = np.flatnonzero(~self.is_test)
        kinds = runs if self.circling else self.split.group[runs]
        _, firsts, counts = np.unique(kinds, return_index=True, return_counts=True)
        return dict(zip(runs[firsts].tolist(), counts.tolist(), strict=True))

    @cached_property
    def containers(self) -> set[str]:
        """The variables that ever hold one."""
        kinds, columns = {*SCALARS, type(UNSET)}, self.log.variables.items()
        return {name for name, x in columns if not kinds.issuperset(map(type, x.tolist()))}

    @cached_property
    def rows(self) -> Rows:
        recorder = _Recorder(self)
        for run in self.copies:
            self.follows(recorder.interpreter, run)
            recorder.close(run)
        return recorder.rows()

    def objectors(
        self, part: Part, term: Term, enough: int = 1, among: Indices | None = None
    ) -> list[int]:
        """The different runs that rule out this term for the part, until there are `enough`.

        Only the rows `among` are asked. A log of a few long runs has an objector for each row.
        """
        rows = self.rows[part]
        among = np.arange(len(rows.wanted)) if among is None else among
        shows = part.role is Role.VALUE or (part.role is Role.BRANCH and not self.inferred)
        verdicts: dict[int, bool] = {}
        other = None
        found: list[int] = []
        for looked_at in (among[:: len(among) // _FIRST_LOOK + 1], among):
            runs = rows.examples.runs[differing(rows, term, looked_at)]
            runs = runs if self.split.in_stretches else np.unique(runs)
            found = []
            for run in runs[np.argsort(self.lengths[runs], kind="stable")].tolist():
                if not shows and run not in verdicts:
                    other = other or DraftInterpreter(with_term(self.draft, part, term))
                    verdicts[run] = not self.follows(other, run)
                if verdicts.get(run, True):
                    found.append(run)
                if len(found) == enough:
                    return found
        return found

    def meeting(self, tests: Sequence[tuple[Part, Term]], runs: Sequence[int]) -> list[int]:
        """Those of the runs in which any of these tests holds just before its part."""
        checks: dict[Part, list[IfStatement]] = {}
        for part, test in tests:
            checks.setdefault(part, []).append(IfStatement(test, [probe(0)]))
        met = set()
        interpreter = DraftInterpreter(with_checks(self.draft, checks), lambda *_: met.add(run))
        for run in runs:
            self.follows(interpreter, run)
        return sorted(met)

    @cached_property
    def similar(self) -> "MadeUpRuns":
        """On new inputs like the logged ones."""
        return MadeUpRuns(self, InputFuzzer.similar)

    @cached_property
    def edge_cases(self) -> "MadeUpRuns":
        """On inputs with ties, and few or small items."""
        return MadeUpRuns(self, InputFuzzer.edge_case)


@dataclass
class MadeUpRuns:
    """A machine is run on from logged rows, with inputs that each state was seen to read."""

    trial: Trial
    draw: Callable[[InputFuzzer, Arguments], Arguments]
    # For each run: the arguments, or of a machine the logged step that it starts from.
    starts: list[Any] = field(default_factory=list)
    # What the draft gives, or None if it fails or does not end.
    outcomes: list[Any] = field(default_factory=list)
    steps: int = 0

    def __post_init__(self) -> None:
        self._typical: list[bool] = []
        longest = int(self.trial.lengths.max()) * (4 if self.trial.inferred else 1)
        self._most_steps = _FAR_LONGER * longest
        self.of_a_machine = is_machine(self.trial.draft)
        recorder = _Recorder(self.trial)
        for run, start in enumerate(self._starts()):
            self.starts.append(start)
            self.outcomes.append(self.outcome(recorder.interpreter, run))
            recorder.close(run)
            if self.steps > _STEPS:
                break
        self.rows = recorder.rows()

    def _starts(self) -> Iterator[Any]:
        trial, draft = self.trial, self.trial.draft
        if self.of_a_machine:
            steps = np.flatnonzero(~trial.split.tests)
            yield from subsample(steps, _STEPS // _STEPS_OF_A_MACHINE // 2).tolist()
            return
        if draft.endless or draft.resumable or not draft.parameters:
            return
        columns = [trial.log.variables[name][trial.firsts] for name in draft.parameters]
        given = list(zip(*columns, strict=True))
        logged = distinct(given[run] for run in trial.copies)
        inputs, known = InputFuzzer(logged), set(map(repr, logged))
        # Every other input is made from those that came to a rare part, so that it gets its share.
        visitors = {tuple(np.unique(x.examples.runs).tolist()) for x in trial.rows.values()}
        rare = [[given[run] for run in runs] for runs in sorted(visitors) if len(runs) < FEW_RUNS]
        pools = [(x, fuzzer) for x in rare for fuzzer in (inputs, InputFuzzer(x))]
        rng = random.Random(0)
        for k in range(_INPUTS):
            starts, fuzzer = rng.choice(pools) if k % 2 and pools else (logged, inputs)
            arguments = self.draw(fuzzer, rng.choice(starts))
            if (text := repr(arguments)) not in known:
                known.add(text)
                self._typical.append(starts is logged)
                yield arguments

    def share(self, runs: Indices) -> float:
        """Of the inputs like the logged ones that come to an end, or of a machine's steps."""
        if self.of_a_machine:
            return len(runs) / max(self.steps, 1)
        typical = np.logical_and(self._typical, [x is not None for x in self.outcomes])
        return float(typical[runs].sum() / max(typical.sum(), 1))

    def outcome(self, interpreter: DraftInterpreter, run: int) -> Any:
        with suppress(Raised, Unexplained):
            play = self._walk if self.of_a_machine else self._call
            return play(interpreter, self.starts[run])
        return None

    def _call(self, interpreter: DraftInterpreter, arguments: Arguments) -> Any:
        """The result, and the arguments afterwards."""
        given = dict(zip(interpreter.parameters, map(unshared, arguments), strict=True))
        visits = list(islice(interpreter.run(given), self._most_steps))
        self.steps += len(visits)
        ended = len(visits) < self._most_steps
        return [visits[-1].result, list(given.values())] if ended else None

    def _walk(self, interpreter: DraftInterpreter, start: int) -> Any:
        """The states and variables that the machine goes through."""
        log, draft = self.trial.log, interpreter.draft
        assert log.state is not None
        if (point := ProgramPoint(log.state_names[log.state[start]])) not in draft.main.nodes:
            return None
        variables = {name: unshared(log.variables[name][start]) for name in draft.main.variables}
        rng, path = random.Random(start), []
        for visit in islice(interpreter.visits(draft.entry, point, variables), _STEPS_OF_A_MACHINE):
            step = rng.choice(self._steps_at.get(visit.point.state) or [start])
            variables.update({name: log.variables[name][step] for name in draft.inputs})
            path.append((visit.point, repr(variables)))
        self.steps += len(path)
        return path

    @cached_property
    def _steps_at(self) -> dict[str, list[int]]:
        log, known = self.trial.log, ~self.trial.split.tests
        names = enumerate(log.state_names)
        return {name: np.flatnonzero((log.state == k) & known).tolist() for k, name in names}

    def where(self, part: Part, test: Callable[[FittedTerm], Mask]) -> Indices:
        """The runs in which the test holds of one of the part's rows."""
        if (rows := self.rows.get(part)) is None:
            return np.zeros(0, np.int64)
        return np.unique(rows.examples.runs[test(rows)])

    def can_tell(self, part: Part, test: Term) -> bool:
        """Whether the test has a value wherever the part has, so that a guard may make it."""
        tables = (x[part] for x in (self.trial.rows, self.rows) if part in x)
        return all(x.examples.truths(test)[1].all() for x in tables)

    def newly(self, part: Part, test: Term, known: Sequence[Term]) -> Indices:
        """Those in which a test holds where no `known` one does. None if it ever has no value."""

        def holds(rows: FittedTerm) -> Mask:
            truths, defined = rows.examples.truths(test)
            for other in known if truths.any() else ():
                truths &= ~rows.examples.truths(other)[0]
            return truths & defined.all()

        return self.where(part, holds)


def _snapshot(value: Any, earlier: Any) -> Any:
    """A copy, which shares the rows of a table that have not changed since the earlier one."""
    if type(value) is not list:
        return unshared(value)
    if SCALARS.issuperset(map(type, value)):
        return value.copy()
    pairs = zip(value, chain(earlier if type(earlier) is list else (), repeat(None)), strict=False)
    return [y if x == y else _snapshot(x, y) for x, y in pairs]


class _Recorded(Examples):
    """Most of its columns are never read, so each is made when it is first asked for."""

    def __init__(
        self, costs: Mapping[str, int], runs: Indices, rows: Sequence[Variables], labels: list[str]
    ) -> None:
        super().__init__(costs, runs, {}, labels=labels)
        self._rows = rows

    def column(self, name: str) -> Objects:
        return objects(map(dict.get, self._rows, repeat(name), repeat(UNSET)), len(self._rows))


class _Recorder:
    """Its interpreter keeps the variables before each part, as that part's rows."""

    def __init__(self, trial: Trial) -> None:
        draft = self._draft = trial.draft
        # A logged state does one thing, so it hides nothing if it branches.
        self._parts = [
            x
            for x in parts_of(draft)
            if x.role is not Role.IDLE
            or trial.inferred
            or is_idle(x.site.point, draft.routines[x.site.function].nodes[x.site.point])
        ]
        self._rows: list[list[Variables]] = [[] for _ in self._parts]
        # The runs so far, and after each how many rows each part had.
        self._runs: list[int] = []
        self._counts = [[0] * len(self._parts)]
        self._changing = [
            [x for x in self._names(part) if x in trial.containers or x not in trial.log.variables]
            for part in self._parts
        ]
        self._latest: Variables = {}
        probes = {part: [probe(k)] for k, part in enumerate(self._parts)}
        self.interpreter = DraftInterpreter(with_checks(draft, probes), self._keep)

    def _names(self, part: Part) -> list[str]:
        own = self._draft.routines[part.site.function].variables
        return list(dict.fromkeys((*own, *free_variables(part.term))))

    def _keep(self, number: int, variables: Variables) -> None:
        row, latest = variables.copy(), self._latest
        for name in self._changing[number]:
            if name in row and type(value := row[name]) not in SCALARS:
                if value != (snapshot := latest.get(name)):
                    snapshot = latest[name] = _snapshot(value, snapshot)
                row[name] = snapshot
        self._rows[number].append(row)

    def close(self, run: int) -> None:
        """The rows since the last call are of this run."""
        self._runs.append(run)
        self._counts.append(list(map(len, self._rows)))

    def rows(self) -> Rows:
        """Of the parts that were reached, and without the rows on which they fail."""
        runs = (np.repeat(self._runs, x) for x in np.diff(self._counts, axis=0).T)
        made = map(self._fitted, self._parts, self._rows, runs) if self._runs else ()
        return {part: rows for part, rows in zip(self._parts, made, strict=False) if rows}

    def _fitted(self, part: Part, rows: Sequence[Variables], runs: Indices) -> FittedTerm | None:
        if not rows:
            return None
        names = self._names(part)
        read, always = free_variables(part.term), set(rows[0]).intersection(*rows)
        costs = {x: 1 for x in names if x in read or x in always}
        labels = [x for x in self._draft.inputs if type(rows[0].get(x)) is str]
        examples = _Recorded(costs, runs, rows, labels).take(np.arange(len(rows)))
        wanted = examples.values(part.term)
        if Failed in map(type, wanted):
            sound = np.array([type(x) is not Failed for x in wanted])
            examples, wanted = examples.take(sound), at_rows(wanted, sound)
        wanted = list(map(bool, wanted)) if part.is_test else wanted
        return FittedTerm(part.term, examples, wanted, part.is_test) if wanted else None
