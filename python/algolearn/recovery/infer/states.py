"""Recovers a program from a log with no states.

Each function's changes become `events`, and an `automaton` is learned that accounts for them. Its
nodes label the log, which is then explained like any other. A branch that nothing explains may be
two places in one node, so that node is split and the log is labelled again. The runs that check the
result have no part in any of this.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from algolearn.files.object_columns import numbered
from algolearn.logs.log import UNSET, Log
from algolearn.logs.steps import filled
from algolearn.recovery.fit.explanation import Explainer, LogExplanation
from algolearn.recovery.fit.search_context import SearchContext
from algolearn.recovery.infer.alignment import EXIT, START
from algolearn.recovery.infer.automaton import Automaton
from algolearn.recovery.infer.events import Events, Symbol
from algolearn.recovery.infer.merging import merged
from algolearn.recovery.infer.positions import with_positions
from algolearn.recovery.observe.frames import Frames
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.recovery.observe.log_steps import first_steps, steps_at, with_one_state
from algolearn.recovery.result import Recovery, recovery_of
from algolearn.recovery.verify.interpreter import DraftInterpreter
from algolearn.recovery.verify.replay import Replayer
from algolearn.recovery.verify.trial import Trial
from algolearn.recovery.write.printing import statements_text
from algolearn.rows import Mask
from algolearn.synthesis.terms.effort import EFFORTS

_SPLITTING_ROUNDS = 4
_LEARNING_ROUNDS = 4


def recover_unlabelled(log: Log, test: Log | None) -> Recovery:
    split = LogSplit.of(with_one_state(log), with_one_state(test) if test else None)
    counted, placed = with_positions(split.log)
    frames, hidden = (
        Frames(counted),
        tuple(x for x in counted.variables if x not in split.log.variables),
    )
    context = SearchContext()
    replayer = Replayer(split.log)
    firsts = first_steps(split.log)
    for rounds in range(1, _LEARNING_ROUNDS + 1):
        checking = split.held_out[firsts]
        explanation = _explained(frames, ~checking & placed, hidden, context)
        draft = explanation.draft
        if not explanation.fitting.pending and not explanation.departures:
            draft = merged(draft, replayer, np.flatnonzero(~checking).tolist())
        interpreter, held_out = DraftInterpreter(draft), np.flatnonzero(checking).tolist()
        failing = [x for x in held_out if not replayer.makes_the_changes(interpreter, x)]
        wider = split.learning_from(firsts[failing].tolist())
        if wider is None or explanation.fitting.pending or rounds == _LEARNING_ROUNDS:
            break
        split = wider
    return recovery_of(Trial(explanation, draft, split, replayer.makes_the_changes))


def _explained(
    frames: Frames, runs: Mask, hidden: tuple[str, ...], context: SearchContext
) -> LogExplanation:
    automata = {}
    for name in frames.functions:
        if len(events := Events(frames, name, runs, context)):
            automata[name] = Automaton(events, events.symbols())
    for splits in range(_SPLITTING_ROUNDS + 1):
        last = splits == _SPLITTING_ROUNDS
        labelled = _Labelling(frames, automata)
        context.earlier.clear()
        explainer = Explainer(context, trusted=True, efforts=EFFORTS if last else EFFORTS[:2])
        explanation = explainer.explain(
            replace(LogSplit.of(labelled.log()), inferred=True, hidden=hidden)
        )
        stuck = [
            labelled.nodes.get(task.site.point.state)
            for task in explanation.fitting.pending
            if task.site.target is None
        ]
        if not explanation.fitting.pending or last:
            break
        any_split = False
        for function, node in filter(None, stuck):
            if automata[function].split_by_history(node):
                any_split = True
        if not any_split:
            return replace(explainer, efforts=EFFORTS).explain(explanation.split)
    return explanation


@dataclass
class _Labelling:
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
                    name = _name_of(automaton.alphabet[symbol - 2])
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
                    name = self._names[function, node]
                    before = events.before[event]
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
        labelled = steps_at(log, rows)
        return replace(
            labelled,
            run=run,
            run_names=tuple(log.run_names[x] for x in runs),
            domains=log.domains and tuple(log.domains[x] for x in runs),
            cut=log.cut[runs],
            state=state,
            state_names=names,
            successor=None,
            returned=np.where(ends, log.returned[rows], filled(len(rows), UNSET)),
            raised=np.where(ends, log.raised[rows], filled(len(rows), None)),
        )


def _name_of(symbol: Symbol) -> str:
    if symbol.statements:
        return f"`{statements_text(symbol.statements)}`"
    return f"the call of {', '.join(symbol.calls)}" if symbol.calls else "a change"
