"""A table with a label and a domain for each row, as tensors."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import mse_loss
from torch.utils.data import TensorDataset

from algolearn.errors import InputError, LimitError
from algolearn.files.arrow import TypedColumn
from algolearn.files.cells import is_number, parse_labels
from algolearn.files.layout import UNNAMED, check_unnamed, find_column
from algolearn.files.sources import format_of, is_path, open_table
from algolearn.files.table import Column
from algolearn.limits import MAX_CLASSES, MAX_LOG_BYTES, check_table
from algolearn.sweeps.parsing import table_of, value_of, values_of, within
from algolearn.sweeps.user_tasks.datasets import Datasets

_ROLES = ("label", "target", "domain", "group", "features")
_MAX_DOMAINS = 1000

# Such as 1,234 or $12 or 5%, but not a bracket such as 20-29.
_LIKE_A_NUMBER = re.compile(r"\W{0,3}\d[\d.,'\s]*\W{0,3}")


class TableShape(NamedTuple):
    # For each input, whether it is a number. The others are 0 or 1, for one name of a column.
    is_number: tuple[bool, ...]
    # The label of each class. There are none if a number is to be predicted.
    classes: tuple[str, ...] | None
    # For each domain, each row's group, if a column says which rows belong together.
    groups: dict[str, NDArray[np.int64]]

    @property
    def outputs(self) -> int:
        return 1 if self.classes is None else len(self.classes)


def is_table(given: object) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(given, str | Path) or bool(pandas and isinstance(given, pandas.DataFrame))


def read_domains(
    table: Any, entry: Any, folder: Path
) -> tuple[dict[str, tuple[Tensor, Tensor]], TableShape]:
    """The inputs are in double precision until `standardized` has centred them."""
    with within("columns"):
        roles = table_of(entry, _ROLES)
        if "label" in roles and "target" in roles:
            raise InputError(
                "name either a label, which is a class, or a target, which is a number"
            )
        answer = "target" if "target" in roles else "label"
        names = [value_of(role, roles.get(role, role), str) for role in (answer, "domain")]
        grouping = [value_of("group", roles["group"], str)] if "group" in roles else []
        listed = values_of("features", roles["features"], str) if "features" in roles else None
    columns = _columns_of(table, folder, names)
    header = [column.name for column in columns]
    named = [*names, *grouping, *(listed or ())]
    taken = [find_column(header, name, needed=True) or 0 for name in named]
    if len(set(taken)) < len(taken):
        raise InputError(
            f"the {answer}, the domain, any group and the features must be different columns"
        )
    answers, domain, *features = (columns[j] for j in taken)
    group = features.pop(0) if grouping else None
    if listed is None:
        features = [column for j, column in enumerate(columns) if j not in taken]
    inputs, is_number = _inputs(features)
    targets, classes = _targets(answers) if answer == "target" else _classes(answers)
    domains, index = _names(domain, "domain")
    if len(domains) > _MAX_DOMAINS:
        raise LimitError(
            f"{domain.name!r} has {len(domains):,} domains; the limit is {_MAX_DOMAINS:,}"
        )
    groups = {} if group is None else _groups(group, domains, index)
    return {
        name: (torch.from_numpy(inputs[index == own]), torch.from_numpy(targets[index == own]))
        for own, name in enumerate(domains)
    }, TableShape(is_number, classes, groups)


def _groups(
    column: Column, domains: list[str], domain: NDArray[np.int64]
) -> dict[str, NDArray[np.int64]]:
    """Each domain is split by itself, so a group that lay in two could be on both sides."""
    names, group = _names(column, "group")
    home = domain[np.unique(group, return_index=True)[1]][group]
    if (strays := np.flatnonzero(home != domain)).size:
        row = strays[0]
        raise column.fault(
            row,
            f"the group {names[group[row]]!r} has rows in the domains {domains[home[row]]!r} and "
            f"{domains[domain[row]]!r}, so it could be both trained and tested on. Keep it to one "
            "domain or, if these are different groups, give them different names",
        )
    return {name: group[domain == j] for j, name in enumerate(domains)}


def standardized(
    shape: TableShape, training: Datasets, parts: Iterable[Datasets]
) -> list[Datasets]:
    """The parts, with numbers scaled by their mean and deviation in the training rows alone.

    An input that never varies in training is 0, since its weights have learned nothing.
    """
    rows = torch.cat([dataset.tensors[0] for dataset in training.values()])
    is_number, varies = torch.tensor(shape.is_number), (rows != rows[0]).any(0)
    mean = rows.mean(0).where(is_number, 0)
    factor = (1 / rows.std(0, correction=0)).where(is_number, 1).where(varies, 0)
    return [
        {
            name: TensorDataset(((own.tensors[0] - mean) * factor).float(), own.tensors[1])
            for name, own in part.items()
        }
        for part in parts
    ]


def squared_error(output: Any, target: Tensor) -> Tensor:
    """The loss for a target. Broadcasting would compare each row's output with every target."""
    if not isinstance(output, Tensor) or output.numel() != target.numel():
        raise InputError("to predict a target, the network must give one number for each row")
    return mse_loss(output.reshape_as(target), target)


def _inputs(columns: list[Column]) -> tuple[NDArray[np.float64], tuple[bool, ...]]:
    if not columns:
        raise InputError("the table has no column left for features")
    blocks: list[NDArray[Any]] = []
    is_number: list[bool] = []
    for column in columns:
        if (numbers := _numbers_of(column)) is not None:
            blocks.append(_finite(numbers, column))
            is_number.append(True)
            continue
        names, index = _names(column, "value")
        if 2 * len(names) > len(index):
            raise InputError(
                f"{column.name!r} has {len(names):,} different texts in {len(index):,} rows; "
                "if it is no feature, list those that are in columns"
            )
        is_number += [False] * len(names)
        check_table(len(index), len(is_number))
        blocks.append(index[:, None] == np.arange(len(names)))
    return np.column_stack(blocks).astype(np.float64), tuple(is_number)


def _targets(column: Column) -> tuple[NDArray[Any], None]:
    if (numbers := _numbers_of(column)) is None:
        raise InputError(f"the target {column.name!r} holds names; call it the label")
    return _finite(numbers, column).astype(np.float32)[:, None], None


def _classes(column: Column) -> tuple[NDArray[Any], tuple[str, ...]]:
    names, index = _names(column, "label")
    if len(names) < 2:
        raise InputError(f"all rows have the label {names[0]!r}")
    if len(names) > min(MAX_CLASSES, len(index) / 2):
        raise InputError(
            f"the label {column.name!r} has {len(names):,} classes in {len(index):,} rows; "
            "to predict a number, call its column the target"
        )
    return index, tuple(names)


def _names(column: Column, role: str) -> tuple[list[str], NDArray[np.int64]]:
    """The distinct names in order, by value if all are whole numbers, and each row's position."""
    texts, codes = column.filled()
    with within(f"column {column.name!r}"):
        meaning: Any = parse_labels(texts, role)
    position = {name: index for index, name in enumerate(sorted(set(meaning.values())))}
    return list(map(str, position)), np.array([position[meaning[text]] for text in texts])[codes]


def _finite(numbers: NDArray[Any], column: Column) -> NDArray[np.float64]:
    values = numbers.astype(np.float64)
    if len(others := values[~np.isfinite(values)]):
        raise InputError(f"column {column.name!r} holds {others[0]}, which a network cannot take")
    return values


def _columns_of(source: Any, folder: Path, needed: Sequence[str]) -> list[Column]:
    """In a CSV file, the header is the first line that names a column of `needed` among others."""

    def check(header: Sequence[str], rows: int) -> None:
        check_table(rows, len(header))
        for name in needed:
            find_column(header, name, needed=True)

    if is_path(source):
        if format_of(source) not in ("csv", "parquet"):
            raise InputError(
                f"{source} is no table (.csv, .tsv, .txt, .parquet) and no file.py:name"
            )
        source = folder / source
    table = open_table(source, needed, check, MAX_LOG_BYTES)
    if table.cut:
        raise InputError(table.cut)
    check_unnamed(table)
    return [column for column in table.columns if not UNNAMED.fullmatch(column.name)]


def _numbers_of(column: Column) -> NDArray[Any] | None:
    """The cells as numbers, or None if the column holds names."""
    if isinstance(column, TypedColumn) and column.is_category:
        return None
    try:
        return column.numbers()
    except InputError:
        # A column of numbers with a "?" among them has a fault, and is no column of names.
        texts, codes = column.filled()
        numeric = np.array([is_number(x) or bool(_LIKE_A_NUMBER.fullmatch(x)) for x in texts])
        if numeric[codes].mean() > 0.5:
            raise
        return None
