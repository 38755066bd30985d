"""The bank of terms, which `cpp/search` builds from the cheapest up on a few rows.

This is its face in Python. It gives the bank its leaves and its grammar, and writes out the terms
that a search names by their numbers.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from algolearn import _search
from algolearn.files.snapshots import Unset
from algolearn.ir.expressions import Constant, Operation, Term, Variable, operations_in
from algolearn.limits import thread_count
from algolearn.synthesis.terms.building import TWO, joined, op, operands_of, plus
from algolearn.synthesis.terms.effort import WorkBudget
from algolearn.synthesis.terms.examples import Among, Between
from algolearn.synthesis.terms.guarded_execution import Failed
from algolearn.synthesis.terms.operators import operator_of
from algolearn.synthesis.terms.pricing import cost

MOST_COST = 12
_WORK_FOR_A_LEAF = 10_000
_WORK_FOR_A_VALUE = 80
# The native operators that the library has under another name.
_FUNCTIONS = {"truncate": "int", "parse": "int"} | {x: f"math.{x}" for x in ("gcd", "sqrt", "ceil")}


def _spelled(name: str, *operands: Term) -> Term:
    """The term that a native operator makes, as people write it."""
    match name, operands:
        case "square", (x,):
            return op("multiply", x, x) if isinstance(x, Variable) else op("power", x, TWO)
        case "whole_sqrt", _:
            return op("int", op("math.sqrt", *operands))
        case "multiply", (x, Constant() as factor):
            return op(name, factor, x)
        case "minimum" | "maximum", _:
            return joined(name, *operands)
    return op(_FUNCTIONS.get(name, name), *operands)


class Production(NamedTuple):
    """One way to make new terms, as `cpp/search/bank.hpp` defines it."""

    operator: str
    operands: str
    cost: int
    surcharge: float = 0
    constant: float = 0
    rounds: bool = False


def _production(name: str, operands: str = "one", constant: int = 0) -> Production:
    """Priced by the table of operators. An idiom, such as `2 * x` or `x * x`, has no surcharge."""
    x, fixed = Variable("x"), Constant(constant)
    given: dict[str, list[Term]] = {
        "one": [x],
        "then_constant": [x, fixed],
        "after_constant": [fixed, x],
    }
    term = _spelled(name, *given.get(operands, [x, x]))
    assert isinstance(term, Operation)
    price = cost(term) - (1 if operands in given else 2) + (operands == "two_leaves")
    idiom = constant or name in ("square", "whole_sqrt", "parse")
    surcharge = 0 if idiom else operator_of(term.function).surcharge
    rounds = any(operator_of(part.function).rounds for part in operations_in(term))
    return Production(name, operands, price, surcharge, constant, rounds)


# In the order in which they are tried. Cells come before them all.
GRAMMAR = (
    *map(_production, ("length", "ord", "largest", "smallest", "sum", "parse")),
    _production("add", "then_constant", 1),
    _production("subtract", "then_constant", 1),
    _production("multiply", "after_constant", 2),
    _production("divide", "then_constant", 2),
    _production("modulo", "then_constant", 2),
    *map(_production, ("negate", "absolute")),
    _production("shift_left", "after_constant", 1),
    *map(_production, ("square", "sqrt", "truncate", "whole_sqrt", "ceil", "round")),
    *(_production(x, "two") for x in ("add", "subtract", "multiply", "maximum", "minimum")),
    *(_production(x, "two") for x in ("modulo", "divide", "true_divide")),
    *(_production(x, "two") for x in ("bit_xor", "bit_and", "bit_or")),
    *(_production(x, "two_leaves") for x in ("shift_right", "shift_left", "power", "gcd")),
)


@dataclass
class Leaves:
    """The terms that banks start from, and their values on some rows.

    Of two with the same cost and values, the earlier one is used. No operation is made of `fixed`
    ones alone.
    """

    rows: int
    costs: Mapping[Term, int]
    values: Callable[[Term], Any]
    fixed: Collection[Term] = ()
    encoder: _search.Encoder = field(default_factory=lambda: _search.Encoder((Unset, Failed)))


class TermBank:
    """It works out `size` terms. A `partial` one keeps those that have no value on some rows."""

    def __init__(
        self,
        leaves: Leaves,
        size: int,
        budget: WorkBudget,
        partial: bool = False,
        grammar: Sequence[Production] = GRAMMAR,
        most_cost: int = MOST_COST,
    ) -> None:
        self.budget = budget
        self._leaves = leaves
        self._added: list[Term] = []
        self._levels = 0
        options = leaves.rows, size, most_cost, partial, thread_count(None), budget.spend
        self.native = _search.Bank(leaves.encoder, grammar, *options)

    def levels(self) -> Iterator[int]:
        """The cost of each level, once it has been built."""
        yield from range(1, self._levels + 1)
        while self.native.can_grow:
            level = self._levels + 1
            for leaf, price in self._leaves.costs.items():
                if price == level:
                    self._add(leaf, max(cost(leaf) - level, 0), built_upon=True)
            self._levels = level
            self.native.grow()
            yield level

    def grown(self) -> "TermBank":
        for _ in self.levels():
            pass
        return self

    def store(self, leaf: Term) -> int:
        """The number of a term that is only to be compared."""
        return self._add(leaf, 0, built_upon=False)

    def target(self, wanted: Iterable[Any]) -> _search.Target:
        ranges = [
            [(x.low, x.high)]
            if isinstance(x, Between)
            else [(y, y) for y in (x.values if isinstance(x, Among) else [x])]
            for x in wanted
        ]
        return _search.Target(self._leaves.encoder, ranges)

    def terms(self, numbers: Iterable[int]) -> list[Term]:
        return [self.written(self.native.tree(number)) for number in numbers]

    def written(self, tree: Any) -> Term:
        match tree:
            case int():
                return self._added[tree]
            case "constant", value:
                return Constant(value)
            case "add", operand, ("constant", amount) if amount <= 0:
                return plus(self.written(operand), amount)
        return _spelled(tree[0], *map(self.written, tree[1:]))

    def _add(self, leaf: Term, surcharge: float, built_upon: bool) -> int:
        leaves = self._leaves
        self.budget.spend(_WORK_FOR_A_LEAF + _WORK_FOR_A_VALUE * leaves.rows)
        plain = isinstance(leaf, Variable) or bool(operands_of(leaf, "load_cell"))
        kind = surcharge, leaf in leaves.fixed, plain, built_upon
        self._added.append(leaf)
        return self.native.add_leaf(
            leaves.encoder, len(self._added) - 1, leaves.values(leaf), *kind
        )
