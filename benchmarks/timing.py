import time


def best_times(*functions, rounds=9):
    """The least time of each function. They take turns, so that a disturbance hits them alike."""
    times = [[] for _ in functions]
    for _ in range(rounds):
        for own, function in zip(times, functions, strict=True):
            start = time.perf_counter()
            function()
            own.append(time.perf_counter() - start)
    return [min(own) for own in times]
