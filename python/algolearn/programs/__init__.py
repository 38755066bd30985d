"""The built-in programs: the sorts of the thesis's Table 2.1. Each sorts one array in place."""

from algolearn.machine.program import Program
from algolearn.programs.binary_insertion_sort import binary_insertion_sort
from algolearn.programs.bottom_up_merge_sort import bottom_up_merge_sort
from algolearn.programs.bubble_sort import bubble_sort
from algolearn.programs.comparison_counting_sort import comparison_counting_sort
from algolearn.programs.heap_sort import heap_sort
from algolearn.programs.insertion_sort import insertion_sort
from algolearn.programs.iverson_tree_selection_sort import iverson_tree_selection_sort
from algolearn.programs.natural_two_way_merge_sort import natural_two_way_merge_sort
from algolearn.programs.quick_sort import quick_sort
from algolearn.programs.shell_sort import shell_sort
from algolearn.programs.straight_selection_sort import straight_selection_sort
from algolearn.programs.top_down_merge_sort import top_down_merge_sort
from algolearn.programs.tree_selection_sort import tree_selection_sort

ALL: dict[str, Program] = {
    program.name: program
    for program in (
        comparison_counting_sort,
        insertion_sort,
        straight_selection_sort,
        shell_sort,
        bubble_sort,
        binary_insertion_sort,
        quick_sort,
        tree_selection_sort,
        iverson_tree_selection_sort,
        top_down_merge_sort,
        bottom_up_merge_sort,
        heap_sort,
        natural_two_way_merge_sort,
    )
}

__all__ = [
    "ALL",
    "binary_insertion_sort",
    "bottom_up_merge_sort",
    "bubble_sort",
    "comparison_counting_sort",
    "heap_sort",
    "insertion_sort",
    "iverson_tree_selection_sort",
    "natural_two_way_merge_sort",
    "quick_sort",
    "shell_sort",
    "straight_selection_sort",
    "top_down_merge_sort",
    "tree_selection_sort",
]
