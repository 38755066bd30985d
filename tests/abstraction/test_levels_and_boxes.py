"""Abstractions run, sample and learn like the programs that they come from."""

import random
from itertools import pairwise

import pytest
from abstraction_cases import arrays, decisions, regions

import algolearn as al
from random_programs import random_arguments, random_program

SORTS = al.programs.ALL
heap_sort, quick_sort = al.programs.heap_sort, al.programs.quick_sort


@pytest.mark.parametrize("name", SORTS)
def test_all_levels_sort_by_the_same_decisions(name):
    levels = list(al.levels(SORTS[name]).values())
    sizes = [len(level.graph.nodes) for level in levels]
    assert sizes[0] > sizes[1] > sizes[2] == len(SORTS[name].graph.nodes)
    assert all(len(node.operation) < 2 for node in levels[0].graph.nodes.values())
    for a in arrays(12):
        assert [al.run(level, a) for level in levels] == [sorted(a)] * 3
        expected = decisions(al.trace(SORTS[name], a))
        assert all(decisions(al.trace(level, a)) == expected for level in levels)


def test_a_statement_is_one_state():
    nodes = al.at_level(al.programs.insertion_sort, "statements").graph.nodes.values()
    lines = [node.line.text for node in nodes if node.operation]
    for text in ("key = a[i]", "j = i", "a[j] = a[j - 1]", "j -= 1", "a[j] = key"):
        assert lines.count(text) == 1


@pytest.mark.parametrize("name", SORTS)
def test_each_level_covers_the_next(name):
    for lower, upper in pairwise(al.levels(SORTS[name]).values()):
        cover = al.covers(lower, upper)
        assert cover
        for state, parts in cover.parts.items():
            code = tuple(step for part in parts for step in lower.graph.nodes[part].operation)
            assert code == upper.graph.nodes[state].operation
        assert not al.covers(upper, lower)


def test_condition_2_of_the_three_levels():
    # Set-up, take a key, shift, place the key, and the identity. Two loops give four targets.
    counted = al.compactness(al.programs.insertion_sort)
    assert (counted.operations, counted.branch_targets, bool(counted)) == (5, 4, False)
    compact = {name for name, program in SORTS.items() if al.compactness(program)}
    assert compact == {
        "straight_selection_sort",
        "bubble_sort",
        "quick_sort",
        "heap_sort",
        "natural_two_way_merge_sort",
    }
    # All that is left is the set-up, the box and the identity.
    boxed = al.compactness(al.black_box(al.programs.insertion_sort, (7, 35)))
    assert (boxed.operations, boxed.branch_targets) == (3, 0)


def test_a_function_in_a_box_leaves_no_trace():
    boxed = al.black_box(heap_sort, "sift_down")
    assert {"root", "child"} <= set(heap_sort.graph.feature_names) - set(boxed.graph.feature_names)
    own = [s for s, node in heap_sort.graph.nodes.items() if node.function == "heap_sort"]
    for a in arrays(12):
        assert al.run(boxed, a) == sorted(a)
        outer = [state for state, _ in decisions(al.trace(heap_sort, a)) if state in own]
        assert [state for state, _ in decisions(al.trace(boxed, a))] == outer
    assert not al.covers(heap_sort, boxed)


@pytest.mark.parametrize("name", ["insertion_sort", "heap_sort", "quick_sort"])
def test_any_region_in_a_box_still_sorts(name):
    found = dict(regions(SORTS[name]))
    assert len(found) > 5
    for region, boxed in found.items():
        for a in arrays(3):
            assert al.run(boxed, a) == sorted(a), region
        run = al.trace(boxed, [4, 1, 3, 0, 2])
        assert run.successor.tolist() == [*run.state[1:], boxed.graph.terminal]
        assert set(run.state) <= set(boxed.graph.visible)


def test_boxes_in_random_programs_change_no_result(define):
    def ending(program, arguments):
        try:
            return repr(al.run(program, *arguments))
        except al.RunError as error:
            return error.cause

    compared = 0
    for seed in range(30):
        program, rng = define(random_program(seed)), random.Random(seed)
        helpers = {node.function for node in program.graph.nodes.values()} - {"", "f"}
        for boxed in (al.black_box(program, helper) for helper in sorted(helpers)):
            for arguments in (random_arguments(rng) for _ in range(6)):
                assert ending(boxed, arguments) == ending(program, arguments), seed
                compared += 1
    assert compared > 60


@pytest.mark.parametrize(
    "abstraction",
    [al.at_level(quick_sort, "instructions"), al.black_box(heap_sort, "sift_down")],
    ids=lambda program: program.name,
)
def test_an_abstraction_is_sampled_and_learned(abstraction):
    model = al.fit(al.sample(abstraction, rows=1024, seed=0), "rules")
    assert al.solve(abstraction, model, arrays(30)[2:]).solved == 1
    with pytest.raises(al.InputError, match="was fitted on"):
        al.run(abstraction.original, [2, 1], model=model)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("sift_up", "calls no function 'sift_up'; it calls sift_down"),
        ((11, 1000), "has no state 1000"),
        ((11, 11), "there is nothing from state 11"),
        ((62, 68), "are not a region"),
        (3.5, "a function or a pair of states"),
    ],
)
def test_what_is_no_box_is_refused(part, message):
    with pytest.raises(al.InputError, match=message):
        al.black_box(heap_sort, part)


def test_an_unknown_level_is_refused():
    with pytest.raises(al.InputError, match="choose from instructions, statements, chains"):
        al.at_level(heap_sort, "blocks")
