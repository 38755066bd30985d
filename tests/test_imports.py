"""No files import each other in a circle, be it inside a function or for types only."""

import ast
from graphlib import CycleError, TopologicalSorter

import pytest


def import_graph(package):
    """For each module of the package, those of its modules that it imports anywhere."""
    files = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts): file
        for file in package.rglob("*.py*")
        if file.suffix in (".py", ".pyi")
    }
    files = {name.removesuffix(".__init__"): file for name, file in files.items()}
    graph = {name: set() for name in files}
    for name, file in files.items():
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{file} has a relative import"
                named = [f"{node.module}.{alias.name}" for alias in node.names]
                graph[name] |= {inner if inner in files else node.module for inner in named}
    return {name: imported & files.keys() for name, imported in graph.items()}


def test_the_package_has_no_circle_of_imports(root):
    graph = import_graph(root / "python" / "algolearn")
    assert "algolearn.traces.visits" in graph["algolearn.traces.traces"]
    TopologicalSorter(graph).prepare()


def test_a_circle_through_a_function_and_a_folder_is_found(tmp_path):
    (package := tmp_path / "p").mkdir()
    (package / "__init__.py").write_text("from p import a")
    (package / "a.py").write_text("def f():\n    from p import name")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(package)).prepare()
