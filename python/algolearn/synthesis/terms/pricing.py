"""Gives each term a cost: about how much it takes to write the term down.

Many terms fit the same rows, and the cheapest is believed. So what programs often have, such as a
cell or `+ 1`, costs little, and a rare operation or an odd constant costs more.
"""

import math
from functools import lru_cache
from typing import Any

from algolearn.ir.expressions import Constant, Operation, Term
from algolearn.synthesis.terms.building import OPPOSITES

# What an operation adds to the cost of its operands, if not 2. A variable costs 1.
_COSTS = {"load_cell": 0, "make_tuple": 0, "make_list": 0, "not": 0, "for": 0, "keyword": 0}
_COSTS |= {"type_name": 0, "isinstance": 0}
_COSTS |= dict.fromkeys(("add", "subtract", "length", "and", "or", "range", "ord"), 1)
_COSTS |= dict.fromkeys(OPPOSITES, 0)
# These are so common that the constant comes free.
_FREE_CONSTANTS = {("add", 1), ("subtract", 1), ("multiply", 2), ("divide", 2), ("modulo", 2)}
# A unit of cost says about this many bits.
BITS_PER_COST = 3


def constant_cost(value: Any) -> int:
    if value is None or value in (0, 1, 2, -1):
        return 1
    return 2 if isinstance(value, str) or value in (3, 10, math.inf, -math.inf) else 3


@lru_cache(maxsize=1 << 14)
def cost(term: Term) -> int:
    """How much it takes to write the term down. Of two that fit, the cheaper one is believed."""
    if isinstance(term, Operation):
        function, operands = term.function, term.operands
        price = operation_cost(function) + sum(map(cost, operands))
        constants = (x.value for x in operands if isinstance(x, Constant))
        if any((function, value) in _FREE_CONSTANTS for value in constants):
            price -= 1
        return max(price, 1)
    return constant_cost(term.value) if isinstance(term, Constant) else 1


def operation_cost(function: str) -> int:
    return _COSTS.get(function, 2)
