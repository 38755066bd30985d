"""The table of operators: what each costs, and what a search must know of it.

An operator goes by its name in the library. `ir/library.py` has its meaning under that name,
`ir/expressions.py` its spelling, and `cpp/search/operators.hpp` its meaning on many rows at once.
"""

from typing import NamedTuple

from algolearn.synthesis.terms.building import OPPOSITES


class Operator(NamedTuple):
    # What it adds to the cost of its operands. A variable costs 1.
    cost: int = 2
    # What makes it less likely than that in a condition. A program would sooner say
    # `x < 1 or y < 1` than `x * y < 1`, though that is shorter.
    surcharge: float = 0
    # It is so common with this constant that the constant comes free.
    idiom: int | None = None
    commutes: bool = False
    # Both lose digits, and so can imitate a branch, or be made to fit any few rows.
    rounds: bool = False
    reduces: bool = False


OPERATORS = {
    "add": Operator(1, idiom=1, commutes=True),
    "subtract": Operator(1, idiom=1),
    "multiply": Operator(surcharge=2, idiom=2, commutes=True),
    "divide": Operator(surcharge=3, idiom=2, rounds=True),
    "modulo": Operator(idiom=2, reduces=True),
    "true_divide": Operator(surcharge=4),
    "power": Operator(reduces=True),
    "maximum": Operator(surcharge=4, commutes=True),
    "minimum": Operator(surcharge=4, commutes=True),
    "bit_and": Operator(surcharge=2, commutes=True, reduces=True),
    "bit_or": Operator(surcharge=5, commutes=True, reduces=True),
    "bit_xor": Operator(surcharge=5, commutes=True, reduces=True),
    "shift_right": Operator(rounds=True),
    "math.gcd": Operator(reduces=True),
    "negate": Operator(surcharge=2),
    "absolute": Operator(surcharge=3),
    "math.sqrt": Operator(surcharge=6),
    **dict.fromkeys(("int", "round", "math.ceil"), Operator(surcharge=3, rounds=True)),
    # In a condition, a length is nearly as likely as a variable. Until a list has ties,
    # `a[i] == a[-1]` fits as well as `i + 1 >= len(a)` does, and it is the second that ends a loop.
    "length": Operator(1, surcharge=-1.9),
    **dict.fromkeys(("and", "or", "range", "ord"), Operator(1)),
    **dict.fromkeys(("load_cell", "make_tuple", "make_list", "not", *OPPOSITES), Operator(0)),
    **dict.fromkeys(("for", "keyword", "type_name", "isinstance"), Operator(0)),
}
_ANY_OTHER = Operator()


def operator_of(function: str) -> Operator:
    return OPERATORS.get(function, _ANY_OTHER)
