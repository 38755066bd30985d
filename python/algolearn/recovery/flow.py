"""What the edges of a graph alone show: its loops, and the variables that are surely assigned."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def successors(edges: Iterable[tuple[Node, Node]]) -> dict[Node, list[Node]]:
    found: dict[Node, list[Node]] = {}
    for source, target in edges:
        found.setdefault(source, []).append(target)
    return found


def back_edges(edges: Iterable[tuple[Node, Node]], start: Node) -> set[tuple[Node, Node]]:
    """Those that close a loop."""
    leading, found = successors(edges), set()
    path, seen = {start: iter(leading.get(start, ()))}, {start}
    while path:
        node = next(reversed(path))
        for target in path[node]:
            if target in path:
                found.add((node, target))
            elif target not in seen:
                seen.add(target)
                path[target] = iter(leading.get(target, ()))
                break
        else:
            del path[node]
    return found


def reached(
    edges: Iterable[tuple[Node, Node]], starts: Iterable[Node], barriers: Collection[Node] = ()
) -> list[Node]:
    """The nodes that paths from the starts meet, nearest first. They do not pass a barrier."""
    leading, found = successors(edges), list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:
        if node in barriers:
            continue
        for target in leading.get(node, ()):
            if target not in seen:
                seen.add(target)
                found.append(target)
    return found


def loop_body(
    edges: Collection[tuple[Node, Node]], back: Collection[tuple[Node, Node]], head: Node
) -> set[Node]:
    """The nodes from which the loop can go round again."""
    ends = [source for source, target in back if target == head]
    return {head, *reached(((y, x) for x, y in edges), ends, {head})}


def surely_assigned(
    assigned: Mapping[tuple[Node, Node], Collection[str]], start: Node, given: Collection[str]
) -> dict[Node, frozenset[str]]:
    """For each node, the variables that every path to it assigns, from those of each edge."""
    found, pending, leading = {start: frozenset(given)}, [start], successors(assigned)
    while pending:
        node = pending.pop()
        for target in leading.get(node, ()):
            arriving = found[node].union(assigned[node, target])
            if (common := found.get(target, arriving) & arriving) != found.get(target):
                found[target] = common
                pending.append(target)
    return found
