"""The built-in programs by name. Those of the CLRS benchmark load when first asked for."""

from collections.abc import Iterator, Mapping
from importlib import import_module

from algolearn.machine.program import Program

# The folder of each family, and the benchmark's names for its programs.
FAMILIES = {
    "sorting": ("insertion_sort", "bubble_sort", "heapsort", "quicksort"),
    "searching": ("minimum", "binary_search", "quickselect"),
    "divide_and_conquer": ("find_maximum_subarray_kadane",),
    "greedy": ("activity_selector", "task_scheduling"),
    "dynamic_programming": ("matrix_chain_order", "lcs_length", "optimal_bst"),
    "graphs": (
        "bfs",
        "dfs",
        "topological_sort",
        "strongly_connected_components",
        "articulation_points",
        "bridges",
        "mst_kruskal",
        "mst_prim",
        "dijkstra",
        "bellman_ford",
        "dag_shortest_paths",
        "floyd_warshall",
    ),
    "strings": ("naive_string_matcher", "kmp_matcher"),
    "geometry": ("segments_intersect", "graham_scan", "jarvis_march"),
}


class Catalog(Mapping[str, Program]):
    """Programs by name. Each is given as "folder.file", and its function has the file's name."""

    def __init__(self, modules: Mapping[str, str]) -> None:
        self.modules = modules

    def __getitem__(self, name: str) -> Program:
        path = self.modules[name]
        module = import_module(f"algolearn.programs.{path}")
        program: Program = getattr(module, path.rpartition(".")[2])
        return program

    def __contains__(self, name: object) -> bool:
        return name in self.modules

    def __iter__(self) -> Iterator[str]:
        return iter(self.modules)

    def __len__(self) -> int:
        return len(self.modules)

    def __repr__(self) -> str:
        return f"<Programs: {', '.join(self)}>"


CLRS = Catalog({name: f"{family}.{name}" for family in FAMILIES for name in FAMILIES[family]})
