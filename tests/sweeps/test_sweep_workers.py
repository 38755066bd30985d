"""The results depend neither on the workers nor on what happens to them."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import psutil
import pytest
from own_cases import own_study
from sweep_cases import TINY, TRIALS, end_if_fatal, rows_of, work_or_die, write_study

import algolearn as al
from algolearn.sweeps.store import Job
from algolearn.sweeps.workers import Call, open_workers, outcomes_of

DONE = "status = 'done' AND kind = 'trial'"
# Stops for good after some jobs, with others in flight, so that the kill cannot come too late.
STALLING_SWEEP = """
import sys, time
import algolearn as al

def stall(done, total):
    if done == int(sys.argv[3]):
        print("stalled", flush=True)
        time.sleep(3600)

al.sweep(sys.argv[1], sys.argv[2], workers=2, progress=stall)
"""


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_study_left_alone_searches_in_rounds(left_alone):
    plans = [json.loads(plan) for (plan,) in rows_of(left_alone, "plan", DONE)]
    assert len(plans) == TRIALS
    assert [plan["round"] for plan in plans] == [0] * (TRIALS // 2) + [1] * (TRIALS // 2)
    assert len({result for (result,) in rows_of(left_alone, "result", DONE)}) == TRIALS


def test_two_workers_killed_and_resumed_give_the_results_of_one(left_alone, tmp_path):
    stall_after = 7
    study, out = write_study(tmp_path), tmp_path / "results.sqlite"
    command = [sys.executable, "-c", STALLING_SWEEP, study, out, str(stall_after)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdout.readline() == b"stalled\n"
            children = psutil.Process(process.pid).children()
            with pytest.raises(al.FileError, match="another sweep is writing"):
                al.sweep(study, out)
            assert "UNFINISHED" in " ".join(al.report(out).notes)
        finally:
            process.send_signal(signal.SIGKILL)
    assert len(children) >= 2
    wait_until(lambda: all(map(ended, children)))
    before = rows_of(out, "*", "status = 'done'")
    assert len(before) == stall_after

    counts = []
    al.sweep(study, out, workers=2, progress=lambda done, total: counts.append(done))
    assert rows_of(out) == rows_of(left_alone)
    assert counts == list(range(stall_after + 1, len(rows_of(out)) + 1))
    # A second run of a trial would have taken another number of nanoseconds.
    assert set(before) < set(rows_of(out, "*"))


def test_a_write_cut_off_by_a_kill_is_rolled_back(left_alone, tmp_path):
    out = tmp_path / "results.sqlite"
    out.write_bytes(left_alone.read_bytes())
    # With so small a cache, SQLite changes the file before the transaction ends.
    script = (
        "import os, sqlite3, sys; d = sqlite3.connect(sys.argv[1]); "
        "d.execute('PRAGMA cache_size = 1'); "
        "d.execute('UPDATE jobs SET result = zeroblob(50000)'); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", script, out])
    assert out.read_bytes() != left_alone.read_bytes()
    assert al.load_results(out).jobs == al.load_results(left_alone).jobs


def test_a_job_that_kills_its_worker_fails_alone(tmp_path):
    plans = [{"name": "fatal", "deaths": 9}, {"name": "sound", "deaths": 0}]
    jobs = [Job(n, "trial", plan, "planned", {}, None, {}, 0) for n, plan in enumerate(plans)]
    with open_workers(2) as run:
        outcomes = outcomes_of(run, [Call(job, work_or_die, tmp_path) for job in jobs])
        found = {task.job.plan["name"]: outcome for task, outcome in outcomes}
    assert "worker died" in found["fatal"].error
    assert found["sound"].result == {"threads": 1, "blas": "1"}
    assert [(tmp_path / name).read_text() for name in ("fatal", "sound")] == ["xx", "x"]


@pytest.fixture
def cluster(tmp_path_factory):
    """The address of a scheduler on loopback, and the processes of its two workers."""
    folder = tmp_path_factory.mktemp("cluster")
    contact = folder / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments):
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                *local,
                "--scheduler-file",
                contact,
            ]
            environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environment))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        wait_until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        # The survivor has two threads, on which trials must not disturb each other.
        workers = [start("worker", "--no-nanny", "--nthreads", count) for count in "12"]
        yield json.loads(contact.read_text())["address"], workers


def test_a_cluster_that_loses_a_worker_gives_the_local_results(left_alone, cluster, tmp_path):
    from distributed import Client

    address, (victim, survivor) = cluster
    study, out = write_study(tmp_path), tmp_path / "results.sqlite"
    busy = []
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
        (target,) = (name for name, threads in client.nthreads().items() if threads == 1)

        def disturb(done, total):
            # From here on, the workers could not read the sources even if they tried.
            for name in ("euclid.py", "euclid_inputs.py", "sorts.traces"):
                (tmp_path / name).unlink(missing_ok=True)
            if done >= 2 and not busy and client.processing()[target]:
                busy.append(done)
                victim.kill()

        al.sweep(study, out, scheduler=address, progress=disturb)
    # Nor can they import the module that this task comes from.
    own = al.sweep(own_study(hold_out="each"), tmp_path / "own.sqlite", scheduler=address)
    assert [job.status for job in own.jobs] == ["done"] * 6
    assert busy[0] < TRIALS
    assert (victim.wait(), survivor.poll()) == (-signal.SIGKILL, None)
    assert rows_of(out) == rows_of(left_alone)


def test_on_a_cluster_jobs_that_wait_behind_a_fatal_one_do_not_fail(tmp_path, monkeypatch):
    import dask
    from distributed import LocalCluster

    # Each new worker would take seconds to load torch.
    monkeypatch.setattr("algolearn.sweeps.workers.execute", end_if_fatal)
    names = ["fatal", "first", "second", "third"]
    jobs = [Job(n, "trial", {"name": x}, "planned", {}, None, {}, 0) for n, x in enumerate(names)]
    settings = {
        "distributed.scheduler.allowed-failures": 0,
        # Otherwise the cluster gives up a worker that is slow to restart.
        "distributed.deploy.lost-worker-timeout": "1h",
        "temporary-directory": str(tmp_path),
    }
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        dask.config.set(settings),
        LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster,
        open_workers(scheduler=cluster.scheduler_address) as run,
    ):
        outcomes = [(own.job, x) for own, x in outcomes_of(run, [Call(job, 0, 0) for job in jobs])]
    assert sorted(job.id for job, _ in outcomes) == [0, 1, 2, 3]
    assert [job.plan["name"] for job, outcome in outcomes if outcome.error] == ["fatal"]


def test_reading_results_keeps_the_locks_of_the_process(left_alone, tmp_path):
    out = shutil.copy(left_alone, tmp_path)
    write = (
        "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN IMMEDIATE')"
    )
    with closing(sqlite3.connect(out)) as database:
        database.execute("BEGIN IMMEDIATE")
        al.load_results(out)
        al.report(out)
        other = subprocess.run([sys.executable, "-c", write, out], capture_output=True, text=True)
    assert "database is locked" in other.stderr


def test_results_go_only_to_a_regular_file_that_may_be_written(left_alone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    os.chmod(shutil.copy(left_alone, "kept"), 0o444)
    for out, cause in {"-": "regular file", "pipe": "regular file", "kept": "read-only"}.items():
        with pytest.raises(al.AlgolearnError, match=cause):
            al.sweep(TINY, out)
    assert sorted(os.listdir()) == ["kept", "pipe"]


def test_workers_that_cannot_be_had_leave_no_file(tmp_path, monkeypatch):
    out = tmp_path / "results.sqlite"
    with pytest.raises(al.InputError, match="workers must be a whole number"):
        al.sweep(TINY, out, workers=0)
    with pytest.raises(al.InputError, match="not both"):
        al.sweep(TINY, out, workers=1, scheduler="unused")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(al.BackendError, match=r"algolearn\[dask\]"):
        al.sweep(TINY, out, scheduler="unused")
    assert not list(tmp_path.iterdir())
