from algolearn.machine.program import algorithm


@algorithm
def binary_insertion_sort(a: list[int]) -> None:
    """Find each key's place among those before it by bisection, and make room there."""
    for i in range(1, len(a)):
        key = a[i]
        low, high = 0, i
        while low < high:
            middle = (low + high) // 2
            if key < a[middle]:
                high = middle
            else:
                low = middle + 1
        for j in range(i, low, -1):
            a[j] = a[j - 1]
        a[low] = key
