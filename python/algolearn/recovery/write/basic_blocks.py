"""Turns a routine into basic blocks, and puts the result of each call where it is used.

In a draft each call is an edge of its own, whose result goes to a temporary variable. Here chains
of edges are fused into one block. A temporary that is read once is then replaced by its call, where
that keeps the order of effects, which gives back `f(x) + g(y)` and `if f(x) and g(y)`.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.recovery.draft import Draft, DraftCall, DraftRoutine
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.observe.frames import RAISE, ProgramPoint
from algolearn.recovery.statements import (
    UNEXPLAINED,
    Assignment,
    ExpressionStatement,
    RaiseStatement,
    ReturnStatement,
    Statement,
    mapped,
    placed,
    root,
    term_of,
    terms_of,
    written_by,
)
from algolearn.recovery.write.structuring import BasicBlock
from algolearn.synthesis.terms.building import (
    NONE,
    free_variables,
    joined,
    negated,
    op,
    operands_of,
    replaced,
)

Blocks = dict[Hashable, BasicBlock]
# Operations that work out an operand many times, and those that may skip all but their first.
_REPEATING = ("comprehension", "generator", "dict_comprehension", "lambda")
_SHORT_CIRCUITING = ("choose", "and", "or")


def pure_routines(draft: Draft) -> set[str]:
    """Those that change nothing that their caller has."""

    def changes(routine: DraftRoutine) -> bool:
        statements = routine.statements()
        made = set(routine.variables) - set(routine.parameters)
        aliases = {
            root(x.target)
            for x in statements
            if isinstance(x, Assignment) and x.value and root(x.value)
        }
        edited = {name for x in statements for name in written_by(x, rebinding=False)}
        return bool(routine.shared or edited - (made - aliases))

    pure = {name for name, routine in draft.routines.items() if not changes(routine)}
    while impure := {
        x for x in pure if any(y.function not in pure for y in draft.routines[x].calls())
    }:
        pure -= impure
    return pure


def blocks_of(
    routine: DraftRoutine, parameters: Mapping[str, Sequence[str]], pure: set[str]
) -> Blocks:
    """`parameters` has those that each function is written with. The first block is the start."""

    def entry(point: ProgramPoint, source: ProgramPoint | None) -> Hashable:
        loop = routine.nodes[point].loop
        return point if loop and source in loop.latches else (point, "checks")

    blocks: Blocks = {"start": BasicBlock(targets=[entry(routine.start, None)])}
    for point, node in routine.nodes.items():
        site = FittingSite(routine.name, point)
        blocks[point, "checks"] = BasicBlock(placed(node.checks, site), targets=[point])
        if point.role == RAISE:
            blocks[point] = BasicBlock([RaiseStatement(point.exception, origin=site)])
        elif point.is_exit:
            plain = node.result == NONE
            blocks["return"] = BasicBlock([ReturnStatement(NONE)])
            blocks[point] = (
                BasicBlock(targets=["return"])
                if plain
                else BasicBlock([ReturnStatement(node.result, origin=site)])
            )
        elif not node.edges:
            blocks[point] = BasicBlock([ReturnStatement(None, origin=site)])
        else:
            loop = (node.loop.target, node.loop.items or UNEXPLAINED) if node.loop else None
            tests = [test or UNEXPLAINED for test in node.tests]
            blocks[point] = BasicBlock(
                (), tests, [(point, k) for k in range(len(node.edges))], loop, point.state, site
            )
        for k, edge in enumerate(node.edges):
            calls = [_calling(edge.call, parameters)] if edge.call else []
            statements = placed([*edge.statements, *calls], site._replace(target=edge.target))
            targets = [entry(edge.target, point)]
            blocks[point, k] = BasicBlock(statements, targets=targets, state=point.state)
    blocks = _fused(blocks)
    uses = Counter(x for block in blocks.values() for term in _terms(block) for x in subterms(term))
    for key in blocks:
        _inline(blocks, key, uses, pure)
    return _short_circuits(_fused(blocks))


def _calling(call: DraftCall, parameters: Mapping[str, Sequence[str]]) -> Statement:
    arguments = (call.arguments.get(x) or UNEXPLAINED for x in parameters.get(call.function, ()))
    return Assignment(Variable(call.result), op("call", Constant(call.function), *arguments))


def _terms(block: BasicBlock) -> Iterator[Term]:
    yield from terms_of(block.statements)
    yield from (*block.tests, *(block.loop or ()))


def _in_degrees(blocks: Blocks) -> Counter[Hashable]:
    return Counter(target for block in blocks.values() for target in block.targets)


def _fused(blocks: Blocks) -> Blocks:
    """Without empty blocks or those out of reach, and with each chain as one block."""

    def beyond(key: Hashable) -> Hashable:
        passed = {key}
        while not (block := blocks[key]).statements and not block.loop and len(block.targets) == 1:
            if (key := block.targets[0]) in passed:
                break
            passed.add(key)
        return key

    kept: Blocks = {}
    pending: list[Hashable] = ["start"]
    for key in pending:
        if key not in kept:
            kept[key] = replace(blocks[key], targets=list(map(beyond, blocks[key].targets)))
            pending += kept[key].targets
    in_degrees = _in_degrees(kept)
    for key in list(kept):
        while (block := kept.get(key)) and len(block.targets) == 1 and not block.loop:
            if in_degrees[target := block.targets[0]] > 1 or kept[target].loop or target == key:
                break
            following = kept.pop(target)
            kept[key] = replace(following, statements=[*block.statements, *following.statements])
    return kept


def _inline(blocks: Blocks, key: Hashable, uses: Counter[Term], pure: set[str]) -> None:
    """Moves a value that only the search named to its one use, if that comes right after."""
    block = blocks[key]
    statements = list(block.statements)
    for k in reversed(range(len(statements))):
        statement = statements[k]
        if not isinstance(statement, Assignment):
            continue
        held, value = statement.target, statement.value
        if not (value and isinstance(held, Variable) and held.name.startswith("<")):
            continue
        inlined = partial(replaced, changes={held: value})
        if uses[held] == 1:
            statements[k] = ExpressionStatement(value, origin=statement.origin)
        elif uses[held] > 2:
            continue
        elif k + 1 < len(statements):
            if _may_move(held, value, term_of(statements[k + 1]), pure):
                statements[k : k + 2] = mapped([statements[k + 1]], inlined)
        elif block.tests and _may_move(held, value, block.tests[0], pure):
            block = replace(block, tests=[inlined(block.tests[0]), *block.tests[1:]])
            del statements[k]
        elif len(block.targets) == 1:
            after = block.targets[0]
            loop = blocks[after].loop
            if loop and _may_move(held, value, loop[1], pure):
                blocks[after] = replace(blocks[after], loop=(loop[0], inlined(loop[1])))
                del statements[k]
    blocks[key] = replace(block, statements=statements)


def _may_move(held: Variable, value: Term, host: Term | None, pure: set[str]) -> bool:
    if host is None or held not in (parts := list(subterms(host))):
        return False
    for part in parts:
        if any(held in subterms(x) for x in operands_of(part, *_REPEATING)):
            return False
        skippable = operands_of(part, *_SHORT_CIRCUITING)[1:]
        if any(held in subterms(x) for x in skippable) and not _is_pure(value, pure):
            return False
    earlier = parts[: parts.index(held)]
    if not all(_is_pure(x, pure) for x in earlier):
        return False
    touched = set(free_variables(value))
    reads = (x for x in earlier if isinstance(x, Operation) and touched & {*free_variables(x)})
    return _is_pure(value, pure) or not any(
        operands_of(x, "load_cell", "length", "load_slice") for x in reads
    )


def _is_pure(term: Term, pure: set[str]) -> bool:
    calls = (operands_of(part, "call") for part in subterms(term))
    changing = written_by(ReturnStatement(term), rebinding=False)
    return not changing and all(
        isinstance(x[0], Constant) and x[0].value in pure for x in calls if x
    )


def _short_circuits(blocks: Blocks) -> Blocks:
    """The parts of one condition that have a call between them are joined again."""
    in_degrees = _in_degrees(blocks)
    for key in reversed(list(blocks)):
        while key in blocks and (side := _continued_side(blocks, key, in_degrees)) is not None:
            block = blocks[key]
            inner = blocks.pop(block.targets[side])
            other = block.targets[1 - side]
            onward = 1 - inner.targets.index(other)
            test = joined("and", _test_for(block, side), _test_for(inner, onward))
            blocks[key] = replace(block, tests=[test], targets=[inner.targets[onward], other])
            in_degrees[other] -= 1
    return blocks


def _continued_side(blocks: Blocks, key: Hashable, in_degrees: Counter[Hashable]) -> int | None:
    """The position of the target that is just a further part of this block's condition."""
    block = blocks[key]
    if len(block.tests) != 1:
        return None
    for side, target in enumerate(block.targets):
        inner = blocks[target]
        only_tests = len(inner.tests) == 1 and not inner.statements and inner.state == block.state
        rejoins = block.targets[1 - side] in inner.targets
        if only_tests and rejoins and in_degrees[target] == 1 and target != key:
            return side
    return None


def _test_for(block: BasicBlock, side: int) -> Term:
    """The condition under which a block with two targets takes this one."""
    return block.tests[0] if side == 0 else negated(block.tests[0])
