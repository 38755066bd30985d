from algolearn.machine.program import algorithm


@algorithm
def bubble_sort(a: list[int]) -> None:
    """Swap neighbours that are out of order. Keys past the last swap of a pass are in place."""
    bound = len(a) - 1
    while bound > 0:
        last = 0
        for j in range(bound):
            if a[j] > a[j + 1]:
                a[j], a[j + 1] = a[j + 1], a[j]
                last = j
        bound = last
