from algolearn.machine.program import algorithm


@algorithm
def natural_two_way_merge_sort(a: list[int]) -> None:
    """Merge the ascending runs found from both ends, and lay the results at alternate ends."""
    n = len(a)
    b = [0] * n
    merges = n
    while merges > 1:
        merges = 0
        i, j = 0, n - 1
        k, other, step = 0, n - 1, 1
        while i <= j:
            merges += 1
            last = min(a[i], a[j])
            # A side's run goes on while its next key is not below the last one written.
            while i <= j and (a[i] >= last or a[j] >= last):
                if a[i] >= last and (a[j] < last or a[i] <= a[j]):
                    last = a[i]
                    i += 1
                else:
                    last = a[j]
                    j -= 1
                b[k] = last
                k += step
            k, other, step = other, k, -step
        for i in range(n):
            a[i] = b[i]
