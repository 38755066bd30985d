"""Says how far a log bears out a program: what was wrong with the log, and what is in doubt."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algolearn.recovery.draft import Draft, by_edge, fit_rule
from algolearn.recovery.faults import Faults
from algolearn.recovery.log import Log
from algolearn.recovery.probes import leaves_the_log, telling_rivals
from algolearn.recovery.updates import arms_of, unexplained
from algolearn.synthesis.costs import ENOUGH_RUNS, LEAST_SUPPORT, operations, subset_bits
from algolearn.synthesis.evaluation import Mask
from algolearn.traces.cuts import relations
from algolearn.traces.runs import RowName, listed

# A machine that never ends may well be logged in one run, which then needs this many rows.
_ENOUGH_ROWS = 100
# Runs stop in one state for a reason if chance would put so many there once in 2 ** this.
_SURPRISE_BITS = 10
_WIDTH = 96


@dataclass(frozen=True)
class Verdict:
    """A program is complete if it has no `gaps`. The rest names what was wrong with the log."""

    runs: int
    gaps: tuple[str, ...]
    cut_runs: tuple[str, ...]
    wrong_rows: tuple[RowName, ...]
    endless: bool

    def __str__(self) -> str:
        """As comments in Python."""
        lines = [
            f"INCOMPLETE: {self.runs:,} logged run(s) leave this program with gaps."
            if self.gaps
            else f"Complete: this program accounts for {self.runs:,} logged run(s).",
            *(f"Gap: {gap}." for gap in self.gaps),
        ]
        if self.endless:
            lines.append("No run was seen to end, so the program never does.")
        if self.cut_runs:
            lines.append(f"Cut off: {listed(self.cut_runs)}.")
        if self.wrong_rows:
            lines.append(f"Taken for wrong, counting from 0: {listed(self.wrong_rows)}.")
        # Names come from the log, and must not break out of the comment.
        printable = ("".join(c if c.isprintable() else "?" for c in line) for line in lines)
        parts = (textwrap.wrap(line, _WIDTH, subsequent_indent="  ") for line in printable)
        return "".join(f"# {part}\n" for own in parts for part in own)


def judge(draft: Draft, faults: Faults, variables: Sequence[str]) -> Verdict:
    log, judged = faults.mended, _Judge(draft, faults, variables)
    gaps = [*judged.misfits(), *judged.thin_evidence()]
    # The finer doubts are of no use beside plain gaps, and need a program that runs.
    gaps = gaps or [*judged.doubtful_ends(), *telling_rivals(log, draft, variables)]
    # An inexact rule cannot say where a run should have gone on.
    unsure = np.isin(log.state, inexact_states(draft)) & (log.successor == log.end)
    cut = (faults.cut & ~unsure) | (judged.late_starts & log.at_head)
    return Verdict(
        len(log.runs(log.first)),
        tuple(gaps),
        tuple(log.runs(cut)),
        tuple(log.rows(faults.wrong)),
        draft.endless,
    )


@dataclass
class _Judge:
    draft: Draft
    faults: Faults
    variables: Sequence[str]

    @property
    def log(self) -> Log:
        return self.faults.mended

    @cached_property
    def sound(self) -> Mask:
        """The rows from which the run went on, or ended, as the program does."""
        faults = self.faults
        return ~(faults.departures | faults.excused | (faults.cut & self._unnamed))

    @cached_property
    def _unnamed(self) -> Mask:
        return np.asarray(self.log.successor == self.log.end)

    @cached_property
    def late_starts(self) -> Mask:
        """The first rows that are not as the program starts."""
        log, draft = self.log, self.draft
        other = (log.state != draft.start) | (draft.started(log.features) != log.features).any(1)
        return np.asarray(log.first & other & ~self.faults.excused & ~self.faults.departures)

    def misfits(self) -> Iterator[str]:
        log, draft = self.log, self.draft
        for (source, target), action in draft.actions.items():
            way = f"on the way from {log.label(source)} to {log.label(target)}"
            yield from (f"nothing explains {self.variables[j]} {way}" for j in unexplained(action))
        yield from (f"no exact rule fits state {log.label(s)}" for s in inexact_states(draft))
        if rows := log.rows(self.faults.departures):
            yield (
                f"the log goes another way than the program after {listed(rows)}: "
                "a row there is wrong, or the program lacks a rare branch"
            )
        reachable = np.isin(log.state, draft.states)
        if runs := log.runs(self.late_starts & ~(log.at_head & reachable)):
            yield f"the program does not start as {listed(runs)} did"

    def thin_evidence(self) -> Iterator[str]:
        log, draft = self.log, self.draft
        learned = self.sound & ~log.held_out
        inputs = len(np.unique(log.inputs[~log.held_out]))
        one_long_run = draft.endless and learned.sum() >= _ENOUGH_ROWS
        if inputs < ENOUGH_RUNS and not one_long_run:
            yield f"it rests on {inputs} different run(s), and needs at least {ENOUGH_RUNS}"
            return
        witness = np.arange(len(log)) if one_long_run else log.inputs
        taken = dict(by_edge(log.state, log.successor, np.flatnonzero(learned)))
        for edge in draft.edges:
            rows = taken.get(edge, np.zeros(0, np.int64))
            way = f"the way from {log.label(edge[0])} to {log.label(edge[1])}"
            if edge[1] in draft.rules and edge not in draft.actions:
                yield f"no run shows what happens on {way}"
                continue
            for updates, arm in arms_of(draft.actions.get(edge, {}), log.features[rows]):
                # A longer term has more ways to fit by chance.
                size = max((operations(term) for term in updates.values() if term), default=0)
                runs = len(np.unique(witness[rows[arm]]))
                if runs < LEAST_SUPPORT or arm.sum() < LEAST_SUPPORT + 2 * size:
                    yield f"too few runs show {way}: {runs} took it"

    def doubtful_ends(self) -> Iterator[str]:
        """Where what looks like a cut may be an end of the program, or the other way round."""
        log, draft = self.log, self.draft
        stops = self.faults.cut & self._unnamed & ~self.faults.wrong
        if draft.endless:
            if leaves_the_log(log, draft, self.sound):
                yield "no run was seen to end, and the program goes on to values unlike any logged"
            return
        yield from self._row_limit()
        # Among many runs that were cut off, some may have something in common by chance.
        ends = self.sound & self._unnamed
        for state in np.intersect1d(log.state[ends], log.state[self.sound & ~ends]).tolist():
            count = np.count_nonzero(ends & (log.state == state))
            if count < stops.sum():
                yield f"the {count} runs that end at {log.label(state)} may be cut off too"
        unlimited = stops & ~(log.longest & (log.longest.sum() > 1))
        for state in np.unique(log.state[stops]).tolist():
            at = log.state == state
            if _crowded(unlimited, at):
                odd = unlimited & at
            else:
                odd = _unlike(log, stops & at, self.sound & at)
            if odd.any():
                yield (
                    f"{listed(log.runs(odd))} stopped at {log.label(state)}: "
                    "the log was cut off, or the program lacks a way to end there"
                )

    def _row_limit(self) -> Iterator[str]:
        """A logger that keeps so many rows of a run looks like a test on a counter of steps."""
        log, draft = self.log, self.draft
        ends = log.longest & self.sound & self._unnamed & ~log.held_out
        others = self.sound & ~log.held_out & ~log.longest
        states = np.intersect1d(log.state[ends], log.state[others & ~log.last]).tolist()
        if ends.sum() < LEAST_SUPPORT or not states:
            return
        rules = {state: fit_rule(log, others & (log.state == state)) for state in states}
        without = replace(draft, rules={**draft.rules, **rules})
        if (without.choose(log.state[ends], log.features[ends]) == log.end).all():
            return
        if not without.endless or leaves_the_log(log, without, others):
            yield (
                f"{ends.sum():,} runs stop after exactly {log.position.max() + 1:,} rows, "
                "which may be the logger's limit and not the program's"
            )


def inexact_states(draft: Draft) -> list[int]:
    rules = ((state, draft.rules.get(state)) for state in draft.states)
    return [state for state, rule in rules if rule and (rule.errors or rule.tree)]


def _crowded(stops: Mask, at: Mask) -> bool:
    """Whether more runs stop in these rows than a logger, which stops anywhere, would leave."""
    here, total, share = np.count_nonzero(stops & at), np.count_nonzero(stops), at.mean()
    if here < LEAST_SUPPORT or here <= share * total:
        return False
    by_chance = -here * np.log2(share) - (total - here) * np.log2(1 - share)
    return bool(by_chance - subset_bits(total, here) > _SURPRISE_BITS)


def _unlike(log: Log, stops: Mask, others: Mask) -> Mask:
    """The stops with a value, or a relation between values, that none of the other rows has."""
    if not others.any():
        return stops
    own, seen = log.features[stops], log.features[others]
    outside = ((own < seen.min(axis=0)) | (own > seen.max(axis=0))).any(axis=1)
    odd = stops.copy()
    odd[stops] = outside | relations(own)[:, ~relations(seen).any(axis=0)].any(axis=1)
    return odd
