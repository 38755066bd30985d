"""The CLRS benchmark's graph algorithms.

A graph is an adjacency matrix: `graph[u][v]` is the weight of the edge from u to v, or 0 if there
is none. A tree is a list of parents, in which a root or an unreached vertex is its own parent.
"""
