"""`binary`: a function of a compiled file, which can be called, recorded and recovered."""

import inspect
import os
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from algolearn.errors import BackendError, InputError, RunError
from algolearn.limits import MAX_EMULATED_INSTRUCTIONS, check_count
from algolearn.logs.log import Log
from algolearn.logs.recording.record import SelfRecording
from algolearn.storage import PathLike

if TYPE_CHECKING:
    from algolearn.binaries.exploration import Explorer
    from algolearn.binaries.tracer import Tracer

_NEEDED = ("unicorn", "capstone", "elftools", "pycparser")
_DEFAULT_RUNS = 100


def binary(path: PathLike, function: str | int, signature: str) -> "Binary":
    """A function of an ELF library or executable, by its exported name or its address.

    `signature` is a C prototype, in which `a[n]` ties an array to its length, `char *` is text, and
    any other pointer is a list of one. The code is emulated, and never run on the host.
    """
    if missing := [x for x in _NEEDED if find_spec(x) is None]:
        raise BackendError(
            f"a binary needs the extra `binary`, and {missing[0]} is missing; "
            'in a clone of algolearn, run: pip install ".[binary]"'
        )
    if not isinstance(path, str | os.PathLike) or type(function) not in (str, int):
        raise InputError("expected the path of a file, and a function's name or address")
    return Binary(Path(path), function, signature)


class Binary(SelfRecording):
    """A call takes lists for arrays, and changes them as the function does."""

    def __init__(self, path: Path, function: str | int, signature: str) -> None:
        from algolearn.binaries.elf import load
        from algolearn.binaries.emulator import Emulator
        from algolearn.binaries.signature import Signature

        self.image = image = load(path)
        self.signature = Signature.parse(
            signature, image.processor.word, image.processor.signed_char
        )
        if image.soft_float and any(x.type.real for x in self.signature.declared):
            raise InputError(f"{path} computes with reals in software, which is not supported")
        self._emulator = Emulator(image, self.signature, image.address_of(function))
        self.__name__ = function if isinstance(function, str) else hex(function)
        kind = inspect.Parameter.POSITIONAL_ONLY
        self.__signature__ = inspect.Signature(
            [inspect.Parameter(x, kind) for x in self.signature.names]
        )

    def __repr__(self) -> str:
        return f"<Binary: {self.__name__} of {self.image.name}, for {self.image.processor.name}>"

    def __call__(self, *arguments: Any, instructions: int = MAX_EMULATED_INSTRUCTIONS) -> Any:
        """Raises RunError if the function fails, or takes more than so many instructions."""
        signature = self.signature
        try:
            most = check_count(instructions, "instructions")
            ending = self._emulator.run(signature.encoded(arguments), most)
        except RunError as error:
            raise RunError(f"{self.__name__} failed: {error}", error.cause) from None
        for parameter, given, items in zip(
            signature.parameters, arguments, ending.arguments, strict=True
        ):
            if not parameter.is_pointer or isinstance(given, str | tuple | bytes):
                continue
            if len(parameter.dimensions) > 1:
                for k, row in enumerate(given):
                    row[:] = items[k * len(row) : (k + 1) * len(row)]
            else:
                given[:] = _text(items) if parameter.is_text else items
        is_text = signature.result and signature.result.is_text and ending.result is not None
        return _text(ending.result) if is_text else ending.result

    @property
    def unconstructed(self) -> str:
        """Why a constructor of the file could not be run, if one could not."""
        return self._emulator.unconstructed

    @cached_property
    def _tracer(self) -> "Tracer":
        from algolearn.binaries.tracer import Tracer

        return Tracer(self.image, self.signature, self._emulator.address, self._emulator)

    def explorer(self, seed: int) -> "Explorer":
        from algolearn.binaries.emulator import JumpWatcher
        from algolearn.binaries.exploration import Explorer

        watcher = JumpWatcher(self.image, self.signature, self._emulator.address)
        return Explorer(watcher, self._tracer, seed)

    def record(
        self, inputs: Sequence[Sequence[Any]] | None, runs: int | None, seed: int, max_steps: int
    ) -> Log:
        """`max_steps` counts instructions. To fail on a given input is an error."""
        from algolearn.binaries.steps import BinaryLog

        if inputs is None:
            explorer = self.explorer(seed)
            traces = [x.trace for x in explorer.ordinary(runs or _DEFAULT_RUNS) if x.trace]
            explorer.check_any_ended()
        else:
            traces = []
            for number, arguments in enumerate(map(self.signature.encoded, inputs)):
                try:
                    traces.append(self._tracer.trace(arguments, max_steps))
                except RunError as error:
                    message = f"{self.__name__} failed on input {number}: {error}"
                    raise RunError(message, error.cause) from None
        return BinaryLog(self.image, self.signature, traces, {}, (), {}).log


def _text(codes: list[int]) -> str:
    return "".join(map(chr, codes)).partition("\0")[0]
