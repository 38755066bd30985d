from algolearn.programs.clrs_inputs import clrs, sparse_graph


@clrs(sparse_graph)
def articulation_points(graph: list[list[int]]) -> list[bool]:
    """For each vertex of an undirected graph, whether removing it splits its component."""
    n = len(graph)
    depth = [0] * n  # In the depth-first tree, from 1.
    is_cut = [False] * n

    def visit(u: int, level: int) -> int:
        """Returns the least depth that an edge from the subtree of u reaches."""
        depth[u] = low = level
        children = 0
        for v in range(n):
            if graph[u][v]:
                reached = depth[v]
                if reached == 0:
                    children += 1
                    reached = visit(v, level + 1)
                    if reached >= level:
                        is_cut[u] = True
                if reached < low:
                    low = reached
        if level == 1 and children == 1:
            is_cut[u] = False
        return low

    for root in range(n):
        if depth[root] == 0:
            visit(root, 1)
    return is_cut
