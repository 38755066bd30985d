from algolearn.machine.program import algorithm


@algorithm
def comparison_counting_sort(a: list[int]) -> None:
    """Count the keys that belong before each key, which gives its place."""
    n = len(a)
    place = [0] * n
    for i in range(n):
        for j in range(i):
            if a[i] < a[j]:
                place[j] += 1
            else:
                place[i] += 1
    b = [0] * n
    for i in range(n):
        b[place[i]] = a[i]
    for i in range(n):
        a[i] = b[i]
