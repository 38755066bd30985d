"""Graphs as objects: their definition, transitions and quotient, and malformed ones."""

import os
import random
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from oracles import by_definition, native

import algolearn as al
from algolearn import _machine
from algolearn.graph import (
    And,
    Compare,
    Configuration,
    Edge,
    Graph,
    Instruction,
    Machine,
    Node,
    Not,
    Or,
    Property,
    Transition,
    actuator_at,
    chains,
    computation,
    quotient,
    transition_algebra,
)
from algolearn.ir.algebra import OPERATIONS
from algolearn.ir.digraphs import back_edges
from algolearn.ir.exclusivity import counterexample
from algolearn.ir.expressions import holds
from algolearn.ir.library import LIBRARY, RELATIONS
from random_programs import random_arguments, random_program

GRAPHS = int(os.environ.get("ALGOLEARN_FUZZ_GRAPHS", 1500))


def step(target, *instruction):
    return Node((Instruction(*instruction),), (Edge(target),))


def decision(first=("x", "<", 0), second=("x", ">=", 0)):
    return Node(edges=(Edge(3, Compare(*first)), Edge(9, Compare(*second))))


ABSOLUTE = Graph(
    {0: step(1, "store", "x"), 1: step(2, "load", "x"), 2: decision(), 3: step(9, "negate")}
    | {9: Node()},
    start=0,
    terminal=9,
    properties={"x": Property((Instruction("load", "x"),))},
    registers={"x": "i"},
    parameters="i",
    results="i",
)


def test_a_graph_built_from_its_parts_runs():
    assert [Machine(ABSOLUTE).start(x).finish().results for x in (-4, 5)] == [[4], [5]]
    run = list(computation(ABSOLUTE, Configuration((-4,))))
    assert [state for state, _ in run] == [0, 1, 2, 3, 9]
    assert run[-1][1].stack == (4,)


def test_transitions_and_actuators():
    epsilon, *others = transition_algebra(ABSOLUTE)
    assert others == [Transition(3), Transition(9)]
    assert [epsilon(ABSOLUTE, state) for state in ABSOLUTE.nodes] == [1, 2, 2, 9, 9]
    assert [Transition(3)(ABSOLUTE, state) for state in ABSOLUTE.nodes] == [0, 1, 3, 3, 9]
    memory = Configuration((7,), {"x": 7})
    assert actuator_at(ABSOLUTE, 2, memory).transition == Transition(9)
    assert actuator_at(ABSOLUTE, 3, memory)(ABSOLUTE, 3, memory) == (
        9,
        replace(memory, stack=(-7,)),
    )


@pytest.mark.parametrize("name", al.programs.ALL)
def test_the_quotient_fuses_each_maximal_chain(name):
    fine, coarse = al.programs.ALL[name].fine_graph, al.programs.ALL[name].graph
    assert all(len(node.operation) <= 1 for node in fine.nodes.values())
    assert sorted(state for chain in chains(fine).values() for state in chain) == list(fine.nodes)
    assert coarse.branching_states == fine.branching_states
    assert quotient(coarse) == coarse
    assert len(coarse.nodes) < len(fine.nodes) / 3


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ({3: step(0, "negate")}, "into the start"),
        ({3: step(7, "negate")}, "not a node"),
        ({3: Node()}, "no successor"),
        ({9: step(1, "negate")}, "terminal"),
        ({2: decision(second=("x", ">", 0))}, "0 do when x = 0"),
        ({2: decision(first=("x", "<=", 0))}, "2 do when x = 0"),
        ({2: decision(first=("y", "<", 0))}, "no property 'y'"),
        ({3: Node(edges=(Edge(9, Compare("x", "<", 0)),))}, "0 do"),
        ({3: Node(edges=(Edge(9, And(())),))}, "not a predicate"),
        ({3: Node(edges=(Edge(9), Edge(9)))}, "same node"),
        ({3: step(9, "load", "y")}, "no register 'y'"),
        ({3: step(9, "add")}, "empty stack"),
        ({3: step(9, "pop")}, "another stack"),
        ({3: "negate"}, "wrong type"),
    ],
)
def test_malformed_graphs_are_refused(nodes, cause):
    with pytest.raises(al.GraphError, match=cause):
        Machine(replace(ABSOLUTE, nodes=ABSOLUTE.nodes | nodes))


def random_predicate(rng, depth):
    if depth == 0 or rng.random() < 0.4:
        left, right = rng.choices(["x", "y", "x", "y", -1, 0, 1], k=2)
        return Compare(left, rng.choice(list(RELATIONS)), right)
    parts = random_predicate(rng, depth - 1), random_predicate(rng, depth - 1)
    return rng.choice([And(parts), Or(parts), Not(parts[0])])


def test_the_check_of_predicates_agrees_with_trying_every_value():
    rng, accepted = random.Random(0), 0

    def partitions(predicates, values):
        return sum(holds(p, lambda name: values.get(name, 0)) for p in predicates) == 1

    for _ in range(1500):
        predicates = [random_predicate(rng, 2) for _ in range(rng.randint(1, 3))]
        found = counterexample(predicates)
        if found is None:
            accepted += 1
            grid = product(range(-4, 5), repeat=2)
            assert all(partitions(predicates, {"x": x, "y": y}) for x, y in grid)
        else:
            assert not partitions(predicates, found)
    assert accepted > 30


def mutated(graph, rng):
    state = rng.choice(list(graph.nodes))
    node = graph.nodes[state]
    code, edges = list(node.operation), list(node.edges)
    if code and rng.random() < 0.7:
        position = rng.randrange(len(code))
        op = rng.choice([code[position].op, rng.choice(OPERATIONS[:8]), rng.choice(OPERATIONS)])
        arguments = {
            "push": [0, -1, 3, 2**40, 2**63 - 1, -(2**63), 0.5, True, None, "ab"],
            "require": ["index"],
            **dict.fromkeys(["load", "store"], list(graph.registers)),  # noqa: RUF024
            **dict.fromkeys(["save", "restore"], list(graph.files)),  # noqa: RUF024
        }
        if op in LIBRARY and LIBRARY[op].least < LIBRARY[op].most:
            arguments[op] = [LIBRARY[op].least, LIBRARY[op].least + 1]
        changed = Instruction(op, rng.choice(arguments.get(op, [None])))
        code[position : position + 1] = rng.choice([[changed], [changed], [], [code[position]] * 2])
    elif edges:
        position = rng.randrange(len(edges))
        edges[position] = replace(edges[position], target=rng.choice(list(graph.nodes)))
    node = replace(node, operation=tuple(code), edges=tuple(edges))
    return replace(graph, nodes=graph.nodes | {state: node})


def test_a_mutated_graph_is_refused_or_runs_as_defined(define):
    rng, compared = random.Random(0), 0
    for number in range(GRAPHS):
        if number % 200 == 0:
            mixed = define(random_program(number)).specialize_to([random_arguments(rng)])
        if number % 4:
            graph = rng.choice(list(al.programs.ALL.values())).graph
            arguments = [[rng.randint(-3, 6) for _ in range(rng.randint(0, 4))]]
        else:
            graph, arguments = mixed.graph, random_arguments(rng)
        with suppress(al.GraphError, al.RunError):
            for _ in range(rng.randint(1, 2)):
                graph = mutated(graph, rng)
            machine = Machine(graph)
            machine.start(*arguments, max_steps=300).finish()
            compared += 1
            try:
                defined = by_definition(graph, arguments)
            except al.RunError as error:
                pytest.fail(f"the machine missed the fault {error}\n{graph}")
            assert native(machine, arguments)[0] == defined, str(graph)
    assert compared > GRAPHS / 10


def test_the_native_module_checks_raw_numbers_itself():
    rng, built = random.Random(0), 0

    def number():
        return rng.choice([0, 0, 0, 0, 0, 0, 1, 1, 1, 2, -1, 2**31 - 1])

    def instruction():
        if rng.random() < 0.3:
            return 9, rng.randrange(-1, len(LIBRARY) + 1), rng.choice([0, 1, 1, 2, -1]), number()
        return rng.randrange(11), number(), number(), number()

    def code():
        return [instruction() for _ in range(rng.choice([0, 0, 1, 2]))]

    def edges():
        left = [(rng.choice([0, 8]), number(), 0, 0), *code()]
        test = ("<", left, [(0, number(), 0, 0)], number())
        return [(rng.choice([1, 2, number()]), test) for _ in range(rng.choice([1, 1, 1, 2, 0]))]

    for _ in range(20 * GRAPHS):
        nodes = [(i, code(), edges(), rng.random() < 0.1, number()) for i in range(2)]
        parts = (
            [([(2, 0, 0, 0), *code()], True, rng.random() < 0.5, rng.random() < 0.5)],
            [(number(), number())],
            "".join(rng.choices("ibav", k=2)),
            rng.choice("aavi"),
            rng.choice("aavi"),
            [rng.choice([3, 2**60, 0.5, None]), [1, "a"]],
        )
        with suppress(_machine.InvalidGraph, _machine.Fault):
            executable = _machine.Executable([*nodes, (2, [], [], False, 0)], number(), 2, *parts)
            built += 1
            inputs = _machine.NormalInputs(0, 0, 1, 2, 1, [])
            _machine.Batch(executable, inputs, 0, 1, 50, 1, int).count_states()
    assert built > GRAPHS / 20


@pytest.mark.parametrize("seed", range(20))
def test_back_edges_are_on_cycles_and_break_them_all(seed):
    edges = set(map(tuple, np.random.default_rng(seed).integers(0, 12, (20, 2)).tolist()))

    def paths(edges):
        adjacency = np.zeros((12, 12))
        adjacency[tuple(zip(*edges, strict=True))] = 1
        return sum(np.linalg.matrix_power(adjacency, steps) for steps in range(1, 13))

    back = back_edges(edges, *range(12))
    assert all(paths(edges)[target, source] for source, target in back)
    assert not paths(edges - back).trace()
