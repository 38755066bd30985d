"""Finds the variables that may be read before they have a value. Only those need a check.

This is definite assignment: going down the code, it keeps the set of variables that every path has
assigned, and intersects the sets where paths join.
"""

from algolearn.compiler.flat_code import (
    Define,
    JumpLabel,
    falls_through,
    jump_targets,
    registers_written,
    terms_read,
)
from algolearn.compiler.unit import Routine, Unit
from algolearn.ir.expressions import variables

Assigned = frozenset[str]


def possibly_unbound(unit: Unit) -> set[str]:
    found: set[str] = set()
    # What is surely assigned where each nested function is defined, and so whenever it runs.
    inherited: dict[str, Assigned] = {}
    for routine in unit.routines.values():
        if routine.parent is None or routine.name in inherited:
            found |= _in_routine(routine, inherited)
    # A temporary is always set before it counts.
    return {register for register in found if "@" not in register}


def _in_routine(routine: Routine, inherited: dict[str, Assigned]) -> set[str]:
    """One pass suffices, because a jump back never brings fewer variables than the way in did."""
    found: set[str] = set()
    arriving: dict[JumpLabel, Assigned] = {}
    parameters = frozenset(map(routine.register, routine.parameters))
    assigned = inherited.get(routine.name, frozenset()) | parameters
    falls_in = True
    for statement in routine.statements:
        if isinstance(statement, JumpLabel) and statement in arriving:
            assigned = assigned & arriving[statement] if falls_in else arriving[statement]
        found |= set(variables(*terms_read(statement))) - assigned
        assigned |= frozenset(registers_written(statement))
        if isinstance(statement, Define):
            inherited[statement.function] = assigned
        for label in jump_targets(statement):
            arriving[label] = arriving.get(label, assigned) & assigned
        falls_in = falls_through(statement)
    return found
