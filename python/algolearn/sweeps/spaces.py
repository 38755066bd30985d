"""Search spaces: the options of each method, the values to try, and the presets."""

import math
from itertools import product
from typing import Any, TypeAlias

from torch.optim import SGD, Adam, AdamW, RMSprop

from algolearn.errors import InputError, LimitError
from algolearn.limits import check_choice, check_count, check_range
from algolearn.methods import encoder_widths
from algolearn.methods.training.loop import Settings
from algolearn.models.network import ACTIVATIONS, DECODER

# One value for each option.
Configuration: TypeAlias = dict[str, Any]
# For each option a list of choices, or a range {"min": ..., "max": ..., "log": ...}.
Space: TypeAlias = dict[str, list[Any] | dict[str, Any]]

MAX_LAYERS = 100
_SIZES = ("width", "layers", "bottleneck", "decoder_width", "decoder_layers")
# Those of the network for traces.
NETWORK_OPTIONS: dict[str, type] = {
    **dict.fromkeys(_SIZES, int),
    "activation": str,
    "balanced": bool,
    "validation": float,
}
_SETTINGS: dict[str, type] = {
    "steps": int,
    "batch_size": int,
    "lr": float,
    "schedule": str,
    "patience": int,
    "record_every": int,
    "tolerance": float,
    "weight_decay": float,
    "keep": str,
}
TRAINING_OPTIONS: dict[str, type] = _SETTINGS | {"optimizer": object}
_OPTIMIZERS = {"adam": Adam, "adamw": AdamW, "sgd": SGD, "rmsprop": RMSprop}


def _activations(layers: int) -> list[str]:
    """Every way to give so many layers an activation each."""
    return ["_".join(names) for names in product(ACTIVATIONS, repeat=layers)]


_RATES = [0.01, 0.001, 0.0001]
_THESIS = {
    "width": [128, 256, 512, 1024],
    "layers": [1, 2, 3],
    "activation": _activations(3),
    "lr": _RATES,
    "steps": 1000,
    "batch_size": 64,
    "schedule": "constant",
    "patience": 50,
    "record_every": 1,
    "tolerance": 0.0,
}
_THESIS_DIBE = {
    "layers": [1, 2],
    "bottleneck": [3, 5, 11, 15],
    "decoder_width": [32, 64],
    "decoder_layers": 2,
    "activation": _activations(4),
    # Each of the two phases has half.
    "steps": 2000,
    "binary_weight": 1.0,
    "contrastive_weight": 1.0,
    "binary_in_fine_tuning": False,
    "fine_tune_at_inner_lr": True,
}
_THESIS_MLDG = {"inner_lr": _RATES, "lr": _RATES[1:], "meta_weight": _RATES[1:]}
_COMPACT = {"width": [64, 128, 256], "lr": {"min": 3e-4, "max": 3e-2, "log": True}}
PRESET_SPACES: dict[str, dict[str, dict[str, Any]]] = {
    # Section 8.2.2, and for DIBE what the author's scripts add to it.
    "thesis": {
        "erm": _THESIS,
        "mldg": _THESIS | _THESIS_MLDG,
        "fish": _THESIS | {"lr": [0.1, *_RATES], "meta_lr": [0.1, *_RATES], "inner": "sgd"},
        "dibe": _THESIS | _THESIS_MLDG | _THESIS_DIBE,
    },
    "compact": {
        "erm": _COMPACT,
        "mldg": _COMPACT | {"inner_lr": [0.1, *_RATES[:2]], "meta_weight": [0.1, 1.0]},
        "fish": _COMPACT | {"meta_lr": [0.1, 0.5, 1.0]},
        "dibe": {"lr": _COMPACT["lr"], "binary_weight": _RATES, "contrastive_weight": _RATES},
        "ggd": _COMPACT | {"epsilon": [0.05, 0.1, 0.3]},
        "idgm": _COMPACT | {"matching_weight": [0.001, 0.01, 0.1]},
        "irm": _COMPACT | {"penalty_weight": {"min": 0.1, "max": 1e5, "log": True}},
        "vrex": _COMPACT | {"penalty_weight": {"min": 0.1, "max": 1e5, "log": True}},
        "groupdro": _COMPACT | {"step_size": {"min": 1e-3, "max": 0.1, "log": True}},
        "coral": _COMPACT | {"penalty_weight": {"min": 0.1, "max": 10, "log": True}},
    },
}
_DEFAULT_WIDTH, _DEFAULT_LAYERS = 128, 2


def grid(space: Space, most: int) -> list[Configuration] | None:
    """Every configuration of the space, if there are at most `most`."""
    axes: list[Any] = []
    for values in space.values():
        if isinstance(values, list):
            axes.append(values)
        elif isinstance(values["min"], int) and values["max"] - values["min"] < most:
            axes.append(range(values["min"], values["max"] + 1))
        else:
            return None
    if math.prod(map(len, axes)) > most:
        return None
    return [dict(zip(space, point, strict=True)) for point in product(*axes)]


def training_arguments(configuration: Configuration) -> dict[str, Any]:
    """The arguments of `train` for these values of `TRAINING_OPTIONS`, once they proved sound."""
    options = dict(configuration)
    usual = {"steps": 1, "batch_size": 1, "lr": 1.0, "schedule": "constant", "record_every": 1}
    given = {name: value for name, value in options.items() if name in _SETTINGS}
    Settings(**{**usual, "patience": None, "seed": 0, **given})
    check_count(options.get("steps", 1), "steps")
    if isinstance(optimizer := options.get("optimizer"), str):
        check_choice("optimizer", optimizer.lower(), _OPTIMIZERS)
        options["optimizer"] = _OPTIMIZERS[optimizer.lower()]
    elif optimizer is not None and not callable(optimizer):
        raise InputError(
            "each trial has weights of its own, so optimizer must be a name, a class or a function "
            f"of the weights, not a {type(optimizer).__name__}"
        )
    return options


def network_arguments(configuration: Configuration) -> dict[str, Any]:
    """The arguments of `fit` for these values of `NETWORK_OPTIONS`, once they proved sound."""
    options = dict(configuration)
    for name in options.keys() & set(_SIZES):
        check_count(options[name], name)
        if name.endswith("layers") and options[name] > MAX_LAYERS:
            raise LimitError(f"{name} has a limit of {MAX_LAYERS}")
    check_range("validation", options.get("validation", 0), most=1)
    if "activation" in options:
        options["activation"] = options["activation"].split("_")
        for name in options["activation"]:
            check_choice("activation", name, ACTIVATIONS)
    if options.keys() & {"decoder_width", "decoder_layers"}:
        width = options.pop("decoder_width", DECODER[0])
        options["decoder"] = [width] * options.pop("decoder_layers", len(DECODER))
    if options.keys() & {"width", "layers"}:
        width, layers = options.pop("width", _DEFAULT_WIDTH), options.pop("layers", _DEFAULT_LAYERS)
        bottleneck = options.get("bottleneck", width)
        options["hidden"] = encoder_widths(width, bottleneck, layers)[:-1]
    return options
