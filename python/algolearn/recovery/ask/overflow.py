"""Finds what a compiled function does where its arithmetic overflows.

A program is learned from small numbers, on which C's arithmetic is Python's. Where the two then
part, each expression that leaves a type's range is tried wrapped to that type. One that no wrapping
accounts for is refused instead. Likewise, a sum with a product is tried with one rounding for both.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, NamedTuple

from algolearn.binaries.exploration import Case
from algolearn.binaries.inputs import size_of
from algolearn.recovery.ask.outcomes import CallOutcome, outcome_of
from algolearn.recovery.write.source import loaded

# Wrapping before one of these is the same as wrapping after it.
_MODULAR = (ast.Add, ast.Sub, ast.Mult, ast.LShift, ast.BitXor, ast.BitOr, ast.BitAnd)
# One block may deal with dozens of items, and an import with all of them.
_LINES_FOR_A_BLOCK, _LINES_FOR_AN_ITEM = 300, 20
_LINES = 2_000
_SAMPLE = 16
_PASSES = 4
_FUSINGS = 64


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


@dataclass(frozen=True)
class Fused:
    """A sum with a product on its left or right, which the processor rounds only once."""

    on_left: bool
    name = "fma"
    refuses = False
    definition = (
        "def fma(a, b, c):\n"
        "    if not abs(a * b + c) < 1e308:\n"
        "        return a * b + c\n"
        "    (p, q), (r, s) = a.as_integer_ratio(), b.as_integer_ratio()\n"
        "    t, u = c.as_integer_ratio()\n"
        "    return (p * r * u + t * q * s) / (q * s * u)\n"
    )

    def operands(self, node: Any) -> list[ast.expr] | None:
        if not isinstance(getattr(node, "op", None), ast.Add | ast.Sub):
            return None
        product, other = (node.left, node.right) if self.on_left else (node.right, node.left)
        match product:
            case ast.BinOp(a, ast.Mult(), b):
                operands = [a, b, other]
            case ast.BinOp(a, ast.Pow(), ast.Constant(2)):
                operands = [a, a, other]
            case _:
                return None
        if isinstance(node.op, ast.Sub):
            operands[2 * self.on_left] = ast.UnaryOp(ast.USub(), operands[2 * self.on_left])
        return operands


# By the text of an expression, or of an augmented assignment.
Widths = Mapping[str, Width | Fused]
_COMMON = (Width(32, True), Width(32, False), Width(64, True), Width(64, False))


def outcome_on(program: Callable[..., Any], case: Case) -> CallOutcome | None:
    lines = _LINES_FOR_A_BLOCK * case.blocks + _LINES_FOR_AN_ITEM * size_of(case.arguments)
    return outcome_of(program, case.arguments, _LINES + lines)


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
        if (width := widths.get(text)) is None:
            return node
        operands = width.operands(node) if isinstance(width, Fused) else [node]
        return ast.Call(ast.Name(width.name), operands, []) if operands else node

    lines = [x.encode() for x in source.splitlines()]
    nodes = _outermost(ast.parse(source), widths)
    for node in sorted(nodes, key=lambda x: (x.lineno, x.col_offset), reverse=True):
        first, last = node.lineno - 1, node.end_lineno - 1
        before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
        call = ast.unparse(_Wrapper(wrap).visit(node)).encode()
        # The call's closing bracket takes up any further lines.
        padding = (b"\n" + b" " * (len(before) - len(before.lstrip()))) * (last - first)
        lines[first : last + 1] = (before + call[:-1] + padding + call[-1:] + after).split(b"\n")
    text = b"\n".join(lines).decode() + "\n"
    needed = (x.definition for x in widths.values() if f"def {x.name}(" not in source)
    return "\n\n".join([text, *dict.fromkeys(needed)])


def fusings(source: str) -> Iterator[Widths]:
    """The ways in which its sums of products may be fused. Those that fuse the most come first."""
    options: dict[str, list[Fused | None]] = {}

    def note(text: str, node: ast.expr) -> ast.expr:
        if sides := [x for x in (Fused(True), Fused(False)) if x.operands(node)]:
            options[text] = [*sides, None]
        return node

    _Wrapper(note).visit(ast.parse(source))
    for choice in islice(product(*options.values()), _FUSINGS):
        yield {text: x for text, x in zip(options, choice, strict=True) if x}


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
        self._widths: Mapping[str, Width] = {}
        self._extremes: dict[str, list[int]] = {}

    def _value(self, text: str, value: Any) -> Any:
        if type(value) is not int:
            return value
        ends = self._extremes.setdefault(text, [value, value])
        ends[:] = min(ends[0], value), max(ends[1], value)
        return self._widths[text](value) if text in self._widths else value

    def failing(self, widths: Mapping[str, Width], cases: Sequence[Case]) -> list[Case]:
        self._widths = widths
        return [x for x in cases if not agrees(outcome_on(self._program, x), x)]

    def _beyond(self, widths: Mapping[str, Width], cases: Sequence[Case]) -> dict[Width, list[str]]:
        """For each type, the expressions that leave its range on these cases."""
        self._extremes = {}
        self.failing(widths, cases)
        found = defaultdict(list)
        for kind in self._types:
            for text, ends in self._extremes.items():
                if not all(map(kind.holds, ends)):
                    found[kind].append(text)
        return found

    def wrapping(self, failing: Sequence[Case], start: Mapping[str, Width]) -> dict[str, Width]:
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

    def refusing(
        self, widths: Mapping[str, Width], failing: Sequence[Case], ordinary: Sequence[Case]
    ) -> dict[str, Width] | None:
        """With what overflows in the `failing` cases refused, unless it does in `ordinary` ones."""
        usual = self._beyond(widths, ordinary)
        for kind in (x for x in self._types if x.bits >= 32):
            texts = [x for x in self._beyond(widths, failing)[kind] if x not in usual[kind]]
            refused = {**widths, **{x: kind._replace(refuses=True) for x in texts}}
            if texts and not self.failing(refused, failing):
                return refused
        return None
