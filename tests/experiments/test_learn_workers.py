"""Networks train in several processes, with the result that one gives."""

import os
import warnings
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial

import pytest
import torch

import algolearn as al
from algolearn.learning import networks
from algolearn.learning.processes import JobQueue
from algolearn.methods import GGD


@pytest.fixture
def patient(monkeypatch):
    """The caller takes no job that a worker could, however long that takes to start."""
    submit, futures = JobQueue.submit, []

    def waiting(queue, job):
        futures.append(submit(queue, job))
        assert not wait(futures, timeout=120).not_done
        return futures[-1]

    monkeypatch.setattr(JobQueue, "submit", waiting)
    return futures


def test_workers_give_what_fit_gives(patient):
    own, labels = GGD(), []

    @contextmanager
    def stages(label):
        labels.append(label)
        yield None

    options = {"seed": 3, "steps": 20}
    asked = ["fish", own, "rules", "erm"]
    result = al.learn("insertion_sort", asked, rows=100, workers=2, stages=stages, **options)
    assert list(result.models) == list(result.scores) == ["fish", "ggd", "rules", "erm"]
    assert len(patient) == 3 and "training erm" not in labels
    assert len(own.transitions) == 20
    assert str(result.models["rules"]) == str(al.fit(result.train, "rules", 3))
    for name in ("erm", "fish", "ggd"):
        model = al.fit(result.train, name, **options)
        assert model.history == result.models[name].history
        assert al.evaluate(model, result.test) == result.scores[name]
        weights = (x.network.state_dict() for x in (model, result.models[name]))
        torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_a_worker_that_dies_is_named(patient, monkeypatch):
    waiting = JobQueue.submit
    monkeypatch.setattr(JobQueue, "submit", lambda queue, _: waiting(queue, partial(os._exit, 1)))
    with pytest.raises(al.TrainingError, match=r"trained \w+ died.*workers=1"):
        al.learn("insertion_sort", "erm,mldg", rows=50, steps=2, workers=2)


def test_a_training_whose_worker_died_runs_once_more(patient, monkeypatch):
    waiting = JobQueue.submit
    monkeypatch.setattr(
        JobQueue,
        "submit",
        lambda queue, job: waiting(queue, job if patient else partial(os._exit, 1)),
    )
    result = al.learn("insertion_sort", "erm,mldg", rows=50, steps=2, workers=2)
    assert [future.exception() is None for future in patient] == [False, True, True]
    assert result.models["mldg"].history == al.fit(result.train, "mldg", steps=2).history


def test_warnings_of_a_worker_reach_the_caller(monkeypatch):
    result = al.learn("insertion_sort", "erm", rows=50, steps=2)

    def train(*_):
        warnings.warn("codes collapsed", RuntimeWarning, stacklevel=1)
        return result.models["erm"]

    monkeypatch.setattr(networks, "train_network", train)
    future = Future()
    with warnings.catch_warnings(action="default"):
        future.set_result(networks._train_in_worker(None, result.test, torch.float32, {}, "erm"))
    monkeypatch.setattr(JobQueue, "submit", lambda *_: future)
    monkeypatch.delattr(networks, "train_network")
    with pytest.warns(RuntimeWarning, match="codes collapsed"):
        al.learn("insertion_sort", "erm", rows=50, steps=2)


def test_a_number_of_workers_that_makes_no_sense_is_refused():
    with pytest.raises(al.InputError, match="workers must be"):
        al.learn("insertion_sort", workers=0)


def test_a_users_module_in_the_current_folder_does_not_stop_a_worker(tmp_path, monkeypatch):
    (tmp_path / "heapq.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    queue = JobQueue(1, "heapq")
    try:
        queue.start()
        assert queue.submit(os.getpid).result(timeout=60) != os.getpid()
    finally:
        queue.stop()
