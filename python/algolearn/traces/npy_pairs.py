"""Reads traces kept as NAME_pred.npy and NAME_response.npy, a pair for each domain."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import FileError, InputError
from algolearn.files.arrays import as_labels
from algolearn.files.content import natural_order
from algolearn.limits import check_table
from algolearn.storage import file_errors
from algolearn.traces.traces import Traces

PAIR_NAME = re.compile(r"(?!\._)(.+)_(pred|response)\.npy", re.IGNORECASE)


def read_pairs(path: Path) -> Traces:
    """All pairs in a folder, or the pair that one file belongs to."""
    folder, only = (path, None) if path.is_dir() else (path.parent, PAIR_NAME.fullmatch(path.name))
    pairs: dict[str, dict[str, Path]] = {}
    with file_errors(folder, "read"):
        for file in sorted(folder.iterdir(), key=lambda file: natural_order(file.name)):
            found = PAIR_NAME.fullmatch(file.name)
            if found and (only is None or found[1] == only[1]):
                pairs.setdefault(found[1], {})[found[2].lower()] = file
    if not pairs:
        inner = sorted({str(file.parent) for file in folder.glob("*/*_pred.npy")})
        hint = f"; there are some in {' and '.join(inner)}" if inner else ""
        raise FileError(f"{folder} holds no NAME_pred.npy and NAME_response.npy files{hint}")

    tables, responses = [], []
    for name, pair in pairs.items():
        for part, other in (("pred", "response"), ("response", "pred")):
            if part not in pair:
                raise FileError(f"{pair[other]} has no {name}_{part}.npy beside it")
        table, response = _open(pair["pred"]), _open(pair["response"])
        if table.ndim != 2 or table.shape[1] == 0:
            raise FileError(
                f"{pair['pred']} must be a table of features and then the state, "
                f"but its shape is {table.shape}"
            )
        tables.append(table)
        responses.append(response)
        if table.shape[1] != tables[0].shape[1]:
            raise FileError(
                f"{next(iter(pairs.values()))['pred']} has {tables[0].shape[1]} columns, but "
                f"{pair['pred']} has {table.shape[1]}; all domains need the same features"
            )
    check_table(sum(map(len, tables)), tables[0].shape[1] - 1)

    parts = []
    for (name, pair), table, response in zip(pairs.items(), tables, responses, strict=True):
        try:
            successor = as_labels(response, pair["response"].name, len(table))
            parts.append(Traces(table[:, :-1], table[:, -1], successor, name))
        except InputError as error:
            raise FileError(f"{pair['pred']}: {error}") from None
    return Traces.concatenate(parts)


def _open(file: Path) -> NDArray[Any]:
    with file_errors(file, "read"):
        try:
            array: NDArray[Any] = np.lib.format.open_memmap(file, mode="r")
        except (ValueError, EOFError) as error:
            raise FileError(f"{file} is not a whole .npy file of numbers: {error}") from None
    return array
