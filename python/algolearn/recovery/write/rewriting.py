"""The passes that turn a function's graph into statements as a person would write them, in order.

Each pass keeps the meaning for all inputs of the logged types, by proof and not by trial. The
result is still replayed. Should that fail, the function is written plainly: as the draft has it,
but for the calls, which go back into their statements.
"""

from collections.abc import Sequence
from typing import NamedTuple

from algolearn.recovery.statements import ReturnStatement, Statement, nested
from algolearn.recovery.write.algebra import substituted
from algolearn.recovery.write.cases import by_cases, drop_decided_parts, expand_choices
from algolearn.recovery.write.counters import (
    delay_steps,
    drop_copied_items,
    loop_over_items,
    make_for_loops,
    merge_counters,
    shift_indices,
)
from algolearn.recovery.write.equivalence import merge_tails
from algolearn.recovery.write.flow_graph import FlowGraph, Node
from algolearn.recovery.write.jump_threading import (
    fold_dispatch,
    return_early,
    thread_decided,
    thread_latches,
)
from algolearn.recovery.write.lowering import lowered
from algolearn.recovery.write.naming import name_for_roles
from algolearn.recovery.write.propagation import fold_moves, inline_temporaries, propagate
from algolearn.recovery.write.rotation import recompute_in_loops, rotate_loops
from algolearn.recovery.write.simplification import shorten_choices, simplify
from algolearn.recovery.write.structuring import structure
from algolearn.recovery.write.usage import Usage
from algolearn.recovery.write.variables import (
    coalesce,
    drop_dead_code,
    drop_idle_assignments,
    pin_outcomes,
    split_live_ranges,
    use_given_lengths,
)
from algolearn.synthesis.terms.building import NONE

# The passes' time grows with the square of this. No rewriting makes more of them readable.
_MOST_NODES = 400


class Function(NamedTuple):
    """`usage` knows the variables under the names that they have here."""

    parameters: list[str]
    body: list[Statement]
    usage: Usage


def rewritten_function(graph: FlowGraph) -> Function:
    if len(graph.nodes) > _MOST_NODES:
        return plain_function(graph)
    for node in graph.nodes:
        node.statement = substituted(graph, node, {})
    graph.tidy()
    use_given_lengths(graph)
    pin_outcomes(graph)
    drop_copied_items(graph)
    drop_decided_parts(graph)
    _clear_variables(graph)
    while fold_dispatch(graph):
        _clear_variables(graph)
    while fold_moves(graph):
        _clear_variables(graph)
    expand_choices(graph)
    thread_decided(graph)
    thread_latches(graph)
    _clear_variables(graph)
    if graph.usage.registers:
        merge_tails(graph)
    while merge_counters(graph):
        _clear_variables(graph)
    recompute_in_loops(graph)
    rotate_loops(graph)
    drop_decided_parts(graph)
    drop_idle_assignments(graph)
    _clear_variables(graph)
    if make_for_loops(graph):
        _clear_variables(graph)
        loop_over_items(graph)
    shift_indices(graph)
    delay_steps(graph)
    name_for_roles(graph)
    return _laid_out(graph)


def plain_function(graph: FlowGraph) -> Function:
    graph.nameless -= graph.usage.registers
    for node in graph.nodes:
        if (
            node.calls
            and node.variable
            and node.variable in graph.nameless - graph.live[node.targets[0]]
        ):
            node.statement = graph.for_its_effect(node)
    graph.tidy()
    inline_temporaries(graph)
    return _laid_out(graph)


def rewritten_body(
    body: Sequence[Statement],
    parameters: Sequence[str],
    usage: Usage,
    cases: Sequence[str] = (),
    pinned: Sequence[str] = (),
) -> list[Statement]:
    """Of a function that makes no calls. It is laid out by the values of each of `cases`."""
    if sum(1 for _ in nested(body)) > _MOST_NODES:
        return simplify(body, usage)
    # The passes can do more within each case, but may join cases again.
    first = lowered(by_cases(body, cases, usage), Node(ReturnStatement(NONE)))
    graph = FlowGraph(first, parameters, usage, pinned=pinned)
    graph.nameless -= set(parameters)
    function = rewritten_function(graph)
    return shorten_choices(by_cases(function.body, cases, function.usage), function.usage)


def _clear_variables(graph: FlowGraph) -> None:
    passes = (drop_dead_code, inline_temporaries, propagate, coalesce, return_early)
    changed = True
    while changed:
        split_live_ranges(graph)
        changed = any(x(graph) for x in passes)


def _laid_out(graph: FlowGraph) -> Function:
    body = simplify(structure(graph), graph.usage, graph.pinned)
    return Function(graph.parameters, body, graph.usage)
