"""Writes statements as Python. Whatever the log calls things, its names stay mere names."""

import ast
import builtins
import keyword
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

from algolearn.ir.expressions import BINARY_OPERATORS, Constant, Operation, Term, Variable, subterms
from algolearn.recovery.statements import (
    UNEXPLAINED,
    Assignment,
    BreakStatement,
    ContinueStatement,
    ExpressionStatement,
    ForStatement,
    IfStatement,
    RaiseStatement,
    ReturnStatement,
    Statement,
    WhileStatement,
    nested,
    terms_of,
)
from algolearn.recovery.write.definitions import defined_constants
from algolearn.synthesis.terms.building import NONE, op, operands_of, rewritten

# No such name is defined, so a program with a gap fails there and gives no wrong answer.
_UNDEFINED = "UNEXPLAINED"
_ON_LISTS = (
    "make_list",
    "make_tuple",
    "load_slice",
    "comprehension",
    "list",
    "sorted",
    "set",
)
_OPERATORS = {function: operator for operator, function in BINARY_OPERATORS.items()}
_BITWISE = ("bit_xor", "bit_or", "bit_and")
_COMMUTING = ("multiply", *_BITWISE)
# What the search's own variables are called, if those names are free.
_STAND_INS = {"i": "ijkmpq", "j": "jkmpq", "x": "xuw", "y": "yv", "z": "z"}


def identifiers(names: Iterable[str], reserved: Collection[str] = ()) -> dict[str, str]:
    """A distinct Python name for each of these, and the same name where it is one."""
    found: dict[str, str] = {}
    for given in sorted(dict.fromkeys(names), key=lambda name: name.startswith("<")):
        taken = {*found.values(), *reserved, _UNDEFINED, "__debug__"}
        name = unicodedata.normalize("NFKC", given)
        if internal := re.fullmatch(r"<(\w+?)'*([xyz])?( .*)?>", name, re.DOTALL):
            base = (
                internal[2]
                if internal[2] and internal[1] in _STAND_INS
                else internal[1] + (internal[2] or "")
            )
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
    # The names of the helpers and tables that the module defines.
    constants: Mapping[Constant, str] = field(default_factory=dict)
    # The containers that are texts, and the messages to raise in place of others.
    texts: Collection[str] = ()
    messages: Mapping[str, str] = field(default_factory=dict)
    # The variables whose bits are worked on. A constant that one is given is written in hex.
    words: Collection[Term] = ()

    def body(self, statements: Sequence[Statement]) -> Iterator[str]:
        lines = [line for statement in statements for line in self._statement(statement)]
        return (f"    {line}" for line in lines or ["pass"])

    def _statement(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Assignment(target, value):
                yield self._assignment(target, value)
            case ExpressionStatement(value):
                yield self.term(value)
            case ReturnStatement(value):
                yield "return" if value == NONE else f"return {self._bare(value)}"
            case RaiseStatement(exception, message) if message:
                yield f"raise {_exception(exception)}({self.messages.get(message, message)!r})"
            case RaiseStatement(exception):
                yield f"raise {_exception(exception)}"
            case BreakStatement():
                yield "break"
            case ContinueStatement():
                yield "continue"
            case WhileStatement(test, body):
                yield f"while {self.term(test)}:"
                yield from self.body(body)
            case ForStatement(target, items, body, otherwise):
                yield f"for {self._bare(target)} in {self.term(items)}:"
                yield from self.body(body)
                if otherwise:
                    yield "else:"
                    yield from self.body(otherwise)
            case IfStatement():
                yield from self._conditional("if", statement)

    def _assignment(self, target: Term, value: Term | None) -> str:
        if value and target in self.words:
            value = _in_hex(value)
        return self._augmented(target, value) or f"{self._bare(target)} = {self._bare(value)}"

    def _augmented(self, target: Term, value: Term | None) -> str | None:
        """As `x += y` or the like. That would change a container in place, so those have none."""
        if not isinstance(value, Operation) or value.function not in _OPERATORS:
            return None
        left, right = value.operands
        if isinstance(target, Variable) and target.name in self.texts:
            parts = _added(value)
            if len(parts) == 1 or parts[0] != target:
                return None
            return f"{self.term(target)} += {self.term(reduce(partial(op, 'add'), parts[1:]))}"
        # What a call adds to a number is a number.
        is_number = isinstance(target, Variable) and target.name not in self.containers
        if any(self._is_container(x, calls=not is_number) for x in value.operands):
            return None
        is_text = isinstance(left, Constant) and isinstance(left.value, str)
        if right == target and (
            value.function in _COMMUTING or (value.function == "add" and not is_text)
        ):
            left, right = right, left
        if left != target:
            return None
        operator = _OPERATORS[value.function]()
        right = _in_hex(right) if value.function in _BITWISE else right
        return ast.unparse(
            ast.AugAssign(ast.Name(self.term(left)), operator, ast.Name(self.term(right)))
        )

    def _is_container(self, term: Term, calls: bool) -> bool:
        if isinstance(term, Variable):
            return term.name in self.containers
        return bool(operands_of(term, *_ON_LISTS, *["call"] * calls)) or any(
            self._is_container(x, calls) for x in operands_of(term, "add", "multiply")
        )

    def _conditional(self, word: str, statement: IfStatement) -> Iterator[str]:
        yield f"{word} {self.term(statement.value)}:"
        yield from self.body(statement.body)
        match statement.otherwise:
            case [IfStatement() as only]:
                yield from self._conditional("elif", only)
            case [_, *_]:
                yield "else:"
                yield from self.body(statement.otherwise)

    def _bare(self, term: Term | None) -> str:
        parts = operands_of(term, "make_tuple")
        return ", ".join(map(self.term, parts)) if len(parts) > 1 else self.term(term)

    def term(self, term: Term | None) -> str:
        if isinstance(term, Operation) and term.function in ("and", "or"):
            operands = self._chained(term.operands) if term.function == "and" else term.operands
            parts = (
                (x, ())
                if isinstance(x, str)
                else (self.term(x), operands_of(x, "and", "or", "choose"))
                for x in operands
            )
            return f" {term.function} ".join(f"({x})" if loose else x for x, loose in parts)
        return _UNDEFINED if term is None else str(rewritten(term, self._named))

    def _chained(self, parts: Sequence[Term]) -> Sequence[Term | str]:
        """With `2 < x < 9` for `x > 2 and x < 9`."""
        match parts:
            case [
                Operation(">" | ">=" as above, (x, Constant() as low)),
                Operation("<" | "<=", (y, Constant())) as below,
                *rest,
            ] if x == y and not operands_of(x, "call", ".pop", ".popleft", "heapq.heappop"):
                chain = f"{self.term(low)} {above.replace('>', '<')} {self.term(below)}"
                return [chain, *self._chained(rest)]
            case [first, *rest]:
                return [first, *self._chained(rest)]
        return []

    def _named(self, term: Term) -> Term:
        match term:
            case Variable(name):
                return Variable(_UNDEFINED if term == UNEXPLAINED else self.names.get(name, name))
            case Constant(float() as value) if not math.isfinite(value):
                word = Variable("math.nan" if math.isnan(value) else "math.inf")
                return op("negate", word) if value < 0 else word
            case Constant() if term in self.constants:
                return Variable(self.constants[term])
            case Operation(function, operands) if function in _BITWISE:
                # Few readers know how tightly these bind.
                others = [x for x in _OPERATORS if x != function]
                return op(
                    function,
                    *(
                        Variable(f"({x})") if operands_of(x, *others) else _in_hex(x)
                        for x in operands
                    ),
                )
            case Operation("==" | "!=" | "<" | "<=" | ">" | ">=" as relation, sides):
                return op(
                    relation,
                    *(Variable(f"({x})") if operands_of(x, *_BITWISE) else x for x in sides),
                )
            case Constant(int() as value) if _is_word(value):
                return _in_hex(term)
            case Operation(
                "comprehension" | "generator", (item, Operation("for", (Variable() as own, items)))
            ):
                if own not in subterms(item) and "_" not in self.names.values():
                    return op(term.function, item, op("for", Variable("_"), items))
            case Operation("call", (Constant(name), *arguments)):
                return op("call", Constant(self.functions.get(name, _UNDEFINED)), *arguments)
            case Operation(_, (Operation("generator") as items,)):
                # A generator that is the only argument needs no brackets of its own.
                return Variable(str(op(term.function)).removesuffix("()") + str(items))
        return term


def words_of(statements: Iterable[Statement]) -> set[Term]:
    """The variables that are updated by `&`, `|` or `^`."""
    updates = (x for x in nested(statements) if isinstance(x, Assignment) and x.value)
    return {
        x.target
        for x in updates
        if x.value
        and x.target in (parts := list(subterms(x.value)))
        and any(operands_of(y, *_BITWISE) for y in parts)
    }


def _added(term: Term) -> list[Term]:
    return [y for x in operands_of(term, "add") for y in _added(x)] or [term]


def _in_hex(mask: Term) -> Term:
    if isinstance(mask, Constant) and type(mask.value) is int and mask.value > 9:
        return Variable(f"0x{mask.value:02X}")
    return mask


def _is_word(value: int) -> bool:
    """Whether it is a bound of a 16-, 32- or 64-bit word, such as 0xFFFF or 0x80000000."""
    return any(value in (2**k - 1, 2**k, 2 ** (k - 1) - 1, 2 ** (k - 1)) for k in (16, 32, 64))


def _exception(name: str) -> str:
    """Python's own exception of this name, or a plain one that says it."""
    kind = vars(builtins).get(name)
    return (
        name if isinstance(kind, type) and issubclass(kind, Exception) else f"Exception({name!r})"
    )


def _printer(terms: Iterable[Term]) -> Printer:
    parts = [x for term in terms for x in subterms(term)]
    names = identifiers(x.name for x in parts if isinstance(x, Variable))
    return Printer(names, {}, constants=defined_constants(parts))


def term_text(term: Term | None) -> str:
    return _printer([term] if term else []).term(term)


def statements_text(statements: Sequence[Statement]) -> str:
    """On one line, for a message or a drawing."""
    if not statements:
        return ""
    lines = _printer(terms_of(statements)).body(statements)
    return "; ".join(x.strip() for x in lines).replace(":;", ":")
