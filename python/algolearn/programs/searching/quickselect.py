from algolearn.programs.clrs_inputs import clrs, keys
from algolearn.programs.sorting.quicksort import partition


@clrs(keys)
def quickselect(a: list[float]) -> float:
    """The median, or the larger of two: partition, and go on with the side that holds it."""
    rank = len(a) // 2
    low, high = 0, len(a) - 1
    while low < high:
        middle = partition(a, low, high)
        if rank == middle:
            break
        if rank < middle:
            high = middle - 1
        else:
            low = middle + 1
    return a[rank]
