from algolearn.programs.clrs_inputs import clrs, target_and_sorted_keys


@clrs(target_and_sorted_keys)
def binary_search(target: float, a: list[float]) -> int:
    """The first position of a sorted list whose key is at least the target, or else the last."""
    low, high = 0, len(a) - 1
    while low < high:
        middle = (low + high) // 2
        if target <= a[middle]:
            high = middle
        else:
            low = middle + 1
    return high
