from math import inf

from algolearn.programs.clrs_inputs import clrs, starts_and_finishes
from algolearn.programs.sorting.ordering import sorted_positions


@clrs(starts_and_finishes)
def activity_selector(start: list[float], finish: list[float]) -> list[int]:
    """The most activities that do not overlap, if each takes some time: always the next to end."""
    selected = []
    free_from = -inf
    for activity in sorted_positions(finish):
        if start[activity] >= free_from:
            selected.append(activity)
            free_from = finish[activity]
    return selected
