"""Traces in a file of our own, as `docs/formats.md` describes it."""

import os
from itertools import pairwise

import numpy as np

from algolearn.files.arrays import Labels, as_column, factorize, join_columns
from algolearn.storage import PathLike, file_errors
from algolearn.tensor_files import Arrays, narrow, store, stored
from algolearn.traces.control_flow import ControlFlow
from algolearn.traces.visits import Visits, checked_visits

_LABELS = ("state", "successor", "domain", "run")


def write_stored(path: PathLike, traces: Visits) -> None:
    real = np.array(traces.real, bool)
    arrays: Arrays = {
        "integers": narrow(traces.features[:, ~real].astype(np.int64)),
        "reals": traces.features[:, real].astype(np.float64),
        "order": narrow(traces.order.astype(np.int64)),
        "run_known": np.packbits(traces.run_known),
    }
    for field in _LABELS:
        arrays |= _label_tensors(field, getattr(traces, field))
    header = {
        "feature_names": traces.feature_names,
        "real": traces.real,
        "flow": traces.known_flow and traces.known_flow.to_dict(),
    }
    store(path, "traces", header, arrays)


def is_stored(path: PathLike) -> bool:
    if not os.path.isfile(path):
        return False
    with file_errors(path, "read"), open(path, "rb") as file:
        return file.read(32).startswith(b'{"__metadata__"', 8)


def read_stored(path: PathLike) -> Visits:
    with stored(path, "traces") as (header, arrays):
        rows = len(arrays["state"])
        by_type = list(arrays["integers"].T), list(arrays["reals"].T)
        columns = [
            as_column(by_type[real].pop(0), position, allow_nan=True)
            for position, real in enumerate(header["real"])
        ]
        features, real = join_columns(columns, rows)
        traces = checked_visits(
            features,
            real,
            header["feature_names"],
            **{field: _labels(field, arrays) for field in _LABELS},
            order=arrays["order"],
            flow=header["flow"] and ControlFlow.from_dict(header["flow"]),
        )
        known = np.unpackbits(arrays["run_known"])[np.arange(rows)].astype(bool)
        return traces.replace(run_known=known)


def _label_tensors(field: str, labels: Labels) -> Arrays:
    """Names go into tensors too, since safetensors limits the size of the header."""
    if labels.dtype.kind != "U":
        return {field: narrow(labels.astype(np.int64))}
    names, places = factorize(labels)
    return {
        field: narrow(places),
        f"{field}.names": np.frombuffer("".join(names).encode(errors="surrogatepass"), np.uint8),
        f"{field}.lengths": narrow(np.array([len(name) for name in names], np.int64)),
    }


def _labels(field: str, arrays: Arrays) -> Labels:
    if f"{field}.names" not in arrays:
        return arrays[field]
    text = arrays[f"{field}.names"].tobytes().decode(errors="surrogatepass")
    bounds = [0, *np.cumsum(arrays[f"{field}.lengths"], dtype=np.int64).tolist()]
    if bounds[-1] != len(text):
        raise ValueError(f"the names of {field} do not have the lengths that it gives")
    return np.array([text[start:end] for start, end in pairwise(bounds)], str)[arrays[field]]
