from algolearn.machine.program import algorithm


@algorithm
def straight_selection_sort(a: list[int]) -> None:
    """Find the least of the remaining keys, and swap it to the front of them."""
    n = len(a)
    for i in range(n):
        least = i
        for j in range(i + 1, n):
            if a[j] < a[least]:
                least = j
        a[i], a[least] = a[least], a[i]
