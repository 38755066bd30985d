from collections import deque

from algolearn.programs.clrs_inputs import clrs, graph_and_source


@clrs(graph_and_source)
def bfs(graph: list[list[int]], source: int) -> list[int]:
    """The tree of a breadth-first search, whose paths from the source have the fewest edges."""
    n = len(graph)
    parent = list(range(n))
    seen = [False] * n
    seen[source] = True
    queue = deque([source])
    while queue:
        u = queue.popleft()
        for v in range(n):
            if graph[u][v] and not seen[v]:
                seen[v] = True
                parent[v] = u
                queue.append(v)
    return parent
