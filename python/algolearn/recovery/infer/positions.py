"""Adds the position that a `for` loop keeps to itself, to a log with no states.

In `for x in a`, no variable says which item comes next, and `a[a.index(x) + 1]` fits only until a
list has ties. So where a variable is seen to walk along a sequence, the log gets a column for its
position. It then reads as if the program had said `x = a[k]` and `k += 1`.

An item that equals the one before it changes nothing. The changes that follow are shared out among
those rounds of the loop, if just one way of doing so makes each look like a round seen elsewhere.
A run in which that stays open gets no positions, and is not learned from.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, permutations, product
from typing import Any

import numpy as np

from algolearn.files.object_columns import objects
from algolearn.logs.log import UNSET, Log
from algolearn.recovery.observe.frames import Frames
from algolearn.recovery.observe.log_steps import steps_at
from algolearn.recovery.observe.observed_graph import changes_between
from algolearn.rows import Mask
from algolearn.synthesis.costs import LEAST_SUPPORT

# The first position and the stride of a walk over `a`, `a[1:]` and `reversed(a)`.
_COURSES = ((0, 1), (1, 1), (-1, -1))
# The variables that each step of one round changes.
_Round = tuple[tuple[str, ...], ...]


@dataclass
class _Stay:
    """The `steps` that change anything, from one that gives the variable an item until the next.

    That item is at these `positions`, several if it is tied. The stay that ends a walk may have
    left before the later ones.
    """

    positions: list[int]
    steps: list[int]
    starts_walk: bool
    # The first step of the next stay, if the walk goes on.
    until: int | None = None


@dataclass
class _FunctionChanges:
    """Each of a function's frames as its steps, and the variables that changed on the way there."""

    log: Log
    frames: list[list[int]]
    changed: dict[int, tuple[str, ...]] = field(default_factory=dict)


@dataclass
class _Moves:
    """The position's new values: `at` logged steps, and in further steps `after` those."""

    at: dict[int, int] = field(default_factory=dict)
    after: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    # Steps whose rounds cannot be told apart.
    unknown: list[int] = field(default_factory=list)


def with_positions(log: Log) -> tuple[Log, Mask]:
    """The log with a column for each hidden position, and the runs in which all are known."""
    known = np.ones(len(log.run_names), bool)
    for function in range(len(log.function_names)):
        changes = _changes(log, function, known)
        for item, sequence in permutations(log.variables_of(function), 2):
            for start, stride in _COURSES:
                stays = _stays(changes, item, sequence, start, stride)
                if stays and not _has_an_index(log, function, stays):
                    moves = _moves(changes, stays, stride)
                    known[log.run[moves.unknown]] = False
                    log = _with_column(log, function, item, changes.frames, moves)
                    changes = _changes(log, function, known)
                    break
    return log, known


def _changes(log: Log, function: int, runs: Mask) -> _FunctionChanges:
    steps = np.flatnonzero((log.function == function) & runs[log.run])
    frame = Frames(log).of_step[steps]
    steps = steps[np.argsort(frame, kind="stable")]
    starts = np.flatnonzero(np.diff(np.sort(frame))) + 1
    changes = _FunctionChanges(log, [x.tolist() for x in np.split(steps, starts)])
    later = steps[log.previous[steps] >= 0]
    for name in log.variables_of(function):
        column = log.variables[name]
        for step in later[changes_between(column[log.previous[later]], column[later])].tolist():
            changes.changed[step] = (*changes.changed.get(step, ()), name)
    return changes


def _stays(
    changes: _FunctionChanges, item: str, sequence: str, start: int, stride: int
) -> list[_Stay] | None:
    """None unless each new value of the variable is the next item, or the first again."""
    values, sequences = (changes.log.variables[name] for name in (item, sequence))
    stays: list[_Stay] = []
    for frame in changes.frames:
        stay: _Stay | None = None
        for step in filter(changes.changed.__contains__, frame):
            if item not in changes.changed[step]:
                if stay:
                    stay.steps.append(step)
                continue
            items, value = sequences[step], values[step]
            if not isinstance(items, list | tuple | str | deque):
                return None
            first = start if start >= 0 else len(items) + start
            onward = _ties(items, value, stay.positions[-1] + stride, stride) if stay else []
            if not (positions := onward or _ties(items, value, first, stride)):
                return None
            if stay and onward:
                stay.until = step
            stay = _Stay(positions, [step], starts_walk=not onward)
            stays.append(stay)
    return stays if sum(not x.starts_walk for x in stays) >= LEAST_SUPPORT else None


def _ties(items: Sequence[Any], value: Any, position: int, stride: int) -> list[int]:
    """The positions from this one on that hold the value, until one does not."""
    positions = []
    while 0 <= position < len(items) and items[position] == value:
        positions.append(position)
        position += stride
    return positions


def _has_an_index(log: Log, function: int, stays: list[_Stay]) -> bool:
    """Whether some variable follows the position, as in `x = a[i]` and `enumerate`."""
    steps = [x.steps[0] for x in stays]
    for name, offset in product(log.variables_of(function), (0, 1, -1)):
        indices = log.variables[name][steps]
        if all(
            type(index) is int and index + offset in stay.positions
            for index, stay in zip(indices, stays, strict=True)
        ):
            return True
    return False


def _moves(changes: _FunctionChanges, stays: list[_Stay], stride: int) -> _Moves:
    def round_of(stay: _Stay) -> _Round:
        return tuple(changes.changed[step] for step in stay.steps[1:])

    previous = changes.log.previous
    rounds = {round_of(x) for x in stays if len(x.positions) == 1 and x.until}
    # The column holds the boundary between the items that were taken and those to come.
    ahead = int(stride > 0)
    moves = _Moves()
    starts = [x for x in stays if x.starts_walk]
    # A single walk is made ready at the frame's start, so that it also is for an empty sequence.
    early = ahead and len({changes.log.run[x.steps[0]] for x in starts}) == len(starts)
    for frame in changes.frames if early else ():
        moves.after[frame[0]] += starts[0].positions[:1] if len(frame) > 1 else []
    for stay in stays:
        first, *others = stay.positions
        if stay.starts_walk and not early:
            moves.after[previous[stay.steps[0]]].append(first + 1 - ahead)
        moves.at[stay.steps[0]] = first + ahead
        if not others:
            continue
        ways = list(islice(_cuts(round_of(stay), rounds, len(others)), 2))
        if stay.until is None or len(ways) != 1:
            moves.unknown.append(stay.steps[0])
            continue
        steps = [*stay.steps[1:], stay.until]
        for position, cut in zip(others, ways[0], strict=True):
            moves.after[previous[steps[cut]]].append(position + ahead)
    return moves


def _cuts(changes: _Round, rounds: Collection[_Round], count: int) -> Iterator[tuple[int, ...]]:
    """The ways of cutting them this many times into known rounds.

    A round that changes nothing leaves the next with the same item and memory, so that one
    changes nothing either.
    """
    if not count or not changes:
        if changes in rounds:
            yield (0,) * count
        return
    for cut in range(1, len(changes) + 1):
        if changes[:cut] in rounds:
            for rest in islice(_cuts(changes[cut:], rounds, count - 1), 2):
                yield cut, *(cut + x for x in rest)


def _with_column(log: Log, function: int, item: str, frames: list[list[int]], moves: _Moves) -> Log:
    # For each logged step, the position there and in each copy of it.
    positions: list[list[Any]] = [[UNSET] for _ in range(len(log))]
    for frame in frames:
        position: Any = UNSET
        for step in frame:
            positions[step] = [moves.at.get(step, position), *moves.after.get(step, ())]
            position = positions[step][-1]
    longer = steps_at(log, np.repeat(np.arange(len(log)), list(map(len, positions))))
    name = f"<{item}_index>"
    column = objects(chain.from_iterable(positions))
    if name in log.variables:
        column = np.where(longer.function == function, column, longer.variables[name])
    order = list(log.order)
    # Of two tests that cost the same, that on the earlier variables is taken.
    order[function] = (name, *order[function])
    return replace(longer, variables={**longer.variables, name: column}, order=tuple(order))
