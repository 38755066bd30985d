"""The base of all branch predictors."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from algolearn.errors import InputError
from algolearn.files.arrays import Features, Labels, positions
from algolearn.models.alignment import is_other_compilation
from algolearn.models.schema import Schema
from algolearn.rows import Indices
from algolearn.storage import PathLike
from algolearn.tensor_files import Arrays, store
from algolearn.traces import Traces
from algolearn.traces.traces import check_traces


class Model(ABC):
    """Chooses the successor of a branching state from the features there."""

    schema: Schema
    method: str

    @abstractmethod
    def choose(self, features: Features, states: Indices) -> Indices:
        """For positions in `schema.states`, the chosen positions in `schema.classes`."""

    @abstractmethod
    def contents(self) -> tuple[dict[str, Any], Arrays]:
        """What a file must hold besides the schema. Its "type" tells `load_model` the class."""

    def predict(self, traces: Traces) -> Labels:
        """The successor of each row, as the training traces labelled it.

        A state with one successor gets that one. A return follows the call stack, which features
        do not show, so its row keeps the successor that it has.
        """
        schema, flow = self.schema, self.schema.flow
        if is_other_compilation(flow, check_traces(traces).flow):
            return self._predict_aligned(traces)
        traces = schema.adopt(traces)
        known = {state: to[0] for state, to in flow.successors.items() if to}
        rows = positions(traces.state, list(known))
        if (rows < 0).any():
            state = traces.state[rows < 0][0].item()
            raise InputError(f"the model has never seen the state {state!r}")
        labels = np.array([*known.values(), *schema.classes])
        states = positions(traces.state, schema.states)
        branching = states >= 0
        rows[branching] = len(known) + self.choose(traces.features[branching], states[branching])
        forced = positions(traces.state, list(flow.forced)) >= 0
        return np.where(forced, traces.successor, labels[rows]) if forced.any() else labels[rows]

    def _predict_aligned(self, traces: Traces) -> Labels:
        """The same for traces of another compilation of the program, under their own numbers."""
        schema, rows = self.schema, traces.branching
        alignment, adopted = (
            schema.alignment(traces.flow, traces.feature_names),
            schema.adopt(traces),
        )
        chosen = self.choose(adopted.features, positions(adopted.state, schema.states)).tolist()
        labels = traces.successor.copy()
        # The raw encoder has no mask, and may choose a state that cannot follow.
        labels[rows] = [
            alignment.successors.get((state, schema.classes[choice]), -1)
            for state, choice in zip(traces.state[rows].tolist(), chosen, strict=True)
        ]
        return labels

    def save(self, path: PathLike) -> None:
        """Write one file, which `load_model` reads."""
        header, arrays = self.contents()
        header = {"method": self.method, "schema": self.schema.to_dict(), **header}
        store(path, "model", header, arrays | self.schema.tensors())


def check_model(model: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"expected a model from fit or load_model, not {type(model).__name__}")
    return model
