"""Knows the expressions that only a loop can read, and when Python runs which part of them."""

import ast
import itertools
from collections.abc import Sequence
from functools import partial

from algolearn.compiler.frame import Frame, Refusal
from algolearn.compiler.source import text_of
from algolearn.ir.expressions import (
    Term,
)
from algolearn.ir.library import LIBRARY

# These read all their items first, so a list of their tuples can stand for them.
ARRANGEMENTS = ("combinations", "combinations_with_replacement", "permutations", "product")
_STREAMS = ("accumulate", "chain", "count", "islice", "pairwise", "takewhile")
# These may run the program's own code for each item, or never end.
COMPUTING = ("generator", "map", "filter", "enumerate", "iter", "from_iterable", *_STREAMS)
_FROM_ITERTOOLS = (*ARRANGEMENTS, *_STREAMS)
_LAZY = (range, enumerate, zip, reversed, map, filter, iter)
_LAZY_NAMES = {id(x): x.__name__ for x in _LAZY} | {
    id(getattr(itertools, name)): name for name in _FROM_ITERTOOLS
}
VIEWS = ("keys", "values", "items")


def lazy_name(frame: Frame, node: ast.expr) -> str | None:
    """What the expression is, if it is something that only a loop can read."""
    match node:
        case ast.GeneratorExp():
            return "generator"
        case ast.Call(ast.Attribute(_, name), [], []) if name in VIEWS:
            return name
        case ast.Call(ast.Attribute(owner, "from_iterable")):
            return "from_iterable" if frame.meaning(owner) is itertools.chain else None
        case ast.Subscript(whole, ast.Slice()) if lazy_name(frame, whole) == "range":
            return "range"
        case ast.Call(called):
            return _LAZY_NAMES.get(id(frame.meaning(called)))
    return None


def arrangements(frame: Frame, name: str, call: ast.Call) -> Term:
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    if keywords.keys() - {"repeat" if name == "product" else "r"}:
        raise Refusal(call, f"{name}() cannot take these keywords")
    if name == "product":
        repeat = keywords.get("repeat") or partial(frame.constant, 1)
        operands = frame.operands([partial(_pools, frame, call), repeat])
        return frame.operation(name, *operands, node=call)
    given = [*call.args, *keywords.values()]
    entry = LIBRARY[name]
    if not call.args or not entry.least <= len(given) <= entry.most:
        raise Refusal(call, f"{name}() cannot take these arguments")
    return frame.operation(name, *collected_with(frame, given[0], given[1:]), node=call)


def _pools(frame: Frame, call: ast.Call) -> Term:
    match call.args:
        case [ast.Starred(rows)]:
            return frame.collected(rows)
    if any(lazy_name(frame, pool) in COMPUTING for pool in call.args):
        raise Refusal(call, "product() is not supported on a generator; wrap that in list()")
    given = frame.operands([partial(frame.collected, pool) for pool in call.args])
    return frame.operation("make_tuple", *given)


def term_ahead_of(frame: Frame, node: ast.expr, earlier: ast.expr) -> Term:
    """A term that Python computes after `earlier`, if it is safe to compute it before."""
    statements, term = frame.apart(lambda: frame.term(node))
    if statements or (not frame.is_fixed(term) and _may_act_at_once(frame, earlier)):
        raise Refusal(node, f"{text_of(node)} is too involved here; put it in a variable first")
    return term


def _may_act_at_once(frame: Frame, node: ast.AST) -> bool:
    """Whether the expression may change something before its first item is asked for."""
    match node:
        case ast.GeneratorExp(_, [first, *_]):
            return _may_act_at_once(frame, first.iter)
        case ast.Lambda():
            return False
        case ast.NamedExpr():
            return True
        case ast.Call(called) if not lazy_name(frame, node) and frame.meaning(called) is not len:
            return True
    return any(_may_act_at_once(frame, part) for part in ast.iter_child_nodes(node))


def collected_with(frame: Frame, source: ast.expr, others: Sequence[ast.expr]) -> list[Term]:
    """A call's arguments, of which the first gives items. A generator runs after all the others."""
    if lazy_name(frame, source) not in COMPUTING:
        return frame.operands([partial(frame.collected, source), *others])
    kept = [frame.keep(term_ahead_of(frame, other, source)) for other in others]
    return [frame.collected(source), *kept]
