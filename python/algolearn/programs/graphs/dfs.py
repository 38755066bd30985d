from algolearn.programs.clrs_inputs import clrs, directed_graph


@clrs(directed_graph)
def dfs(graph: list[list[int]]) -> list[int]:
    """The forest of a depth-first search that tries the vertices in order."""
    n = len(graph)
    parent = list(range(n))
    seen = [False] * n

    def visit(u: int) -> None:
        seen[u] = True
        for v in range(n):
            if graph[u][v] and not seen[v]:
                parent[v] = u
                visit(v)

    for root in range(n):
        if not seen[root]:
            visit(root)
    return parent
