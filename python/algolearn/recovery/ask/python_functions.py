"""Asks a Python function: about inputs like the given ones, at the edges, and ever larger.

The function is only ever called and recorded. Nothing reads its source.
"""

import inspect
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.files.object_columns import is_set
from algolearn.ir.expressions import Constant, subterms
from algolearn.limits import check_count
from algolearn.logs.log import Log
from algolearn.logs.recording.record import record
from algolearn.machine.program import Program
from algolearn.parameters import signature_of
from algolearn.recovery.ask.boundaries import bisected, boundaries
from algolearn.recovery.ask.fuzzing import Arguments, InputFuzzer, distinct
from algolearn.recovery.ask.outcomes import outcome_of
from algolearn.recovery.ask.rounds import ActiveRecovery, with_lessons
from algolearn.recovery.ask.seed_inputs import seed_inputs
from algolearn.recovery.fit.explanation import Explainer, LogExplanation
from algolearn.recovery.fit.search_context import SearchContext
from algolearn.recovery.observe.column_roles import error_messages
from algolearn.recovery.observe.frames import IMPLICIT_EXCEPTIONS
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.recovery.observe.log_steps import first_steps
from algolearn.recovery.observe.recoverable import check_recoverable
from algolearn.recovery.result import Recovery
from algolearn.recovery.verify.findings import AgreesWithFunction, Rival
from algolearn.recovery.verify.replay import Replayer, ReplayStatus
from algolearn.recovery.write.source import loaded
from algolearn.synthesis.terms.values import same, unshared

_RUNS = 200
_EXPLORATIONS = 4
_NEW_INPUTS = 400
_STEPS_OF_A_BATCH = 80_000
_COUNTEREXAMPLES = 12
# A branch that one input in 500 takes is missed once in 50 times.
_INPUTS_OF_A_LIKE_SIZE = 2_000
_LINES_FOR_A_STEP = 10
# A run that settles something may be this many times as long as others that are recorded.
_FAR_LONGER = 40
# An edge of the graph is worth more runs until it has this many.
_WELL_SEEN = 8
_GROWTH = 1.6
_LARGEST_FACTOR = 120
_LARGER_INPUTS = 6
_LINES = 200_000
_LINES_OF_ALL = 1_200_000
_LONGEST_INPUT = 8_000
# A function whose time leaps like this may next take all memory in one line, as with `1 << n`.
_LEAP = 12
_NOTICEABLE_SECONDS = 0.002


class FunctionRecovery(ActiveRecovery):
    @classmethod
    def of(
        cls, function: Callable[..., Any], inputs: Any, runs: int | None, seed: int
    ) -> "FunctionRecovery":
        plain = function.function if isinstance(function, Program) else function
        if inspect.iscoroutinefunction(plain) or inspect.isasyncgenfunction(plain):
            raise InputError("an async function cannot be tried on new inputs; recover its log")
        if inputs is None and not (isinstance(function, Program) and function.domains):
            inputs = seed_inputs(plain, check_count(runs or _RUNS, "runs"), seed)
        log = record(function, inputs, runs or (_RUNS // 3 if inputs is None else None), seed)
        if log.cut.all():
            raise InputError("no run of the function came to an end within the recorder's limit")
        check_recoverable(log := log.select(~log.cut))
        firsts = first_steps(log)
        columns = {}
        for name, parameter in signature_of(plain).parameters.items():
            if name not in log.variables or not is_set(log.variables[name][firsts]).all():
                raise InputError(f"the argument {name} is not plain data, so no log holds it")
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                columns[name] = log.variables[name][firsts].tolist(), parameter.default
        # The last parameters are left out while they always have their defaults.
        for name, (values, default) in reversed(list(columns.items())):
            if not all(same(value, default) for value in values):
                break
            del columns[name]
        if not columns:
            raise InputError("the function takes no arguments that vary, so its runs show nothing")
        return cls(
            plain,
            log,
            list(columns),
            list(zip(*(x for x, _ in columns.values()), strict=True)),
            seed,
        )

    def __init__(
        self,
        function: Callable[..., Any],
        log: Log,
        names: list[str],
        inputs: list[Arguments],
        seed: int,
    ) -> None:
        """`inputs` has the arguments of each of the log's runs, for the parameters `names`."""
        self._function = function
        self._names = names
        self._log = log
        self._inputs = inputs
        self._given = distinct(inputs)
        self._rng = random.Random(seed)
        self._hints: list[Any] = []
        self._most_steps = 3 * int(np.bincount(log.run).max()) + 200
        self._tested = self._largest = 0
        # The runs that were chosen for what they teach, and so are never held out.
        self._lessons: list[int] = []
        # The comparisons whose boundaries have been asked about.
        self._settled: set[str] = set()
        self._explainer = Explainer(SearchContext(), trusted=True, parameters=names)
        for _ in range(_EXPLORATIONS):
            if not self._explore():
                break

    def _explained(self) -> LogExplanation:
        split = LogSplit.of(self._log.without(*error_messages(self._log)))
        return self._explainer.explain(with_lessons(split, self._lessons))

    def _probe(self, explanation: LogExplanation, source: str, is_last: bool) -> tuple[bool, bool]:
        self._hints = _constants(explanation)
        self._tested = self._largest = 0
        departs = self._learn_from_departures(explanation)
        return departs, not is_last and self._pin_down(explanation, source)

    def _differences(self, explanation: LogExplanation, source: str) -> list[Arguments]:
        program = loaded(source)
        return self._on_like_inputs(program) or self._on_larger_inputs(program)

    def _with_agreement(self, recovery: Recovery) -> Recovery:
        return recovery.with_findings(AgreesWithFunction(self._tested, self._largest))

    def _learn(self, arguments: Sequence[Arguments]) -> bool:
        known = set(map(repr, self._inputs))
        new = [x for x in distinct(arguments) if repr(x) not in known]
        log, inputs = self._recorded(new, _FAR_LONGER * self._most_steps)
        return self._add(log, inputs, _deliberate(log), lessons=True)

    def _departing(
        self, explanation: LogExplanation, arguments: Sequence[Arguments], most_steps: int
    ) -> list[Arguments]:
        """Those on which the function goes otherwise than the draft."""
        log, inputs = self._recorded(arguments, most_steps)
        if not inputs:
            return []
        replays = Replayer(log).replays(explanation.draft, _deliberate(log))
        self._tested += len(distinct([inputs[x.run] for x in replays]))
        return [inputs[x.run] for x in replays if x.status is not ReplayStatus.WHOLE]

    def _pin_down(self, explanation: LogExplanation, source: str) -> bool:
        """Adds runs on both sides of each threshold of the draft, and of the function's near it."""

        def departs(arguments: Arguments) -> bool:
            return bool(self._departing(explanation, [arguments], _FAR_LONGER * self._most_steps))

        fuzzer = InputFuzzer(self._given, self._rng.getrandbits(32))
        asked: list[Arguments] = []
        for boundary in boundaries(source, self._inputs[::-1], fuzzer, self._settled):
            asked += boundary.near
            for near, far in zip(*boundary, strict=True):
                if departs(near):
                    asked += bisected(far, near, departs)
        return self._learn(asked)

    def _open(self, recovery: Recovery) -> list[Arguments]:
        """Inputs that tell a term from its rival, and some that the program refuses."""
        asked = [x.witness for x in recovery.findings if isinstance(x, Rival) and x.witness]
        if not recovery.verified or not recovery.guards:
            return asked
        fuzzer = InputFuzzer(self._given, self._rng.getrandbits(32))
        made_up = self._made_up(self._inputs[-_COUNTEREXAMPLES:])
        made_up += [fuzzer.larger(self._rng.uniform(1, 4)) for _ in made_up[::4]]
        lines = _LINES_FOR_A_STEP * self._most_steps
        outcomes = ((x, outcome_of(recovery.function, x, lines)) for x in distinct(made_up))
        refused = (x for x, end in outcomes if end and end.exception == "NotImplementedError")
        return [*asked, *islice(refused, 3 * _COUNTEREXAMPLES)]

    def _made_up(self, near: Sequence[Arguments]) -> list[Arguments]:
        """Half of them are near those inputs, if there are any."""
        rng = self._rng
        inputs = InputFuzzer(self._given, self._rng.getrandbits(32), self._hints)
        size = min(max(_STEPS_OF_A_BATCH * len(self._inputs) // len(self._log), 50), _NEW_INPUTS)
        starts = (rng.choice(near) if near and rng.random() < 0.5 else None for _ in range(size))
        return [rng.choice((inputs.similar, inputs.edge_case))(start) for start in starts]

    def _recorded(
        self, inputs: Sequence[Arguments], most_steps: int
    ) -> tuple[Log, list[Arguments]]:
        """The runs that came to an end, with their inputs."""
        # A made-up input may be one on which the function never ends.
        ending = [
            x for x in inputs if outcome_of(self._function, x, _LINES_FOR_A_STEP * most_steps)
        ]
        if not ending:
            return self._log.select([]), []
        inputs = ending
        log = record(
            self._function, [tuple(unshared(list(x))) for x in inputs], max_steps=most_steps
        )
        ended = np.flatnonzero(~log.cut)
        return log.select(ended), [inputs[run] for run in ended.tolist()]

    def _add(
        self, log: Log, inputs: Sequence[Arguments], runs: Sequence[int], lessons: bool = False
    ) -> bool:
        """Adds these of the log's runs, and says whether there were any."""
        if runs:
            added = replace(log.select(list(runs)), domains=("made up",) * len(runs))
            self._log = Log.concatenate([self._log, added])
            if lessons:
                self._lessons += range(len(self._inputs), len(self._inputs) + len(runs))
            self._inputs += [inputs[run] for run in runs]
        return bool(runs)

    def _explore(self) -> bool:
        """Adds runs that take rarely taken edges. Failed runs need a state of their own."""
        taken = _edges(self._log)
        counts = Counter(edge for edges in taken for edge in edges)
        rare = [
            x
            for x, edges in zip(self._inputs, taken, strict=True)
            if any(counts[e] < _WELL_SEEN for e in edges)
        ]
        log, inputs = self._recorded(self._made_up(rare), self._most_steps)
        chosen = []
        deliberate = set(_deliberate(log))
        for run, edges in enumerate(_edges(log)):
            if any(counts[edge] < _WELL_SEEN for edge in edges) and run in deliberate:
                chosen.append(run)
                counts.update(edges)
        return self._add(log, inputs, chosen)

    def _gather(self) -> bool:
        """Adds runs of any kind, somewhat larger ones too, for a verdict that lacks evidence."""
        inputs = InputFuzzer(self._given, self._rng.getrandbits(32))
        known = set(map(repr, self._inputs))
        made_up = self._made_up(())
        made_up = [*made_up, *(inputs.larger(self._rng.uniform(1, 4)) for _ in made_up[::4])]
        log, arguments = self._recorded(
            [x for x in distinct(made_up) if repr(x) not in known] or made_up[:1], self._most_steps
        )
        runs = _deliberate(log)
        explored = self._explore()
        added = self._add(log, arguments, runs)
        return explored or added

    def _learn_from_departures(self, explanation: LogExplanation) -> bool:
        made_up = self._made_up(self._inputs[-_COUNTEREXAMPLES:]) + self._made_up(())
        failed = self._departing(explanation, made_up, self._most_steps)
        if failed and len(failed) < _COUNTEREXAMPLES:
            # One run is too little to learn from, and its neighbours are likely to fail too.
            again = self._departing(explanation, self._made_up(failed), self._most_steps)
            failed += again[:_COUNTEREXAMPLES]
        return self._learn(failed[: 3 * _COUNTEREXAMPLES])

    def _on_like_inputs(self, program: Callable[..., Any]) -> list[Arguments]:
        """The first at which it differs from the function. Calls cost far less than recordings."""
        fuzzer = InputFuzzer(self._given, self._rng.getrandbits(32))
        lines, spent = _LINES_FOR_A_STEP * self._most_steps, 0
        for arguments in distinct(fuzzer.similar() for _ in range(_INPUTS_OF_A_LIKE_SIZE)):
            expected = outcome_of(self._function, arguments, lines)
            if expected and not expected.exception:
                self._tested += 1
                outcome = outcome_of(program, arguments, 20 * lines)
                if not (outcome and outcome.agrees(expected)):
                    return [arguments]
            if (spent := spent + (expected.lines if expected else lines)) > _LINES:
                break
        return []

    def _on_larger_inputs(self, program: Callable[..., Any]) -> list[Arguments]:
        """The inputs of the least size at which the program differs from the function."""
        inputs = InputFuzzer(self._given, self._rng.getrandbits(32))
        factor = _GROWTH
        slowest = _NOTICEABLE_SECONDS
        spent = 0
        while factor <= _LARGEST_FACTOR and spent < _LINES_OF_ALL:
            different = []
            seconds = 0.0
            ended = 0
            for arguments in (
                inputs.larger(factor) for _ in range(_LARGER_INPUTS * (3 if factor < 5 else 1))
            ):
                start = time.thread_time()
                expected = outcome_of(self._function, arguments, _LINES)
                seconds = max(seconds, time.thread_time() - start)
                spent += expected.lines if expected else _LINES
                if expected and not expected.exception:
                    ended += 1
                    outcome = outcome_of(program, arguments, 20 * _LINES)
                    if not (outcome and outcome.agrees(expected)):
                        different.append(arguments)
                if spent > _LINES_OF_ALL:
                    break
            if different:
                return sorted(different, key=lambda x: len(repr(x)))
            self._tested += ended
            if ended:
                self._largest = round(factor)
            if seconds > _LEAP * slowest or len(repr(arguments)) > _LONGEST_INPUT:
                break
            factor = factor * _GROWTH
            slowest = max(seconds, slowest)
        return []


def _edges(log: Log) -> list[set[tuple[str, str]]]:
    """Those that each run takes."""
    assert log.state is not None
    steps = np.flatnonzero(log.previous >= 0)
    names = log.state_names
    shape = len(log.run_names), len(names), len(names)
    triples = log.run[steps], log.state[log.previous[steps]], log.state[steps]
    codes = np.unique(np.ravel_multi_index(triples, shape))
    taken: list[set[tuple[str, str]]] = [set() for _ in log.run_names]
    for run, source, target in np.transpose(np.unravel_index(codes, shape)).tolist():
        taken[run].add((names[source], names[target]))
    return taken


def _deliberate(log: Log) -> list[int]:
    """The runs that return, or that raise what a program raises on purpose.

    A made-up input may be invalid, and how the function then happens to fail is not worth learning.
    """
    raised = log.raised[log.last].tolist()
    return [run for run, name in enumerate(raised) if name not in IMPLICIT_EXCEPTIONS]


def _constants(explanation: LogExplanation) -> list[int]:
    terms = (
        x.term for fitted_terms in explanation.fitting.fitted_terms.values() for x in fitted_terms
    )
    values = {x.value for term in terms for x in subterms(term) if isinstance(x, Constant)}
    return sorted(x for x in values if type(x) is int and 2 < abs(x) <= 1000)
