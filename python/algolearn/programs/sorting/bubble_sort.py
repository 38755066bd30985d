from algolearn.programs.clrs_inputs import clrs, keys


@clrs(keys)
def bubble_sort(a: list[float]) -> None:
    """Swap neighbours from the end down, so that pass i brings the next smallest key to a[i]."""
    for i in range(len(a) - 1):
        for j in range(len(a) - 1, i, -1):
            if a[j] < a[j - 1]:
                a[j], a[j - 1] = a[j - 1], a[j]
