"""`fit` and `load_model`, which load PyTorch only for a model that needs it."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from algolearn.errors import InputError
from algolearn.limits import check_count
from algolearn.models.model import Model
from algolearn.models.rules.model import RULES, RuleModel
from algolearn.models.schema import Schema
from algolearn.reporting.progress import watched
from algolearn.storage import PathLike
from algolearn.synthesis.rules.learner import counted
from algolearn.tensor_files import stored
from algolearn.traces import Traces
from algolearn.traces.balance import repeat_to_balance

if TYPE_CHECKING:
    from algolearn.methods import Method


def fit(
    traces: Traces,
    method: "str | Method" = "erm",
    seed: int = 0,
    *,
    balanced: bool = False,
    **options: Any,
) -> Model:
    """Fit a model that chooses the successor at each branching state of the traces.

    `method` is "rules", or a way to train a network: "erm", "mldg", "fish", "dibe", "ggd",
    another name in `methods.METHODS`, or a `Method`. With `balanced`, rows are repeated until every
    branch counts the same. `progress=True` shows a bar.

    A network takes `encoder` (by default "auto", which chooses one), `hidden` (the widths of its
    layers), `activation` ("relu" or "sigmoid", or one for each), `bottleneck` (a sigmoid code after
    them, which layers of the widths `decoder` read), `validation` (the share of runs held out to
    stop early), `device`, and the options of `algolearn.methods.train`, such as `steps` and `lr`.
    """
    seed = check_count(seed, "seed", 0)
    if balanced:
        schema = Schema.of(traces)
        model = fit(repeat_to_balance(traces, seed), method, seed, **options)
        # The baseline and the reports speak of the rows as they were given.
        model.schema = replace(model.schema, counts=schema.counts)
        if isinstance(model, RuleModel):
            states, classes = schema.indices(traces)
            model.rules = tuple(
                counted(rule, traces.features[states == state], classes[states == state])
                for state, rule in enumerate(model.rules)
            )
        return model
    if method == RULES:
        if unused := sorted(set(options) - {"progress"}):
            raise InputError(f"rules take no option {', '.join(unused)}")
        with watched(options.get("progress"), RULES, "state") as progress:
            return RuleModel.fit(traces, seed, progress)
    from algolearn.models.fitting import fit_network

    return fit_network(traces, check_method(method), seed, **options)


def check_method(method: "str | Method") -> "str | Method":
    if isinstance(method, str) and method != RULES:
        from algolearn.methods import METHODS

        if method not in METHODS:
            known = ", ".join([*METHODS, RULES])
            raise InputError(f"unknown method {method!r}; choose from {known}")
    return method


def load_model(path: PathLike) -> Model:
    """Read a file that `Model.save` wrote. A network comes back on the CPU."""
    with stored(path, "model") as (header, arrays):
        schema = Schema.from_dict(header["schema"], arrays)
        if header["type"] == RULES:
            return RuleModel.restore(schema, header)
        from algolearn.models.network import NetworkModel

        return NetworkModel.restore(schema, header, arrays)
