"""What the edges of a graph alone show: reachability, loops, and definite assignment.

A graph is given as its edges, each a pair of nodes of any kind, so these serve for observed graphs,
drafts and basic blocks alike.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import TypeVar

from algolearn.ir.digraphs import successors

_Vertex = TypeVar("_Vertex", bound=Hashable)


def reachable(
    edges: Iterable[tuple[_Vertex, _Vertex]],
    starts: Iterable[_Vertex],
    barriers: Collection[_Vertex] = (),
) -> list[_Vertex]:
    """The nodes that paths from the starts meet, nearest first. They do not pass a barrier."""
    leading = successors(edges)
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:
        if node in barriers:
            continue
        for target in leading.get(node, ()):
            if target not in seen:
                seen.add(target)
                found.append(target)
    return found


def natural_loop(
    edges: Collection[tuple[_Vertex, _Vertex]],
    back: Collection[tuple[_Vertex, _Vertex]],
    header: _Vertex,
) -> set[_Vertex]:
    """The nodes from which the loop can go round again."""
    ends = [source for source, target in back if target == header]
    return {header, *reachable(((y, x) for x, y in edges), ends, {header})}


def definitely_assigned(
    assigned: Mapping[tuple[_Vertex, _Vertex], Collection[str]],
    start: _Vertex,
    given: Collection[str],
) -> dict[_Vertex, frozenset[str]]:
    """For each node, the variables that every path to it assigns, from those of each edge."""
    found = {start: frozenset(given)}
    pending = [start]
    leading = successors(assigned)
    while pending:
        node = pending.pop()
        for target in leading.get(node, ()):
            arriving = found[node].union(assigned[node, target])
            if (common := found.get(target, arriving) & arriving) != found.get(target):
                found[target] = common
                pending.append(target)
    return found
