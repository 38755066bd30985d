from algolearn.machine.program import algorithm


@algorithm
def heap_sort(a: list[int]) -> None:
    """Build a heap with the largest key on top, then move the top to the end again and again."""
    n = len(a)
    for start in range(n // 2 - 1, -1, -1):
        sift_down(a, start, n)
    for end in range(n - 1, 0, -1):
        a[0], a[end] = a[end], a[0]
        sift_down(a, 0, end)


def sift_down(a: list[int], root: int, size: int) -> None:
    child = 2 * root + 1
    while child < size:
        if child + 1 < size and a[child] < a[child + 1]:
            child += 1
        if a[root] >= a[child]:
            return
        a[root], a[child] = a[child], a[root]
        root = child
        child = 2 * root + 1
