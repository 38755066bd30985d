"""Tells the parameters of a program from the variables that it initializes itself.

Both have a value at a run's first step. One whose value there is always the same is taken to be
initialized. A run that was under way when the log began has lost its start, and is left out.
"""

import numpy as np

from algolearn.files.object_columns import is_set
from algolearn.ir.expressions import Term
from algolearn.recovery.observe.cuts import at_head
from algolearn.recovery.observe.frames import Frames
from algolearn.synthesis.evaluation import Mask
from algolearn.synthesis.terms.examples import Examples
from algolearn.synthesis.terms.pricing import cost
from algolearn.synthesis.terms.solver import rough_solver
from algolearn.synthesis.terms.values import same

# With fewer starts than this, what looks like a fixed starting value may be chance.
_STARTS_FOR_A_CONSTANT = 4
_STARTS_FOR_A_TERM = 10
_DEAREST = 6


def initial_values(frames: Frames, usable: Mask) -> dict[str, Term]:
    """The variables whose first value is always the same.

    A table of integers has a column for every variable from its first row on. There a first value
    may also follow from the variables before it.
    """
    log = frames.log
    rows = frames.functions[frames.entry]
    firsts = np.flatnonzero(rows.first & (log.depth[rows.step] == 0) & usable[rows.step])
    if len(firsts) < _STARTS_FOR_A_CONSTANT:
        return {}
    firsts = firsts[rows.point[firsts] == np.bincount(rows.point[firsts]).argmax()]
    late = at_head(log)[rows.run[firsts]]
    held = {name: rows.columns[name][firsts] for name in rows.parameters}
    table = not is_set(log.returned).any() and all({*map(type, x)} == {int} for x in held.values())
    varied = [name for name, x in held.items() if not all(same(x[0], y) for y in x)]
    values: dict[str, Term] = {}
    for position, name in enumerate(held):
        # A run that lacks its first rows starts at other values, but only of what changes.
        changes = not all(map(same, rows.columns[name][rows.first], rows.columns[name][rows.last]))
        starts = firsts[~late] if changes and 2 * late.sum() < len(late) else firsts
        wanted = rows.columns[name][starts].tolist()
        alike = all(same(wanted[0], x) for x in wanted)
        free = [
            x for x in (varied if alike else list(held)[:position]) if x not in values and x != name
        ]
        examples = Examples(dict.fromkeys(free, 1), rows.run, rows.columns).take(starts)
        distinct = len({*zip(*(map(repr, examples.column(x)) for x in free), strict=True)})
        if alike or (table and distinct >= _STARTS_FOR_A_TERM):
            term = rough_solver().term(examples, wanted)
            if term and (alike or cost(term) <= _DEAREST):
                values[name] = term
    return values
