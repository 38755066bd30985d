"""Finds what a compiled function does where its arithmetic overflows.

A program is learned from small numbers, on which C's arithmetic is Python's. Where the two then
part, each expression that leaves a type's range is tried wrapped to that type. One that no wrapping
accounts for is refused instead.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from algolearn.binaries.exploration import Case
from algolearn.recovery.ask.outcomes import CallOutcome, outcome_of
from algolearn.recovery.write.source import loaded

# Wrapping before one of these is the same as wrapping after it.
_MODULAR = (ast.Add, ast.Sub, ast.Mult, ast.LShift, ast.BitXor, ast.BitOr, ast.BitAnd)
# One block may deal with dozens of items.
_LINES_FOR_A_BLOCK = 300
_LINES = 2_000
_SAMPLE = 16
_PASSES = 4


class Width(NamedTuple):
    bits: int
    signed: bool
    # Whether a value beyond it is refused, and not wrapped.
    refuses: bool = False

    @property
    def name(self) -> str:
        return f"{'within_' * self.refuses}{'' if self.signed else 'u'}int{self.bits}"

    def holds(self, value: int) -> bool:
        return 0 <= value + (self.signed << self.bits - 1) < 1 << self.bits

    def __call__(self, value: int) -> int:
        if self.refuses and not self.holds(value):
            raise NotImplementedError
        half = self.signed << self.bits - 1
        return (value + half) % (1 << self.bits) - half

    @property
    def definition(self) -> str:
        low, high = (
            f"-(2**{self.bits - 1})" if self.signed else "0",
            f"2**{self.bits - self.signed}",
        )
        if self.refuses:
            refusal = f'raise NotImplementedError("an overflow of {self.bits} bits")'
            body = f"if not {low} <= x < {high}:\n        {refusal}\n    return x"
        else:
            body = f"return (x + {high}) % 2**{self.bits} - {high}"
            body = body if self.signed else f"return x % {high}"
        return f"def {self.name}(x):\n    {body}\n"


# By the text of an expression, or of an augmented assignment.
Widths = Mapping[str, Width]
_COMMON = (Width(32, True), Width(32, False), Width(64, True), Width(64, False))


def outcome_on(program: Callable[..., Any], case: Case) -> CallOutcome | None:
    return outcome_of(program, case.arguments, _LINES + _LINES_FOR_A_BLOCK * case.blocks)


def agrees(outcome: CallOutcome | None, case: Case) -> bool:
    """A refusal is no disagreement."""
    expected = CallOutcome(case.ending.result, None, case.ending.arguments)
    return bool(
        outcome and (outcome.exception == "NotImplementedError" or outcome.agrees(expected))
    )


def _may_overflow(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op):
            return isinstance(op, (*_MODULAR, ast.Pow)) and any(
                isinstance(x, ast.Name) for x in ast.walk(node)
            )
        case ast.UnaryOp(op=ast.USub() | ast.Invert(), operand=operand):
            return not isinstance(operand, ast.Constant)
        case ast.Call(func=ast.Name(id="abs" | "sum")):
            return True
    return False


class _Wrapper(ast.NodeTransformer):
    """`wrap` gets an expression's text and its node, and gives what stands in its place."""

    def __init__(self, wrap: Callable[[str, ast.expr], ast.expr]) -> None:
        self._wrap = wrap
        # Those that are operands of another, which wrapping would serve as well.
        self.inner: set[str] = set()

    def visit(self, node: Any) -> Any:
        if not _may_overflow(node):
            return self.generic_visit(node)
        text = ast.unparse(node)
        if isinstance(getattr(node, "op", None), _MODULAR):
            operands = (x for x in ast.iter_child_nodes(node) if _may_overflow(x))
            self.inner.update(map(ast.unparse, operands))
        self.generic_visit(node)
        if not isinstance(node, ast.AugAssign):
            return self._wrap(text, node)
        value = ast.BinOp(node.target, node.op, node.value)
        wrapped = self._wrap(text, value)
        return node if wrapped is value else ast.Assign([node.target], wrapped, lineno=0)


def with_widths(source: str, widths: Widths) -> str:
    """Each line keeps its number."""

    def wrap(text: str, node: ast.expr) -> ast.expr:
        return ast.Call(ast.Name(widths[text].name), [node], []) if text in widths else node

    lines = [x.encode() for x in source.splitlines()]
    for node in sorted(_outermost(ast.parse(source), widths), key=lambda x: -x.col_offset):
        row, start, end = node.lineno - 1, node.col_offset, node.end_col_offset
        text = ast.unparse(_Wrapper(wrap).visit(node))
        lines[row] = lines[row][:start] + text.encode() + lines[row][end:]
    text = b"\n".join(lines).decode() + "\n"
    needed = (x for x in dict.fromkeys(widths.values()) if f"def {x.name}(" not in source)
    return "\n\n".join([text, *(x.definition for x in needed)])


def _outermost(node: ast.AST, widths: Widths) -> Iterator[Any]:
    for child in ast.iter_child_nodes(node):
        if _may_overflow(child) and ast.unparse(child) in widths:
            yield child
        else:
            yield from _outermost(child, widths)


class OverflowTrial:
    """Runs a program with any of its expressions wrapped. `types` are widths worth trying first."""

    def __init__(self, source: str, types: Sequence[Width]) -> None:
        def watch(text: str, node: ast.expr) -> ast.expr:
            return ast.Call(ast.Name("__overflow__"), [ast.Constant(text), node], [])

        wrapper = _Wrapper(watch)
        self._program = loaded(ast.unparse(wrapper.visit(ast.parse(source))))
        self._program.__globals__["__overflow__"] = self._value
        self._inner = wrapper.inner
        self._types = list(dict.fromkeys([*types, *_COMMON]))
        self._widths: Widths = {}
        self._extremes: dict[str, list[int]] = {}

    def _value(self, text: str, value: Any) -> Any:
        if type(value) is not int:
            return value
        ends = self._extremes.setdefault(text, [value, value])
        ends[:] = min(ends[0], value), max(ends[1], value)
        return self._widths[text](value) if text in self._widths else value

    def failing(self, widths: Widths, cases: Sequence[Case]) -> list[Case]:
        self._widths = widths
        return [x for x in cases if not agrees(outcome_on(self._program, x), x)]

    def _beyond(self, widths: Widths, cases: Sequence[Case]) -> dict[Width, list[str]]:
        """For each type, the expressions that leave its range on these cases."""
        self._extremes = {}
        self.failing(widths, cases)
        found = defaultdict(list)
        for kind in self._types:
            for text, ends in self._extremes.items():
                if not all(map(kind.holds, ends)):
                    found[kind].append(text)
        return found

    def wrapping(self, failing: Sequence[Case], start: Widths) -> dict[str, Width]:
        """The fewest widths with which it agrees on the most of these."""
        best, sample, rest = dict(start), [], list(failing)
        for _ in range(_PASSES):
            sample += rest[:: len(rest) // _SAMPLE + 1]
            if (better := self._improved(best, sample)) == best:
                break
            best = better
            if not (rest := self.failing(best, failing)):
                break
        wrong = len(self.failing(best, failing)) if best else 0
        for text in [x for x in best if x not in start and len(best) > 1]:
            fewer = {x: y for x, y in best.items() if x != text}
            if len(self.failing(fewer, sample)) <= wrong >= len(self.failing(fewer, failing)):
                best = fewer
        return best

    def _improved(self, widths: dict[str, Width], cases: Sequence[Case]) -> dict[str, Width]:
        beyond = self._beyond(widths, cases)
        options = [
            widths | {x: kind for x in texts if x not in self._inner}
            for kind, texts in beyond.items()
        ]
        changes = [(x, kind) for kind, texts in beyond.items() for x in texts]
        least = len(self.failing(widths, cases))
        for option in options:
            if least and (wrong := len(self.failing(option, cases))) < least:
                least, widths = wrong, option
        for text, kind in changes:
            if not least:
                break
            without = {x: y for x, y in widths.items() if x != text}
            option = without if widths.get(text) == kind else without | {text: kind}
            if (wrong := len(self.failing(option, cases))) < least:
                least, widths = wrong, option
        return widths

    def refusing(self, widths: Widths, failing: Sequence[Case]) -> dict[str, Width] | None:
        """With the expressions refused that overflow in these cases, if some does in each."""
        for kind in (x for x in self._types if x.bits >= 32):
            texts = self._beyond(widths, failing).get(kind, ())
            refused = {**widths, **{x: kind._replace(refuses=True) for x in texts}}
            if texts and not self.failing(refused, failing):
                return refused
        return None
