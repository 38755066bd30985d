"""The one expression language, which the compiler, graphs, rules and recovery share.

A term has a value: it is a constant, a variable, or a function of the library applied to terms. A
predicate is true or false: it compares terms, or joins predicates by and, or and not. Both print as
Python and mean what that Python means. What a variable names depends on who reads it: a register
within the compiler, and a property or a feature in a graph or a rule.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from algolearn.errors import GraphError
from algolearn.ir.forms import form
from algolearn.ir.library import LIBRARY, PURE, RELATIONS
from algolearn.ir.origins import Line
from algolearn.ir.types import fits

# The library's function for each operator of Python's syntax.
BINARY_OPERATORS: dict[type[ast.operator], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "true_divide",
    ast.FloorDiv: "divide",
    ast.Mod: "modulo",
    ast.Pow: "power",
    ast.BitAnd: "bit_and",
    ast.BitOr: "bit_or",
    ast.BitXor: "bit_xor",
    ast.LShift: "shift_left",
    ast.RShift: "shift_right",
}
UNARY_OPERATORS: dict[type[ast.unaryop], str] = {
    ast.USub: "negate",
    ast.UAdd: "positive",
    ast.Invert: "invert",
}
_OPPOSITE = {"<": ">=", "<=": ">", "==": "!=", "!=": "==", ">": "<=", ">=": "<"}


@dataclass(frozen=True, kw_only=True)
class _Sourced:
    """Where the source has the expression, and how it names it. Neither counts for equality."""

    line: Line | None = field(default=None, compare=False, repr=False)
    text: str = field(default="", compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class Constant(_Sourced):
    value: Any

    # To Python, 1, 1.0 and True are equal, and so are 0.0 and -0.0.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(repr(self.value))

    def __str__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class Variable(_Sourced):
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Operation(_Sourced):
    function: str
    operands: tuple["Term", ...]

    def __str__(self) -> str:
        return ast.unparse(syntax(self))

    # A search looks a term up many times, and hashing it walks the whole tree.
    def __hash__(self) -> int:
        if (known := vars(self).get("_hash")) is None:
            known = vars(self)["_hash"] = hash((self.function, self.operands))
        return int(known)

    # A text has another hash in another process.
    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_hash"}


Term = Constant | Variable | Operation


@dataclass(frozen=True, init=False)
class Compare:
    """A side may be given as a variable's name, or as a number."""

    left: Term
    relation: str
    right: Term
    line: Line | None = field(compare=False, repr=False)

    def __init__(
        self,
        left: Term | str | float,
        relation: str,
        right: Term | str | float,
        line: Line | None = None,
    ) -> None:
        if not isinstance(relation, str) or relation not in RELATIONS:
            raise GraphError(f"unknown relation {relation!r}")
        vars(self).update(left=_term(left), relation=relation, right=_term(right), line=line)

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"


def _term(side: object) -> Term:
    if isinstance(side, Term):
        return side
    if isinstance(side, str):
        return Variable(side)
    if isinstance(side, float) or (isinstance(side, int) and fits(side)):
        return Constant(side)
    raise GraphError(f"{side!r} is neither a property's name, a float nor a 64-bit integer")


@dataclass(frozen=True)
class And:
    parts: tuple["Predicate", ...]

    def __str__(self) -> str:
        return " and ".join(f"({p})" if isinstance(p, Or) else str(p) for p in self.parts)


@dataclass(frozen=True)
class Or:
    parts: tuple["Predicate", ...]

    def __str__(self) -> str:
        return " or ".join(map(str, self.parts))


@dataclass(frozen=True)
class Not:
    part: "Predicate"

    def __str__(self) -> str:
        return f"not ({self.part})"


Predicate = Compare | And | Or | Not
ALWAYS = Compare(0, "==", 0)


def all_of(parts: Sequence[Predicate]) -> Predicate:
    return parts[0] if len(parts) == 1 else And(tuple(parts))


def any_of(parts: Sequence[Predicate]) -> Predicate:
    return parts[0] if len(parts) == 1 else Or(tuple(parts))


def syntax(term: Term) -> ast.expr:
    """The term in Python's syntax, with each variable's name as it stands."""
    match term:
        case Variable(name):
            return ast.Name(name)
        case Constant(int() | float() as value) if repr(value).startswith("-"):
            return ast.UnaryOp(ast.USub(), ast.Constant(-value))
        case Constant(value):
            return ast.Constant(value)
    operands = list(map(syntax, term.operands))
    for binary, function in BINARY_OPERATORS.items():
        if function == term.function:
            return ast.BinOp(operands[0], binary(), operands[1])
    for unary, function in UNARY_OPERATORS.items():
        if function == term.function:
            return ast.UnaryOp(unary(), operands[0])
    written: ast.expr = form(term.function, operands)
    return written


def value_of(term: Term, read: Callable[[str], Any]) -> Any:
    """The term by the library's definitions, which the machine is tested against."""
    match term:
        case Constant(value):
            return value
        case Variable(name):
            return read(name)
    return LIBRARY[term.function].definition(*(value_of(part, read) for part in term.operands))


def holds(predicate: Predicate, read: Callable[[str], Any]) -> bool:
    """`read` gives a variable's value. Parts that short-circuiting skips are not read."""
    match predicate:
        case And(parts):
            return all(holds(part, read) for part in parts)
        case Or(parts):
            return any(holds(part, read) for part in parts)
        case Not(part):
            return not holds(part, read)
    left, right = value_of(predicate.left, read), value_of(predicate.right, read)
    return bool(RELATIONS[predicate.relation](left, right))


def subterms(term: Term) -> Iterator[Term]:
    """The term and all within it, in the order in which they are computed."""
    if isinstance(term, Operation):
        for operand in term.operands:
            yield from subterms(operand)
    yield term


def operations_in(term: Term) -> Iterator[Operation]:
    return (part for part in subterms(term) if isinstance(part, Operation))


def is_pure(term: Term) -> bool:
    """Whether computing the term neither changes a container nor makes one."""
    return all(LIBRARY[part.function].effect == PURE for part in operations_in(term))


def comparisons(predicate: Predicate) -> Iterator[Compare]:
    match predicate:
        case Compare():
            yield predicate
        case Not(part):
            yield from comparisons(part)
        case And(parts) | Or(parts) if isinstance(parts, tuple) and parts:
            for part in parts:
                yield from comparisons(part)
        case _:
            raise GraphError(f"{predicate!r} is not a predicate")


def sides(predicate: Predicate) -> list[Term]:
    """The terms that the predicate compares."""
    return [side for test in comparisons(predicate) for side in (test.left, test.right)]


def variables(*terms: Term) -> list[str]:
    return [part.name for term in terms for part in subterms(term) if isinstance(part, Variable)]


def map_comparisons(predicate: Predicate, change: Callable[[Compare], Predicate]) -> Predicate:
    match predicate:
        case And(parts) | Or(parts):
            return type(predicate)(tuple(map_comparisons(part, change) for part in parts))
        case Not(part):
            return Not(map_comparisons(part, change))
    return change(predicate)


def substitute(term: Term, change: Callable[[Variable], Term]) -> Term:
    """The term with another term in place of each variable."""
    if isinstance(term, Operation):
        return replace(term, operands=tuple(substitute(part, change) for part in term.operands))
    return change(term) if isinstance(term, Variable) else term


def map_variables(predicate: Predicate, change: Callable[[Variable], Term]) -> Predicate:
    def changed(test: Compare) -> Compare:
        left, right = substitute(test.left, change), substitute(test.right, change)
        return Compare(left, test.relation, right, test.line)

    return map_comparisons(predicate, changed)


def rename(predicate: Predicate, name: Callable[[str], str]) -> Predicate:
    """The same predicate with each variable under its new name."""
    return map_variables(predicate, lambda variable: replace(variable, name=name(variable.name)))


def negation(predicate: Predicate) -> Predicate:
    """`not predicate`, with the comparisons turned round. It is the same unless a side is NaN."""
    match predicate:
        case And(parts):
            return Or(tuple(map(negation, parts)))
        case Or(parts):
            return And(tuple(map(negation, parts)))
        case Not(part):
            return part
    return Compare(predicate.left, _OPPOSITE[predicate.relation], predicate.right, predicate.line)


def first_match(conditions: Sequence[Predicate]) -> list[Predicate]:
    """The predicates of if, elif, ..., else. Exactly one holds, whatever the conditions are."""
    if not conditions:
        return [ALWAYS]
    failed = [Not(condition) for condition in conditions]
    return [all_of([*failed[:i], c]) for i, c in enumerate(conditions)] + [all_of(failed)]


def conditions_of(predicates: Sequence[Predicate]) -> list[Predicate] | None:
    """The inverse of `first_match`, for predicates that have its form."""
    conditions = [
        predicate.parts[-1] if i and isinstance(predicate, And) else predicate
        for i, predicate in enumerate(predicates[:-1])
    ]
    return conditions if first_match(conditions) == list(predicates) else None
