"""The arms of a study: a method, and the values that each option may take.

An option belongs to the training, to the network or to the method. Those of a user's network or
method are the parameters of its function or class.
"""

import math
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from algolearn.errors import InputError
from algolearn.methods import METHODS, Method
from algolearn.models.rules.model import RULES
from algolearn.parameters import signature_of
from algolearn.sweeps.digests import digest
from algolearn.sweeps.parsing import (
    choice,
    table_of,
    users_code,
    value_of,
    values_of,
    within,
    word,
)
from algolearn.sweeps.references import References, is_reference
from algolearn.sweeps.spaces import (
    PRESET_SPACES,
    TRAINING_OPTIONS,
    Configuration,
    Space,
    training_arguments,
)

_LONGEST_LABEL = 60
_NUMBERS: dict[object, type] = {int: int, "int": int, float: float, "float": float}


class UserParameter(NamedTuple):
    """The kind of a parameter of the user's, which takes any value."""

    # int or float, if its annotation or its default says so.
    number: type | None = None
    required: bool = False


Kinds = Mapping[str, type | UserParameter]


class NetworkOptions(NamedTuple):
    """The options of a study's network, and what makes keyword arguments of their values."""

    options: Kinds
    arguments: Callable[[Configuration], dict[str, Any]] = dict


class TrialArguments(NamedTuple):
    method: str | Method
    network: dict[str, Any]
    training: dict[str, Any]


@dataclass(frozen=True)
class Arm:
    """A method and its search space. A study may hold one method under several names."""

    method: str
    space: Space
    network: NetworkOptions = field(default=NetworkOptions({}), repr=False)
    # What makes the user's own method from its options.
    maker: Callable[..., Method] | None = None
    # A value that is no plain data stands in the space as a label. Here is what each means.
    objects: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def first(self) -> Configuration:
        return {k: v[0] if isinstance(v, list) else v["min"] for k, v in self.space.items()}

    def description(self) -> dict[str, Any]:
        plain: dict[str, Any] = {"method": self.method, "space": self.space}
        if self.maker is not None:
            plain["code"] = digest(self.maker)
        if self.objects:
            plain["objects"] = {option: digest(own) for option, own in self.objects.items()}
        # Trials of 0.1.0 read these options otherwise, so its files must not pass for the same.
        usual = getattr(self.arguments(self.first).method, "default_keep", "best")
        if "last" in self.space.get("keep", [usual]):
            plain["keep"] = "last"
        if "weight_decay" in self.space and ("optimizer" in self.space or self.maker is not None):
            plain["weight_decay"] = "in place of the optimizer's"
        return plain

    def arguments(self, configuration: Configuration) -> TrialArguments:
        """Each option, handed to its owner. A value out of range is refused here."""
        if self.method == RULES and self.maker is None:
            return TrialArguments(RULES, {}, {})
        rest = {
            option: self.objects.get(option, {}).get(value, value)
            for option, value in configuration.items()
        }
        network, training = (
            {option: rest.pop(option) for option in list(rest) if option in options}
            for options in (self.network.options, TRAINING_OPTIONS)
        )
        method = (
            _build(self.maker, rest)
            if self.maker is not None
            else METHODS[self.method].from_options(rest)
        )
        training = training_arguments(training)
        method.check_batch_size(training.get("batch_size", method.default_batch_size))
        return TrialArguments(method, self.network.arguments(network), training)


def parameters_of(maker: Callable[..., Any]) -> dict[str, UserParameter]:
    """The named parameters of a user's function or class."""
    found = {}
    for name, own in signature_of(maker).parameters.items():
        if own.kind in (own.POSITIONAL_OR_KEYWORD, own.KEYWORD_ONLY):
            declared = own.annotation if isinstance(own.annotation, type | str) else None
            number = _NUMBERS.get(declared) or _NUMBERS.get(type(own.default))
            found[name] = UserParameter(number, own.default is own.empty)
    return found


def method_name(given: Any) -> str:
    """The name of an arm that is given as a method alone."""
    if is_reference(given):
        return str(given).rpartition(":")[2].strip().lower()
    if isinstance(given, Method):
        return given.name
    return word(given) if isinstance(given, str) else _label(given).lower()


def shared_options(entry: Any, network: NetworkOptions, references: References) -> dict[str, Any]:
    """The table `training`, once its values have proved sound."""
    table = table_of(entry, [*network.options, *TRAINING_OPTIONS])
    _checked("erm", None, table, network, {}, references)
    return table


def make_arm(
    name: str,
    entry: Any,
    training: Mapping[str, Any],
    network: NetworkOptions,
    references: References,
) -> Arm:
    entry = entry if isinstance(entry, Mapping) else {"method": entry}
    given = next((value for key, value in entry.items() if word(key) == "method"), name)
    method, maker = _method(references.resolve(given))
    if maker is None and method == RULES:
        table_of(entry, ["method"])
        return Arm(RULES, {})
    options: Kinds = METHODS[method].option_types() if maker is None else parameters_of(maker)
    table = table_of(entry, ["method", "space", *network.options, *TRAINING_OPTIONS, *options])
    table.pop("method", None)
    preset: dict[str, Any] = {}
    if "space" in table:
        having = {key: spaces[method] for key, spaces in PRESET_SPACES.items() if method in spaces}
        if not having:
            raise InputError(f"there is no preset space for {method}")
        preset = having[choice(f"space for {method}", table.pop("space"), having)]
    kinds = {**network.options, **TRAINING_OPTIONS, **options}
    # A preset may search options that the user's network does not have.
    table = {key: value for key, value in preset.items() if key in kinds} | {**training, **table}
    for option, kind in kinds.items():
        if isinstance(kind, UserParameter) and kind.required and option not in table:
            owner = "network" if option in network.options else "method"
            raise InputError(f"the {owner}'s parameter {option} has no default; give it a value")
    return _checked(method, maker, table, network, options, references)


def _method(given: Any) -> tuple[str, Callable[..., Method] | None]:
    """The method's name, and what makes it unless it is built in."""
    if isinstance(given, str):
        return choice("method", given, [*METHODS, RULES]), None
    for name, kind in METHODS.items():
        if given is kind:
            return name, None
    if isinstance(given, Method) and is_dataclass(given):
        # Only the fields count, not what an earlier training has left in it.
        values = {own.name: getattr(given, own.name) for own in fields(given) if own.init}
        if values.keys() == parameters_of(type(given)).keys():
            return given.name, partial(type(given), **values)
    if isinstance(given, Method):
        return given.name, lambda: deepcopy(given)
    if not callable(given) or (isinstance(given, type) and not issubclass(given, Method)):
        raise InputError(f"a method is a name, a subclass of Method or its instance, not {given!r}")
    return _label(given), given


def _build(maker: Callable[..., Method], options: Configuration) -> Method:
    with users_code("the method cannot be made:"):
        method = maker(**options)
    if not isinstance(method, Method):
        raise InputError(f"the method must be a Method, not a {type(method).__name__}")
    return method


def _checked(
    method: str,
    maker: Callable[..., Method] | None,
    table: dict[str, Any],
    network: NetworkOptions,
    options: Kinds,
    references: References,
) -> Arm:
    arm = Arm(method, {}, network, maker)
    owners = {"network": network.options, "training": TRAINING_OPTIONS, "method": options}
    for option, given in sorted(table.items()):
        kinds = {owner: kinds[option] for owner, kinds in owners.items() if option in kinds}
        if len(kinds) > 1:
            raise InputError(
                f"{option} is an option of the {' and of the '.join(kinds)}; rename your parameter"
            )
        (kind,) = kinds.values()
        if isinstance(given, Mapping) and (kind in (int, float) or isinstance(kind, UserParameter)):
            with within(option):
                arm.space[option] = _range(given, kind)
        elif isinstance(kind, UserParameter) or kind is object:
            arm.space[option], objects = _free_values(option, given, kind, references)
            if objects:
                arm.objects[option] = objects
        else:
            values = values_of(option, given, kind)
            arm.space[option] = list(map(word, values)) if kind is str else values
    arm.arguments(arm.first)
    for option, axis in arm.space.items():
        for value in axis[1:] if isinstance(axis, list) else [axis["max"]]:
            arm.arguments(arm.first | {option: value})
    return arm


def _range(entry: Any, kind: type | UserParameter) -> dict[str, Any]:
    table = table_of(entry, ("min", "max", "log"))
    if missing := [key for key in ("min", "max") if key not in table]:
        raise InputError(f"a range needs {' and '.join(missing)}")
    if isinstance(kind, UserParameter):
        whole = all(isinstance(table[key], int | np.integer) for key in ("min", "max"))
        kind = int if whole and kind.number is not float else float
    low, high = (value_of(key, table[key], kind) for key in ("min", "max"))
    log = value_of("log", table.get("log", False), bool)
    if low >= high or (log and low <= 0):
        order = "0 < min < max" if log else "min < max"
        raise InputError(f"a range needs {order}, but it is {low} to {high}")
    return {"min": low, "max": high, "log": log}


def _free_values(
    option: str, given: Any, kind: type | UserParameter, references: References
) -> tuple[list[Any], dict[str, Any]]:
    """The choices as plain data, and the objects that some of them stand for.

    Only a list holds choices here: a tuple is one value, such as the widths of some layers.
    """
    items = given if isinstance(given, list) else [given]
    if not items:
        raise InputError(f"{option} is an empty list")
    values, objects = list[Any](), {}
    for item in map(references.resolve, items):
        value = item.item() if isinstance(item, np.generic) else item
        if type(value) is float and not math.isfinite(value):
            raise InputError(f"{option} must be a number, not {value!r}")
        if type(value) is float and value.is_integer() and getattr(kind, "number", None) is int:
            value = int(value)
        if type(value) not in (type(None), bool, int, float, str):
            value = _label(item)
            if value in values or value in [own for own in items if isinstance(own, str)]:
                value = f"{value} #{len(values) + 1}"
            objects[value] = item
        values.append(value)
    return list(dict.fromkeys(values)), objects


def _label(value: Any) -> str:
    """A short name that is the same in every process."""
    if isinstance(value, partial):
        given = [*map(_label, value.args), *(f"{k}={_label(v)}" for k, v in value.keywords.items())]
        return f"{_label(value.func)}({', '.join(given)})"
    if isinstance(value, Enum):
        return value.name
    text = getattr(value, "__name__", None) or " ".join(repr(value).split())
    unsteady = " at 0x" in text or isinstance(value, set | frozenset)
    return type(value).__name__ if unsteady or len(text) > _LONGEST_LABEL else text
