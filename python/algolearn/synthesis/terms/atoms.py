"""Tables of atoms, and the formulas that `cpp/search` finds over them, written out as terms.

An atom compares two of a bank's terms, or tests one. Its doubt is its cost, with a little more or
less for how likely a program is to have it.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from algolearn import _search
from algolearn.ir.expressions import Constant, Term
from algolearn.rows import Mask
from algolearn.synthesis.terms.bank import TermBank
from algolearn.synthesis.terms.building import NONE, joined, negated, op
from algolearn.synthesis.terms.coincidence import threshold

# Each part's atoms, and whether `and` joins it to the parts after it. Two are joined the other way.
Formula = Sequence[tuple[Sequence[int], bool]]

_RELATIONS = {"less": "<", "greater": ">", "equal": "==", "at_most": "<=", "at_least": ">="}
_RELATIONS |= {"member": "is_member"}


class AtomTable:
    """Atom 2k + 1 is the opposite of atom 2k. The `unordered` terms may be NaN."""

    def __init__(
        self, bank: TermBank, native: _search.Atoms, unordered: Collection[Term] = ()
    ) -> None:
        self._bank = bank
        self._unordered = unordered
        self.native = native
        self.doubts = native.doubts

    @classmethod
    def of(cls, bank: TermBank, pairs: int, wanted: Mask, ceiling: float = math.inf) -> "AtomTable":
        """All kinds of atom with a doubt under `ceiling`, and about this many comparisons."""
        return cls(bank, _search.Atoms(bank.grown().native, pairs, wanted, ceiling))

    def atom(self, number: int) -> Term:
        return written_atoms(self._bank, self.native.twins(number, False), self._unordered)[0]

    def twins(self, number: int) -> list[Term]:
        """The atom, and then those that no row tells from it."""
        return written_atoms(self._bank, self.native.twins(number, True), self._unordered)

    def written(self, formula: Formula) -> Term:
        (atoms, conjunction), *rest = formula
        outer, inner = ("and", "or") if conjunction else ("or", "and")
        part = joined(inner, *map(self.atom, atoms))
        return joined(outer, part, self.written(rest)) if rest else part

    def price(self, formula: Formula) -> float:
        atoms = atoms_in(formula)
        return float(sum(self.doubts[k] for k in atoms)) + len(atoms) - 1


def atoms_in(formula: Formula) -> list[int]:
    return [number for atoms, _ in formula for number in atoms]


def written_atoms(
    bank: TermBank, atoms: Iterable[tuple[str, bool, list[Any]]], unordered: Collection[Term] = ()
) -> list[Term]:
    found = []
    for test, is_negated, trees in atoms:
        operands = list(map(bank.written, trees))
        atom = _atom(test, operands)
        total_order = not any(x in unordered for x in operands)
        found.append(negated(atom, total_order=total_order) if is_negated else atom)
    return found


def _atom(test: str, operands: Sequence[Term]) -> Term:
    match test, operands:
        case "truth", (term,):
            return term
        case "above", (term, Constant(low), Constant(high)):
            return threshold(term, ">", low, high)
        case "below", (term, Constant(high), Constant(low)):
            return threshold(term, "<", -high, -low)
        case "equal", (x, y) if NONE in (x, y):
            return op("identical", x if y == NONE else y, NONE)
    return op(_RELATIONS[test], *operands)
