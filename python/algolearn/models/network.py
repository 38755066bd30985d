"""The network of a branch predictor, and the model around it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from algolearn.errors import InputError
from algolearn.files.arrays import Features
from algolearn.limits import check_memory
from algolearn.methods import History, seeded
from algolearn.models.encoders import ENCODER_TYPES, SIGN_ENCODERS, Encoder
from algolearn.models.examples import number_patterns
from algolearn.models.model import Model
from algolearn.models.schema import Schema
from algolearn.rows import Indices
from algolearn.tensor_files import Arrays
from algolearn.traces import Traces

_CHUNK = 8192
# Rows of signs repeat. From this many on, it pays to pass each distinct one only once.
_MANY_ROWS = 256
# The larger of the two widths in the thesis's search space.
DECODER = (64,)
ACTIVATIONS = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid}
# For a short training: how the starting weights into a bottleneck, and out of it, scale its inputs.
_GAIN_IN, _GAIN_OUT = 2.5, 4
# In training: the weight, its gradient, Adam's two moments, the best so far and a spare.
_BYTES_A_WEIGHT = 24


@dataclass(frozen=True)
class Architecture:
    inputs: int
    hidden: Sequence[int]
    # Whether the state enters as its number and nothing is masked, as in the thesis.
    raw: bool
    # The width of DIBE's sigmoid code, which then follows the hidden layers.
    bottleneck: int | None = None
    # The widths of the hidden layers after that code.
    decoder: Sequence[int] = DECODER
    # Of all hidden layers in order, the decoder's too. The last one serves those that remain.
    activations: Sequence[str] = ("relu",)

    def layers(self, widths: Sequence[int], start: int = 0) -> list[nn.Module]:
        """What follows hidden layer number `start`, whose width is the first of `widths`."""
        last = len(self.activations) - 1
        layers: list[nn.Module] = [ACTIVATIONS[self.activations[min(start, last)]]()]
        for index, (inputs, outputs) in enumerate(pairwise(widths), start + 1):
            layers += nn.Linear(inputs, outputs), ACTIVATIONS[self.activations[min(index, last)]]()
        return layers


class StateLinear(nn.Module):
    """A linear layer over the inputs and the state, which is one-hot or else a number."""

    numbers: Tensor

    def __init__(self, inputs: int, outputs: int, schema: Schema, raw: bool) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs + raw, outputs)
        self.one_hot = None if raw else nn.Embedding(len(schema.states), outputs)
        numbers = [s if isinstance(s, int) else i for i, s in enumerate(schema.states)]
        self.register_buffer("numbers", torch.tensor(numbers).float(), persistent=False)

    def forward(self, x: Tensor, state: Tensor) -> Tensor:
        x = x.to(self.linear.weight.dtype)
        if self.one_hot is None:
            result: Tensor = self.linear(torch.cat([x, self.numbers[state, None]], dim=1))
        else:
            result = self.linear(x) + self.one_hot(state)
        return result


class Body(nn.Module):
    def __init__(self, architecture: Architecture, schema: Schema) -> None:
        super().__init__()
        hidden = architecture.hidden
        self.first = StateLinear(architecture.inputs, hidden[0], schema, architecture.raw)
        self.rest = nn.Sequential(*architecture.layers(hidden))

    def forward(self, x: Tensor, state: Tensor) -> Tensor:
        hidden: Tensor = self.rest(self.first(x, state))
        return hidden


class Coder(nn.Module):
    """DIBE's encoder. It never sees the state, so a code says only what holds of the memory."""

    def __init__(self, architecture: Architecture, bottleneck: int) -> None:
        super().__init__()
        hidden = architecture.hidden
        self.layers = nn.Sequential(
            nn.Linear(architecture.inputs, hidden[0]),
            *architecture.layers(hidden),
            nn.Linear(hidden[-1], bottleneck),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor, state: Tensor) -> Tensor:
        codes: Tensor = self.layers(x.to(next(self.parameters()).dtype))
        return codes


class Head(nn.Module):
    """Logits of the classes: minus infinity for those that cannot follow the state."""

    barred: Tensor

    def __init__(self, architecture: Architecture, schema: Schema) -> None:
        super().__init__()
        width = architecture.hidden[-1]
        self.reader = None
        if architecture.bottleneck is not None:
            # What a code means depends on the state, which takes a hidden layer over both.
            widths = architecture.decoder
            self.reader = StateLinear(architecture.bottleneck, widths[0], schema, architecture.raw)
            self.rest = nn.Sequential(*architecture.layers(widths, len(architecture.hidden)))
            width = widths[-1]
        self.linear = nn.Linear(width, len(schema.classes))
        barred = torch.from_numpy(~schema.mask & (not architecture.raw))
        self.register_buffer("barred", barred, persistent=False)

    def forward(self, hidden: Tensor, state: Tensor) -> Tensor:
        if self.reader is not None:
            hidden = self.rest(self.reader(hidden, state))
        logits: Tensor = self.linear(hidden)
        return logits.masked_fill(self.barred[state], -torch.inf)


class BranchNetwork(nn.Module):
    def __init__(self, architecture: Architecture, schema: Schema) -> None:
        super().__init__()
        widths = [architecture.inputs, *architecture.hidden]
        if architecture.bottleneck is not None:
            widths += [architecture.bottleneck, *architecture.decoder]
        weights = sum(a * b for a, b in pairwise(widths))
        weights += max(widths) * (len(schema.states) + len(schema.classes))
        check_memory(_BYTES_A_WEIGHT * weights, f"a network of {weights:,} weights")
        self.architecture = architecture
        self.encoder = (
            Body(architecture, schema)
            if architecture.bottleneck is None
            else Coder(architecture, architecture.bottleneck)
        )
        self.decoder = Head(architecture, schema)

    def forward(self, x: Tensor, state: Tensor) -> Tensor:
        logits: Tensor = self.decoder(self.encoder(x, state), state)
        return logits

    @torch.no_grad()
    def amplify_code(self) -> None:
        """Draw starting weights with which signs get through a bottleneck, if there is one.

        With PyTorch's own, every code starts near 0.5 and hardly moves the logits. Training then
        needs hundreds of steps to begin, and drives some sigmoids to where they learn no more.
        """
        if self.decoder.reader is None:
            return
        *hidden, last = (layer for layer in self.encoder.modules() if isinstance(layer, nn.Linear))
        for layer in (*hidden, self.decoder.linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        reader = self.decoder.reader.linear
        for layer, gain in ((last, _GAIN_IN), (reader, _GAIN_OUT)):
            layer.weight.normal_(0, gain / layer.in_features**0.5)
        reader.bias.copy_(-0.5 * reader.weight.sum(1))


@dataclass(eq=False, repr=False)
class NetworkModel(Model):
    """A trained network, with its encoder and the history of its training."""

    schema: Schema
    method: str
    encoder: Encoder
    network: BranchNetwork
    history: History

    def __repr__(self) -> str:
        return (
            f"<Model: {self.method} on {self.encoder.name} features, "
            f"{len(self.schema.states)} branching states>"
        )

    def choose(self, features: Features, states: Indices) -> Indices:
        chosen = np.empty(len(states), np.int64)
        for rows, logits in self._outputs(self.network, features, states):
            chosen[rows] = logits.argmax(dim=1).numpy()
        return chosen

    def codes(self, traces: Traces) -> NDArray[np.float32]:
        """What the bottleneck of a DIBE network holds for each row: numbers from 0 to 1."""
        width = self.network.architecture.bottleneck
        if width is None:
            raise InputError(f"this {self.method} model has no codes; fit one with dibe")
        traces = self.schema.adopt(traces)
        features = traces.features
        check_memory(4 * len(features) * width, f"the codes of {len(features):,} rows")
        codes = np.empty((len(features), width), np.float32)
        states = self.schema.indices(traces)[0]
        for rows, part in self._outputs(self.network.encoder, features, states):
            codes[rows] = part.float().numpy()
        return codes

    def _outputs(
        self, module: nn.Module, features: Features, states: Indices
    ) -> Iterator[tuple[slice, Tensor]]:
        device = next(module.parameters()).device
        repeating = module is self.network and type(self.encoder) in SIGN_ENCODERS
        for start in range(0, len(states), _CHUNK):
            rows = slice(start, start + _CHUNK)
            inputs, places = (self.encoder(features[rows]), states[rows]), None
            if repeating and len(inputs[0]) >= _MANY_ROWS:
                first, places = number_patterns(*inputs)
                inputs = inputs[0][first], inputs[1][first]
            with torch.inference_mode():
                output = module(*(torch.from_numpy(part).to(device) for part in inputs)).cpu()
            yield rows, output if places is None else output[places]

    def contents(self) -> tuple[dict[str, Any], Arrays]:
        header = {
            "type": "network",
            "encoder": self.encoder.name,
            "architecture": asdict(self.network.architecture),
            "history": self.history.to_dict(),
        }
        weights = self.network.state_dict().items()
        arrays = {f"network.{name}": weight.cpu().numpy() for name, weight in weights}
        return header, arrays | {f"encoder.{k}": v for k, v in vars(self.encoder).items()}

    @classmethod
    def restore(cls, schema: Schema, header: Mapping[str, Any], arrays: Arrays) -> "NetworkModel":
        kind = ENCODER_TYPES[header["encoder"]]
        tensors = {name.partition("."): array for name, array in arrays.items()}
        encoder = kind(**{key: x for (owner, _, key), x in tensors.items() if owner == "encoder"})
        # Building a network draws weights, which must not use up the caller's random numbers.
        with seeded(0):
            network = BranchNetwork(Architecture(**header["architecture"]), schema)
        network.load_state_dict(
            {name: torch.tensor(arrays[f"network.{name}"]) for name in network.state_dict()}
        )
        history = History.from_dict(header["history"])
        model = cls(schema, header["method"], encoder, network.eval(), history)
        # Parts that do not fit together fail here, not at some later use.
        model.choose(np.zeros((1, len(schema.feature_names)), np.int64), np.zeros(1, np.int64))
        return model
