"""Explains a log: fits a draft, follows it through the runs, and mends whichever is at fault."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algolearn.recovery.aliasing import with_copies
from algolearn.recovery.draft import Draft
from algolearn.recovery.faults import Faults, excused, looks_damaged, suspect_steps
from algolearn.recovery.fitting import Fitting, Memory
from algolearn.recovery.following import LONGEST_BURST, Course, Ending, Follower
from algolearn.recovery.frames import Frames
from algolearn.recovery.starts import starting_values
from algolearn.rows import Indices
from algolearn.synthesis.costs import ENOUGH_RUNS, LEAST_SUPPORT
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.effort import EFFORTS, QUICK, Effort
from algolearn.traces.log import Log
from algolearn.traces.steps import is_set, numbered

_HELD_OUT = 0.2
_MENDING_ROUNDS, _LEARNING_ROUNDS = 4, 5
# A few long runs count as runs of this many steps, if they are at least this many times as long.
_STRETCH, _STRETCHES = 10, 10


@dataclass(frozen=True)
class Sample:
    """A log, and how its steps count as evidence.

    A `witness` is a run, or a stretch of one where there are only a few long runs of a machine.
    Witnesses of one `kind` are alike throughout, so one says nothing beyond another.
    """

    log: Log
    witness: Indices
    kind: Indices
    held_out: Mask
    # The steps that are never to be learned from.
    tests: Mask
    # Whether the states were inferred. A `for` loop is then not told from a `while` loop.
    inferred: bool = False
    # A machine's runs begin anywhere, and its `inputs` come from outside.
    is_machine: bool = False
    inputs: tuple[str, ...] = ()
    state_variable: str = "state"

    @classmethod
    def of(cls, log: Log, test: Log | None = None) -> "Sample":
        whole = Log.concatenate([log, test]) if test else log
        tests, witness = np.arange(len(whole)) >= len(log), whole.run
        returns = is_set(whole.returned[whole.depth == 0]).any()
        if (
            len(log.run_names) < ENOUGH_RUNS
            and len(log) >= _STRETCH * _STRETCHES * len(log.run_names)
            and not returns
        ):
            begins = np.diff(whole.run, prepend=-1) > 0
            begins |= np.arange(len(whole)) % _STRETCH == 0
            witness = np.cumsum(begins) - 1
        firsts = np.flatnonzero(np.diff(witness, prepend=-1))
        lengths = np.diff(firsts, append=len(whole))
        keys = [_key(whole, first, length) for first, length in zip(firsts, lengths, strict=True)]
        distinct, kind = numbered(keys)
        chosen = np.zeros(len(distinct), bool)
        enough_tests = test and len(test.run_names) >= ENOUGH_RUNS
        if not enough_tests and len(distinct) >= ENOUGH_RUNS:
            order = np.argsort([zlib.crc32(key.encode()) for key in distinct])
            chosen[order[: round(_HELD_OUT * len(distinct))]] = True
        held_out = chosen[kind[witness]]
        if witness is not whole.run:
            # Stretches are held out from the end of a run, so that the others keep their order.
            ends = np.searchsorted(whole.run, whole.run, "right")
            held_out = ends - np.arange(len(whole)) <= _HELD_OUT * np.bincount(whole.run)[whole.run]
        return cls(whole, witness, kind, held_out | tests, tests)

    @property
    def in_stretches(self) -> bool:
        return len(self.kind) > len(self.log.run_names)

    def kinds(self, steps: Mask) -> Indices:
        return np.unique(self.kind[self.witness[steps]])


def _key(log: Log, first: np.integer, length: np.integer) -> str:
    """Witnesses are of one kind if they have the same length, first row and last row."""
    start = [column[first] for column in log.variables.values()]
    end = [column[first + length - 1] for column in log.variables.values()]
    return repr((length, start, end))


@dataclass(frozen=True)
class Explanation:
    sample: Sample
    faults: Faults
    fitting: Fitting
    draft: Draft
    follower: Follower
    courses: Sequence[Course]

    @cached_property
    def accounted(self) -> Mask:
        """The steps that the program was followed through."""
        log = self.sample.log
        return np.asarray(np.arange(len(log)) < np.array([x.step for x in self.courses])[log.run])

    @property
    def departures(self) -> list[Course]:
        return [x for x in self.courses if x.ending is Ending.DEPARTS]


@dataclass(frozen=True)
class Explainer:
    """A `trusted` log has no wrong rows. The program never initializes known `parameters`."""

    memory: Memory
    trusted: bool = False
    parameters: Sequence[str] = ()
    efforts: Sequence[Effort] = EFFORTS

    def explain(self, sample: Sample) -> Explanation:
        """Held-out runs that the program fails on are learned from, a few at a time."""
        faults = Faults(sample.log, np.zeros(len(sample.log), bool))
        for _ in range(_LEARNING_ROUNDS):
            found = self._mending(sample, faults)
            faults = found.faults
            lessons = _lessons(found)
            if not lessons or found.fitting.pending:
                break
            moved = np.isin(sample.kind[sample.witness], sample.kind[sample.witness[lessons]])
            sample = replace(sample, held_out=sample.held_out & (~moved | sample.tests))
        return found

    def _fitting(self, sample: Sample, log: Log, aside: Mask) -> Fitting:
        usable, for_loops = ~sample.held_out & ~aside, not (sample.inferred or sample.is_machine)
        return Fitting(Frames(log, sample.inputs), usable, sample.witness, self.memory, for_loops)

    def _followed(
        self, sample: Sample, faults: Faults, fitting: Fitting, aside: Mask, mending: bool
    ) -> Explanation:
        starting = {} if sample.is_machine else starting_values(fitting.frames, ~aside)
        starting = {x: term for x, term in starting.items() if x not in self.parameters}
        draft = replace(
            fitting.draft(),
            starting=starting,
            inputs=sample.inputs,
            state_variable=sample.state_variable,
            resumable=sample.is_machine,
        )
        follower = Follower(fitting.frames)
        courses = follower.courses(draft, range(len(sample.log.run_names)), mending)
        draft, courses = with_copies(draft, fitting, follower, courses, mending)
        return Explanation(sample, faults, fitting, draft, follower, courses)

    def _mending(self, sample: Sample, faults: Faults) -> Explanation:
        nothing = np.zeros(len(sample.log), bool)
        first = self._fitting(sample, faults.log, nothing)
        if self.trusted or not looks_damaged(first):
            first.run([QUICK])
        aside = nothing if self.trusted else suspect_steps(first)
        for _ in range(_MENDING_ROUNDS):
            if not aside.any():
                break
            fitting = self._fitting(sample, faults.log, aside)
            if fitting.frames.entry not in fitting.graphs:
                aside = nothing
                break
            rough = self._followed(sample, faults, fitting.run(EFFORTS[:2]), aside, mending=True)
            common = _common_ways(rough)
            faults, cleared = faults.mended(rough.courses), rough.accounted | common
            stopped = [x for x in rough.courses if x.ending in (Ending.DEPARTS, Ending.UNEXPLAINED)]
            if not faults.wrong.any() and (
                not 0 < len(stopped) < LEAST_SUPPORT or not first.run([QUICK]).pending
            ):
                aside = nothing
            if not (aside & cleared).any():
                break
            aside = aside & ~cleared
            if not common.any():
                break
        if faults.wrong.any() or aside.any():
            first = self._fitting(sample, faults.log, aside)
        return self._followed(sample, faults, first.run(self.efforts), aside, mending=False)


def _lessons(found: Explanation) -> list[int]:
    """Held-out steps at which the program fails: a few for each state that they come after."""
    sample, log = found.sample, found.sample.log
    assert log.state is not None
    pardoned = [x for x, _ in excused(found.faults, found.follower, found.courses)]
    taken, lessons = Counter[object](), []
    for course in found.courses:
        if course.ending not in (Ending.DEPARTS, Ending.UNEXPLAINED) or course in pardoned:
            continue
        step = min(course.step, found.follower.steps(course.run)[-1])
        if sample.held_out[step] and not sample.tests[step]:
            state = log.state[max(step - 1, 0)]
            taken[state] += 1
            if taken[state] <= LEAST_SUPPORT:
                lessons.append(step)
    return lessons


def _common_ways(found: Explanation) -> Mask:
    """The steps around departures that several runs share, which are ways of the program's."""
    log = found.faults.log
    assert log.state is not None
    steps = [x.step for x in found.departures if x.step > found.follower.steps(x.run).start]
    places = {step: (log.state[step - 1], log.state[min(step, len(log) - 1)]) for step in steps}
    counts, common = Counter(places.values()), np.zeros(len(log), bool)
    for step in (step for step in steps if counts[places[step]] >= LEAST_SUPPORT):
        common[step - 1 : step + LONGEST_BURST + 1] = True
    return common
