"""A function's parameters, on any Python alike."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

_OPTIONS: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    import annotationlib

    _OPTIONS["annotation_format"] = annotationlib.Format.FORWARDREF


def signature_of(function: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    """`inspect.signature`, which since Python 3.14 would fail on an annotation's undefined name."""
    return inspect.signature(function, follow_wrapped=follow_wrapped, **_OPTIONS)  # noqa: TID251
