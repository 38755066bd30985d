"""Finite modes, against the random Mealy machines that made the logs."""

import random

import pytest

import algolearn as al

EVENTS, REPLIES = "abcd", ["ok", "busy", "denied", "bye", "again", "wait"]


def machine(seed, modes=7):
    rng = random.Random(seed)
    return {
        (m, e): (rng.choice(REPLIES), rng.randrange(modes)) for m in range(modes) for e in EVENTS
    }


def replies(edges, events):
    mode, found = 0, []
    for event in events:
        reply, mode = edges[mode, event]
        found.append(reply)
    return found


def recovered(edges, walks, **options):
    rows = [
        {"run": k, "event": x, "reply": y}
        for k, events in enumerate(walks)
        for x, y in zip(events, replies(edges, events), strict=True)
    ]
    found, module = al.recover(al.read_log(rows), ["event"], outputs=["reply"], **options), {}
    exec(found.source, module)
    return found, lambda events: [x["reply"] for x in module["run"]({"event": x} for x in events)]


def walks(count, steps, seed):
    rng = random.Random(seed)
    return [rng.choices(EVENTS, k=steps) for _ in range(count)]


@pytest.mark.parametrize(("seed", "runs", "steps"), [(0, 500, 15), (1, 500, 15), (0, 6, 500)])
def test_a_random_machine_comes_back(seed, runs, steps):
    edges = machine(seed)
    found, run = recovered(edges, walks(runs, steps, seed))
    assert found.verified and "`mode` is one of" in str(found)
    assert all(run(x) == replies(edges, x) for x in walks(200, 40, 99))
    with pytest.raises(NotImplementedError):
        run("z")


def test_an_edge_that_no_run_took_is_refused_unless_guessed():
    edges = machine(0)
    edges = {x: (reply, to or 1) for x, (reply, to) in edges.items()}
    logged = [x for x in walks(300, 15, 0) if x[0] != "a"]
    with pytest.raises(NotImplementedError, match="no run had this event in this mode"):
        recovered(edges, logged)[1]("a")
    assert recovered(edges, logged, guess=True)[1]("a")[0] in REPLIES


def test_the_drawing_has_every_mode():
    found, _ = recovered(machine(3, modes=15), walks(600, 20, 3))
    assert all(f"mode = {k}" in found.diagram.dot() for k in range(14))
