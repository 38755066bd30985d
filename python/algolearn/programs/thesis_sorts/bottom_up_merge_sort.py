from algolearn.machine.program import algorithm


@algorithm
def bottom_up_merge_sort(a: list[int]) -> None:
    """Merge neighbouring blocks of width 1, then 2, then 4, and so on."""
    n = len(a)
    b = [0] * n
    width = 1
    while width < n:
        low = 0
        while low < n:
            middle = min(low + width, n)
            high = min(middle + width, n)
            i, j = low, middle
            for k in range(low, high):
                if i < middle and (j == high or a[i] <= a[j]):
                    b[k] = a[i]
                    i += 1
                else:
                    b[k] = a[j]
                    j += 1
            low = high
        for k in range(n):
            a[k] = b[k]
        width *= 2
