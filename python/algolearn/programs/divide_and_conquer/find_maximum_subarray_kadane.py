from algolearn.programs.clrs_inputs import clrs, signed_keys


@clrs(signed_keys)
def find_maximum_subarray_kadane(a: list[float]) -> tuple[int, int, float]:
    """The first position, the last position and the sum of the stretch with the largest sum."""
    best_low, best_high, best_sum = 0, 0, a[0]
    low, total = 0, a[0]
    for high in range(1, len(a)):
        if total >= 0:
            total += a[high]
        else:
            low, total = high, a[high]
        if total > best_sum:
            best_low, best_high, best_sum = low, high, total
    return best_low, best_high, best_sum
