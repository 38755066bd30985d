from algolearn.machine.program import algorithm


@algorithm
def insertion_sort(a: list[int]) -> None:
    """Move each key left past the larger keys before it."""
    for i in range(1, len(a)):
        key = a[i]
        j = i
        while j > 0 and a[j - 1] > key:
            a[j] = a[j - 1]
            j -= 1
        a[j] = key
