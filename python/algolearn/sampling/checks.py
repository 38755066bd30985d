"""The checks for abstraction, on inputs that are given or drawn from domains."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from algolearn.abstraction.checks import Verdict, check_abstraction
from algolearn.abstraction.programs import graph_of
from algolearn.errors import InputError
from algolearn.ir.graph import Graph
from algolearn.ir.types import ARRAY
from algolearn.limits import check_count
from algolearn.machine.arguments import is_list
from algolearn.machine.program import Program
from algolearn.sampling.inputs import InputStream, named_domains, specialize_for
from algolearn.seeds import seed_or_fresh

_MAX_STEPS = 1_000_000


def check_structural(
    abstract: Program | Graph,
    original: Program | Graph,
    inputs: Any = None,
    runs: int = 100,
    seed: int | None = None,
    *,
    max_steps: int = _MAX_STEPS,
) -> Verdict:
    """Test that `abstract` has fewer nodes than `original`, but its decisions and its outputs.

    `inputs` takes any form that `sample` takes as domains. A list is used whole, and any other
    domain gives `runs` inputs. The default is the program's own domains, or else `runs` small
    random inputs, which are fresh unless `seed` is given. The answer is a counterexample or
    "held on N inputs", and never a proof.
    """
    return _check(abstract, original, inputs, runs, seed, max_steps, modular=False)


def check_modular(
    abstract: Program | Graph,
    original: Program | Graph,
    inputs: Any = None,
    runs: int = 100,
    seed: int | None = None,
    *,
    max_steps: int = _MAX_STEPS,
) -> Verdict:
    """Test that `abstract` is `original` with some of its states and calls out of sight.

    The arguments and the answer are those of `check_structural`.
    """
    return _check(abstract, original, inputs, runs, seed, max_steps, modular=True)


def _check(
    abstract: Program | Graph,
    original: Program | Graph,
    inputs: Any,
    runs: int,
    seed: int | None,
    max_steps: int,
    modular: bool,
) -> Verdict:
    runs, seed = check_count(runs, "runs"), seed_or_fresh(seed)
    low, high = (
        x if isinstance(x, Graph) else specialize_for(x, inputs) for x in (original, abstract)
    )
    program = next((x for x in (low, high) if isinstance(x, Program)), None)
    kinds = graph_of(low).parameters
    entries: list[Sequence[object]] = []
    if inputs is None and (program is None or program.domains is None):
        entries += _small_inputs(kinds, runs, seed)
    elif program:
        for name, source in named_domains(program, inputs).items():
            stream = InputStream(program, name, source, seed, shuffle=False)
            entries += stream.arguments(stream.listed or runs)
    elif is_list(inputs) and len(inputs):
        entries += [_bare_arguments(kinds, entry) for entry in inputs]
    else:
        raise InputError("for two bare graphs, give a list of inputs or none")
    names, limit = program.parameters if program else (), check_count(max_steps, "max_steps")
    return check_abstraction(graph_of(high), graph_of(low), entries, names, modular, limit)


def _bare_arguments(kinds: str, entry: Any) -> Sequence[Any]:
    """One input of a graph with no program, whose only argument may stand alone."""
    alone = kinds == ARRAY and is_list(entry) and not any(map(is_list, entry[:1]))
    return entry if is_list(entry) and not alone else (entry,)


def _small_inputs(kinds: str, runs: int, seed: int) -> Iterator[Sequence[object]]:
    """Inputs that grow, so that a counterexample is short. Ties are common, to tell < from <=."""
    rng = np.random.default_rng(seed)
    for run in range(runs):
        size = 24 * (run + 1) // runs
        yield [
            rng.integers(-size // 2, size // 2 + 1, rng.integers(size // 2, size + 1)).tolist()
            if kind == ARRAY
            else int(rng.integers(-size // 4, 2 * size + 1))
            for kind in kinds
        ]
