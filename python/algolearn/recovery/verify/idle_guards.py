"""Drops the guards of a transducer that can never hold.

A solver sees columns, and guards against any of their values that no row has. But memory and
outputs come from the program itself. Where all inputs are labels and the memory has few values,
every state that the program can reach is tried. Otherwise only the plainest cases are dropped.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from algolearn.ir.expressions import Constant, Term, variables
from algolearn.recovery.infer.memory.earlier import origin_of
from algolearn.recovery.infer.memory.table import Table
from algolearn.recovery.statements import Assignment, IfStatement, Statement, nested, term_of
from algolearn.recovery.transducer import Definition, Transducer, assign, reason_of, when
from algolearn.synthesis.terms.building import literal, operands_of
from algolearn.synthesis.terms.guarded_execution import function_of

_MOST_STEPS = 5000


def without_idle_guards(program: Transducer, table: Table) -> Transducer:
    tests = dict.fromkeys(
        x.value
        for x in nested(program.before)
        if isinstance(x, IfStatement) and x.value and reason_of(x)
    )
    inner = [x for x in tests if not {*variables(x)} <= {*table.inputs}]
    idle = {*_never_holding(program, table, inner), *(x for x in inner if _is_own(x, program))}

    def needed(statement: Statement) -> list[Statement]:
        return [] if reason_of(statement) and term_of(statement) in idle else [statement]

    program = Transducer(tuple(x.edited(needed) for x in program.definitions))
    # Several laws may guard the same input.
    kept: set[Statement] = set()
    for law in (x for x in program.definitions if x.name in table.targets):
        program = program.redefined(
            replace(law, before=tuple(x for x in law.before if x not in kept))
        )
        kept |= {x for x in law.before if reason_of(x)}
    return program


def _is_own(test: Term, program: Transducer) -> bool:
    """Whether it asks if a label is none of those that the program's own law gives it."""
    names = variables(test)
    if not operands_of(test, "is_no_member") or len(names) != 1 or names[0] not in program.names:
        return False
    origin = origin_of(program, names[0]) or names[0]
    if origin not in program.names:
        return False
    values = [x.value for x in nested(program[origin].before) if isinstance(x, Assignment)]
    values += filter(None, [program[names[0]].initial])
    holds = function_of(test)
    return all(isinstance(x, Constant) and not holds(x.value) for x in values)


def _never_holding(program: Transducer, table: Table, tests: list[Term]) -> Iterator[Term]:
    """Of these tests of guards, in any state that the logged values of the inputs can lead to."""
    inputs, memory = program.given, program.memory
    if not tests or not all(table[x].is_label and table[x].numbers is None for x in inputs):
        return
    # A machine's guards are its own edges.
    if any(table[x.name].is_mode for x in memory):
        return

    def noted(statement: Statement) -> tuple[Statement, ...]:
        if isinstance(statement, IfStatement) and reason_of(statement) and statement.value in tests:
            return when(statement.value, assign(f"<{tests.index(statement.value)}>", literal(True)))
        return () if reason_of(statement) else (statement,)

    flags = [Definition(f"<{k}>", (assign(f"<{k}>", literal(False)),)) for k in range(len(tests))]
    own = Transducer(tuple(x.edited(noted) for x in program.definitions))
    whole_step = Definition("<step>", (*own.before, *own.after))
    names = [x.name for x in memory]
    step = Transducer((*flags, whole_step)).runner(
        [*names, *inputs], [*names, *(x.name for x in flags)]
    )
    events = list(product(*(table[x].coded[0] for x in inputs)))
    states = [tuple(function_of(x.initial)() for x in memory if x.initial)]
    seen, held = {repr(states[0])}, set()
    for state in states:
        if len(states) * len(events) > _MOST_STEPS:
            return
        for row in step((*state, *x) for x in events):
            holding = {k for k, x in enumerate(row[len(names) :]) if x}
            held |= holding
            if not holding and (key := repr(row[: len(names)])) not in seen:
                seen.add(key)
                states.append(row[: len(names)])
    yield from (x for k, x in enumerate(tests) if k not in held)
