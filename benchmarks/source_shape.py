"""How long a recovered program is beside its original, and whether it needs a state variable.

Length is in syntax nodes: statements and expressions. The original counts with the helpers that it
calls, but no docstrings, annotations and decorators. The recovered one counts with its guards.
"""

import ast
import inspect
import re
import textwrap


def syntax_nodes(source):
    tree = ast.parse(textwrap.dedent(source))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
            node.decorator_list, node.returns = [], None
        elif isinstance(node, ast.arg | ast.AnnAssign):
            node.annotation = None
    counted = (x for x in ast.walk(tree) if not isinstance(x, ast.Import | ast.ImportFrom))
    return sum(isinstance(x, ast.stmt | ast.expr) for x in counted)


def original_nodes(function):
    functions, package = [function], function.__module__.partition(".")[0]
    for own in functions:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(own))).body
        called = (y.func for x in definition.body for y in ast.walk(x) if isinstance(y, ast.Call))
        for value in (own.__globals__.get(x.id) for x in called if isinstance(x, ast.Name)):
            # A program on the machine holds its plain function.
            helper = inspect.unwrap(getattr(value, "function", value))
            is_own = inspect.isfunction(helper) and helper.__module__.startswith(package)
            if is_own and helper not in functions:
                functions.append(helper)
    return sum(syntax_nodes(inspect.getsource(x)) for x in functions)


def shape(source, function):
    """Its syntax nodes over the original's, and whether it needs a state variable."""
    dispatches = re.search(r"while True:\n\s+if state_* [=!]= 0\b", source)
    return syntax_nodes(source) / original_nodes(function), bool(dispatches)
