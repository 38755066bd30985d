"""Makes a draft smaller: one point takes the place of another wherever the runs come out the same.

With no states, each update has a branch of its own after it, so a test that the program has once is
found once for each way of coming to it. Here they become one again: the best attested one stays.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from algolearn.recovery.draft import Draft, Node, Routine, Way
from algolearn.recovery.flow import reached
from algolearn.recovery.frames import Point
from algolearn.recovery.labels.changes import Changes
from algolearn.recovery.replay import Runner
from algolearn.recovery.sequencing import written_by

_MOST_TRIALS = 600


def merged(draft: Draft, changes: Changes, runs: Sequence[int]) -> Draft:
    draft = replace(draft, routines={name: _two_way(x) for name, x in draft.routines.items()})
    runner, visitors = Runner(draft), defaultdict[tuple[str, Point], set[int]](set)
    for run in runs:
        for key in changes.visited(runner, run) or ():
            visitors[key].add(run)
    trials = 0
    for name, point in sorted(visitors, key=lambda key: (len(visitors[key]), str(key))):
        routine = draft.routines[name]
        others = sorted(_stand_ins(routine, point), key=lambda x: -len(visitors[name, x]))
        for other in others[: max(_MOST_TRIALS - trials, 0)]:
            trials += 1
            smaller = replace(
                draft, routines={**draft.routines, name: _without(routine, point, other)}
            )
            runner, seen = Runner(smaller), {}
            for run in sorted(visitors[name, point]):
                if (points := changes.visited(runner, run)) is None:
                    break
                seen[run] = points
            else:
                draft = smaller
                for run, points in seen.items():
                    for key in points:
                        visitors[key].add(run)
                break
    return draft


def _two_way(routine: Routine) -> Routine:
    """With a point for each test, so that the end of one branch can serve another."""
    nodes = {}
    for point, node in routine.nodes.items():
        while len(node.ways) > 2:
            rest = point._replace(state=f"{point.state}, else")
            nodes[point] = Node([node.ways[0], Way(rest)], node.tests[:1])
            point, node = rest, Node(node.ways[1:], node.tests[1:])
        nodes[point] = node
    return replace(routine, nodes=nodes)


def _only_tests(node: Node) -> bool:
    return bool(node.ways) and not any(way.statements or way.call for way in node.ways)


def _stand_ins(routine: Routine, point: Point) -> Iterator[Point]:
    """The tests that lead to some of the same updates, or the updates of the same variables."""
    if point not in routine.nodes or point.calls:
        return
    nodes, own = routine.nodes, routine.nodes[point]
    acting = {x for x, node in nodes.items() if not _only_tests(node)}

    def ahead(start: Point) -> set[Point]:
        return set(reached(routine.edges, [start], acting))

    def written(node: Node) -> set[str]:
        return {name for way in node.ways for x in way.statements for name in written_by(x)}

    for other, node in nodes.items():
        if other == point or other.calls or len(node.ways) != len(own.ways):
            continue
        if _only_tests(own) and len(own.ways) == 2:
            if (
                _only_tests(node)
                and point not in ahead(other)
                and ahead(point) & ahead(other) & acting
            ):
                yield other
        elif written(own) and written(own) == written(node):
            yield other


def _without(routine: Routine, point: Point, other: Point) -> Routine:
    nodes = {
        x: replace(
            node,
            ways=[replace(way, target=other) if way.target == point else way for way in node.ways],
        )
        for x, node in routine.nodes.items()
    }
    smaller = replace(
        routine, nodes=nodes, start=other if routine.start == point else routine.start
    )
    return replace(smaller, nodes={x: nodes[x] for x in reached(smaller.edges, [smaller.start])})
