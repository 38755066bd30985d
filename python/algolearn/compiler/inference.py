"""The typing pass: which values each register may hold.

It runs all statements on sets of possible values, in any order, until no set grows. The result
decides each register's kind, and which terms are features. Were it ever too narrow, the machine
would fault on the value that does not fit: types make a program fast, and never change its answer.
"""

from collections import defaultdict
from collections.abc import Sequence

from algolearn.compiler.abstract_values import (
    CHARACTER,
    AbstractValues,
    AllocationSite,
    names_of,
    refined,
    sites,
    values_of,
)
from algolearn.compiler.flat_code import (
    Assign,
    Branch,
    Choose,
    Invoke,
    Return,
    Settle,
    Statement,
    is_truth_test,
    terms_read,
    tested,
)
from algolearn.compiler.typing_rules import TypingRules
from algolearn.compiler.unit import Routine, Unit
from algolearn.ir.expressions import (
    And,
    Compare,
    Constant,
    Operation,
    Or,
    Predicate,
    Term,
    Variable,
)
from algolearn.ir.types import ARRAY, BOOLEAN, INTEGER, VALUE, WIDE, Signature, fits, type_of

# How many containers within one another the use of a parameter may show.
_MOST_LEVELS = 4


class Types:
    """The types in a program whose parameters have these. Unknown parts count as integers."""

    def __init__(self, unit: Unit, signature: Signature) -> None:
        self._unit, self._rules = unit, TypingRules()
        self._registers: dict[str, AbstractValues] = defaultdict(set)
        self._constants: dict[int, AbstractValues] = {}
        self.arguments = [values_of(given) for given in signature]
        self._bind(unit.main, self.arguments)
        for _, statement in unit.setup.values():
            self._run(unit.main, statement)
        self._rules.grew = True
        while self._rules.grew:
            self._rules.grew = False
            for routine in unit.routines.values():
                for statement in routine.statements:
                    self._run(routine, statement)

    @property
    def unknowns_are_containers(self) -> bool:
        """Whether an unknown part of an argument is used as a container."""
        return self._rules.unknowns_are_containers

    def names(self, term: Term) -> frozenset[str]:
        """The types that the term's value may have. There is none if it never has a value."""
        return names_of(self._values(term))

    def kind(self, register: str) -> str:
        return _kind(self._registers[register])

    def result_kind(self, routine: Routine) -> str:
        return self.kind(_result(routine))

    def _run(self, routine: Routine, statement: Statement) -> None:
        flow, registers = self._rules.flow, self._registers
        match statement:
            case Assign(targets, values):
                for target, value in zip(targets, values, strict=True):
                    self._assign(target, self._values(value))
            case Choose(target, condition):
                flow(self._outcomes(condition), registers[target.name])
            case Settle(_, target):
                flow({"int", "bool"}, registers[target.name])
            case Invoke(name, arguments, result):
                callee = self._unit.routines[name]
                self._bind(callee, list(map(self._values, arguments)))
                if result:
                    flow(registers[_result(callee)], registers[result.name])
            case Return(value) if value:
                flow(self._values(value), registers[_result(routine)])
        if not isinstance(statement, Assign | Invoke):
            for term in terms_read(statement):
                read = self._values(term)
                if isinstance(statement, Branch | Choose):
                    self._rules.use_as_numbers(read)

    def _bind(self, routine: Routine, arguments: Sequence[AbstractValues]) -> None:
        for name, values in zip(routine.parameters, arguments, strict=True):
            self._rules.flow(values, self._registers[routine.register(name)])

    def _assign(self, target: Variable | Operation, values: AbstractValues) -> None:
        if isinstance(target, Variable):
            self._rules.flow(values, self._registers[target.name])
        else:
            operands = [values, *map(self._values, target.operands)]
            self._rules.apply(target.function.replace("load", "store"), target, operands)

    def _outcomes(self, condition: Predicate) -> AbstractValues:
        """The values that `and`, `or`, `not` or a comparison may give."""
        if isinstance(condition, And | Or):
            return set().union(*map(self._outcomes, condition.parts))
        if isinstance(condition, Compare) and is_truth_test(condition):
            return self._values(tested(condition))
        return {"bool"}

    def _values(self, term: Term) -> AbstractValues:
        match term:
            case Variable(name):
                return self._registers[name]
            case Constant(value):
                if id(value) not in self._constants:
                    self._constants[id(value)] = _constant_values(value)
                return self._constants[id(value)]
        return self._rules.apply(term.function, term, list(map(self._values, term.operands)))


def _result(routine: Routine) -> str:
    return routine.register("@result")


def _constant_values(value: object) -> AbstractValues:
    if type(value) is int and not fits(value):
        return {WIDE}
    if isinstance(value, str) and len(value) == 1:
        return {CHARACTER}
    return values_of(type_of(value), constant=True)


def _kind(values: AbstractValues) -> str:
    names = names_of(values)
    if names <= {"int"}:
        return INTEGER
    if names == {"bool"}:
        return BOOLEAN
    return ARRAY if names == {"list"} and all(map(_holds_integers, sites(values))) else VALUE


def _holds_integers(site: AllocationSite) -> bool:
    return not site.constant and names_of(site.items) <= {"int"}


def infer(unit: Unit, signature: Signature) -> tuple[Signature, Types]:
    """The signature with its unknown parts filled in from their use, and the types under it."""
    for _ in range(_MOST_LEVELS):
        types = Types(unit, signature)
        pairs = list(zip(signature, types.arguments, strict=True))
        complete = tuple(refined(given, values, last=True) for given, values in pairs)
        if not types.unknowns_are_containers:
            break
        signature = tuple(refined(given, values, last=False) for given, values in pairs)
    return complete, types
