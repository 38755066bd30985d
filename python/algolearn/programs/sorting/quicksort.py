from algolearn.programs.clrs_inputs import clrs, keys


@clrs(keys)
def quicksort(a: list[float]) -> None:
    """Partition around the last key, and sort both sides."""
    sort_range(a, 0, len(a) - 1)


def sort_range(a: list[float], low: int, high: int) -> None:
    if low < high:
        middle = partition(a, low, high)
        sort_range(a, low, middle - 1)
        sort_range(a, middle + 1, high)


def partition(a: list[float], low: int, high: int) -> int:
    """Put a[high] in its sorted place, with no larger key before it, and return that place."""
    pivot = a[high]
    i = low
    for j in range(low, high):
        if a[j] <= pivot:
            a[i], a[j] = a[j], a[i]
            i += 1
    a[i], a[high] = a[high], a[i]
    return i
