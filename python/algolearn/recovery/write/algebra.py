"""Simplifies terms by the laws of integers and of truth values.

A sum of integers has one normal form: a coefficient for each *atom*, which is a part that is no
sum. In that form `p + i - p` is `i`, and a comparison is one sum against zero. A term is written
from its normal form where that is shorter. Reals round at each step, so they keep their order.
"""

from collections.abc import Iterable, Mapping
from functools import partial

from algolearn.ir.expressions import (
    BINARY_OPERATORS,
    Constant,
    Operation,
    Term,
    Variable,
    subterms,
    variables,
)
from algolearn.recovery.statements import Statement
from algolearn.recovery.write.flow_graph import FlowGraph, Node, has_call_or_change
from algolearn.recovery.write.usage import BOOLEAN, INTEGER, SEQUENCES, TEXT, Usage
from algolearn.synthesis.terms.building import (
    BITWISE,
    ONE,
    OPPOSITES,
    ORDERS,
    ZERO,
    cell,
    free_variables,
    joined,
    negated,
    op,
    operands_of,
    plus,
    replaced,
    rewritten,
)
from algolearn.synthesis.terms.guarded_execution import function_of

# The coefficient of each atom. That of `ONE` is the constant.
Sum = dict[Term, int]

_LINEAR = ("add", "subtract", "multiply", "negate")
# `1 << 20` and `10 ** 9` say more than their values do.
_FOLDED = {*BINARY_OPERATORS.values(), *OPPOSITES} - {"shift_left", "power"}
_FOLDED |= {"negate", "not", "bool", "int", "minimum", "maximum", "absolute", "make_tuple"}
_BYTE = 256


def size(term: Term) -> int:
    """Its nodes in Python's syntax, where a minus sign is one."""
    if isinstance(term, Operation):
        return 1 + sum(map(size, term.operands))
    return 1 + ((integer(term) or 0) < 0)


def integer(term: Term | None) -> int | None:
    return term.value if isinstance(term, Constant) and type(term.value) is int else None


def sum_of(term: Term) -> Sum:
    """The normal form of an integer term."""
    match term:
        case Constant(int() as value):
            return {ONE: int(value)} if value else {}
        case Operation("add" | "subtract" as function, (left, right)):
            return combined((1, sum_of(left)), (1 if function == "add" else -1, sum_of(right)))
        case Operation("negate", (operand,)):
            return combined((-1, sum_of(operand)))
        case Operation("multiply", (Constant(int() as k), other) | (other, Constant(int() as k))):
            return combined((k, sum_of(other)))
    return {term: 1}


def combined(*parts: tuple[int, Sum]) -> Sum:
    """The sum of these, each times its factor."""
    total: Sum = {}
    for factor, part in parts:
        for atom, k in part.items():
            total[atom] = total.get(atom, 0) + factor * k
    return {atom: k for atom, k in total.items() if k}


def difference(left: Term, right: Term) -> Sum:
    return combined((1, sum_of(left)), (-1, sum_of(right)))


def term_of_sum(parts: Iterable[tuple[Term, int]]) -> Term:
    """What is added comes first, then what is taken away, and the constant last."""
    coefficients = dict(parts)
    constant = coefficients.pop(ONE, 0)
    total: Term | None = None
    if constant > 0 and all(k < 0 for k in coefficients.values()):
        total, constant = Constant(constant), 0
    for atom, k in sorted(coefficients.items(), key=lambda x: x[1] < 0):
        if total is None:
            total = op("negate", atom) if k == -1 else _times(k, atom)
        else:
            total = op("add" if k > 0 else "subtract", total, _times(abs(k), atom))
    return plus(total or ZERO, constant)


def _times(k: int, atom: Term) -> Term:
    return atom if k == 1 else op("multiply", Constant(k), atom)


def normal(term: Term, usage: Usage) -> Term:
    """One form for terms that differ only in how sums, squares and last cells are written."""

    def ordered(part: Term) -> Term:
        if operands_of(part, *_LINEAR) and usage.kind(part) == INTEGER:
            return term_of_sum(sorted(sum_of(part).items(), key=lambda x: str(x[0])))
        match part:
            case Operation("power", (base, Constant(2))) if usage.is_integer(base):
                return op("multiply", base, base)
            case Operation("load_cell", (items, Constant(int() as k))) if k < 0:
                if usage.kind(items)[:1] in SEQUENCES:
                    return cell(items, plus(op("length", items), k))
        return part

    return rewritten(term, ordered)


def simplified(term: Term, usage: Usage) -> Term:
    return rewritten(term, partial(_simpler, usage=usage))


def substituted(graph: FlowGraph, node: Node, changes: Mapping[Term, Term]) -> Statement | None:
    """The node's statement with other terms for some that it reads, simplified."""
    return node.changed(lambda term: simplified(replaced(term, changes), graph.usage))


def _simpler(term: Term, usage: Usage) -> Term:
    """Its operands are simple already."""
    if not isinstance(term, Operation):
        return term
    if (value := constant_value(term)) is not None:
        return value
    term = _logical(term, usage)
    if not isinstance(term, Operation) or has_call_or_change(term):
        return term
    if term.function in OPPOSITES and usage.is_integer(*term.operands):
        term = min((term, *_balanced(term)), key=size)
    elif usage.kind(term) == INTEGER:
        term = _integer(term, usage)
    match term:
        case Operation("add", (first, Operation("add", (second, third)))):
            if any(usage.kind(x) == TEXT for x in (first, second, third)):
                return op("add", op("add", first, second), third)
        case Operation("comprehension" | "generator" as function, (item, *clauses)):
            return op(function, item, *map(_uncopied, clauses))
    return _of_one_truth_value(term, usage)


def _uncopied(clause: Term) -> Term:
    match clause:
        case Operation("for", (target, Operation("list", (items,)), *filters)):
            return op("for", target, items, *filters)
    return clause


def constant_value(term: Term) -> Constant | None:
    """Of a term that is made of constants."""
    if isinstance(term, Constant):
        return term
    parts = subterms(term)
    if all(isinstance(x, Constant) or getattr(x, "function", "") in _FOLDED for x in parts):
        value = function_of(term)()
        return Constant(value) if type(value) in (int, bool) else None
    return None


def _logical(term: Operation, usage: Usage) -> Term:
    match term:
        case Operation("choose", (Constant(holds), then, otherwise)):
            return then if holds else otherwise
        case Operation("choose", (test, then, otherwise)) if usage.kind(test) == BOOLEAN:
            if (then, otherwise) == (Constant(True), Constant(False)):
                return test
            if (then, otherwise) == (Constant(False), Constant(True)):
                return _logical(op("not", test), usage)
        case Operation("==" | "!=" as relation, (test, Constant(0 | 1 as value))):
            if usage.kind(test) == BOOLEAN:
                return test if (relation == "==") == value else _logical(op("not", test), usage)
        case Operation("bool", (operand,)) if usage.kind(operand) == BOOLEAN:
            return operand
        case Operation("not", (operand,)) if usage.kind(operand) == BOOLEAN:
            # The opposite of `not x` is `x`, which need be no truth value.
            opposite = negated(operand, total_order=usage.total_order)
            return opposite if usage.kind(opposite) == BOOLEAN else term
        case Operation("and" | "or" as function, parts):
            neutral, deciding = Constant(function == "and"), Constant(function == "or")
            truths = usage.kind(term) == BOOLEAN and not has_call_or_change(term)
            if parts[0] == deciding or (truths and deciding in parts):
                return deciding
            kept = [x for x in parts[:-1] if x != neutral]
            if not (kept and parts[-1] == neutral and usage.kind(kept[-1]) == BOOLEAN):
                kept.append(parts[-1])
            return joined(function, *(dict.fromkeys(kept) if truths else kept))
    return term


def _integer(term: Operation, usage: Usage) -> Term:
    if term.function in _LINEAR:
        plain = term_of_sum(sum_of(term).items())
        # Of two as short, the one without brackets.
        saved = size(term) - size(plain) + bool(operands_of(term.operands[-1], "add", "subtract"))
        saved += len(variables(plain)) < len(variables(term))
        bracketed = term.function == "multiply" and size(term) == size(plain)
        return plain if saved > 0 and not bracketed and usage.kind(plain) == INTEGER else term
    if term.function in BITWISE:
        term = op(term.function, *map(_as_bits, term.operands))
    if len(term.operands) != 2 or (outer := integer(term.operands[1]) or 0) <= 0:
        return term
    function, left = term.function, term.operands[0]
    if (inner := operands_of(left, function)) and (k := integer(inner[1]) or 0) > 0:
        merged = {"divide": k * outer, "shift_right": k + outer, "bit_and": k & outer}
        if k % outer == 0:
            merged["modulo"] = outer
        if function in merged:
            return op(function, inner[0], Constant(merged[function]))
    if function == "modulo" and outer > _BYTE and outer.bit_count() == 1:
        return op("bit_and", left, Constant(outer - 1))
    return term


def _as_bits(term: Term) -> Term:
    """Among operations on bits, a power of two is a shift or a mask."""
    match term:
        case Operation("divide" | "modulo" as function, (left, Constant(int() as k))):
            if k > 1 and k.bit_count() == 1 and function == "modulo":
                return op("bit_and", left, Constant(k - 1))
            if k > 1 and k.bit_count() == 1:
                return op("shift_right", left, Constant(k.bit_length() - 1))
    return term


def _balanced(comparison: Operation) -> Iterable[Term]:
    """Its forms with each atom on the side where it is added."""
    relation = comparison.function
    total = difference(*comparison.operands)
    constant = total.pop(ONE, 0)
    if not total:
        yield Constant(function_of(op(relation, Constant(constant), ZERO))())
        return
    forms = [(relation, constant)]
    if relation in ORDERS:
        # Among integers, `x < 0` is `x + 1 <= 0`, and `x > 0` is `x - 1 >= 0`.
        other = relation[0] if "=" in relation else f"{relation}="
        forms.append((other, constant + (1 if relation in ("<", ">=") else -1)))
    added = term_of_sum((x, k) for x, k in total.items() if k > 0)
    taken = term_of_sum((x, -k) for x, k in total.items() if k < 0)
    for form, offset in forms:
        yield op(form, added, plus(taken, -offset))
        yield op(form, plus(added, offset), taken)


def _of_one_truth_value(term: Term, usage: Usage) -> Term:
    """A term of one truth value has just two cases, so `bool(done + 1)` is `True`."""
    names = free_variables(term)
    if len(names) != 1 or usage.kinds.get(names[0]) != BOOLEAN:
        return term
    flag = Variable(names[0])
    false, true = (constant_value(replaced(term, {flag: Constant(x)})) for x in (False, True))
    if false is not None and false == true:
        return false
    if {false, true} == {Constant(False), Constant(True)}:
        return flag if true == Constant(True) else op("not", flag)
    return term
