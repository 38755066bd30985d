"""The priority queue of Prim's and Dijkstra's algorithms: a scan, which suits a matrix."""

from math import inf


def nearest(key: list[float], done: list[bool]) -> int:
    """The vertex with the least finite key among those not done, or -1 if there is none."""
    best, least = -1, inf
    for vertex in range(len(key)):
        if not done[vertex] and key[vertex] < least:
            best, least = vertex, key[vertex]
    return best
