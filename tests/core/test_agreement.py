"""The plain function, the fine graph and the quotient give the same answers."""

import os
import random

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from oracles import check_agreement, exactly, native

import algolearn as al
from algolearn.ir.expressions import holds
from random_programs import random_arguments, random_program

PROGRAMS = int(os.environ.get("ALGOLEARN_FUZZ_PROGRAMS", 80))
cells = st.integers(-(2**63), 2**63 - 1) | st.integers(-2, 2)


@pytest.mark.parametrize("name", al.programs.ALL)
@given(a=st.lists(cells, max_size=40))
@example(a=[])
@example(a=[7])
@example(a=[4] * 9)
@example(a=list(range(17)))
@example(a=list(range(17, 0, -1)))
def test_sorts_sort(name, a):
    program = al.programs.ALL[name]
    assert al.run(program, a) == sorted(a)
    assert check_agreement(program, [(a,)], definition=len(a) < 6) == 1


def check_features_determine_branches(program, arguments):
    """Stepping by the predicates, read from features alone, is the same run."""
    execution, names = program.start(*arguments), program.graph.feature_names
    rows = []
    while not execution.finished:
        values = dict(zip(names, execution.features.tolist(), strict=True))
        edges = program.graph.nodes[execution.state].edges
        (chosen,) = (edge.target for edge in edges if holds(edge.predicate, values.__getitem__))
        assert chosen == execution.successor
        rows.append([*values.values(), execution.state, chosen])
        execution.resume(chosen if len(rows) % 2 else None)
    assert exactly(program.output(execution)) == exactly(al.run(program, *arguments))
    traces = al.trace(program, *arguments)
    traces = traces[traces.branching]
    table = np.column_stack([traces.features, traces.state, traces.successor]).tolist()
    np.testing.assert_equal(table, rows)


def test_random_programs(define):
    ran = 0
    for seed in range(PROGRAMS):
        program, rng = define(random_program(seed)), random.Random(seed)
        inputs = [random_arguments(rng) for _ in range(12)]
        try:
            program = program.specialize_to(inputs)
            ran += check_agreement(program, inputs)
            for arguments in inputs[:3]:
                if native(program.machine, arguments)[1] is None:
                    check_features_determine_branches(program, arguments)
        except Exception as error:
            error.add_note(f"seed {seed}:\n{random_program(seed)}")
            raise
    # The comparison is worth little unless many runs end without an error.
    assert ran > 6 * PROGRAMS
