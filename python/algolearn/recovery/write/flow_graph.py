"""A function as a graph with one statement at each node, which the passes change in place.

A branch is an `if` with no body, and leads to its two arms. A `for` loop is two nodes with no body:
its entry works out the items, and its header takes the next, and leads to the body or else out. A
guard is a whole `if` that refuses, and leads on like any statement. A node with no statement does
nothing. So a pass takes a node out by clearing it, and then calls `tidy`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from algolearn.ir.expressions import Constant, Operation, Term, Variable, operations_in
from algolearn.ir.library import LIBRARY, MUTATES
from algolearn.recovery.statements import (
    UNEXPLAINED,
    Assignment,
    ExpressionStatement,
    ForStatement,
    IfStatement,
    ReturnStatement,
    Statement,
    is_guard,
    root,
    term_of,
)
from algolearn.recovery.write.usage import SCALARS, Usage
from algolearn.synthesis.terms.building import (
    OPPOSITES,
    free_variables,
    is_fresh,
    negated,
    op,
    operands_of,
)

# Operations that cannot fail on values of the right types.
_TOTAL = {*OPPOSITES, "add", "subtract", "multiply", "negate", "invert", "absolute", "length"}
_TOTAL |= {"and", "or", "not", "choose", "bool", "minimum", "maximum", "bit_and", "bit_or"}
_TOTAL |= {"bit_xor", "make_list", "make_tuple", "make_set", "make_dict", "deque", "set"}
_BY_A_POSITIVE = ("divide", "modulo", "true_divide", "power", "shift_left", "shift_right")
_MAKING = ("make_list", "make_set", "make_dict", "comprehension", "dict_comprehension", "multiply")
_MAKING_OF_ITEMS = ("load_slice", "list", "sorted", "set", "deque")
# Operations that work out an operand many times.
REPEATING = ("comprehension", "generator", "dict_comprehension", "lambda")
_LOOKING_INTO = ("load_cell", "load_slice", "length", "not")


class Node:
    def __init__(self, statement: Statement | None = None, *targets: "Node") -> None:
        self.targets = list(targets)
        self.statement = statement

    @property
    def statement(self) -> Statement | None:
        return self._statement

    @statement.setter
    def statement(self, statement: Statement | None) -> None:
        self._statement = statement
        self.value: Term | None = term_of(statement) if statement else None
        self.target = statement.target if isinstance(statement, Assignment) else None
        if isinstance(statement, ForStatement) and statement.value is None:
            self.target = statement.target
        places = list(_places(self.target)) if self.target else []
        self.stores = [x for x in places if isinstance(x, Operation)]
        self.assigns = frozenset(x.name for x in places if isinstance(x, Variable))
        self.terms: list[Term] = [*filter(None, [self.value]), *self.stores]
        self.reads = frozenset(x for term in self.terms for x in free_variables(term))
        parts = [x for term in self.terms for x in operations_in(term)]
        self.calls = {str(getattr(x.operands[0], "value", "")) for x in parts if is_call(x)}
        # The operations that change the container which is their first operand.
        self.changes = [*self.stores, *filter(_mutates, parts)]
        if isinstance(statement, ExpressionStatement) and root(statement.value):
            self.changes += [x for x in parts if x is statement.value]

    @property
    def variable(self) -> str | None:
        """The variable that it assigns, if it is a plain assignment."""
        if isinstance(self.statement, Assignment) and isinstance(self.target, Variable):
            return self.target.name
        return None

    @property
    def is_branch(self) -> bool:
        return isinstance(self.statement, IfStatement) and not self.statement.body

    @property
    def is_guard(self) -> bool:
        return is_guard(self.statement)

    @property
    def is_return(self) -> bool:
        return isinstance(self.statement, ReturnStatement)

    @property
    def is_for_header(self) -> bool:
        return isinstance(self.statement, ForStatement) and self.value is None

    @property
    def is_for_entry(self) -> bool:
        return isinstance(self.statement, ForStatement) and self.value is not None

    def changed(
        self, read: Callable[[Term], Term], assigned: Callable[[Term], Term] = lambda x: x
    ) -> Statement | None:
        """Its statement with other terms for those that it reads, and the variables it assigns."""

        def place(target: Term) -> Term:
            if parts := operands_of(target, "make_tuple"):
                return op("make_tuple", *map(place, parts))
            return assigned(target) if isinstance(target, Variable) else read(target)

        match self.statement:
            case Assignment(target, value) | ForStatement(target, value):
                return replace(self.statement, target=place(target), value=value and read(value))
            case ExpressionStatement(value) | ReturnStatement(value) | IfStatement(value) if value:
                return replace(self.statement, value=read(value))
        return self.statement

    def bypass(self, target: "Node") -> None:
        """Whatever led here now leads to the target."""
        self.statement, self.targets = None, [target]


# A node, and the position of one of its targets.
Edge = tuple[Node, int]


class FlowGraph:
    """`pure` are the functions that change nothing of their caller's.

    `pinned` variables are seen from outside, so no pass touches them. Those that are `nameless`
    mean nothing to the reader, and may be split, merged, removed or renamed.
    """

    def __init__(
        self, first: Node, parameters: Sequence[str], usage: Usage, pinned: Collection[str] = ()
    ) -> None:
        self.start = Node(None, first)
        self.parameters = list(parameters)
        self.usage = usage
        self.pure: frozenset[str] = frozenset()
        self.pinned = frozenset(pinned)
        self.tidy()
        own = {x for node in self.nodes for x in node.assigns if is_fresh(x) or x == "_"}
        self.nameless = (own | usage.registers) - self.pinned

    def tidy(self) -> None:
        """Drops what does nothing, and orders the nodes: each after all that lead forward to it."""
        for name in ("live", "loops", "_private"):
            vars(self).pop(name, None)
        while True:
            self.nodes = _ordered(self.start)
            if not sum(map(self._folded, self.nodes)):
                break
        self.rank = {node: k for k, node in enumerate(self.nodes)}
        self.edges_into: dict[Node, list[Edge]] = {node: [] for node in self.nodes}
        for node in self.nodes:
            for side, target in enumerate(node.targets):
                self.edges_into[target].append((node, side))

    def _folded(self, node: Node) -> bool:
        value = node.value
        if node.is_branch and isinstance(value, Constant):
            node.bypass(node.targets[not value.value])
        elif node.is_branch and value and node.targets[0] is node.targets[1]:
            node.targets.pop()
            node.statement = self.for_its_effect(node)
        elif (node.is_guard and isinstance(value, Constant) and not value.value) or (
            node.target is not None and node.target == value and not self.has_effect(value)
        ):
            node.statement = None
        else:
            return False
        return True

    def for_its_effect(self, node: Node) -> Statement | None:
        """What remains of a statement whose value is not needed."""
        if node.statement and node.value and has_call_or_change(node.value):
            return ExpressionStatement(node.value, origin=node.statement.origin)
        return None

    def insert(self, edge: Edge, statement: Statement) -> None:
        source, side = edge
        source.targets[side] = Node(statement, source.targets[side])

    def before(self, node: Node) -> Node | None:
        """The node that leads here, if just one edge does."""
        edges = self.edges_into[node]
        return edges[0][0] if len(edges) == 1 else None

    def condition(self, edge: Edge) -> Term:
        """That under which a branch takes this edge."""
        node, side = edge
        assert node.value is not None
        return negated(node.value, total_order=self.usage.total_order) if side else node.value

    def new_variable(self, model: Term) -> Variable:
        """A nameless one, for values like those of the model."""
        name = f"<value {len(self.nameless)}>"
        self.nameless.add(name)
        self.usage = self.usage.with_variables({name: model})
        return Variable(name)

    @cached_property
    def loops(self) -> dict[Node, set[Node]]:
        """Each header, outer ones first, with the nodes from which its loop can go round again."""
        loops = {}
        for header in self.nodes:
            edges = self.edges_into[header]
            if pending := [x for x, _ in edges if self.rank[x] >= self.rank[header]]:
                body = loops[header] = {header}
                for node in pending:
                    if node not in body:
                        body.add(node)
                        pending += (x for x, _ in self.edges_into[node])
        return loops

    def entries(self, header: Node) -> list[Edge]:
        return [x for x in self.edges_into[header] if self.rank[x[0]] < self.rank[header]]

    def latches(self, header: Node) -> list[Edge]:
        return [x for x in self.edges_into[header] if self.rank[x[0]] >= self.rank[header]]

    @cached_property
    def live(self) -> dict[Node, frozenset[str]]:
        """Before each node, the variables whose present value may yet be read."""
        return self.liveness(lambda node, _: node.reads)

    def liveness(
        self, reads: Callable[[Node, frozenset[str]], frozenset[str]]
    ) -> dict[Node, frozenset[str]]:
        """`reads` gives what a node needs, from what is live after it."""
        live = dict.fromkeys(self.nodes, self.pinned)
        changed = True
        while changed:
            changed = False
            for node in reversed(self.nodes):
                ahead = [live[x] for x in node.targets] or [self.pinned]
                needed = self.pinned.union(
                    ahead[0] - node.assigns, *ahead[1:], reads(node, ahead[0])
                )
                changed |= needed != live[node]
                live[node] = needed
        return live

    def has_effect(self, term: Term) -> bool:
        return any(
            _mutates(x) or (is_call(x) and getattr(x.operands[0], "value", "") not in self.pure)
            for x in operations_in(term)
        )

    def disturbs(self, node: Node, term: Term) -> bool:
        """Whether the term may have another value after the node than before."""
        names = free_variables(term)
        if not node.assigns.isdisjoint(names):
            return True
        if not node.calls <= self.pure:
            return any(self.usage.is_mutable(x) or x in self.pinned for x in names)
        return any(self._reaches(change, term) for change in node.changes)

    def is_steady(self, term: Term, nodes: Iterable[Node]) -> bool:
        return not any(self.disturbs(x, term) for x in nodes)

    @property
    def changes_only_its_own(self) -> bool:
        """Whether its caller sees no change, unless a function that it calls makes one."""
        own = set(map(Variable, self._private))
        return all(
            node.assigns.isdisjoint(self.pinned) and all(x.operands[0] in own for x in node.changes)
            for node in self.nodes
        )

    def _reaches(self, change: Operation, term: Term) -> bool:
        """Any two containers may be the same, unless one was made here and is never handed on."""
        container = change.operands[0]
        if isinstance(term, Variable):
            if not self.usage.is_mutable(term.name) or term.name == root(container):
                return self.usage.is_mutable(term.name)
            flat = self.usage.kind(term)[1:] in SCALARS
            alone = isinstance(container, Variable) and container.name in self._private
            return not (alone or (flat and term.name in self._private))
        if isinstance(term, Constant):
            return False
        keeps_length = change.function == "load_cell" and self.usage.kind(container)[:1] == (list,)
        if keeps_length and term.function == "length" and isinstance(term.operands[0], Variable):
            return False
        return any(self._reaches(change, x) for x in term.operands)

    @cached_property
    def _private(self) -> set[str]:
        private = {x for node in self.nodes for x in node.assigns}
        private -= {*self.parameters, *self.pinned}
        for node in self.nodes:
            if not (node.variable and is_new_container(node.value)):
                private -= node.assigns
            if not (node.is_return or node.is_branch):
                private.difference_update(*map(_handed_on, node.terms))
        return private


def settle_purity(graphs: Mapping[str, FlowGraph]) -> None:
    """Tells each of a module's functions which of them are pure."""
    pure = {name for name, graph in graphs.items() if graph.changes_only_its_own}
    while impure := {x for x in pure if any(y.calls - pure for y in graphs[x].nodes)}:
        pure -= impure
    for graph in graphs.values():
        graph.pure = frozenset(pure)


def is_call(term: Term) -> bool:
    return isinstance(term, Operation) and term.function == "call"


def has_call_or_change(term: Term) -> bool:
    return any(is_call(x) or _mutates(x) for x in operations_in(term))


def is_harmless(term: Term) -> bool:
    """Whether working it out can neither fail nor change anything."""
    if not isinstance(term, Operation):
        return term != UNEXPLAINED
    return never_fails(term) and all(map(is_harmless, term.operands))


def never_fails(operation: Operation) -> bool:
    """Given its operands."""
    match operation:
        case Operation(function, (_, Constant(int() as right))) if function in _BY_A_POSITIVE:
            return right > 0
    return operation.function in _TOTAL


def is_new_container(term: Term | None) -> bool:
    """Whether it is a container that nothing else refers to."""
    return isinstance(term, Operation) and term.function in (*_MAKING, *_MAKING_OF_ITEMS)


def _mutates(operation: Operation) -> bool:
    return operation.function in LIBRARY and LIBRARY[operation.function].effect == MUTATES


def _handed_on(term: Term) -> Iterator[str]:
    """The variables that it uses whole, so that something else may come to refer to them."""
    if isinstance(term, Variable):
        yield term.name
    elif isinstance(term, Operation):
        looks = term.function in _LOOKING_INTO or term.function.startswith((".", "heapq."))
        for k, operand in enumerate(term.operands):
            if k or not looks or not isinstance(operand, Variable):
                yield from _handed_on(operand)


def _places(target: Term) -> Iterator[Term]:
    if parts := operands_of(target, "make_tuple"):
        for part in parts:
            yield from _places(part)
    else:
        yield target


def _beyond(node: Node) -> Node:
    passed = set()
    while node.statement is None and node not in passed:
        passed.add(node)
        node = node.targets[0]
    return node


def _ordered(start: Node) -> list[Node]:
    """In reverse postorder. Edges are led past the nodes that do nothing."""
    start.targets = list(map(_beyond, start.targets))
    finished: list[Node] = []
    seen, path = {start}, [(start, reversed(start.targets))]
    while path:
        target = next((x for x in path[-1][1] if x not in seen), None)
        if target is None:
            finished.append(path.pop()[0])
        else:
            seen.add(target)
            target.targets = list(map(_beyond, target.targets))
            path.append((target, reversed(target.targets)))
    return finished[::-1]
