"""Times every feature through Python and through the command, on a small and a large input.

    python benchmarks/every_feature.py [FEATURE ...]

It prints one table. Times are on the clock, with all cores. Python's leave out the imports, and the
command's include them. A peer is what a user would otherwise reach for, on the same data.
"""

import binascii
import contextlib
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas
import torch
from scipy.stats import gaussian_kde
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import algolearn as al
from algolearn.reporting.table import Number, Table
from histogram_program import largest_rectangle as program
from kernels_peers import kde_data, loss_data, pdist_loss, with_gradient
from test_logs import bare_trace
from timing import best_times

FILE = str(Path(__file__).with_name("histogram_program.py").resolve())


class Job(NamedTuple):
    python: Callable[[], object]
    command: list | None = None
    peer: Callable[[], object] | None = None


FEATURES = {}


def feature(unit, sizes, peer=""):
    def register(make):
        FEATURES[make.__name__] = make, unit, sizes, peer
        return make

    return register


def heights(length):
    return random.Random(length).choices(range(1000), k=length)


def inputs(count):
    return [(own,) for own in program.domains["high"].draw(count, seed=0)]


def traces_file(rows, name="traces"):
    traces = al.sample(program, rows=rows // 2, seed=0)
    traces.save(name)
    return traces


def log_file(runs, name="log.jsonl"):
    log = al.record(program, runs=runs // 2, seed=0)
    log.save(name)
    return log


def table(traces):
    return np.column_stack([traces.features, traces.state]), traces.successor


@feature("items", (20, 30_000), "plain Python")
def run(length):
    a = heights(length)
    return Job(lambda: al.run(program, a), ["run", FILE, *a], lambda: program(a))


@feature("rows", (200, 2_000_000), "plain Python, keeping nothing")
def sample(rows):
    def plain():
        for _ in range(rows):
            program.function(random.choices(range(1000), k=random.randrange(13)))

    command = ["sample", FILE, "--rows", rows // 2, "--out", "traces"]
    return Job(lambda: al.sample(program, rows=rows // 2, seed=0), command, plain)


@feature("runs", (20, 2_000), "sys.settrace")
def record(runs):
    given, command = inputs(runs), ["record", FILE, "--runs", runs // 2, "--out", "log.jsonl"]
    return Job(
        lambda: al.record(program, given), command, lambda: bare_trace(program.function, given)
    )


@feature("runs", (20, 4_000), "pandas")
def read_log(runs):
    log_file(runs)
    return Job(
        lambda: al.read_log("log.jsonl"), None, lambda: pandas.read_json("log.jsonl", lines=True)
    )


@feature("rows of CSV", (200, 500_000), "pandas")
def read_traces(rows):
    traces_file(rows, "rows.csv")
    return Job(lambda: al.read_traces("rows.csv"), None, lambda: pandas.read_csv("rows.csv"))


@feature("runs", (100, 2_000))
def recover(runs):
    log = log_file(runs)
    return Job(lambda: al.recover(log).function, ["recover", "log.jsonl"])


def recovering_outputs(rows, inputs, outputs):
    pandas.DataFrame(rows).to_csv("log.csv", index=False)
    log = al.read_log("log.csv")
    flags = [f"--input={x}" for x in inputs] + [f"--output={x}" for x in outputs]
    return Job(lambda: al.recover(log, inputs, outputs=outputs).run, ["recover", "log.csv", *flags])


@feature("rows", (1_000, 100_000))
def recover_table(rows):
    rng = random.Random(0)
    trips = [(rng.randrange(1, 900), rng.choice(["day", "night"])) for _ in range(rows)]
    fares = [
        {"km": km, "shift": shift, "fare": max(800, 350 + km * (21 if shift == "day" else 29))}
        for km, shift in trips
    ]
    return recovering_outputs(fares, ["km", "shift"], ["fare"])


def turnstile(rows):
    rng = random.Random(0)
    for run in range(rows // 50):
        credit = 0
        for event in rng.choices(["coin", "coin", "push", "refund"], k=50):
            opens = event == "push" and credit >= 2
            credit = 0 if event == "refund" else credit + (event == "coin") - 2 * opens
            yield {"run": run, "event": event, "gate": "open" if opens else "shut"}


@feature("rows", (2_000, 100_000))
def recover_events(rows):
    return recovering_outputs(turnstile(rows), ["event"], ["gate"])


@feature("bytes", (1_000, 100_000))
def recover_checksum(count):
    data = random.Random(0).randbytes(count)
    rows = [
        {"run": k // 50, "byte": byte, "crc": binascii.crc_hqx(data[k - k % 50 : k + 1], 0x1D0F)}
        for k, byte in enumerate(data)
    ]
    return recovering_outputs(rows, ["byte"], ["crc"])


@feature("optimization", ("-O0", "-O3"))
def recover_binary(level):
    Path("f.c").write_text(
        "int f(const int *a, int n) { int best = 0, run = 0; for (int i = 0; i < n; i++) {"
        " run = i && a[i] > a[i - 1] ? run + 1 : 1; if (run > best) best = run; } return best; }"
    )
    subprocess.run(["cc", level, "-shared", "-fPIC", "-s", "f.c", "-o", "f.so"], check=True)
    signature = "int f(const int a[n], int n)"
    return Job(
        lambda: al.recover(al.binary("f.so", "f", signature)).function,
        ["recover", "f.so:f", "--signature", signature],
    )


@feature("lines of key=value", (200, 500_000), "pandas, on dicts of the split lines")
def read_application_log(rows):
    lines = (" ".join(f"{k}={x}" for k, x in row.items()) + "\n" for row in turnstile(rows))
    Path("gate.log").write_text("".join(lines))

    def split():
        lines = Path("gate.log").read_text().splitlines()
        return pandas.DataFrame([dict(x.split("=") for x in line.split()) for line in lines])

    return Job(lambda: al.read_log("gate.log"), None, split)


@feature("rows", (2_000, 500_000), "scikit-learn's tree")
def rules(rows):
    traces = traces_file(rows)
    return Job(
        lambda: al.fit(traces, "rules"),
        ["learn", "traces", "-m", "rules"],
        lambda: DecisionTreeClassifier().fit(*table(traces)),
    )


@feature("rows", (2_000, 100_000), "scikit-learn's MLP")
def erm(rows):
    traces = traces_file(rows)
    peer = MLPClassifier((128, 128), batch_size=256, early_stopping=True, random_state=0)
    return Job(
        lambda: al.fit(traces, "erm"),
        ["learn", "traces", "-m", "erm"],
        lambda: make_pipeline(StandardScaler(), peer).fit(*table(traces)),
    )


@feature("rows, six methods", (2_000, 100_000))
def learn(rows):
    return Job(lambda: al.learn(program, rows=rows // 2), ["learn", FILE, "--rows", rows // 2])


@feature("rows, by a network", (200, 1_000_000), "scikit-learn's MLP")
def evaluate(rows):
    small, traces = traces_file(2000), al.sample(program, rows=rows // 2, seed=1)
    model = al.fit(small, "erm", steps=20)
    peer = MLPClassifier((128, 128), random_state=0)
    peer.partial_fit(*table(small), classes=np.unique(small.successor))
    return Job(lambda: al.evaluate(model, traces), None, lambda: peer.score(*table(traces)))


@feature("items, by a network", (20, 2_000))
def closed_loop(length):
    model, a = al.fit(traces_file(20_000), "erm"), heights(length)
    model.save("erm.model")
    return Job(lambda: al.run(program, a, model=model), ["run", FILE, "--model", "erm.model", *a])


@feature("steps", (20, 2_000), "a bare PyTorch loop")
def train(steps):
    x, y = torch.randn(10_000, 30), torch.randint(5, (10_000,))
    layers = torch.nn.Linear(30, 64), torch.nn.ReLU(), torch.nn.Linear(64, 5)
    network = torch.nn.Sequential(*layers)

    def bare():
        optimizer = torch.optim.Adam(network.parameters(), 3e-3)
        for rows in torch.randint(len(x), (steps, 256)):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(x[rows]), y[rows]).backward()
            optimizer.step()

    return Job(lambda: al.train(network, {"all": (x, y)}, steps=steps), None, bare)


@feature("rows", (400, 40_000), "boosted trees")
def shift(rows):
    traces = traces_file(rows)
    x, low = table(traces)[0], traces.domain_index == 0
    trees = HistGradientBoostingClassifier(random_state=0)
    return Job(
        lambda: al.js_distance(x[low], x[~low]),
        ["shift", "traces", "--between", 1, 2],
        lambda: cross_val_predict(trees, x, low, cv=2, method="predict_proba"),
    )


@feature("points in 5 dimensions", (100, 10_000), "SciPy")
def density(size):
    points, queries = kde_data(size, np.float64, 5)
    return Job(
        lambda: al.GaussianKDE(points).logpdf(queries),
        None,
        lambda: gaussian_kde(points.T, "silverman").logpdf(queries.T),
    )


@feature("rows of 24", (48, 3_000), "torch.pdist")
def contrastive_loss(rows):
    z, labels = loss_data(rows, 24)
    peer = pdist_loss(labels)
    return Job(
        lambda: with_gradient(lambda z: al.contrastive_loss(z, labels), z),
        None,
        lambda: with_gradient(peer, z),
    )


@feature("inputs", (10, 2_000))
def check(runs):
    fine, given = al.at_level(program, "instructions"), inputs(runs)
    return Job(lambda: al.check_structural(program, fine, given))


@feature("level", ("chains", "instructions"))
def show(level):
    return Job(lambda: al.draw(program, level).dot(), ["show", FILE, "--level", level])


def study_file(trials):
    source = json.dumps(f"{FILE}:largest_rectangle")
    Path("study.toml").write_text(
        f"repeats = {trials // 2}\nrows = 512\ntest_rows = 256\nmethods = ['erm', 'mldg']\n"
        f"training = {{ steps = 100 }}\nsources.histogram = {{ source = {source} }}\n"
    )
    for old in Path().glob("*.sqlite"):
        old.unlink()


@feature("trials", (2, 40))
def sweep(trials):
    def afresh():
        study_file(trials)
        al.sweep("study.toml", "python.sqlite")

    return Job(afresh, ["sweep", "study.toml", "--out", "command.sqlite"])


@feature("trials", (2, 40))
def report(trials):
    study_file(trials)
    al.sweep("study.toml", "study.sqlite")
    command = ["report", "study.sqlite", "--out", "report"]
    return Job(lambda: al.report("study.sqlite", "report"), command)


def seconds(function):
    """The best of three runs, unless the first is long enough to be steady."""
    (first,) = best_times(function, rounds=1)
    return first if first > 2 else min(first, *best_times(function, rounds=2))


def measure(job, warm_up):
    if warm_up:
        job.python()
    own, peer = seconds(job.python), job.peer and seconds(job.peer)
    command = None
    if job.command:
        line = [sys.executable, "-m", "algolearn", *map(str, job.command)]
        (command,) = best_times(
            lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL), rounds=1
        )
    times = [time and Number(float(f"{1000 * time:.2g}"), style=",g") for time in (own, command)]
    return [*times, peer and Number(float(f"{peer / own:.2g}"), style="g")]


def main(names):
    rows = []
    for name in names or FEATURES:
        make, unit, sizes, peer = FEATURES[name]
        for size in sizes:
            label = f"{size:,} {unit}" if isinstance(size, int) else f"{unit} {size}"
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                rows.append([name, label, peer, *measure(make(size), size == sizes[0])])
            print(*rows[-1], file=sys.stderr)
    header = ["feature", "input", "peer", "Python, ms", "command, ms", "peer's time over ours"]
    print(Table("Every feature", header, rows, 3))


if __name__ == "__main__":
    main(sys.argv[1:])
