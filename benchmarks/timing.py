import time


def best_times(*functions, rounds=9, clock=time.perf_counter):
    """The least time of each function. They take turns, so that a disturbance hits them alike."""
    times = [[] for _ in functions]
    for _ in range(rounds):
        for own, function in zip(times, functions, strict=True):
            start = clock()
            function()
            own.append(clock() - start)
    return [min(own) for own in times]
