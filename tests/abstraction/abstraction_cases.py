"""Inputs and altered graphs that several test files use."""

import random
from dataclasses import replace

import algolearn as al
from algolearn.graph import Compare, Edge, Not, first_match

NEAR = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "=="}


def arrays(count, seed=0):
    rng = random.Random(seed)
    some = [[rng.randint(-6, 6) for _ in range(rng.randint(2, 14))] for _ in range(count)]
    return [[], [3], *some]


def with_condition(graph, state, change):
    node = graph.nodes[state]
    edges = tuple(map(Edge, node.successors, first_match([change(node.conditions[0])])))
    return replace(graph, nodes={**graph.nodes, state: replace(node, edges=edges)})


def nudged(predicate):
    """The predicate with its last comparison changed as little as can be."""
    if isinstance(predicate, Compare):
        return replace(predicate, relation=NEAR[predicate.relation])
    if isinstance(predicate, Not):
        return Not(nudged(predicate.part))
    return replace(predicate, parts=(*predicate.parts[:-1], nudged(predicate.parts[-1])))


def regions(program):
    """Every pair of states that `black_box` accepts, with the result."""
    for entry in program.graph.visible:
        for exit in program.graph.visible:
            try:
                yield (entry, exit), al.black_box(program, (entry, exit))
            except al.InputError:
                continue


def decisions(traces):
    rows = traces[traces.branching]
    return list(zip(rows.state.tolist(), rows.successor.tolist(), strict=True))
