from algolearn.programs.clrs_inputs import clrs, keys


@clrs(keys)
def minimum(a: list[float]) -> int:
    """The position of the first smallest key."""
    least = 0
    for i in range(1, len(a)):
        if a[i] < a[least]:
            least = i
    return least
