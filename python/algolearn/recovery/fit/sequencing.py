"""Turns updates that all happen at once into statements that run one after another.

Each update was fitted to the variables as they were before the step. So one may go ahead only if no
other still reads what it writes. Those that wait for each other, as in a swap, become one
assignment of a tuple.
"""

from collections.abc import Sequence
from functools import partial

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.recovery.statements import (
    Assignment,
    ExpressionStatement,
    Statement,
    mapped,
    removed_item,
    root,
    targets_of,
    term_of,
    terms_of,
    written_by,
)
from algolearn.synthesis.terms.building import (
    ZERO,
    free_variables,
    op,
    operands_of,
    replaced,
    tupled,
)
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.pricing import cost


def in_sequence(updates: Sequence[Statement], examples: Examples) -> list[Statement]:
    """Each update is an assignment or a call, whose terms read the variables as they were."""
    left = _with_pops(_unpacking(list(updates), examples))
    done: list[Statement] = []
    order = [*examples.costs]
    left.sort(
        key=lambda x: min(
            (order.index(name) if name in order else len(order)) for name in written_by(x)
        )
    )
    while left:
        for k, update in enumerate(left):
            rest = left[:k] + left[k + 1 :]
            others = _reusing(update, rest)
            if others is not None and (others != rest or k == _first_free(left)):
                done.append(update)
                left = others
                break
        else:
            return done + _at_once(left)
    return done


def _first_free(updates: list[Statement]) -> int | None:
    """The first that can go ahead, unless another can that shortens the rest."""
    options = [(k, _reusing(x, updates[:k] + updates[k + 1 :])) for k, x in enumerate(updates)]
    if any(rest is not None and rest != updates[:k] + updates[k + 1 :] for k, rest in options):
        return None
    return next((k for k, rest in options if rest is not None), None)


def _reads(update: Statement) -> set[str]:
    plain = [x for x in targets_of(update) if isinstance(x, Variable)]
    terms = [x for x in targets_of(update) if x not in plain]
    if value := term_of(update):
        terms.append(value)
    return {name for term in terms for name in free_variables(term)}


def _reusing(update: Statement, others: list[Statement]) -> list[Statement] | None:
    """The others as they are written after this update, or None if they need what it overwrites."""
    written = written_by(update)
    new = Variable("<new>")
    if (
        isinstance(update, Assignment)
        and isinstance(update.target, Variable)
        and update.value
        and cost(update.value) > 1
    ):
        value, target = update.value, update.target
        if not operands_of(value, "make_list", "comprehension", "multiply") or any(
            written & _reads(x) for x in others
        ):
            shorter = mapped(others, lambda term: replaced(term, {value: new}))
            if not any(written & _reads(x) or new in targets_of(x) for x in shorter):
                return mapped(shorter, lambda term: replaced(term, {new: target}))
    return None if any(written & _reads(x) for x in others) else others


def _at_once(updates: list[Statement]) -> list[Statement]:
    assignments = [x for x in updates if isinstance(x, Assignment) and x.value]
    pairs: list[tuple[Term, Term]] = []
    for x in assignments:
        both = operands_of(x.target, "make_tuple"), operands_of(x.value, "make_tuple")
        pairs += zip(*both, strict=True) if all(both) else [(x.target, x.value or ZERO)]
    # A target's index is worked out in its turn, so those with the most to work out go first.
    pairs.sort(key=lambda pair: (isinstance(pair[0], Variable), -cost(pair[0]) // 3))
    rest = [x for x in updates if x not in assignments]
    if not pairs:
        return rest
    target, value = map(tupled, zip(*pairs, strict=True))
    if not any(isinstance(x, ExpressionStatement) for x in rest):
        return [Assignment(target, value), *rest]
    return [Assignment(Variable("<new>"), value), *rest, Assignment(target, Variable("<new>"))]


def _unpacking(updates: list[Statement], examples: Examples) -> list[Statement]:
    """`x = t[0]` and `y = t[1]` become `x, y = t`, if t always has just those."""
    fields: dict[Term, dict[int, Assignment]] = {}
    for update in updates:
        match update:
            case Assignment(Variable(), Operation("load_cell", (whole, Constant(int() as k)))):
                fields.setdefault(whole, {})[k] = update
    for whole, loads in fields.items():
        if len(loads) < 2 or sorted(loads) != list(range(len(loads))):
            continue
        if examples.fits(op("length", whole), [len(loads)] * len(examples)):
            target = op("make_tuple", *(loads[k].target for k in sorted(loads)))
            updates = [Assignment(target, whole), *(x for x in updates if x not in loads.values())]
    return updates


def _with_pops(updates: list[Statement]) -> list[Statement]:
    """`x = a[-1]` and `a.pop()` become `x = a.pop()`."""
    for pop in [x for x in updates if isinstance(x, ExpressionStatement)]:
        if pop not in updates or (item := removed_item(pop)) is None:
            continue
        others = [x for x in updates if x is not pop]
        parts = [part for term in terms_of(others) for part in subterms(term)]
        if parts.count(item) == 1 == parts.count(Variable(root(item) or "")):
            updates = mapped(others, partial(replaced, changes={item: pop.value}))
    return updates
