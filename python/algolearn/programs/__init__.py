"""The built-in programs: the 13 sorts of the thesis, and the 30 of the CLRS benchmark."""

from algolearn.machine.program import Program
from algolearn.programs.catalog import CLRS, Catalog
from algolearn.programs.thesis_sorts.binary_insertion_sort import binary_insertion_sort
from algolearn.programs.thesis_sorts.bottom_up_merge_sort import bottom_up_merge_sort
from algolearn.programs.thesis_sorts.bubble_sort import bubble_sort
from algolearn.programs.thesis_sorts.comparison_counting_sort import comparison_counting_sort
from algolearn.programs.thesis_sorts.heap_sort import heap_sort
from algolearn.programs.thesis_sorts.insertion_sort import insertion_sort
from algolearn.programs.thesis_sorts.iverson_tree_selection_sort import iverson_tree_selection_sort
from algolearn.programs.thesis_sorts.natural_two_way_merge_sort import natural_two_way_merge_sort
from algolearn.programs.thesis_sorts.quick_sort import quick_sort
from algolearn.programs.thesis_sorts.shell_sort import shell_sort
from algolearn.programs.thesis_sorts.straight_selection_sort import straight_selection_sort
from algolearn.programs.thesis_sorts.top_down_merge_sort import top_down_merge_sort
from algolearn.programs.thesis_sorts.tree_selection_sort import tree_selection_sort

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

# What the commands take. A CLRS program whose name one of the sorts has is "clrs_NAME".
BUILT_IN = Catalog(
    {name: f"thesis_sorts.{name}" for name in ALL}
    | {f"clrs_{name}" if name in ALL else name: path for name, path in CLRS.modules.items()}
)

__all__ = [
    "ALL",
    "BUILT_IN",
    "CLRS",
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


def __getattr__(name: str) -> Program:
    if name not in BUILT_IN:
        raise AttributeError(f"module 'algolearn.programs' has no attribute {name!r}")
    return BUILT_IN[name]


def __dir__() -> list[str]:
    return list({*__all__, *BUILT_IN})
