"""Recovers from a log with no states: infers them, explains the labelled log, checks the result.

The runs that check it have no part in the inference.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from algolearn.recovery.explanation import Explainer, Explanation, Sample
from algolearn.recovery.fitting import Memory
from algolearn.recovery.frames import Frames
from algolearn.recovery.labels.alignment import EXIT, START
from algolearn.recovery.labels.automaton import Automaton
from algolearn.recovery.labels.changes import Changes
from algolearn.recovery.labels.events import Events
from algolearn.recovery.labels.merging import merged
from algolearn.recovery.recovery import Recovery, recovery_of
from algolearn.recovery.replay import Runner
from algolearn.recovery.rivals import failing_input
from algolearn.recovery.verdict import Verdict
from algolearn.recovery.writing import shown_statements
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.effort import EFFORTS
from algolearn.traces.log import UNSET, Log
from algolearn.traces.runs import listed
from algolearn.traces.steps import filled, numbered

# Coincidence is likelier with no states, so more runs are asked for.
ENOUGH_RUNS, LEAST_CHECKED, LEAST_REACHING = 40, 6, 5
_SPLITTING_ROUNDS, _LEARNING_ROUNDS, _LESSONS = 4, 3, 6


def recover_unlabelled(log: Log, amend: Callable[[Verdict], Verdict]) -> Recovery:
    unlabelled = replace(log, state=np.zeros(len(log), np.int64), state_names=("",))
    frames, sample, memory = Frames(unlabelled), Sample.of(unlabelled), Memory()
    changes = Changes(log)
    firsts = np.flatnonzero(np.diff(log.run, prepend=-1))
    checking = sample.held_out[firsts] & (not sample.in_stretches)
    for _ in range(_LEARNING_ROUNDS):
        found = _explained(frames, ~checking, memory)
        sound = not found.fitting.pending and not found.departures
        draft = found.draft
        if sound:
            draft = merged(draft, changes, np.flatnonzero(~checking).tolist())
        failing = changes.failing(Runner(draft), np.flatnonzero(checking).tolist())
        if not failing or found.fitting.pending:
            break
        lessons = checking.copy()
        checking = checking & ~np.isin(sample.kind, sample.kind[failing[:_LESSONS]])
    else:
        checking = lessons

    def amended(verdict: Verdict) -> Verdict:
        gaps = list(verdict.gaps)
        if (
            len(sample.kinds(~sample.tests)) < ENOUGH_RUNS
            or len(np.unique(sample.kind[: len(checking)][checking])) < LEAST_CHECKED
        ):
            gaps.append(
                f"a log with no states needs at least {ENOUGH_RUNS} different runs, "
                "and some left over to check"
            )
        if not gaps and (
            rare := changes.rarely_reached(Runner(draft), range(len(firsts)), LEAST_REACHING)
        ):
            gaps.append(f"fewer than {LEAST_REACHING} runs come to {rare[0]}")
        if not gaps and (arguments := failing_input(found, draft)):
            gaps.append(f"the program fails on {', '.join(map(repr, arguments))}, as no run did")
        if failing and not gaps:
            runs = listed([f"run {log.run_names[x]}" for x in failing])
            gaps.append(f"the program changes memory otherwise than {runs}")
        note = "The log names no states, so they were inferred from its changes"
        held_out = int(checking.sum()) - len(failing)
        own = replace(
            verdict,
            runs=len(firsts),
            held_out=held_out,
            gaps=tuple(gaps),
            one_sided=(),
            notes=(note,),
        )
        return amend(own)

    return recovery_of(found, amended, with_rivals=True, written=draft if sound else None)


def _explained(frames: Frames, runs: Mask, memory: Memory) -> Explanation:
    automata = {}
    for name in frames.functions:
        if len(events := Events(frames, name, runs, memory)):
            automata[name] = Automaton(events, events.symbols())
    for splits in range(_SPLITTING_ROUNDS + 1):
        last = splits == _SPLITTING_ROUNDS
        labelled = _Labelled(frames, automata)
        memory.earlier.clear()
        explainer = Explainer(memory, trusted=True, efforts=EFFORTS if last else EFFORTS[:2])
        found = explainer.explain(replace(Sample.of(labelled.log()), inferred=True))
        stuck = [
            labelled.nodes.get(task.site.point.state)
            for task in found.fitting.pending
            if task.site.target is None
        ]
        if not found.fitting.pending or last:
            break
        any_split = False
        for function, node in filter(None, stuck):
            if automata[function].split_by_history(node):
                any_split = True
        if not any_split:
            return replace(explainer, efforts=EFFORTS).explain(found.sample)
    return found


@dataclass
class _Labelled:
    """The log with a step before each node of each path, and one after it, where it branches."""

    frames: Frames
    automata: dict[str, Automaton]

    def __post_init__(self) -> None:
        self._names: dict[tuple[str, int], str] = {}
        for function, automaton in self.automata.items():
            within = f" of {function}" if len(self.automata) > 1 else ""
            for node, symbol in enumerate(automaton.symbols.tolist()):
                if node <= EXIT:
                    name = ("the end" if node == EXIT else "the start") + within
                else:
                    kind = automaton.kinds[symbol - 2]
                    name = shown_statements(kind.statements) or (
                        f"the call of {', '.join(kind.calls)}" if kind.calls else "a change"
                    )
                while name in self._names.values():
                    name += "'"
                self._names[function, node] = name
        # The node at whose branch each state stands.
        self.nodes = {f"after {name}": key for key, name in self._names.items()}

    def _steps(self) -> Iterator[tuple[int, int, str, bool]]:
        """The log's step that has its memory, its order among those, its state, and if it ends."""
        for function, automaton in self.automata.items():
            events = automaton.events
            for path in automaton.paths:
                first = self.frames.first_step[events.frame[path.events[0]]]
                yield first, -1, f"after {self._names[function, START]}", False
                for k, (node, event, silent) in enumerate(
                    zip(path.nodes.tolist(), path.events, path.silent, strict=True)
                ):
                    name, before = self._names[function, node], events.before[event]
                    yield before, 2 * k, name, node == EXIT
                    if node != EXIT:
                        after = before if silent else events.after[event]
                        yield after, 2 * k + 1, f"after {name}", False

    def log(self) -> Log:
        log = self.frames.log
        steps, _, labels, ending = zip(*sorted(self._steps()), strict=True)
        rows, ends = np.array(steps), np.array(ending)
        names, state = numbered(labels)
        runs, run = np.unique(log.run[rows], return_inverse=True)
        return replace(
            log,
            run=run,
            run_names=tuple(log.run_names[x] for x in runs),
            domains=log.domains and tuple(log.domains[x] for x in runs),
            cut=log.cut[runs],
            state=state,
            state_names=names,
            successor=None,
            **{x: getattr(log, x)[rows] for x in ("function", "depth", "source_row")},
            variables={name: column[rows] for name, column in log.variables.items()},
            returned=np.where(ends, log.returned[rows], filled(len(rows), UNSET)),
            raised=np.where(ends, log.raised[rows], filled(len(rows), None)),
        )
