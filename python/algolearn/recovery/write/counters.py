"""Finds the counters of each loop, merges those that move together, and makes `for` loops of them.

A *counter* changes by the same step in every round. At each node of the loop it has some *offset*
from its value at the header. So one counter is a linear function of any other, and a counter that
the header tests against a steady bound runs through a `range`, wherever its step is written.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.recovery.statements import Assignment, ForStatement
from algolearn.recovery.write.algebra import (
    combined,
    difference,
    integer,
    normal,
    simplified,
    size,
    substituted,
    term_of_sum,
)
from algolearn.recovery.write.flow_graph import Edge, FlowGraph, Node, has_call_or_change
from algolearn.recovery.write.inequalities import same
from algolearn.recovery.write.proofs import earlier, holds, holds_on, step_of
from algolearn.recovery.write.usage import INTEGER, SEQUENCES
from algolearn.synthesis.terms.building import (
    MINUS_ONE,
    ONE,
    ORDERS,
    ZERO,
    cell,
    free_variables,
    op,
    operands_of,
    plus,
    replaced,
    sliced,
)


@dataclass(frozen=True)
class _Counter:
    variable: Variable
    step: Term
    # Before each node of the loop, and on each edge that leaves it.
    offsets: dict[Node, Term]
    exits: dict[Edge, Term]

    @property
    def everywhere(self) -> dict[Node | Edge, Term]:
        return dict([*self.offsets.items(), *self.exits.items()])

    @property
    def steps(self) -> list[Node]:
        return [x for x in self.offsets if self.variable.name in x.assigns]

    @property
    def readers(self) -> list[Node]:
        name = self.variable.name
        return [x for x in self.offsets if name in x.reads and name not in x.assigns]


def _counters(graph: FlowGraph, header: Node) -> Iterator[_Counter]:
    body = [x for x in graph.nodes if x in graph.loops[header]]
    if graph.start not in body and len(graph.entries(header)) == 1:
        for name in dict.fromkeys(x.variable for x in body if x.variable in x.reads):
            if name and name not in graph.pinned and (counter := _counter(graph, body, name)):
                yield counter


def _counter(graph: FlowGraph, body: list[Node], name: str) -> _Counter | None:
    offsets: dict[Node, Term] = {body[0]: ZERO}
    exits, rounds = {}, set()
    for node in body:
        offset = offsets[node]
        if name in node.assigns:
            step = step_of(graph, node)
            if step is None or not graph.is_steady(step, body):
                return None
            offset = normal(op("add", offset, step), graph.usage)
        for side, target in enumerate(node.targets):
            if target is body[0]:
                rounds.add(offset)
            elif target not in body:
                exits[node, side] = offset
            elif offsets.setdefault(target, offset) != offset:
                return None
    is_counter = len(rounds) == 1 and ZERO not in rounds and graph.usage.kinds.get(name) == INTEGER
    return _Counter(Variable(name), rounds.pop(), offsets, exits) if is_counter else None


def _on_entry(graph: FlowGraph, header: Node, variable: Variable) -> Iterator[Term]:
    """Terms for the variable's value as the loop begins, from ever earlier assignments."""
    entry = edge = graph.entries(header)[0]
    term: Term | None = variable
    while term is not None and edge[0] is not graph.start:
        before, term = term, earlier(graph, edge[0], term)
        if term is not None and term is not before and not has_call_or_change(term):
            claim = same(variable, term)
            if variable.name not in free_variables(term) and holds_on(graph, entry, claim):
                yield simplified(term, graph.usage)
        edge = graph.edges_into[edge[0]][0]


def _replace(graph: FlowGraph, counter: _Counter, values: dict[Node | Edge, Term]) -> None:
    """Takes out the counter's steps. `values` has a term for it at each node and exit."""
    variable, live = counter.variable, graph.live
    for node in counter.readers:
        node.statement = substituted(graph, node, {variable: values[node]})
    for node, side in counter.exits:
        if variable.name in live[node.targets[side]]:
            value = simplified(values[node, side], graph.usage)
            graph.insert((node, side), Assignment(variable, value))
    for node in counter.steps:
        node.statement = None


def merge_counters(graph: FlowGraph) -> bool:
    def worth(counter: _Counter) -> tuple[bool, bool, int]:
        """An index is kept sooner than a count that is only tested, and a name than none."""
        indexes = any(operands_of(y, "load_cell") for x in counter.readers for y in _parts(x))
        return indexes, counter.variable.name not in graph.nameless, len(counter.readers)

    for header in graph.loops:
        counters = sorted(_counters(graph, header), key=worth)
        if any(_merged(graph, header, *pair) for pair in permutations(counters, 2)):
            graph.tidy()
            return True
    return False


def _parts(node: Node) -> Iterator[Term]:
    return (x for term in node.terms for x in subterms(term))


def _merged(graph: FlowGraph, header: Node, gone: _Counter, kept: _Counter) -> bool:
    """Without its steps, the counter that goes keeps its first value, and the rest is added."""
    own, other = integer(gone.step), integer(kept.step)
    ratio = own // other if own and other and own % other == 0 else int(gone.step == kept.step)
    only_tested = not any(operands_of(y, "load_cell") for x in gone.readers for y in _parts(x))
    if not ratio or (ratio < 0 and not (only_tested and all(x.is_branch for x in gone.readers))):
        return False
    body = graph.loops[header]
    start = next(
        (x for x in _on_entry(graph, header, kept.variable) if graph.is_steady(x, body)), None
    )
    entry = graph.entries(header)[0]
    if holds_on(graph, entry, same(gone.variable, kept.variable)) and ratio == 1:
        base: Term = kept.variable
    elif start and graph.nameless & {gone.variable.name, kept.variable.name}:
        rounds = op("multiply", Constant(ratio), op("subtract", kept.variable, start))
        base = op("add", rounds, gone.variable)
    else:
        return False
    mine, theirs = gone.everywhere, kept.everywhere
    values: dict[Node | Edge, Term] = {
        x: op("add", base, op("subtract", mine[x], op("multiply", Constant(ratio), theirs[x])))
        for x in mine
    }
    _replace(graph, gone, values)
    return True


def delay_steps(graph: FlowGraph) -> None:
    """Moves `k += 1` behind the statements that would otherwise have to say `k - 1`."""
    for node in reversed(graph.nodes):
        if (step := step_of(graph, node)) is None or node.target is None:
            continue
        passed: dict[Node, Node] = {}
        saving, best, last, after = 0, 0, None, node.targets[0]
        while graph.before(after) and isinstance(after.statement, Assignment):
            if (
                node.variable in after.assigns
                or graph.disturbs(after, step)
                or node.variable in graph.pinned
            ):
                break
            passed[after] = Node(
                substituted(graph, after, {node.target: op("add", node.target, step)})
            )
            saving += sum(map(size, after.terms)) - sum(map(size, passed[after].terms))
            if saving > best:
                best, last = saving, after
            after = after.targets[0]
        if last and node.statement:
            for old, new in passed.items():
                old.statement = new.statement
                if old is last:
                    break
            graph.insert((last, 0), node.statement)
            node.statement = None
            graph.tidy()


def shift_indices(graph: FlowGraph) -> None:
    """Adds a constant to a nameless index throughout, if that makes the function shorter."""
    for name in sorted(graph.nameless.difference(graph.parameters)):
        variable = Variable(name)
        nodes = [x for x in graph.nodes if name in x.reads | x.assigns]
        if graph.usage.kind(variable) != INTEGER or any(
            name in x.assigns and not x.variable for x in nodes
        ):
            continue

        best = [Node(x.statement) for x in nodes]
        for shift in dict.fromkeys(x for node in nodes for x in _offsets(graph, node, variable)):
            best = min(best, [_shifted(graph, x, variable, shift) for x in nodes], key=_length)
        for node, new in zip(nodes, best, strict=True):
            node.statement = new.statement
    graph.tidy()


def _shifted(graph: FlowGraph, node: Node, variable: Variable, shift: Term) -> Node:
    new = Node(substituted(graph, node, {variable: op("subtract", variable, shift)}))
    if new.target == variable:
        new.statement = new.changed(lambda x: simplified(op("add", x, shift), graph.usage))
    return new


def _length(nodes: Iterable[Node]) -> int:
    return sum(size(term) for x in nodes for term in x.terms)


def _offsets(graph: FlowGraph, node: Node, variable: Variable) -> Iterator[Term]:
    """The constants that the node adds to the variable to get an index."""
    for _, index in filter(None, (operands_of(x, "load_cell") for x in _parts(node))):
        if graph.usage.is_integer(index):
            offset = normal(op("subtract", index, variable), graph.usage)
            if integer(offset) is not None:
                yield offset


def make_for_loops(graph: FlowGraph) -> bool:
    made = False
    for header in list(graph.loops)[::-1]:
        if header.is_branch and any(_ranged(graph, header, x) for x in _counters(graph, header)):
            graph.tidy()
            made = True
    return made


def _ranged(graph: FlowGraph, header: Node, counter: _Counter) -> bool:
    variable, body = counter.variable, graph.loops[header]
    side = int(header.targets[0] not in body)
    out = header.targets[1 - side]
    if out in body or variable.name in graph.live[out] or variable.name not in header.reads:
        return False
    # Further tests that leave to the same place read better as a part of a `while`.
    first = header.targets[side]
    if first.is_branch and out in first.targets:
        return False
    start = next(_on_entry(graph, header, variable), None)
    stop = _stop(graph, header, graph.condition((header, side)), counter)
    readers = [x for x in counter.readers if x is not header]
    if stop is None or header.statement is None:
        return False
    held = variable
    if start is None:
        # The variable keeps its first value, and another takes its place, unless a name is lost so.
        if readers and variable.name not in graph.nameless:
            return False
        start, held = variable, graph.new_variable(variable)

    def values(shift: Term) -> dict[Node | Edge, Term]:
        return {x: op("add", held, op("subtract", y, shift)) for x, y in counter.everywhere.items()}

    def length(shift: Term) -> int:
        new = values(shift)
        return _length(Node(substituted(graph, x, {variable: new[x]})) for x in readers)

    shifts = [ZERO, *(counter.offsets[x] for x in readers)]
    if variable.name in graph.nameless:
        ahead = (
            op("add", counter.offsets[x], y) for x in readers for y in _offsets(graph, x, variable)
        )
        shifts += (normal(x, graph.usage) for x in ahead)
    shift = min(dict.fromkeys(shifts), key=length)
    bounds = [simplified(op("add", x, shift), graph.usage) for x in (start, stop)]
    step = counter.step
    outlives = any(variable.name in graph.live[x.targets[k]] for x, k in counter.exits)
    if integer(step) in (1, -1) and not readers and not outlives:
        count = op("multiply", step, op("subtract", stop, start))
        bounds, step = [ZERO, simplified(count, graph.usage)], ONE
    bounds = [*bounds, step] if step != ONE else bounds[bounds[0] == ZERO :]
    _replace(graph, counter, values(shift))
    origin = header.statement.origin
    header.statement = ForStatement(held, None, (), origin=origin)
    header.targets = header.targets[:: -1 if side else 1]
    entry = ForStatement(held, op("range", *bounds), (), origin=origin)
    graph.insert(graph.entries(header)[0], entry)
    return True


def _stop(graph: FlowGraph, header: Node, test: Term, counter: _Counter) -> Term | None:
    """The end of the range that the counter runs through while the test holds."""
    variable, body = counter.variable, graph.loops[header]
    if test == variable:
        test = op("!=", variable, ZERO)
    sides = operands_of(test, *ORDERS, "!=")
    if not isinstance(test, Operation) or not sides or not graph.usage.is_integer(*sides):
        return None
    # The test says `sign * (stop - counter) > 0`.
    sign = -1 if (integer(counter.step) or 0) < 0 else 1
    excess = difference(*sides)
    if abs(factor := excess.pop(variable, 0)) != 1:
        return None
    bound = term_of_sum(combined((-factor, excess)).items())
    if has_call_or_change(bound) or not graph.is_steady(bound, body):
        return None
    if integer(counter.step) is None and not holds(graph, header, op(">", counter.step, ZERO)):
        return None
    if test.function == "!=":
        within = op("<=" if sign > 0 else ">=", variable, bound)
        return bound if holds(graph, header, within) else None
    if (test.function[0] == "<") != (factor * sign > 0):
        return None
    return plus(bound, sign if "=" in test.function else 0)


def drop_copied_items(graph: FlowGraph) -> None:
    """A `for` loop needs no `list` of its items, unless it may change them."""
    for entry in (x for x in graph.nodes if x.is_for_entry):
        body = graph.loops.get(entry.targets[0], ())
        match entry.statement:
            case ForStatement(_, Operation("list", (items,))) as loop:
                if not has_call_or_change(items) and graph.is_steady(items, body):
                    entry.statement = replace(loop, value=items)


def loop_over_items(graph: FlowGraph) -> None:
    """A nameless position that only serves to read the items of one sequence is left out."""
    for entry in [x for x in graph.nodes if x.is_for_entry]:
        header = entry.targets[0]
        position, body = header.target, graph.loops.get(header, set())
        if not isinstance(position, Variable) or position.name not in graph.nameless:
            continue
        # Its value must come from the header, and from nowhere else.
        if position.name in graph.live[entry] or any(
            position.name in x.assigns for x in graph.nodes if x is not header
        ):
            continue
        readers = [x for x in graph.nodes if position.name in x.reads]
        for sequence, items in _walks(graph, entry.value):
            item = cell(sequence, position)
            rest = (replaced(x, {item: ZERO}) for node in readers for x in node.terms)
            only_read = not any(position.name in free_variables(x) for x in rest)
            # A statement on the way out reads the item too, if nothing has come between.
            ways_out = [x for x in readers if x not in body]
            if not (readers and only_read and all(graph.before(x) in body for x in ways_out)):
                continue
            if not graph.is_steady(sequence, [*body, *ways_out]) or entry.statement is None:
                continue
            first = header.targets[0]
            is_alone = readers == [first] and graph.before(first)
            if is_alone and first.variable and first.value == item and first.target:
                held, first.statement = first.target, None
            else:
                held = graph.new_variable(item)
                for node in readers:
                    node.statement = substituted(graph, node, {item: held})
            entry.statement = ForStatement(held, items, (), origin=entry.statement.origin)
            header.statement = ForStatement(held, None, (), origin=entry.statement.origin)
            graph.tidy()


def _walks(graph: FlowGraph, positions: Term | None) -> Iterator[tuple[Term, Term]]:
    """The sequence whose positions these are, and its items at them."""
    bounds = operands_of(positions, "range")
    lengths = (operands_of(y, "length") for x in bounds for y in subterms(x))
    for (sequence,) in filter(None, lengths):
        length = op("length", sequence)
        if graph.usage.kind(sequence)[:1] not in SEQUENCES:
            continue
        if bounds == (length,):
            yield sequence, sequence
        elif bounds[1:] == (length,) and (integer(bounds[0]) or 0) > 0:
            yield sequence, sliced(sequence, bounds[0])
        elif bounds == (plus(length, -1), MINUS_ONE, MINUS_ONE):
            yield sequence, op("reversed", sequence)
