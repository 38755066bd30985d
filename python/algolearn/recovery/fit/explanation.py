"""Explains a log: fits a draft, replays the runs, and corrects whichever of the two is wrong.

A few wrong rows would keep any term from fitting. So suspect rows are set aside, a draft is fitted
without them, and its replay shows which were really wrong. A held-out run that the draft fails on
is a counterexample: it joins the runs that are learned from, and the fit is made again.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algolearn.logs.log import Log
from algolearn.recovery.draft import Draft
from algolearn.recovery.fit.aliasing import with_copies
from algolearn.recovery.fit.drafting import initial_values
from algolearn.recovery.fit.fitting import Fitting
from algolearn.recovery.fit.repair import RepairedLog, looks_damaged, suspect_steps
from algolearn.recovery.fit.search_context import SearchContext
from algolearn.recovery.infer.digits import rounded_columns, with_digits
from algolearn.recovery.observe.frames import Frames
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.recovery.observe.log_steps import first_steps
from algolearn.recovery.verify.parts import parts_of
from algolearn.recovery.verify.replay import LONGEST_BURST, Replayer, ReplayStatus, RunReplay
from algolearn.rows import Mask
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.terms.effort import EFFORTS, QUICK, Effort
from algolearn.synthesis.words.tables import look_ups, only_adds_entries

_REPAIR_ROUNDS = 4
_LEARNING_ROUNDS = 5


@dataclass(frozen=True)
class LogExplanation:
    split: LogSplit
    repaired: RepairedLog
    fitting: Fitting
    draft: Draft
    replayer: Replayer
    replays: Sequence[RunReplay]

    @cached_property
    def accounted(self) -> Mask:
        """The steps that the program replays."""
        log = self.split.log
        return np.asarray(np.arange(len(log)) < np.array([x.step for x in self.replays])[log.run])

    @property
    def departures(self) -> list[RunReplay]:
        return [x for x in self.replays if x.status is ReplayStatus.DEPARTS]


@dataclass(frozen=True)
class Explainer:
    """A `trusted` log has no wrong rows. The program never initializes known `parameters`."""

    context: SearchContext
    trusted: bool = False
    parameters: Sequence[str] = ()
    efforts: Sequence[Effort] = EFFORTS

    def first_fit(self, split: LogSplit) -> Fitting:
        """A quick one, unless wrong rows would make that a waste."""
        first = self._fitting(split, split.log, np.zeros(len(split.log), bool))
        return first.run([QUICK]) if self.trusted or not looks_damaged(first) else first

    def explain(self, split: LogSplit, first: Fitting | None = None) -> LogExplanation:
        """It goes on from the `first_fit`, if that has been made.

        Reals with few decimals are taken as they stand, unless only rounding explains them.
        """
        if self.trusted or split.inferred or not (decimals := rounded_columns(split.log)):
            return self._explained(split, first)
        rounding = replace(self, context=SearchContext(rounded=decimals), trusted=True)
        quick = (replace(x, efforts=[QUICK], trusted=True) for x in (self, rounding))
        tried: list[LogExplanation] = []
        for explainer in (*quick, self, replace(rounding, efforts=self.efforts[:2])):
            begun = None if tried else first
            tried.append(explanation := explainer._explained(split, begun))
            if not explanation.fitting.pending and not explanation.departures:
                return explanation
        return min(tried[2:], key=lambda x: len(x.fitting.pending) + len(x.departures))

    def _explained(self, split: LogSplit, first: Fitting | None) -> LogExplanation:
        repaired = RepairedLog(split.log, np.zeros(len(split.log), bool))
        for _ in range(_LEARNING_ROUNDS):
            first = first or self.first_fit(replace(split, log=repaired.log))
            explanation = self._with_repairs(split, repaired, first)
            repaired, first = explanation.repaired, None
            if self.context.rounded:
                explanation = _unrounded(explanation)
            wider = split.learning_from(_failing_steps(explanation))
            if wider is None or explanation.fitting.pending:
                break
            if filled := self._with_more_entries(explanation):
                return filled
            split = wider
        return explanation

    def _with_more_entries(self, explanation: LogExplanation) -> LogExplanation | None:
        """If held-out runs fail only for want of entries in a table, they may add those.

        Such a run would have been refused, and not answered wrongly, so it still checks the rest.
        """
        split, old = explanation.split, parts_of(explanation.draft)
        if not any(look_ups(x.term) for x in old):
            return None
        every_run, repaired = replace(split, held_out=split.tests), explanation.repaired
        first = self.first_fit(replace(every_run, log=repaired.log))
        whole = self._with_repairs(every_run, repaired, first)
        new = parts_of(whole.draft)
        is_alike = [x.site for x in old] == [x.site for x in new] and all(
            only_adds_entries(x.term, y.term) for x, y in zip(old, new, strict=True)
        )
        return replace(whole, split=split) if is_alike and not _failing_steps(whole) else None

    def _fitting(self, split: LogSplit, log: Log, aside: Mask) -> Fitting:
        usable = ~split.held_out & ~aside
        return Fitting(Frames(log, split.inputs), usable, split, self.context)

    def _replayed(
        self, split: LogSplit, repaired: RepairedLog, fitting: Fitting, aside: Mask, repairing: bool
    ) -> LogExplanation:
        initial = (
            {} if split.is_machine else initial_values(fitting.frames, ~aside & ~split.held_out)
        )
        initial = {x: term for x, term in initial.items() if x not in self.parameters}
        draft = replace(
            fitting.builder.draft(),
            initial=initial,
            inputs=split.inputs,
            state_variable=split.state_variable,
            resumable=split.is_machine,
        )
        replayer = Replayer(fitting.frames.log.without(*split.hidden))
        held_out = split.held_out[first_steps(split.log)]
        replays = replayer.replays(draft, np.flatnonzero(~held_out).tolist(), repairing)
        draft, replays = with_copies(draft, fitting, replayer, replays, repairing)
        replays += replayer.replays(draft, np.flatnonzero(held_out).tolist(), repairing)
        replays.sort(key=lambda x: x.run)
        return LogExplanation(split, repaired, fitting, draft, replayer, replays)

    def _with_repairs(
        self, split: LogSplit, repaired: RepairedLog, first: Fitting
    ) -> LogExplanation:
        nothing = np.zeros(len(split.log), bool)
        aside = nothing if self.trusted else suspect_steps(first)
        for _ in range(_REPAIR_ROUNDS):
            if not aside.any():
                break
            fitting = self._fitting(split, repaired.log, aside)
            if fitting.frames.entry not in fitting.graphs:
                aside = nothing
                break
            rough = self._replayed(split, repaired, fitting.run(EFFORTS[:2]), aside, repairing=True)
            common = _shared_departures(rough)
            repaired = repaired.corrected(rough.replays)
            cleared = rough.accounted | common
            stopped = [
                x
                for x in rough.replays
                if x.status in (ReplayStatus.DEPARTS, ReplayStatus.UNEXPLAINED)
            ]
            if not repaired.wrong.any() and (
                not 0 < len(stopped) < LEAST_SUPPORT or not first.run([QUICK]).pending
            ):
                aside = nothing
            if not (aside & cleared).any():
                break
            aside = aside & ~cleared
            if not common.any():
                break
        if repaired.wrong.any() or aside.any():
            first = self._fitting(split, repaired.log, aside)
        return self._replayed(split, repaired, first.run(self.efforts), aside, repairing=False)


def _unrounded(explanation: LogExplanation) -> LogExplanation:
    log = with_digits(explanation.repaired.log, explanation.draft)
    replayer = Replayer(log)
    replays = replayer.replays(explanation.draft, range(len(log.run_names)))
    repaired = replace(explanation.repaired, log=log)
    return replace(explanation, repaired=repaired, replayer=replayer, replays=replays)


def _failing_steps(explanation: LogExplanation) -> list[int]:
    return [
        min(x.step, explanation.replayer.steps(x.run)[-1])
        for x in explanation.replays
        if x.status in (ReplayStatus.DEPARTS, ReplayStatus.UNEXPLAINED)
    ]


def _shared_departures(explanation: LogExplanation) -> Mask:
    """The steps around departures that several runs share, and that are thus no wrong rows."""
    log = explanation.repaired.log
    assert log.state is not None
    steps = [
        x.step for x in explanation.departures if x.step > explanation.replayer.steps(x.run).start
    ]
    places = {step: (log.state[step - 1], log.state[min(step, len(log) - 1)]) for step in steps}
    counts = Counter(places.values())
    common = np.zeros(len(log), bool)
    for step in (step for step in steps if counts[places[step]] >= LEAST_SUPPORT):
        common[step - 1 : step + LONGEST_BURST + 1] = True
    return common
