"""Lowers a function, and all that it calls, from Python's syntax to flat code.

`if`, `while` and `for` become labels, branches and jumps. A construct outside the subset is noted
and skipped, so that one error can list them all. The other `lower_` files each serve one kind of
expression, and `context.py` holds the state that they share.
"""

import ast
import importlib
from dataclasses import replace
from functools import partial
from types import FunctionType

from algolearn.compiler.context import Refusal
from algolearn.compiler.flat_code import (
    Assign,
    Define,
    Effect,
    Jump,
    JumpLabel,
    Raise,
    Return,
    reachable,
)
from algolearn.compiler.lower_caches import nested_cache
from algolearn.compiler.lower_conditions import branch
from algolearn.compiler.lower_cursors import LoopInfo
from algolearn.compiler.lower_expressions import ExpressionContext
from algolearn.compiler.lower_iterators import COMPUTING, lazy_name
from algolearn.compiler.lower_loops import bind, loop, loop_name
from algolearn.compiler.lower_targets import assign, load, subscript, variable
from algolearn.compiler.source import assigned_names, own_nodes, unless_none
from algolearn.compiler.subset import refusal, refusals
from algolearn.compiler.unit import Routine, Unit
from algolearn.ir.expressions import (
    BINARY_OPERATORS,
    Constant,
    Operation,
    Term,
    Variable,
    operations_in,
)

# Importing these within a function has no effect but to bind a name.
_IMPORTABLE = {"bisect", "collections", "copy", "functools", "heapq", "itertools", "math"}
_IMPORTABLE |= {"operator", "sys"}
_READERS = set(map(id, [len, sum, min, max, list, tuple, set, sorted, reversed, enumerate]))
# Besides +=, these change a list or a set in place.
_IN_PLACE = ("subtract", "multiply", "bit_and", "bit_or", "bit_xor")


def lower(plain: FunctionType, lookups_may_add: bool = False) -> Unit:
    """The lowered program. It lists what it had to refuse, and is of no use unless that is none."""
    unit, done = Unit(plain, lookups_may_add), 0
    # The routines grow in number as calls are found.
    while done < len(unit.routines):
        _StatementContext(unit, list(unit.routines.values())[done]).lower_routine()
        done += 1
    # A defaultdict may be made in one function, and indexed in one that came before it.
    return lower(plain, True) if unit.has_default_dict and not lookups_may_add else unit


class _StatementContext(ExpressionContext):
    def __init__(self, unit: Unit, routine: Routine) -> None:
        super().__init__(unit, routine)
        # Where `continue` and `break` go, for each enclosing loop.
        self._loops: list[tuple[JumpLabel, JumpLabel]] = []

    def lower_routine(self) -> None:
        tree = self.routine.tree
        for node, problem in refusals(tree):
            self.note(Refusal(node, problem))
        self._block(tree.body)
        self.begin(tree, "return")
        self.line = self.source.line(tree.body[-1])
        self._return(None)
        self.routine.statements = reachable(self.routine.statements)

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement, following in zip(statements, [*statements[1:], None], strict=False):
            if _only_words_a_raise(statement, following):
                continue
            compound = hasattr(statement, "body")
            quote = self.source.line(statement).text if compound else self.source.quote(statement)
            self.begin(statement, quote)
            try:
                self._statement(statement)
            except Refusal as refused:
                self.note(refused)
                self._look_inside(statement)

    def _look_inside(self, refused: ast.AST) -> None:
        """Find the refusals in the blocks of a statement that is itself refused."""
        if isinstance(refused, ast.FunctionDef | ast.ClassDef | ast.AsyncFunctionDef):
            return
        self._loops.append((JumpLabel(), JumpLabel()))
        for part in ast.iter_child_nodes(refused):
            if isinstance(part, ast.stmt):
                self._block([part])
            elif isinstance(part, ast.ExceptHandler | ast.match_case):
                self._look_inside(part)
        self._loops.pop()

    def _statement(self, node: ast.stmt) -> None:
        if problem := refusal(node):
            raise Refusal(node, problem)
        match node:
            case ast.Assign(targets, value):
                self._assign(targets, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign([target], value)
            case ast.AugAssign():
                self._augment(node)
            case ast.Expr(ast.Constant()) | ast.AnnAssign() | ast.Pass() | ast.Nonlocal():
                pass
            case ast.Expr(value):
                term = self.term(value)
                if isinstance(term, Operation) or isinstance(value, ast.Name):
                    self.emit(Effect(term))
            case ast.If():
                self._if(node)
            case ast.While():
                self._while(node)
            case ast.For():
                self._for(node)
            case ast.Try(body, _, otherwise):
                self._block(body + otherwise)
            case ast.Continue():
                self.emit(Jump(self._loops[-1][0]))
            case ast.Break():
                self.emit(Jump(self._loops[-1][1]))
            case ast.Return():
                self._return(unless_none(node.value))
            case ast.Raise():
                self.emit(Raise("raised"))
            case ast.Assert(test):
                branch(self, test, holds := JumpLabel(), fails := JumpLabel())
                self.emit(fails, Raise("assertion"), holds)
            case ast.Delete(targets):
                for deleted in targets:
                    self._delete(deleted)
            case ast.FunctionDef():
                self._define(node)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case _:
                raise Refusal(node, f"{type(node).__name__.lower()} is not supported")

    def _return(self, value: ast.expr | None) -> None:
        if value:
            self.emit(Return(self.term(value)))
        else:
            self.emit(Return(self.constant(None) if self.routine.returns_value else None))

    def _if(self, node: ast.If) -> None:
        yes, no, end = JumpLabel(), JumpLabel(), JumpLabel()
        branch(self, node.test, yes, no)
        self.emit(yes)
        self._block(node.body)
        self.emit(Jump(end), no)
        self._block(node.orelse)
        self.emit(end)

    def _while(self, node: ast.While) -> None:
        head, enter, leave, end = self.label(), JumpLabel(), JumpLabel(), JumpLabel()
        branch(self, node.test, enter, leave)
        self.emit(enter)
        self._loop_body(node.body, head, end)
        self.emit(Jump(head), leave)
        self._block(node.orelse)
        self.emit(end)

    def _for(self, node: ast.For) -> None:
        end, counter = JumpLabel(), None
        if isinstance(node.target, ast.Name) and self._only_counts(node.target.id):
            counter = variable(self, node.target)

        def body(item: Term) -> None:
            bind(self, node.target, item)
            self._loop_body(node.body, again := JumpLabel(), end)
            self.emit(again)

        changing = frozenset(map(self.routine.register, assigned_names([node])))
        loop(self, node.iter, LoopInfo(loop_name(node.target), False, changing, counter), body)
        self._block(node.orelse)
        self.emit(end)

    def _loop_body(self, body: list[ast.stmt], again: JumpLabel, end: JumpLabel) -> None:
        self._loops.append((again, end))
        self._block(body)
        self._loops.pop()

    def _only_counts(self, name: str) -> bool:
        """Whether a variable can be its loops' counter: no one sets it, or sees it past the end."""
        routine = self.routine
        if name not in routine.variables or name in routine.volatile:
            return False
        loops = [
            node
            for node in routine.nodes
            if isinstance(node, ast.For) and isinstance(node.target, ast.Name)
            if node.target.id == name
        ]
        allowed: set[ast.AST] = {own.target for own in loops}
        for own in loops:
            if name in assigned_names(own.body):
                return False
            allowed.update(own_nodes(own.body))
        uses = (node for node in ast.walk(routine.tree) if getattr(node, "id", None) == name)
        return all(node in allowed for node in uses)

    def _check_slice(self, target: ast.expr, source: ast.expr) -> None:
        """Python finds a slice before the generator that fills it runs, the machine after."""
        if isinstance(target, ast.Subscript) and lazy_name(self, source) in COMPUTING:
            statements, lvalue = self.apart(partial(subscript, self, target))
            if statements or not all(map(self.is_fixed, lvalue.operands)):
                raise Refusal(target, "this slice cannot take a generator; wrap that in list()")

    def _only_read(self, name: str) -> bool:
        """Whether no use of the variable could tell a range from the list of its items."""
        nodes, reading = list(ast.walk(self.routine.tree)), set()
        for node in nodes:
            match node:
                case ast.For(_, source) | ast.comprehension(_, source):
                    reading.add(source)
                case ast.Compare(_, [ast.In() | ast.NotIn()], [source]):
                    reading.add(source)
                case ast.Subscript(source, index, ast.Load()) if not isinstance(index, ast.Slice):
                    reading.add(source)
                case ast.Call(called, [source]) if id(self.meaning(called)) in _READERS:
                    reading.add(source)
        uses = (node for node in nodes if isinstance(node, ast.Name) and node.id == name)
        targets = {node.target for node in nodes if isinstance(node, ast.AugAssign)}
        return name in self.routine.variables and all(
            use in reading or (isinstance(use.ctx, ast.Store) and use not in targets)
            for use in uses
        )

    def _assign(self, targets: list[ast.expr], value: ast.expr) -> None:
        lazy = lazy_name(self, value)
        match targets:
            case [ast.Tuple() | ast.List() | ast.Subscript(_, ast.Slice())] if lazy:
                self._check_slice(targets[0], value)
                term = self.collected(value)
            case [ast.Name(name)] if lazy == "range" and self._only_read(name):
                term = self.collected(value)
            case [ast.Tuple(parts)] if _is_plain_tuple(value, len(parts)):
                assert isinstance(value, ast.Tuple)
                term = Operation("make_tuple", tuple(self.operands(value.elts)), line=self.line)
            case _:
                term = self.term(value)
        if len(targets) > 1:
            term = self.store("copy", term)
        for target in targets:
            assign(self, target, term)

    def _augment(self, node: ast.AugAssign) -> None:
        function = BINARY_OPERATORS[type(node.op)]
        lvalue: Variable | Operation
        if isinstance(node.target, ast.Name):
            lvalue = variable(self, node.target)
        elif isinstance(node.target, ast.Subscript):
            lvalue = subscript(self, node.target)
        else:
            raise Refusal(node, "assigning to an attribute is not supported")
        if lazy_name(self, node.value) in COMPUTING:
            raise Refusal(node, "+= is not supported on a generator; use extend()")
        lower_right = self.collected if function == "add" else self.term
        statements, right = self.apart(partial(lower_right, node.value))

        before: Term = lvalue
        if isinstance(lvalue, Operation):
            # The container and the index are computed once, though they are used twice.
            # Models of format 1 know the cell by its kept index also where a list is made.
            made = (part.function for part in operations_in(right))
            staged = statements or self.unit.lookups_may_add or "allocate" in made
            hold = self.keep if staged else self.repeatable
            lvalue = replace(lvalue, operands=tuple(map(hold, lvalue.operands)))
            before = self.repeatable(load(self, lvalue))
        if statements:
            before = self.keep(before)
        self.statements += statements
        after = Operation(
            "add_in_place" if function == "add" else function, (before, right), line=self.line
        )
        if function in _IN_PLACE:
            after = Operation("in_place", (before, after), line=self.line)
        self.emit(Assign([lvalue], [after]))

    def _delete(self, target: ast.expr) -> None:
        if not isinstance(target, ast.Subscript):
            raise Refusal(target, "del is only supported on an item or a slice")
        lvalue = subscript(self, target)
        self.operation(lvalue.function.replace("load", "delete"), *lvalue.operands, node=target)

    def _define(self, node: ast.FunctionDef) -> None:
        if cache := nested_cache(self, self.routine.nested[node.name]):
            self.emit(Assign([cache.table], [self.operation("dict")]))
        defined = Variable(self.routine.register(node.name), line=self.line)
        self.emit(Assign([defined], [Constant(True)]), Define(self.routine.nested[node.name].name))

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            name = alias.name if isinstance(node, ast.Import) else node.module
            bound = alias.asname or alias.name
            if (
                name not in _IMPORTABLE
                or getattr(node, "level", None)
                or bound in self.routine.variables
            ):
                raise Refusal(node, "this import is not supported; put it at the top of the file")
            module = importlib.import_module(name)
            value = module if isinstance(node, ast.Import) else getattr(module, alias.name, None)
            if value is None or self.routine.imports.setdefault(bound, value) is not value:
                raise Refusal(node, f"{bound} is not in {name}, or is imported twice")


def _is_plain_tuple(node: ast.expr, length: int) -> bool:
    parts = node.elts if isinstance(node, ast.Tuple) else []
    return 0 < len(parts) == length and not any(isinstance(part, ast.Starred) for part in parts)


def _only_words_a_raise(statement: ast.stmt, following: ast.stmt | None) -> bool:
    """Whether the statement sets a variable to text just before the run ends in an exception."""
    match statement, following:
        case ast.Assign([ast.Name()], ast.JoinedStr()), ast.Raise():
            return True
    return False
