"""Recognizes lazy expressions, such as `range(n)` or a generator, which only a loop can read.

Python evaluates some of such an expression at once, and the rest when an item is asked for. The
functions here keep that order where a call has other arguments too, or else refuse the call.
"""

import ast
import itertools
from collections.abc import Sequence
from functools import partial

from algolearn.compiler.context import LoweringContext, Refusal
from algolearn.compiler.source import text_of
from algolearn.ir.expressions import Term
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


def lazy_name(context: LoweringContext, node: ast.expr) -> str | None:
    """What the expression is, if it is something that only a loop can read."""
    match node:
        case ast.GeneratorExp():
            return "generator"
        case ast.Call(ast.Attribute(_, name), [], []) if name in VIEWS:
            return name
        case ast.Call(ast.Attribute(owner, "from_iterable")):
            return "from_iterable" if context.meaning(owner) is itertools.chain else None
        case ast.Subscript(whole, ast.Slice()) if lazy_name(context, whole) == "range":
            return "range"
        case ast.Call(called):
            return _LAZY_NAMES.get(id(context.meaning(called)))
    return None


def arrangements(context: LoweringContext, name: str, call: ast.Call) -> Term:
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    if keywords.keys() - {"repeat" if name == "product" else "r"}:
        raise Refusal(call, f"{name}() cannot take these keywords")
    if name == "product":
        repeat = keywords.get("repeat") or partial(context.constant, 1)
        operands = context.operands([partial(_pools, context, call), repeat])
        return context.operation(name, *operands, node=call)
    given = [*call.args, *keywords.values()]
    entry = LIBRARY[name]
    if not call.args or not entry.least <= len(given) <= entry.most:
        raise Refusal(call, f"{name}() cannot take these arguments")
    return context.operation(name, *collected_with(context, given[0], given[1:]), node=call)


def _pools(context: LoweringContext, call: ast.Call) -> Term:
    match call.args:
        case [ast.Starred(rows)]:
            return context.collected(rows)
    if any(lazy_name(context, pool) in COMPUTING for pool in call.args):
        raise Refusal(call, "product() is not supported on a generator; wrap that in list()")
    given = context.operands([partial(context.collected, pool) for pool in call.args])
    return context.operation("make_tuple", *given)


def term_ahead_of(context: LoweringContext, node: ast.expr, earlier: ast.expr) -> Term:
    """A term that Python computes after `earlier`, if it is safe to compute it before."""
    statements, term = context.apart(lambda: context.term(node))
    if statements or (not context.is_fixed(term) and _may_act_at_once(context, earlier)):
        raise Refusal(node, f"{text_of(node)} is too involved here; put it in a variable first")
    return term


def _may_act_at_once(context: LoweringContext, node: ast.AST) -> bool:
    """Whether the expression may change something before its first item is asked for."""
    match node:
        case ast.GeneratorExp(_, [first, *_]):
            return _may_act_at_once(context, first.iter)
        case ast.Lambda():
            return False
        case ast.NamedExpr():
            return True
        case ast.Call(called) if (
            not lazy_name(context, node) and context.meaning(called) is not len
        ):
            return True
    return any(_may_act_at_once(context, part) for part in ast.iter_child_nodes(node))


def collected_with(
    context: LoweringContext, source: ast.expr, others: Sequence[ast.expr]
) -> list[Term]:
    """A call's arguments, of which the first gives items. A generator runs after all the others."""
    if lazy_name(context, source) not in COMPUTING:
        return context.operands([partial(context.collected, source), *others])
    kept = [context.keep(term_ahead_of(context, other, source)) for other in others]
    return [context.collected(source), *kept]
