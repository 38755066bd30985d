"""The parts of a draft: each term that the search chose, wherever it stands.

A part is a test, a value, an index, an argument, a result, or what a loop runs over. One walk over
the draft lists them, puts another term in the place of one, and puts checks before them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from itertools import count

from algolearn.ir.expressions import Operation, Term
from algolearn.recovery.draft import Draft, DraftEdge, DraftNode
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.observe.frames import END, PLAIN, ProgramPoint
from algolearn.recovery.statements import (
    Assignment,
    ExpressionStatement,
    IfStatement,
    Statement,
    removed_item,
    written_by,
)
from algolearn.synthesis.terms.building import NONE, joined, negated, op, rewritten


class Role(Enum):
    VALUE = "a value, which the log shows"
    UNLOGGED = "the value of a variable that the log lacks, which shows only where it is used"
    BRANCH = "the test of a node, which the log's next state shows"
    HIDDEN = "a test within an edge, which shows only where its arms differ"
    ITEMS = "what a loop runs over, which shows only as far as the loop gets"
    IDLE = "an edge with no statement, which may hide one that never had an effect"


@dataclass(frozen=True)
class Part:
    """`number` counts within the node. `term` has the part's value, and changes nothing."""

    site: FittingSite
    number: int
    role: Role
    term: Term
    # The variable that gets its value, if any.
    assigned: Term | None = None

    @property
    def is_test(self) -> bool:
        return self.role in (Role.BRANCH, Role.HIDDEN)


# For a part: a term to put in its place, if any, and the statements to run just before it.
_Edit = Callable[[Part], tuple[Term | None, Sequence[Statement]]]


def parts_of(draft: Draft) -> list[Part]:
    parts = []

    def note(part: Part) -> tuple[None, Sequence[Statement]]:
        parts.append(part)
        return None, ()

    _edited(draft, note)
    return parts


def is_idle(point: ProgramPoint, node: DraftNode) -> bool:
    if point.role != PLAIN or point.calls or node.loop or len(node.edges) != 1:
        return False
    edge = node.edges[0]
    return not (edge.statements or edge.call or edge.target.is_exit)


def with_checks(draft: Draft, checks: Mapping[Part, Sequence[Statement]]) -> Draft:
    """The draft that runs these statements whenever it is about to work out their part."""
    return _edited(draft, lambda part: (None, checks.get(part, ())))


def with_term(draft: Draft, part: Part, term: Term) -> Draft:
    site = part.site._replace(target=None)
    routine = draft.routines[site.function]
    editor = _NodeEditor(lambda x: (term if x.number == part.number else None, ()), draft.hidden)
    node = editor.node(site, routine.nodes[site.point])
    return draft.with_routine(replace(routine, nodes={**routine.nodes, site.point: node}))


def _edited(draft: Draft, edit: _Edit) -> Draft:
    for name, routine in draft.routines.items():
        nodes = {
            point: _NodeEditor(edit, draft.hidden).node(FittingSite(name, point), node)
            for point, node in routine.nodes.items()
        }
        draft = draft.with_routine(replace(routine, nodes=nodes))
    return draft


class _NodeEditor:
    """Each method adds the checks of the parts that it meets to `out`."""

    def __init__(self, edit: _Edit, hidden: Sequence[str]) -> None:
        self._edit, self._hidden = edit, hidden
        self._numbers = count()

    def node(self, site: FittingSite, node: DraftNode) -> DraftNode:
        out = list(node.checks)
        tests: list[Term | None] = []
        for test in node.tests:
            checks: list[Statement] = []
            passed = [negated(x) for x in tests if x]
            tests.append(test and self._term(site, Role.BRANCH, test, checks))
            out += _where(passed, checks)
        loop, result = node.loop, node.result
        if loop and loop.items:
            loop = replace(loop, items=self._term(site, Role.ITEMS, loop.items, out))
        if result and site.point.role != END:
            result = self._term(site, Role.VALUE, result, out)
        edges = [self._edge(site._replace(target=x.target), x) for x in node.edges]
        return DraftNode(edges, tests, loop, result, out)

    def _term(
        self,
        site: FittingSite,
        role: Role,
        term: Term,
        out: list[Statement],
        assigned: Term | None = None,
    ) -> Term:
        reading = rewritten(term, lambda x: removed_item(ExpressionStatement(x)) or x)
        if role is Role.ITEMS:
            reading = op("list", reading)
        other, checks = self._edit(Part(site, next(self._numbers), role, reading, assigned))
        out += checks
        return other or term

    def _role(self, assigned: Iterable[str]) -> Role:
        return Role.VALUE if set(assigned).isdisjoint(self._hidden) else Role.UNLOGGED

    def _edge(self, site: FittingSite, edge: DraftEdge) -> DraftEdge:
        out = self._block(site, edge.statements)
        if not edge.call and not edge.statements:
            self._term(site, Role.IDLE, NONE, out)
        if not edge.call:
            return DraftEdge(edge.target, out)
        arguments = {
            name: term and self._term(site, self._role([name]), term, out)
            for name, term in edge.call.arguments.items()
        }
        return DraftEdge(edge.target, out, replace(edge.call, arguments=arguments))

    def _block(self, site: FittingSite, statements: Sequence[Statement]) -> list[Statement]:
        out: list[Statement] = []
        for statement in statements:
            match statement:
                case Assignment(target, value) if value:
                    value = self._term(site, self._role(written_by(statement)), value, out, target)
                    statement = Assignment(self._place(site, target, out), value)
                case ExpressionStatement(value):
                    statement = ExpressionStatement(self._place(site, value, out))
                case IfStatement(test, body, otherwise) if test:
                    test = self._term(site, Role.HIDDEN, test, out)
                    statement = IfStatement(
                        test, *(self._block(site, x) for x in (body, otherwise))
                    )
            out.append(statement)
        return out

    def _place(self, site: FittingSite, place: Term, out: list[Statement]) -> Term:
        """Of what is stored to or called on, the indices and the arguments are parts."""
        match place:
            case Operation("make_tuple", places):
                return op("make_tuple", *(self._place(site, x, out) for x in places))
            case Operation(function, (container, *operands)):
                container = self._place(site, container, out)
                others = (self._term(site, Role.VALUE, x, out) for x in operands)
                return op(function, container, *others)
        return place


def _where(conditions: Sequence[Term], checks: Sequence[Statement]) -> Sequence[Statement]:
    if not conditions:
        return checks
    return [
        replace(x, value=joined("and", *conditions, x.value))
        if isinstance(x, IfStatement) and x.value
        else IfStatement(joined("and", *conditions), [x])
        for x in checks
    ]
