"""Writes a draft as a module that defines `recovered`, and loads that module.

Each routine is lowered to a flow graph, rewritten, laid out and printed. What concerns several
routines is settled here: names, parameters, imports, and which is written within which.
"""

import ast
import hashlib
import linecache
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from keyword import iskeyword
from typing import Any, NamedTuple

from algolearn.ir.expressions import Constant, Operation, Term, Variable, variables
from algolearn.recovery.draft import Draft, DraftRoutine
from algolearn.recovery.statements import (
    Assignment,
    RaiseStatement,
    ReturnStatement,
    Statement,
    nested,
    terms_of,
    written_by,
)
from algolearn.recovery.write.flow_graph import FlowGraph, Node, settle_purity
from algolearn.recovery.write.lowering import lowered, lowered_routine
from algolearn.recovery.write.preamble import Preamble
from algolearn.recovery.write.printing import Printer, identifiers, words_of
from algolearn.recovery.write.rewriting import (
    Function,
    plain_function,
    rewritten_body,
    rewritten_function,
)
from algolearn.recovery.write.simplification import simplify
from algolearn.recovery.write.step_function import is_machine, step_function
from algolearn.recovery.write.usage import TEXT, Usage
from algolearn.synthesis.terms.building import free_variables, op

_FUNCTION = "recovered"
# The key of the function that only starts the entry, where that calls itself.
_WRAPPER_KEY = ""
_STEP = "step"
_STEP_KEY = f"<{_STEP}>"
# A name that is not that of a function, a module or a method.
_NAME = re.compile(r"(?<![\w.'])[^\W\d]\w*(?![\w.('])")
# The verdict gives each reason in full, with its line.
_LONGEST_REASON = 72
_SHORT_REASON = "no run decides this case"


class Source(NamedTuple):
    """A module's text, and the statement at each line that starts one, counting from 1."""

    text: str
    statements: Mapping[int, Statement]


def source_of(
    draft: Draft, usage: Mapping[str, Usage], refusal: str = "", rewrite: bool = False
) -> Source:
    """With a `refusal`, the function raises that at once. Unless told to `rewrite`, it is plain."""
    return _ModuleWriter(draft, usage, refusal, rewrite).source()


def loaded(source: str, name: str = _FUNCTION) -> Callable[..., Any]:
    # The compiler reads a function's source through linecache.
    file = f"<{_FUNCTION} {hashlib.sha256(source.encode()).hexdigest()[:8]}>"
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    scope: dict[str, Any] = {"__name__": _FUNCTION}
    exec(compile(source, file, "exec"), scope)
    function: Callable[..., Any] = scope[name]
    return function


def loaded_step(draft: Draft, source: str) -> Callable[..., Any]:
    """A machine's step function. If its runs may begin in any state, that is all the source has."""
    return loaded(source, _FUNCTION if draft.resumable else _STEP)


@dataclass
class _ModuleWriter:
    draft: Draft
    usage: Mapping[str, Usage]
    refusal: str
    rewrite: bool

    def __post_init__(self) -> None:
        draft = self.draft
        self.routines = {draft.entry: draft.main}
        pending = [draft.main]
        for routine in pending:
            for call in routine.calls():
                if call.function not in self.routines and call.function in draft.routines:
                    self.routines[call.function] = draft.routines[call.function]
                    pending.append(draft.routines[call.function])
        recursive = any(call.function == draft.entry for x in pending for call in x.calls())
        entry = self.routines[draft.entry]
        self.outermost = (
            _WRAPPER_KEY
            if recursive and (draft.initial or draft.copied or entry.shared)
            else draft.entry
        )
        self.fixed = {name: self._fixed(routine) for name, routine in self.routines.items()}
        self.parameters = {
            name: [
                x
                for x in routine.parameters
                if x not in routine.shared and x not in self.fixed[name]
            ]
            for name, routine in self.routines.items()
        }
        self.parameters[self.outermost] = list(draft.parameters)
        if is_machine(draft):
            self.parameters[_STEP_KEY] = step_function(draft)[0]
            if draft.resumable:
                self.outermost = _STEP_KEY

    def _fixed(self, routine: DraftRoutine) -> dict[str, Term]:
        """The last parameters, if every call passes them one constant: those are globals."""
        if routine.name == self.draft.entry:
            return {}
        calls = [
            (x, call)
            for x in self.routines.values()
            for call in x.calls()
            if call.function == routine.name
        ]
        written = {name for x in routine.statements() for name in written_by(x)}
        fixed = {}
        for name in reversed(routine.parameters):
            given = {
                call.arguments.get(name)
                for x, call in calls
                if x is not routine or call.arguments.get(name) != Variable(name)
            }
            value = given.pop() if len(given) == 1 else None
            passed_on = any(Variable(name) in call.arguments.values() for call in routine.calls())
            if (
                value is None
                or free_variables(value)
                or name in written
                or (passed_on and isinstance(value, Operation))
            ):
                break
            fixed[name] = value
        return dict(reversed(fixed.items()))

    @cached_property
    def functions(self) -> dict[str, Function]:
        draft = self.draft
        functions: dict[str, Function] = {}
        if is_machine(draft):
            functions[_STEP_KEY] = self._step_function()
            if draft.resumable:
                return functions
        graphs = self._graphs()
        settle_purity(graphs)
        written = rewritten_function if self.rewrite else plain_function
        return functions | {name: written(graph) for name, graph in graphs.items()}

    def _graphs(self) -> dict[str, FlowGraph]:
        draft, firsts = self.draft, {}
        prologue = [*_assignments(draft.initial), *_assignments(draft.copied)]
        for name, routine in self.routines.items():
            own = [*(prologue if name == self.outermost else ()), *_assignments(self.fixed[name])]
            firsts[name] = lowered(own, lowered_routine(routine, self.parameters))
        if self.outermost == _WRAPPER_KEY:
            call = op("call", Constant(draft.entry), *map(Variable, self.parameters[draft.entry]))
            firsts[_WRAPPER_KEY] = lowered(prologue, Node(ReturnStatement(call)))
        shared = {x for routine in self.routines.values() for x in routine.shared}
        graphs = {
            name: FlowGraph(
                first, self.parameters[name], self.usage.get(name, self.usage[draft.entry]), shared
            )
            for name, first in firsts.items()
        }
        graphs[self.outermost].nameless -= set(draft.parameters)
        return graphs

    def _step_function(self) -> Function:
        parameters, body = step_function(self.draft)
        usage = self.usage[self.draft.entry]
        if not self.rewrite:
            return Function(parameters, simplify(body, usage), usage)
        state = self.draft.state_variable
        labels = [x for x in parameters if x == state or usage.kinds.get(x) == TEXT]
        return Function(parameters, rewritten_body(body, parameters, usage, labels), usage)

    @cached_property
    def bodies(self) -> dict[str, list[Statement]]:
        return {name: function.body for name, function in self.functions.items()}

    @cached_property
    def owners(self) -> dict[str, str]:
        """A function that assigns another's variables is written within that one."""
        owners = {}
        for name, routine in self.routines.items():
            callers = [
                x
                for x, caller in self.routines.items()
                if x != name and any(y.function == name for y in caller.calls())
            ]
            if routine.shared:
                owners[name] = (
                    callers[0] if callers and name != self.draft.entry else self.outermost
                )
        for name, owner in owners.items():
            while (
                owner in owners
                and self.routines[name].shared <= self.routines[owner].shared
                and owners[owner] != name
            ):
                owner = owners[name] = owners[owner]
        return owners

    @cached_property
    def preamble(self) -> Preamble:
        return Preamble([x for body in self.bodies.values() for x in body])

    def source(self) -> Source:
        used = self.preamble.names
        taken = {_FUNCTION, *used}
        for parameters, body, _ in self.functions.values():
            taken |= {*parameters, *variables(*terms_of(body))}
        helpers = [name for name in self.bodies if name != self.outermost]
        # A function that was written within another is logged under the names of both.
        short = [x.rpartition(".")[2] for x in helpers]
        short = short if len({*short}) == len(helpers) else helpers
        functions = dict(
            zip(helpers, map(identifiers(short, taken).__getitem__, short), strict=True)
        )
        if _STEP_KEY in helpers:
            functions[_STEP_KEY] = _STEP
        functions[self.outermost] = _FUNCTION
        reserved = {*used, *(x for name, x in functions.items() if name != _STEP_KEY)}
        outer = [name for name in (self.outermost, *helpers) if name not in self.owners]
        definitions = ["\n".join(self._definition(x, functions, reserved, {})) for x in outer]
        text = self.preamble.module(definitions)
        written = {x.name: x for x in ast.walk(ast.parse(text)) if isinstance(x, ast.FunctionDef)}
        statements: dict[int, Statement] = {}
        for name, body in self.bodies.items():
            if functions[name] in written:
                lines = [*_line_numbers(written[functions[name]].body)]
                statements |= zip(lines[::-1], [*nested(body)][::-1], strict=False)
        return Source(text, dict(sorted(statements.items())))

    def _definition(
        self, name: str, functions: Mapping[str, str], reserved: set[str], outer: Mapping[str, str]
    ) -> Iterator[str]:
        parameters, body, usage = self.functions[name]
        inner = [x for x, owner in self.owners.items() if owner == name]
        shared = sorted(self.routines[name].shared) if name in self.owners else []
        bound = _bound_names(terms_of(body))
        own = (x for x in variables(*terms_of(body)) if x not in bound)
        names = identifiers([*parameters, *shared, *own], reserved)
        names |= {x: outer[x] for x in shared if x in outer}
        # The variables of comprehensions are theirs alone, so all may have the same few names.
        read = {
            names[x]
            for term in terms_of(body)
            if _bound_names([term])
            for x in free_variables(term)
        }
        names |= identifiers(sorted(bound), {*reserved, *read})
        reasons = _short_reasons(body, names.values()) if self.rewrite else {}
        printer = Printer(names, usage, self.preamble.constants, functions, reasons, words_of(body))
        yield f"def {functions[name]}({', '.join(names[x] for x in parameters)}):"
        if name in (self.outermost, _STEP_KEY) and self.refusal:
            yield f'    raise NotImplementedError("{self.refusal}")'
        if shared:
            yield f"    nonlocal {', '.join(names[x] for x in shared)}"
        for helper in inner:
            yield from (
                f"    {x}" if x else x for x in self._definition(helper, functions, reserved, names)
            )
            yield ""
        yield from printer.body(body)


def _line_numbers(body: Sequence[ast.stmt]) -> Iterator[int]:
    """Of the statements, in the order of `nested`."""
    for node in body:
        if not isinstance(node, ast.FunctionDef | ast.Pass):
            yield node.lineno
        if isinstance(node, ast.If | ast.While | ast.For):
            yield from _line_numbers([*node.body, *node.orelse])


def _assignments(values: Mapping[str, Term]) -> list[Statement]:
    return [Assignment(Variable(name), value) for name, value in values.items()]


def _short_reasons(body: Sequence[Statement], names: Collection[str]) -> dict[str, str]:
    """For the guards whose reason is long, or quotes a variable that the function no longer has."""

    def is_clear(reason: str) -> bool:
        quoted = _NAME.findall(" ".join(reason.split("`")[1::2]))
        return len(reason) <= _LONGEST_REASON and all(x in names or iskeyword(x) for x in quoted)

    reasons = (x.message for x in nested(body) if isinstance(x, RaiseStatement))
    return {x: _SHORT_REASON for x in reasons if not is_clear(x)}


def _bound_names(terms: Iterable[Term]) -> set[str]:
    return {x for term in terms for x in variables(term) if x not in free_variables(term)}
