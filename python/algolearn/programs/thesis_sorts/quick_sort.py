from algolearn.machine.program import algorithm


@algorithm
def quick_sort(a: list[int]) -> None:
    """Split the keys around the last one, then sort both sides."""
    sort_range(a, 0, len(a) - 1)


def sort_range(a: list[int], low: int, high: int) -> None:
    if low < high:
        pivot = a[high]
        i = low
        for j in range(low, high):
            if a[j] < pivot:
                a[i], a[j] = a[j], a[i]
                i += 1
        a[i], a[high] = a[high], a[i]
        sort_range(a, low, i - 1)
        sort_range(a, i + 1, high)
