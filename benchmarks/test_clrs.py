"""The 30 CLRS programs agree with dm-clrs, and rules learned at size 16 solve size 64.

pip install --no-deps dm-clrs==2.0.3
pytest benchmarks/test_clrs.py
"""

import time

import pytest

import algolearn as al
import clrs_reference as reference

INPUTS, SEEDS = 100, range(5)
# The reference takes seconds for one input of size 64.
COMPARED = {16: 100, 64: 20}

needs_reference = pytest.mark.skipif(
    not reference.is_installed(), reason="needs: pip install --no-deps dm-clrs==2.0.3"
)


@pytest.fixture(scope="module", params=al.programs.CLRS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def models(name):
    """Rules from the default rows of the training domains, for each seed, and the time for one."""
    program, start = al.programs.CLRS[name], time.process_time()
    found = [al.fit(al.sample(program, seed=seed), "rules") for seed in SEEDS]
    return found, (time.process_time() - start) / len(SEEDS)


def check_solved(name, models, inputs, report, **figures):
    outcomes = [al.solve(al.programs.CLRS[name], model, inputs) for model in models]
    solved = min(outcome.solved for outcome in outcomes)
    mistaken = max(sum(run.mistake is not None for run in outcome.runs) for outcome in outcomes)
    report(least_solved=solved * len(inputs), most_runs_with_a_wrong_branch=mistaken, **figures)
    assert solved == 1


@needs_reference
def test_the_names_are_the_benchmark_s():
    assert sorted(al.programs.CLRS) == sorted(reference.samplers().specs.CLRS_30_ALGS)


@needs_reference
@pytest.mark.parametrize("size", COMPARED)
def test_the_machine_agrees_with_the_benchmark(name, size):
    for arguments in reference.inputs(name, size, INPUTS)[: COMPARED[size]]:
        ours = al.run(al.programs.CLRS[name], *arguments)
        assert reference.agrees(name, arguments, ours)


@needs_reference
def test_rules_solve_the_benchmark_s_inputs(name, models, report):
    inputs = list(map(tuple, reference.inputs(name, 64, INPUTS)))
    check_solved(name, models[0], inputs, report)


def test_rules_solve_the_unseen_domain(name, models, report):
    inputs = al.programs.CLRS[name].test_domains["size 64"].draw(INPUTS, seed=0)
    check_solved(name, models[0], inputs, report, cpu_seconds_to_learn=models[1])
