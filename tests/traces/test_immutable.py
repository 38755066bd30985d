"""Traces never change, however they were made."""

import copy
import pickle

import numpy as np
import pytest

import algolearn as al

ARRAYS = ("features", "state", "successor", "domain", "domain_index", "run", "run_known", "order")


def saved(traces, path):
    traces.save(path)
    return al.read_traces(path)


MAKERS = {
    "sampled": lambda traces, _: traces,
    "whole runs": lambda *_: al.trace(al.programs.quick_sort, [3, 1, 2]),
    "built": lambda traces, _: al.Traces(traces.features, traces.state, traces.successor),
    "slice": lambda traces, _: traces[2:9],
    "mask": lambda traces, _: traces[traces.order > 0],
    "joined": lambda traces, _: al.Traces.concatenate([traces, traces]),
    "pandas": lambda traces, _: al.Traces.from_pandas(traces.to_pandas()),
    "stored": lambda traces, folder: saved(traces, folder / "t"),
    "csv": lambda traces, folder: saved(traces, folder / "t.csv"),
    "pickled": lambda traces, _: pickle.loads(pickle.dumps(traces)),
    "copied": lambda traces, _: copy.deepcopy(traces),
}


@pytest.fixture(scope="module")
def sampled():
    return al.sample(al.programs.insertion_sort, rows=20, seed=0)


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_nothing_can_be_assigned_or_written(sampled, make, tmp_path):
    traces = make(sampled, tmp_path)
    assert type(traces) is al.Traces
    for name in (*ARRAYS, "flow", "domains", "feature_names", "anything"):
        with pytest.raises(AttributeError):
            setattr(traces, name, None)
        with pytest.raises(AttributeError):
            delattr(traces, name)
    for array in (getattr(traces, name) for name in ARRAYS):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[-1]
    with pytest.raises(TypeError):
        traces.flow.successors[0] = ()
    traces.domains.clear()
    assert traces.domains


def test_no_memory_is_shared_with_the_caller():
    given = [np.arange(6).reshape(3, 2), *(np.arange(3) for _ in range(4))]
    order = np.arange(3)
    traces = al.Traces(*given, order=order)
    frame = traces.to_pandas()
    tables = traces, traces.replace(order=order), al.Traces.from_pandas(frame)
    for theirs in (*given, order, *(frame[name].to_numpy() for name in frame)):
        ours = [getattr(table, name) for table in tables for name in ARRAYS]
        assert not any(np.shares_memory(theirs, array) for array in ours)
    assert all(array.flags.writeable for array in (*given, order))
    frame.loc[0, "x0"] = 9
    assert traces.features[0, 0] == 0


def test_a_pickle_keeps_the_rows_and_the_program(sampled):
    again = pickle.loads(pickle.dumps(sampled))
    assert again.to_pandas().equals(sampled.to_pandas())
    assert again.flow.to_dict() == sampled.flow.to_dict()
