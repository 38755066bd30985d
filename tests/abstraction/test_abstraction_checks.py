"""The checks accept true abstractions, and refute altered ones with an input."""

from itertools import combinations

import pytest
from abstraction_cases import arrays, decisions, nudged, regions, with_condition

import algolearn as al
from algolearn.graph import Machine

SORTS = al.programs.ALL
heap_sort = al.programs.heap_sort


def path(graph, arguments):
    """The successors that a run takes, as far as it gets."""
    taken = []
    try:
        run = Machine(graph).start(*arguments, max_steps=10_000)
        while not run.finished:
            taken.append(run.successor)
            run.resume()
    except al.RunError as error:
        taken.append(error.cause)
    return taken


@pytest.mark.parametrize("name", SORTS)
def test_each_level_abstracts_those_below(name):
    for lower, upper in combinations(al.levels(SORTS[name]).values(), 2):
        verdict = al.check_structural(upper, lower, runs=30, seed=0)
        assert repr(verdict) == "structural abstraction held on 30 inputs"
        assert all(own == other for own, other in verdict.states.items())
        assert "not fewer" in al.check_structural(lower, upper, seed=0).reason


@pytest.mark.parametrize("name", SORTS)
def test_any_one_changed_predicate_is_refuted(name):
    program = SORTS[name]
    for state in program.graph.branching_states:
        changed = with_condition(program.graph, state, nudged)
        verdict = al.check_structural(changed, program.fine_graph, None, 300, 0, max_steps=10_000)
        assert not verdict, state
        inputs = [verdict.counterexample, *verdict.together_with]
        assert any(path(changed, x) != path(program.graph, x) for x in inputs)


@pytest.mark.parametrize("name", SORTS)
def test_a_helper_in_a_box_is_a_modular_abstraction(name):
    program = SORTS[name]
    helpers = {node.function for node in program.graph.nodes.values()} - {"", name}
    for boxed in (program, *(al.black_box(program, helper) for helper in sorted(helpers))):
        assert al.check_modular(boxed, program, runs=30, seed=0).inputs == 30


@pytest.mark.parametrize("name", ["insertion_sort", "heap_sort", "quick_sort"])
def test_a_region_in_a_box_is_modular_and_not_structural(name):
    program, inputs = SORTS[name], arrays(6)
    for region, boxed in regions(program):
        assert al.check_modular(boxed, program, inputs, seed=0), region
        counts = [sum(len(decisions(al.trace(p, a))) for a in inputs) for p in (boxed, program)]
        assert bool(al.check_structural(boxed, program.fine_graph, inputs, seed=0)) == (
            counts[0] == counts[1]
        )


def test_a_changed_predicate_beside_a_box_is_refuted():
    boxed = al.black_box(heap_sort, "sift_down").graph
    for state in boxed.branching_states:
        verdict = al.check_modular(with_condition(boxed, state, nudged), heap_sort, seed=0)
        assert not verdict
        assert "counterexample: (" in repr(verdict)


def test_another_sort_is_no_abstraction_though_it_gives_the_same_output():
    assert not al.check_modular(al.programs.insertion_sort, heap_sort, seed=0)
    assert not al.check_structural(al.programs.insertion_sort, heap_sort.fine_graph, seed=0)


def test_inputs_that_fail_are_not_counted(define):
    program = define("def f(n):\n    if 12 // n > 3:\n        n += 1\n    return n")
    fine = al.at_level(program, "instructions")
    verdict = al.check_structural(program, fine, [0, 1, 6], seed=0)
    assert (verdict.inputs, verdict.skipped) == (2, 1)
    with pytest.raises(al.InputError, match="nothing was compared"):
        al.check_structural(program, fine, [0], seed=0)
