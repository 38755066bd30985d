"""Finds a small Mealy machine that gives the logged outputs, by merging states.

A Mealy machine has finitely many modes. In each, an event gives one output and leads to one mode.

The runs are first put into a tree of their prefixes, in which every node could be a mode of its
own. The root is one. An edge that leaves the known modes is then led back to one of them, and the
tree below it is folded onto the machine from there. A fold that makes two outputs clash rules that
mode out, and if all are ruled out the node is a new mode. Each other mode gets a score in bits: how
surprising the agreeing outputs would be by chance, and how often like edges lead there. The edge
whose best mode is furthest ahead, of the fewest, goes first: each fold is evidence for the rest.

One wrong merge breeds many false modes, which few runs reach. So the merge that those runs have in
common is banned, the search is made again, and the smaller machine is kept.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice, pairwise, takewhile
from operator import itemgetter

# A run is a list of steps, each an event and its output. Both are numbered from 0.
Run = Sequence[tuple[int, int]]
# A mode and an event.
Edge = tuple[int, int]
# A merge: the events that lead to a node, and those that lead to the mode that it was taken for.
Merge = tuple[tuple[int, ...], tuple[int, ...]]
# The search ends once undoing so many suspect merges in a row has not made the machine smaller.
_PATIENCE = 4
# Of the rows of steps that may end in one mode: the longest, and how many of each length are tried.
_LONGEST_HOMING, _WORDS_TRIED = 6, 10


@dataclass(frozen=True)
class MealyMachine:
    """It starts in mode 0, and has an output and a target for every edge."""

    modes: int
    outputs: dict[Edge, int]
    targets: dict[Edge, int]
    # No run took these edges, so their outputs and targets are those of like edges.
    unseen: frozenset[Edge]
    # The runs allow another target for these, or do not show every event after them.
    unsettled: frozenset[Edge] = frozenset()

    @property
    def seen(self) -> int:
        return len(self.outputs) - len(self.unseen)

    def path(self, run: Run) -> list[Edge]:
        """The edges that the run takes, up to any event that the machine does not know."""
        mode, edges = 0, []
        for event, _ in takewhile(lambda step: (0, step[0]) in self.targets, run):
            edges.append((mode, event))
            mode = self.targets[mode, event]
        return edges

    def allows(self, other: int, mode: int, run: Run, start: int) -> bool:
        """Whether the rest of a run, which is in `mode` at `start`, could be in `other` too."""
        for k in range(start, len(run)):
            event, output = run[k]
            if other == mode or (other, event) in self.unseen:
                break
            if self.outputs[other, event] != output:
                return False
            other, mode = self.targets[other, event], self.targets[mode, event]
        return True


class _Tree:
    """The runs' prefixes. Folding turns it into a graph, from the root outward."""

    def __init__(self, runs: Iterable[Run]) -> None:
        # For each node and event: the output and the next node. And the runs that reach a node.
        self.edges: list[dict[int, tuple[int, int]]] = [{}]
        self.visits = [0]
        self.is_function = True
        steps: Counter[tuple[int, int]] = Counter()
        for run in runs:
            node = 0
            for event, output in run:
                if event not in self.edges[node]:
                    self.edges[node][event] = output, len(self.edges)
                    self.edges.append({})
                    self.visits.append(0)
                    steps[event, output] += 1
                logged, node = self.edges[node][event]
                self.is_function &= logged == output
                self.visits[node] += 1
        events: Counter[int] = Counter()
        for (event, _), count in steps.items():
            events[event] += count
        self.events = sorted(events)
        self.bits = {step: math.log2(events[step[0]] / count) for step, count in steps.items()}

    def fold(self, edge: Edge, mode: int, keep: bool) -> float | None:
        """The bits in the outputs that agree if the edge leads to the mode. None if two clash."""
        edges, source = self.edges, self.edges[edge[0]]
        output, node = source[edge[1]]
        source[edge[1]] = output, mode
        bits: float | None = 0.0
        added, pairs = [], [(mode, node)]
        for onto, folded in pairs:
            known = edges[onto]
            for event, step in edges[folded].items():
                if (other := known.get(event)) is None:
                    known[event] = step
                    added.append((known, event))
                elif bits is not None and other[0] == step[0]:
                    bits += self.bits[event, step[0]]
                    pairs.append((other[1], step[1]))
                else:
                    bits = None
            if bits is None:
                break
        if keep:
            for onto, folded in pairs:
                self.visits[onto] += self.visits[folded]
        else:
            source[edge[1]] = output, node
            for known, event in added:
                del known[event]
        return bits


class _Likeness:
    """Where edges have led so far: all, those of one event, and those with one output too."""

    def __init__(self) -> None:
        self._counts: dict[tuple[int, ...], Counter[int | None]] = defaultdict(Counter)

    def add(self, edge: Edge, output: int, target: int) -> None:
        for key in self._keys(edge, output):
            self._counts[key][None if target == edge[0] else target] += 1

    def bits(self, edge: Edge, output: int, target: int, modes: int) -> float:
        """The cost of this target. A narrower group of edges corrects what a wider one says."""
        chance = 1 / modes
        for key in self._keys(edge, output):
            counts = self._counts[key]
            alike = counts[target] + (counts[None] if target == edge[0] else 0)
            chance = (alike + chance) / (counts.total() + 1)
        return -math.log2(chance)

    @staticmethod
    def _keys(edge: Edge, output: int) -> Iterator[tuple[int, ...]]:
        yield from ((), (edge[1],), (edge[1], output))


class _Merging:
    def __init__(self, tree: _Tree, banned: Container[Merge]) -> None:
        self.tree, self.likeness, self._banned = tree, _Likeness(), banned
        # The nodes that are modes, each with its number, and the events that lead to each.
        self.modes = {0: 0}
        self._routes: dict[int, tuple[int, ...]] = {0: ()}
        # By the edges of the machine.
        self.merges: dict[Edge, Merge] = {}
        self._ruled_out: dict[Edge, set[int]] = defaultdict(set)
        # An edge's lead and its best mode, and the modes and the visits that these were found for.
        self._choices: dict[Edge, tuple[float, int | None]] = {}
        self._found_for: dict[Edge, tuple[int, int]] = {}

    def step(self) -> bool:
        """Decide one edge, if any is left."""
        tree = self.tree
        pending = {
            (mode, event): (len(self.modes), tree.visits[node])
            for mode in self.modes
            for event, (_, node) in tree.edges[mode].items()
            if node not in self.modes
        }
        if not pending:
            return False
        # Scores change little from one fold to the next, so only the best are worked out anew.
        fresh = {x for x, now in pending.items() if self._found_for.get(x) != now}
        for edge in fresh:
            self._choices[edge] = self._choice(edge)
        self._found_for = pending
        while (edge := max(pending, key=lambda x: (self._choices[x][0], pending[x]))) not in fresh:
            self._choices[edge] = self._choice(edge)
            fresh.add(edge)
        output, node = tree.edges[edge[0]][edge[1]]
        if (target := self._choices[edge][1]) is None:
            target, self.modes[node] = node, len(self.modes)
            self._routes[node] = (*self._routes[edge[0]], edge[1])
        else:
            self.merges[self.modes[edge[0]], edge[1]] = self._merge(edge, target)
            tree.fold(edge, target, keep=True)
        self.likeness.add(edge, output, target)
        return True

    def _merge(self, edge: Edge, mode: int) -> Merge:
        return (*self._routes[edge[0]], edge[1]), self._routes[mode]

    def _choice(self, edge: Edge) -> tuple[float, int | None]:
        output, scores = self.tree.edges[edge[0]][edge[1]][0], []
        for mode in self.modes.keys() - self._ruled_out[edge]:
            is_banned = self._merge(edge, mode) in self._banned
            if is_banned or (bits := self.tree.fold(edge, mode, keep=False)) is None:
                self._ruled_out[edge].add(mode)
            else:
                scores.append(
                    (bits - self.likeness.bits(edge, output, mode, len(self.modes)), -mode)
                )
        if not scores:
            return math.inf, None
        best, *others = sorted(scores, reverse=True)
        lead = best[0] - max(others[0][0] if others else 0, 0)
        return lead / len(scores) ** 2, -best[1]

    def machine(self) -> MealyMachine:
        edges, number = self.tree.edges, self.modes
        outputs, targets, unseen = {}, {}, set()
        for mode in number:
            for event in self.tree.events:
                if event not in edges[mode]:
                    unseen.add((number[mode], event))
                output, target = edges[mode].get(event) or self._likeliest(mode, event)
                outputs[number[mode], event], targets[number[mode], event] = output, number[target]
        return MealyMachine(len(number), outputs, targets, frozenset(unseen))

    def _likeliest(self, mode: int, event: int) -> tuple[int, int]:
        """What the event does in the modes that are most like this one."""
        edges = self.tree.edges
        votes: dict[tuple[int, int], float] = defaultdict(float)
        for other in (x for x in self.modes if event in edges[x]):
            output, target = edges[other][event]
            differing = sum(edges[other].get(e, x)[0] != x[0] for e, x in edges[mode].items())
            votes[output, mode if target == other else target] += 4.0**-differing
        return max(votes, key=votes.__getitem__)


def merged(runs: Sequence[Run], most_modes: int) -> MealyMachine | None:
    """None if the same events gave different outputs, or if it takes more modes."""
    machine = _from_the_start(runs, most_modes)
    if (machine and not machine.unsettled) or len(runs) > max(map(len, runs)):
        return machine
    found = [x for x in (machine, _from_within(runs, most_modes)) if x]
    return min(found, key=lambda x: x.seen, default=None)


def _from_within(runs: Sequence[Run], most_modes: int) -> MealyMachine | None:
    """A few long runs share no prefixes. But some steps end in one mode, wherever they stand.

    What follows each place where they do is then a run from that mode.
    """
    for length in range(1, _LONGEST_HOMING + 1):
        places: dict[tuple[tuple[int, int], ...], list[tuple[int, int]]] = defaultdict(list)
        for number, run in enumerate(runs):
            for k in range(length, len(run)):
                places[tuple(run[k - length : k])].append((number, k))
        for own in sorted(places.values(), key=len, reverse=True)[:_WORDS_TRIED]:
            if len(own) <= len(runs):
                return None
            # Each goes on past the next, so that the steps around that are in one piece.
            ends = [k + _LONGEST_HOMING if x == y else None for (x, _), (y, k) in pairwise(own)]
            rests = [runs[x][k:end] for (x, k), end in zip(own, [*ends, None], strict=True)]
            if _Tree(rests).is_function:
                machine = _from_the_start(rests, most_modes)
                return machine and _started(machine, runs)
    return None


def _started(machine: MealyMachine, runs: Sequence[Run]) -> MealyMachine | None:
    """The machine with mode 0 as the runs' start, if just one of its modes can be that."""
    found = []
    for start in range(machine.modes):
        number = {x: x for x in range(machine.modes)} | {0: start, start: 0}
        outputs = {(number[x], event): y for (x, event), y in machine.outputs.items()}
        targets = {(number[x], event): number[y] for (x, event), y in machine.targets.items()}
        own = MealyMachine(machine.modes, outputs, targets, frozenset())
        if all([outputs[x] for x in own.path(run)] == [y for _, y in run] for run in runs):
            found.append(own)
    return judged(found[0], runs) if len(found) == 1 else None


def _from_the_start(runs: Sequence[Run], most_modes: int) -> MealyMachine | None:
    best: MealyMachine | None = None
    tries: list[set[Merge]] = [set()]
    while tries:
        merging = _Merging(_Tree(runs), bans := tries.pop(0))
        if not merging.tree.is_function:
            return None
        while len(merging.modes) <= most_modes and merging.step():
            pass
        if len(merging.modes) > most_modes:
            continue
        if (machine := merging.machine()).seen < (best.seen if best else math.inf):
            best = judged(machine, runs)
            suspects = (merging.merges[x] for x in _by_blame(best, runs) if x in merging.merges)
            tries = [bans | {x} for x in islice(suspects, _PATIENCE if best.unsettled else 0)]
    return best


def _by_blame(machine: MealyMachine, runs: Sequence[Run]) -> list[Edge]:
    """First the edges after which runs go to rare modes. Each mode has one unit of blame."""
    paths = [machine.path(run) for run in runs]
    visitors = Counter(mode for path in paths for mode in dict(path))
    blame: dict[Edge, float] = defaultdict(float)
    for path in paths:
        taken: dict[Edge, None] = {}
        for mode, entries in groupby(path, itemgetter(0)):
            if all(mode != x for x, _ in taken):
                for edge in taken:
                    blame[edge] += 1 / visitors[mode]
            taken |= dict.fromkeys(entries)
    takers = Counter(edge for path in paths for edge in set(path))
    return sorted(blame, key=lambda edge: -(blame[edge] ** 2) / takers[edge])


def judged(machine: MealyMachine, runs: Sequence[Run]) -> MealyMachine:
    """The machine with the edges that these runs leave unseen or unsettled."""
    paths = [machine.path(run) for run in runs]
    machine = replace(machine, unseen=frozenset(machine.targets).difference(*paths))
    others = {edge: set(range(machine.modes)) - {x} for edge, x in machine.targets.items()}
    followers = {(edge, after) for path in paths for edge, after in pairwise(path)}
    for run, path in zip(runs, paths, strict=True):
        for k, (edge, (mode, _)) in enumerate(pairwise(path), 1):
            if others[edge]:
                others[edge] = {x for x in others[edge] if machine.allows(x, mode, run, k)}
    seen = machine.targets.keys() - machine.unseen
    unsettled = (
        edge
        for edge in seen
        if others[edge]
        or any((edge, x) not in followers for x in seen if x[0] == machine.targets[edge])
    )
    return replace(machine, unsettled=frozenset(unsettled))
