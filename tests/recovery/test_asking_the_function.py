"""With the function at hand, no threshold is left open, however far it lies from the inputs."""

import math
import random
from collections import deque

import pytest

import algolearn as al
from algolearn.recovery.ask.fuzzing import InputFuzzer
from algolearn.recovery.ask.outcomes import outcome_of


def recovered(function, draw, count=60):
    rng = random.Random(0)
    found = al.recover(function, [(draw(rng),) for _ in range(count)])
    assert found.verified and not found.guards, found
    return found.function


def crowded(items):
    total = sum(items)
    if len(items) > 13:
        total = -1
    return total


@pytest.mark.parametrize("kind", [list, set, deque, dict.fromkeys])
def test_a_container_grows_to_a_threshold_on_its_length(kind):
    found = recovered(crowded, lambda rng: kind(rng.sample(range(20), rng.randint(0, 5))), 40)
    assert all(found(kind(range(n))) == crowded(kind(range(n))) for n in range(30))


def refills(amounts):
    level = count = 0
    for x in amounts:
        level += x
        if level >= 123_457:
            level = 0
            count += 1
    return count


def test_a_threshold_on_a_running_total_is_exact():
    found = recovered(refills, lambda rng: rng.sample(range(100_000), rng.randint(0, 6)))
    assert [found([100_000, 23_455 + k]) for k in range(4)] == [0, 0, 1, 1]


def too_warm(degrees):
    return degrees >= 37.85


def test_a_real_threshold_in_a_result_is_exact():
    found = recovered(too_warm, lambda rng: rng.uniform(30, 42))
    assert (found(math.nextafter(37.85, 0)), found(37.85)) == (False, True)


def test_a_call_that_fails_on_its_last_allowed_line_has_an_outcome():
    outcomes = [outcome_of(refills, [[1, None]], lines) for lines in range(20)]
    assert {x and x.exception for x in outcomes} == {None, "TypeError"}


def test_a_graph_that_is_made_larger_stays_a_graph():
    rng = random.Random(0)
    sizes = rng.choices(range(2, 7), k=30)
    graphs = [({k: rng.sample(range(n), rng.randint(0, 2)) for k in range(n)},) for n in sizes]
    fuzzer = InputFuzzer(graphs)
    for (graph,) in (fuzzer.larger(5) for _ in range(20)):
        assert len(graph) >= 10
        assert {y for x in graph.values() for y in x} <= set(graph)
