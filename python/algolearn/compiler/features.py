"""Chooses the features: the numbers in memory that traces show, named after the source.

They are each variable, each cell that the code indexes, and each operand of a condition. So they
always determine the branch. Numbers cannot settle a comparison of anything else, such as lists
or None, so there the comparison's own answer is a feature.
"""

from collections import Counter
from dataclasses import dataclass

from algolearn.compiler.abstract_values import CHARACTER, STRINGS
from algolearn.compiler.codegen import CodeGenerator
from algolearn.compiler.flat_code import is_truth_test, tested
from algolearn.compiler.unit import fresh_name
from algolearn.ir.algebra import Code, Instruction
from algolearn.ir.expressions import (
    Compare,
    Constant,
    Operation,
    Predicate,
    Term,
    Variable,
    is_pure,
    map_comparisons,
    operations_in,
    variables,
)
from algolearn.ir.graph import Property
from algolearn.ir.origins import Spelling
from algolearn.ir.types import CONTAINERS, NUMBERS, WIDE


@dataclass(frozen=True)
class _PendingProperty:
    position: int
    owner: str | None
    name: str
    feature: bool
    real: bool


class FeatureTable:
    """Until all are known, a property goes by its position."""

    def __init__(self, codegen: CodeGenerator) -> None:
        self._codegen, self._names = codegen, codegen.types.names
        self._entries: dict[Code, _PendingProperty] = {}
        # Where the answers of comparisons are kept, by the identity of the comparison.
        self.settled: dict[int, str] = {}
        self.function = ""
        # Each function and text that stands for some code, with its number if that is constant.
        self._spellings: dict[tuple[str, str, Code], int | None] = {}
        # The order in which the program first computes them.
        self._order: dict[Code, int] = {}

    def add(
        self,
        code: Code,
        name: str,
        *,
        own: bool = True,
        feature: bool = True,
        real: bool = False,
        spelled: bool = True,
    ) -> Variable:
        entry = _PendingProperty(
            len(self._entries), self.function if own else None, name, feature, real
        )
        if feature and spelled:
            self._spell(entry.owner or "", name, code)
        return Variable(str(self._entries.setdefault(code, entry).position))

    def _spell(self, function: str, text: str, code: Code, number: int | None = None) -> None:
        self._spellings[function, text, code] = number
        self._order.setdefault(code, len(self._order))

    def note_store(self, register: str) -> None:
        """An operand that waits in a temporary is computed here, ahead of its condition."""
        self._order.setdefault((Instruction("load", register),), len(self._order))

    def offer(self, term: Term, name: str, spelled: bool = True) -> None:
        """Make the term a feature if it may be a number, or is a character."""
        names = self._names(term)
        if names == {CHARACTER} or not names or _is_shown(names):
            self._feature(term, name, spelled)

    def offer_cells(self, term: Term) -> None:
        for part in operations_in(term):
            if part.function == "load_cell" and part.text and is_pure(part):
                # Format 1 has no feature for a cell whose index needs a call or a condition.
                staged = any("@" in x and ".value@" not in x for x in variables(part))
                self.offer(part, part.text, spelled=not staged)

    def _feature(self, term: Term, name: str, spelled: bool = True) -> Variable:
        code, names = self._codegen.push(term), self._names(term)
        if names == {CHARACTER}:
            code += (Instruction("ord", None, term.line),)
        return self.add(code, name, real="float" in names, spelled=spelled)

    def predicate(self, condition: Predicate) -> Predicate:
        """The condition over features."""
        return map_comparisons(condition, self._comparison)

    def _comparison(self, test: Compare) -> Compare:
        answer = self.answer(test)
        if answer is None:
            left = tested(test) if is_truth_test(test) else test.left
            return Compare(self._operand(left), test.relation, self._operand(test.right), test.line)
        code, name = answer
        if id(test) in self.settled:
            if code[-1].op == "length":
                # The plain name stands for the present length, wherever it occurs.
                self.add(code, name)
                name = f"earlier({name})"
            code = self._codegen.load(self.settled[id(test)], test.line)
        negated = _is_answered(test) and test.relation == "=="
        return Compare(self.add(code, name), "==" if negated else "!=", 0, test.line)

    def answer(self, test: Compare) -> tuple[Code, str] | None:
        """The code and the name of the one feature of a test that does not compare numbers."""
        push, line = self._codegen.push, test.line
        if is_truth_test(test):
            value = tested(test)
            names = self._names(value)
            if names <= NUMBERS:
                return None
            self._offer_operand(value)
            if names <= CONTAINERS | STRINGS:
                return (*push(value), Instruction("length", None, line)), f"len({value.text})"
            return push(test.left), f"bool({value.text})"
        if _is_answered(test):
            self.offer_cells(test.left)
            return push(test.left), test.left.text
        names = self._names(test.left) | self._names(test.right)
        # To order None is a fault, so that the 0 which traces show for it never decides anything.
        numeric = NUMBERS if test.relation in ("==", "!=") else NUMBERS | {"none"}
        if names == {CHARACTER} or names <= numeric:
            return None
        self._offer_operand(test.left)
        self._offer_operand(test.right)
        code = (*push(test.left), *push(test.right), Instruction(test.relation, None, line))
        return code, f"{test.left.text}{test.relation}{test.right.text}"

    def _offer_operand(self, term: Term) -> None:
        """An operand that may be a number is a feature, even if it does not settle the test."""
        if _is_shown(self._names(term)):
            self._operand(term)
        else:
            self.offer_cells(term)

    def _operand(self, term: Term) -> Term:
        match term:
            case Constant(int() | float() | str() as value):
                number = ord(value) if isinstance(value, str) else +value
                # Learners compare every feature with 0 and 1. Any other constant needs a column.
                if number not in (0, 1):
                    code = self._codegen.push(Constant(number, line=term.line))
                    self.add(code, repr(value), own=False, real=isinstance(number, float))
                # A text such as `i.stop` names a loop's bound, and is no expression of the source.
                if isinstance(number, int) and term.text and "." not in term.text:
                    self._spell(self.function, term.text, (), number)
                return Constant(number)
        self.offer_cells(term)
        return self._feature(term, term.text)

    def properties(self) -> dict[str, Property]:
        """The properties in order. A name says its function only if another function has it too."""
        users = Counter(name for _, name in {(x.owner, x.name) for x in self._entries.values()})
        named: dict[str, Property] = {}
        for code, entry in self._entries.items():
            shared = entry.owner and users[entry.name] > 1
            name = f"{entry.owner}.{entry.name}" if shared else entry.name
            named[fresh_name(name, named)] = Property(code, entry.feature, real=entry.real)
        return named

    def spellings(self) -> tuple[Spelling, ...]:
        names = list(self.properties())
        first_texts: dict[tuple[tuple[str, object], ...], str] = {}
        found = []
        for key in sorted(self._spellings, key=lambda key: self._order[key[2]]):
            function, text, code = key
            if (number := self._spellings[key]) is not None:
                found.append(Spelling(function, text, number, True))
                continue
            # Unlike instructions, these compare True and 1 as equal.
            steps = tuple((x.op, +x.argument if x.argument in (0, 1) else str(x)) for x in code)
            first = first_texts.setdefault(steps, text) == text
            found.append(Spelling(function, text, names[self._entries[code].position], first))
        return tuple(found)


def _is_shown(names: frozenset[str]) -> bool:
    """Whether it may be a number, and is never one that a feature would have to round."""
    return bool(names & NUMBERS) and WIDE not in names


def _is_answered(test: Compare) -> bool:
    """Whether the test is `in` or `is`, which a function of the library answers."""
    return isinstance(test.left, Operation) and test.left.function in ("is_member", "identical")
