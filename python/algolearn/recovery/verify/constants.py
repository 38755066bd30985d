"""Finds how far the constants of a part could move without a run objecting.

Rounding hides the last digits of a constant, and a staircase such as `(x + 999) // 1000` shows its
steps only from both sides. Every value that the runs allow lies between those of a few extreme
terms, so a guard need only compare these.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from algolearn.ir.expressions import Constant, Operation, Term, subterms
from algolearn.recovery.verify.parts import Part, Role
from algolearn.recovery.verify.trial import Trial
from algolearn.synthesis.pieces.constants import printed_places
from algolearn.synthesis.terms.building import OPPOSITES, TWO, op, operands_of, plus, replaced
from algolearn.synthesis.words.open_cases import OpenCase

# A constant that could move further than this many units of its last digit is not bounded at all.
_FURTHEST = 1 << 20
_MOST_DIVISORS = 1000
# A mask, a shift or a base has no last digit. `open_cases` says which of a mask's bits are open.
_NO_AMOUNTS = ("bit_and", "bit_xor", "shift_left", "shift_right", "int")


def extreme_terms(trial: Trial, part: Part) -> list[Term]:
    if part.role is Role.ITEMS:
        return []
    terms = [*_one_at_a_time(trial, part), *(_staircases(trial, part) if not part.is_test else ())]
    return [x for x in dict.fromkeys(terms) if x != part.term]


def unseen_wraps(trial: Trial, part: Part) -> Iterator[OpenCase]:
    """A sum that stayed below the modulus at which another wraps may wrap there too."""
    if not _is_running_sum(part, part.term) or {*map(type, trial.rows[part].wanted)} != {int}:
        return
    for other in trial.rows:
        match other.term:
            case Operation("modulo" | "bit_and" as how, (total, Constant(int(number)))):
                modulus = number + (how == "bit_and")
                if _is_running_sum(other, total) and max(trial.rows[part].wanted) < modulus:
                    test = op(">=", part.term, Constant(modulus))
                    yield OpenCase(test, f"no run shows whether this sum too wraps at {modulus}")


def _is_running_sum(part: Part, term: Term) -> bool:
    """Whether it adds to the part's own variable, and does more than count."""
    summands = operands_of(term, "add")
    return part.assigned in summands and not any(isinstance(x, Constant) for x in summands)


def _one_at_a_time(trial: Trial, part: Part) -> Iterator[Term]:
    for sign in (1, -1):
        for position, nearest in enumerate(_moved(part.term, sign)):
            if trial.objectors(part, nearest):
                continue
            allowed, refused = 1, _FURTHEST
            while refused - allowed > 1:
                steps = min(2 * allowed, (allowed + refused) // 2)
                term = _moved(part.term, sign * steps)[position]
                objects = trial.objectors(part, term)
                allowed, refused = (allowed, steps) if objects else (steps, refused)
            yield _moved(part.term, sign * allowed)[position]


def _moved(term: Term, steps: int, is_compared: bool = False) -> list[Term]:
    """Each with one constant changed in its last digit. Thresholds have their margins instead."""
    if not isinstance(term, Operation):
        return []
    function, operands = term.function, term.operands
    moved: list[Term] = []
    if function == "divide" and isinstance(operands[1], Constant) and operands[1] != TWO:
        # A staircase has a phase, even where that is 0. Halving has just one other, as a rival.
        moved.append(op(function, plus(operands[0], steps), operands[1]))
    has_margin = function in OPPOSITES or (is_compared and function in ("add", "subtract"))
    for k, operand in enumerate(operands):
        others = _moved(operand, steps, function in OPPOSITES)
        value: Any = (
            None if has_margin or function in _NO_AMOUNTS else getattr(operand, "value", None)
        )
        if type(value) in (int, float) and value not in (-1, 0, 1, 2) and abs(value) < 1e15:
            digits = printed_places(value)
            others = [Constant(round(value + steps * 10**-digits, digits))]
        moved += (op(function, *operands[:k], x, *operands[k + 1 :]) for x in others)
    return moved


def _staircases(trial: Trial, part: Part) -> Iterator[Term]:
    """A divisor can move further if the phase moves with it."""
    for staircase in subterms(part.term):
        match staircase:
            case Operation("divide", (dividend, Constant(int() as divisor))) if divisor > 2:
                values = set(trial.rows[part].examples.values(dividend))
                if set(map(type, values)) == {int}:
                    for other, phase in _corners(sorted(values), divisor):
                        term = op("divide", plus(dividend, phase), Constant(other))
                        yield replaced(part.term, {staircase: term})


def _corners(values: Sequence[int], divisor: int) -> list[tuple[int, int]]:
    """The divisors and phases that keep these values' quotients, and put some step furthest off."""
    highest = {x // divisor: x for x in values}
    lowest = {x // divisor: x for x in reversed(values)}

    def phases(other: int) -> range:
        least = max(step * other - x for step, x in lowest.items())
        return range(least, min((step + 1) * other - x for step, x in highest.items()))

    sides = (range(divisor, 0, -1)[:_MOST_DIVISORS], range(divisor, divisor + _MOST_DIVISORS))
    divisors = [x for side in sides for x in takewhile(phases, side)]
    allowed = [(x, phases(x)[end]) for x in divisors for end in (0, -1)]
    if len(set(allowed)) == 1:
        return []
    corners: dict[tuple[int, int], None] = {}
    for step in (*lowest, max(lowest) + 1):
        starts = {step * other - phase: (other, phase) for other, phase in allowed}
        corners |= dict.fromkeys(starts[end(starts)] for end in (min, max))
    return list(corners)
