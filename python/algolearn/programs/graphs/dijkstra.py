from math import inf

from algolearn.programs.clrs_inputs import clrs, weighted_graph_and_source
from algolearn.programs.graphs.nearest import nearest


@clrs(weighted_graph_and_source)
def dijkstra(graph: list[list[float]], source: int) -> tuple[list[float], list[int]]:
    """Distances and the tree of shortest paths, nearest vertex first. No weight is negative."""
    n = len(graph)
    parent = list(range(n))
    distance = [inf] * n
    distance[source] = 0.0
    done = [False] * n
    u = source
    while u >= 0:
        done[u] = True
        for v in range(n):
            if graph[u][v] and distance[u] + graph[u][v] < distance[v]:
                distance[v] = distance[u] + graph[u][v]
                parent[v] = u
        u = nearest(distance, done)
    return distance, parent
