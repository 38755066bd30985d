"""The network for a table, where a study gives none."""

from itertools import pairwise

from torch import nn

from algolearn.errors import LimitError
from algolearn.limits import check_count, check_memory
from algolearn.methods import EncoderDecoder
from algolearn.sweeps.spaces import MAX_LAYERS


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
