from math import inf

from algolearn.programs.clrs_inputs import clrs, signed_graph


@clrs(signed_graph)
def floyd_warshall(graph: list[list[float]]) -> tuple[list[list[float]], list[list[int]]]:
    """The shortest path from i to j has distance[i][j], and reaches j from parent[i][j].

    Round k lets paths pass through vertex k. Where there is no path, the parent is i.
    """
    n = len(graph)
    distance = [[weight if weight else inf for weight in row] for row in graph]
    parent = [[i] * n for i in range(n)]
    for i in range(n):
        distance[i][i] = 0.0
    for k in range(n):
        for i in range(n):
            for j in range(n):
                if distance[i][k] + distance[k][j] < distance[i][j]:
                    distance[i][j] = distance[i][k] + distance[k][j]
                    parent[i][j] = parent[k][j]
    return distance, parent
