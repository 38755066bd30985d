from algolearn.machine.program import algorithm


@algorithm
def shell_sort(a: list[int]) -> None:
    """Sort by insertion the keys that lie a gap apart, and halve the gap down to 1."""
    n = len(a)
    gap = n // 2
    while gap > 0:
        for i in range(gap, n):
            key = a[i]
            j = i
            while j >= gap and a[j - gap] > key:
                a[j] = a[j - gap]
                j -= gap
            a[j] = key
        gap //= 2
