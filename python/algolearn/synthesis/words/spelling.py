"""Writes fixed-width operations as terms over Python's integers.

A term is a tree, so it cannot go round a loop, or use a value twice without working it out twice.
A `Helper` can. It is a small function that a term applies, and that the source defines by name.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.synthesis.terms.building import ONE, ZERO, op, operands_of, plus
from algolearn.synthesis.terms.pricing import BITS_PER_COST, cost

WORD = Variable("word")


@dataclass(frozen=True, repr=False)
class Helper:
    """Each step is assigned to the first parameter so many times. That one is then the result."""

    name: str
    steps: tuple[tuple[Term, int], ...]
    parameters: tuple[Variable, ...] = (WORD,)
    # In place of steps, a Python expression that no term can state. It is never a user's text.
    text: str = ""

    @classmethod
    def written(cls, name: str, parameters: str, text: str) -> "Helper":
        return cls(name, (), tuple(map(Variable, parameters.split(", "))), text)

    def __call__(self, *arguments: Term) -> Term:
        return op("apply", Constant(self), *arguments)

    def __repr__(self) -> str:
        """As a Python expression, so that a term which applies it runs wherever it is put."""
        return self._source

    @cached_property
    def _source(self) -> str:
        first = self.parameters[0]
        clauses = "".join(
            f"{f' for _ in range({times})' if times > 1 else ''} for {first} in [{step}]"
            for step, times in self.steps
        )
        names = ", ".join(map(str, self.parameters))
        body = self.text or f"[{first} for {first} in [{first}]{clauses}][-1]"
        return f"(lambda {names}: {body})"


def law_bits(term: Term) -> int:
    """What it takes to write a term down, with each bit of the constants that were solved for."""
    constants = [x.value for x in subterms(term) if isinstance(x, Constant)]
    steps = (step for x in constants if isinstance(x, Helper) for step, _ in x.steps)
    constants += (x.value for step in steps for x in subterms(step) if isinstance(x, Constant))
    # A mask, or a power of two, says no more than its width.
    solved = {x for x in constants if type(x) is int and x & x + 1 and x & x - 1}
    return BITS_PER_COST * cost(term) + sum(x.bit_length() for x in solved)


def ones(width: int) -> int:
    return (1 << width) - 1


def shifted(term: Term, places: int) -> Term:
    """To the left, or to the right if `places` is negative."""
    if not places:
        return term
    return op("shift_left" if places > 0 else "shift_right", term, Constant(abs(places)))


def masked(term: Term, mask: int) -> Term:
    return op("bit_and", term, Constant(mask))


def xor(*parts: Term) -> Term:
    return chained("bit_xor", parts)


def chained(function: str, parts: Iterable[Term]) -> Term:
    """The parts that are not 0, joined by an operator."""
    return reduce(lambda x, y: op(function, x, y), [x for x in parts if x != ZERO] or [ZERO])


def as_signed(term: Term, width: int) -> Term:
    """What a signed integer of this width holds of the value."""
    sign = Constant(1 << width - 1)
    step = op("subtract", xor(masked(WORD, ones(width)), sign), sign)
    if operands_of(term, "bit_and")[1:] == (Constant(ones(width)),):
        term = operands_of(term, "bit_and")[0]
    # The machine lets a product pass 64 bits only if its mask stands in the same expression.
    return Helper(f"int{width}", ((step, 1),))(masked(term, ones(width)) if width > 32 else term)


def rotated(term: Term, places: Term, width: int, left: bool = True) -> Term:
    """Of a value that is not negative and fits the width."""
    count = Variable("count")
    there, back = ("shift_left", "shift_right")[:: 1 if left else -1]
    rest = op("subtract", Constant(width), count)
    step = masked(op("bit_or", op(there, WORD, count), op(back, WORD, rest)), ones(width))
    return Helper(f"rot{'l' if left else 'r'}{width}", ((step, 1),), (WORD, count))(term, places)


def rotated_by(term: Term, places: int, width: int) -> Term:
    """To the left by so many places, which is written the short way round."""
    places %= width
    return rotated(term, Constant(min(places, width - places)), width, left=2 * places <= width)


def xorshift(places: int, width: int) -> Term:
    part = shifted(WORD, places)
    return xor(WORD, masked(part, ones(width)) if places > 0 else part)


def in_steps(name: str, start: Term, steps: Sequence[Term]) -> Term:
    """Each step reads the value of the one before it as `WORD`."""
    return Helper(name, tuple((step, 1) for step in steps))(start)


def parity(term: Term) -> Term:
    return op("bit_and", op(".bit_count", term), ONE)


def weighted_sum(weights: Sequence[int], parts: Sequence[Term], offset: int = 0) -> Term:
    pairs = sorted((x for x in zip(weights, parts, strict=True) if x[0]), key=lambda x: x[0] < 0)
    if len(pairs) > 1 and len({weight for weight, _ in pairs}) == 1 and pairs[0][0] != 1:
        pairs = [(pairs[0][0], chained("add", (part for _, part in pairs)))]
    total: Term = ZERO
    if offset and pairs and pairs[0][0] < 0:
        total, offset = Constant(offset), 0
    for weight, part in pairs:
        scaled = part if abs(weight) == 1 else op("multiply", Constant(abs(weight)), part)
        if total == ZERO:
            total = scaled if weight > 0 else op("negate", scaled)
        else:
            total = op("add" if weight > 0 else "subtract", total, scaled)
    return plus(total, offset)


def _truncating(name: str, function: str, negative: Operation) -> Helper:
    a, b = Variable("a"), Variable("b")
    size = op(function, op("absolute", a), op("absolute", b))
    return Helper(name, ((op("choose", negative, op("negate", size), size), 1),), (a, b))


_IS_NEGATIVE = [op("<", Variable(name), ZERO) for name in "ab"]
# C rounds a quotient toward 0, so its remainder has the sign of the dividend.
c_quotient = _truncating("c_div", "divide", op("!=", *_IS_NEGATIVE))
c_remainder = _truncating("c_rem", "modulo", _IS_NEGATIVE[0])
