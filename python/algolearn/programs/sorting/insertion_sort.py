from algolearn.programs.clrs_inputs import clrs, keys


@clrs(keys)
def insertion_sort(a: list[float]) -> None:
    """Insert each key into the sorted part before it."""
    for j in range(1, len(a)):
        key = a[j]
        i = j - 1
        while i >= 0 and a[i] > key:
            a[i + 1] = a[i]
            i -= 1
        a[i + 1] = key
