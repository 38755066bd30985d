"""Which of two comparisons to believe, where the rows cannot tell them apart.

They may well differ on larger inputs. So each comparison has a doubt, which is small if it looks
like one that a program tests. Only the values count, never the names of the columns.
"""

from collections.abc import Sequence

import numpy as np

from algolearn.ir.expressions import Constant, Term
from algolearn.synthesis.evaluation import Values, compare

# People write `i < n` more often than `i <= m`. An order is safer than an equality: a loop that it
# ends does end.
RELATION_DOUBTS = {"<": 0.0, ">": 0.0, "<=": 1.0, ">=": 1.0, "==": 2.0, "!=": 2.0}


def pair_doubts(pairs: Sequence[tuple[Term, Term]], left: Values, right: Values) -> Values:
    """For each pair, from a row of values for each of its sides."""
    constant = np.array([isinstance(side, Constant) for _, side in pairs])
    stand_in = sum(
        compare(x, "==", x[:, :1]).all(axis=1) & ((x[:, 0] == 0) | (x[:, 0] == 1)) & ~c
        for x, c in ((left, np.zeros_like(constant)), (right, constant))
    )
    one = np.array([side == Constant(1) for _, side in pairs])
    return np.asarray(4.0 * stand_in + 1.5 * one)
