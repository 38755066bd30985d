"""The arguments of runs, packed for the machine."""

from collections.abc import Sequence

from algolearn import _machine
from algolearn.errors import AlgolearnError, InputError
from algolearn.ir.types import Signature, Type, pack, type_of
from algolearn.limits import check_memory


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


class InputList:
    """The arguments of consecutive runs, copied as they are added."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._packed = _machine.InputList(len(names))

    def __len__(self) -> int:
        return self._packed.runs()

    @property
    def size(self) -> int:
        """How many words the arguments take."""
        return self._packed.words()

    @property
    def signature(self) -> Signature:
        """The types that the arguments have had."""
        return tuple(map(Type.from_summary, self._packed.types()))

    def add(self, arguments: Sequence[object]) -> None:
        if len(arguments) != len(self._names):
            raise InputError(
                f"the program takes {len(self._names)} argument(s) ({', '.join(self._names)}), "
                f"but {len(arguments)} were given"
            )
        try:
            pack(self._packed, arguments)
        except AlgolearnError:
            self._blame(arguments)
            raise
        check_memory(16 * self.size, "the inputs")

    def _blame(self, arguments: Sequence[object]) -> None:
        for name, value in zip(self._names, arguments, strict=True):
            try:
                type_of(value)
            except AlgolearnError as error:
                raise type(error)(f"argument {name}: {error}") from None

    def native(self, first: int = 0) -> _machine.Inputs:
        """The inputs for the machine, as runs numbered from `first`."""
        return self._packed.inputs(first)
