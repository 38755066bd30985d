"""Small tables beside scikit-learn, the time of `learn`, closed-loop runs, and wide tables."""

import os
import subprocess
import sys
import time
from statistics import geometric_mean

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import algolearn as al
import histogram_program
from algolearn.methods import DEFAULT_METHODS, as_method
from timing import cpu_times

SMALL_TABLES = {
    "largest_rectangle": (histogram_program.largest_rectangle, 2000),
    "quick_sort": (al.programs.quick_sort, 3000),
    "bubble_sort": (al.programs.bubble_sort, 2000),
    "bottom_up_merge_sort": (al.programs.bottom_up_merge_sort, 3000),
    "bfs": (al.programs.CLRS["bfs"], 2000),
    "jarvis_march": (al.programs.CLRS["jarvis_march"], 3000),
}


def beside_an_mlp(program, rows):
    """The speed over scikit-learn's, and the accuracy of each."""
    domains = len(al.sample(program, rows=1).domains)
    train, test = (al.sample(program, rows=n // domains, seed=n) for n in (rows, 20_000))
    x, test_x = (np.column_stack([own.features, own.state]) for own in (train, test))
    network = MLPClassifier((128, 128), batch_size=256, early_stopping=True, random_state=0)
    peer = make_pipeline(StandardScaler(), network)
    accuracy = al.evaluate(al.fit(train), test).accuracy
    with threadpool_limits(1):
        ours, theirs = cpu_times(
            lambda: al.fit(train), lambda: peer.fit(x, train.successor), rounds=2
        )
    return theirs / ours, accuracy, peer.score(test_x, test.successor)


def test_erm_on_small_tables_beside_an_mlp(report):
    speed_ups = []
    for name, case in SMALL_TABLES.items():
        speed_up, ours, peer = beside_an_mlp(*case)
        speed_ups.append(speed_up)
        report(**{name: speed_up}, goal=2, accuracy=100 * ours, of_the_mlp=100 * peer)
        assert ours >= peer
    report(geometric_mean=geometric_mean(speed_ups), goal=2)
    assert geometric_mean(speed_ups) >= 1.2


@pytest.mark.parametrize(
    "arguments",
    [["quick_sort"], [histogram_program.__file__, "--rows", "1000"]],
    ids=["quick_sort", "2,000 rows"],
)
def test_the_command_beside_its_imports(arguments, report):
    """The goal is for the clock, with two free cores. CPU times are of one process."""

    def seconds(*words):
        before = os.times()
        subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)
        spent = np.subtract(os.times(), before)
        return spent[2] + spent[3], spent[4]

    loading = "import kneed, sklearn.cluster, torch; torch.optim.Adam([torch.ones(1)])"
    imports = seconds("-c", f"import gc, os; gc.disable(); {loading}; os._exit(0)")[0]
    command = "-m", "algolearn", "learn", *arguments
    cpu, clock = seconds(*command, "--workers", "1")[0], seconds(*command)[1]
    report(seconds=clock, goal=5, cpu_seconds=cpu, of_which_imports=imports)
    assert cpu < 5 * imports


@pytest.mark.parametrize("source", ["quick_sort", "heap sort's traces"])
def test_learn_beside_full_trainings(source, request, report):
    options = {}
    if source != "quick_sort":
        folder = request.getfixturevalue("shared") / "reference-traces/heap_sort"
        source, options = folder / "train", {"test": folder / "test"}
    start = time.process_time()
    result = al.learn(source, workers=1, **options)
    middle, losses = time.process_time(), {}
    for name in DEFAULT_METHODS:
        steps = as_method(name).steps_for(len(result.train.domains))
        full = al.fit(result.train, name, steps=steps, encoder=result.models[name].encoder.name)
        losses[name] = 100 * (
            al.evaluate(full, result.test).accuracy - result.scores[name].accuracy
        )
    speed = (time.process_time() - middle) / (middle - start)
    report(seconds=middle - start, speed_ratio=speed, most_points_lost=max(losses.values()))
    assert max(losses.values()) < 0.2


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
    ours, peer = cpu_times(lambda: al.run(program, values, model=model), step_by_step, rounds=3)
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

    narrow, wide = cpu_times(fitting(width), fitting(10 * width), rounds=3)
    report(seconds=narrow, growth=wide / narrow)
    assert wide < 15 * narrow
