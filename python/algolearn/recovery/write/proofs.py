"""Proves that a claim holds whenever a function comes to some node.

The proof walks backwards from there. A claim holds after `x = e` if it holds before with `e` in
place of `x`. A branch adds its condition to what is known. Where paths join, each must bear the
claim out. At a loop's header it is proved by induction: on entry, and after a round if it held
before. So a pass pays only for the questions that it asks, and no table goes stale as it works.

The log is not consulted. What is proved holds for every input whose values have the logged types.
"""

from collections.abc import Mapping, Sequence

from algolearn.ir.expressions import Constant, Operation, Term, Variable, subterms
from algolearn.recovery.statements import Assignment
from algolearn.recovery.write.algebra import normal, size
from algolearn.recovery.write.flow_graph import Edge, FlowGraph, Node, has_call_or_change
from algolearn.recovery.write.inequalities import Refuter
from algolearn.synthesis.terms.building import (
    free_variables,
    op,
    operands_of,
    replaced,
    rewritten,
)

# The edges that one proof may cross. It also keeps the recursion within Python's limit.
_MOST_STEPS = 150
# In nodes. Each step of a hash may double a term.
_LARGEST_TERM = 80
_Known = tuple[Term, ...]
_Assumed = Mapping[Node, Term]


def holds(graph: FlowGraph, node: Node, claim: Term, given: Sequence[Term] = ()) -> bool:
    """Before the node, wherever the `given` conditions hold there."""
    if isinstance(claim, Constant) and claim.value:
        return True
    if parts := operands_of(claim, "and"):
        return all(holds(graph, node, x, given) for x in parts)
    proof = _Proof(graph, _MOST_STEPS)
    return proof.settles(claim, tuple(given)) or proof.before(node, claim, tuple(given), {})


def holds_on(graph: FlowGraph, edge: Edge, claim: Term, steps: int = _MOST_STEPS) -> bool:
    return _Proof(graph, steps).across(edge, claim, (), {})


def earlier(graph: FlowGraph, node: Node, term: Term) -> Term | None:
    """The term that has before the node the value that this one has after it, if one is known."""
    if not graph.disturbs(node, term):
        return term
    if not isinstance(node.statement, Assignment) or any(map(graph.has_effect, node.terms)):
        return None
    assert node.target is not None and node.value is not None
    targets = operands_of(node.target, "make_tuple") or (node.target,)
    values = operands_of(node.value, "make_tuple") if len(targets) > 1 else (node.value,)
    if len(targets) != len(values):
        return None
    if all(isinstance(x, Variable) for x in targets):
        term = replaced(term, dict(zip(targets, values, strict=True)))
        return term if size(term) <= _LARGEST_TERM else None
    # Two cells may be the same one, which makes no difference to a swap.
    cells = [normal(x, graph.usage) for x in targets if operands_of(x, "load_cell")]
    if len(cells) != len(targets) or (len(cells) > 1 and targets != values[::-1]):
        return None
    if any(graph.disturbs(node, x) for cell in cells for x in _indices(cell)):
        return None
    term = normal(term, graph.usage)
    if graph.disturbs(node, replaced(term, dict.fromkeys(cells, Constant(0)))):
        return None
    return replaced(term, dict(zip(cells, values, strict=True)))


def _indices(cell: Term) -> list[Term]:
    parts = operands_of(cell, "load_cell")
    return [*_indices(parts[0]), parts[1]] if parts else []


class _Proof:
    def __init__(self, graph: FlowGraph, steps: int) -> None:
        self._graph = graph
        self._steps = steps
        self._refuter = Refuter(graph.usage)

    def settles(self, claim: Term, known: _Known) -> bool:
        return self._refuter.refutes((op("not", claim), *known))

    def before(self, node: Node, claim: Term, known: _Known, assumed: _Assumed) -> bool:
        graph = self._graph
        if node in assumed:
            return self.settles(claim, (assumed[node], *known))
        if node not in graph.loops:
            edges = graph.edges_into[node]
            return bool(edges) and all(self.across(x, claim, known, assumed) for x in edges)
        body = graph.loops[node]
        if graph.start in body:
            return False
        steady = tuple(x for x in known if graph.is_steady(x, body))
        # The claim by itself is the stronger hypothesis, but may be true only with what is known.
        for given in dict.fromkeys((steady, known)):
            hypothesis = op("or", claim, *(op("not", x) for x in given if x not in steady))
            inductive = {**assumed, node: hypothesis if given != steady else claim}
            if (
                graph.is_steady(hypothesis, body)
                or all(self.across(x, claim, given, inductive) for x in graph.latches(node))
            ) and all(self.across(x, claim, given, assumed) for x in graph.entries(node)):
                return True
        return False

    def across(self, edge: Edge, claim: Term, known: _Known, assumed: _Assumed) -> bool:
        graph, (node, side) = self._graph, edge
        self._steps -= 1
        if self._steps < 0:
            return False
        if node.is_for_header and side:
            return self.before(node, claim, known, assumed)
        new_claim = earlier(graph, node, claim)
        if new_claim is None:
            return False
        new_known = tuple(filter(None, (earlier(graph, node, x) for x in known)))
        if node.is_branch or node.is_guard:
            condition = graph.condition((node, side or node.is_guard))
            new_known += (condition,) if _bears_on(condition, (claim, *known)) else ()
        changed = new_claim is not claim or not set(map(id, new_known)) <= set(map(id, known))
        if changed and self.settles(new_claim, new_known):
            return True
        return self.before(node, new_claim, new_known, assumed)


def _bears_on(condition: Term, others: Sequence[Term]) -> bool:
    """A test of the data is of use only for the very cells that it reads."""
    cells = [x for x in subterms(condition) if operands_of(x, "load_cell")]
    if not cells or operands_of(condition, "and"):
        return not has_call_or_change(condition)
    arrays = {x for cell in cells for x in free_variables(operands_of(cell, "load_cell")[0])}
    return not has_call_or_change(condition) and any(
        isinstance(x, Operation) and x.function == "load_cell" and arrays & {*free_variables(x)}
        for other in others
        for x in subterms(other)
    )


def later(graph: FlowGraph, node: Node, term: Term) -> Term:
    """The term that has after a counter's step the value that this one had before it."""
    step = step_of(graph, node)
    if step is None or node.variable not in free_variables(term):
        return term
    return rewritten(term, lambda x: op("subtract", x, step) if x == node.target else x)


def step_of(graph: FlowGraph, node: Node) -> Term | None:
    """What the node adds to its variable, if that is an integer, and this is all that it does."""
    if node.variable not in node.reads or node.target is None or node.value is None:
        return None
    if not graph.usage.is_integer(node.target, node.value) or has_call_or_change(node.value):
        return None
    step = normal(op("subtract", node.value, node.target), graph.usage)
    return None if node.variable in free_variables(step) else step
