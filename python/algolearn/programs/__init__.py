"""The built-in programs. Each sorts one array in place."""

from algolearn.graph import Program
from algolearn.programs.heap_sort import heap_sort
from algolearn.programs.insertion_sort import insertion_sort
from algolearn.programs.quick_sort import quick_sort
from algolearn.programs.top_down_merge_sort import top_down_merge_sort

ALL: dict[str, Program] = {
    program.name: program
    for program in (insertion_sort, quick_sort, heap_sort, top_down_merge_sort)
}

__all__ = ["ALL", "heap_sort", "insertion_sort", "quick_sort", "top_down_merge_sort"]
