"""Searches for the map f of Definitions 9.1.9 and 9.1.12, as far as some runs show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from algolearn.abstraction.decisions import Decision, Site
from algolearn.errors import LimitError

# How many decisions one search may compare on maps that it then gives up.
MAX_BACKTRACKING = 5_000_000


@dataclass(frozen=True)
class RunPair:
    """The decisions of both graphs on one input."""

    arguments: Sequence[object]
    abstract: list[Decision]
    concrete: list[Decision]


@dataclass
class Matching:
    """What is assumed of the concrete graph's branching states, edges and calls."""

    # The abstract state that each one stands for, or None if it lies in a black box.
    states: dict[int, int | None] = field(default_factory=dict)
    edges: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    hidden: dict[Site, bool] = field(default_factory=dict)

    def copy(self) -> "Matching":
        return Matching(dict(self.states), dict(self.edges), dict(self.hidden))


@dataclass(frozen=True, order=True)
class Mismatch:
    """Where an attempt failed. The one that got furthest explains the failure best."""

    pair: int
    matched: int
    problem: str


# An attempt to go on with: its assumptions, its pair, and the next decision of each graph.
_Attempt = tuple[Matching, int, int, int]


def search(pairs: Sequence[RunPair], known: Matching, modular: bool) -> Matching | Mismatch:
    """Extend `known` so that it fits every pair. Only a modular map may hide anything."""
    pending: list[_Attempt] = [(known.copy(), 0, 0, 0)]
    failures, budget = [], MAX_BACKTRACKING
    while pending:
        matching, first, matched, position = pending.pop()
        for index in range(first, len(pairs)):
            failure = _follow(pairs, (matching, index, matched, position), modular, pending)
            if failure:
                break
            matched = position = 0
            budget -= len(pairs[index].concrete)
        else:
            return matching
        failures.append(failure[0])
        budget -= failure[1] - position + 50
        if pending and budget < 0:
            raise LimitError(
                "the graphs' states can be matched in too many ways to try them all; "
                "use fewer or shorter runs"
            )
    return max(failures)


def _follow(
    pairs: Sequence[RunPair], attempt: _Attempt, modular: bool, pending: list[_Attempt]
) -> tuple[Mismatch, int] | None:
    """Match one pair to its end. What is new is taken as visible, and the other way is kept."""
    matching, index, matched, start = attempt
    abstract, concrete = pairs[index].abstract, pairs[index].concrete
    for position in range(start, len(concrete)):
        low = concrete[position]
        if any(map(matching.hidden.get, low.calls)) or matching.states.get(low.state, 0) is None:
            continue
        for site in sorted(low.calls - matching.hidden.keys()):
            pending.append((other := matching.copy(), index, matched, position))
            other.hidden[site], matching.hidden[site] = True, False
        if modular and low.state not in matching.states:
            pending.append((other := matching.copy(), index, matched, position))
            other.states[low.state] = None
        if matched == len(abstract):
            problem = f"the abstraction has ended, but the original is at state {low.state}"
        else:
            problem = _pair_up(matching, abstract[matched], low)
        if problem:
            return Mismatch(index, matched, problem), position
        matched += 1
    if matched < len(abstract):
        problem = f"the original has ended, but the abstraction is at state {abstract[matched][0]}"
        return Mismatch(index, matched, problem), len(concrete)
    return None


def _pair_up(matching: Matching, high: Decision, low: Decision) -> str:
    """Note that these are one decision, or say why they cannot be."""
    if high.arrays != low.arrays:
        return f"the arrays differ, at state {high.state} and the original's {low.state}"
    edge, image = (low.state, low.successor), (high.state, high.successor)
    if matching.edges.get(edge) == image:
        return ""
    if low.state not in matching.states and high.state not in matching.states.values():
        matching.states[low.state] = high.state
    if matching.states.get(low.state) != high.state:
        return f"the abstraction is at state {high.state}, but the original at {low.state}"
    if edge in matching.edges or image in matching.edges.values():
        return (
            f"the abstraction goes from state {high.state} to {high.successor}, "
            f"but the original from {low.state} to {low.successor}"
        )
    matching.edges[edge] = image
    return ""
