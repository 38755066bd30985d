from algolearn.machine.program import algorithm


@algorithm
def iverson_tree_selection_sort(a: list[int]) -> None:
    """Hold a tournament in which each node keeps the index of its winner, not the key.

    So the winner's leaf is known at once, and its matches are played again from the bottom up.
    Node k has the children 2k and 2k + 1, the leaves start at n, and -1 marks an empty node.
    """
    n = len(a)
    keys = [0] * n
    winner = [0] * (2 * n)
    for i in range(n):
        keys[i] = a[i]
        winner[n + i] = i
    for node in range(n - 1, 0, -1):
        play(keys, winner, node)
    for i in range(n):
        a[i] = keys[winner[1]]
        above = n + winner[1]
        winner[above] = -1
        while above > 1:
            above //= 2
            play(keys, winner, above)


def play(keys: list[int], winner: list[int], match: int) -> None:
    left, right = winner[2 * match], winner[2 * match + 1]
    if right < 0 or (left >= 0 and keys[left] <= keys[right]):
        winner[match] = left
    else:
        winner[match] = right
