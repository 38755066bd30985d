"""Makes a draft smaller: one point takes the place of another wherever the runs come out the same.

With no states, each update has a branch of its own after it, so a test that the program has once is
found once for each way of coming to it. Here they become one again: the best attested one stays.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from algolearn.ir.digraphs import back_edges
from algolearn.recovery.draft import Draft, DraftEdge, DraftNode, DraftRoutine
from algolearn.recovery.flow_analysis import natural_loop, reachable
from algolearn.recovery.observe.frames import ProgramPoint
from algolearn.recovery.statements import written_by
from algolearn.recovery.verify.interpreter import DraftInterpreter
from algolearn.recovery.verify.replay import Replayer

_MOST_TRIALS = 600
_Place = tuple[str, ProgramPoint]


def merged(draft: Draft, replayer: Replayer, runs: Sequence[int]) -> Draft:
    draft = replace(draft, routines={name: _two_way(x) for name, x in draft.routines.items()})
    interpreter = DraftInterpreter(draft)
    visitors: dict[_Place, set[int]] = defaultdict(set)
    for run in runs:
        passed: set[_Place] = set()
        if replayer.makes_the_changes(interpreter, run, passed):
            for key in passed:
                visitors[key].add(run)
    trials = 0
    for name, point in sorted(visitors, key=lambda key: (len(visitors[key]), str(key))):
        routine = draft.routines[name]
        others = sorted(_stand_ins(routine, point), key=lambda x: -len(visitors[name, x]))
        for other in others[: max(_MOST_TRIALS - trials, 0)]:
            trials += 1
            smaller = draft.with_routine(_redirected(routine, routine.nodes, point, other))
            interpreter = DraftInterpreter(smaller)
            seen: dict[int, set[_Place]] = defaultdict(set)
            for run in sorted(visitors[name, point]):
                if not replayer.makes_the_changes(interpreter, run, seen[run]):
                    break
            else:
                draft = smaller
                for run, points in seen.items():
                    for key in points:
                        visitors[key].add(run)
                break
    for name in draft.routines:
        draft = _tested_on_entry(draft, name, replayer, runs)
    return draft


def _tested_on_entry(draft: Draft, name: str, replayer: Replayer, runs: Sequence[int]) -> Draft:
    """A loop's tests come before its first round too, if every run allows that.

    Where no run skips a loop, the log shows its test only after each round. Few programs do that.
    """
    routine = draft.routines[name]
    back = back_edges(routine.point_pairs, routine.start)
    for latch, header in sorted(back, key=str):
        if latch == header or not _only_tests(node := routine.nodes[latch]) or not node.tests:
            continue
        body = natural_loop(routine.point_pairs, back, header)
        entries = [x for x, y in routine.nodes.items() if x not in body and len(y.edges) == 1]
        entered = draft.with_routine(_redirected(routine, entries, header, latch))
        interpreter = DraftInterpreter(entered)
        is_new = entered.routines[name].point_pairs != routine.point_pairs
        if is_new and all(replayer.makes_the_changes(interpreter, run) for run in runs):
            return _tested_on_entry(entered, name, replayer, runs)
    return draft


def _two_way(routine: DraftRoutine) -> DraftRoutine:
    """With a point for each test, so that the end of one branch can serve another."""
    nodes = {}
    for point, node in routine.nodes.items():
        while len(node.edges) > 2:
            rest = point._replace(state=f"{point.state}, else")
            nodes[point] = DraftNode([node.edges[0], DraftEdge(rest)], node.tests[:1])
            point = rest
            node = DraftNode(node.edges[1:], node.tests[1:])
        nodes[point] = node
    return replace(routine, nodes=nodes)


def _only_tests(node: DraftNode) -> bool:
    return bool(node.edges) and not any(edge.statements or edge.call for edge in node.edges)


def _stand_ins(routine: DraftRoutine, point: ProgramPoint) -> Iterator[ProgramPoint]:
    """The tests that lead to some of the same updates, or the updates of the same variables."""
    if point not in routine.nodes or point.calls:
        return
    nodes, original = routine.nodes, routine.nodes[point]
    acting = {x for x, node in nodes.items() if not _only_tests(node)}

    def ahead(start: ProgramPoint) -> set[ProgramPoint]:
        return set(reachable(routine.point_pairs, [start], acting))

    def written(node: DraftNode) -> set[str]:
        return {name for edge in node.edges for x in edge.statements for name in written_by(x)}

    for other, node in nodes.items():
        if other == point or other.calls or len(node.edges) != len(original.edges):
            continue
        if _only_tests(original) and len(original.edges) == 2:
            if (
                _only_tests(node)
                and point not in ahead(other)
                and ahead(point) & ahead(other) & acting
            ):
                yield other
        elif written(original) and written(original) == written(node):
            yield other


def _redirected(
    routine: DraftRoutine, sources: Collection[ProgramPoint], old: ProgramPoint, new: ProgramPoint
) -> DraftRoutine:
    """The start, and the edges from these points, lead to the new point in place of the old."""
    nodes = dict(routine.nodes)
    for source in sources:
        edges = [replace(x, target=new) if x.target == old else x for x in nodes[source].edges]
        nodes[source] = replace(nodes[source], edges=edges)
    start = new if routine.start == old else routine.start
    return replace(routine, nodes=nodes, start=start).pruned()
