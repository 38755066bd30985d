"""Infers what an edge does, from the rows before and after it.

Each variable that changes gets an update of its own, which reads the variables as they were: an
edit in place, or an assignment. In a sparse log one edge may hide an `if`. Its rows are then split
by the condition, and each arm is explained in the same way.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from algolearn.ir.expressions import Operation, Term, Variable
from algolearn.logs.log import UNSET
from algolearn.recovery.fit.edits import find_edit
from algolearn.recovery.fit.sequencing import in_sequence
from algolearn.recovery.fit.stores import changed_keys, is_store
from algolearn.recovery.statements import Assignment, IfStatement, Statement, removed_item, terms_of
from algolearn.rows import Mask
from algolearn.synthesis.costs import LEAST_SUPPORT
from algolearn.synthesis.terms.building import operands_of, plus
from algolearn.synthesis.terms.examples import Examples, at_rows
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.sequences import is_blank
from algolearn.synthesis.terms.solver import Solver
from algolearn.synthesis.terms.values import MUTABLE, same

_HIDDEN_LEVELS = 2


@dataclass(frozen=True)
class Change:
    """A variable's value after the edge, and the rows on which that is a new one."""

    after: Sequence[Any]
    changed: Mask
    # Its values at some rows from all over the function.
    elsewhere: Sequence[Any] = ()

    def take(self, rows: Mask) -> "Change":
        return replace(self, after=at_rows(self.after, rows), changed=self.changed[rows])


def find_action(
    solver: Solver, examples: Examples, changes: Mapping[str, Change], levels: int = _HIDDEN_LEVELS
) -> list[Statement]:
    """The statements of an edge."""
    changes = {name: change for name, change in changes.items() if change.changed.any()}
    changes = _without_aliases(examples, changes)
    # Containers go first, since an item that is taken from one may explain the rest.
    pending = sorted(changes, key=lambda name: not isinstance(changes[name].after[0], MUTABLE))
    for name in pending if levels else ():
        changed = changes[name].changed
        if _grows_at_times(examples, name, changes[name]) and (
            test := solver.condition(examples, changed)
        ):
            return _branching(solver, examples, changes, levels, test)
    updates: list[Statement] = []
    while pending:
        for name in pending:
            found = [*filter(None, map(removed_item, updates)), *terms_of(updates)]
            informed = replace(solver, known=[*(x for x in found if cost(x) > 1), *solver.known])
            if update := _update(informed, examples, name, changes[name]):
                break
        else:
            break
        test = _hidden_test(update, alone=len(changes) == 1)
        if test and levels:
            return _branching(solver, examples, changes, levels, test)
        updates += update
        pending.remove(name)
    if levels:
        for name in pending:
            changed = changes[name].changed
            if min(examples.support(changed), examples.support(~changed)) < LEAST_SUPPORT:
                continue
            is_container = isinstance(changes[name].after[0], MUTABLE)
            if is_container and (test := solver.condition(examples, changed)):
                return _branching(solver, examples, changes, levels, test)
    return in_sequence(
        [*updates, *(Assignment(Variable(name), None) for name in pending)], examples
    )


def _grows_at_times(examples: Examples, name: str, change: Change) -> bool:
    """Whether it is a list that gains one item on some rows, and stays as it is on the others."""
    before, changed = examples.column(name), change.changed
    if {*map(type, before), *map(type, change.after)} != {list}:
        return False
    growth = np.array(list(map(len, change.after))) - list(map(len, before))
    support = min(examples.support(changed), examples.support(~changed))
    return bool((growth == changed).all()) and support >= LEAST_SUPPORT


def _update(
    solver: Solver, examples: Examples, name: str, change: Change
) -> list[Statement] | None:
    # A variable may go out of scope, which says nothing of its value.
    if UNSET in change.after:
        rows = np.array([x is not UNSET for x in change.after])
        examples, change = examples.take(rows), change.take(rows)
    variable = Variable(name)
    before = examples.column(name).tolist()
    # Of two variables that are equal here, its own old value is the likelier operand.
    examples = examples.offering(dict(sorted(examples.costs.items(), key=lambda x: x[0] != name)))
    if isinstance(change.after[0], MUTABLE):
        for other in map(Variable, examples.costs):
            if examples.fits(other, change.after) and not is_blank(change.after):
                return [Assignment(variable, other)]
        if any(examples.offers(x) and examples.fits(x, change.after) for x in solver.earlier):
            return [Assignment(variable, solver.term(examples, change.after))]
        if examples.costs.get(name) == 1 and (
            edit := find_edit(solver, examples, variable, before, change.after)
        ):
            return edit
        if examples.costs.get(name) == 1 and is_store(before, change.after):
            return None
    # A counter may well keep in step with something else, such as the length of a list.
    may_count = examples.costs.get(name) == 1 and type(change.after[0]) is not bool
    counting = [plus(variable, step) for step in (1, -1) if may_count]
    value = replace(solver, earlier=[*counting, *solver.earlier]).term(examples, change.after)
    if value is not None:
        return [Assignment(variable, value)]
    if examples.costs.get(name, 1) > 1:
        return find_edit(solver, examples, variable, before, change.after)
    return None


def _hidden_test(update: Sequence[Statement], alone: bool) -> Term | None:
    """The test of an `if` whose arms the log has no rows for, where that reads better."""
    match update:
        case [Assignment(target, Operation("choose", (test, *arms)))]:
            nested = any(operands_of(arm, "choose") for arm in arms)
            return test if not alone or target in arms or nested else None
    return None


def _branching(
    solver: Solver, examples: Examples, changes: Mapping[str, Change], levels: int, test: Term
) -> list[Statement]:
    holds = examples.truths(test)[0]

    def arm(rows: Mask) -> list[Statement]:
        within = {name: change.take(rows) for name, change in changes.items()}
        return find_action(solver, examples.take(rows), within, levels - 1)

    then = arm(holds)
    otherwise = arm(~holds)
    if not otherwise and _changes_nothing(then, examples.take(~holds)):
        return then
    return [IfStatement(test, then, otherwise)]


def _changes_nothing(statements: Sequence[Statement], examples: Examples) -> bool:
    """A store needs no `if` for the rows where it writes the value that is there."""
    stores = [(x.target, x.value) for x in statements if isinstance(x, Assignment) and x.value]
    if len(stores) < len(statements):
        return False
    return all(examples.fits(value, examples.values(target)) for target, value in stores)


def _without_aliases(examples: Examples, changes: dict[str, Change]) -> dict[str, Change]:
    """Leaves out a container that changes only because it is, holds or lies within another."""
    names = [
        x
        for x in changes
        if all(isinstance(y, (*MUTABLE, tuple)) for y in examples.column(x)[changes[x].changed])
    ]
    # The one that changes most often is the one that is written to, and of two such the inner one.
    names.sort(
        key=lambda x: (
            changes[x].changed.sum(),
            -len(repr(changes[x].after[0])),
            -examples.costs.get(x, 9),
        )
    )
    for k, name in enumerate(names):
        rows = np.flatnonzero(changes[name].changed)
        inner_pairs = list(
            zip(examples.column(name)[rows], at_rows(changes[name].after, rows), strict=True)
        )
        for other in names[k + 1 :]:
            both = [
                x
                for x in zip(changes[name].elsewhere, changes[other].elsewhere, strict=False)
                if UNSET not in x
            ]
            # Two tables that start alike and get the same stores for a while are still two.
            if (
                changes[name].after == changes[other].after
                and np.mean([x == y for x, y in both] or 1) < 0.7
            ):
                continue
            pairs = zip(
                examples.column(other)[rows], at_rows(changes[other].after, rows), strict=True
            )
            if all(
                lies_within(x, y) or lies_within(y, x)
                for x, y in zip(inner_pairs, pairs, strict=True)
            ):
                del changes[name]
                break
    return changes


def lies_within(inner: tuple[Any, Any], outer: tuple[Any, Any]) -> bool:
    """Whether the change from one value to the next is all that changed in the outer pair."""
    old, new = outer
    if same(old, inner[0]) and same(new, inner[1]):
        return not same(old, new)
    if (
        type(old) is not type(new)
        or not isinstance(old, list | tuple | dict)
        or len(old) != len(new)
    ):
        return False
    keys = changed_keys(old, new)
    return bool(keys) and all(
        lies_within(inner, (old.get(k) if isinstance(old, dict) else old[k], new[k])) for k in keys
    )
