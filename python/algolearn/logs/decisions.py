"""The branch decisions of a log, as traces.

A log does not say which states branch. One counts as branching if frames left it for more than one
successor. Each step at such a state becomes a row, with features that `features.py` derives.
"""

from collections.abc import Iterator

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import END, Labels, comparable, join_columns, reserved_state, shown
from algolearn.files.object_columns import is_set
from algolearn.ir.digraphs import back_edges
from algolearn.limits import check_table
from algolearn.logs.features import memory_features
from algolearn.logs.steps import Steps
from algolearn.rows import Indices, Mask, number_rows
from algolearn.traces.cuts import cut_off
from algolearn.traces.traces import Traces, check_traces
from algolearn.traces.visits import checked_visits

# A `for` loop keeps its position out of sight, so this feature counts the turns that it has made.
TURNS = "(turns)"


def decisions(log: Steps, like: Traces | None) -> Traces:
    """A row for each step at a state from which frames went on in several ways."""
    names, state, following, successor, decided = _moves(log)
    edges = np.unique(state[decided] * len(names) + successor[decided])
    branching = np.bincount(edges // len(names), minlength=len(names)) > 1
    if like is not None:
        branching |= np.isin(names, list(map(shown, check_traces(like).flow.branching)))
    rows = np.flatnonzero(decided & branching[state])
    if not len(rows):
        raise InputError("no state of the log has several successors, so it shows no decision")

    if like is not None:
        _check_variables(log, like, np.array(names)[np.unique(state[rows])])
    wanted = None if like is None else like.feature_names
    # A state machine, unlike a function, never returns and decides at most of its steps.
    if like is None and not is_set(log.returned).any() and 2 * len(rows) > len(log):
        log = log.without(*_logger_texts(log, state))
    features = memory_features(log, rows, state, wanted)
    turns = _turns(log, state, following)[rows]
    if turns.any() if wanted is None else TURNS in wanted:
        features[TURNS] = turns
    check_table(len(rows), len(features))
    labels, run = np.array(names), log.run[rows]
    return Traces.of(
        checked_visits(
            *join_columns(list(features.values()), len(rows)),
            list(features),
            state=labels[state[rows]],
            successor=labels[successor[rows]],
            domain=None if log.domains is None else np.array(log.domains)[run],
            run=np.array(log.run_names)[run],
        )
    )


def _logger_texts(log: Steps, state: Indices) -> Iterator[str]:
    """Texts that the state fixes, as it does a message, and times, which never fall."""
    order, states = np.argsort(log.source_row, kind="stable"), len(np.unique(state))
    for name, cells in log.variables.items():
        if set(map(type, cells)) == {str}:
            pairs, texts = set(zip(state.tolist(), cells, strict=True)), cells[order]
            is_time = 2 * len(pairs) > len(log) and (texts[1:] >= texts[:-1]).all()
            if len(pairs) == states or is_time:
                yield name


def _check_variables(log: Steps, like: Traces, states: Labels) -> None:
    """A variable that the log lacks would count as 0, also where the other log mostly has it."""
    shared = np.isin(like.state.astype(str), states)
    place = number_rows([like.state[shared]])[0]
    for position, feature in enumerate(like.feature_names):
        name = feature.removeprefix("len(").removesuffix(")")
        if name.isidentifier() and name not in log.variables:
            given = np.bincount(place, like.column(position)[shared] != 0)
            if (2 * given > np.bincount(place)).any():
                raise InputError(
                    f"the log has no variable {name!r}, which the other one has at the same "
                    f"states; it has {', '.join(log.variables) or 'none'}"
                )


def transitions(log: Steps) -> Traces:
    """A row with no features for each step that led on, whether or not its state branches."""
    names, state, _, successor, decided = _moves(log)
    labels = np.array(names)
    rows = np.zeros((np.count_nonzero(decided), 0), np.int64)
    return Traces(rows, labels[state[decided]], labels[successor[decided]])


def _moves(log: Steps) -> tuple[list[str], Indices, Indices, Indices, Mask]:
    """The labels, and each step's state, its frame's next step, its successor, and if it chose."""
    if log.state is None:
        raise InputError("the log has no state column, so it shows no branch decisions")
    names, state = _states(log, log.state)
    following = np.full(len(log), -1)
    following[log.previous[log.previous >= 0]] = np.flatnonzero(log.previous >= 0)
    successor = np.where(following >= 0, state[following], names.index(END))
    return names, state, following, successor, _decided(log, state, following)


def _states(log: Steps, state: Indices) -> tuple[list[str], Indices]:
    """Labels, with END among them. They get their function's name if two functions share one."""
    pairs, examples = number_rows([state, log.function])
    names = [log.state_names[own] for own in state[examples]]
    if len(set(names)) < len(names):
        functions = log.function[examples]
        names = [f"{log.function_names[f]}:{x}" for f, x in zip(functions, names, strict=True)]
    if END in names:
        raise reserved_state(END)
    return [*names, END], pairs


def _decided(log: Steps, state: Indices, following: Indices) -> Mask:
    """The steps after which the program chose its way: no exception did, nor the end of the log."""
    raised = log.raised.astype(bool)
    ends, last = following < 0, log.last
    # A frame that is under way when the log stops has no end either.
    level = log.depth + log.run * (log.depth.max() + 1)
    never_left = np.minimum.accumulate(level[::-1])[::-1] == level
    open_ = ends & never_left & ~is_set(log.returned)
    doubtful = log.cut[log.run] | (log.depth[last] > 0)[log.run]
    decided = ~raised & ~(~ends & raised[following]) & ~(open_ & doubtful)
    if np.isin(state[open_ & decided & last], state[~ends]).any():
        features = memory_features(log, np.arange(len(log)), state)
        matrix = comparable(join_columns(list(features.values()), len(log))[0])
        position = np.arange(len(log)) - np.searchsorted(log.run, log.run)
        decided &= ~cut_off(state, matrix, open_ & last, position)
    return np.asarray(decided)


def _turns(log: Steps, state: Indices, following: Indices) -> Indices:
    """At a loop's header, how often the frame has come round to it since it entered the loop."""
    size, inner = int(state.max()) + 1, np.flatnonzero(following >= 0)
    edge = state[inner] * size + state[following[inner]]
    edges = [divmod(code, size) for code in reversed(np.unique(edge).tolist())]
    entries = reversed(np.unique(state[log.previous < 0]).tolist())
    backward = [source * size + target for source, target in back_edges(edges, *entries)]
    came_round = np.zeros(len(log), bool)
    came_round[following[inner]] = np.isin(edge, backward)
    # Steps of one depth and one state are in order of their frames, and of time within each.
    rows = np.lexsort((state, log.depth))
    entry = np.maximum.accumulate(np.where(came_round[rows], 0, np.arange(len(log))))
    turns = np.empty(len(log), np.int64)
    turns[rows] = np.arange(len(log)) - entry
    return turns
