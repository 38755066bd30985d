"""`fit` and `load_model`, which load PyTorch only for a model that needs it."""

from typing import TYPE_CHECKING, Any

from algolearn.limits import check_count
from algolearn.models.model import Model
from algolearn.models.schema import Schema
from algolearn.storage import PathLike, stored
from algolearn.traces import Traces

if TYPE_CHECKING:
    from algolearn.methods import Method


def fit(traces: Traces, method: "str | Method" = "erm", seed: int = 0, **options: Any) -> Model:
    """Fit a model that chooses the successor at each branching state of the traces.

    A network takes `encoder` ("comparison", "standardized" or "raw"), `hidden` (the widths of its
    layers), `validation` (the share of runs held out to stop early), `device`, and the options of
    `algolearn.methods.train`, such as `steps` and `lr`.
    """
    from algolearn.models.fitting import fit_network

    return fit_network(traces, method, check_count(seed, "seed", 0), **options)


def load_model(path: PathLike) -> Model:
    """Read a file that `Model.save` wrote. A network comes back on the CPU."""
    with stored(path, "model") as (header, arrays):
        from algolearn.models.network import NetworkModel

        return NetworkModel.restore(Schema.from_dict(header["schema"]), header, arrays)
