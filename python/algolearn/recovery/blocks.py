"""Turns a routine into basic blocks, and puts the result of each call where it is used."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.recovery.draft import Call, Draft, Routine
from algolearn.recovery.frames import RAISE
from algolearn.recovery.sequencing import written_by
from algolearn.recovery.statements import (
    Assign,
    Effect,
    Raise,
    Return,
    Statement,
    mapped,
    nested,
    root,
    terms_of,
)
from algolearn.recovery.structure import BasicBlock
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
# It stands for a term that nothing explains. No program defines it, so one that has it fails there.
UNEXPLAINED = Variable("<UNEXPLAINED>")
_LAZY = ("comprehension", "generator", "dict_comprehension", "lambda", "choose", "and", "or")


def pure_routines(draft: Draft) -> set[str]:
    """Those that change nothing that their caller has."""

    def changes(routine: Routine) -> bool:
        ways = [way for node in routine.nodes.values() for way in node.ways]
        statements = list(nested(x for way in ways for x in way.statements))
        made = set(routine.variables) - set(routine.parameters)
        aliases = {
            root(x.target)
            for x in statements
            if isinstance(x, Assign) and x.value and root(x.value)
        }
        edited = {name for x in statements for name in written_by(x, rebinding=False)}
        return bool(routine.shared or edited - (made - aliases))

    pure = {name for name, routine in draft.routines.items() if not changes(routine)}
    while impure := {
        x for x in pure if any(y.function not in pure for y in draft.routines[x].calls())
    }:
        pure -= impure
    return pure


def blocks_of(routine: Routine, parameters: Mapping[str, Sequence[str]], pure: set[str]) -> Blocks:
    """`parameters` has those that each function is written with. The first block is the start."""
    blocks: Blocks = {"start": BasicBlock(targets=[routine.start])}
    for point, node in routine.nodes.items():
        if point.role == RAISE:
            blocks[point] = BasicBlock([Raise(point.exception)])
        elif point.is_exit:
            plain = node.result == NONE
            blocks["return"] = BasicBlock([Return(NONE)])
            blocks[point] = (
                BasicBlock(targets=["return"]) if plain else BasicBlock([Return(node.result)])
            )
        elif not node.ways:
            blocks[point] = BasicBlock([Return(None)])
        else:
            loop = (node.loop.target, node.loop.items or UNEXPLAINED) if node.loop else None
            tests = [test or UNEXPLAINED for test in node.tests]
            blocks[point] = BasicBlock(
                (), tests, [(point, k) for k in range(len(node.ways))], loop, point.state
            )
        for k, way in enumerate(node.ways):
            statements = [_calling(way.call, parameters)] if way.call else way.statements
            blocks[point, k] = BasicBlock(statements, targets=[way.target], state=point.state)
    blocks = _joined_up(blocks)
    uses = Counter(x for block in blocks.values() for term in _terms(block) for x in subterms(term))
    for key in blocks:
        _inline(blocks, key, uses, pure)
    return _short_circuits(_joined_up(blocks))


def _calling(call: Call, parameters: Mapping[str, Sequence[str]]) -> Statement:
    arguments = (call.arguments.get(x) or UNEXPLAINED for x in parameters.get(call.function, ()))
    return Assign(Variable(call.result), op("call", Constant(call.function), *arguments))


def _terms(block: BasicBlock) -> Iterator[Term]:
    yield from terms_of(block.statements)
    yield from (*block.tests, *(block.loop or ()))


def _entries(blocks: Blocks) -> Counter[Hashable]:
    return Counter(target for block in blocks.values() for target in block.targets)


def _joined_up(blocks: Blocks) -> Blocks:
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
    entries = _entries(kept)
    for key in list(kept):
        while (block := kept.get(key)) and len(block.targets) == 1 and not block.loop:
            if entries[target := block.targets[0]] > 1 or kept[target].loop or target == key:
                break
            following = kept.pop(target)
            kept[key] = replace(following, statements=[*block.statements, *following.statements])
    return kept


def _inline(blocks: Blocks, key: Hashable, uses: Counter[Term], pure: set[str]) -> None:
    """Moves a value that only the search named to its one use, if that comes right after."""
    block = blocks[key]
    statements = list(block.statements)
    for k in reversed(range(len(statements))):
        match statements[k]:
            case Assign(Variable(name) as held, value) if name.startswith("<") and value:
                pass
            case _:
                continue
        inlined = partial(replaced, changes={held: value})
        if uses[held] == 1:
            statements[k] = Effect(value)
        elif uses[held] > 2:
            continue
        elif k + 1 < len(statements):
            if _may_move(held, value, getattr(statements[k + 1], "value", None), pure):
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
        repeats = _repeats(part)
        deferred = operands_of(part, *_LAZY)[0 if repeats else 1 :]
        if any(held in subterms(x) for x in deferred) and (repeats or not _is_pure(value, pure)):
            return False
    earlier = parts[: parts.index(held)]
    if not all(_is_pure(x, pure) for x in earlier):
        return False
    touched = set(free_variables(value))
    reads = (x for x in earlier if isinstance(x, Operation) and touched & {*free_variables(x)})
    return _is_pure(value, pure) or not any(
        operands_of(x, "load_cell", "length", "load_slice") for x in reads
    )


def _repeats(term: Term) -> bool:
    return bool(operands_of(term, *_LAZY[:4]))


def _is_pure(term: Term, pure: set[str]) -> bool:
    calls = (operands_of(part, "call") for part in subterms(term))
    changing = written_by(Return(term), rebinding=False)
    return not changing and all(
        isinstance(x[0], Constant) and x[0].value in pure for x in calls if x
    )


def _short_circuits(blocks: Blocks) -> Blocks:
    """The parts of one condition that have a call between them are joined again."""
    entries = _entries(blocks)
    for key in reversed(list(blocks)):
        while (block := blocks.get(key)) and len(block.tests) == 1:
            for side, target in enumerate(block.targets):
                inner, other = blocks[target], block.targets[1 - side]
                plain = (
                    len(inner.tests) == 1 and not inner.statements and inner.state == block.state
                )
                if plain and entries[target] == 1 and other in inner.targets and target != key:
                    onward = 1 - inner.targets.index(other)
                    tests = (
                        negated(x.tests[0]) if k else x.tests[0]
                        for x, k in ((block, side), (inner, onward))
                    )
                    blocks[key] = replace(
                        block, tests=[joined("and", *tests)], targets=[inner.targets[onward], other]
                    )
                    entries[other] -= 1
                    del blocks[target]
                    break
            else:
                break
    return blocks
