"""Recovers a function that can be run: tests each draft on new inputs, and records where it fails.

The function is only ever called and recorded. Nothing reads its source.
"""

import inspect
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.ir.expressions import Constant, subterms
from algolearn.limits import check_count
from algolearn.machine.program import Program
from algolearn.recovery.asides import error_messages
from algolearn.recovery.explanation import Explainer, Explanation, Sample
from algolearn.recovery.fitting import Memory
from algolearn.recovery.following import Ending, Follower
from algolearn.recovery.frames import ACCIDENTS, Frames
from algolearn.recovery.guessing import guessed_inputs
from algolearn.recovery.inputs import Arguments, Inputs, distinct
from algolearn.recovery.logs import check_recoverable
from algolearn.recovery.outcomes import outcome_of
from algolearn.recovery.recovery import Recovery, recovery_of
from algolearn.recovery.replay import unshared
from algolearn.sampling.record import record
from algolearn.synthesis.terms.examples import same
from algolearn.traces.log import Log
from algolearn.traces.steps import is_set

_RUNS, _ROUNDS, _EXPLORATIONS = 200, 6, 4
_NEW_INPUTS, _STEPS_OF_A_BATCH, _LESSONS = 400, 80_000, 12
_GATHERINGS, _STEPS_OF_ALL_ROUNDS = 2, 1_500_000
_LINES_FOR_A_STEP = 10
# An edge of the graph is worth more runs until it has this many.
_WELL_SEEN = 8
_GROWTH, _LARGEST_FACTOR, _LARGER_INPUTS = 1.6, 120, 6
_LINES, _LINES_OF_ALL, _LONGEST_INPUT = 200_000, 1_200_000, 8_000
# A function whose time leaps like this may next take all memory in one line, as with `1 << n`.
_LEAP, _NOTICEABLE_SECONDS = 12, 0.002


class Experiments:
    @classmethod
    def of(
        cls, function: Callable[..., Any], inputs: Any, runs: int | None, seed: int
    ) -> "Experiments":
        plain = function.function if isinstance(function, Program) else function
        if inputs is None and not (isinstance(function, Program) and function.domains):
            inputs = guessed_inputs(plain, check_count(runs or _RUNS, "runs"), seed)
        log = record(function, inputs, runs or (_RUNS // 3 if inputs is None else None), seed)
        if log.cut.all():
            raise InputError("no run of the function came to an end within the recorder's limit")
        check_recoverable(log := log.select(~log.cut))
        firsts = np.flatnonzero(np.diff(log.run, prepend=-1))
        columns = {}
        for name, parameter in inspect.signature(plain).parameters.items():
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
        self._function, self._names = function, names
        self._log, self._inputs, self._given = log, inputs, distinct(inputs)
        self._rng, self._hints = random.Random(seed), list[Any]()
        self._most_steps = 3 * int(np.bincount(log.run).max()) + 200
        self._tested = self._largest = 0

    def recover(self) -> Recovery:
        explainer = Explainer(Memory(), trusted=True, parameters=self._names)
        for _ in range(_EXPLORATIONS):
            if not self._explore():
                break
        gatherings = replayed = 0
        for _ in range(_ROUNDS):
            if replayed and replayed + len(self._log) > _STEPS_OF_ALL_ROUNDS:
                break
            replayed += len(self._log)
            found = explainer.explain(Sample.of(self._log.without(*error_messages(self._log))))
            recovery = recovery_of(found, lambda verdict: verdict, with_rivals=False)
            if found.fitting.pending:
                return recovery
            self._hints = list(_constants(found))
            self._tested = self._largest = 0
            if self._learn_from_departures(found):
                continue
            if not recovery.verified:
                if (gatherings := gatherings + 1) <= _GATHERINGS and self._gather():
                    continue
                return recovery
            if not (difference := self._on_larger_inputs(recovery)):
                return self._with_note(recovery)
            if not self._add(*self._recorded(difference, 40 * self._most_steps)):
                gap = f"it differs from the function on {_shown(difference[0])}"
                return self._with_gap(found, gap)
        if not recovery.verified:
            return recovery
        return self._with_gap(found, "new inputs kept showing it to differ from the function")

    def _with_note(self, recovery: Recovery) -> Recovery:
        note = f"It also agrees with the function on {self._tested:,} made-up inputs"
        if self._largest:
            note += f", up to {self._largest} times as large as the given ones"
        verdict = replace(recovery.verdict, notes=(*recovery.verdict.notes, note))
        return replace(recovery, verdict=verdict)

    def _with_gap(self, found: Explanation, gap: str) -> Recovery:
        return recovery_of(
            found, lambda verdict: replace(verdict, gaps=(*verdict.gaps, gap)), with_rivals=False
        )

    def _made_up(self, near: Sequence[Arguments]) -> list[Arguments]:
        """Half of them are near those inputs, if there are any."""
        rng, inputs = self._rng, Inputs(self._given, self._rng.getrandbits(32), self._hints)
        count = min(max(_STEPS_OF_A_BATCH * len(self._inputs) // len(self._log), 50), _NEW_INPUTS)
        starts = (rng.choice(near) if near and rng.random() < 0.5 else None for _ in range(count))
        return [rng.choice((inputs.like, inputs.odd))(start) for start in starts]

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

    def _add(self, log: Log, inputs: list[Arguments]) -> bool:
        if inputs:
            self._log = Log.concatenate(
                [self._log, replace(log, domains=log.domains or (("made up",) * len(inputs)))]
            )
            self._inputs += inputs
        return bool(inputs)

    def _explore(self) -> bool:
        """Adds runs that take rarely taken edges. Failed runs need a state of their own."""
        taken = _edges(self._log)
        counts = Counter(edge for own in taken for edge in own)
        rare = [
            x
            for x, own in zip(self._inputs, taken, strict=True)
            if any(counts[e] < _WELL_SEEN for e in own)
        ]
        log, inputs = self._recorded(self._made_up(rare), self._most_steps)
        chosen, deliberate = [], set(_deliberate(log))
        for run, own in enumerate(_edges(log)):
            if any(counts[edge] < _WELL_SEEN for edge in own) and run in deliberate:
                chosen.append(run)
                counts.update(own)
        return self._add(log.select(chosen), [inputs[run] for run in chosen])

    def _gather(self) -> bool:
        """Adds runs of any kind, somewhat larger ones too, for a verdict that lacks evidence."""
        inputs, known = Inputs(self._given, self._rng.getrandbits(32)), set(map(repr, self._inputs))
        made_up = self._made_up(())
        made_up = [*made_up, *(inputs.larger(self._rng.uniform(1, 4)) for _ in made_up[::4])]
        log, own = self._recorded(
            [x for x in distinct(made_up) if repr(x) not in known] or made_up[:1], self._most_steps
        )
        runs = _deliberate(log)
        return self._explore() | self._add(log.select(runs), [own[run] for run in runs])

    def _learn_from_departures(self, found: Explanation) -> bool:
        made_up = self._made_up(self._inputs[-_LESSONS:]) + self._made_up(())
        log, inputs = self._recorded(made_up, self._most_steps)
        if not inputs:
            return False
        courses = Follower(Frames(log)).courses(found.draft, _deliberate(log))
        self._tested += len(distinct([inputs[x.run] for x in courses]))
        failed = [x.run for x in courses if x.ending is not Ending.WHOLE]
        if failed and len(failed) < _LESSONS:
            # One run is too little to learn from, and its neighbours are likely to fail too.
            more, others = self._recorded(
                self._made_up([inputs[run] for run in failed]), self._most_steps
            )
            courses = (
                Follower(Frames(more)).courses(found.draft, _deliberate(more)) if others else []
            )
            again = [x.run for x in courses if x.ending is not Ending.WHOLE][:_LESSONS]
            self._add(more.select(again), [others[run] for run in again])
        failed = failed[: 3 * _LESSONS]
        return self._add(log.select(failed), [inputs[run] for run in failed])

    def _on_larger_inputs(self, recovery: Recovery) -> list[Arguments]:
        """The inputs of the least size at which the program differs from the function."""
        inputs, factor = Inputs(self._given, self._rng.getrandbits(32)), _GROWTH
        slowest, spent = _NOTICEABLE_SECONDS, 0
        while factor <= _LARGEST_FACTOR and spent < _LINES_OF_ALL:
            different, seconds, ended = [], 0.0, 0
            for arguments in (
                inputs.larger(factor) for _ in range(_LARGER_INPUTS * (3 if factor < 5 else 1))
            ):
                start = time.thread_time()
                expected = outcome_of(self._function, arguments, _LINES)
                seconds = max(seconds, time.thread_time() - start)
                spent += expected.lines if expected else _LINES
                if expected and not expected.exception:
                    ended += 1
                    outcome = outcome_of(recovery.function, arguments, 20 * _LINES)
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
            factor, slowest = factor * _GROWTH, max(seconds, slowest)
        return []


def _edges(log: Log) -> list[set[tuple[str, str]]]:
    """Those that each run takes."""
    assert log.state is not None
    steps, names = np.flatnonzero(log.previous >= 0), log.state_names
    codes = np.unique(
        (log.run[steps] * len(names) + log.state[log.previous[steps]]) * len(names)
        + log.state[steps]
    )
    taken: list[set[tuple[str, str]]] = [set() for _ in log.run_names]
    for code in codes.tolist():
        taken[code // len(names) ** 2].add(
            (names[code // len(names) % len(names)], names[code % len(names)])
        )
    return taken


def _deliberate(log: Log) -> list[int]:
    """The runs that return, or that raise what a program raises on purpose.

    A made-up input may be invalid, and how the function then happens to fail is not worth learning.
    """
    raised = log.raised[log.last].tolist()
    return [run for run, name in enumerate(raised) if name not in ACCIDENTS]


def _constants(found: Explanation) -> Iterator[int]:
    terms = (x.term for own in found.fitting.findings.values() for x in own)
    values = {x.value for term in terms for x in subterms(term) if isinstance(x, Constant)}
    return iter(sorted(x for x in values if type(x) is int and 2 < abs(x) <= 1000))


def _shown(arguments: Arguments) -> str:
    text = ", ".join(map(repr, arguments))
    return text if len(text) < 200 else f"{text[:200]} ..."
