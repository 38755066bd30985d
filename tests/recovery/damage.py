"""Ways in which a log gets damaged. Each takes rows and a generator, and gives other rows."""

from itertools import groupby

import pandas

import algolearn as al

_ROLES = ("run", "state", "successor")


def runs_of(rows):
    by_run = sorted(rows, key=lambda row: row["run"])
    return [list(run) for _, run in groupby(by_run, key=lambda row: row["run"])]


def with_successors(rows):
    return [
        {**row, "successor": following["state"]}
        for run in runs_of(rows)
        for row, following in zip(run, [*run[1:], {"state": "exit"}], strict=True)
    ]


def interleaved(rows, rng, workers=4):
    waiting, running, mixed = runs_of(rows), [], []
    while waiting or running:
        while waiting and len(running) < workers:
            running.append(waiting.pop(0))
        mixed.append(rng.choice(running).pop(0))
        running = [run for run in running if run]
    return mixed


def cut_tail(rows, rng):
    return rows[: rng.randrange(len(rows) // 2, len(rows))]


def cut_head(rows, rng):
    return rows[rng.randrange(1, len(rows) // 3) :]


def cut_some_runs(rows, rng, share=0.3):
    return [
        row
        for run in runs_of(rows)
        for row in (run[: rng.randint(1, len(run))] if rng.random() < share else run)
    ]


def cut_every_run(rows, rng):
    return [row for run in runs_of(rows) for row in run[: rng.randint(1, max(len(run) - 1, 1))]]


def limit_rows(rows, rng):
    """It keeps a pass of the loop. With less, the log is that of a program with no loop."""
    runs = runs_of(rows)
    limit = max(len(rng.choice(runs)) - rng.randint(1, 3), 4)
    return [row for run in runs for row in run[:limit]]


def corrupt(rows, rng, position=None, key=None):
    position = rng.randrange(len(rows)) if position is None else position
    row = dict(rows[position])
    key = key or rng.choice([key for key in row if key != "run"])
    if key in _ROLES:
        row[key] = rng.choice(sorted({other["state"] for other in rows} - {row[key]} | {"junk"}))
    else:
        others = {row[key] + 1, row[key] - 1, 0, -7, 10**6, rng.choice(rows)[key]}
        row[key] = rng.choice(sorted(others - {row[key]}))
    return [*rows[:position], row, *rows[position + 1 :]]


def corrupt_a_run_s_end(rows, rng):
    ends = [i for i in range(1, len(rows)) if rows[i]["run"] != rows[i - 1]["run"]]
    return corrupt(rows, rng, rng.choice(ends) - rng.randrange(2))


def corrupt_many(rows, rng):
    for _ in range(len(rows) // 100):
        rows = corrupt(rows, rng)
    return rows


def traces_of(rows):
    return al.Traces.from_pandas(pandas.DataFrame(rows))
