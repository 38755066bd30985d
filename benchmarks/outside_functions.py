"""How much of other people's code compiles unchanged, and whether it agrees with Python.

    pip install algorithms==1.0.1
    python benchmarks/outside_functions.py [PACKAGE]

The rule: a function is selected if it stands at the top of a module, holds a loop or a
comprehension, and has parameters that are all annotated as numbers, or as lists or tuples of such.
A list with no item type, or with `Any`, counts as one of integers. Private functions count too, and
so does a function that returns anything else, prints, or uses a class.

Each is run on the arguments with which the package's doctests call it, on variations of those, and
on arguments drawn from its annotations. Both the result and the arguments afterwards must be the
same, in type as well as in value.
"""

import ast
import copy
import doctest
import importlib
import inspect
import io
import pkgutil
import random
import re
import resource
import signal
import sys
import textwrap
from collections import Counter, defaultdict
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path

import algolearn as al
from algolearn import limits

sys.path.append(str(Path(__file__).parents[1] / "tests" / "core"))
from oracles import exactly

GENERATED = 60
MAX_STEPS = 200_000
PYTHON_SECONDS = 2.0
MEMORY_BYTES = 8 << 30
# Python has no such limits, so a run that reaches one says nothing about the compiler.
LIMITS = {"overflow", "step_limit", "depth_limit", "length_limit", "memory_limit", "nesting_limit"}

LOOPS = (ast.For, ast.While, ast.comprehension)
LISTS = {"list", "List", "Sequence", "MutableSequence", "Iterable"}
TUPLES = {"tuple", "Tuple"}


@dataclass
class Case:
    """A selected function. `examples` are the arguments with which doctests call it."""

    function: object
    drawers: list
    examples: list = field(default_factory=list)

    @property
    def name(self):
        return f"{self.function.__module__}.{self.function.__name__}"

    def generated(self, count=GENERATED):
        rng = random.Random(self.name)
        return [
            varied(rng, rng.choice(self.examples))
            if self.examples and i % 2
            else tuple(draw(rng, rng.randint(0, 6)) for draw in self.drawers)
            for i in range(count)
        ]


def drawer(node, inside=False):
    """A function of a generator and a size that draws values of this annotation, or None."""
    match node:
        case ast.Constant(None):
            return lambda rng, size: None
        case ast.Constant(str(text)):
            return drawer(ast.parse(text, mode="eval").body, inside)
        case ast.Name(name) if name == "int" or (name == "Any" and inside):
            return lambda rng, size: rng.randint(*rng.choice([(0, 3), (0, 9), (1, 9), (-9, 20)]))
        case ast.Name("float"):
            return lambda rng, size: rng.choice([rng.uniform(-9, 9), rng.randint(0, 12) / 4])
        case ast.Name("bool"):
            return lambda rng, size: rng.random() < 0.5
        case ast.BinOp(left, ast.BitOr(), right):
            return either([drawer(left, inside), drawer(right, inside)])
        case ast.Name(name) if name in LISTS | TUPLES:
            return generic(name, [ast.Name("int")])
        case ast.Subscript(ast.Name(name), given):
            return generic(name, given.elts if isinstance(given, ast.Tuple) else [given])
    return None


def either(parts):
    return (lambda rng, size: rng.choice(parts)(rng, size)) if all(parts) else None


def generic(name, nodes):
    any_length = isinstance(nodes[-1], ast.Constant) and nodes[-1].value is ...
    parts = [drawer(node, inside=True) for node in (nodes[:-1] if any_length else nodes)]
    if name in ("Optional", "Union") or not all(parts):
        return either(parts)
    if name in TUPLES and len(parts) > 1:
        return lambda rng, size: tuple(part(rng, size) for part in parts)
    if name in LISTS | TUPLES:
        kind = list if name in LISTS else tuple
        return lambda rng, size: kind(parts[0](rng, size) for _ in range(size))
    return None


def varied(rng, value):
    """A value of the same shape, in which some numbers differ."""
    if type(value) in (list, tuple):
        return type(value)(varied(rng, item) for item in value)
    if type(value) in (int, float) and rng.random() < 0.3:
        return value + rng.randint(-2, 2)
    return value


def modules_of(package):
    """Those that Python itself can import."""
    root, modules = importlib.import_module(package), []
    for found in pkgutil.walk_packages(root.__path__, f"{package}."):
        with suppress(ImportError):
            modules.append(importlib.import_module(found.name))
    return modules


def select(package="algorithms"):
    """The cases that the rule selects, with their examples."""
    cases, modules = {}, modules_of(package)
    for module in modules:
        for function in vars(module).values():
            if not inspect.isfunction(function) or function.__module__ != module.__name__:
                continue
            tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
            parameters = [node for node in ast.iter_child_nodes(tree.args) if type(node) is ast.arg]
            drawers = [drawer(parameter.annotation) for parameter in parameters]
            if drawers and all(drawers) and any(isinstance(x, LOOPS) for x in ast.walk(tree)):
                cases[function.__code__] = Case(function, drawers)
    record_examples(modules, cases)
    return list(cases.values())


def record_examples(modules, cases):
    def note(frame, event, _):
        if event == "call" and (case := cases.get(frame.f_code)) and len(case.examples) < 10:
            names = frame.f_code.co_varnames[: len(case.drawers)]
            # A generator's frame is entered again for each item.
            if not (case.examples and frame.f_code.co_flags & inspect.CO_GENERATOR):
                case.examples.append(copy.deepcopy(tuple(frame.f_locals[x] for x in names)))

    runner = doctest.DocTestRunner(verbose=False)
    for test in (test for module in modules for test in doctest.DocTestFinder().find(module)):
        sys.setprofile(note)
        runner.run(test, out=lambda text: None)
        sys.setprofile(None)


class OutOfTime(BaseException):
    pass


@contextmanager
def time_limit(seconds):
    def stop(*_):
        raise OutOfTime

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def in_python(function, arguments):
    """The result and the arguments as text, "error", or None if Python did not get to the end."""
    arguments = list(copy.deepcopy(arguments))
    with suppress(OutOfTime, RecursionError, MemoryError):
        try:
            with time_limit(PYTHON_SECONDS), redirect_stdout(io.StringIO()):
                return exactly((function(*arguments), arguments))
        except (RecursionError, MemoryError):
            raise
        except Exception:
            return "error"
    return None


def compare(program, arguments, max_steps):
    """One of "same", "error in both", "different" and "skipped", or why the machine declined."""
    try:
        run = program.start(*arguments, max_steps=max_steps).finish()
        returned, after = run.outcome
    except al.AlgolearnError as error:
        cause = getattr(error, "cause", "argument")
        if cause in LIMITS:
            return cause
        return {None: "skipped", "error": "error in both"}.get(
            in_python(program.function, arguments), cause
        )
    expected = in_python(program.function, arguments)
    if expected is None:
        return "skipped"
    return "same" if expected == exactly((returned, after)) else "different"


def verdict(case):
    """A word for the outcome, its causes, and how many runs gave the same answer."""
    try:
        program = al.algorithm(case.function)
        program.graph  # noqa: B018
    except al.CompileError as error:
        return "refused", set(re.findall(r"line \d+: ([^;\n]*)", str(error))), 0
    examples = Counter(compare(program, x, limits.MAX_STEPS) for x in case.examples)
    generated = Counter(compare(program, x, MAX_STEPS) for x in case.generated())
    runs = examples + generated
    if runs["different"]:
        return "DISAGREES", {"another answer than Python's"}, runs["same"]
    # A doctest's input must be answered. A drawn one may well be past a limit.
    causes = {*examples, *(generated.keys() - LIMITS)} - {"same", "error in both", "skipped"}
    if causes or not runs["same"]:
        return "declines", {f"fault: {x}" for x in causes} or {"no input has an answer"}, 0
    return "agrees", set(), runs["same"]


def main(package="algorithms"):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    cases, outcomes, causes, runs = select(package), Counter(), defaultdict(list), 0
    for case in cases:
        outcome, own, same = verdict(case)
        outcomes[outcome] += 1
        runs += same
        for cause in own:
            causes[outcome, cause].append(case.name.removeprefix(f"{package}."))
    for (outcome, cause), names in sorted(causes.items(), key=lambda x: (-len(x[1]), x[0])):
        print(f"{len(names):3} {outcome}: {cause}\n      {', '.join(names)}")
    print(f"\n{len(cases)} functions selected, {runs:,} runs with the same answer")
    for outcome in ("agrees", "declines", "refused", "DISAGREES"):
        print(f"{outcome:>10} {outcomes[outcome]:4} {outcomes[outcome] / len(cases):6.1%}")
    return outcomes["DISAGREES"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
