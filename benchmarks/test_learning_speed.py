"""`learn` beside full trainings in one process, closed-loop runs, and rules of wide tables."""

import time

import numpy as np
import pytest

import algolearn as al
from algolearn.methods import DEFAULT_METHODS, as_method
from timing import best_times


@pytest.mark.parametrize("source", ["quick_sort", "heap sort's traces"])
def test_learn_beside_full_trainings(source, request, report):
    options = {}
    if source != "quick_sort":
        folder = request.getfixturevalue("shared") / "reference-traces/heap_sort"
        source, options = folder / "train", {"test": folder / "test"}
    start = time.perf_counter()
    result = al.learn(source, **options)
    middle, losses = time.perf_counter(), {}
    for name in DEFAULT_METHODS:
        steps = as_method(name).steps_for(len(result.train.domains))
        full = al.fit(result.train, name, steps=steps, encoder=result.models[name].encoder.name)
        losses[name] = 100 * (
            al.evaluate(full, result.test).accuracy - result.scores[name].accuracy
        )
    speed = (time.perf_counter() - middle) / (middle - start)
    report(seconds=middle - start, speed_ratio=speed, most_points_lost=max(losses.values()))
    assert max(losses.values()) < 0.1


def test_a_run_beside_one_decision_at_a_time(report):
    program = al.programs.quick_sort
    model = al.fit(al.sample(program, seed=0))
    values = np.random.default_rng(0).integers(-300, 300, 200).tolist()
    states, classes = model.schema.states, model.schema.classes

    def step_by_step():
        run = program.start(values)
        while not run.finished:
            state = np.array([states.index(run.state)])
            run.resume(classes[model.choose(run.features[None], state)[0]])
        return program.output(run)

    assert al.run(program, values, model=model) == step_by_step() == sorted(values)
    ours, peer = best_times(lambda: al.run(program, values, model=model), step_by_step, rounds=3)
    report(milliseconds=1000 * ours, speed_ratio=peer / ours)
    assert ours < peer / 10


@pytest.mark.parametrize("width", [5, 10, 50])
def test_rules_at_ten_times_the_features(width, report):
    def fitting(columns):
        rng, runs = np.random.default_rng(0), np.arange(20_000)
        values = rng.integers(0, 100, (len(runs), columns))
        less = (values[:, 0] < values[:, 1]) ^ (rng.random(len(runs)) < 0.01)
        traces = al.Traces(values, 0 * runs, less, run=runs)
        return lambda: al.fit(traces, "rules")

    narrow, wide = best_times(fitting(width), fitting(10 * width), rounds=3)
    report(seconds=narrow, growth=wide / narrow)
    assert wide < 15 * narrow
