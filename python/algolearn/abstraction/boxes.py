"""Modular abstraction (thesis 9.1.2): regions of a fine graph become black boxes.

A box gets a hidden copy of its region and of every function that the region calls. So a function
can be hidden for one caller and visible for another, and the machine need know nothing of boxes.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from algolearn.errors import InputError
from algolearn.ir.algebra import Code, Instruction
from algolearn.ir.expressions import Compare, first_match
from algolearn.ir.graph import Box, Edge, Graph, Node, Property
from algolearn.ir.origins import CallOrigin
from algolearn.ir.types import INTEGER

_DEPTH, _BELOW = "@box_depth", "@calls_in_box"


@dataclass(frozen=True)
class Region:
    """What runs from the state `entry` up to, but without, the state `exit`."""

    entry: int
    exit: int
    name: str = ""


@dataclass
class _Reach:
    """What a walk through one function finds, if it steps over calls."""

    states: dict[int, None] = field(default_factory=dict)
    callees: list[int] = field(default_factory=list)  # The first state of each.
    resumes: set[int] = field(default_factory=set)  # Where those calls come back to.
    leaves: set[int] = field(default_factory=set)  # Where the function itself returns to.


def with_boxes(graph: Graph, parts: Iterable[str | Region]) -> Graph:
    """A compiled fine graph in which each region, and each call of each function, is a box."""
    calls, parts = _Calls(graph), list(parts)
    regions = [r for part in parts for r in (calls.of(part) if isinstance(part, str) else [part])]
    reaches = {region: calls.region(region) for region in regions}
    # Of the regions that share an entry, the largest holds the others.
    boxes = {r.entry: r for r in sorted(regions, key=lambda r: len(reaches[r].states))}
    visible = calls.closure([graph.start], boxes)
    hider = _Hider(graph, calls)
    kept = {state: state for state in (*visible.states, graph.terminal)}
    nodes = {}
    for state, node in graph.nodes.items():
        if state in visible.states and state in boxes:
            nodes[state] = hider.box(boxes[state], reaches[boxes[state]])
        elif state in kept:
            nodes[state] = _redirect(node, kept)

    shown = {node.function for node in nodes.values()}
    for name in parts:
        if name in shown and name != graph.nodes[graph.start].function:
            raise InputError(f"a region holds only a part of a call of {name}")
    private = {r for name, file in graph.files.items() if name not in shown for r in file}
    properties = {
        name: replace(entry, feature=False)
        if any(step.op == "load" and step.argument in private for step in entry.code)
        else entry
        for name, entry in graph.properties.items()
    }
    below = (Instruction("depth"), Instruction("load", _DEPTH), Instruction("subtract"))
    return replace(
        graph,
        nodes=nodes | hider.nodes,
        properties=properties | {_BELOW: Property(below, feature=False)},
        registers={**graph.registers, _DEPTH: INTEGER},
    )


class _Calls:
    """The calls of a fine graph, whose states are numbered in the order they were compiled."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        sites: dict[CallOrigin, list[int]] = {}
        for state, node in graph.nodes.items():
            if node.operation and (origin := node.operation[0].origin) and origin.call:
                sites.setdefault(origin.call, []).append(state)
        ops = {state: node.operation[0].op for state, node in graph.nodes.items() if node.operation}
        self._returns = {state for state, op in ops.items() if op == "restore"} | {graph.terminal}
        # A call in dead code has no way in, and a call of an endless function has no way back.
        self._sites = {c: states for c, states in sites.items() if states[0] not in self._returns}
        # The last state before each callee, and the first after it.
        self.jumps: dict[int, int | None] = {}
        for states in self._sites.values():
            back = next((state for state in states if state in self._returns), None)
            self.jumps[states[-1 if back is None else states.index(back) - 1]] = back

    def of(self, function: str) -> list[Region]:
        """A region for each call of the function."""
        regions = []
        for call, states in self._sites.items():
            if call.function == function:
                if states[-1] in self.jumps:
                    raise InputError(f"{function} never returns, so its box would have no exit")
                (after,) = self._graph.nodes[states[-1]].successors
                regions.append(Region(states[0], after, call.text))
        if not regions:
            called = ", ".join(dict.fromkeys(call.function for call in self._sites)) or "none"
            raise InputError(f"the program calls no function {function!r}; it calls {called}")
        return regions

    def region(self, region: Region) -> _Reach:
        """The region's states, once it has proved to have one entry and one exit."""
        reach = self._walk(region.entry, {}, region.exit)
        problem = f"the states from {region.entry} up to {region.exit} are not a region"
        if reach.leaves:
            raise InputError(f"{problem}: a path returns without passing {region.exit}")
        if not any(region.exit in self._onward(state) for state in reach.states):
            raise InputError(f"{problem}: no path leads to {region.exit}")
        inner = reach.states.keys() - reach.resumes - {region.entry}
        for state in self._graph.nodes.keys() - reach.states.keys():
            if second := inner.intersection(self._graph.nodes[state].successors):
                raise InputError(f"{problem}: state {min(second)} is a second entry")
        return reach

    def closure(self, entries: Iterable[int], boxes: Mapping[int, Region]) -> _Reach:
        """The functions that start at these states, and all that they call outside the boxes."""
        whole = _Reach(callees=list(entries))
        for entry in whole.callees:
            if entry not in whole.states and entry not in self._returns:
                reach = self._walk(entry, boxes)
                whole.states |= reach.states
                whole.callees += reach.callees
                whole.resumes |= reach.resumes
        return whole

    def _onward(self, state: int) -> tuple[int, ...]:
        if state not in self.jumps:
            return self._graph.nodes[state].successors
        return () if (back := self.jumps[state]) is None else (back,)

    def _walk(self, entry: int, boxes: Mapping[int, Region], stop: int | None = None) -> _Reach:
        reach, pending = _Reach(), [entry]
        for state in pending:
            if state in reach.states:
                continue
            reach.states[state] = None
            if state in boxes:
                pending.append(boxes[state].exit)
            elif state in self.jumps:
                reach.callees += self._graph.nodes[state].successors
                reach.resumes.update(self._onward(state))
                pending += [to for to in self._onward(state) if to != stop]
            else:
                targets = set(self._onward(state)) - {stop}
                reach.leaves |= targets & self._returns
                pending += sorted(targets - self._returns)
        return reach


class _Hider:
    """Makes the hidden nodes, with numbers past those of the graph."""

    def __init__(self, graph: Graph, calls: _Calls) -> None:
        self._graph, self._calls = graph, calls
        self._numbers = count(max(graph.nodes) + 1)
        self.nodes: dict[int, Node] = {}

    def box(self, region: Region, reach: _Reach) -> Node:
        called = self._calls.closure(reach.callees, {})
        own = {state: next(self._numbers) for state in sorted(reach.states)}
        below = {state: next(self._numbers) for state in sorted(called.states)}
        way_in = own[region.entry]
        own[region.exit] = region.exit
        back = {state: own[state] for state in reach.resumes}
        for state in sorted(reach.resumes & called.resumes):
            # The region calls its own function, so only the depth tells whose call has ended.
            tests = first_match([Compare(_BELOW, "==", 1)])
            edges = tuple(map(Edge, [own[state], below[state]], tests))
            back[state] = next(self._numbers)
            self.nodes[back[state]] = Node(edges=edges, forced=True, hidden=True)

        in_calls = below | back
        for state in reach.states:
            targets = in_calls if state in self._calls.jumps else own
            number = way_in if state == region.entry else own[state]
            self._hide(number, _redirect(self._graph.nodes[state], targets))
        for state in called.states:
            self._hide(below[state], _redirect(self._graph.nodes[state], in_calls))

        first = self._graph.nodes[region.entry]
        mark: Code = (Instruction("depth"),)
        if any(step.op == "restore" for step in first.operation):
            # The region starts on the way back from a call, while that call still counts.
            mark += (Instruction("push", 1), Instruction("subtract"))
        mark += (Instruction("store", _DEPTH),)
        box = Box(region.name or self._lines(reach), region.exit)
        return Node(mark, (Edge(way_in),), line=first.line, function=first.function, box=box)

    def _hide(self, number: int, node: Node) -> None:
        self.nodes[number] = replace(node, forced=len(node.edges) > 1, hidden=True)

    def _lines(self, reach: _Reach) -> str:
        lines = [line.number for state in reach.states if (line := self._graph.nodes[state].line)]
        if len(set(lines)) < 2:
            return f"line {lines[0]}" if lines else "region"
        return f"lines {min(lines)} to {max(lines)}"


def _redirect(node: Node, moved: Mapping[int, int]) -> Node:
    """The node with new targets. A return loses the edges to callers that have none."""
    targets = [moved.get(to) for to in node.successors]
    kept = [to for to in targets if to is not None]
    tests = [test for test, to in zip(node.conditions, targets, strict=False) if to is not None]
    edges = tuple(map(Edge, kept, first_match(tests[: len(kept) - 1])))
    return replace(node, edges=edges, forced=node.forced and len(edges) > 1)
