"""Writes statements as Python. Whatever the log calls things, its names stay mere names."""

import ast
import builtins
import keyword
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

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
from algolearn.recovery.write.flow_graph import has_call_or_change
from algolearn.recovery.write.usage import SCALARS, Usage
from algolearn.synthesis.terms.building import (
    BITWISE,
    MIRRORED,
    NONE,
    OPPOSITES,
    ORDERS,
    free_variables,
    is_fresh,
    joined,
    op,
    operands_of,
    rewritten,
)
from algolearn.synthesis.words.spelling import Helper

# No such name is defined, so a program with a gap fails there and gives no wrong answer.
_UNDEFINED = "UNEXPLAINED"
_OPERATORS = {function: operator for operator, function in BINARY_OPERATORS.items()}
# What the search's own variables are called, if those names are free.
_STAND_INS = {"i": "ijkmpq", "j": "jkmpq", "x": "xuw", "y": "yv", "z": "z"}


def identifiers(names: Iterable[str], reserved: Collection[str] = ()) -> dict[str, str]:
    """A distinct Python name for each of these, and the same name where it is one."""
    found: dict[str, str] = {}
    for given in sorted(dict.fromkeys(names), key=lambda x: (is_fresh(x), not x.isidentifier())):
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


def defined_constants(terms: Iterable[Term]) -> dict[Constant, str]:
    """Each with a name of its own."""
    wishes: dict[Constant, str] = {}
    for part in (x for term in terms for x in subterms(term)):
        match part:
            case Constant(Helper() as helper):
                wishes[part] = helper.name
            case Operation("load_cell", (Constant(tuple() | dict() | str()) as table, _)):
                wishes[table] = "ALPHABET" if isinstance(table.value, str) else "TABLE"
    counts: Counter[str] = Counter()
    names = {}
    for constant, wish in wishes.items():
        counts[wish] += 1
        names[constant] = wish if counts[wish] == 1 else f"{wish}_{counts[wish]}"
    return names


@dataclass(frozen=True)
class Printer:
    """`names` and `functions` give Python names. `constants` has those that the module defines."""

    names: Mapping[str, str]
    usage: Usage = field(default_factory=lambda: Usage.of_scalars(()))
    constants: Mapping[Constant, str] = field(default_factory=dict)
    functions: Mapping[str, str] = field(default_factory=dict)
    # The messages to raise in place of others.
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
        match value:
            case Operation(function, (left, right)) if function in _OPERATORS and left == target:
                if self._is_replaced(target, function, right):
                    right = _in_hex(right) if function in BITWISE else right
                    place, step = (ast.Name(self.term(x)) for x in (left, right))
                    return ast.unparse(ast.AugAssign(place, _OPERATORS[function](), step))
            case Constant() if target in self.words:
                value = _in_hex(value)
        return f"{self._bare(target)} = {self._bare(value)}"

    def _is_replaced(self, target: Term, function: str, operand: Term) -> bool:
        """Whether `x += y` or the like gives `x` a new value. A container would change in place."""
        usage = self.usage
        if has_call_or_change(target):
            return False
        return (
            usage.kind(target) in SCALARS
            or (isinstance(target, Variable) and not usage.is_mutable(target.name))
            or (function != "multiply" and usage.is_number(operand))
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
        if term is None:
            return _UNDEFINED
        term = rewritten(term, _chained)
        if isinstance(term, Operation) and term.function in ("and", "or"):
            # Python's own printer puts more brackets here than anyone writes.
            return f" {term.function} ".join(
                f"({self.term(x)})" if operands_of(x, "and", "or", "choose") else self.term(x)
                for x in term.operands
            )
        return str(rewritten(term, self._named))

    def _named(self, term: Term) -> Term:
        match term:
            case Variable(name):
                return Variable(_UNDEFINED if term == UNEXPLAINED else self.names.get(name, name))
            case Constant(float() as value) if not math.isfinite(value):
                word = Variable("math.nan" if math.isnan(value) else "math.inf")
                return op("negate", word) if value < 0 else word
            case Constant() if term in self.constants:
                return Variable(self.constants[term])
            case Operation(function, operands) if function in BITWISE:
                # Few readers know how tightly these bind.
                others = [x for x in _OPERATORS if x != function]
                return op(
                    function,
                    *(
                        Variable(f"({x})") if operands_of(x, *others) else _in_hex(x)
                        for x in operands
                    ),
                )
            case Operation(relation, sides) if relation in OPPOSITES:
                return op(
                    relation,
                    *(Variable(f"({x})") if operands_of(x, *BITWISE) else x for x in sides),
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
        and any(operands_of(y, *BITWISE) for y in parts)
    }


def _chained(term: Term) -> Term:
    """With `0 <= i < n` for `i >= 0 and i < n`."""
    parts: list[Term] = []
    for part in operands_of(term, "and"):
        low, high = _ascending(parts[-1]) if parts else None, _ascending(part)
        if low and high and low.operands[1] == high.operands[0] and free_variables(low.operands[1]):
            parts[-1] = op("chain", low, high)
        else:
            parts.append(part)
    return joined("and", *parts) if parts else term


def _ascending(test: Term) -> Operation | None:
    if not isinstance(test, Operation) or test.function not in ORDERS or has_call_or_change(test):
        return None
    return test if "<" in test.function else op(MIRRORED[test.function], *test.operands[::-1])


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
    return Printer(names, Usage.of_scalars(names), defined_constants(parts))


def term_text(term: Term | None) -> str:
    return _printer([term] if term else []).term(term)


def statements_text(statements: Sequence[Statement]) -> str:
    """On one line, for a message or a drawing."""
    if not statements:
        return ""
    lines = _printer(terms_of(statements)).body(statements)
    return "; ".join(x.strip() for x in lines).replace(":;", ":")
