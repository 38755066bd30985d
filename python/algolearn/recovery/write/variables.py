"""Splits, merges and drops variables, by where each is *live*: where its value may yet be read.

A register holds many unrelated values in turn. Each stretch in which it is live is really a
variable of its own, and is split off. Two variables of which one is copied to the other, and which
never hold different values while both are live, are really one, and are coalesced. An assignment
after which its variable is not live is dead.
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial

from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.recovery.statements import UNEXPLAINED, Assignment, root
from algolearn.recovery.write.algebra import substituted
from algolearn.recovery.write.flow_graph import FlowGraph, Node, is_harmless
from algolearn.recovery.write.inequalities import same
from algolearn.recovery.write.proofs import holds
from algolearn.synthesis.terms.building import NONE, ZERO, op, replaced


def split_live_ranges(graph: FlowGraph) -> None:
    assigned = [x for node in graph.nodes for x in node.assigns & graph.nameless]
    reused = {x for x in assigned if assigned.count(x) + (x in graph.parameters) > 1}
    if not reused:
        return
    # A variable's value before a node, or the one that the node assigns.
    ranges: dict[Hashable, Hashable] = {}

    def range_of(key: Hashable) -> Hashable:
        while (parent := ranges.get(key, key)) != key:
            key = parent
        return key

    for node in graph.nodes:
        for side, target in enumerate(node.targets):
            for name in graph.live[target] & reused:
                assigns = name in node.assigns and not side
                ranges[range_of((name, target, False))] = range_of((name, node, assigns))
    names: dict[Hashable, Term] = {range_of((x, graph.start, False)): Variable(x) for x in reused}

    def renaming(node: Node, variables: frozenset[str], assigns: bool) -> dict[Term, Term]:
        changes: dict[Term, Term] = {}
        for name in sorted(variables & reused):
            if (key := range_of((name, node, assigns))) not in names:
                names[key] = graph.new_variable(Variable(name))
            changes[Variable(name)] = names[key]
        return changes

    for node in graph.nodes:
        _rename(node, renaming(node, node.reads, False), renaming(node, node.assigns, True))
    graph.tidy()


def rename(graph: FlowGraph, names: Mapping[str, str]) -> None:
    changes: dict[Term, Term] = {Variable(x): Variable(y) for x, y in names.items()}
    for node in graph.nodes:
        if not (node.reads | node.assigns).isdisjoint(names):
            _rename(node, changes, changes)
    graph.parameters = [names.get(x, x) for x in graph.parameters]
    graph.tidy()


def _rename(node: Node, read: Mapping[Term, Term], assigned: Mapping[Term, Term]) -> None:
    if read or assigned:
        changes = (partial(replaced, changes=x) for x in (read, assigned))
        node.statement = node.changed(*changes)


def coalesce(graph: FlowGraph) -> bool:
    merged = False
    fixed = graph.pinned.union(*(x.assigns for x in graph.nodes if x.is_for_header))
    for node in graph.nodes:
        if not node.variable or not isinstance(node.value, Variable) or node.value == UNEXPLAINED:
            continue
        pair = (node.variable, node.value.name)
        gone = next((x for x in pair if x in graph.nameless and x not in graph.parameters), None)
        if gone is None or not fixed.isdisjoint(pair) or _interfere(graph, *pair):
            continue
        kept = pair[gone == pair[0]]
        usage = graph.usage
        if usage.kinds.get(gone) != usage.kinds.get(kept):
            containers = usage.containers | ({kept} if usage.is_mutable(gone) else set())
            graph.usage = replace(usage, kinds={**usage.kinds, kept: ()}, containers=containers)
        rename(graph, {gone: kept})
        merged = True
    return merged


def _interfere(graph: FlowGraph, *pair: str) -> bool:
    """Whether one of the two gets a new value while the other is live."""
    for node in graph.nodes:
        assigned = node.assigns.intersection(pair)
        copies = node.variable and isinstance(node.value, Variable) and node.value.name in pair
        if assigned and not copies and {*pair} <= assigned | graph.live[node.targets[0]]:
            return True
    return graph.live[graph.start].issuperset(pair)


def drop_dead_code(graph: FlowGraph) -> bool:
    """A nameless variable that only feeds itself is dead too. One with a name tells something."""

    def is_dead(node: Node, after: frozenset[str]) -> bool:
        if node.value is None or node.is_for_entry or node.stores or not node.assigns:
            return False
        needed = graph.usage.faults and not is_harmless(node.value) and not node.calls
        return node.assigns.isdisjoint(after) and not needed and UNEXPLAINED.name not in node.reads

    def needs(node: Node, after: frozenset[str]) -> frozenset[str]:
        idle = is_dead(node, after) and not node.calls and not node.changes
        return frozenset() if idle and node.assigns <= graph.nameless else node.reads

    live = graph.liveness(needs)
    dead = [x for x in graph.nodes if x.targets and is_dead(x, live[x.targets[0]])]
    for node in dead:
        node.statement = graph.for_its_effect(node)
    if dead:
        graph.tidy()
    return bool(dead)


def drop_idle_assignments(graph: FlowGraph) -> None:
    """Those of a constant that the variable is proved to have, as a compiler knows after a test."""
    for node in graph.nodes:
        test, value = graph.before(node), node.value
        tested = test and test.is_branch and node.variable in test.reads
        if (
            tested
            and node.target
            and isinstance(value, Constant)
            and holds(graph, node, same(node.target, value))
        ):
            node.statement = None
    graph.tidy()


def use_given_lengths(graph: FlowGraph) -> None:
    """Machine code cannot ask an array for its length, so `len(a)` stands for the `n` beside it."""
    assigned = {x for node in graph.nodes for x in node.assigns}
    for array, name in graph.usage.lengths.items():
        if array in assigned or not {array, name} <= {*graph.parameters}:
            continue
        items, length = Variable(array), graph.new_variable(Variable(name))
        graph.insert((graph.start, 0), Assignment(length, Variable(name)))
        for node in (x for x in graph.nodes if array in x.reads and not x.is_guard):
            node.statement = substituted(graph, node, {op("length", items): length})
            if node.is_branch and node.value in (items, op("not", items)):
                node.statement = substituted(graph, node, {items: op(">", length, ZERO)})
    graph.tidy()


def pin_outcomes(graph: FlowGraph) -> None:
    """A function that returns and changes nothing is of interest for what it works out."""
    for node in graph.nodes:
        changes = any(x in graph.parameters for x in map(root, node.changes))
        if changes or node.calls - graph.pure or (node.is_return and node.value != NONE):
            return
    graph.pinned |= {
        name
        for node in graph.nodes
        if not isinstance(node.value, Constant | None)
        for name in node.assigns - graph.nameless
        if name not in graph.live[node.targets[0]]
    }
    graph.tidy()
