"""Loops in a directed graph that is given by its edges alone.

A depth-first search keeps the path from its start to the node that it is at. An edge that leads to
a node on that path is a back edge: it closes a loop, and its target is the loop's header.
"""

from collections.abc import Hashable, Iterable
from typing import TypeVar

Vertex = TypeVar("Vertex", bound=Hashable)


def successors(edges: Iterable[tuple[Vertex, Vertex]]) -> dict[Vertex, list[Vertex]]:
    found: dict[Vertex, list[Vertex]] = {}
    for source, target in edges:
        found.setdefault(source, []).append(target)
    return found


def back_edges(
    edges: Iterable[tuple[Vertex, Vertex]], *starts: Vertex
) -> set[tuple[Vertex, Vertex]]:
    """The search takes the starts, and each node's edges, in the order in which they are given."""
    targets, found, seen = successors(edges), set(), set()
    for start in starts:
        if start in seen:
            continue
        seen.add(start)
        # Each node on the path, with the targets that it has yet to visit.
        path = {start: iter(targets.get(start, ()))}
        while path:
            source = next(reversed(path))
            for target in path[source]:
                if target in path:
                    found.add((source, target))
                elif target not in seen:
                    seen.add(target)
                    path[target] = iter(targets.get(target, ()))
                    break
            else:
                del path[source]
    return found
