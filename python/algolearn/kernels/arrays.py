"""Takes NumPy arrays and torch tensors alike, without importing torch."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import BackendError, InputError

if TYPE_CHECKING:
    from torch import Tensor

# An array or a tensor, in code that uses only what the two have in common.
Array: TypeAlias = Any
Doubles: TypeAlias = NDArray[np.float64]

# Past this size, it matters to a density whether a number is an exact integer or a rounded real.
_LARGE = 2**32


def is_tensor(value: object) -> TypeGuard[Tensor]:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def library_of(values: Array) -> Any:
    return sys.modules["torch"] if is_tensor(values) else np


def check_device(tensor: Tensor, name: str) -> None:
    if tensor.is_meta:
        raise BackendError(f"a tensor on the meta device holds no values ({name})")


def lacks_doubles(device: Any) -> bool:
    """Apple's GPUs have no float64."""
    return str(device).startswith("mps")


def real_array(values: object, name: str) -> Array:
    """A tensor or an array of real numbers that is not empty.

    Large integers beside reals, as in a list or a data frame, come as an array of Python numbers.
    """
    if is_tensor(values):
        check_device(values, f"the {name}")
        array: Array = values
        real = not values.is_complex()
    else:
        if np.ma.is_masked(values):
            raise InputError(f"the {name} have masked values")
        try:
            array = _as_array(values)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"the {name} are not a table of numbers: {error}") from None
        real = array.dtype.kind in "biufO"
    if not real:
        raise InputError(f"the {name} must be real numbers, not {array.dtype}")
    if 0 in array.shape:
        raise InputError(f"the {name} are empty: their shape is {tuple(array.shape)}")
    return array


def constant_array(values: object, name: str) -> Array:
    """As `real_array`, but always an array, and so of no tensor that has a derivative."""
    given = real_array(values, name)
    if not is_tensor(given):
        return given
    torch = library_of(given)
    if (given.requires_grad and torch.is_grad_enabled()) or has_tangent(given):
        raise InputError(f"GaussianKDE is not differentiable in its {name}: detach them")
    if torch._C._are_functorch_transforms_active():
        # There, no tensor gives out its memory, and in PyTorch 2.4 not even a list.
        with torch._C._DisableFuncTorch():
            return np.array(given.tolist(), np.float32 if is_single(given) else None)
    return to_numpy(given)


def has_tangent(tensor: Tensor) -> bool:
    """Whether forward-mode differentiation is following this tensor."""
    return sys.modules["torch"].autograd.forward_ad.unpack_dual(tensor).tangent is not None


def _as_array(values: Any) -> Array:
    array = np.asarray(values)
    is_frame = hasattr(values, "iloc")
    merged = array.dtype == np.float64 and (is_frame or isinstance(values, list | tuple))
    if not (merged or array.dtype == object):
        return array
    doubles = array.astype(np.float64, copy=False)
    if not (abs(doubles) >= _LARGE).any():
        return doubles
    return values.to_numpy(dtype=object) if is_frame else np.asarray(values, dtype=object)


def is_floating(values: Array) -> bool:
    return bool(values.is_floating_point() if is_tensor(values) else values.dtype.kind == "f")


def is_single(values: Array) -> bool:
    return bool(values.dtype == library_of(values).float32)


def resolution(values: Array) -> float:
    """The relative spacing of the numbers that `values` can hold, once they are float64."""
    return 2.0**-23 if is_single(values) else 2.0**-52


def cast(values: Array, single: bool) -> Array:
    """Contiguous float32 or float64, copied only if need be."""
    if is_tensor(values):
        return (values.float() if single else values.double()).contiguous()
    if not single and values.itemsize <= 8:
        return np.ascontiguousarray(values, np.float64)
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, np.float32 if single else np.float64)


def finite_doubles(values: Array, name: str) -> Array:
    library, values = library_of(values), cast(values, single=False)
    finite = library.isfinite(values)
    if not finite.all():
        index = library.argwhere(~finite)[0].tolist()
        cause = "NaN" if library.isnan(values[tuple(index)]) else "an infinity"
        raise InputError(f"the {name} contain {cause}, first at index {index}")
    return values


def to_numpy(values: Array) -> Array:
    if not is_tensor(values):
        return values
    values = values.detach().cpu()
    # NumPy lacks some of the short floats, and all of them are worked on as float64.
    return (values.double() if is_floating(values) and values.itemsize < 4 else values).numpy()


def to_device(values: Array, device: object) -> Array:
    """A tensor on `device`; if that is None, the values as they are."""
    if device is None:
        return values
    torch = sys.modules["torch"]
    tensor = torch.as_tensor(values)
    if tensor.dtype == torch.float64 and lacks_doubles(device):
        tensor = tensor.float()
    return tensor.to(device)
