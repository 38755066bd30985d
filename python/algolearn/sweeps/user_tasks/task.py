"""A user's own task, as a study gives it, and the network for a table where it gives none."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from torch import nn

from algolearn.errors import InputError, LimitError, unknown
from algolearn.limits import check_count, check_memory
from algolearn.methods import EncoderDecoder
from algolearn.methods.training.losses import Loss
from algolearn.sweeps.arms import NetworkOptions, parameters_of
from algolearn.sweeps.digests import digest
from algolearn.sweeps.parsing import domain_names, users_code, value_of, within
from algolearn.sweeps.references import References
from algolearn.sweeps.spaces import MAX_LAYERS
from algolearn.sweeps.user_tasks.datasets import Datasets, content_digests, named_datasets
from algolearn.sweeps.user_tasks.tables import (
    TableShape,
    is_table,
    read_domains,
    squared_error,
)

TASK_KEYS = ("network", "domains", "columns", "loss", "validation", "test", "unseen")
# The share of a domain's rows that is set aside, for validation and again for a test.
_SHARE = 0.2


@dataclass(frozen=True)
class UserTask:
    """`validation` and `test` are datasets by name, or the share to take from each domain."""

    network: Callable[..., nn.Module]
    domains: Datasets = field(repr=False)
    loss: Loss | None
    validation: Datasets | float = field(repr=False)
    test: Datasets | float = field(repr=False)
    # The `domains` that no trial trains on.
    unseen: tuple[str, ...]
    table: TableShape | None

    @property
    def options(self) -> NetworkOptions:
        given = self.from_table
        return NetworkOptions(
            {k: v for k, v in parameters_of(self.network).items() if k not in given}
        )

    @property
    def from_table(self) -> dict[str, int]:
        """The sizes that the network asks for, of those that a table knows."""
        if self.table is None:
            return {}
        sizes = {"inputs": len(self.table.is_number), "outputs": self.table.outputs}
        return {name: size for name, size in sizes.items() if name in parameters_of(self.network)}

    def domains_by_role(self) -> dict[str, list[str]]:
        training = [name for name in self.domains if name not in self.unseen]
        tests = [] if isinstance(self.test, float) else self.test
        unseen = [name for name in dict.fromkeys([*self.unseen, *tests]) if name not in training]
        return {"training": training, "unseen": unseen}

    def description(self) -> dict[str, Any]:
        """Plain data that changes whenever the code or the rows do."""
        plain: dict[str, Any] = {}
        for key in ("network", "loss", "table"):
            with within(key):
                plain[key] = digest(getattr(self, key))
        for key in ("domains", "validation", "test"):
            with within(key):
                part = getattr(self, key)
                plain[key] = part if isinstance(part, float) else content_digests(part)
        if isinstance(self.test, float) and self.test:
            plain["test_split"] = "fixed"
        return plain


def make_task(table: Mapping[str, Any], references: References) -> UserTask:
    if "domains" not in table:
        raise InputError("the study has no domains: give datasets by name, or a table")
    with within("domains"):
        given, shape = _loaded(table["domains"], references), None
        if is_table(given):
            given, shape = read_domains(given, table.get("columns", {}), references.folder)
        elif "columns" in table:
            raise InputError("columns are for a table, but these are datasets")
        domains = named_datasets(given)
    unseen = domain_names("unseen", table.get("unseen", []))
    for name in unseen:
        if name not in domains:
            raise InputError(f"unseen: {unknown('domain', name, domains)}")
    if len(unseen) == len(domains):
        raise InputError("unseen leaves no domain to train on")
    # A domain that no trial trains on is the test, so the others need not give up rows for one.
    has_test = bool(unseen) or table.get("hold_out") not in (None, False, [], ())
    parts = {}
    for key, usual in (("validation", _SHARE), ("test", 0.0 if has_test else _SHARE)):
        with within(key):
            parts[key] = _part(key, table.get(key, usual), references, shape)
    if not parts["validation"]:
        raise InputError("validation cannot be 0: configurations are chosen by it")
    if not parts["test"] and not has_test:
        raise InputError("test is 0 and no domain is unseen or held out, so nothing is tested")
    with within("validation"):
        _check_validation(parts["validation"], parts["test"], domains, has_test)
    with within("network"):
        network = _network(references.resolve(table.get("network")), shape)
    with within("loss"):
        loss = _loss(references.resolve(table.get("loss")), shape)
    return UserTask(network, domains, loss, parts["validation"], parts["test"], unseen, shape)


def _loaded(given: Any, references: References) -> Any:
    """Data, or what a function with no arguments returns."""
    found = references.resolve(given)
    if not callable(found):
        return found
    with users_code(f"{getattr(found, '__name__', 'the function')}() raised"):
        return found()


def _part(
    key: str, given: Any, references: References, shape: TableShape | None
) -> Datasets | float:
    if isinstance(given, int | float):
        share: float = value_of(key, given, float)
        if not 0 <= share < 1:
            raise InputError(f"a share lies from 0 to below 1, not at {share}")
        return share
    if shape is not None:
        raise InputError("with a table, this is a share of its rows; unseen names test domains")
    found = _loaded(given, references)
    if not isinstance(found, Mapping):
        hint = "; domains to test on are named by unseen or hold_out" if key == "test" else ""
        raise InputError(f"this is a share of the rows, or a dict of datasets by name{hint}")
    return named_datasets(found)


def _check_validation(
    validation: Datasets | float, test: Datasets | float, domains: Datasets, hides_domains: bool
) -> None:
    """Refuse validation sets through which a domain that counts as unseen could be seen."""
    if isinstance(validation, float):
        return
    for name in validation:
        if name in domains:
            continue
        if hides_domains:
            raise InputError(
                f"{name!r} is none of the domains. Give each domain's validation rows "
                "under its name, so that those of a test domain can be kept out of the selection"
            )
        if not isinstance(test, float) and name in test:
            raise InputError(
                f"{name!r} is tested as an unseen domain, so it cannot also choose weights and "
                "configurations. Validate on the training domains, or on a further one"
            )


def _network(given: Any, shape: TableShape | None) -> Callable[..., nn.Module]:
    if given is None and shape is not None:
        return perceptron
    if isinstance(given, nn.Module):
        raise InputError(
            "give the class, or a function that makes the network, so that each repeat draws "
            "weights of its own. `lambda: network` starts every trial from the present weights"
        )
    if not callable(given):
        raise InputError(
            f"give a class or a function that makes the network, or file.py:name, not {given!r}"
        )
    maker: Callable[..., nn.Module] = given
    return maker


def _loss(given: Any, shape: TableShape | None) -> Loss | None:
    if given is None:
        return squared_error if shape is not None and shape.classes is None else None
    if inspect.isclass(given):
        raise InputError(f"give an instance, as in {given.__name__}(), not the class")
    if not callable(given):
        raise InputError(
            f"give a function of the output and the target, or file.py:name, not {given!r}"
        )
    loss: Loss = given
    return loss


def perceptron(
    inputs: int, outputs: int, width: int = 128, layers: int = 2, bottleneck: int | None = None
) -> nn.Module:
    """`layers` hidden layers of ReLU units, and for DIBE a `bottleneck` of sigmoid units after."""
    if check_count(layers, "layers", least=0) > MAX_LAYERS:
        raise LimitError(f"layers has a limit of {MAX_LAYERS}")
    widths = [inputs, *[check_count(width, "width")] * layers]
    last = outputs if bottleneck is None else check_count(bottleneck, "bottleneck")
    # A weight has a gradient and Adam's two moments.
    check_memory(16 * sum(a * b for a, b in pairwise([*widths, last])), "the network")
    body = nn.Sequential()
    for before, after in pairwise(widths):
        body.extend([nn.Linear(before, after), nn.ReLU()])
    body.append(nn.Linear(widths[-1], last))
    return body if bottleneck is None else EncoderDecoder(body, nn.Linear(last, outputs))
