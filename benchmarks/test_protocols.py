"""Mealy machines of real protocols from random walks, beside AALpy's two passive learners.

    pip install aalpy==2.0.0 && pytest benchmarks/test_protocols.py

Each learner gets 2,000 walks of 20 steps, and misses a fresh walk if any of its outputs is wrong.
"""

import random
import time
import warnings
from pathlib import Path

import pytest

import algolearn as al

aalpy = pytest.importorskip("aalpy")
learners = pytest.importorskip("aalpy.learning_algs")
MODELS = sorted((Path(__file__).parents[2] / "shared/machines/mealy").glob("*.dot"))
WALKS, STEPS, SEEDS = 2000, 20, (21, 22)


def walks_of(machine, seed):
    rng, events = random.Random(seed), sorted(machine.get_input_alphabet())
    inputs = [rng.choices(events, k=STEPS) for _ in range(WALKS)]
    return [
        list(zip(x, machine.execute_sequence(machine.initial_state, x), strict=True))
        for x in inputs
    ]


def ours(walks, guess=True):
    rows = [{"run": k, "event": x, "reply": y} for k, walk in enumerate(walks) for x, y in walk]
    found = al.recover(al.read_log(rows), inputs=["event"], outputs=["reply"], guess=guess)
    module = {}
    exec(found.source, module)
    return lambda events: [x["reply"] for x in module["run"]({"event": x} for x in events)]


def rpni(walks):
    return replies_of(learners.run_GSM(walks, output_behavior="mealy", data_format="io_traces"))


def edsm(walks):
    prefixes = [(tuple(x for x, _ in w[: k + 1]), w[k][1]) for w in walks for k in range(STEPS)]
    return replies_of(learners.run_EDSM(prefixes, "mealy", print_info=False))


def replies_of(machine):
    return lambda events: machine.execute_sequence(machine.initial_state, events)


def outcomes(replies, walks):
    """The walks that it gets wrong, and those that it does not answer."""
    wrong = unanswered = 0
    for walk in walks:
        try:
            wrong += replies([x for x, _ in walk]) != [y for _, y in walk]
        except (KeyError, NotImplementedError):
            unanswered += 1
    return wrong, unanswered


@pytest.mark.skipif(not MODELS, reason="needs ../shared/machines/mealy")
def test_protocols(report):
    totals = {"ours": [0, 0], "best peer": [0, 0]}
    for path in MODELS:
        machine = aalpy.load_automaton_from_file(path, "mealy")
        fresh, figures = walks_of(machine, 0), {}
        for learner in (ours, rpni, edsm):
            missed = seconds = 0
            for seed in SEEDS:
                walks, start = walks_of(machine, seed), time.process_time()
                with warnings.catch_warnings(action="ignore"):
                    replies = learner(walks)
                seconds += (time.process_time() - start) / len(SEEDS)
                missed += sum(outcomes(replies, fresh)) / len(SEEDS)
            figures[learner.__name__] = missed, seconds
        wrong, refused = outcomes(ours(walks_of(machine, SEEDS[0]), guess=False), fresh)
        report(
            **{f"{path.stem} {name} missed": x for name, (x, _) in figures.items()},
            **{f"{name} seconds": x for name, (_, x) in figures.items()},
            wrong_with_guards=wrong,
            refused_with_guards=refused,
        )
        for name, own in ("ours", figures.pop("ours")), ("best peer", min(figures.values())):
            totals[name] = [x + y / len(MODELS) for x, y in zip(totals[name], own, strict=True)]
    for name, (missed, seconds) in totals.items():
        report(**{f"{name}, percent missed": 100 * missed / WALKS}, seconds=seconds)
    assert totals["ours"][0] <= totals["best peer"][0] / 2
