"""The search for atoms and formulas, as rules use it: on a table's columns, and giving predicates.

A rule's terms are its columns and a few small constants, under the five operations of arithmetic.
A term's size is its number of operations.

Comparisons that no row tells apart may well differ on larger inputs. So each has a doubt, which is
small if it looks like one that a program tests. Only the values count, never the columns' names.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from algolearn import _search
from algolearn.files.arrays import Features
from algolearn.ir.expressions import And, Compare, Constant, Not, Operation, Or, Predicate, Term
from algolearn.rows import Indices, Mask
from algolearn.synthesis.evaluation import Values, evaluate, feature, truth
from algolearn.synthesis.terms.atoms import AtomTable, atoms_in, written_atoms
from algolearn.synthesis.terms.bank import Leaves, Production, TermBank
from algolearn.synthesis.terms.building import ONE, replaced
from algolearn.synthesis.terms.effort import WorkBudget
from algolearn.synthesis.terms.refinement import Refinement

Pairs = list[tuple[Term, Term]]

OPERATIONS = ("add", "subtract", "multiply", "divide", "modulo")
_GRAMMAR = [Production(function, "two", 0) for function in OPERATIONS]
_CONSTANTS = (1, 2, 3, 10)
# The terms that a bank keeps, and the pairs of terms that are compared.
_MOST_TERMS, _MOST_PAIRS = 600_000, 100_000_000
_ROWS, _ROUNDS, _TRIES = 12, 24, 12
# A column that only stands in for the constant 0 or 1, and that 1 itself.
_STAND_IN_DOUBT, _ONE_DOUBT = 4.0, 1.5
# An equality reads best where it fits: n % 2 == 0, not n % 2 < 1.
_RELATIONS = ("==", "!=", "<=", "<", ">=", ">")


def _bank(features: Features, leaves: Sequence[Term], operations: int) -> TermBank:
    given = Leaves(len(features), dict.fromkeys(leaves, 1), lambda x: evaluate(x, features)[0])
    return TermBank(given, _MOST_TERMS, WorkBudget(math.inf), False, _GRAMMAR, operations + 1)


def _predicate(test: Term) -> Predicate:
    assert isinstance(test, Operation)
    if test.function == "not":
        return Not(_predicate(test.operands[0]))
    if test.function in ("and", "or"):
        return (And if test.function == "and" else Or)(tuple(map(_predicate, test.operands)))
    return Compare(test.operands[0], test.function, test.operands[1])


class Comparisons:
    """The distinct sets of rows that comparisons of some pairs of terms pick out."""

    def __init__(self, pairs: Pairs, features: Features) -> None:
        values = {x: evaluate(x, features)[0] for x in dict.fromkeys(x for p in pairs for x in p)}
        bank = TermBank(Leaves(len(features), {}, values.get), 0, WorkBudget(math.inf), grammar=())
        self.terms = list(values)
        numbers = {term: (bank.store(term), _doubt(term, values[term])) for term in self.terms}
        given = [(numbers[left], numbers[right]) for left, right in pairs]
        native = _search.Atoms(bank.native, [(x, y, a + b) for (x, a), (y, b) in given])
        unordered = {term for term, own in values.items() if (own != own).any()}
        self.table = AtomTable(bank, native, unordered)

    def atom(self, number: int) -> Predicate:
        return _predicate(self.table.atom(number))

    def formulas(self, wanted: Mask, others: Mask, size: int) -> Iterator[Predicate]:
        """Those of this many atoms that hold on `wanted` and on none of `others`.

        The least doubtful comes first, then what twins of its atoms make of it, and then the rest.
        """
        if not (formulas := self.table.native.formulas(wanted, others, size, 0)):
            return
        yield _predicate(best := self.table.written(formulas[0]))
        for number in atoms_in(formulas[0]):
            own, *twins = self.table.twins(number)
            yield from (_predicate(replaced(best, {own: twin})) for twin in twins)
        yield from (_predicate(self.table.written(formula)) for formula in formulas[1:])


def _doubt(term: Term, values: Values) -> float:
    if isinstance(term, Constant):
        return _ONE_DOUBT * (term == ONE)
    return _STAND_IN_DOUBT * bool(values[0] in (0, 1) and (values == values[0]).all())


def derived_terms(features: Features, columns: Sequence[int]) -> list[Term]:
    """The terms of one operation that vary on these rows, and differ there."""
    bank = _bank(features, [*map(feature, columns), *map(Constant, _CONSTANTS)], 1).grown()
    numbers = np.array(bank.native.numbers(2), np.int64)
    return bank.terms(numbers[np.ptp(bank.native.values(numbers.tolist()), axis=1) > 0].tolist())


def separating_atoms(
    features: Features, columns: Sequence[int], wanted: Mask, size: int
) -> Iterator[Compare]:
    """Comparisons with this many operations that hold on just the wanted of these few rows."""
    leaves: list[Term] = [*map(feature, columns), *map(Constant, (0, *_CONSTANTS))]
    # The largest terms are too many to keep, and are worked out one by one.
    bank = _bank(features, leaves, max(size - 1, 1)).grown()
    for right in range(size // 2 + 1):
        costs = size - right + 1, right + 1
        found = _search.separating_at(bank.native, wanted, *costs, _MOST_PAIRS, _TRIES)
        atoms = [x for x in map(_predicate, written_atoms(bank, found)) if isinstance(x, Compare)]
        pairs = [(x.left, x.right) for x in atoms]
        yield from sorted(
            atoms, key=lambda x: (pairs.index((x.left, x.right)), _RELATIONS.index(x.relation))
        )


def misses(atom: Compare, features: Features, wanted: Mask) -> Mask:
    """The rows on which the comparison is not as wanted, or has no value."""
    valid = evaluate(atom.left, features)[1] & evaluate(atom.right, features)[1]
    return np.where(valid, truth(atom, features) != wanted, True)


def find_atom(
    features: Features, columns: Sequence[int], wanted: Mask, size: int
) -> Compare | None:
    """A comparison with this many operations in all that holds on just the wanted rows."""

    def propose(rows: Indices) -> list[Iterator[Compare]]:
        return [islice(separating_atoms(features[rows], columns, wanted[rows], size), _TRIES)]

    rng = np.random.default_rng(0)
    rows = [rng.permutation(np.flatnonzero(side))[:_ROWS] for side in (wanted, ~wanted)]
    fitting = Refinement(np.concatenate(rows), 3, _ROUNDS).fitting(
        propose, lambda atom: np.flatnonzero(misses(atom, features, wanted))
    )
    return next(fitting, None)
