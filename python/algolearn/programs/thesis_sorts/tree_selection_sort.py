from algolearn.machine.program import algorithm


@algorithm
def tree_selection_sort(a: list[int]) -> None:
    """Hold a tournament. The winner leaves, and each match on its way is filled from below.

    Node k has the children 2k and 2k + 1, and the leaves start at n. Keys move up the tree, and
    `full` marks the nodes that hold one.
    """
    n = len(a)
    tree = [0] * (4 * n)
    full = [0] * (4 * n)
    for i in range(n):
        tree[n + i] = a[i]
        full[n + i] = 1
    for top in range(n - 1, 0, -1):
        promote(tree, full, top)
    for i in range(n):
        a[i] = tree[1]
        promote(tree, full, 1)


def promote(tree: list[int], full: list[int], node: int) -> None:
    left = 2 * node
    while full[left] or full[left + 1]:
        if full[left] and (not full[left + 1] or tree[left] <= tree[left + 1]):
            child = left
        else:
            child = left + 1
        tree[node] = tree[child]
        full[node] = 1
        node = child
        left = 2 * node
    full[node] = 0
