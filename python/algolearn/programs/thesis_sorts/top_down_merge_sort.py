from algolearn.machine.program import algorithm


@algorithm
def top_down_merge_sort(a: list[int]) -> None:
    """Sort each half, then merge the halves."""
    sort_range(a, [0] * len(a), 0, len(a))


def sort_range(a: list[int], b: list[int], low: int, high: int) -> None:
    if high - low > 1:
        middle = (low + high) // 2
        sort_range(a, b, low, middle)
        sort_range(a, b, middle, high)
        for k in range(low, high):
            b[k] = a[k]
        i, j = low, middle
        for k in range(low, high):
            if i < middle and (j == high or b[i] <= b[j]):
                a[k] = b[i]
                i += 1
            else:
                a[k] = b[j]
                j += 1
