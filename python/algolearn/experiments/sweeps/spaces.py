"""Search spaces: the options of each method, the values to try, and the presets."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any, TypeAlias

from algolearn.errors import LimitError
from algolearn.limits import check_count
from algolearn.methods import METHODS, MLDG, Method, encoder_widths
from algolearn.methods.loop import Settings
from algolearn.methods.options import check_choice, check_range
from algolearn.models.network import ACTIVATIONS, DECODER
from algolearn.models.rules.model import RULES

# One value for each option.
Configuration: TypeAlias = dict[str, Any]
# For each option a list of choices, or a range {"min": ..., "max": ..., "log": ...}.
Space: TypeAlias = dict[str, list[Any] | dict[str, Any]]

MAX_LAYERS = 100
_SIZES = ("width", "layers", "bottleneck", "decoder_width", "decoder_layers")
_NETWORK = {**dict.fromkeys(_SIZES, int), "activation": str, "balanced": bool, "validation": float}
_TRAINING = {
    "steps": int,
    "batch_size": int,
    "lr": float,
    "schedule": str,
    "patience": int,
    "record_every": int,
    "tolerance": float,
}
_MLDG = {"inner_lr": float, "meta_weight": float, "meta_test_domains": int, "second_order": bool}
_OWN: dict[str, dict[str, type]] = {
    "erm": {},
    "mldg": _MLDG,
    "fish": {"meta_lr": float, "inner": str},
    "dibe": {
        **dict.fromkeys(("binary", "contrastive"), bool),
        **dict.fromkeys(("binary_in_fine_tuning", "fine_tune_at_inner_lr"), bool),
        **dict.fromkeys(("binary_weight", "task_weight", "contrastive_weight"), float),
        **dict.fromkeys(("margin", "eps", "pretraining_share"), float),
        **dict.fromkeys(("pretraining", "binary_form", "clusterer"), str),
        **_MLDG,
    },
    "ggd": {"actions": int, "epsilon": float, "policy": str, "classifier_only": bool},
}
SHARED_OPTIONS = _NETWORK | _TRAINING
OPTIONS = {name: SHARED_OPTIONS | own for name, own in _OWN.items()}
OPTIONS[RULES] = {}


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


def fit_arguments(method: str, configuration: Configuration) -> tuple[str | Method, dict[str, Any]]:
    """The method and the options for `fit`. A value out of range is refused here."""
    if method == RULES:
        return method, {}

    def among(names: Mapping[str, type]) -> dict[str, Any]:
        return {name: value for name, value in configuration.items() if name in names}

    own, options = among(_OWN[method]), among(SHARED_OPTIONS)
    if method == "dibe":
        pretrainer = MLDG(**{name: own.pop(name) for name in among(_MLDG)})
        if own.setdefault("pretraining", "mldg") == "mldg":
            own["pretraining"] = pretrainer
    usual = {"steps": 1, "batch_size": 1, "lr": 1.0, "schedule": "constant", "record_every": 1}
    Settings(**{**usual, "patience": None, "seed": 0, **among(_TRAINING)})
    for name in options.keys() & {"steps", *_SIZES}:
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
    built = METHODS[method](**own)
    built.check_batch_size(options.get("batch_size", built.default_batch_size))
    return built, options
