from algolearn.programs.clrs_inputs import clrs, keys


@clrs(keys)
def heapsort(a: list[float]) -> None:
    """Build a max-heap, then swap its root behind the heap until the heap is empty."""
    for i in reversed(range(len(a) // 2)):
        max_heapify(a, i, len(a))
    for size in range(len(a) - 1, 0, -1):
        a[0], a[size] = a[size], a[0]
        max_heapify(a, 0, size)


def max_heapify(a: list[float], i: int, size: int) -> None:
    left, right = 2 * i + 1, 2 * i + 2
    largest = i
    if left < size and a[left] > a[largest]:
        largest = left
    if right < size and a[right] > a[largest]:
        largest = right
    if largest != i:
        a[i], a[largest] = a[largest], a[i]
        max_heapify(a, largest, size)
