from math import inf

from algolearn.programs.inputs import clrs, starts_and_finishes
from algolearn.programs.sorting.ordering import sorted_positions


@clrs(starts_and_finishes)
def activity_selector(start: list[float], finish: list[float]) -> list[int]:
    """As many activities as can be held one after another: always the next to finish."""
    selected = []
    free_from = -inf
    for activity in sorted_positions(finish):
        if start[activity] >= free_from:
            selected.append(activity)
            free_from = finish[activity]
    return selected
