"""How distances use the density kernel: on a device, and from threads that must stop in time."""

import time

import numpy as np
import pytest

import algolearn as al
from algolearn.cli import main
from algolearn.errors import BackendError
from algolearn.kernels import sums
from algolearn.shift import matrix
from algolearn.shift.estimates import DistanceEstimator
from algolearn.shift.tables import array_samples

A, B = np.random.default_rng(0).normal([[0], [2]], size=(2, 60))


def test_a_distance_under_the_shim_is_that_of_the_cpu(shim):
    expected = al.js_distance(A, B)
    assert shim.launches == 0
    # Only the plain name "cpu" keeps torch, and so the shim, out of it.
    assert al.js_distance(A, B, device="cpu:0") == pytest.approx(expected, abs=1e-3)
    assert shim.launches > 0


def test_an_unusable_device_is_refused_before_any_work(capsys):
    with pytest.raises(BackendError, match="cannot use the device 'gpu7'"):
        al.shift.compare(A, B, device="gpu7")
    for command in ["shift", "insertion_sort"], ["reproduce", "shift"]:
        with pytest.raises(SystemExit):
            main([*command, "--rows", "90000000", "--device", "gpu7"])
        assert "cannot use the device 'gpu7'" in capsys.readouterr().err


def test_an_interrupted_matrix_stops_the_kernels_of_its_other_threads(monkeypatch):
    points, finished = np.zeros((1, 1_000_000, 1)), []
    tables = sums.point_tables(points, np.ones(points.shape[:2]))

    def between(distance_estimator, a, b):
        counts = np.array([points.size])
        finished.append(
            sums.log_sums(tables, counts, points, 1, checkpoint=distance_estimator.checkpoint)
        )

    def interrupt(done, total):
        time.sleep(0.1)  # by when the second pair, which would take minutes, is in the kernel
        raise KeyboardInterrupt

    monkeypatch.setattr(DistanceEstimator, "within", lambda *_: al.shift.Estimate(0, 0, 0))
    monkeypatch.setattr(DistanceEstimator, "between", between)
    samples = dict(zip("ab", array_samples(A, B, 0), strict=True))
    with pytest.raises(KeyboardInterrupt):
        matrix.matrix_between(samples, DistanceEstimator(threads=2), interrupt)
    assert not finished
