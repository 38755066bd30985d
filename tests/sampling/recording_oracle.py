"""The steps of a function without `sys.settrace`: its source is made to report them."""

import ast
import copy
import sys


def reported_steps(source, name, arguments):
    """Each step as (statement, depth, variables)."""
    steps, stack = [], []

    def step(place, frame=None):
        scope = (frame or sys._getframe(1)).f_locals
        own = {key: value for key, value in scope.items() if not callable(value)}
        steps.append((place, len(stack) - 1, copy.deepcopy(own)))
        return True

    def turns(items, place, frame):
        for item in items:
            yield item
            step(place, frame)

    class Reporting(ast.NodeTransformer):
        def visit(self, node):
            self.generic_visit(node)
            if not isinstance(node, ast.stmt) or isinstance(node, ast.Nonlocal | ast.Global):
                return node
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                return node
            place = node.lineno, node.col_offset
            report = ast.parse(f"_step({place})").body[0]
            if isinstance(node, ast.FunctionDef):
                frame = f"_stack.append(0)\ntry: pass\nfinally: _step({node.name!r}); _stack.pop()"
                body, node.body = node.body, ast.parse(frame).body
                node.body[1].body, node.decorator_list = body, []
            if isinstance(node, ast.While):
                node.test = ast.BoolOp(ast.And(), [report.value, node.test])
                return node
            if isinstance(node, ast.For):
                items = f"_turns(({ast.unparse(node.iter)}), {place}, _frame())"
                node.iter = ast.parse(items).body[0].value
            return [report, node] if node.col_offset else node

    tree = ast.fix_missing_locations(Reporting().visit(ast.parse(source)))
    scope = {"_step": step, "_stack": stack, "_turns": turns, "_frame": sys._getframe}
    exec(compile(tree, "<oracle>", "exec"), scope)
    scope[name](*copy.deepcopy(arguments))
    return steps


# Each defines f, which takes a list of integers.
CASES = {
    "several lines": """
def f(a):
    total = (
        len(a)
        + sum(
            x * x
            for x in a
        )
    )
    while (total > 3 and
           a):
        total //= (2 if a[0] else
                   3)
    return [
        total,
        {x: x for x in a},
    ]
""",
    "one line": """
def f(a):
    i = 0; n = len(a)
    while i < n and a[i]: i += 1
    for x in a: n += x
    if i > 2: return i
    else: return -n
""",
    "jumps": """
def f(a):
    i = 0
    while True:
        i += 1
        if i >= len(a):
            break
        if a[i] == 1:
            continue
        elif a[i] == 2:
            pass
        for j in range(i):
            if a[j] > a[i]:
                break
            for k in range(j):
                if k % 2:
                    a[k] += 1
        else:
            while a[i] > 1:
                if a[i] % 2:
                    a[i] -= 1
                a[i] -= 1
    for x in a:
        if x > 3:
            return x
""",
    "comprehensions": """
def twice(x):
    return 2 * x
def f(a):
    x = 7
    b = [twice(x) for x in a if x]
    c = sorted(b, key=lambda y: -twice(y))
    for row in [[y] * 2 for y in c]:
        row[0] = max(z for z in row)
    return x, c
""",
    "closures": """
def f(a):
    count = 0
    def visit(i):
        nonlocal count
        if i < len(a):
            count += a[i]
            visit(2 * i + 1)
            visit(2 * i + 2)
    visit(0)
    return count
""",
    "containers": """
from collections import deque
def f(a):
    queue, seen, table, rows = deque(a), set(), {}, [[0] * 2 for _ in a]
    while queue:
        x = queue.popleft()
        seen.add((x, 1))
        table.setdefault(x, []).append(len(queue))
        rows[len(queue)][x % 2] = x / 2
        a[0] = True if a[0] == 1 else float(a[0])
    return table
""",
    "blocks": """
from contextlib import suppress
def f(a):
    for x in a:
        with suppress(ZeroDivisionError):
            y = 6 // x
        try:
            assert x >= 0
        finally:
            y = 0
        del y
    return len(a)
""",
}
