"""Python source as the statements of recovery, and random programs to try the writer on."""

import ast
import textwrap

from algolearn.ir.expressions import BINARY_OPERATORS, Constant, Variable, variables
from algolearn.ir.forms import COMPARISON_OPERATORS
from algolearn.recovery import statements as s
from algolearn.recovery.write.printing import Printer, identifiers
from algolearn.recovery.write.rewriting import rewritten_body
from algolearn.recovery.write.usage import Usage
from algolearn.synthesis.terms.building import NONE, op

RELATIONS = {operator: name for name, operator in COMPARISON_OPERATORS.items()}
FUNCTIONS = {"len": "length", "min": "minimum", "max": "maximum", "abs": "absolute"}
# Any other variable holds an integer.
KINDS = dict.fromkeys(["a", "b", "out"], (list, int)) | {"done": (bool,), "real": (float,)}
KINDS |= dict.fromkeys(["state", "event", "text"], (str,))


def term(node):
    match node:
        case ast.Constant(value):
            return Constant(value)
        case ast.Name(name):
            return Variable(name)
        case ast.UnaryOp(ast.USub(), ast.Constant(value)):
            return Constant(-value)
        case ast.UnaryOp(operator, operand):
            return op("not" if isinstance(operator, ast.Not) else "negate", term(operand))
        case ast.BinOp(left, operator, right):
            return op(BINARY_OPERATORS[type(operator)], term(left), term(right))
        case ast.Compare(left, [relation], [right]):
            return op(RELATIONS[type(relation)], term(left), term(right))
        case ast.BoolOp(operator, parts):
            return op(type(operator).__name__.lower(), *map(term, parts))
        case ast.IfExp(test, then, otherwise):
            return op("choose", *map(term, (test, then, otherwise)))
        case ast.Subscript(container, index):
            return op("load_cell", term(container), term(index))
        case ast.Tuple(items) | ast.List(items):
            return op(f"make_{type(node).__name__.lower()}", *map(term, items))
        case ast.Call(ast.Attribute(receiver, method), arguments):
            return op(f".{method}", *map(term, (receiver, *arguments)))
        case ast.Call(ast.Name(name), arguments):
            return op(FUNCTIONS.get(name, name), *map(term, arguments))
    raise ValueError(ast.dump(node))


def statement(node):
    match node:
        case ast.Assign([target], value):
            return s.Assignment(term(target), term(value))
        case ast.AugAssign(target, operator, value):
            return s.Assignment(term(target), term(ast.BinOp(target, operator, value)))
        case ast.Expr(value):
            return s.ExpressionStatement(term(value))
        case ast.Return(value):
            return s.ReturnStatement(term(value) if value else NONE)
        case ast.Raise(ast.Call(ast.Name(name), [ast.Constant(message)])):
            return s.RaiseStatement(name, message)
        case ast.If(test, body, otherwise):
            return s.IfStatement(term(test), block(body), block(otherwise))
        case ast.While(test, body):
            return s.WhileStatement(term(test), block(body))
        case ast.For(target, items, body, otherwise):
            return s.ForStatement(term(target), term(items), block(body), block(otherwise))
    return {ast.Break: s.BreakStatement, ast.Continue: s.ContinueStatement}[type(node)]()


def block(nodes):
    return [statement(x) for x in nodes if not isinstance(x, ast.Pass)]


def usage_of(names):
    """The names `r0`, `r1` and so on are registers."""
    kinds = {x: KINDS.get(x, (int,)) for x in names}
    containers = frozenset(x for x in names if kinds[x][0] in (list, str))
    registers = frozenset(x for x in names if x[0] == "r" and x[1:].isdigit())
    activity = {x: 1 + (x in registers) for x in names if x not in containers}
    return Usage(activity, containers, True, kinds, registers)


def text_of(parameters, body):
    names = identifiers([*parameters, *variables(*s.terms_of(body))])
    printer = Printer(names, usage_of(names))
    return "\n".join([f"def recovered({', '.join(parameters)}):", *printer.body(body), ""])


def rewritten(source, cases=()):
    (function,) = ast.parse(textwrap.dedent(source)).body
    parameters, body = [x.arg for x in function.args.args], block(function.body)
    usage = usage_of({*parameters, *variables(*s.terms_of(body))})
    return text_of(parameters, rewritten_body(body, parameters, usage, cases))


class RandomProgram:
    """A function of two lists and two integers, rich in what the passes look for."""

    def __init__(self, rng):
        self.rng = rng
        self.names = rng.sample(["r0", "r1", "r2", "r3", "x", "y", "n"], rng.randint(2, 5))
        self.counters = []
        self.loops = 0

    def source(self):
        lines = [f"{x} = {self.rng.choice(['0', '1', 'm', 'len(a)'])}" for x in self.names]
        lines = ["out = []", *(x for x in lines if x[0] != "n"), *self.block(3, False)]
        result = ", ".join(self.rng.sample(["out", *self.names], 2))
        return "\n    ".join(["def recovered(a, b, n, m):", *lines, f"return {result}"]) + "\n"

    def variable(self):
        return self.rng.choice([*self.names, *self.counters, *self.counters, "m"])

    def cell(self):
        index = self.rng.choice(["0", self.variable(), f"{self.variable()} - 1"])
        return f"{self.rng.choice('aab')}[{index}]"

    def number(self, depth=2):
        rng = self.rng
        if not depth or rng.random() < 0.5:
            leaves = [self.variable(), self.variable(), rng.randint(-1, 3), self.cell()]
            return str(rng.choice([*leaves, rng.choice(["len(a)", "len(out)"])]))
        x, y = self.number(depth - 1), self.number(depth - 1)
        forms = [f"({x} + {y})", f"({x} - {y})", f"({x} + 1)", f"2 * {x}", f"({x} // 2)"]
        forms += [f"({x} % {rng.choice([2, 4])})", f"min({x}, {y})", f"({x} & 3)"]
        return rng.choice([*forms, f"({x} if {self.test(0)} else {y})"])

    def test(self, depth=1):
        rng = self.rng
        if depth and rng.random() < 0.2:
            return f"({self.test(0)} {rng.choice(['and', 'or'])} {self.test(0)})"
        relation = rng.choice(["<", "<=", ">", ">=", "==", "!="])
        return f"{self.variable()} {relation} {self.number(depth)}"

    def block(self, depth, in_loop):
        return [x for _ in range(self.rng.randint(1, 3)) for x in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        rng, name = self.rng, self.rng.choice(self.names)
        kind = (
            rng.choice(["plain", "plain", "if", "loop", "loop", "dispatch"]) if depth else "plain"
        )
        if kind == "loop":
            return self.loop(depth)
        if kind == "dispatch":
            return self.dispatch()
        if kind == "if":
            jumps = [f"return {self.number(0)}", "raise NotImplementedError('open')"]
            jump = rng.choice([*jumps, *["break", "break", "continue"] * in_loop])
            then = [jump] if rng.random() < 0.4 else self.block(depth - 1, in_loop)
            otherwise = ["else:", *indented(self.block(depth - 1, in_loop))] * rng.randint(0, 1)
            return [f"if {self.test()}:", *indented(then), *otherwise]
        cells = self.cell(), self.cell()
        forms = [f"{name} = {self.number()}", f"{name} = {self.variable()}", f"{name} += 1"]
        forms += [f"{name} += {self.number(0)}", f"{cells[0]} = {self.number(1)}"]
        forms += [f"{name} = {cells[0]}; {cells[0]} = {cells[1]}; {cells[1]} = {name}"]
        forms += [f"out.append({self.number(1)})", f"{name} = out.pop() + {self.number(0)}"]
        return rng.choice(forms[: 8 if rng.random() < 0.2 else 7]).split("; ")

    def loop(self, depth):
        rng = self.rng
        self.loops += 1
        i = rng.choice([f"r{10 + self.loops}", f"i{self.loops}"])
        ends = [rng.choice(["0", "1", self.variable()]), rng.choice(["len(a)", self.variable()])]
        step = rng.choice([1, 1, 1, -1, 2])
        start, stop = ends[:: -1 if step < 0 else 1]
        relation = rng.choice([">", ">=", "!="] if step < 0 else ["<", "<", "<=", "!="])
        test, advance = f"{i} {relation} {stop}", f"{i} += {step}"
        self.counters.append(i)
        body = self.block(depth - 1, True)
        self.counters.pop()
        after = [f"{rng.choice(self.names)} += {i}"] * (rng.random() < 0.15)
        shape = rng.choice(["for", "top", "early", "bottom", "bottom", "ahead", "apart"])
        if shape == "for":
            return [f"for {i} in range({start}, {stop}, {step}):", *indented(body)]
        if shape in ("top", "early"):
            body = [*body, advance] if shape == "top" else [advance, *body]
            return [f"{i} = {start}", f"while {test}:", *indented(body), *after]
        if shape == "apart" and not any(x.strip() in ("break", "continue") for x in body):
            loop = [f"while {i} + {step} {relation} {stop}:", *indented([*body, advance])]
            rounds = (
                [*loop, *body]
                if rng.random() < 0.5
                else [*body, loop[0], *indented([advance, *body])]
            )
            return [f"if {start} {relation} {stop}:", *indented([f"{i} = {start}", *rounds])]
        end = [advance, f"if not {test}:", "    break"]
        if shape == "ahead":
            end = [f"if not {i} + {step} {relation} {stop}:", "    break", advance]
        loop = [f"{i} = {start}", "while True:", *indented([*body, *end]), *after]
        entry = rng.choice([f"{start} {relation} {stop}", f"{start} < {stop}", self.test(0)])
        return [f"if {entry}:", *indented(loop)]

    def dispatch(self):
        self.loops += 1
        rng, state = self.rng, f"r{10 + self.loops}"
        lines = []
        for k in range(3):
            later = [rng.randint(k + 1, 3), rng.randint(0, 3)]
            jump = rng.choice([later[0], f"{later[0]} if {self.test(0)} else {later[1]}"])
            body = [*self.statement(0, False), f"{state} = {jump}"]
            lines += [f"{'elif' if k else 'if'} {state} == {k}:", *indented(body)]
        return [f"{state} = 0", f"while {state} != 3:", *indented(lines)]


def indented(lines):
    return [f"    {x}" for x in lines]
