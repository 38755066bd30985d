"""Gives each term a cost: about how much it takes to write the term down.

Many terms fit the same rows, and the cheapest is believed. So what programs often have, such as a
cell or `+ 1`, costs little, and a rare operation or an odd constant costs more.
"""

import math
from functools import lru_cache
from typing import Any

from algolearn.ir.expressions import Constant, Operation, Term
from algolearn.synthesis.terms.operators import operator_of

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
        operator = operator_of(term.function)
        price = operator.cost + sum(map(cost, term.operands))
        constants = (x.value for x in term.operands if isinstance(x, Constant))
        price -= operator.idiom is not None and operator.idiom in constants
        return max(price, 1)
    return constant_cost(term.value) if isinstance(term, Constant) else 1
