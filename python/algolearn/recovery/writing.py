"""Writes statements as Python. Whatever the log calls things, its names stay mere names."""

import ast
import builtins
import keyword
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms, syntax
from algolearn.recovery.statements import (
    Assign,
    Break,
    Continue,
    Effect,
    For,
    If,
    Raise,
    Return,
    Statement,
    While,
    terms_of,
)
from algolearn.synthesis.terms.building import NONE, op, operands_of, rewritten

# No such name is defined, so a program with a gap fails there and gives no wrong answer.
UNEXPLAINED = "UNEXPLAINED"
_ON_LISTS = (
    "make_list",
    "make_tuple",
    "load_slice",
    "comprehension",
    "list",
    "sorted",
    "set",
    "call",
)
# What the search's own variables are called, if those names are free.
_STAND_INS = {"i": "ijkmpq", "j": "jkmpq", "x": "xuw", "y": "yv", "z": "z"}


def identifiers(names: Iterable[str], reserved: Collection[str] = ()) -> dict[str, str]:
    """A distinct Python name for each of these, and the same name where it is one."""
    found: dict[str, str] = {}
    for given in sorted(dict.fromkeys(names), key=lambda name: name.startswith("<")):
        taken = {*found.values(), *reserved, UNEXPLAINED, "__debug__"}
        name = unicodedata.normalize("NFKC", given)
        if own := re.fullmatch(r"<(\w+?)'*([xyz])?( .*)?>", name, re.DOTALL):
            base = own[2] if own[2] and own[1] in _STAND_INS else own[1] + (own[2] or "")
            name = next((x for x in _STAND_INS.get(base, "") if x not in taken), base)
        if not name.isidentifier():
            name = re.sub(r"^(?=\d|$)", "x", re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_"))
        while keyword.iskeyword(name) or name in taken:
            name += "_"
        found[given] = name
    return found


@dataclass(frozen=True)
class Printer:
    """`names` and `functions` give Python names. `containers` are the variables that hold one."""

    names: Mapping[str, str]
    functions: Mapping[str, str]
    containers: Collection[str] = ()

    def body(self, statements: Sequence[Statement]) -> Iterator[str]:
        lines = [line for statement in statements for line in self._statement(statement)]
        return (f"    {line}" for line in lines or ["pass"])

    def _statement(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Assign(target, value):
                yield self._assignment(target, value)
            case Effect(value):
                yield self.term(value)
            case Return(value):
                yield "return" if value == NONE else f"return {self._bare(value)}"
            case Raise(exception):
                yield f"raise {_exception(exception)}"
            case Break() | Continue():
                yield type(statement).__name__.lower()
            case While(test, body):
                yield f"while {self.term(test)}:"
                yield from self.body(body)
            case For(target, items, body, otherwise):
                yield f"for {self._bare(target)} in {self.term(items)}:"
                yield from self.body(body)
                if otherwise:
                    yield "else:"
                    yield from self.body(otherwise)
            case If():
                yield from self._conditional("if", statement)

    def _assignment(self, target: Term, value: Term | None) -> str:
        if (
            isinstance(value, Operation)
            and len(value.operands) == 2
            and not any(map(self._is_container, value.operands))
        ):
            left, right = value.operands
            commutes = value.function in ("multiply", "bit_xor", "bit_or", "bit_and")
            if right == target and (
                commutes or (value.function == "add" and self._is_number(left))
            ):
                left, right = right, left
            if left == target and isinstance(
                whole := syntax(op(value.function, NONE, NONE)), ast.BinOp
            ):
                sides = (ast.Name(self.term(side)) for side in (left, right))
                return ast.unparse(ast.AugAssign(next(sides), whole.op, next(sides)))
        return f"{self._bare(target)} = {self._bare(value)}"

    def _is_container(self, term: Term) -> bool:
        if isinstance(term, Variable):
            return term.name in self.containers
        return bool(operands_of(term, *_ON_LISTS)) or any(
            map(self._is_container, operands_of(term, "add", "multiply"))
        )

    def _is_number(self, term: Term) -> bool:
        return not (isinstance(term, Constant) and isinstance(term.value, str))

    def _conditional(self, word: str, statement: If) -> Iterator[str]:
        yield f"{word} {self.term(statement.value)}:"
        yield from self.body(statement.body)
        match statement.otherwise:
            case [If() as only]:
                yield from self._conditional("elif", only)
            case [_, *_]:
                yield "else:"
                yield from self.body(statement.otherwise)

    def _bare(self, term: Term | None) -> str:
        parts = operands_of(term, "make_tuple")
        return ", ".join(map(self.term, parts)) if len(parts) > 1 else self.term(term)

    def term(self, term: Term | None) -> str:
        if isinstance(term, Operation) and term.function in ("and", "or"):
            parts = ((self.term(x), operands_of(x, "and", "or", "choose")) for x in term.operands)
            return f" {term.function} ".join(f"({x})" if loose else x for x, loose in parts)
        return UNEXPLAINED if term is None else str(rewritten(term, self._named))

    def _named(self, term: Term) -> Term:
        match term:
            case Variable(name):
                return Variable(
                    UNEXPLAINED if name == f"<{UNEXPLAINED}>" else self.names.get(name, name)
                )
            case Constant(float() as value) if not math.isfinite(value):
                word = Variable("math.nan" if math.isnan(value) else "math.inf")
                return op("negate", word) if value < 0 else word
            case Operation("call", (Constant(name), *arguments)):
                return op("call", Constant(self.functions.get(name, UNEXPLAINED)), *arguments)
            case Operation(_, (Operation("generator") as items,)):
                # A generator that is the only argument needs no brackets of its own.
                return Variable(str(op(term.function)).removesuffix("()") + str(items))
        return term


def _exception(name: str) -> str:
    """Python's own exception of this name, or a plain one that says it."""
    kind = vars(builtins).get(name)
    return (
        name if isinstance(kind, type) and issubclass(kind, Exception) else f"Exception({name!r})"
    )


def _printer(terms: Iterable[Term]) -> Printer:
    parts = (x for term in terms for x in subterms(term))
    return Printer(identifiers(x.name for x in parts if isinstance(x, Variable)), {})


def shown(term: Term | None, quote: str = "`") -> str:
    """For a message or a drawing."""
    return quote + _printer([term] if term else []).term(term) + quote


def shown_statements(statements: Sequence[Statement], quote: str = "`") -> str:
    if not statements:
        return ""
    lines = _printer(terms_of(statements)).body(statements)
    return quote + "; ".join(x.strip() for x in lines).replace(":;", ":") + quote
