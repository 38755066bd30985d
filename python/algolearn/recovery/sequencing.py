"""Turns updates that all happen at once into statements that run one after another."""

from collections.abc import Sequence
from functools import partial

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.recovery.statements import Assign, Effect, Statement, mapped, root, terms_of
from algolearn.synthesis.terms.building import (
    MINUS_ONE,
    ZERO,
    cell,
    cost,
    free_variables,
    op,
    operands_of,
    replaced,
)
from algolearn.synthesis.terms.examples import Examples


def removed_item(update: Statement) -> Term | None:
    """The cell that a `pop` of any kind takes out."""
    match update:
        case Effect(Operation(".pop", (place,))):
            return cell(place, MINUS_ONE)
        case Effect(Operation(".pop", (place, index))):
            return cell(place, index)
        case Effect(Operation(".popleft" | "heapq.heappop", (place,))):
            return cell(place, ZERO)
    return None


def in_sequence(updates: Sequence[Statement], examples: Examples) -> list[Statement]:
    """Each update is an `Assign` or an `Effect`, whose terms read the variables as they were."""
    left, done = _with_pops(_unpacking(list(updates), examples)), list[Statement]()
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
    if any(own is not None and own != updates[:k] + updates[k + 1 :] for k, own in options):
        return None
    return next((k for k, own in options if own is not None), None)


def _targets(update: Statement) -> tuple[Term, ...]:
    if isinstance(update, Assign):
        return operands_of(update.target, "make_tuple") or (update.target,)
    return ()


def written_by(update: Statement, rebinding: bool = True) -> set[str]:
    """The variables whose containers a statement changes, and with `rebinding` those it assigns."""
    changing = (x for term in terms_of([update]) for x in subterms(term) if removed_item(Effect(x)))
    targets = (x for x in _targets(update) if rebinding or not isinstance(x, Variable))
    places = [*targets, *changing]
    if isinstance(update, Effect):
        places.append(update.value)
    return {name for place in places if (name := root(place))}


def _reads(update: Statement) -> set[str]:
    plain = [x for x in _targets(update) if isinstance(x, Variable)]
    terms = [x for x in _targets(update) if x not in plain]
    terms += filter(None, [getattr(update, "value", None)])
    return {name for term in terms for name in free_variables(term)}


def _reusing(update: Statement, others: list[Statement]) -> list[Statement] | None:
    """The others as they are written after this update, or None if they need what it overwrites."""
    written, new = written_by(update), Variable("<new>")
    if (
        isinstance(update, Assign)
        and isinstance(update.target, Variable)
        and update.value
        and cost(update.value) > 1
    ):
        value, target = update.value, update.target
        if not operands_of(value, "make_list", "comprehension", "multiply") or any(
            written & _reads(x) for x in others
        ):
            shorter = mapped(others, lambda term: replaced(term, {value: new}))
            if not any(written & _reads(x) or new in _targets(x) for x in shorter):
                return mapped(shorter, lambda term: replaced(term, {new: target}))
    return None if any(written & _reads(x) for x in others) else others


def _at_once(updates: list[Statement]) -> list[Statement]:
    assignments = [x for x in updates if isinstance(x, Assign) and x.value]
    pairs: list[tuple[Term, Term]] = []
    for x in assignments:
        both = operands_of(x.target, "make_tuple"), operands_of(x.value, "make_tuple")
        pairs += zip(*both, strict=True) if all(both) else [(x.target, x.value or ZERO)]
    # A target's index is worked out in its turn, so those with the most to work out go first.
    pairs.sort(key=lambda pair: (isinstance(pair[0], Variable), -cost(pair[0]) // 3))
    rest = [x for x in updates if x not in assignments]
    if not pairs:
        return rest
    target, value = (
        op("make_tuple", *x) if len(pairs) > 1 else x[0] for x in zip(*pairs, strict=True)
    )
    if not any(isinstance(x, Effect) for x in rest):
        return [Assign(target, value), *rest]
    return [Assign(Variable("<new>"), value), *rest, Assign(target, Variable("<new>"))]


def _unpacking(updates: list[Statement], examples: Examples) -> list[Statement]:
    """`x = t[0]` and `y = t[1]` become `x, y = t`, if t always has just those."""
    fields: dict[Term, dict[int, Assign]] = {}
    for update in updates:
        match update:
            case Assign(Variable(), Operation("load_cell", (whole, Constant(int() as k)))):
                fields.setdefault(whole, {})[k] = update
    for whole, own in fields.items():
        if len(own) < 2 or sorted(own) != list(range(len(own))):
            continue
        if examples.fits(op("length", whole), [len(own)] * len(examples)):
            target = op("make_tuple", *(own[k].target for k in sorted(own)))
            updates = [Assign(target, whole), *(x for x in updates if x not in own.values())]
    return updates


def _with_pops(updates: list[Statement]) -> list[Statement]:
    """`x = a[-1]` and `a.pop()` become `x = a.pop()`."""
    for pop in [x for x in updates if isinstance(x, Effect)]:
        if pop not in updates or (item := removed_item(pop)) is None:
            continue
        others = [x for x in updates if x is not pop]
        parts = [part for term in terms_of(others) for part in subterms(term)]
        if parts.count(item) == 1 == parts.count(Variable(root(item) or "")):
            updates = mapped(others, partial(replaced, changes={item: pop.value}))
    return updates
