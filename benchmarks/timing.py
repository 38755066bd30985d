import time
from functools import partial


def best_times(*functions, rounds=9, clock=time.perf_counter):
    """The least time of each function. They take turns, so that a disturbance hits them alike."""
    times = [[] for _ in functions]
    for _ in range(rounds):
        for own, function in zip(times, functions, strict=True):
            start = clock()
            function()
            own.append(clock() - start)
    return [min(own) for own in times]


# For jobs on one thread. Other work on the machine hardly changes these.
cpu_times = partial(best_times, rounds=5, clock=time.process_time)
