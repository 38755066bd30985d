from algolearn.programs.clrs_inputs import clrs, deadlines_and_weights
from algolearn.programs.sorting.ordering import sorted_positions


@clrs(deadlines_and_weights)
def task_scheduling(deadline: list[int], weight: list[float]) -> list[int]:
    """From the heaviest task down, run each next if it then meets its deadline. Each takes 1.

    This is the benchmark's rule. The textbook's also moves earlier tasks to make room, and so may
    reach a larger weight.
    """
    schedule = []
    time = 0
    for task in reversed(sorted_positions(weight)):
        if time < deadline[task]:
            schedule.append(task)
            time += 1
    return schedule
